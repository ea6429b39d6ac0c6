//! Results to standard output or a file, and messages to standard error.

mod cell;
pub mod chart;
mod files;
mod rows;
mod table;
pub mod workbook;
mod writers;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use tempfile::NamedTempFile;

pub use self::cell::{Cell, cells_of, decimals_for, without_controls};
pub use self::files::{InputName, disk_path, refuse_to_replace_an_input, write_whole, write_whole_bytes};
use self::files::{file_beside, is_special, put_in_place};
pub use self::rows::Rows;
pub use self::table::terminal_width;
pub use self::writers::{FORMULA_START, markdown_text, parquet_properties};
use self::writers::{Style, Writer};
use crate::error::{At, Error, Result, fail};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Table,
    Vertical,
    Csv,
    Json,
    Ndjson,
    Markdown,
    Lines,
    Parquet,
    Xlsx,
}

impl Format {
    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "txt" => Self::Table,
            "csv" => Self::Csv,
            "json" => Self::Json,
            "ndjson" | "jsonl" => Self::Ndjson,
            "md" | "markdown" => Self::Markdown,
            "py" => Self::Lines,
            "parquet" => Self::Parquet,
            "xlsx" => Self::Xlsx,
            _ => fail!(
                "{} does not show a format. End it in .csv, .json, .ndjson, .md, .parquet, .xlsx or .txt, or give --format",
                path.display()
            ),
        })
    }
}

/// Writes a line to standard error. If that is closed, the line is dropped.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(message: &str) {
    print_message("warning", message);
}

pub fn report(error: &Error) {
    print_message("error", &error.to_string());
}

fn print_message(level: &str, message: &str) {
    let lines: Vec<String> = message.lines().map(cell::without_controls).collect();
    note(&format!("{level}: {}", lines.join("\n")));
}

#[derive(Debug, Clone)]
pub struct OutputOptions {
    pub format: Format,
    /// None for standard output.
    pub file: Option<PathBuf>,
    pub zone: String,
    /// Text that a spreadsheet would run as a formula is left as it is.
    pub raw: bool,
}

/// Sends results where the options say. A file appears only at `finish`, so a failure leaves the old one whole.
pub struct Printer {
    pub format: Format,
    pub file: Option<PathBuf>,
    zone: String,
    raw: bool,
    pending: Option<NamedTempFile>,
}

impl Printer {
    pub fn new(options: &OutputOptions) -> Self {
        let OutputOptions { format, file, zone, raw } = options.clone();
        Self { format, file, zone, raw, pending: None }
    }

    pub fn print(&mut self, rows: &Rows) -> Result<()> {
        futures::executor::block_on(self.print_stream(rows.stream(), || ()))
    }

    /// Whether results are laid out as tables on standard output.
    pub fn shows_tables(&self) -> bool {
        matches!(self.format, Format::Table | Format::Vertical) && self.file.is_none()
    }

    /// Returns what `print` would write to standard output, in a format that is text.
    pub fn text_of(&self, rows: &Rows) -> Result<String> {
        let width = terminal_width().filter(|_| io::stdout().is_terminal());
        let style = Style { format: self.format, zone: &self.zone, raw: self.raw, width };
        let mut text: Vec<u8> = Vec::new();
        let mut writer = Writer::new(&mut text, Arc::clone(&rows.schema), style)?;
        rows.batches.iter().try_for_each(|batch| writer.write(batch))?;
        writer.finish()?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// `on_first_rows` is called before anything reaches the terminal.
    pub async fn print_stream(
        &mut self,
        mut stream: SendableRecordBatchStream,
        on_first_rows: impl FnOnce(),
    ) -> Result<()> {
        let is_terminal = self.file.is_none() && io::stdout().is_terminal();
        if is_terminal && matches!(self.format, Format::Parquet | Format::Xlsx) {
            fail!("this format is not for a terminal: give a file with -o");
        }
        let style = Style {
            format: self.format,
            zone: &self.zone,
            raw: self.raw,
            width: terminal_width().filter(|_| is_terminal),
        };
        // A query that fails at once writes nothing, not even a header.
        let mut next = stream.try_next().await?;
        let place = self.file.as_deref().unwrap_or(Path::new("standard output")).display();
        let (out, pending): (Box<dyn Write + Send>, _) = match &self.file {
            Some(path) if is_special(path) => (Box::new(File::create(path).at(&place)?), None),
            Some(path) => {
                let pending = file_beside(path).at(&place)?;
                (Box::new(pending.reopen().at(&place)?), Some(pending))
            }
            None => {
                on_first_rows();
                (Box::new(io::stdout()), None)
            }
        };
        let mut writer = Writer::new(BufWriter::new(out), stream.schema(), style).at(&place)?;
        while let Some(batch) = next {
            writer.write(&batch).at(&place)?;
            next = stream.try_next().await?;
        }
        writer.finish().at(&place)?;
        if std::mem::replace(&mut self.pending, pending).is_some() {
            warn(&format!("{place} takes only the last result; an earlier one is not kept"));
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        match (self.pending.take(), &self.file) {
            (Some(pending), Some(path)) => put_in_place(pending, path).at(path.display()),
            _ => Ok(()),
        }
    }
}
