//! Runs the sqllogictest files of `testdata/slt` through `capsql test`, a process for each.
//!
//! `SLT=name` runs only the files whose path holds the name, and `SLT_FLAGS` adds flags.

use std::process::Command;

use crate::support::{BINARY, Outcome, in_parallel};

fn run_folder(folder: &str) {
    let [wanted, flags] = ["SLT", "SLT_FLAGS"].map(|name| std::env::var(name).unwrap_or_default());
    let paths = std::fs::read_dir(folder).unwrap().map(|item| item.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.is_file() && path.to_string_lossy().contains(&wanted)).collect();
    assert!(!files.is_empty() || !wanted.is_empty(), "{folder} has no tests");
    let outcomes = in_parallel(files, |path| {
        let outcome = Outcome::of(Command::new(BINARY).arg("test").arg(path).args(flags.split_whitespace()));
        print!("{}", outcome.stdout);
        (outcome.status != Some(0)).then_some(outcome.stderr)
    });
    let failures: Vec<String> = outcomes.into_iter().flatten().collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn own_data() {
    run_folder("testdata/slt");
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_data() {
    run_folder("testdata/slt/outside");
}
