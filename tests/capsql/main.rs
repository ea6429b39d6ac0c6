//! The one integration-test binary, as each more would link the whole engine again.

mod airflow;
mod analysts;
mod archive;
mod bad_files;
mod bench;
mod browser;
mod check;
mod cli;
mod cluster;
mod docs;
mod duplicates;
mod embedding;
mod forms;
mod memory;
mod minio;
mod outside;
mod pushdown;
mod quotas;
mod repl;
mod report;
mod scheduling;
mod serve;
mod spark;
mod sql;
mod stores;
mod support;
