//! `capsql serve`: the session's tables and functions, read-only, over the PostgreSQL protocol.
//!
//! Sockets have a runtime of their own, so that a cancel request or a time limit is heard while
//! kernels hold every thread of the engine.

mod access;
mod catalog;
mod command;
mod connection;
mod copy;
mod cursor;
mod encode;
mod execute;
mod limits;
mod names;
mod options;
mod parameters;
mod planning;
mod refusal;
mod sizes;
mod variables;
mod warehouse;
mod wire;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use capsql_core::error::{Error, Result, failure};
use capsql_core::output::{note, warn};
use capsql_core::session::{Engine, STACK_BYTES, SessionOptions};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Builder;

use self::access::Access;
use self::limits::Clients;
pub use self::options::Options;
use self::warehouse::Warehouse;

const BACKLOG: u32 = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);
/// The time that cancelled statements get to release their temporary files.
const EXIT_GRACE: Duration = Duration::from_secs(2);

struct Server {
    access: Access,
    clients: Arc<Clients>,
    time_limit: Duration,
    warehouse: Arc<Warehouse>,
}

/// Serves until Ctrl-C or SIGTERM.
pub fn run(mut session_options: SessionOptions, options: Options) -> Result<()> {
    let (address, time_limit) = (options.address()?, options.time_limit()?);
    let (access, clients) = (Access::new(&options, address)?, Arc::new(Clients::new(options.connection_limit()?)));
    session_options.memory_limit_bytes =
        session_options.memory_limit_bytes.or(capsql_core::session::machine_memory_bytes().map(|bytes| bytes / 2));

    let network = Builder::new_multi_thread().worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build()?;
    let listener = network
        .block_on(async { listen(address) })
        .map_err(|error| failure!("can't listen on {address} ({error}). Choose another address with --listen"))?;
    let engine = Engine::new(session_options.threads)?;
    let warehouse = Arc::new(engine.run(async |work| Warehouse::open(session_options, work).await)?);
    let server = Arc::new(Server { access, clients, time_limit, warehouse });
    let outcome = engine.run(async |work| {
        work.hide_progress();
        network.spawn(accept(listener, server)).await?
    });
    network.shutdown_timeout(EXIT_GRACE);
    match outcome {
        Err(Error::Interrupted) => Ok(()),
        other => other,
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    // Connections inherit keep-alive, so a connection to a machine that has gone is closed.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: TcpListener, server: Arc<Server>) -> Result<()> {
    #[cfg(unix)]
    let mut stop = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut stop = tokio::signal::windows::ctrl_close()?;
    note(&format!("listening on {}", listener.local_addr()?));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = stop.recv() => return Ok(()),
        };
        match accepted {
            Ok((socket, _)) => drop(tokio::spawn(connection::serve(socket, Arc::clone(&server)))),
            Err(error) => {
                warn(&format!("a connection could not be accepted: {error}"));
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
