//! Connects to S3, OSS and web servers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use capsql_core::error::{Error, Result, cause, fail, failure};
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpConnector, HttpError, HttpRequest, HttpRequestBody, ReqwestConnector};
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::Url;

use crate::options::StoreAuth;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The limit for one request to a bucket, which reads part of a file, and for a pause in a download.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// The limit for the first answer, so that a wrong address fails quickly.
pub const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(8);

const KEYS_IN_LOCATION: &str = "keys don't go in a location, where they would be seen";

/// Reads an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Remote {
    pub store: Arc<dyn ObjectStore>,
    /// The URL under which the store is registered with the engine.
    pub url: ObjectStoreUrl,
    pub key: String,
}

/// Parses the location if it is an HTTP or HTTPS URL.
pub fn web_url(location: &str) -> Result<Option<Url>> {
    let (scheme, _) = location.split_once("://").unwrap_or_default();
    if !matches!(scheme.to_lowercase().as_str(), "http" | "https") {
        return Ok(None);
    }
    let url = Url::parse(location).map_err(|error| failure!("it is not a URL: {error}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        fail!("{KEYS_IN_LOCATION}. Use a signed URL, or download the file first");
    }
    Ok(Some(url))
}

/// A plain GET. The library's own store refuses an answer that does not state its length.
pub async fn download(url: &Url) -> Result<BoxStream<'static, Result<Bytes>>> {
    let broken = |error: HttpError| failure!("{}. Check the location and the network", without_secrets(&cause(&error)));
    let options = client(url.scheme() == "http").with_timeout_disabled();
    let web = ReqwestConnector::default().connect(&options).map_err(explain)?;
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.uri_mut() = url.as_str().parse().map_err(|_| failure!("it is not a URL that can be requested"))?;
    let response = web.execute(request).await.map_err(broken)?;
    match response.status().as_u16() {
        200 => Ok(response.into_body().bytes_stream().map_err(broken).boxed()),
        404 => Err(failure!("the server has no such file. Check the location")),
        401 | 403 => Err(failure!("the server refused access. Check that the link is public, or signed and in date")),
        _ => Err(failure!("the server answered {}. Check the location, or try again", response.status())),
    }
}

/// Builds the client for a bucket. No request is sent yet.
pub fn connect(location: &str, auth: StoreAuth) -> Result<Remote> {
    let environment = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let (scheme, rest) = location.split_once("://").unwrap_or_default();
    let scheme = scheme.to_lowercase();
    if has_credentials(rest) {
        fail!("{KEYS_IN_LOCATION}. Put them in the environment");
    }
    let (builder, authority, key) = match scheme.as_str() {
        "s3" | "s3a" => {
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            (s3(bucket, auth, &environment)?, bucket.to_owned(), key.to_owned())
        }
        "oss" => {
            let address = OssAddress::resolve(rest, &environment)?;
            (oss(&address, auth, &environment)?, address.host, address.key)
        }
        _ => fail!("capsql reads paths and s3://, oss:// and https:// URLs, not {scheme}://"),
    };
    let store = Arc::new(builder.with_retry(retries()).build().map_err(explain)?);
    Ok(Remote { store, url: ObjectStoreUrl::parse(format!("{scheme}://{authority}"))?, key })
}

pub fn is_bucket(store: &ObjectStoreUrl) -> bool {
    store.as_str().split_once("://").is_some_and(|(scheme, _)| matches!(scheme, "s3" | "s3a" | "oss"))
}

fn retries() -> RetryConfig {
    RetryConfig { max_retries: 2, retry_timeout: 2 * REQUEST_TIMEOUT, ..RetryConfig::default() }
}

fn client(allows_http: bool) -> ClientOptions {
    ClientOptions::new()
        .with_allow_http(allows_http)
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_timeout(REQUEST_TIMEOUT)
}

