//! Each public table function's help declares the columns that it gives, and has an example that runs.

use std::collections::BTreeSet;

use std::collections::HashSet;

use crate::support::{Folder, files_under, in_parallel, in_repository};

const SCRIPTS: usize = 4;
const MARK: &str = "next_function";

struct Help {
    name: String,
    columns: BTreeSet<String>,
    example: String,
}

fn helps() -> Vec<Help> {
    let page = Folder::new().run(&["reference"]).succeeded().stdout;
    let topics = page.split("\n## Topic: ").skip(1).filter(|topic| !topic.starts_with("scalar\n"));
    let help = |text: &str| {
        let name = text.lines().next().unwrap().to_owned();
        let (_, rest) = text.split_once("| Column | Meaning |").unwrap_or_else(|| panic!("{name} declares no columns"));
        let (table, example) = rest.split_once("Example: `").unwrap_or_else(|| panic!("{name} has no example"));
        let names = table.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        let columns = names.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect();
        Help { name, columns, example: example.trim_end().trim_end_matches('`').to_owned() }
    };
    topics.flat_map(|topic| topic.split("\n### ").skip(1)).map(help).collect()
}

/// The function's call in its example.
fn call(Help { name, example, .. }: &Help) -> &str {
    let from = &example[example.find(&format!(" {name}(")).unwrap_or_else(|| panic!("{example} lacks {name}")) + 1..];
    let mut depth = 0;
    let end = from.find(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ')' && depth == 0
    });
    &from[..=end.unwrap()]
}

#[test]
fn the_examples_run_and_give_the_declared_columns() {
    let helps = helps();
    assert!(helps.len() > 80);
    let spark = format!("spark={}", in_repository("testdata/exports/spark"));
    let bench = format!("bench={}", in_repository("testdata/bench/format_1"));
    in_parallel((0..SCRIPTS).collect(), |first| {
        let helps: Vec<&Help> = helps.iter().skip(first).step_by(SCRIPTS).collect();
        let script = |help: &&Help| format!("{};\n.describe {}\nSELECT 1 AS {MARK};\n", help.example, call(help));
        let folder = Folder::with_file("examples.sql", helps.iter().map(script).collect::<String>());
        let flags = ["--demo", "--source", &spark, "--source", &bench, "--format", "csv", "-f", "examples.sql"];
        let printed = folder.run(&flags).succeeded().stdout;
        assert_eq!(printed.matches(MARK).count(), helps.len());
        for (help, printed) in helps.iter().zip(printed.split(MARK)) {
            let described = printed.rsplit_once("column,type\n").unwrap().1.lines();
            let given: BTreeSet<String> = described.map(|line| line.split(',').next().unwrap().to_owned()).collect();
            let passes_through = help.columns.contains("*");
            let is_wrong = |name: &&String| *name != "*" && (help.columns.contains(*name) || !passes_through);
            let wrong: Vec<&String> = help.columns.symmetric_difference(&given).filter(is_wrong).collect();
            assert!(wrong.is_empty(), "{}: {wrong:?}", help.name);
        }
    });
}

#[test]
fn describe_gives_the_types_that_the_rows_have() {
    let described = Folder::new().csv(&["-c", ".describe top_jobs"]);
    assert!(described.contains("task_hours,DOUBLE"), "{described}");
}

/// A later file of the same name would silently take an earlier one's place.
#[test]
fn no_two_built_in_queries_have_one_name() {
    let files = ["queries", "udfs/sql"].into_iter().flat_map(|folder| files_under(in_repository(folder)));
    let mut names = HashSet::new();
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "sql")) {
        assert!(names.insert(file.file_name().unwrap().to_owned()), "{}", file.display());
    }
}
