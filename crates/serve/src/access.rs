//! Access control: TLS and the password.

use std::env::{self, VarError};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use capsql_core::error::{Result, fail, failure};
use pgwire::api::auth::Password;
use pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramServerAuth, gen_salted_password};
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};
use ring::rand::{SecureRandom, SystemRandom};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::verify_server_cert_signed_by_trust_anchor;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{self, CertificateError, RootCertStore, ServerConfig};

use super::Options;
use super::refusal::{Outcome, refusal, refuse};
use super::wire::Wire;

const PASSWORD_VARIABLE: &str = "CAPSQL_PASSWORD";

pub struct Access {
    pub tls: Option<TlsAcceptor>,
    /// Salted and hashed.
    password: Option<Password>,
}

impl Access {
    pub fn new(options: &Options, address: SocketAddr) -> Result<Self> {
        let tls = options.tls_files()?.map(|(certificate, key)| acceptor(certificate, key)).transpose()?;
        let password = match env::var(PASSWORD_VARIABLE) {
            Err(VarError::NotPresent) => None,
            Ok(password) if !password.is_empty() => {
                let salt = random::<16>()?;
                Some(Password::new(Some(salt.to_vec()), gen_salted_password(&password, &salt, SCRAM_ITERATIONS)))
            }
            _ => fail!("{PASSWORD_VARIABLE} is empty, or not UTF-8. Set it to a password, or unset it"),
        };
        let fixes = [
            password.is_none().then(|| format!("set {PASSWORD_VARIABLE}")),
            tls.is_none().then(|| "give --tls-cert and --tls-key".to_owned()),
        ];
        let fixes: Vec<String> = fixes.into_iter().flatten().collect();
        if !address.ip().to_canonical().is_loopback() && !fixes.is_empty() {
            fail!("{address} is not a loopback address, so it needs a password and TLS: {}", fixes.join(", and "));
        }
        Ok(Self { tls, password })
    }

    /// Authenticates a client by SCRAM-SHA-256, in which the password itself is never sent.
    pub async fn authenticate(&self, wire: &mut Wire) -> Outcome<()> {
        if self.tls.is_some() && !wire.is_encrypted() {
            refuse!(INVALID_AUTHORIZATION_SPECIFICATION, "this server needs TLS. Connect with sslmode=verify-full");
        }
        let Some(password) = &self.password else { return Ok(()) };
        let offer = Authentication::SASL(vec![SCRAM_SHA_256_METHOD.to_owned()]);
        let first = ask(wire, offer).await?.into_sasl_initial_response()?.data.unwrap_or_default();
        let (challenge, exchange) = ScramServerAuth::new().on_client_first_message(&first, password.clone())?;
        let proof = ask(wire, Authentication::SASLContinue(challenge.into())).await?.into_sasl_response()?;
        let signature = exchange
            .on_client_final_message(&proof.data)
            .map_err(|_| refusal!(INVALID_PASSWORD, "password authentication failed"))?;
        wire.put(Reply::Authentication(Authentication::SASLFinal(signature.into())))
    }
}

async fn ask(wire: &mut Wire, question: Authentication) -> Outcome<PasswordMessageFamily> {
    wire.put(Reply::Authentication(question))?;
    wire.flush().await?;
    match wire.receive().await? {
        Request::PasswordMessageFamily(answer) => Ok(answer),
        _ => refuse!(INVALID_PASSWORD, "this server needs a password"),
    }
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| failure!("the system gives no random numbers"))?;
    Ok(bytes)
}

fn acceptor(certificate_path: &Path, key_path: &Path) -> Result<TlsAcceptor> {
    // The parser's own errors quote the file, which may be the key.
    let unreadable = |path: &Path, what: &str, error: pem::Error| match error {
        pem::Error::Io(error) => failure!("{}: the {what} can't be read ({error}). Check the path", path.display()),
        _ => failure!("{}: it holds no {what} in PEM form, unencrypted", path.display()),
    };
    let chain = CertificateDer::pem_file_iter(certificate_path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| unreadable(certificate_path, "certificate", error))?;
    let key = PrivateKeyDer::from_pem_file(key_path).map_err(|error| unreadable(key_path, "private key", error))?;
    let (certificate_path, key_path) = (certificate_path.display(), key_path.display());
    // Only clients read the issuers' certificates, so one that is damaged would fail every login.
    if chain[1..].iter().any(|issuer| RootCertStore::empty().add(issuer.clone()).is_err()) {
        fail!("{certificate_path}: a certificate after the first is damaged. Copy the chain again");
    }
    if is_out_of_date(&chain[0]) {
        fail!("{certificate_path}: the certificate has expired, or is not valid yet. Renew it");
    }
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is the only provider that is built in")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                failure!("{key_path} is not the key of the certificate in {certificate_path}. Give the pair")
            }
            other => failure!("the certificate {certificate_path} or its key {key_path} can't be used: {other}"),
        })?;
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// rustls checks the dates before the issuer, so this works without any trusted issuer.
fn is_out_of_date(certificate: &CertificateDer) -> bool {
    let verdict = ParsedCertificate::try_from(certificate).and_then(|parsed| {
        verify_server_cert_signed_by_trust_anchor(&parsed, &RootCertStore::empty(), &[], UnixTime::now(), &[])
    });
    matches!(
        verdict,
        Err(rustls::Error::InvalidCertificate(
            CertificateError::Expired
                | CertificateError::ExpiredContext { .. }
                | CertificateError::NotValidYet
                | CertificateError::NotValidYetContext { .. }
        ))
    )
}
