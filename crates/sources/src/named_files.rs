//! The files that a statement names, as in `read_csv('jobs.csv')`. They are read as those of `--table` are.

use std::sync::Arc;

use capsql_core::error::{At, Result, fail, failure};
use capsql_core::session::{FileRead, FileTable, Work};
use capsql_planner::did_you_mean;
use datafusion::prelude::SessionContext;
use encoding_rs::Encoding;

use crate::files::{Loader, OtherColumns, Wanted};
use crate::options::{Decimal, Input, Reading, SourceOptions};
use crate::{audit, scan};

/// Without the other spellings of some of them.
const OPTIONS: [&str; 12] = [
    "all_varchar",
    "dateformat",
    "decimal_separator",
    "delim",
    "encoding",
    "header",
    "ignore_errors",
    "names",
    "nullstr",
    "records",
    "sheet",
    "timezone",
];

pub async fn read(
    options: &SourceOptions,
    context: &SessionContext,
    read: &FileRead,
    work: &Work,
) -> Result<FileTable> {
    let (reading, wanted) = how_to_read(&read.options).at(&read.function)?;
    let loader = Loader { runtime: context.runtime_env(), options, staging: Arc::default(), work };
    let mut files = Vec::new();
    for location in &read.locations {
        let input = Input { name: "file".to_owned(), location: location.clone(), reading: reading.clone() };
        let source = loader.load(&input, wanted.clone()).await?;
        crate::warn_if_cluster_cannot_read(&source, options);
        audit::warn_of(&source.findings, &work.statement);
        files.extend(source.files);
    }
    let view = scan::view_of(&files.iter().collect::<Vec<_>>(), &options.zone)?;
    Ok(FileTable { table: Arc::new(view), owner: Box::new(loader.staging) })
}

/// The options have DuckDB's names, where it has the option.
fn how_to_read(options: &[(String, Vec<String>)]) -> Result<(Reading, Wanted)> {
    let (mut reading, mut wanted) = (Reading::default(), Wanted::everything());
    let (mut has_header, mut date_formats) = (None, Vec::new());
    for (name, values) in options {
        let text = || match values.as_slice() {
            [value] => Ok(value.clone()),
            _ => Err(failure!("{name} takes one value")),
        };
        let flag = || -> Result<bool> {
            match text()?.to_lowercase().as_str() {
                "true" | "1" => Ok(true),
                "false" | "0" => Ok(false),
                _ => fail!("{name} is true or false"),
            }
        };
        match name.as_str() {
            "header" => has_header = Some(flag()?),
            "names" | "column_names" => reading.columns = Some(values.clone()),
            "nullstr" => wanted.nulls.clone_from(values),
            "all_varchar" => wanted.others = if flag()? { OtherColumns::AsText } else { OtherColumns::Inferred },
            "ignore_errors" => reading.skip_bad_rows = flag()?,
            "dateformat" | "timestampformat" => date_formats.push(text()?),
            "sheet" => reading.sheet = Some(text()?),
            "records" => reading.records = Some(text()?),
            "timezone" => reading.zone = Some(text()?),
            "encoding" => {
                let label = text()?;
                let encoding = Encoding::for_label(label.replace("latin-1", "latin1").as_bytes());
                reading.encoding = Some(encoding.ok_or_else(|| failure!("{label} is not an encoding, such as gbk"))?);
            }
            "decimal_separator" => {
                reading.decimal = Some(match text()?.as_str() {
                    "." => Decimal::Point,
                    "," => Decimal::Comma,
                    _ => fail!("decimal_separator is '.' or ','"),
                });
            }
            "delim" | "sep" | "delimiter" => {
                reading.delimiter = Some(match text()?.as_bytes() {
                    [b'\\', b't'] => b'\t',
                    [delimiter] => *delimiter,
                    _ => fail!("{name} is one ASCII character, such as ';'"),
                });
            }
            "auto_detect" | "union_by_name" | "hive_partitioning" => {
                if !flag()? {
                    fail!("{name} is always on. Leave it out");
                }
            }
            _ => fail!("there is no option {name}.{} It takes {}", did_you_mean(name, OPTIONS), OPTIONS.join(", ")),
        }
    }
    if date_formats.len() > 1 {
        fail!("give dateformat or timestampformat, not both");
    }
    reading.date_format = date_formats.pop();
    match (has_header, &reading.columns) {
        (Some(false), None) => fail!("a file without a header needs its columns, as in names = ['job', 'cores']"),
        (Some(true) | None, Some(_)) => fail!("names is for a file without a header. Add header = false"),
        _ => Ok((reading, wanted)),
    }
}
