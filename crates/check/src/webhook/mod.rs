//! Posts a run's findings. The URL is a secret, so whatever a library or a receiver says is cleaned of it.

mod answer;
mod payload;

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use capsql_core::error::{Result, cause, fail, failure};
use capsql_core::output::{note, warn};
use capsql_core::session::{Engine, SessionOptions};
use chrono::Utc;
use reqwest::Client;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use ring::hmac;
use url::{Host, Url};

use self::answer::Refusal;
use super::Verdict;
use super::findings::{Outcomes, Severity};
use super::options::{Occasion, Options, WebhookFormat};

const URL_VARIABLE: &str = "CAPSQL_WEBHOOK";
const SIGNING_KEY_VARIABLE: &str = "CAPSQL_WEBHOOK_SECRET";
const DEFAULT_TIMEOUT_SECONDS: f64 = 10.0;
const MAX_TIMEOUT_SECONDS: f64 = 300.0;
const DEFAULT_RETRIES: u32 = 2;
const MAX_RETRIES: u32 = 10;
const MAX_PAUSE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// A shorter part of a path, such as `send`, is an ordinary word and not a secret.
const SHORTEST_SECRET: usize = 6;
const MAX_REASON_CHARACTERS: usize = 300;

#[derive(Clone)]
pub struct Webhook {
    url: Url,
    format: WebhookFormat,
    occasion: Occasion,
    signing_key: Option<String>,
    timeout: Duration,
    retries: u32,
}

