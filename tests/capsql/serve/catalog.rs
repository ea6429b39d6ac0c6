//! Clients can list the tables and their columns.

use std::path::Path;
use std::process::Command;

use tokio_postgres::types::Type;

use super::Server;
use crate::support::{Folder, Outcome};

fn server_with_a_table(arguments: &[&str]) -> Server {
    let folder = Folder::with_file("teams.csv", "Team,heads,since\nweb,3,2026-03-02 01:00:00\n");
    Server::start(folder, &[&["--table", "teams=teams.csv"], arguments].concat())
}

#[tokio::test]
async fn the_catalogue_answers_in_the_idioms_of_clients() {
    let server = server_with_a_table(&[]);
    let connection = server.connect().await;
    let on_the_path = "IN (SELECT trim(s[i]) FROM generate_series(\
                       array_lower(string_to_array(current_setting('search_path'),','),1), 1) AS i)";
    let cases = [
        (
            format!("SELECT quote_ident(table_name) FROM information_schema.tables WHERE table_schema {on_the_path} AND table_name ~ '^(tasks|te)' ORDER BY 1"),
            "tasks\nteams",
        ),
        (
            "SELECT data_type FROM information_schema.columns WHERE table_name = (parse_ident('teams'))[1] ORDER BY ordinal_position".to_owned(),
            "text\nbigint\ntimestamp with time zone",
        ),
        (
            "SELECT pg_catalog.format_type(a.atttypid, a.atttypmod), (SELECT t.typname FROM pg_type t WHERE t.oid = a.atttypid), \
             (SELECT pg_get_expr(d.adbin, d.adrelid) FROM pg_attrdef d WHERE d.adrelid = a.attrelid) \
             FROM pg_catalog.pg_attribute a WHERE a.attrelid = 'public.teams'::regclass AND a.attnum = 2".to_owned(),
            "bigint|int8|NULL",
        ),
        (
            "SELECT pg_catalog.pg_class.relname FROM pg_catalog.pg_class JOIN pg_namespace n ON n.oid = relnamespace \
             WHERE relname OPERATOR(pg_catalog.~) '^quota' COLLATE pg_catalog.default AND relkind = ANY('{r,v}') \
             AND relname LIKE '%/_%' ESCAPE '/' AND pg_table_is_visible(pg_class.oid)".to_owned(),
            "quota_projects",
        ),
        ("SELECT generate_subscripts(i.indkey, 1) FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid ORDER BY c.relname".to_owned(), ""),
        ("SELECT stxrelid::regclass, 'd' = ANY(stxkind) FROM pg_statistic_ext".to_owned(), ""),
        ("SELECT count(*) FROM pg_index".to_owned(), "0"),
        ("SELECT relname, indrelid FROM pg_class c LEFT JOIN pg_index ON indrelid = c.oid WHERE relname = 'teams'".to_owned(), "teams|NULL"),
        ("SELECT datname, current_database(), current_schema() FROM pg_database".to_owned(), "anything|anything|public"),
        ("SELECT current_setting('server_version_num')::int / 100, version() LIKE 'PostgreSQL 15%'".to_owned(), "1500|t"),
        ("SELECT pg_get_function_result(oid) FROM pg_proc WHERE proname = 'cu_sizing'".to_owned(), "TABLE"),
        ("SELECT heads FROM anything.public.teams".to_owned(), "3"),
    ];
    for (sql, expected) in cases {
        assert_eq!(connection.rows(&sql).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn asyncpg_learns_the_item_type_of_a_list() {
    let server = Server::start(Folder::new(), &[]);
    let asked = "WITH RECURSIVE typeinfo_tree(oid, ns) AS (SELECT $1::oid[]) SELECT * FROM typeinfo_tree";
    let row = server.connect().await.client.query_one(asked, &[&vec![Type::INT8_ARRAY.oid()]]).await.unwrap();
    assert_eq!((row.get("name"), row.get("elemtype")), ("_int8", Type::INT8.oid() as i32));
}

#[test]
#[ignore = "needs psql, in the folder that CAPSQL_TEST_POSTGRES names"]
fn psql_gets_82_and_lists_the_tables() {
    let programs = std::env::var("CAPSQL_TEST_POSTGRES").expect("set CAPSQL_TEST_POSTGRES to PostgreSQL's bin folder");
    let server = server_with_a_table(&["--demo"]);
    let psql = |command: &str| {
        let mut psql = Command::new(Path::new(&programs).join("psql"));
        let address = format!("host=127.0.0.1 port={} user=anyone", server.port);
        Outcome::of(psql.env_clear().args(["--no-psqlrc", "--no-align", "--tuples-only", "-c", command, &address]))
    };
    assert_eq!(psql("SELECT rule_cu FROM cu_sizing()").succeeded().stdout, "82\n");
    for (command, line) in [
        (r"\dt", "public|tasks|table|anyone"),
        (r"\dt+ teams", "public|teams|table|anyone|permanent"),
        (r"\d", "public|teams|table|anyone"),
        (r"\d teams", "since|timestamp with time zone"),
        (r"\d+ tasks", "cpu_seconds|double precision"),
        (r"\df cu_*", "public|cu_sizing|TABLE|tasks TABLE, window_start TIME"),
        (r"\du", "anyone|"),
        (r"\dn", "public|anyone"),
        (r"\l", "anyone|anyone|UTF8"),
        (r"\l+", "anyone|anyone|UTF8"),
        (r"\db+", "pg_default|anyone"),
        (r"\dp teams", "public|teams|table"),
    ] {
        let listed = psql(command).succeeded().stdout;
        assert!(listed.lines().any(|listed| listed.starts_with(line)), "{command}: {listed}");
    }
    psql("DROP TABLE tasks").said(&["read-only"]);
}
