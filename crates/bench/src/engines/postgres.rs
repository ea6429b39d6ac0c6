//! Any server that speaks the PostgreSQL protocol. Queries go as simple ones, which all such servers take.

use std::error::Error as _;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use capsql_core::error::{At, Error, Result, fail, failure};
use capsql_sources::quoted;
use datafusion::common::runtime::SpawnedTask;
use futures::{SinkExt, TryStreamExt};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};

use super::tls::Tls;
use super::{Answer, Connection};
use crate::placeholders::Placeholders;
use crate::plan::Server;
use crate::tables::{CSV_NULL, Table};

const RETRY_PAUSE: Duration = Duration::from_millis(100);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
const COPY_CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Address {
    config: Config,
    tls: Tls,
    server: Server,
    shown: String,
}

impl Address {
    pub fn new(server: &Server, places: &Placeholders) -> Result<Self> {
        let (host, port) = (places.fill(&server.host), places.fill("{port}").parse().unwrap_or(server.port));
        let mut config = Config::new();
        config.host(&host).port(port).application_name("capsql bench");
        config.ssl_mode(if server.uses_tls { SslMode::Require } else { SslMode::Disable });
        if let Some(user) = &server.user {
            config.user(user);
        }
        if let Some(database) = &server.database {
            config.dbname(database);
        }
        if let Ok(password) = std::env::var(&server.password_env) {
            config.password(password);
        }
        Ok(Self { config, tls: Tls::new(server)?, server: server.clone(), shown: format!("{host}:{port}") })
    }
}

pub struct Postgres {
    address: Address,
    /// The client, and the task that carries its messages. Dropping the task closes the socket.
    link: Option<(Client, SpawnedTask<()>)>,
}

impl Postgres {
    pub fn new(address: Address) -> Self {
        Self { address, link: None }
    }

    fn client(&self) -> Result<&Client> {
        self.link.as_ref().map(|(client, _)| client).ok_or_else(|| failure!("the connection is closed"))
    }

    /// Retries until the time limit, because the server may still be starting.
    async fn connect(&mut self) -> Result<()> {
        let Address { config, tls, server, .. } = &self.address;
        let deadline = Instant::now() + server.connect_timeout;
        let (client, connection) = loop {
            match timeout_at(deadline, config.connect(tls.clone())).await {
                Ok(Ok(connected)) => break connected,
                Ok(Err(error)) if is_retryable(&error) && Instant::now() + 2 * RETRY_PAUSE < deadline => {
                    sleep(RETRY_PAUSE).await
                }
                Ok(Err(error)) => return Err(explain(error)),
                Err(_) => fail!("no answer came in {:?}", server.connect_timeout),
            }
        };
        // The client is told of any error.
        let carrier = SpawnedTask::spawn(async move { drop(connection.await) });
        if let Some(sql) = &server.on_connect {
            let answer = timeout(server.connect_timeout, client.batch_execute(sql)).await;
            answer.map_err(|_| failure!("it did not end")).and_then(|done| done.map_err(explain)).at("on_connect")?;
        }
        self.link = Some((client, carrier));
        Ok(())
    }
}

#[async_trait(?Send)]
impl Connection for Postgres {
    async fn query(&mut self, sql: &str) -> Result<Answer> {
        let mut messages = pin!(self.client()?.simple_query_raw(sql).await.map_err(explain)?);
        let mut answer = Answer::default();
        while let Some(message) = messages.try_next().await.map_err(explain)? {
            match message {
                SimpleQueryMessage::RowDescription(_) => answer.rows = Some(0),
                SimpleQueryMessage::Row(row) => {
                    let values = (0..row.len()).filter_map(|column| row.try_get(column).ok().flatten());
                    answer.bytes += values.map(|value| value.len() as u64).sum::<u64>();
                    answer.rows = answer.rows.map(|rows| rows + 1);
                }
                _ => {}
            }
        }
        Ok(answer)
    }

    /// An existing table is never replaced, because it may hold someone's data.
    async fn load(&mut self, table: &Table) -> Result<Answer> {
        let (client, name) = (self.client()?, quoted(&table.name));
        client.batch_execute(&format!("CREATE TABLE {name} ({})", table.columns(quoted)?)).await.map_err(explain)?;
        let copy = format!("COPY {name} FROM STDIN (FORMAT csv, HEADER true, NULL '{CSV_NULL}')");
        let mut sink = pin!(client.copy_in::<str, Bytes>(copy.as_str()).await.map_err(explain)?);
        let mut file = tokio::fs::File::open(&table.csv).await?;
        loop {
            let mut chunk = BytesMut::with_capacity(COPY_CHUNK_BYTES);
            if file.read_buf(&mut chunk).await? == 0 {
                break;
            }
            sink.send(chunk.freeze()).await.map_err(explain)?;
        }
        let rows = sink.finish().await.map_err(explain)?;
        client.batch_execute(&format!("ANALYZE {name}")).await.map_err(explain)?;
        Ok(Answer { rows: Some(rows), bytes: 0 })
    }

    async fn cancel(&mut self) {
        if let Some((client, _carrier)) = self.link.take() {
            // If it can't be cancelled, closing the connection is all that is left.
            let _ = timeout(CANCEL_TIMEOUT, client.cancel_token().cancel_query(self.address.tls.clone())).await;
        }
    }

    /// Always reconnects, so that neither a failed transaction nor a late cancellation can fail the next query.
    async fn open(&mut self) -> Result<()> {
        self.link = None;
        self.connect().await.at(format_args!("no connection to {}", self.address.shown))
    }
}

/// Whether another try may succeed. It can't if the password or the certificate was refused.
fn is_retryable(error: &tokio_postgres::Error) -> bool {
    match error.code() {
        Some(code) => *code == SqlState::CANNOT_CONNECT_NOW || *code == SqlState::TOO_MANY_CONNECTIONS,
        None => {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
            error.is_closed() || cause.is_some_and(|cause| cause.kind() != std::io::ErrorKind::InvalidData)
        }
    }
}

fn explain(error: tokio_postgres::Error) -> Error {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => failure!("{}", refusal.message()),
        (None, Some(cause)) => failure!("{error}: {cause}"),
        (None, None) => failure!("{error}"),
    }
}
