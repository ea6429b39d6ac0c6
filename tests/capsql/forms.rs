//! One history, saved in every form that is read, gives one answer.

use std::sync::Arc;

use chrono::{NaiveDateTime, TimeDelta};
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::arrow::ArrowWriter;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::{Map, Value};

use crate::support::{Folder, gzip, in_repository};

const HEADER: [&str; 9] = [
    "task_catalog",
    "inst_id",
    "task_name",
    "status",
    "start_time",
    "end_time",
    "cost_cpu",
    "input_bytes",
    "operation_text",
];
/// In Shanghai's time. The last date proves which part is the day, however it is spelt.
const TASKS: [[&str; 9]; 3] = [
    [
        "ods",
        "i1",
        "load",
        "Terminated",
        "2026-03-02 01:00:00",
        "2026-03-02 02:00:00",
        "360000",
        "100",
        "select a,\n\"b\"; c|d",
    ],
    [
        "订单",
        "i2",
        "join",
        "Failed",
        "2026-03-03 13:30:15",
        "2026-03-03 14:00:00",
        "123412.5",
        "5000000000",
        "select 1",
    ],
    ["dwd", "i3", "sum", "Running", "2026-03-14 23:00:00", "", "", "", "select 2"],
];
const TIMES: [usize; 2] = [4, 5];
const CPU: usize = 6;
const BYTES: usize = 7;

const QUERY: &str =
    "SELECT task_id, project, status, start_time, end_time, cpu_seconds, input_bytes FROM tasks ORDER BY 1";
/// `cost_cpu` is in hundredths of a core-second.
const ANSWER: &str = "\
task_id,project,status,start_time,end_time,cpu_seconds,input_bytes
i1/load,ods,succeeded,2026-03-02T01:00:00+08:00,2026-03-02T02:00:00+08:00,3600,100
i2/join,订单,failed,2026-03-03T13:30:15+08:00,2026-03-03T14:00:00+08:00,1234.125,5000000000
i3/sum,dwd,running,2026-03-14T23:00:00+08:00,,,
";

/// The header, then the tasks.
type Grid = Vec<Vec<String>>;

fn history() -> Grid {
    std::iter::once(HEADER).chain(TASKS).map(|row| row.map(String::from).to_vec()).collect()
}

/// The history with each cell of its tasks passed through `change`, which is also given the cell's column.
fn respelt(change: impl Fn(usize, &str) -> String) -> Grid {
    let mut grid = history();
    for row in &mut grid[1..] {
        for (column, cell) in row.iter_mut().enumerate() {
            *cell = change(column, cell.as_str());
        }
    }
    grid
}

/// `hours` is added to each time first: -8 gives UTC.
fn with_times(pattern: &str, hours: i64) -> Grid {
    respelt(|column, cell| match NaiveDateTime::parse_from_str(cell, "%Y-%m-%d %H:%M:%S") {
        Ok(time) if TIMES.contains(&column) => (time + TimeDelta::hours(hours)).format(pattern).to_string(),
        _ => cell.to_owned(),
    })
}

fn only_task(grid: &Grid, task: usize) -> Grid {
    vec![grid[0].clone(), grid[task + 1].clone()]
}

