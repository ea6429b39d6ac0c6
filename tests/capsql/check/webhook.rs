//! Each kind of webhook, against a receiver on loopback.

use std::collections::HashMap;

use base64::Engine as _;
use ring::hmac;
use serde_json::{Value, json};

use super::{ERRS, FINE, WARNS, project};
use crate::support::http::{Answer, Mock, Request};
use crate::support::{Folder, Outcome};

const SECRETS: [&str; 3] = ["pathsecret", "querysecret", "127.0.0.1"];
const MARKUP: (&str, &str) =
    ("markup", "SELECT 'error' AS severity, concat('<!channel> & *\"仓库\"*', chr(10), '[error] forged') AS message");
const DINGTALK_OK: Answer = Answer::Is("200 OK", r#"{"errcode":0,"errmsg":"ok"}"#);

struct Receiver {
    url: String,
    mock: Mock,
}

impl Receiver {
    fn start(answers: &[Answer]) -> Self {
        let mock = Mock::start(answers);
        Self { url: format!("{}/hook/pathsecret?access_token=querysecret", mock.url), mock }
    }

    fn check(&self, folder: &Folder, arguments: &[&str]) -> Outcome {
        keeping_secrets(folder.run(&[&["check", "--webhook", &self.url], arguments].concat()))
    }

    /// The oldest request that has not been looked at yet.
    fn take_request(&self) -> Option<Request> {
        let request = self.mock.requests.try_recv().ok()?;
        assert_eq!(request.method(), "POST");
        assert!(request.header("content-type").unwrap().starts_with("application/json"));
        Some(request)
    }

    /// The number of requests since the last call.
    fn count(&self) -> usize {
        std::iter::from_fn(|| self.take_request()).count()
    }

    fn body(&self) -> Value {
        serde_json::from_slice(&self.take_request().unwrap().body).unwrap()
    }
}

#[track_caller]
fn keeping_secrets(outcome: Outcome) -> Outcome {
    let printed = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(SECRETS.iter().all(|secret| !printed.contains(secret)), "{outcome:#?}");
    outcome
}

#[test]
fn plain_json_has_every_check_and_finding() {
    let (folder, receiver) = (project(&[FINE, ERRS]), Receiver::start(&[Answer::Is("204 No Content", "")]));
    let outcome = receiver.check(&folder, &["fine", "errs", "--as-of", "2026-03-02 08:00", "--timezone", "+08:00"]);
    assert_eq!(outcome.status, Some(1), "{outcome:#?}");
    let expected = json!({
        "status": "error",
        "failure": null,
        "as_of": "2026-03-02T08:00:00+08:00",
        "summary": "1 error, 0 warnings; 2 checks: 1 with findings, 1 passed",
        "checks": [{"check": "fine", "status": "passed"}, {"check": "errs", "status": "error"}],
        "findings": [{"check": "errs", "severity": "error", "rule": "sum", "message": "=1+1", "details": {"actual": 2.5}}],
        "findings_left_out": 0,
    });
    assert_eq!(receiver.body(), expected);
}

#[test]
fn slack_gets_text_that_stays_text() {
    let (folder, receiver) = (project(&[MARKUP]), Receiver::start(&[Answer::Is("200 OK", "ok")]));
    assert_eq!(receiver.check(&folder, &["markup", "--webhook-format", "slack"]).status, Some(1));
    let body = receiver.body();
    assert_eq!(body["mrkdwn"], false);
    let lines: Vec<&str> = body["text"].as_str().unwrap().lines().collect();
    assert_eq!(lines[2..], [r#"[error] markup: &lt;!channel&gt; &amp; *"仓库"*\n[error] forged"#]);
}

#[test]
fn dingtalk_gets_a_signed_text() {
    let (folder, receiver) = (project(&[MARKUP]), Receiver::start(&[DINGTALK_OK]));
    let mut command = folder.command(&["check", "markup", "--webhook-format", "dingtalk", "--as-of", "2020-01-01"]);
    command.env("CAPSQL_WEBHOOK", &receiver.url).env("CAPSQL_WEBHOOK_SECRET", "SECabc");
    let before_ms = chrono::Utc::now().timestamp_millis();
    assert_eq!(keeping_secrets(Outcome::of(&mut command)).status, Some(1));

    let request = receiver.take_request().unwrap();
    let query: HashMap<String, String> = request.url().query_pairs().into_owned().collect();
    assert_eq!(query["access_token"], "querysecret");
    assert!(query["timestamp"].parse::<i64>().unwrap() >= before_ms);
    let signature = base64::engine::general_purpose::STANDARD.decode(&query["sign"]).unwrap();
    let signed = format!("{}\nSECabc", query["timestamp"]);
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, b"SECabc"), signed.as_bytes(), &signature).unwrap();

    let body: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!(body["msgtype"], "text");
    let content = body["text"]["content"].as_str().unwrap();
    assert!(content.starts_with("capsql check") && content.contains("<!channel> & *\"仓库\"*"), "{content}");
}

#[test]
fn many_findings_are_cut_to_size_and_counted() {
    let many = "SELECT 'warning' AS severity, repeat('仓&', 500) AS message FROM range(1000)";
    let (folder, receiver) = (project(&[("many", many), ERRS]), Receiver::start(&[DINGTALK_OK]));
    for (format, pointer, most_bytes) in [("slack", "/text", 4000), ("dingtalk", "/text/content", 20_000)] {
        receiver.check(&folder, &["many", "errs", "--webhook-format", format, "--format", "csv"]);
        let body = receiver.body();
        assert!(body.to_string().len() < most_bytes);
        let lines: Vec<&str> = body.pointer(pointer).unwrap().as_str().unwrap().lines().collect();
        assert_eq!(lines[2], "[error] errs: =1+1");
        let shown = lines.iter().filter(|line| line.starts_with('[')).count();
        assert!(shown > 1 && lines[lines.len() - 1].contains(&format!("and {} more", 1001 - shown)), "{lines:?}");
    }
    receiver.check(&folder, &["many", "errs", "--format", "csv"]);
    let body = receiver.body();
    assert!(body.to_string().len() < 1 << 20);
    assert_eq!(body["findings_left_out"], 1001 - body["findings"].as_array().unwrap().len());
}

#[test]
fn a_refusal_gives_2_and_is_tried_again_only_if_it_may_pass() {
    let folder = project(&[ERRS]);
    let cases = [
        ("json", Answer::Is("404 Not Found", "Cannot POST /hook/pathsecret"), "404", 1),
        ("json", Answer::Is("302 Found\r\nLocation: /hook/pathsecret", ""), "302", 1),
        ("json", Answer::Is("503 Busy\r\nRetry-After: 0", ""), "in 3 tries", 3),
        ("json", Answer::Is("429 Slow Down\r\nRetry-After: 3600", ""), "429", 1),
        ("slack", Answer::Is("410 Gone", "channel_is_archived"), "channel_is_archived", 1),
        ("slack", Answer::Is("200 OK", r#"{"ok":false,"error":"invalid_auth"}"#), "invalid_auth", 1),
        ("slack", Answer::Is("200 OK", "<html>Sign in</html>"), "not Slack's", 1),
        ("dingtalk", Answer::Is("200 OK", r#"{"errcode":300001,"errmsg":"no token querysecret"}"#), "no token ***", 1),
        ("dingtalk", Answer::Is("200 OK\r\nRetry-After: 0", r#"{"errcode":-1,"errmsg":"busy"}"#), "errcode -1", 3),
        (
            "dingtalk",
            Answer::Is("200 OK\r\nRetry-After: 0", r#"{"errcode":130101,"errmsg":"too fast"}"#),
            "too fast",
            3,
        ),
        ("dingtalk", Answer::Is("200 OK", "ok"), "no errcode", 1),
    ];
    for (format, answer, reason, tries) in cases {
        let receiver = Receiver::start(&[answer]);
        let outcome = receiver.check(&folder, &["errs", "--webhook-format", format]).failed_with(&[reason]);
        assert!(outcome.stdout.contains("=1+1"), "{outcome:#?}");
        assert_eq!(receiver.count(), tries, "{reason}");
    }
}

#[test]
fn a_broken_connection_is_tried_again_and_silence_has_a_limit() {
    let folder = project(&[WARNS]);
    let flaky = Receiver::start(&[Answer::HangUp, Answer::Is("200 OK", "")]);
    flaky.check(&folder, &["warns"]).succeeded();
    assert_eq!(flaky.count(), 2);

    for (answer, reason) in [(Answer::HangUp, "Check the URL"), (Answer::Silence, "no answer in 1 seconds")] {
        let timeout = if matches!(answer, Answer::Silence) { "1" } else { "60" };
        let arguments = ["warns", "--webhook-retries", "0", "--webhook-timeout", timeout];
        Receiver::start(&[answer]).check(&folder, &arguments).failed_with(&[reason]);
    }
}

#[test]
fn it_posts_on_the_occasions_asked_for_and_on_every_failure() {
    let (folder, receiver) = (project(&[FINE, WARNS]), Receiver::start(&[Answer::Is("200 OK", "")]));
    receiver.check(&folder, &["fine"]).succeeded();
    receiver.check(&folder, &["warns", "--webhook-on", "error"]).succeeded();
    assert_eq!(receiver.count(), 0);
    receiver.check(&folder, &["fine", "--webhook-on", "always"]).succeeded();
    assert_eq!(receiver.body()["status"], "fine");
    receiver.check(&folder, &["deadlines"]).failed_with(&["nothing was checked"]);
    assert_ne!(receiver.body()["status"], "fine");

    // Another check passes, but the export has come empty.
    folder.write("empty.csv", "task_id,start_time,end_time\n");
    receiver.check(&folder, &["fine", "deadlines"]).succeeded();
    assert_eq!(receiver.count(), 0);
    assert_eq!(receiver.check(&folder, &["fine", "deadlines", "--source", "tasks=empty.csv"]).status, Some(1));
    let body = receiver.body();
    assert_eq!([&body["status"], &body["findings"][0]["rule"]], ["error", "empty_source"]);
}

#[test]
fn a_run_that_fails_posts_the_cause() {
    let (folder, receiver) = (project(&[FINE]), Receiver::start(&[Answer::Is("200 OK", "")]));
    let assert_posted = |arguments: &[&str], cause: &str| {
        receiver.check(&folder, &[&["fine"], arguments].concat()).failed_with(&[cause]);
        let body = receiver.body();
        assert!(body["status"] == "failed" && body["failure"].as_str().unwrap().contains(cause), "{body}");
    };
    assert_posted(&["--source", "tasks=gone.csv"], "gone.csv");
    assert_posted(&["deadlines", "--fail-on-skip"], "skipped: check_deadlines");
    assert_posted(&["--as-of", "soon"], "--as-of");

    receiver.check(&folder, &["fine", "--source", "tasks=<gone>.csv", "--webhook-format", "slack"]);
    assert!(receiver.body()["text"].as_str().unwrap().contains("&lt;gone&gt;.csv"));

    folder.write("capsql.toml", "timezone = Asia/Shanghai");
    assert_posted(&[], "capsql.toml, line 1");
}

#[test]
fn a_run_that_the_watch_on_memory_ends_is_posted() {
    // One value of 1.5 GB is built in a single step, which no cancel can reach.
    let greedy = ("greedy", "SELECT 'error' AS severity, md5(lpad('x', 1500000000, 'y')) AS message");
    let receiver = Receiver::start(&[Answer::Is("200 OK", "")]);
    receiver.check(&project(&[greedy]), &["greedy", "--memory-limit", "50M"]).failed_with(&["--memory-limit"]);
    let body = receiver.body();
    assert!(body["status"] == "failed" && body.to_string().contains("--memory-limit"), "{body}");
}

#[test]
fn the_flag_wins_over_the_environment_and_that_over_the_project() {
    let folder = project(&[WARNS]);
    let receivers = [(); 3].map(|()| Receiver::start(&[Answer::Is("200 OK", "")]));
    let [flag, variable, key] = receivers.each_ref().map(|receiver| receiver.url.as_str());
    let counts = || receivers.each_ref().map(Receiver::count);
    folder.write("capsql.toml", format!("[check]\nwebhook = '{key}'\nwebhook_timeout = 60\n"));
    Outcome::of(folder.command(&["check", "warns", "--webhook", flag]).env("CAPSQL_WEBHOOK", variable)).succeeded();
    assert_eq!(counts(), [1, 0, 0]);
    Outcome::of(folder.command(&["check", "warns"]).env("CAPSQL_WEBHOOK", variable)).succeeded();
    assert_eq!(counts(), [0, 1, 0]);
    folder.run(&["check", "warns"]).succeeded();
    assert_eq!(counts(), [0, 0, 1]);
    folder.run(&["check", "warns", "--webhook", ""]).succeeded().said(&["nothing is posted"]);
    assert_eq!(counts(), [0, 0, 0]);
}

#[test]
fn a_url_in_the_wrong_form_or_place_is_not_printed() {
    let (folder, receiver) = (project(&[WARNS]), Receiver::start(&[Answer::HangUp]));
    let url = receiver.url.as_str();
    keeping_secrets(folder.run(&["check", "--webhook", &url.replace("http://", "")])).failed_with(&["not a URL"]);
    keeping_secrets(folder.run(&["check", url])).failed_with(&["--webhook URL"]);
    receiver.check(&folder, &["--webhook-retries", "11"]).failed_with(&["from 0 to 10"]);
    folder.write("capsql.toml", format!("[check]\nweb_hook = '{url}'\n"));
    keeping_secrets(folder.run(&["check"])).failed_with(&["Did you mean webhook?"]);
    assert_eq!(receiver.count(), 0);
}
