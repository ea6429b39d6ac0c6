//! Passwords, TLS, and what stops the server from starting.

use std::sync::Arc;

use rcgen::{Certificate, CertificateParams, KeyPair, date_time_ymd};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_postgres::NoTls;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::{Server, refusal};
use crate::support::{Folder, Outcome};

const PASSWORD: &str = "correct horse";
/// Its length, and the code that asks for TLS.
const TLS_REQUEST: [u32; 2] = [8, 80_877_103];

/// Writes `NAME.crt` and `NAME.key`.
fn certify(folder: &Folder, name: &str, last_year: i32) -> Certificate {
    let (key, mut wanted) = (KeyPair::generate().unwrap(), CertificateParams::new(["localhost".to_owned()]).unwrap());
    wanted.not_after = date_time_ymd(last_year, 1, 1);
    let certificate = wanted.self_signed(&key).unwrap();
    folder.write(&format!("{name}.crt"), certificate.pem());
    folder.write(&format!("{name}.key"), key.serialize_pem());
    certificate
}

#[tokio::test]
async fn a_password_is_needed_once_it_is_set() {
    let folder = Folder::new();
    let server =
        Server::of(folder.command(&["serve", "--listen", "127.0.0.1:0"]).env("CAPSQL_PASSWORD", PASSWORD), folder);
    assert!(server.config().connect(NoTls).await.is_err());
    let wrong = server.config().password("wrong").connect(NoTls).await;
    assert_eq!(refusal(wrong.map(drop)).0, SqlState::INVALID_PASSWORD);
    let (client, socket) = server.config().password(PASSWORD).connect(NoTls).await.unwrap();
    tokio::spawn(socket);
    assert_eq!(client.query_one("SELECT current_user", &[]).await.unwrap().get::<_, &str>(0), "anyone");
}

#[tokio::test]
async fn with_a_certificate_only_tls_gets_in() {
    let folder = Folder::new();
    let certificate = certify(&folder, "project/tls", 3000);
    folder.write("project/capsql.toml", "[serve]\nlisten = '127.0.0.1:0'\ntls_cert = 'tls.crt'\ntls_key = 'tls.key'\n");
    let mut command = folder.command(&["serve", "--config", "project/capsql.toml"]);
    let server = Server::of(command.env("CAPSQL_PASSWORD", PASSWORD), folder);
    let mut config = server.config();
    config.password(PASSWORD).ssl_mode(SslMode::Disable);
    assert_eq!(refusal(config.connect(NoTls).await.map(drop)).0, SqlState::INVALID_AUTHORIZATION_SPECIFICATION);

    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
    socket.write_all(&TLS_REQUEST.map(u32::to_be_bytes).concat()).await.unwrap();
    assert_eq!(socket.read_u8().await.unwrap(), b'S');
    let mut trusted = RootCertStore::empty();
    trusted.add(certificate.der().clone()).unwrap();
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is the only provider that is built in")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = TlsConnector::from(Arc::new(tls.with_root_certificates(trusted).with_no_client_auth()));
    let encrypted = tls.connect("localhost".try_into().unwrap(), socket).await.unwrap();
    let (client, socket) = config.connect_raw(encrypted, NoTls).await.unwrap();
    tokio::spawn(socket);
    assert_eq!(client.query_one("SELECT required_cu(202, 5)", &[]).await.unwrap().get::<_, i64>(0), 82);
}

#[test]
fn an_address_off_loopback_needs_a_password_and_tls() {
    let folder = Folder::new();
    certify(&folder, "tls", 3000);
    // It is reserved for documentation, so no machine has it to bind.
    let serve = ["serve", "--listen", "192.0.2.1:5433"];
    folder.run(&serve).failed_with(&["not a loopback address", "CAPSQL_PASSWORD", "--tls-cert"]);
    let with_tls = [&serve[..], &["--tls-cert", "tls.crt", "--tls-key", "tls.key"]].concat();
    folder.run(&with_tls).failed_with(&["not a loopback address", "CAPSQL_PASSWORD"]);
    Outcome::of(folder.command(&with_tls).env("CAPSQL_PASSWORD", "")).failed_with(&["CAPSQL_PASSWORD is empty"]);
    let outcome = Outcome::of(folder.command(&serve).env("CAPSQL_PASSWORD", PASSWORD));
    assert!(!outcome.failed_with(&["not a loopback address", "--tls-cert"]).stderr.contains(PASSWORD));
}

#[test]
fn a_bad_certificate_or_option_stops_the_start() {
    let folder = Folder::new();
    certify(&folder, "good", 3000);
    certify(&folder, "old", 2001);
    folder.write("text.crt", "not a certificate");
    folder.write("cut.crt", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    folder.write("chain.crt", folder.read("good.crt") + &folder.read("cut.crt"));
    // Were it to get past a check, it would fail on the source rather than serve for ever.
    let serve =
        |flags: &[&str]| folder.run(&[&["serve", "--listen", "127.0.0.1:0", "--source", "tasks=none"], flags].concat());
    for (certificate, key, said) in [
        ("absent.crt", "good.key", "absent.crt: the certificate can't be read"),
        ("text.crt", "good.key", "text.crt: it holds no certificate"),
        ("cut.crt", "good.key", "can't be used"),
        ("chain.crt", "good.key", "chain.crt: a certificate after the first is damaged"),
        ("good.crt", "good.crt", "good.crt: it holds no private key"),
        ("good.crt", "old.key", "old.key is not the key"),
        ("old.crt", "old.key", "expired"),
    ] {
        serve(&["--tls-cert", certificate, "--tls-key", key]).failed_with(&[said]);
    }
    serve(&["--tls-cert", "good.crt"]).failed_with(&["both --tls-cert and --tls-key"]);
    serve(&["--statement-timeout", "30"]).failed_with(&["--statement-timeout", "unit"]);
    serve(&["--max-connections", "0"]).failed_with(&["at least 1"]);
    folder.run(&["serve", "--listen", "5433"]).failed_with(&["not an address with a port"]);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    folder.run(&["serve", "--listen", &taken.local_addr().unwrap().to_string()]).failed_with(&["can't listen"]);
}
