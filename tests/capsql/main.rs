//! The one integration-test binary, as each more would link the whole engine again.

mod airflow;
mod analysts;
mod archive;
mod bad_files;
mod bench;
mod browser;
mod cases;
mod check;
mod cli;
mod cluster;
mod demand;
mod docs;
mod duplicates;
mod embedding;
mod engine_faults;
mod everyday;
mod forecast;
mod forms;
mod help;
mod memory;
mod minio;
mod outside;
mod overlaps;
#[cfg(unix)]
mod processes;
mod pushdown;
mod quotas;
mod repl;
mod report;
mod reruns;
mod scheduling;
mod serve;
mod spark;
mod sql;
mod stores;
mod support;
