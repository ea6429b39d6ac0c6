//! The body of a post, in each format.

use std::collections::HashMap;

use capsql_core::output::{Cell, without_controls};
use capsql_core::session::SessionOptions;
use chrono::{SecondsFormat, SubsecRound, Utc};
use datafusion::arrow::array::timezone::Tz;
use serde_json::json;

use crate::findings::Outcomes;
use crate::options::WebhookFormat;

/// Slack splits a text of over 4,000 characters. DingTalk refuses a body of over 20,000 bytes.
const MAX_CHAT_LINES_BYTES: usize = 3500;
const MAX_LINE_CHARACTERS: usize = 400;
/// This limit keeps one check with many findings from hiding the others.
const MAX_LINES_A_CHECK: usize = 10;
/// With the rest of the body it stays under 1 MiB, a common limit of web servers.
const MAX_JSON_FINDINGS_BYTES: usize = 900_000;

pub fn body(
    format: WebhookFormat,
    status: &str,
    failure: Option<String>,
    outcomes: &Outcomes,
    session_options: Option<&SessionOptions>,
) -> String {
    let now = session_options.and_then(|options| options.as_of).unwrap_or_else(|| Utc::now().trunc_subsecs(0));
    let zone = session_options.and_then(|options| options.zone.parse::<Tz>().ok());
    let now = zone.map_or(now.fixed_offset(), |zone| now.with_timezone(&zone).fixed_offset());
    let demo = if session_options.is_some_and(|options| options.inputs.has_demo()) { ", on the demo" } else { "" };
    let failure = failure.as_deref().map(one_line);
    let cause = failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
    let headline =
        format!("capsql check, {}{demo}: {status}{cause}\n{}", now.format("%Y-%m-%d %H:%M %:z"), outcomes.summary());
    match format {
        WebhookFormat::Json => plain(status, failure, now.to_rfc3339_opts(SecondsFormat::AutoSi, false), outcomes),
        WebhookFormat::Slack => {
            // Without escaping, `<!channel>` in a job's name would notify everyone.
            let escaped = |line: String| line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let text = chat(&headline, outcomes, escaped);
            json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false }).to_string()
        }
        // DingTalk's `text` type has no markup, and notifies only the people listed under `at`.
        WebhookFormat::Dingtalk => {
            json!({ "msgtype": "text", "text": { "content": chat(&headline, outcomes, |line| line) } }).to_string()
        }
    }
}

fn chat(headline: &str, outcomes: &Outcomes, escaped: impl Fn(String) -> String) -> String {
    let (mut lines, mut left_out) = (escaped(headline.to_owned()), 0);
    let mut lines_by_check: HashMap<&str, usize> = HashMap::new();
    let mut is_full = false;
    for (check, finding) in outcomes.findings() {
        let shown = lines_by_check.entry(check).or_default();
        if is_full || *shown == MAX_LINES_A_CHECK {
            left_out += 1;
            continue;
        }
        let line = escaped(one_line(&format!("[{}] {check}: {}", finding.severity.name(), finding.message)));
        is_full = lines.len() + line.len() >= MAX_CHAT_LINES_BYTES;
        if is_full {
            left_out += 1;
        } else {
            lines += &format!("\n{line}");
            *shown += 1;
        }
    }
    let rest = if left_out > 0 { format!("\n… and {left_out} more, in the run's output") } else { String::new() };
    lines + &rest
}

fn one_line(text: &str) -> String {
    let mut line = without_controls(text);
    if let Some((end, _)) = line.char_indices().nth(MAX_LINE_CHARACTERS) {
        line.replace_range(end.., "…");
    }
    line
}

fn plain(status: &str, failure: Option<String>, as_of: String, outcomes: &Outcomes) -> String {
    let text = |text: &str| Cell::Text(text.to_owned());
    let all = outcomes.findings();
    let mut room_bytes = MAX_JSON_FINDINGS_BYTES;
    let fitting = all.iter().map(|(check, finding)| object(finding.members(check))).filter(|finding| {
        let left_bytes = room_bytes.checked_sub(finding.json().len() + 1);
        left_bytes.inspect(|left_bytes| room_bytes = *left_bytes).is_some()
    });
    let findings: Vec<Cell> = fitting.collect();
    let left_out = all.len() - findings.len();
    let checks =
        outcomes.0.iter().map(|outcome| object([("check", text(&outcome.check)), ("status", text(outcome.status()))]));
    object([
        ("status", text(status)),
        ("failure", failure.map_or(Cell::Null, Cell::Text)),
        ("as_of", Cell::Text(as_of)),
        ("summary", Cell::Text(outcomes.summary())),
        ("checks", Cell::List(checks.collect())),
        ("findings", Cell::List(findings)),
        ("findings_left_out", Cell::Integer(left_out as i64)),
    ])
    .json()
}

fn object<const N: usize>(members: [(&str, Cell); N]) -> Cell {
    Cell::Struct(members.into_iter().map(|(name, cell)| (name.to_owned(), cell)).collect())
}
