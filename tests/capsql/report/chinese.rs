//! `--lang zh-CN`.

use super::{own, project_with};
use crate::support::{Folder, Outcome, assert_has, in_parallel, in_repository};

const LIST: &str = "CAPSQL_LIST_UNTRANSLATED";

const MESSAGES: &str = r#"
[word_columns]
own = ["state"]

[messages]
"Advice" = "建议"
"Read **this** first." = "请先阅读**此处**。"
"Reserve {cu:number} CU, for {cost:number} {currency} a month." = "每月 {cost} {currency}，预留 {cu} CU。"
"Reserve {what}." = "预留{what}。"
"It was late on {date}" = "{date}延迟"
"{job:name} is to blame" = "原因是 {job}"
"State" = "状态"
"Job" = "作业"
"late" = "延迟"
"#;

const REPORT: &str = "# Advice

- Read **this**
  first.

```sql
-- show: text
SELECT 'Reserve 50 CU, for 7,500 CNY a month. It was late on Monday 2 March 2026; <b>late is to blame. Nobody knows this.'
```

```sql
SELECT 'late' AS job, 'late' AS state
```
";

fn untranslated(outcome: Outcome) -> Vec<String> {
    let stderr = outcome.succeeded().stderr;
    stderr.lines().filter_map(|line| line.split_once("no zh-CN message: ")).map(|(_, text)| text.to_owned()).collect()
}

#[test]
fn messages_translate_sentences_and_clauses_and_leave_names_alone() {
    let folder = project_with(REPORT);
    folder.write("queries/reports/lang/zh-CN/own.toml", MESSAGES);
    let mut command = folder.command(&["report", "own", "--lang", "zh-CN", "-o", "own.html"]);
    assert_eq!(untranslated(Outcome::of(command.env(LIST, "1"))), ["Nobody knows this"]);
    assert_has(
        &folder.read("own.html"),
        &[
            "<html lang=\"zh-CN\">",
            "<h1>建议</h1>",
            "<li>请先阅读<strong>此处</strong>。</li>",
            "每月 7,500 CNY，预留 50 CU。2026年3月2日星期一延迟；原因是 &lt;b&gt;late。Nobody knows this.",
            "<td class=\"short\">late</td><td class=\"short\">延迟</td>",
            "AS state",
        ],
    );
}

#[test]
fn the_language_comes_from_the_flag_then_the_project_then_the_locale() {
    let folder = Folder::with_file("queries/reports/own.md", "# Report\n");
    let title = |arguments: &[&str], locale: &[(&str, &str)]| {
        let mut command = folder.command(&[&["report", "own", "--queries", "queries"], arguments].concat());
        let outcome = Outcome::of(command.envs(locale.iter().copied())).succeeded();
        outcome.stdout.lines().next().unwrap().to_owned()
    };
    assert_eq!(title(&[], &[("LANG", "zh_CN.UTF-8"), ("LC_ALL", "")]), "# 报告");
    assert_eq!(title(&[], &[("LANG", "zh_CN.UTF-8"), ("LC_MESSAGES", "fr_FR")]), "# Report");
    folder.write("capsql.toml", "lang = 'zh-CN'");
    assert_eq!(title(&[], &[]), "# 报告");
    assert_eq!(title(&["--lang", "en"], &[]), "# Report");
    own(&folder, &["--lang", "fr"]).failed_with(&["there is no language fr", "zh-CN"]);
}

#[test]
fn a_translation_that_drops_a_placeholder_is_refused() {
    let folder = project_with(REPORT);
    folder.write("queries/reports/lang/zh-CN/own.toml", "[messages]\n'Buy {cu} CU' = '购买 CU'");
    own(&folder, &["--lang", "zh-CN"]).failed_with(&["own.toml", "Buy {cu} CU", "placeholder"]);
}

#[test]
fn the_built_in_reports_lack_no_message() {
    let files = std::fs::read_dir(in_repository("queries/reports")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let reports: Vec<String> = names
        .filter_map(|name| name.strip_suffix(".md").map(str::to_owned))
        .filter(|name| !name.starts_with('_'))
        .collect();
    assert!(reports.len() >= 8, "{reports:?}");
    let missing = in_parallel(reports, |report| {
        let folder = Folder::new();
        let mut command = folder.command(&["report", report.as_str(), "--lang", "zh-CN", "-o", "report.html"]);
        match report.as_str() {
            "engines" => command.arg("--source").arg(format!("bench={}", in_repository("testdata/bench/format_1"))),
            "capacity" => command.args(["--demo", "--arg", "current_cu=100"]),
            "priorities" => command.arg("--demo"),
            "nodes" => command.arg("--demo=slurm"),
            platform => command.arg(format!("--demo={platform}")),
        };
        let texts = untranslated(Outcome::of(command.env(LIST, "1")));
        texts.iter().map(|text| format!("{report}: {text}")).collect::<Vec<_>>()
    });
    let missing = missing.concat();
    assert!(missing.is_empty(), "add these to queries/reports/lang/zh-CN/:\n{}", missing.join("\n"));
}
