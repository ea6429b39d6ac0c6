//! Web servers and buckets. Every address is on loopback, and every server is the test's own.

use crate::minio::Minio;
use crate::support::http::{Answer, Mock, response};
use crate::support::{Folder, Outcome, in_repository};

const TOTALS: &str = "SELECT count(*) AS tasks, sum(cpu_seconds) AS cpu_seconds FROM tasks";
/// Every key, password and signature here has this word in it.
const SECRET: &str = "hush";

fn one_task(id: &str, cpu_seconds: u32) -> String {
    format!("task_id,start_time,end_time,cpu_seconds\n{id},2026-03-02 01:00:00,2026-03-02 02:00:00,{cpu_seconds}\n")
}

/// A web server that gives every request the same answer.
fn answering(status: &str, body: impl AsRef<[u8]>) -> Mock {
    Mock::start(&[Answer::Bytes(&response(status, body.as_ref()))])
}

/// The first line and the headers of each request since the last call.
fn received(server: &Mock) -> Vec<String> {
    server.requests.try_iter().map(|request| request.head.join("\n")).collect()
}

fn keys_for(endpoint: &str) -> Vec<(&'static str, String)> {
    vec![
        ("AWS_ENDPOINT_URL", endpoint.to_owned()),
        ("AWS_ACCESS_KEY_ID", format!("{SECRET}-id")),
        ("AWS_SECRET_ACCESS_KEY", format!("{SECRET}-key")),
        ("AWS_SESSION_TOKEN", format!("{SECRET}-token")),
    ]
}

