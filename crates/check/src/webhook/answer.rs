//! Decides whether a receiver accepted a message. Some receivers report a failure with status 200.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;

use crate::options::WebhookFormat;

/// The codes by which DingTalk says that it is busy, or that messages come too fast.
const DINGTALK_RETRYABLE_CODES: [&str; 3] = ["-1", "130101", "410100"];

pub struct Refusal {
    /// It may quote the receiver, and so hold a part of the URL.
    pub reason: String,
    /// Whether another try is worth making.
    pub is_retryable: bool,
    pub retry_after: Option<Duration>,
}

pub fn judge(format: WebhookFormat, status: StatusCode, answer: &str) -> Result<(), Refusal> {
    let refuse = |reason: String, is_retryable: bool| Err(Refusal { reason, is_retryable, retry_after: None });
    // Slack's codes, such as channel_is_archived. Any other body may be a page that repeats the request.
    let is_code = format == WebhookFormat::Slack
        && !answer.is_empty()
        && answer.chars().all(|next| next.is_ascii_lowercase() || next == '_');
    let code = if is_code { format!(" ({answer})") } else { String::new() };
    if !status.is_success() {
        let is_retryable = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        let cure = if is_retryable { "Try again later" } else { "Check the URL and --webhook-format" };
        return refuse(format!("it answered {status}{code}. {cure}"), is_retryable);
    }
    let json: Value = serde_json::from_str(answer).unwrap_or_default();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    // These two hold in any format, as a relay may pass on what Slack or DingTalk told it.
    match json.get("errcode").map(text) {
        Some(code) if code != "0" => {
            return refuse(
                format!("it answered errcode {code}: {}", text(&json["errmsg"])),
                DINGTALK_RETRYABLE_CODES.contains(&code.as_str()),
            );
        }
        None if format == WebhookFormat::Dingtalk => {
            return refuse("its answer has no errcode, so it is not DingTalk's. Check the URL".to_owned(), false);
        }
        _ => {}
    }
    if json["ok"] == false {
        return refuse(format!("it answered ok: false, error: {}", text(&json["error"])), false);
    }
    if format == WebhookFormat::Slack && json.is_null() && !answer.is_empty() && !answer.eq_ignore_ascii_case("ok") {
        return refuse(format!("its answer{code} is not Slack's `ok`. Check the URL"), false);
    }
    Ok(())
}
