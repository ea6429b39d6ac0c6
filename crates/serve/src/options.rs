//! The flags of `serve`, which are also the `[serve]` table of `capsql.toml`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use capsql_core::error::{At, Result, fail, failure};

use super::limits::duration;

const DEFAULT_ADDRESS: &str = "127.0.0.1:5433";
const DEFAULT_TIME_LIMIT: &str = "5 minutes";
const DEFAULT_CONNECTIONS: usize = 100;

#[derive(Debug, Default, Clone, clap::Args, serde::Deserialize)]
#[serde(deny_unknown_fields)]
#[group(skip)]
pub struct Options {
    /// Where to listen. Any but a loopback address needs TLS and CAPSQL_PASSWORD [default: 127.0.0.1:5433]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The certificate chain, as PEM. With it, clients must use TLS
    #[arg(long, value_name = "FILE")]
    #[serde(alias = "tls-cert")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE")]
    #[serde(alias = "tls-key")]
    tls_key: Option<PathBuf>,
    /// The longest that a statement may take [default: 5 minutes]
    #[arg(long, value_name = "DURATION")]
    #[serde(alias = "statement-timeout")]
    statement_timeout: Option<String>,
    /// The most clients at once [default: 100]
    #[arg(long, value_name = "N")]
    #[serde(alias = "max-connections")]
    max_connections: Option<usize>,
}

impl Options {
    /// Merges two sets of options. `base` supplies the values that these leave out.
    pub fn over(self, base: Self) -> Self {
        Self {
            listen: self.listen.or(base.listen),
            tls_cert: self.tls_cert.or(base.tls_cert),
            tls_key: self.tls_key.or(base.tls_key),
            statement_timeout: self.statement_timeout.or(base.statement_timeout),
            max_connections: self.max_connections.or(base.max_connections),
        }
    }

    /// With relative paths taken from `folder`.
    pub fn in_folder(self, folder: &Path) -> Self {
        let resolved = |path: PathBuf| folder.join(path);
        Self { tls_cert: self.tls_cert.map(resolved), tls_key: self.tls_key.map(resolved), ..self }
    }

    pub(super) fn address(&self) -> Result<SocketAddr> {
        let text = self.listen.as_deref().unwrap_or(DEFAULT_ADDRESS);
        // Most clients try IPv4 first for `localhost`.
        let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        found.ok_or_else(|| failure!("--listen {text} is not an address with a port, such as {DEFAULT_ADDRESS}"))
    }

    /// The paths of the certificate and of the key.
    pub(super) fn tls_files(&self) -> Result<Option<(&Path, &Path)>> {
        if self.tls_cert.is_some() != self.tls_key.is_some() {
            fail!("TLS needs both --tls-cert and --tls-key");
        }
        Ok(self.tls_cert.as_deref().zip(self.tls_key.as_deref()))
    }

    pub(super) fn time_limit(&self) -> Result<Duration> {
        match duration(self.statement_timeout.as_deref().unwrap_or(DEFAULT_TIME_LIMIT)).at("--statement-timeout")? {
            Duration::ZERO => fail!("--statement-timeout must be above zero. For no limit in practice, give '30 days'"),
            limit => Ok(limit),
        }
    }

    pub(super) fn connection_limit(&self) -> Result<usize> {
        match self.max_connections.unwrap_or(DEFAULT_CONNECTIONS) {
            0 => fail!("--max-connections must be at least 1"),
            most => Ok(most),
        }
    }
}
