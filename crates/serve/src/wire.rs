//! A client's socket, as messages. Every method may be dropped midway without losing or splitting one.

use std::io;

use bytes::BytesMut;
use pgwire::error::ErrorInfo;
use pgwire::messages::{
    DecodeContext, PgWireBackendMessage as Reply, PgWireFrontendMessage as Request, ProtocolVersion,
};
use pgwire::tokio::server::{MaybeTls, negotiate_tls};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::refusal::{Outcome, Refusal, refusal};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
const READ_BYTES: usize = 8 << 10;
const FLUSH_BYTES: usize = 64 << 10;

pub struct Wire {
    socket: MaybeTls,
    context: DecodeContext,
    input: BytesMut,
    output: BytesMut,
}

impl Wire {
    /// Settles whether the client speaks TLS.
    pub async fn open(socket: TcpStream, tls: Option<TlsAcceptor>) -> Option<Self> {
        let parts = negotiate_tls::<()>(socket, tls).await.ok()??.into_parts();
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        Some(Self { socket: parts.io, context, input: parts.read_buf, output: BytesMut::new() })
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.socket, MaybeTls::Tls(_))
    }

    pub async fn receive(&mut self) -> Outcome<Request> {
        // A client may send requests without end, and read no reply.
        if self.output.len() > FLUSH_BYTES {
            self.flush().await?;
        }
        loop {
            if let Some(request) = Request::decode(&mut self.input, &self.context)? {
                self.context.awaiting_frontend_startup = false;
                return Ok(request);
            }
            if self.input.len() > MAX_MESSAGE_BYTES {
                let most = MAX_MESSAGE_BYTES >> 20;
                return Err(refusal!(PROGRAM_LIMIT_EXCEEDED, "a message is over {most} MB. Send less at once").fatal());
            }
            self.read().await?;
        }
    }

    /// Ends when the client has gone. What it sends until then is kept for `receive`.
    pub async fn gone(&mut self) -> Refusal {
        while self.input.len() <= MAX_MESSAGE_BYTES {
            if let Err(error) = self.read().await {
                return error.into();
            }
        }
        std::future::pending().await
    }

    async fn read(&mut self) -> io::Result<()> {
        self.input.reserve(READ_BYTES);
        match self.socket.read_buf(&mut self.input).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// Holds a reply until the next flush.
    pub fn put(&mut self, reply: Reply) -> Outcome<()> {
        let start = self.output.len();
        Ok(reply.encode(&mut self.output).inspect_err(|_| self.output.truncate(start))?)
    }

    pub fn put_encoded(&mut self, replies: BytesMut) {
        self.output.unsplit(replies);
    }

    pub fn put_warning(&mut self, message: &str) -> Outcome<()> {
        self.put(Reply::NoticeResponse(report("WARNING", "01000", message).into()))
    }

    pub fn put_refusal(&mut self, refusal: &Refusal) -> Outcome<()> {
        let severity = if refusal.is_fatal { "FATAL" } else { "ERROR" };
        self.put(Reply::ErrorResponse(report(severity, refusal.code.code(), &refusal.message).into()))
    }

    pub async fn flush(&mut self) -> Outcome<()> {
        self.socket.write_all_buf(&mut self.output).await?;
        Ok(self.socket.flush().await?)
    }

    /// Closes the connection. The reason is sent first, if the client is still there.
    pub async fn close(mut self, reason: Option<Refusal>) {
        if let Some(reason) = reason {
            let _ = self.put_refusal(&reason.fatal());
        }
        let _ = self.flush().await;
        let _ = self.socket.shutdown().await;
    }
}

fn report(severity: &str, code: &str, message: &str) -> ErrorInfo {
    // A message may quote data, and a zero byte would end its field.
    let mut report = ErrorInfo::new(severity.to_owned(), code.to_owned(), message.replace('\0', "\\0"));
    report.severity_nonlocalized = Some(severity.to_owned());
    report
}
