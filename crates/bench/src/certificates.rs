//! The root certificates that a server's certificate is checked against.

use std::path::{Path, PathBuf};

use capsql_core::error::{Result, fail, failure};
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

/// Where Debian, Red Hat and macOS keep their root certificates.
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// Reads the certificates in `ca_file`, or else those of the system.
pub fn trusted_roots(ca_file: Option<&Path>) -> Result<RootCertStore> {
    let chosen = ca_file.map(Path::to_path_buf).or_else(|| std::env::var_os("SSL_CERT_FILE").map(PathBuf::from));
    let Some(path) = chosen.or_else(|| SYSTEM_BUNDLES.iter().map(PathBuf::from).find(|path| path.is_file())) else {
        fail!("this machine has no list of trusted certificates. Give the engine a ca_file")
    };
    let pem = std::fs::read(&path).map_err(|error| failure!("{}: {error}", path.display()))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).map_while(|certificate| certificate.ok()));
    if roots.is_empty() {
        fail!("{} holds no certificate in PEM", path.display());
    }
    Ok(roots)
}
