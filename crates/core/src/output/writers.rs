//! Writes batches in each format.

mod intervals;

use std::io::Write;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;

use self::intervals::{batch_for_parquet, schema_for_parquet};
use super::cell::{Cell, json_object, rows_of};
use super::{Format, table, workbook};
use crate::error::{Result, fail};

/// A table is laid out in memory, and no one reads a longer one. It is also a worksheet's limit.
const MAX_HELD_ROWS: usize = 1_048_575;

pub struct Style<'a> {
    pub format: Format,
    pub zone: &'a str,
    pub raw: bool,
    pub width: Option<usize>,
}

pub struct Writer<'a, W: Write + Send> {
    style: Style<'a>,
    names: Vec<String>,
    state: State<W>,
}

enum State<W: Write + Send> {
    Csv(Box<csv::Writer<W>>),
    Json {
        out: W,
        rows: usize,
    },
    Lines(W),
    Parquet(Box<ArrowWriter<W>>),
    /// The formats that need every row before they can write one.
    Held {
        out: W,
        rows: Vec<Vec<Cell>>,
    },
}

pub fn parquet_properties() -> WriterProperties {
    let compression = Compression::ZSTD(ZstdLevel::default());
    WriterProperties::builder().set_compression(compression).set_max_row_group_row_count(Some(128 * 1024)).build()
}

impl<'a, W: Write + Send> Writer<'a, W> {
    pub fn new(out: W, schema: SchemaRef, style: Style<'a>) -> Result<Self> {
        let mut names: Vec<String> = Vec::new();
        for field in schema.fields() {
            // A join can give one name twice, and a JSON reader would keep only one of them.
            let numbered = (2..).map(|number| format!("{}_{number}", field.name()));
            names.extend([field.name().clone()].into_iter().chain(numbered).find(|name| !names.contains(name)));
        }
        let state = match style.format {
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(out);
                csv.write_record(names.iter().map(|name| escape_formula(name.clone(), style.raw)))?;
                State::Csv(Box::new(csv))
            }
            Format::Json | Format::Ndjson => State::Json { out, rows: 0 },
            Format::Lines if names.len() != 1 => {
                fail!("the format lines, which .py picks, is for a result of one column, and this has {}", names.len())
            }
            Format::Lines => State::Lines(out),
            Format::Parquet => State::Parquet(Box::new(ArrowWriter::try_new(
                out,
                schema_for_parquet(&schema),
                Some(parquet_properties()),
            )?)),
            Format::Table | Format::Vertical | Format::Markdown | Format::Xlsx => State::Held { out, rows: Vec::new() },
        };
        Ok(Self { style, names, state })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let Style { format, zone, raw, .. } = self.style;
        match &mut self.state {
            State::Parquet(parquet) => parquet.write(&batch_for_parquet(batch)?)?,
            State::Csv(csv) => {
                for row in rows_of(batch, zone)? {
                    csv.write_record(row.into_iter().map(|cell| match cell {
                        Cell::Text(text) | Cell::Duration { iso: text, .. } => escape_formula(text, raw),
                        other => other.exact(),
                    }))?;
                }
            }
            State::Lines(out) => {
                for cell in rows_of(batch, zone)?.into_iter().flatten() {
                    writeln!(out, "{}", cell.exact())?;
                }
            }
            State::Json { out, rows } => {
                for row in rows_of(batch, zone)? {
                    let object = json_object(self.names.iter().zip(&row));
                    match format {
                        Format::Json => write!(out, "{}\n{object}", if *rows == 0 { "[" } else { "," })?,
                        _ => writeln!(out, "{object}")?,
                    }
                    *rows += 1;
                }
            }
            State::Held { rows, .. } if rows.len() + batch.num_rows() > MAX_HELD_ROWS => {
                fail!(
                    "the result has over {MAX_HELD_ROWS} rows, too many for this format. Add a LIMIT, or use csv or parquet"
                )
            }
            State::Held { rows, .. } => rows.extend(rows_of(batch, zone)?),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let mut out = match (self.state, self.style.format) {
            (State::Csv(csv), _) => csv.into_inner().map_err(|error| error.into_error())?,
            (State::Parquet(parquet), _) => parquet.into_inner()?,
            (State::Json { mut out, rows }, Format::Json) => {
                writeln!(out, "{}]", if rows == 0 { "[" } else { "\n" }).map(|()| out)?
            }
            (State::Json { out, .. } | State::Lines(out), _) => out,
            (State::Held { mut out, rows }, format) => {
                out.write_all(&match format {
                    Format::Xlsx => workbook::render(&self.names, &rows)?,
                    Format::Markdown => markdown(&self.names, &rows).into_bytes(),
                    Format::Vertical => table::vertical(&self.names, &rows, self.style.width).into_bytes(),
                    _ => table::render(&self.names, &rows, self.style.width).into_bytes(),
                })?;
                out
            }
        };
        Ok(out.flush()?)
    }
}

/// What [`escape_formula`] looks for, as a regular expression.
pub const FORMULA_START: &str = r"^([\t\r]|\s*[=+@-])";

/// Puts a quote before text that a spreadsheet would run as a formula.
fn escape_formula(text: String, raw: bool) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !raw { format!("'{text}") } else { text }
}

fn markdown(names: &[String], rows: &[Vec<Cell>]) -> String {
    let columns = table::readable_columns(names, rows);
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = line(columns.iter().map(|column| markdown_text(&column.name)).collect());
    text += &line(columns.iter().map(|column| if column.is_number { "---:" } else { "---" }.to_owned()).collect());
    for row in 0..rows.len() {
        text += &line(columns.iter().map(|column| markdown_text(&column.texts[row])).collect());
    }
    text
}

pub fn markdown_text(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let is_letter_at =
        |place: Option<usize>| place.and_then(|place| characters.get(place)).is_some_and(|next| next.is_alphanumeric());
    let escaped = characters.iter().enumerate().map(|(place, &character)| match character {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        // Inside a word an underscore marks nothing.
        '_' if is_letter_at(place.checked_sub(1)) && is_letter_at(Some(place + 1)) => "_".to_owned(),
        // GitHub would make a link of a bare address.
        ':' if characters[place + 1..].starts_with(&['/', '/']) => "\\:".to_owned(),
        '.' if characters[..place].ends_with(&['w'; 3]) => "\\.".to_owned(),
        '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => format!("\\{character}"),
        _ => character.to_string(),
    });
    escaped.collect()
}