/// Without keys the library would ask the cloud's metadata service. The user must choose that explicitly.
fn s3(bucket: &str, auth: StoreAuth, environment: Environment) -> Result<AmazonS3Builder> {
    if bucket.is_empty() {
        fail!("it names no bucket: write s3://BUCKET/PATH");
    }
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    let endpoint = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(environment);
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(checked_endpoint(endpoint)?.as_str().trim_end_matches('/'));
    }
    builder = builder.with_client_options(client(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"))));
    let is_anonymous = builder
        .get_config_value(&AmazonS3ConfigKey::SkipSignature)
        .is_some_and(|set| ["true", "1"].contains(&set.to_lowercase().as_str()));
    match auth {
        StoreAuth::InstanceRole => Ok(builder),
        _ if auth == StoreAuth::Anonymous || is_anonymous => Ok(anonymous(builder)),
        _ => with_keys(builder, ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(environment)).ok_or_else(|| {
            failure!("there are no keys for S3. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --store-auth anonymous or instance-role")
        })?,
    }
}

fn oss(address: &OssAddress, auth: StoreAuth, environment: Environment) -> Result<AmazonS3Builder> {
    let endpoint = checked_endpoint(&format!("{}://{}", address.scheme, address.host))?;
    let builder = AmazonS3Builder::new()
        .with_bucket_name(&address.bucket)
        .with_region(&address.region)
        .with_endpoint(endpoint.as_str().trim_end_matches('/'))
        .with_virtual_hosted_style_request(true)
        .with_client_options(client(address.scheme == "http"));
    let names = [
        ["OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET", "OSS_SESSION_TOKEN"],
        ["ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_SECURITY_TOKEN"],
    ];
    match auth {
        StoreAuth::Anonymous => Ok(anonymous(builder)),
        _ => names.into_iter().find_map(|names| with_keys(builder.clone(), names.map(environment))).ok_or_else(|| {
            failure!("there are no keys for OSS. Set OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET, or give --store-auth anonymous")
        })?,
    }
}

/// The keys are also set to be blank, so that no call can fall back on the metadata service.
fn anonymous(builder: AmazonS3Builder) -> AmazonS3Builder {
    builder.with_skip_signature(true).with_access_key_id("").with_secret_access_key("")
}

fn with_keys(builder: AmazonS3Builder, [id, secret, token]: [Option<String>; 3]) -> Option<Result<AmazonS3Builder>> {
    let (id, secret) = id.zip(secret)?;
    if [&id, &secret].into_iter().chain(&token).any(|part| part.contains(char::is_control)) {
        return Some(Err(failure!("a key in the environment has a line break in it. Set it again without one")));
    }
    let builder = builder.with_access_key_id(id).with_secret_access_key(secret);
    Some(Ok(token.into_iter().fold(builder, AmazonS3Builder::with_token)))
}

fn checked_endpoint(endpoint: &str) -> Result<Url> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| failure!("the endpoint {} is not a URL such as https://host", without_secrets(endpoint)))
}

/// OSS takes only virtual-hosted requests, so the bucket is part of the host.
#[derive(Debug, PartialEq)]
struct OssAddress {
    scheme: &'static str,
    host: String,
    bucket: String,
    region: String,
    key: String,
}

impl OssAddress {
    /// From `ENDPOINT/BUCKET/path`, as `UNLOAD` writes it, `BUCKET.ENDPOINT/path`, `DOMAIN/path` or `BUCKET/path`.
    fn resolve(rest: &str, environment: Environment) -> Result<Self> {
        let split = |path: &str| {
            path.split_once('/').map_or((path.to_owned(), String::new()), |(head, tail)| (head.into(), tail.into()))
        };
        let (authority, path) = split(rest);
        let (bucket, endpoint, key): (String, String, String) = match authority.split_once('.') {
            Some(_) if is_oss_endpoint(&authority) => {
                let (bucket, key) = split(&path);
                (bucket, authority, key)
            }
            Some((bucket, endpoint)) if is_oss_endpoint(endpoint) => (bucket.into(), endpoint.into(), path),
            Some((name, _)) => (name.into(), authority.clone(), path),
            None => match environment("OSS_ENDPOINT") {
                Some(endpoint) => (authority, endpoint, path),
                None => fail!(
                    "it names no endpoint. Write oss://oss-cn-hangzhou.aliyuncs.com/BUCKET/PATH, or set OSS_ENDPOINT"
                ),
            },
        };
        if bucket.is_empty() {
            fail!("it names no bucket: write oss://ENDPOINT/BUCKET/PATH");
        }
        let scheme = if endpoint.starts_with("http://") { "http" } else { "https" };
        let endpoint = endpoint.rsplit("://").next().unwrap_or_default().trim_end_matches('/');
        let bare =
            endpoint.strip_prefix(&format!("{bucket}.")).filter(|bare| is_oss_endpoint(bare)).unwrap_or(endpoint);
        // A custom domain stands for one bucket, and does not tell its region.
        let host = if is_oss_endpoint(bare) { format!("{bucket}.{bare}") } else { endpoint.to_owned() };
        let named = bare
            .split('.')
            .find_map(|label| label.strip_prefix("oss-"))
            .or(bare.split_once(".oss.").map(|parts| parts.0));
        let region = environment("OSS_REGION").or(named.map(str::to_owned)).unwrap_or_else(|| "cn-hangzhou".to_owned());
        let region = region.trim_start_matches("oss-").trim_end_matches("-internal").to_owned();
        Ok(Self { scheme, host, region, bucket, key })
    }
}

/// `oss-REGION.DOMAIN`, the same after `s3.`, or the dual-stack `REGION.oss.aliyuncs.com`.
fn is_oss_endpoint(host: &str) -> bool {
    let (first, rest) = host.trim_start_matches("s3.").split_once('.').unwrap_or_default();
    ((first == "oss" && rest == "aliyuncs.com")
        || (first.starts_with("oss-") && !rest.starts_with("oss-") && !rest.contains(".oss.")))
        || (first.contains('-') && rest == "oss.aliyuncs.com")
}

