//! `capsql cluster` and `--cluster`. All but their flags is behind the cargo feature `ballista`.

#[cfg(not(feature = "ballista"))]
mod absent;
#[cfg(feature = "ballista")]
mod ballista;

use std::fmt;

use capsql_core::error::{Result, fail};
use capsql_sources::StoreAuth;
use include_dir::Dir;
use url::Url;

#[cfg(not(feature = "ballista"))]
pub use self::absent::run;
#[cfg(feature = "ballista")]
pub use self::ballista::run;

const SCHEDULER_PORT: u16 = 50050;

/// As a session's extension, it makes the session use the scheduler's cluster.
pub struct Client {
    pub scheduler: Address,
    pub built_in_queries: &'static Dir<'static>,
}

pub struct NodeOptions {
    /// The scheduler that an executor connects to. By default it is on this machine.
    pub scheduler: Option<Address>,
    pub built_in_queries: &'static Dir<'static>,
    pub store_auth: StoreAuth,
    pub threads: usize,
    pub memory_limit_bytes: Option<usize>,
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Node {
    role: Role,
    /// Where to listen. An executor takes the next port as well [default: 127.0.0.1:50050, or for an executor free ports there]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The name by which the other machines reach this one [default: the address of --listen]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Role {
    /// Takes queries, and hands their parts to the executors
    Scheduler,
    /// Reads and computes for the scheduler that --cluster names [default: the one on this machine]
    Executor,
}

/// The address of a scheduler.
#[derive(Debug, Clone)]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    /// The error does not repeat the text, which may hold a password.
    pub fn of_url(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("df", text));
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.path().len() <= 1;
        let url = Url::parse(&format!("df://{rest}")).ok().filter(is_plain);
        match (scheme.to_lowercase().as_str(), url.as_ref().and_then(|url| Some((url.host_str()?, url.port())))) {
            ("df" | "http", Some((host, port))) => {
                Ok(Self { host: host.to_owned(), port: port.unwrap_or(SCHEDULER_PORT) })
            }
            _ => fail!("give a scheduler as df://HOST:PORT. It takes no password and no TLS"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
