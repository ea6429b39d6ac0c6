//! Against a real PostgreSQL, which each plan starts on loopback with the example's script.

use super::{RECORDS, rows};
use crate::support::{Folder, Outcome, in_repository};

const PASSWORD: &str = "only-for-this-test";

fn bench(folder: &Folder, plan_path: &str) -> Outcome {
    let programs =
        std::env::var_os("CAPSQL_TEST_POSTGRES").expect("CAPSQL_TEST_POSTGRES must name the folder of pg_ctl");
    let mut command = folder.command(&["bench", plan_path]);
    let variables = [("PATH", "/usr/bin:/bin"), ("PGPASSWORD", PASSWORD), ("MISTAKEN", "not-the-password")];
    let outcome = Outcome::of(command.env("PG_BIN", programs).envs(variables));
    let told = [outcome.stderr.clone(), rows(folder, "SELECT * FROM bench_records").concat()].concat();
    assert!(!told.contains(PASSWORD) && !told.contains("not-the-password"), "{told}");
    outcome
}

/// An engine on a cluster of its own. `before_start` is more of its set-up.
fn engine(name: &str, keys: &str, before_start: &str) -> String {
    let script = in_repository("examples/bench/cluster.sh");
    format!(
        r#"
        [[engine]]
        name = "{name}"
        kind = "postgres"
        port = 0
        user = "bench"
        database = "postgres"
        set_up = [["{script}", "create", "{{scratch}}"], {before_start} ["{script}", "start", "{{scratch}}", "{{port}}"]]
        tear_down = [["{script}", "stop", "{{scratch}}"]]
        {keys}
        "#
    )
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_example_compares_postgres_with_the_embedded_engine() {
    let folder = Folder::new();
    bench(&folder, &in_repository("examples/bench/postgres.toml")).succeeded();
    let metrics = "SELECT engine, complete, queries > 50, failed = 0, cpu_share > 0, memory_share > 0, cost > 0 FROM bench_metrics()";
    let expected =
        ["datafusion", "postgres", "postgres_precomputed"].map(|name| format!("{name}{}", ",true".repeat(6)));
    assert_eq!(rows(&folder, metrics), expected);
    assert_eq!(rows(&folder, "SELECT count(rank) FROM bench_scores()"), ["18"]);
    // Who wins depends on the machine.
    let tables = folder.csv(&["--source", RECORDS, "-f", &in_repository("examples/bench/winners.sql")]);
    assert!(tables.contains("\npostgres_precomputed,") && tables.contains("\nspeed_first,"), "{tables}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_and_the_embedded_engine_agree_on_all_of_tpch() {
    let folder = Folder::new();
    let plan = r#"
        tpch_scale = 0.01
        stage = [
          { name = "load", kind = "offline", events = [{ tpch = "load" }] },
          { name = "index", kind = "offline", engines = ["postgres"], events = [
            { sql = "CREATE INDEX ON lineitem (l_partkey); CREATE INDEX ON lineitem (l_orderkey)" },
          ] },
          { name = "power", kind = "online", events = [{ tpch = "all" }] },
        ]
        [[engine]]
        name = "embedded"
        kind = "datafusion""#;
    folder.write("plan.toml", format!("{plan}{}", engine("postgres", "", "")));
    bench(&folder, "plan.toml").succeeded();
    let agreed = "SELECT status, count(*), count(DISTINCT query), min(result_rows) FROM bench_events() WHERE phase = 'online' GROUP BY 1";
    assert_eq!(rows(&folder, agreed), ["succeeded,44,22,1"]);
}

/// A run compares only row counts, so each engine also writes its answers to files.
#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_and_the_embedded_engine_give_the_same_answers_to_all_of_ssb() {
    let folder = Folder::new();
    let text = std::fs::read_to_string(in_repository("crates/bench/src/ssb/queries.sql")).unwrap();
    let queries: Vec<(&str, &str)> = text.split("-- ").filter_map(|query| query.split_once('\n')).collect();
    let psql = format!("{}/psql", std::env::var("CAPSQL_TEST_POSTGRES").unwrap());
    let (mut copies, mut commands) = (String::new(), String::new());
    for (name, sql) in &queries {
        let sql = sql.trim().trim_end_matches(';').replace('\n', " ");
        copies += &format!(r#"{{ sql = "COPY ({sql}) TO '{{plan}}/embedded_{name}.csv'" }},"#);
        commands += &format!(
            r#"{{ command = ["{psql}", "-X", "--csv", "-h", "127.0.0.1", "-p", "{{port}}", "-U", "bench", "-d", "postgres", "-o", "postgres_{name}.csv", "-c", "{sql}"] }},"#
        );
    }
    let plan = format!(
        r#"
        ssb_scale = 0.01
        stage = [
          {{ name = "load", kind = "offline", events = [{{ ssb = "load" }}] }},
          {{ name = "copies", kind = "offline", engines = ["embedded"], events = [{copies}] }},
          {{ name = "commands", kind = "offline", engines = ["postgres"], events = [{commands}] }},
          {{ name = "power", kind = "online", events = [{{ ssb = "all" }}] }},
        ]
        [[engine]]
        name = "embedded"
        kind = "datafusion"
        {}"#,
        engine("postgres", "", "")
    );
    folder.write("plan.toml", plan);
    bench(&folder, "plan.toml").succeeded();
    let agreed = "SELECT status, count(*), count(DISTINCT query) FROM bench_events() WHERE phase = 'online' GROUP BY 1";
    assert_eq!(rows(&folder, agreed), ["succeeded,26,13"]);
    // A hundredth of the specification's sizes, and seven years of days.
    let sizes = "SELECT query, result_rows FROM bench_events()
        WHERE engine = 'embedded' AND stage = 'load' AND query <> 'lineorder' ORDER BY query";
    assert_eq!(rows(&folder, sizes), ["customer,300", "date,2557", "part,2000", "supplier,20"]);
    for (name, _) in queries {
        let [embedded, postgres] = ["embedded", "postgres"].map(|engine| {
            let answer = folder.read(&format!("{engine}_{name}.csv"));
            // Rows that tie may come in any order.
            let mut lines: Vec<String> = answer.lines().skip(1).map(str::to_owned).collect();
            lines.sort();
            lines
        });
        // The sum of no rows is a row too, but it has no digit.
        assert!(embedded.concat().contains(|next: char| next.is_ascii_digit()), "{name} has no answer");
        assert_eq!(embedded, postgres, "{name}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_query_out_of_time_is_cancelled_and_a_server_that_stops_ends_the_trial() {
    let folder = Folder::new();
    let stages = r#"
        [[stage]]
        name = "slow"
        kind = "online"
        timeout = "1 second"
        events = [{ name = "sleeps", sql = "SELECT pg_sleep(600)" }]
        [[stage]]
        name = "rest"
        kind = "online"
        events = [
          { name = "breaks_a_transaction", sql = "BEGIN; SELECT 1 / 0" },
          { name = "outlasts_the_sleeper", sql = """
            DO $$ BEGIN
              WHILE EXISTS (SELECT FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT pg_sleep%') LOOP
                PERFORM pg_sleep(0.05), pg_stat_clear_snapshot();
              END LOOP;
            END $$;
            SELECT 1 / (current_setting('search_path') = 'mine')::int""" },
          { name = "stops", command = ["SCRIPT", "stop", "{scratch}"] },
          { name = "finds_it_gone", sql = "SELECT 1" },
          { name = "never_runs", sql = "SELECT 1" },
        ]"#;
    let engine = engine("postgres", "connect_timeout = '15 seconds'\non_connect = 'SET search_path = mine'", "");
    folder.write("plan.toml", engine + &stages.replace("SCRIPT", &in_repository("examples/bench/cluster.sh")));
    bench(&folder, "plan.toml").failed_with(&["postgres is incomplete: the engine is gone"]);
    let statuses = rows(&folder, "SELECT status FROM bench_events() WHERE phase = 'online'");
    assert_eq!(statuses, ["timed_out", "failed", "succeeded", "succeeded", "failed"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_and_the_certificate_are_checked() {
    let folder = Folder::new();
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    folder.write("server.crt", own.cert.pem());
    folder.write("server.key", own.signing_key.serialize_pem());
    folder.write("other.crt", other.cert.pem());
    let install = "cp server.crt server.key \"$0\" && cd \"$0\" && chmod 600 server.key \
        && chown --reference=. server.crt server.key && echo ssl = on >> postgresql.conf";
    let with_tls = format!("['sh', '-c', '{install}', '{{scratch}}/data'],");
    let plan = [
        "stage = [{ name = 's', kind = 'online', events = [{ sql = 'SELECT FROM pg_stat_ssl WHERE ssl' }] }]"
            .to_owned(),
        engine("trusted", "ca_file = 'server.crt'", &with_tls),
        engine("untrusted", "ca_file = 'other.crt'", &with_tls),
        engine("unencrypted", "ca_file = 'server.crt'", ""),
        engine("mistaken", "password_env = 'MISTAKEN'", ""),
    ];
    folder.write("plan.toml", plan.concat());
    bench(&folder, "plan.toml").failed_with(&[
        "invalid peer certificate",
        "server does not support TLS",
        "password authentication failed",
    ]);
    let answered = "SELECT engine, result_rows FROM bench_events() WHERE phase = 'online'";
    assert_eq!(rows(&folder, answered), ["trusted,1"]);
}