impl Webhook {
    /// The flag wins over the environment, and that over the project's file.
    pub fn configured(options: &Options) -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned());
        let mut candidates = [
            ("--webhook", options.webhook.clone().map(|url| url.0)),
            (URL_VARIABLE, variable(URL_VARIABLE)),
            ("the key webhook", options.project_webhook.clone().map(|url| url.0)),
        ]
        .into_iter();
        let Some((origin, text)) = candidates.find_map(|(origin, text)| Some((origin, text?))) else { return Ok(None) };
        if text.is_empty() {
            warn(&format!("{origin} is empty, so nothing is posted"));
            return Ok(None);
        }
        let Some(url) = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            fail!("{origin} is not a URL that begins with https:// or http://");
        };
        let timeout_seconds = options.webhook_timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        if !(0.001..=MAX_TIMEOUT_SECONDS).contains(&timeout_seconds) {
            fail!("--webhook-timeout must be above 0 and at most {MAX_TIMEOUT_SECONDS} seconds");
        }
        let retries = options.webhook_retries.unwrap_or(DEFAULT_RETRIES);
        if retries > MAX_RETRIES {
            fail!("--webhook-retries must be from 0 to {MAX_RETRIES}");
        }
        let format = options.webhook_format.unwrap_or_else(|| format_of(&url));
        let signing_key = variable(SIGNING_KEY_VARIABLE).filter(|key| !key.is_empty());
        if signing_key.is_some() && format != WebhookFormat::Dingtalk {
            warn(&format!("{SIGNING_KEY_VARIABLE} is not used, as only DingTalk's messages are signed"));
        }
        let (occasion, timeout) =
            (options.webhook_on.unwrap_or(Occasion::Warning), Duration::from_secs_f64(timeout_seconds));
        Ok(Some(Self { url, format, occasion, signing_key, timeout, retries }))
    }

    /// Posts one message, if `--webhook-on` asks for it. `session_options` is None if the settings could not be read.
    pub fn notify(
        &self,
        outcomes: &Outcomes,
        verdict: &Result<Verdict>,
        session_options: Option<&SessionOptions>,
    ) -> Result<()> {
        let has_warning = !outcomes.checks_with(Severity::Warning).is_empty();
        let (status, is_due) = match verdict {
            Err(_) => ("failed", true),
            Ok(Verdict::FoundError) => ("error", true),
            Ok(Verdict::Fine) if has_warning => ("warning", self.occasion != Occasion::Error),
            Ok(Verdict::Fine) => ("fine", self.occasion == Occasion::Always),
        };
        if !is_due {
            note("nothing to post to the webhook. `--webhook-on always` posts every run");
            return Ok(());
        }
        let failure = verdict.as_ref().err().map(ToString::to_string);
        let body = payload::body(self.format, status, failure, outcomes, session_options);
        Engine::new(1)?.run(async |work| {
            work.doing("posting to the webhook".to_owned());
            self.deliver(&body).await
        })?;
        note("posted to the webhook");
        Ok(())
    }

    async fn deliver(&self, body: &str) -> Result<()> {
        let client = self.client()?;
        let mut tries = 0;
        loop {
            let Err(refusal) = self.post(&client, body).await else { return Ok(()) };
            let pause = refusal.retry_after.unwrap_or(Duration::from_secs(1 << tries).min(MAX_PAUSE));
            tries += 1;
            if !refusal.is_retryable || tries > self.retries || pause > MAX_PAUSE {
                let after = if tries == 1 { String::new() } else { format!(" in {tries} tries") };
                fail!("the webhook did not take the findings{after}: {}", self.without_secrets(&refusal.reason));
            }
            tokio::time::sleep(pause).await;
        }
    }

    fn client(&self) -> Result<Client> {
        let is_loopback = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(Host::Domain("localhost")),
        };
        // A redirect would turn the POST into a GET that succeeds, or take the findings to another host.
        let builder = Client::builder()
            .redirect(Policy::none())
            .timeout(self.timeout)
            .user_agent(concat!("capsql/", env!("CARGO_PKG_VERSION")));
        let builder = if is_loopback { builder.no_proxy() } else { builder };
        builder
            .build()
            .map_err(|error| failure!("the webhook: {}", self.without_secrets(&self.request_failure(error).reason)))
    }

    async fn post(&self, client: &Client, body: &str) -> Result<(), Refusal> {
        let request = client.post(self.signed_url()).header(CONTENT_TYPE, "application/json; charset=utf-8");
        let mut response = request.body(body.to_owned()).send().await.map_err(|error| self.request_failure(error))?;
        let asked_seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let mut answer = Vec::new();
        while answer.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(|error| self.request_failure(error))?
        {
            answer.extend_from_slice(&chunk);
        }
        let judged = answer::judge(self.format, response.status(), String::from_utf8_lossy(&answer).trim());
        judged.map_err(|refusal| Refusal { retry_after: asked_seconds.map(Duration::from_secs), ..refusal })
    }

    /// This uses the real time and not `--as-of`, because DingTalk refuses a signature that is an hour off its own
    /// clock.
    fn signed_url(&self) -> Url {
        let mut url = self.url.clone();
        if let Some(key) = self.signing_key.as_ref().filter(|_| self.format == WebhookFormat::Dingtalk) {
            let now_ms = Utc::now().timestamp_millis().to_string();
            let signer = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
            let signature = hmac::sign(&signer, format!("{now_ms}\n{key}").as_bytes());
            url.query_pairs_mut().append_pair("timestamp", &now_ms).append_pair("sign", &STANDARD.encode(signature));
        }
        url
    }

    fn request_failure(&self, error: reqwest::Error) -> Refusal {
        let error = error.without_url();
        let reason = if error.is_timeout() {
            format!("it gave no answer in {} seconds. Check it, or raise --webhook-timeout", self.timeout.as_secs_f64())
        } else {
            format!("{}. Check the URL and the network", cause(&error))
        };
        Refusal { reason, is_retryable: true, retry_after: None }
    }

    fn without_secrets(&self, text: &str) -> String {
        let url = &self.url;
        let decoded: Vec<_> = url.query_pairs().map(|(_, value)| value).collect();
        let query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.rsplit('=').next());
        let mut secrets: Vec<&str> =
            url.path().split('/').chain(query).chain(decoded.iter().map(|value| &**value)).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.extend([url.host_str(), url.password(), self.signing_key.as_deref()].into_iter().flatten());
        secrets.extend([url.as_str(), url.username(), url.query().unwrap_or_default()]);
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let cleaned = secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        cleaned.chars().take(MAX_REASON_CHARACTERS).collect()
    }
}

fn format_of(url: &Url) -> WebhookFormat {
    match url.host_str().unwrap_or_default() {
        "hooks.slack.com" | "hooks.slack-gov.com" => WebhookFormat::Slack,
        "oapi.dingtalk.com" | "oapi.dingtalk.io" => WebhookFormat::Dingtalk,
        _ => WebhookFormat::Json,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // Only parsed: no request can be made to these hosts in a test.
    #[test]
    fn the_host_alone_chooses_the_format() {
        let format = |url: &str| format_of(&Url::parse(url).unwrap());
        assert_eq!(format("https://HOOKS.slack.com/services/T0/B0/x"), WebhookFormat::Slack);
        assert_eq!(format("https://oapi.dingtalk.com/robot/send?access_token=x"), WebhookFormat::Dingtalk);
        assert_eq!(format("https://example.com/hooks.slack.com"), WebhookFormat::Json);
    }
}
