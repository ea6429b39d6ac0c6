//! The flags that every command takes, as the user types them.

use std::path::PathBuf;

use capsql_core::output::Format;
use capsql_sources::{Decimal, MAIN_DEMO, StoreAuth};
use clap::Args;

#[derive(Debug, Default, Clone, Args)]
pub struct Flags {
    /// Feed the standard tables from a file, folder, glob or s3://, oss:// or https:// URL
    #[arg(long, value_name = "KIND=LOCATION", help_heading = "Data")]
    pub source: Vec<String>,
    /// Register any Parquet, CSV, JSON or xlsx as it is
    #[arg(long, value_name = "NAME=LOCATION", help_heading = "Data")]
    pub table: Vec<String>,
    /// Use built-in sample data, in Asia/Shanghai: MaxCompute's, or with =NAME that of bigquery, snowflake, yarn, slurm, airflow or spark
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = MAIN_DEMO)]
    #[arg(help_heading = "Data")]
    pub demo: Option<String>,
    /// The zone of days, times of day and zone-less times [default: the machine's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Data")]
    pub timezone: Option<String>,
    /// Take this instant as now, and leave out the rows that came after it
    #[arg(long, value_name = "TIME", help_heading = "Data")]
    pub as_of: Option<String>,
    /// How to get into s3:// and oss:// buckets [default: keys]
    #[arg(long, value_name = "HOW", help_heading = "Data")]
    pub store_auth: Option<StoreAuth>,

    /// Of text files, such as gbk [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "LABEL", help_heading = "Reading files")]
    pub encoding: Option<String>,
    /// For dates that could be read two ways, such as %d/%m/%Y
    #[arg(long, value_name = "PATTERN", help_heading = "Reading files")]
    pub date_format: Option<String>,
    /// For numbers that could be read two ways
    #[arg(long, value_name = "MARK", help_heading = "Reading files")]
    pub decimal: Option<Decimal>,
    /// The columns, in order, of files without a header
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', help_heading = "Reading files")]
    pub columns: Option<Vec<String>>,
    /// The sheet to read from a workbook
    #[arg(long, value_name = "NAME", help_heading = "Reading files")]
    pub sheet: Option<String>,
    /// Leave out and audit the rows that can't be read, rather than stop
    #[arg(long, help_heading = "Reading files")]
    pub skip_bad_rows: bool,
    /// Load an export although it looks cut short, or in another time zone
    #[arg(long, help_heading = "Reading files")]
    pub trust_export: bool,

    /// An argument of the query, checks or report
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Queries")]
    pub arg: Vec<String>,
    /// Add to, or override, the built-in library [default: queries/ beside capsql.toml]
    #[arg(long, value_name = "DIR", help_heading = "Queries")]
    pub queries: Vec<PathBuf>,
    /// The project's settings [default: ./capsql.toml]
    #[arg(long, value_name = "FILE", help_heading = "Queries")]
    pub config: Option<PathBuf>,

    /// [default: table, or by the extension of -o]
    #[arg(long, help_heading = "Output")]
    pub format: Option<Format>,
    /// Write the result to a file, whole or not at all
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long, help_heading = "Output")]
    pub raw: bool,
    /// The language of reports: en or zh-CN [default: the locale's]
    #[arg(long, value_name = "LANGUAGE", help_heading = "Output")]
    pub lang: Option<String>,

    /// Past this, such as 4G, a query spills to disk or fails
    #[arg(long, value_name = "SIZE", help_heading = "Resources")]
    pub memory_limit: Option<String>,
    /// [default: the number of cores]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    pub threads: Option<usize>,
    /// The scheduler of a cluster that is to read the Parquet files in buckets, such as df://127.0.0.1:50050
    #[arg(long, value_name = "URL", help_heading = "Resources")]
    pub cluster: Option<String>,
}

impl Flags {
    /// Merges these flags with `base`. Lists are joined, and a single value replaces that of `base`.
    pub fn over(self, base: Self) -> Self {
        Self {
            source: [base.source, self.source].concat(),
            table: [base.table, self.table].concat(),
            arg: [base.arg, self.arg].concat(),
            queries: [base.queries, self.queries].concat(),
            demo: self.demo.or(base.demo),
            skip_bad_rows: self.skip_bad_rows || base.skip_bad_rows,
            trust_export: self.trust_export || base.trust_export,
            raw: self.raw || base.raw,
            timezone: self.timezone.or(base.timezone),
            as_of: self.as_of.or(base.as_of),
            store_auth: self.store_auth.or(base.store_auth),
            encoding: self.encoding.or(base.encoding),
            date_format: self.date_format.or(base.date_format),
            decimal: self.decimal.or(base.decimal),
            columns: self.columns.or(base.columns),
            sheet: self.sheet.or(base.sheet),
            config: self.config.or(base.config),
            format: self.format.or(base.format),
            output: self.output.or(base.output),
            lang: self.lang.or(base.lang),
            memory_limit: self.memory_limit.or(base.memory_limit),
            threads: self.threads.or(base.threads),
            cluster: self.cluster.or(base.cluster),
        }
    }
}
