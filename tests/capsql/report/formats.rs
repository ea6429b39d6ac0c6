//! The files that a report is written to: HTML, Markdown and xlsx.

use std::fs;

use calamine::{Data, Reader, Xlsx};
use chrono::NaiveDate;

use super::{HOSTILE_TASKS, NAMES_REPORT, own, own_page, project_with};
use crate::support::assert_has;

#[test]
fn names_stay_text_in_the_page() {
    let folder = project_with(NAMES_REPORT);
    own(&folder, &["-o", "page.html", "--arg", "who=<b>"]).succeeded();
    let page = folder.read("page.html");
    assert_has(
        &page,
        &["<svg", "<summary>SQL</summary>", "Tasks of &lt;b&gt;", "&lt;script&gt;alert(1)", ">=1+1<", ">a|b<"],
    );
    for markup in ["<script", "<img", "<b>", "onload=\"", "href=", "url("] {
        assert!(!page.contains(markup), "{markup} in\n{page}");
    }
}

#[test]
fn names_stay_text_in_markdown() {
    let folder = project_with(NAMES_REPORT);
    own(&folder, &["-o", "names.md", "--arg", "who=<b>"]).succeeded();
    let mut html = String::new();
    let markdown = folder.read("names.md");
    let events = pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::ENABLE_TABLES);
    pulldown_cmark::html::push_html(&mut html, events);
    assert_has(
        &html,
        &["<td>a|b</td>", "<td>=1+1</td>", "<td>&lt;script&gt;alert(1)&lt;/script&gt;</td>", "<p># [link](x)</p>"],
    );
    for markup in ["<script", "<img", "<b>", "<a "] {
        assert!(!html.contains(markup), "{markup} in\n{html}");
    }
}

#[test]
fn a_name_neither_links_nor_turns_the_writing() {
    let folder = project_with("```sql\nSELECT 'https://a.test www.a.test' AS site, chr(8238) AS turn, 12 AS cu\n```\n");
    assert_has(&own(&folder, &[]).succeeded().stdout, &[r"| https\://a.test www\.a.test | \\u{202e} | 12 |"]);
}

#[test]
fn a_long_warning_is_folded_and_kept_whole() {
    let folder = project_with("```sql\nSELECT 1 FROM tasks WHERE warn_if(true, repeat('<i> ', 100) || 'end')\n```\n");
    let page = own_page(&folder);
    let (start, rest) = page.split_once(" …</summary>").unwrap();
    let rest = rest.split_once("end</details>").unwrap().0;
    assert_eq!([start, rest].map(|part| part.matches("&lt;i&gt;").count()), [65 + 1, 35], "{page}");
}

#[test]
fn a_workbook_has_typed_cells_and_no_formula() {
    let folder = project_with(NAMES_REPORT);
    own(&folder, &["-o", "names.xlsx"]).succeeded();
    let mut workbook: Xlsx<_> = calamine::open_workbook(folder.path().join("names.xlsx")).unwrap();
    let sheet = workbook.worksheet_range("1 Tasks of all").unwrap();
    assert_eq!(sheet[(0, 1)], "Core hours");
    let [project, core_hours, Data::DateTime(start), Data::DateTime(day), is_first] = sheet.rows().nth(2).unwrap()
    else {
        panic!("{sheet:?}")
    };
    assert_eq!(
        [project, core_hours, is_first],
        [&Data::String("=1+1".to_owned()), &Data::Float(80.0), &Data::Bool(false)]
    );
    let at_hour = |hour: u32| NaiveDate::from_ymd_opt(2026, 3, 2).unwrap().and_hms_opt(hour, 0, 0);
    assert_eq!([start.as_datetime(), day.as_datetime()], [at_hour(1), at_hour(0)]);
    let names = workbook.sheet_names();
    assert_eq!([&names[0], &names[names.len() - 1]], ["Report", "SQL"]);
    for name in names {
        assert!(workbook.worksheet_formula(&name).unwrap().used_cells().next().is_none(), "{name}");
    }
}

#[test]
fn a_failed_run_leaves_the_last_report_whole() {
    let folder = project_with(
        "# Own\n\n```sql\nSELECT 1\n```\n\n```sql\nSELECT count(*) FROM tasks WHERE fail_if(cpu_seconds > 1e6, 'too much')\n```\n",
    );
    let names = ["out/own.html", "out/own.md", "out/own.xlsx"];
    fs::create_dir(folder.path().join("out")).unwrap();
    let contents = || names.map(|name| fs::read(folder.path().join(name)).unwrap());
    for name in names {
        own(&folder, &["-o", name]).succeeded();
    }
    let before = contents();
    folder.write("tasks.csv", HOSTILE_TASKS.replace("864000", "8640000"));
    for name in names {
        own(&folder, &["-o", name]).failed_with(&["own.md, line 7", "too much"]);
    }
    assert!(contents() == before);
    assert_eq!(fs::read_dir(folder.path().join("out")).unwrap().count(), names.len());
}

#[test]
fn as_of_makes_the_same_report_again() {
    let folder = project_with(
        "# Own\n\n```sql\n-- show: figures\nSELECT count(*) AS tasks, current_date AS today FROM tasks\n```\n",
    );
    let as_of = ["--as-of", "2026-03-02 12:00"];
    for name in ["own.html", "own.xlsx"] {
        let make = || {
            own(&folder, &[&as_of[..], &["-o", name]].concat()).succeeded();
            fs::read(folder.path().join(name)).unwrap()
        };
        let first = make();
        // A workbook records the second at which it was made.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        assert!(make() == first, "{name}");
    }
    let report = own(&folder, &as_of).succeeded().stdout;
    assert_has(&report, &["As of 2026-03-02 12:00", "Tasks: **3**", "Today: **2026-03-02**"]);
}