/// Whatever else happens, no secret is printed.
#[track_caller]
fn query(source: &str, environment: &[(&'static str, String)], options: &[&str], sql: &str) -> Outcome {
    let folder = Folder::new();
    let mut command =
        folder.command(&["--timezone", "Asia/Shanghai", "--format", "csv", "--source", source, "-c", sql]);
    command.args(options).envs(environment.to_vec());
    let outcome = Outcome::of(&mut command);
    assert!(!outcome.stdout.contains(SECRET) && !outcome.stderr.contains(SECRET), "{outcome:#?}");
    outcome
}

#[track_caller]
fn totals(location: &str, environment: &[(&'static str, String)]) -> Outcome {
    query(&format!("tasks={location}"), environment, &[], TOTALS)
}

#[test]
fn a_signed_url_is_sent_as_it_is_and_never_shown() {
    let server = answering("200 OK", format!("A title\n{}", one_task("a", 60)));
    let url = format!("{}/a%20b/t.csv?signature={SECRET}%2B%2F&expires=1", server.url);
    let outcome = totals(&url, &[]).succeeded().said(&["lines above the header", "/t.csv"]);
    assert_eq!(outcome.stdout, "tasks,cpu_seconds\n1,60\n");
    let requests = received(&server);
    assert_eq!(requests.len(), 1);
    assert!(requests[0].starts_with("GET /a%20b/t.csv?signature=hush%2B%2F&expires=1 "), "{requests:?}");
    let audit = query(&format!("tasks={url}"), &[], &[], "SELECT * FROM source_audit").succeeded();
    assert!(audit.stdout.contains("/t.csv"), "{audit:#?}");
}

#[test]
fn parquet_is_read_from_a_server_that_ignores_ranges() {
    let server = answering("200 OK", std::fs::read(in_repository("testdata/exports/forms/int96.parquet")).unwrap());
    // 3,600 and 1,234.125 core-seconds, and a running task.
    let outcome = query(&format!("maxcompute={}/export", server.url), &[], &[], TOTALS).succeeded();
    assert_eq!(outcome.stdout, "tasks,cpu_seconds\n3,4834.125\n");
}

#[test]
fn a_servers_refusal_is_explained_without_its_body() {
    let body = format!("<Error><Code>Refused</Code><Signature>{SECRET}</Signature></Error>");
    for (status, cause) in [("404 Not Found", "no such file"), ("403 Forbidden", "refused access"), ("500 Oops", "500")]
    {
        let server = answering(status, &body);
        totals(&format!("{}/t.csv?signature={SECRET}", server.url), &[]).failed_with(&["/t.csv", cause]);
    }
}

#[test]
fn a_download_that_stops_at_a_rows_end_is_not_taken_for_the_file() {
    let whole = response("200 OK", (one_task("a", 60) + &"x".repeat(50)).as_bytes());
    let server = Mock::start(&[Answer::Bytes(&whole[..whole.len() - 50])]);
    totals(&format!("{}/t.csv", server.url), &[]).failed_with(&["/t.csv"]);
}

#[test]
fn a_closed_port_fails_in_seconds() {
    // Bound and never listening, so that no other test can be given the port.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _inside = runtime.enter();
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    totals(&format!("http://{address}/t.csv?signature={SECRET}"), &[]).failed_with(&["/t.csv", "network"]);
    totals("s3://plans/t.csv", &keys_for(&format!("http://{address}"))).failed_with(&["s3://plans/t.csv", "endpoint"]);
}

#[test]
fn without_keys_no_request_is_made() {
    let server = answering("403 Forbidden", "");
    // Were the library ever to look for a role, it would ask the mock.
    let environment = [("AWS_ENDPOINT_URL", server.url.clone()), ("AWS_METADATA_ENDPOINT", server.url.clone())];
    totals("s3://plans/t.csv", &environment).failed_with(&["AWS_ACCESS_KEY_ID", "--store-auth"]);
    assert!(received(&server).is_empty());
}

#[test]
fn anonymous_requests_are_not_signed() {
    let server = answering("403 Forbidden", "");
    query("tasks=s3://plans/t.csv", &keys_for(&server.url), &["--store-auth", "anonymous"], TOTALS)
        .failed_with(&["refused access"]);
    let sent = received(&server).join("\n").to_lowercase();
    assert!(sent.contains("/plans/t.csv") && !sent.contains("authorization") && !sent.contains(SECRET), "{sent}");
}

#[test]
fn keys_are_never_printed() {
    let body = format!("<Error><Code>InvalidAccessKeyId</Code><AWSAccessKeyId>{SECRET}-id</AWSAccessKeyId></Error>");
    let server = answering("403 Forbidden", body);
    let keys = keys_for(&server.url);
    totals(&format!("s3://id:{SECRET}/{SECRET}@plans/t.csv"), &keys).failed_with(&["s3://plans/t.csv", "environment"]);
    assert!(received(&server).is_empty());
    totals("s3://plans/t.csv", &keys).failed_with(&["s3://plans/t.csv", "refused access"]);
    totals("s3://plans/folder/", &keys).failed_with(&["s3://plans/folder/", "InvalidAccessKeyId"]);
    // Nor is a signed URL that was given without its kind.
    query(&format!("{}/t.csv?signature={SECRET}", server.url), &[], &[], TOTALS).failed_with(&["--source"]);
}

#[test]
#[ignore = "needs MinIO: set CAPSQL_TEST_MINIO"]
fn minio_serves_a_file_a_folder_and_a_glob() {
    let minio = Minio::start();
    let environment = minio.environment();
    // Each sum shows which files were read.
    minio.put("tasks/a.csv", one_task("a", 1));
    minio.put("tasks/project=dwd/b.csv.zst", zstd::encode_all(one_task("b", 2).as_bytes(), 1).unwrap());
    minio.put("tasks/三月 c.csv", one_task("c", 4));
    minio.put("tasks/_SUCCESS", "");
    minio.put("tasks_old/d.csv", one_task("d", 8));
    for (location, answer) in [
        ("s3://plans/tasks/a.csv", "1,1"),
        ("s3://plans/tasks/三月 c.csv", "1,4"),
        ("s3://plans/tasks", "3,7"),
        ("s3://plans/tasks/", "3,7"),
        ("s3://plans/tasks/*.csv", "2,5"),
        ("s3://plans/**/*.csv", "3,13"),
    ] {
        assert_eq!(
            totals(location, &environment).succeeded().stdout,
            format!("tasks,cpu_seconds\n{answer}\n"),
            "{location}"
        );
    }

    minio.put(
        "history/ds=20260302/000000_0",
        std::fs::read(in_repository("testdata/exports/forms/int96.parquet")).unwrap(),
    );
    let first = "SELECT ds, start_time FROM tasks_history WHERE inst_id = 'i1'";
    let outcome = query("maxcompute=s3://plans/history", &environment, &[], first).succeeded();
    assert_eq!(outcome.stdout, "ds,start_time\n20260302,2026-03-02T01:00:00+08:00\n");

    totals("s3://plans/nothing", &environment).failed_with(&["s3://plans/nothing", "no files"]);
    totals("s3://other/tasks/", &environment).failed_with(&["s3://other/tasks/", "NoSuchBucket"]);
    let mut wrong = environment.clone();
    wrong.push(("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()));
    totals("s3://plans/tasks/a.csv", &wrong).failed_with(&["refused access"]);
}

#[test]
#[ignore = "needs MinIO, and Alibaba's 2017 trace in ../shared/data"]
fn minio_gives_the_same_alibaba_trace_as_the_disk() {
    let path = in_repository("../shared/data/alibaba-2017/tasks_history.parquet");
    let Ok(trace) = std::fs::read(&path) else {
        eprintln!("skipped: there is no {path}");
        return;
    };
    let minio = Minio::start();
    minio.put("alibaba/tasks_history.parquet", trace);
    let environment = minio.environment();
    let stored = |sql: &str| query("maxcompute=s3://plans/alibaba/", &environment, &[], sql).succeeded();

    assert_eq!(stored("SELECT count(*) AS tasks FROM tasks").stdout, "tasks\n71705\n");
    assert_eq!(
        stored("SELECT problem, rows FROM source_audit").stdout,
        "problem,rows\ntasks left out because each ends before it starts,1\n"
    );
    // Rounded, as the order of a parallel sum moves its last digits.
    let profile = "SELECT bucket, tasks_started, tasks_active, peak_tasks, round(core_hours, 4), round(peak_cores, 4) \
        FROM load_profile() ORDER BY bucket";
    let from_store = stored(profile).said(&["running", "3567"]);
    assert_eq!(from_store.stdout.lines().count(), 1 + 19);
    assert_eq!(from_store.stdout, query(&format!("maxcompute={path}"), &[], &[], profile).succeeded().stdout);
}
