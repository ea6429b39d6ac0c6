//! A file that can't be read for certain is refused with its place and the cure, and a doubtful one gets a warning.

use rust_xlsxwriter::Workbook;

use crate::support::{Folder, Outcome, gzip, in_repository};

const HEADER: &str = "task_id,start_time,end_time,cpu_seconds,project\n";
const HOUR: &str = "2026-03-02 01:00:00,2026-03-02 02:00:00";
const QUERY: &str = "SELECT task_id, start_time, cpu_seconds, project FROM tasks ORDER BY 1";

/// A header and a sound row 2, then `rest`.
fn after_a_good_row(rest: &str) -> String {
    format!("{HEADER}a,{HOUR},60,ods\n{rest}")
}

fn query(name: &str, content: impl AsRef<[u8]>, options: &[&str], sql: &str) -> Outcome {
    let source = format!("tasks={name}");
    Folder::with_file(name, content)
        .run(&[&["--format", "csv", "--source", source.as_str(), "-c", sql], options].concat())
}

fn load(name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    query(name, content, options, QUERY)
}

/// Each sheet has one task, whose id is the sheet's name.
fn workbook(sheets: &[&str], cpu_seconds: &str) -> Vec<u8> {
    let mut workbook = Workbook::new();
    for name in sheets {
        let sheet = workbook.add_worksheet();
        sheet.set_name(*name).unwrap();
        for (row, line) in format!("{HEADER}{name},{HOUR},{cpu_seconds},ods").lines().enumerate() {
            for (column, cell) in line.split(',').enumerate() {
                sheet.write_string(row as u32, column as u16, cell).unwrap();
            }
        }
    }
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_bad_value_is_named_with_its_file_row_and_column() {
    load("t.csv", after_a_good_row(&format!("b,{HOUR},lots,ods\n")), &[])
        .failed_with(&["t.csv: row 3, column cpu_seconds: 'lots' is not a number", "--skip-bad-rows"]);
    // 30 February, a spreadsheet's day number, and an abbreviation that names several zones.
    for time in ["2026-02-30 01:00:00", "46083.04", "2026-03-02 01:00:00 CST"] {
        let place = format!("t.csv: row 3, column start_time: '{time}' is not a date");
        load("t.csv", after_a_good_row(&format!("b,{time},,60,ods\n")), &[]).failed_with(&[place.as_str()]);
    }
    load("t.xlsx", workbook(&["March"], "lots"), &[]).failed_with(&["t.xlsx: row 2, column cpu_seconds: 'lots'"]);
    load("t.json", r#"[{"task_id": "a", "start_time": "soon", "end_time": null}]"#, &[])
        .failed_with(&["t.json: row 1, column start_time: 'soon'"]);
}

#[test]
fn rows_are_counted_as_an_editor_counts_lines() {
    // A title, the header, a row of two lines and a blank line come first.
    let text = format!("March\n{HEADER}a,{HOUR},60,\"o\nds\"\n\nb,{HOUR},lots,ods\n");
    load("t.csv", &text, &[]).failed_with(&["row 6, column cpu_seconds"]);
    load("t.csv", text.replace('\n', "\r\n"), &[]).failed_with(&["row 6, column cpu_seconds"]);
}

#[test]
fn a_row_of_the_wrong_width_is_refused() {
    load("t.csv", after_a_good_row("b,2026-03"), &[]).failed_with(&["t.csv: row 3", "2 fields", "cut short"]);
    load("t.csv", after_a_good_row(&format!("b,{HOUR},60,sales, east\n")), &[]).failed_with(&[
        "t.csv: row 3",
        "6 fields",
        "needs quotes",
    ]);
}

#[test]
fn an_open_quote_is_refused_even_when_bad_rows_are_skipped() {
    let text = after_a_good_row(&format!("b,{HOUR},60,\"ods\nc,{HOUR},60,ods\n"));
    load("t.csv", text, &["--skip-bad-rows"]).failed_with(&["t.csv: row 3", "never closed"]);
}

#[test]
fn cut_and_empty_files_are_refused() {
    let half = |bytes: Vec<u8>| bytes[..bytes.len() / 2].to_vec();
    let text = after_a_good_row("").into_bytes();
    let parquet = std::fs::read(in_repository("testdata/exports/forms/int96.parquet")).unwrap();
    for (name, content, cause) in [
        ("t.csv.gz", half(gzip(&text)), "cut short"),
        ("t.csv.zst", half(zstd::encode_all(text.as_slice(), 1).unwrap()), "cut short"),
        ("t.parquet", half(parquet), "cut short"),
        ("t.json", br#"[{"task_id": "a""#.to_vec(), "cut short"),
        ("t.xlsx", half(workbook(&["March"], "60")), "not a whole xlsx"),
        ("t.csv", Vec::new(), "empty"),
        ("text.parquet", text.clone(), "not a Parquet file"),
    ] {
        load(name, content, &["--skip-bad-rows"]).failed_with(&[name, cause, "again"]);
    }
}

#[test]
fn a_location_without_data_is_an_error_not_an_empty_table() {
    let folder = Folder::with_file("history/_SUCCESS", "");
    std::fs::create_dir(folder.path().join("empty")).unwrap();
    for (source, cause) in [
        ("tasks=histroy", "Did you mean history?"),
        ("tasks=empty", "no files"),
        ("tasks=history/*.csv", "no files"),
        ("tasks=history", "no data files"),
        ("taks=history", "Did you mean tasks?"),
    ] {
        folder.run(&["--source", source, "-c", QUERY]).failed_with(&[cause]);
    }
}

#[test]
fn a_column_that_is_missing_or_there_twice_is_refused() {
    load("t.csv", format!("task_id,start_tme,end_time\na,{HOUR}\n"), &[]).failed_with(&[
        "t.csv",
        "no column start_time",
        "start_tme",
        "`rename`",
    ]);
    load("t.csv", "task_id,start_time,end_time,END_TIME\n", &[]).failed_with(&["t.csv", "3 and 4 are both end_time"]);
}

#[test]
fn another_encoding_is_told_to_use_the_option() {
    let text = after_a_good_row(&format!("b,{HOUR},60,订单\n"));
    load("t.csv", &encoding_rs::GBK.encode(&text).0, &["--skip-bad-rows"]).failed_with(&["t.csv: row 3", "--encoding"]);
    let unmarked: Vec<u8> = after_a_good_row("").encode_utf16().flat_map(u16::to_le_bytes).collect();
    load("t.csv", unmarked, &[]).failed_with(&["t.csv", "--encoding utf-16le"]);
    load("t.csv", &text, &["--encoding", "klingon"]).failed_with(&["no encoding klingon", "gbk"]);
}

#[test]
fn naming_utf_8_does_not_let_other_text_through() {
    let text = after_a_good_row(&format!("b,{HOUR},60,订单\n"));
    load("t.csv", &encoding_rs::GBK.encode(&text).0, &["--encoding", "utf-8"])
        .failed_with(&["t.csv: row 3", "not UTF-8"]);
}

#[test]
fn a_date_that_could_be_either_needs_a_format() {
    let text = format!("{HEADER}a,03/04/2026 01:00,03/04/2026 02:00,60,ods\n");
    load("t.csv", &text, &["--skip-bad-rows"])
        .failed_with(&["t.csv: row 2, column start_time: '03/04/2026 01:00'", "--date-format"]);
    assert_eq!(load("t.csv", &text, &["--date-format", "%d/%m/%Y"]).rows(), ["a,2026-04-03T01:00:00+00:00,60,ods"]);
    assert_eq!(load("t.csv", &text, &["--date-format", "%m/%d/%Y"]).rows(), ["a,2026-03-04T01:00:00+00:00,60,ods"]);
}

#[test]
fn a_column_with_dates_in_both_orders_is_refused() {
    load("t.csv", format!("{HEADER}a,13/04/2026 01:00,,60,ods\nb,04/14/2026 01:00,,60,ods\n"), &[])
        .failed_with(&["row 3, column start_time: '04/14/2026 01:00'", "day first"]);
}

#[test]
fn a_given_date_format_comes_before_every_guess() {
    // As seconds since 1970, this would be in 2034.
    let outcome = load("t.csv", format!("{HEADER}a,2026030201,2026030202,60,ods\n"), &["--date-format", "%Y%m%d%H"]);
    assert_eq!(outcome.rows(), ["a,2026-03-02T01:00:00+00:00,60,ods"]);
}

#[test]
fn a_number_that_could_be_either_needs_a_decimal_mark() {
    let text = format!("{HEADER}a,{HOUR},\"1,234\",ods\n");
    load("t.csv", &text, &[]).failed_with(&["t.csv: row 2, column cpu_seconds: '1,234'", "--decimal"]);
    assert_eq!(load("t.csv", &text, &["--decimal", "point"]).rows(), ["a,2026-03-02T01:00:00+00:00,1234,ods"]);
    assert_eq!(load("t.csv", &text, &["--decimal", "comma"]).rows(), ["a,2026-03-02T01:00:00+00:00,1.234,ods"]);
    // Where semicolons are written, a point often groups thousands.
    load("t.csv", format!("{HEADER}a,{HOUR},1.234,ods\n").replace(',', ";"), &[])
        .failed_with(&["'1.234'", "--decimal"]);
}

#[test]
fn a_file_without_a_header_needs_its_columns_named() {
    load("t.csv", format!("a,{HOUR},60,ods\n"), &[]).failed_with(&["t.csv", "no header", "--columns"]);
}

#[test]
fn two_sheets_that_fit_need_a_choice() {
    let both = workbook(&["March", "April"], "60");
    load("t.xlsx", &both, &[]).failed_with(&["t.xlsx", "March, April", "--sheet"]);
    load("t.xlsx", &both, &["--sheet", "Apirl"]).failed_with(&["no sheet Apirl", "March, April"]);
    assert_eq!(load("t.xlsx", &both, &["--sheet", "april"]).rows(), ["April,2026-03-02T01:00:00+00:00,60,ods"]);
}

#[test]
fn skipped_rows_are_counted_once_each_and_audited() {
    // Row 3 has two bad values, and row 4 is short.
    let text = after_a_good_row(&format!("b,soon,,lots,ods\nc,x\nd,{HOUR},30,dwd\n"));
    let outcome = load("t.csv", &text, &["--skip-bad-rows"]).said(&["rows left out because they can't be read: 2"]);
    assert_eq!(outcome.rows(), ["a,2026-03-02T01:00:00+00:00,60,ods", "d,2026-03-02T01:00:00+00:00,30,dwd"]);
    let audit = query(
        "t.csv",
        &text,
        &["--skip-bad-rows"],
        "SELECT source, rows, example LIKE 't.csv, row %' FROM source_audit",
    );
    assert_eq!(audit.rows(), ["tasks=t.csv,2,true"]);
}

const PROJECT: &str = r#"
timezone = "UTC"
date_format = "%m/%d/%Y"

[[source]]
kind = "tasks"
location = "china.csv"
timezone = "Asia/Shanghai"
encoding = "gbk"
rename = { task_id = "编号" }

[[source]]
kind = "tasks"
location = "germany.csv"
timezone = "Europe/Berlin"
date_format = "%d/%m/%Y"
decimal = "comma"
columns = ["task_id", "start_time", "end_time", "cpu_seconds"]
skip_bad_rows = true

[[source]]
kind = "tasks"
location = "book.xlsx"
sheet = "April"

[[source]]
kind = "tasks"
location = "page.json"
records = "result.items"
"#;

#[test]
fn each_source_has_its_own_settings() {
    let folder = Folder::with_file("plan/capsql.toml", PROJECT);
    let china = "编号,start_time,end_time,project\nc,03/04/2026 09:00,03/04/2026 10:00,订单\n";
    folder.write("plan/china.csv", &encoding_rs::GBK.encode(china).0);
    folder.write("plan/germany.csv", "g;03/04/2026 09:00;03/04/2026 10:00;1.234\nh;soon;;1\n");
    folder.write("plan/book.xlsx", workbook(&["March", "April"], "60"));
    folder.write(
        "plan/page.json",
        r#"{"result": {"items": [{"task_id": "j", "start_time": 1772413200, "end_time": 1772416800}]}}"#,
    );
    // Locations are relative to the file. Berlin is two hours ahead on 3 April.
    assert_eq!(
        folder.run(&["--config", "plan/capsql.toml", "--format", "csv", "-c", QUERY]).rows(),
        [
            "April,2026-03-02T01:00:00+00:00,60,ods",
            "c,2026-03-04T01:00:00+00:00,,订单",
            "g,2026-04-03T07:00:00+00:00,1234,",
            "j,2026-03-02T01:00:00+00:00,,",
        ]
    );
}

#[test]
fn a_mistake_in_the_project_file_is_named() {
    for (text, place, cause) in [
        ("threads = 1\ntimzone = \"UTC\"\n", "capsql.toml, line 2", "Did you mean timezone?"),
        (
            "[[source]]\nkind = \"tasks\"\nlocation = \"t.csv\"\nencodng = \"gbk\"\n",
            "capsql.toml, line ",
            "Did you mean encoding?",
        ),
        ("timezone = \"Asia/Shangai\"\n", "Asia/Shangai", "Did you mean Asia/Shanghai?"),
        ("source = \"tasks=t.csv\"\ndate_format = \"dd/mm/yyyy\"\n", "dd/mm/yyyy", "%d/%m/%Y"),
    ] {
        let folder = Folder::with_file("capsql.toml", text);
        folder.run(&["-c", "SELECT 1"]).failed_with(&[place, cause]);
    }
}

#[test]
fn exactly_ten_thousand_rows_are_refused_unless_trusted() {
    let count = |rows: usize, flags: &[&str]| {
        let tasks: String = (0..rows).map(|id| format!("{id},{HOUR},60,ods\n")).collect();
        query("t.csv", format!("{HEADER}{tasks}"), flags, "SELECT count(*) FROM tasks")
    };
    count(10_000, &[]).failed_with(&["exactly 10,000 rows", "--trust-export"]);
    assert_eq!(count(10_000, &["--trust-export"]).rows(), ["10000"]);
    for other in [9_999, 10_001] {
        assert_eq!(count(other, &[]).rows(), [other.to_string()]);
    }
}

#[test]
fn sizing_warns_of_missing_days_partial_days_and_tasks_without_cpu() {
    // The 2nd, 3rd and 5th have 10 core-hours each. The 4th has no task, and the 6th a hundredth of the work.
    let mut text = HEADER.to_owned();
    for (id, (day, cpu)) in [(2, "36000"), (3, "36000"), (3, ""), (5, "36000"), (6, "360")].into_iter().enumerate() {
        text.push_str(&format!("{id},2026-03-0{day} 01:00:00,2026-03-0{day} 02:00:00,{cpu},ods\n"));
    }
    let outcome =
        query("t.csv", text, &[], "SELECT days, skipped_days, daily_core_hours FROM cu_sizing(missing_cores => 0)");
    assert_eq!(outcome.said(&["no task ended on them: 1", "partial: 1", "tasks without CPU"]).rows(), ["3,2,10"]);
}

#[test]
fn times_that_disagree_with_inst_id_name_the_zone_that_fits() {
    // The id says 17:00 UTC on the 1st, which is 01:00 in Shanghai.
    let folder = Folder::new();
    let header = "task_catalog,inst_id,task_name,start_time,end_time,cost_cpu";
    // Ids that hold no time are no evidence against it.
    let timeless: String = (0..9).map(|id| format!("ods,x{id},load,{HOUR},100\n")).collect();
    folder.write("t.csv", format!("{header}\nods,20260301170000001gaaaa01,load,{HOUR},100\n{timeless}"));
    let in_zone = |zone: &str| folder.run(&["--timezone", zone, "--source", "maxcompute=t.csv", "-c", QUERY]);
    in_zone("UTC").failed_with(&["inst_id", "--timezone Asia/Shanghai"]);
    assert_eq!(in_zone("Asia/Shanghai").succeeded().stderr, "");
}

#[test]
fn a_misspelt_optional_column_is_a_warning() {
    load("t.csv", after_a_good_row("").replace("cpu_seconds", "cpu_secs"), &[])
        .succeeded()
        .said(&["ignored", "cpu_secs"]);
}

#[test]
fn a_row_past_the_limit_is_refused() {
    load("t.csv", after_a_good_row(&"x".repeat(17 << 20)), &[]).failed_with(&["t.csv: row 3", "over 16 MiB"]);
}

#[test]
fn columns_keys_and_nesting_past_the_limits_are_refused() {
    let names: Vec<String> = (0..10_001).map(|number| format!("c{number}")).collect();
    let keys: Vec<String> = names.iter().map(|name| format!("\"{name}\": 1")).collect();
    for (name, content, cause) in [
        ("wide.csv", names.join(","), "over 10000 columns"),
        ("wide.json", format!("{{{}}}", keys.join(",")), "over 10000 different keys"),
        ("deep.json", format!("{{\"a\": {}{}}}", "[".repeat(200), "]".repeat(200)), "nested over 128"),
    ] {
        let folder = Folder::with_file(name, content);
        folder.run(&["--table", format!("t={name}").as_str(), "-c", "SELECT 1"]).failed_with(&[name, cause]);
    }
}

#[test]
fn a_file_that_unpacks_past_the_limit_is_refused() {
    // 300 frames of one row each, which is 1 MiB unpacked.
    let row = format!("a,{HOUR},60,{}\n", "x".repeat(1 << 20));
    let mut packed = zstd::encode_all(HEADER.replace("project", "notes").as_bytes(), 1).unwrap();
    packed.extend(zstd::encode_all(row.as_bytes(), 1).unwrap().repeat(300));
    load("t.csv.zst", packed, &[]).failed_with(&["t.csv.zst", "unpacks to over 256 MiB", "unpack it first"]);
}
