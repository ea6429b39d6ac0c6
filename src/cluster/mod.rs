//! `capsql cluster` and `--cluster`. All but their flags is behind the cargo feature `cluster`.

#[cfg(not(feature = "cluster"))]
mod absent;
#[cfg(feature = "cluster")]
mod ballista;

use std::fmt;

use url::Url;

#[cfg(not(feature = "cluster"))]
pub use self::absent::{join, leave, run};
#[cfg(feature = "cluster")]
pub use self::ballista::{join, leave, run};
use crate::error::{Result, fail};

const SCHEDULER_PORT: u16 = 50050;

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

/// A scheduler's.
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
