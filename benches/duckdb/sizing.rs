//! `cu_sizing` on raw MaxCompute exports that hold some tasks twice.

use std::io::Result;
use std::path::Path;

use crate::support::capsql;
use crate::{compare, duckdb, duckdb_query, generate, median_of};

/// Which tasks each of two files holds.
const OVERLAPPING: [&str; 2] = ["end_time < '2026-02-16'", "end_time >= '2026-02-14'"];
const SCATTERED: [&str; 2] = ["true", "hash(inst_id, 3) % 20 = 0"];
/// Exports of 14 days that are made weekly hold each task twice.
const DOUBLED: [&str; 2] = ["true", "true"];

/// A name, a view of exports.sql, the files and their format.
const SHAPES: [(&str, &str, [&str; 2], &str); 8] = [
    ("20 million tasks, 8 columns, two days twice", "narrow", OVERLAPPING, "parquet"),
    ("20 million tasks, 8 columns, every twentieth task twice", "narrow", SCATTERED, "parquet"),
    ("4 million tasks, 23 columns, two days twice", "wide", OVERLAPPING, "parquet"),
    ("4 million tasks, 23 columns, every task twice", "wide", DOUBLED, "parquet"),
    ("20 million tasks, 8 columns, two days twice", "narrow", OVERLAPPING, "csv"),
    ("4 million tasks, 23 columns, two days twice", "wide", OVERLAPPING, "csv"),
    ("4 million tasks, 23 columns, every task twice", "wide", DOUBLED, "csv"),
    ("800,000 tasks, 23 columns with 2 kB scripts, two days twice", "wordy", OVERLAPPING, "csv"),
];

const SIZING: &str = "SELECT days, daily_core_hours, share_in_window, rule_cu, memory_cu FROM cu_sizing()";

pub fn run(folder: &Path) -> Result<()> {
    generate(folder);
    for (shape, view, files, format) in SHAPES {
        std::fs::create_dir(folder.join("exports"))?;
        for (nth, held) in files.iter().enumerate() {
            let copy =
                format!("COPY (FROM {view} WHERE {held} AND end_time < '2026-04-01') TO 'exports/{nth}.{format}'");
            duckdb(folder, &[include_str!("exports.sql"), &copy]);
        }
        let rival = include_str!("sizing.sql").replace("EXPORTS", &format!("exports/*.{format}"));
        let theirs = median_of(3, || duckdb_query(folder, &rival));
        let ours = median_of(3, || capsql(folder, &["--source", "maxcompute=exports", "-c", SIZING]));
        let answer = duckdb(folder, &["FROM 'theirs.parquet'"]);
        let agrees = |column: usize| (ours.number(0, column) / answer.number(0, column) - 1.0).abs() < 1e-9;
        assert!((0..5).all(agrees), "capsql gives {}, and DuckDB {}", ours.stdout, answer.stdout);
        compare(&format!("cu_sizing, {format}, {shape}"), &ours, &theirs);
        std::fs::remove_dir_all(folder.join("exports"))?;
    }
    Ok(())
}