/// A secret key may hold a slash, so the `@` need not come before the first one.
fn has_credentials(after_scheme: &str) -> bool {
    let authority = after_scheme.split('/').next().unwrap_or_default();
    let is_port = |after: &str| after.bytes().all(|byte| byte.is_ascii_digit());
    authority.contains('@')
        || (after_scheme.contains('@') && authority.rsplit_once(':').is_some_and(|(_, after)| !is_port(after)))
}

/// The text with the passwords and query strings of its URLs taken out.
pub fn without_secrets(text: &str) -> String {
    let word = |word: &str| match word.split_once("://") {
        Some((scheme, rest)) => {
            let rest = if scheme.to_lowercase().contains("http") {
                rest.split(['?', '#']).next().unwrap_or_default()
            } else {
                rest
            };
            format!(
                "{scheme}://{}",
                if has_credentials(rest) { rest.rsplit('@').next().unwrap_or_default() } else { rest }
            )
        }
        None => word.to_owned(),
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// Rewrites a store's error for the user. The response can contain the key's id and the signed text, so only its error
/// code is kept.
pub fn explain(error: object_store::Error) -> Error {
    let text = cause(&error);
    let status = text.split_once("status code: ").and_then(|(_, rest)| rest.split(':').next());
    let is_refused =
        matches!(error, object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. })
            || status.is_some_and(|status| status.starts_with("401") || status.starts_with("403"));
    let code = text
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split_once('<'))
        .map(|(code, _)| format!(" ({code})"))
        .unwrap_or_default();
    match error {
        object_store::Error::NotFound { .. } => failure!("the store has no such file{code}. Check the location"),
        _ if is_refused => {
            failure!("the store refused access{code}. Check the keys, the region and the bucket's policy")
        }
        _ => {
            let head = text.split(['<', '\n']).next().unwrap_or_default().trim_end_matches([':', ' ']);
            let what = status.map_or_else(|| without_secrets(head), |status| format!("the store answered {status}"));
            failure!("{what}{code}. Check the endpoint, the bucket and the network")
        }
    }
}

#[cfg(test)]
mod tests {
    use object_store::path::Path;
    use object_store::signer::Signer;

    use super::*;

    /// Signing a URL shows where a request would go, and sends nothing.
    #[tokio::test]
    async fn each_form_of_oss_url_resolves_to_the_buckets_host() {
        let environment = |name: &str| match name {
            "OSS_ENDPOINT" => Some("https://oss-cn-shanghai-internal.aliyuncs.com/".to_owned()),
            "OSS_ACCESS_KEY_ID" | "OSS_ACCESS_KEY_SECRET" => Some("key".to_owned()),
            _ => None,
        };
        for (rest, host, region) in [
            ("oss-cn-hangzhou.aliyuncs.com/plans/tasks/a.csv", "plans.oss-cn-hangzhou.aliyuncs.com", "cn-hangzhou"),
            ("plans.oss-eu-central-1.aliyuncs.com/tasks/a.csv", "plans.oss-eu-central-1.aliyuncs.com", "eu-central-1"),
            ("s3.oss-cn-beijing.aliyuncs.com/plans/tasks/a.csv", "plans.s3.oss-cn-beijing.aliyuncs.com", "cn-beijing"),
            ("cn-beijing.oss.aliyuncs.com/plans/tasks/a.csv", "plans.cn-beijing.oss.aliyuncs.com", "cn-beijing"),
            ("my-plans.cn-beijing.oss.aliyuncs.com/tasks/a.csv", "my-plans.cn-beijing.oss.aliyuncs.com", "cn-beijing"),
            ("oss-logs.oss-cn-beijing.aliyuncs.com/tasks/a.csv", "oss-logs.oss-cn-beijing.aliyuncs.com", "cn-beijing"),
            ("data.example.com/tasks/a.csv", "data.example.com", "cn-hangzhou"),
            ("plans/tasks/a.csv", "plans.oss-cn-shanghai-internal.aliyuncs.com", "cn-shanghai"),
        ] {
            let address = OssAddress::resolve(rest, &environment).unwrap();
            let store = oss(&address, StoreAuth::Keys, &environment).unwrap().build().unwrap();
            let url = store
                .signed_url("GET".parse().unwrap(), &Path::from(address.key), Duration::from_secs(1))
                .await
                .unwrap();
            assert_eq!((url.scheme(), url.host_str(), url.path()), ("https", Some(host), "/tasks/a.csv"));
            assert!(url.query().unwrap().contains(&format!("%2F{region}%2Fs3%2F")), "{url}");
        }
    }
}
