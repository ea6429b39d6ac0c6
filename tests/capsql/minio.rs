//! A real MinIO on loopback, for a benchmark and for the tests that are ignored unless asked for.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use object_store::aws::AmazonS3Builder;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload, RetryConfig};
use tempfile::TempDir;

use crate::support::KillOnDrop;

const BUCKET: &str = "plans";
const KEY_ID: &str = "capsql-test";
const SECRET: &str = "capsql-test-secret";
const REGION: &str = "us-east-1";
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// It has one bucket, `plans`, and is killed when dropped.
pub struct Minio {
    server: KillOnDrop,
    endpoint: String,
    _folder: TempDir,
}

impl Minio {
    pub fn start() -> Self {
        let binary = std::env::var_os("CAPSQL_TEST_MINIO").expect("CAPSQL_TEST_MINIO must name the minio binary");
        let folder = TempDir::new().unwrap();
        // A folder that is there at the start becomes a bucket.
        let data = folder.path().join("data");
        std::fs::create_dir_all(data.join(BUCKET)).unwrap();
        // Both are held until both are known, so that they differ.
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [address, console] = listeners.map(|listener| listener.local_addr().unwrap().to_string());
        let server = Command::new(binary)
            .args(["server", "--quiet", "--address", address.as_str(), "--console-address", console.as_str()])
            .arg(&data)
            .env_clear()
            .env("HOME", folder.path())
            .envs([("MINIO_ROOT_USER", KEY_ID), ("MINIO_ROOT_PASSWORD", SECRET)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("minio can't be started");
        let mut minio = Self { server: KillOnDrop(server), endpoint: format!("http://{address}"), _folder: folder };
        let started = Instant::now();
        while let Err(error) = minio.try_put(".ready", Vec::new()) {
            assert!(minio.server.0.try_wait().unwrap().is_none(), "minio has stopped: {error}");
            assert!(started.elapsed() < START_TIMEOUT, "minio does not answer: {error}");
            std::thread::sleep(Duration::from_millis(100));
        }
        minio
    }

    /// Writes `s3://plans/KEY`.
    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        self.try_put(key, bytes.as_ref().to_vec()).unwrap();
    }

    /// For `Command::envs`.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint.clone()),
            ("AWS_REGION", REGION.to_owned()),
            ("AWS_ACCESS_KEY_ID", KEY_ID.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()),
        ]
    }

    fn try_put(&self, key: &str, bytes: Vec<u8>) -> object_store::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let store = AmazonS3Builder::new()
            .with_endpoint(self.endpoint.as_str())
            .with_allow_http(true)
            .with_region(REGION)
            .with_bucket_name(BUCKET)
            .with_access_key_id(KEY_ID)
            .with_secret_access_key(SECRET)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .build()?;
        let key = Path::parse(key).unwrap();
        runtime.block_on(store.put(&key, PutPayload::from(bytes))).map(drop)
    }
}