fn delimited(grid: &Grid, delimiter: u8) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    for row in grid {
        writer.write_record(row).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn commas(grid: &Grid) -> String {
    delimited(grid, b',')
}

/// Each column is cast from text to the type that `type_of` gives its place.
fn parquet(grid: &Grid, type_of: impl Fn(usize) -> DataType) -> Vec<u8> {
    let mut columns: Vec<(String, ArrayRef)> = Vec::new();
    for (place, name) in grid[0].iter().enumerate() {
        let texts: Vec<Option<&str>> =
            grid[1..].iter().map(|row| Some(row[place].as_str()).filter(|cell| !cell.is_empty())).collect();
        let texts: ArrayRef = Arc::new(StringArray::from(texts));
        columns.push((name.clone(), cast(&texts, &type_of(place)).unwrap()));
    }
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// With zone-less times.
fn usual_type(column: usize) -> DataType {
    match column {
        CPU => DataType::Float64,
        BYTES => DataType::Int64,
        _ if TIMES.contains(&column) => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => DataType::Utf8,
    }
}

/// A key whose value is missing is left out, as many writers do.
fn json_records() -> Vec<Value> {
    let mut records = Vec::new();
    for task in TASKS.iter().rev() {
        let mut record = Map::new();
        for (column, cell) in task.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let value: Value =
                if [CPU, BYTES].contains(&column) { serde_json::from_str(cell).unwrap() } else { Value::from(*cell) };
            record.insert(HEADER[column].to_owned(), value);
        }
        records.push(Value::Object(record));
    }
    records
}

/// Gives standard error.
#[track_caller]
fn reads(folder: &Folder, location: &str, options: &[&str]) -> String {
    let source = format!("maxcompute={location}");
    let mut arguments =
        vec!["--timezone", "Asia/Shanghai", "--format", "csv", "--source", source.as_str(), "-c", QUERY];
    arguments.extend_from_slice(options);
    let outcome = folder.run(&arguments).succeeded();
    assert_eq!(outcome.stdout, ANSWER, "{location}: {}", outcome.stderr);
    outcome.stderr
}

#[track_caller]
fn reads_file(name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> String {
    reads(&Folder::with_file(name, content), name, options)
}

#[test]
fn each_delimiter_and_line_end() {
    assert_eq!(reads_file("commas.csv", commas(&history()), &[]), "");
    reads_file("tabs.tsv", delimited(&history(), b'\t'), &[]);
    reads_file("bars.txt", delimited(&history(), b'|'), &[]);
    reads_file("semicolons.csv", delimited(&history(), b';'), &[]);
    reads_file("windows.csv", commas(&history()).replace('\n', "\r\n"), &[]);
    reads_file("mac.csv", commas(&history()).replace('\n', "\r"), &[]);
    reads_file("no_last_line_end.csv", commas(&history()).trim_end(), &[]);
}

/// As Excel for Mac saves it.
#[test]
fn carriage_returns_end_rows_although_a_cell_holds_a_line_feed() {
    reads_file("mac.csv", commas(&history()).replace('\n', "\r").replace("a,\r", "a,\n"), &[]);
}

#[test]
fn decimal_commas_and_groups_of_thousands() {
    // "360.000" alone could be either. The value below it settles the column.
    for (name, delimiter, whole, fraction) in [
        ("comma.csv", b';', "360000", "123412,5"),
        ("german.csv", b';', "360.000", "123.412,5"),
        ("french.csv", b'\t', "360\u{a0}000", "123\u{a0}412,5"),
        ("english.csv", b',', "360,000", "123,412.5"),
        ("exponent.csv", b',', "3.6e5", "1.234125E+05"),
    ] {
        let mut grid = history();
        grid[1][CPU] = whole.to_owned();
        grid[2][CPU] = fraction.to_owned();
        reads_file(name, delimited(&grid, delimiter), &[]);
    }
}

#[test]
fn compressed_files_are_known_by_their_bytes() {
    let text = commas(&history()).into_bytes();
    reads_file("history.csv.gz", gzip(&text), &[]);
    reads_file("gzip_unnamed", gzip(&text), &[]);
    reads_file("two_members.csv.gz", [gzip(&text[..150]), gzip(&text[150..])].concat(), &[]);
    reads_file("history.csv.zst", zstd::encode_all(text.as_slice(), 1).unwrap(), &[]);
}

#[test]
fn encodings() {
    let text = commas(&history());
    let marked = format!("\u{feff}{text}");
    reads_file("marked.csv", &marked, &[]);
    reads_file("utf16.csv", marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(), &[]);
    let gbk: Vec<u8> = encoding_rs::GBK.encode(&text).0.into_owned();
    reads_file("gbk.csv", &gbk, &["--encoding", "gbk"]);
    reads_file("gbk.csv.gz", gzip(&gbk), &["--encoding", "gbk"]);
}

/// One file of a GBK folder, saved again by a spreadsheet.
#[test]
fn a_byte_order_mark_wins_over_the_given_encoding() {
    reads_file("marked.csv", format!("\u{feff}{}", commas(&history())), &["--encoding", "gbk"]);
}

#[test]
fn titles_blank_rows_and_repeated_headers() {
    let titled = format!("Task history, March\n\n{}\n,,,,,,,,\n", commas(&history()));
    assert!(reads_file("titled.csv", titled, &[]).contains("lines above the header left out: 1"));
    let joined: String = (0..3).map(|task| commas(&only_task(&history(), task))).collect();
    assert!(reads_file("joined.csv", joined, &[]).contains("repeated headers left out: 2"));
}

#[test]
fn a_pandas_index() {
    let mut grid = history();
    for (number, row) in grid.iter_mut().enumerate() {
        row.insert(0, if number == 0 { String::new() } else { (number - 1).to_string() });
    }
    reads_file("pandas.csv", commas(&grid), &[]);
}

#[test]
fn headers_differ_from_file_to_file() {
    let folder = Folder::new();
    for task in 0..3 {
        let mut grid = only_task(&history(), task);
        for name in &mut grid[0] {
            *name = match task {
                0 => name.to_uppercase(),
                1 => format!(" {} ", name.replace('_', " ")),
                _ => format!("tasks_history.{name}"),
            };
        }
        for row in &mut grid {
            row.rotate_left(task * 2);
        }
        folder.write(&format!("history/{task}.csv"), commas(&grid));
    }
    reads(&folder, "history", &[]);
    reads(&folder, "history/*.csv", &[]);
}

#[test]
fn no_header_with_the_columns_named() {
    reads_file("bare.csv", commas(&history().split_off(1)), &["--columns", HEADER.join(",").as_str()]);
}

#[test]
fn words_for_null() {
    for word in ["\\N", "NULL", "null"] {
        let grid = respelt(|_, cell| if cell.is_empty() { word.to_owned() } else { cell.to_owned() });
        reads_file("nulls.csv", commas(&grid), &[]);
    }
}

#[test]
fn spellings_of_local_times() {
    for pattern in [
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y/%-m/%-d %-H:%M:%S",
        "%Y%m%d%H%M%S",
        "%Y年%-m月%-d日 %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%d-%b-%Y %H:%M:%S",
        "%B %-d, %Y %H:%M:%S",
    ] {
        println!("{pattern}");
        reads_file("times.csv", commas(&with_times(pattern, 0)), &[]);
    }
    reads_file("short.csv", commas(&with_times("%y/%m/%d %H:%M:%S", 0)), &["--date-format", "%y/%m/%d"]);
}

#[test]
fn spellings_of_instants() {
    for (pattern, hours) in [
        ("%Y-%m-%dT%H:%M:%SZ", -8),
        ("%Y-%m-%d %H:%M:%S UTC", -8),
        ("%Y-%m-%d %H:%M:%S-05:00", -13),
        ("%Y-%m-%d %H:%M:%S.000 +0100", -7),
        ("%Y-%m-%d %H:%M:%S Asia/Tokyo", 1),
        ("%s", -8),
        ("%s000", -8),
        ("%s000000000", -8),
    ] {
        println!("{pattern}");
        reads_file("instants.csv", commas(&with_times(pattern, hours)), &[]);
    }
}

#[test]
fn json_and_json_lines() {
    let list = serde_json::to_string_pretty(&json_records()).unwrap();
    reads_file("history.json", &list, &[]);
    let lines: String = json_records().iter().map(|record| format!("{record}\n")).collect();
    reads_file("history.jsonl", &lines, &[]);
    reads_file("history.jsonl.gz", gzip(lines.as_bytes()), &[]);
}

#[test]
fn a_workbook_with_a_title_and_a_sheet_of_notes() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Notes").unwrap().write_string(0, 0, "Exported in March").unwrap();
    let sheet = workbook.add_worksheet();
    sheet.write_string(0, 0, "Task history").unwrap();
    let as_time = Format::new().set_num_format("yyyy-mm-dd hh:mm");
    for (row, cells) in history().iter().enumerate() {
        for (column, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let (down, across) = (row as u32 + 2, column as u16 + 1);
            if row > 0 && TIMES.contains(&column) {
                let time = ExcelDateTime::parse_from_str(cell).unwrap();
                sheet.write_datetime_with_format(down, across, &time, &as_time).unwrap();
            } else if let Ok(number) = cell.parse::<f64>() {
                sheet.write_number(down, across, number).unwrap();
            } else {
                sheet.write_string(down, across, cell.as_str()).unwrap();
            }
        }
    }
    let warnings = reads_file("history.xlsx", workbook.save_to_buffer().unwrap(), &[]);
    assert!(warnings.contains("other sheets left out") && warnings.contains("Notes"), "{warnings}");
}

#[test]
fn parquet_times_are_local_unless_they_have_a_zone() {
    reads_file("no_extension", parquet(&history(), usual_type), &[]);
    reads_file("all_text.parquet", parquet(&history(), |_| DataType::Utf8), &[]);
    let zoned = |column: usize| match usual_type(column) {
        DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Millisecond, Some("+00:00".into())),
        other => other,
    };
    reads_file("utc.parquet", parquet(&with_times("%Y-%m-%dT%H:%M:%SZ", -8), zoned), &[]);
}

