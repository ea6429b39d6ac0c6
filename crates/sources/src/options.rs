//! What to read, and how.

use std::collections::BTreeMap;

use encoding_rs::Encoding;

#[derive(Debug, Clone)]
pub struct SourceOptions {
    pub sources: Vec<Input>,
    pub tables: Vec<Input>,
    /// The platform whose sample data is read.
    pub demo: Option<String>,
    pub zone: String,
    /// Rows from after the session's `now()` are left out.
    pub is_as_of: bool,
    pub store_auth: StoreAuth,
    pub threads: usize,
    /// Files are read on a cluster where that is possible.
    pub has_cluster: bool,
}

/// A source or a table.
#[derive(Debug, Clone)]
pub struct Input {
    /// The source's kind, or the table's name.
    pub name: String,
    pub location: String,
    pub reading: Reading,
}

/// How an input's files are read, where they don't show it themselves.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub zone: Option<String>,
    pub encoding: Option<&'static Encoding>,
    pub date_format: Option<String>,
    pub decimal: Option<Decimal>,
    pub delimiter: Option<u8>,
    /// The names of the columns, in order, of files without a header.
    pub columns: Option<Vec<String>>,
    /// Maps a column's name to its header in the files.
    pub rename: BTreeMap<String, String>,
    pub sheet: Option<String>,
    /// The dotted path of the array of records in a JSON document.
    pub records: Option<String>,
    pub skip_bad_rows: bool,
    /// The input is loaded even if it seems to be truncated or in another time zone.
    pub is_trusted: bool,
    /// Its rows go into an archive, so a small doubt also stops the load.
    pub is_archived: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    #[value(alias = ".")]
    #[serde(alias = ".")]
    Point,
    #[value(alias = ",")]
    #[serde(alias = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoreAuth {
    /// Keys from the environment
    #[default]
    Keys,
    /// No keys, for a public bucket
    Anonymous,
    /// Ask the cloud's metadata service for the machine's role (S3 only)
    InstanceRole,
}