/// The files hold the history in UTC, from pyarrow's `use_deprecated_int96_timestamps`.
#[test]
fn int96_times_are_utc() {
    reads(&Folder::new(), &in_repository("testdata/exports/forms/int96.parquet"), &[]);
}

#[test]
fn int96_times_are_utc_whatever_the_stored_arrow_schema_says() {
    reads(&Folder::new(), &in_repository("testdata/exports/forms/int96_with_arrow_schema.parquet"), &[]);
}

/// Older Hive and Impala do not mark their strings as text.
#[test]
fn parquet_text_stored_as_bytes() {
    let as_bytes = |column: usize| if column < 4 { DataType::Binary } else { DataType::Utf8 };
    reads_file("bytes.parquet", parquet(&history(), as_bytes), &[]);
}

#[test]
fn nested_folders_of_parquet_whose_widths_drift() {
    let folder = Folder::new();
    for (task, name, integer, unit) in [
        (0, "history/a/b/000000_0", DataType::Int8, TimeUnit::Millisecond),
        (1, "history/a/000000_0", DataType::UInt64, TimeUnit::Nanosecond),
        (2, "history/last.parquet", DataType::Int32, TimeUnit::Microsecond),
    ] {
        let type_of = |column: usize| match column {
            BYTES => integer.clone(),
            CPU if task != 1 => DataType::Int32,
            _ if TIMES.contains(&column) => DataType::Timestamp(unit, None),
            _ => usual_type(column),
        };
        folder.write(name, parquet(&only_task(&history(), task), type_of));
    }
    folder.write("history/_SUCCESS", "");
    folder.write("history/.last.parquet.crc", "crc");
    assert_eq!(reads(&folder, "history", &[]), "");
}

#[test]
fn hive_folders_give_a_column_to_files_of_any_format() {
    let folder = Folder::new();
    for (task, project) in ["ods", "%E8%AE%A2%E5%8D%95", "dwd"].into_iter().enumerate() {
        let mut grid = only_task(&history(), task);
        for row in &mut grid {
            row.remove(0);
        }
        let content = match task {
            0 => commas(&grid).into_bytes(),
            _ => parquet(&grid, |column| usual_type(column + 1)),
        };
        folder.write(&format!("history/task_catalog={project}/ds=2026030{task}/part-0"), content);
    }
    reads(&folder, "history", &[]);
}

#[test]
fn overlapping_exports_in_different_forms_count_once() {
    let folder = Folder::with_file("history/first.csv", commas(&history()));
    folder.write("history/second.parquet", parquet(&history(), usual_type));
    let warnings = reads(&folder, "history", &[]);
    assert!(warnings.contains("duplicate tasks left out"), "{warnings}");
}
