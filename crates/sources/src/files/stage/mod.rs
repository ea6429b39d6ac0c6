//! Turns a file's records into a Parquet file of typed columns. This part settles the types and spellings.

mod write;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use capsql_core::error::{At, Error, Result, failure};
use capsql_core::session::Work;
use capsql_planner::{Clue, Mark, Spelling, ValueType, is_null_word};
use datafusion::arrow::datatypes::{DataType, Field};

use self::write::Written;
use super::header::{Layout, Mapping, trimmed};
use super::infer::TypeGuess;
use super::lines::{self, Line, is_missing_value};
use super::records::{Format, Record};
use super::{OtherColumns, Request};
use crate::audit::Finding;
use crate::location::ListedFile;
use crate::options::Decimal;

pub struct Job {
    pub path: PathBuf,
    pub target: PathBuf,
    pub found: ListedFile,
    pub(super) request: Request,
    pub work: Work,
}

pub struct Staged {
    pub fields: Vec<Field>,
    pub rows: usize,
    pub findings: Vec<Finding>,
}

/// A column on its way from the file to the table.
struct Target {
    name: String,
    /// The index among the record's cells. Higher indexes refer to the values of the partition folders.
    place: usize,
    /// None where every value is NULL.
    value_type: Option<ValueType>,
    spelling: Spelling,
}

impl Target {
    fn field(&self) -> Field {
        let data_type = match &self.value_type {
            None => DataType::Null,
            // Parquet can't hold an interval. Its text is checked here, and converted when it is read.
            Some(ValueType::Interval) => DataType::Utf8View,
            Some(value_type) => value_type.arrow("UTC"),
        };
        Field::new(&self.name, data_type, true)
    }

    fn is_number_or_time(&self) -> bool {
        use ValueType::{Date, Double, Integer, Time, Timestamp};
        matches!(self.value_type, Some(Integer | Double | Date | Time | Timestamp))
    }
}

enum Stop {
    /// A value could be read two ways. The rest of the file may settle it.
    Unsettled,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Job {
    pub fn run(&self) -> Result<Staged> {
        self.stage().at(&self.found.shown)
    }

    fn stage(&self) -> Result<Staged> {
        let Request { wanted, input, .. } = &self.request;
        let layout = Layout::find(&self.path, &self.found.shown, &self.request)?;
        let names = || wanted.columns.iter().map(|column| column.name.clone()).collect();
        let layout = layout.unwrap_or_else(|| Layout {
            format: Format::Json,
            names: names(),
            header_row: Some(0),
            unread_sheets: Vec::new(),
        });
        let mut folders = self.request.columns_in_path(&self.found);
        folders.retain(|(folder, _)| layout.names.iter().all(|name| !name.eq_ignore_ascii_case(folder)));
        let (folder_names, folder_values): (Vec<String>, Vec<Option<String>>) = folders.into_iter().unzip();
        let names = [layout.names.clone(), folder_names].concat();
        let mapping = Mapping::of(&names, wanted, &input.reading.rename).map_err(|error| match layout.format {
            Format::Json => failure!("{error}. If the records are a list inside the document, name it with `records`"),
            _ => error,
        })?;

        let spelling = self.given_spelling(&layout.format)?;
        let declared = mapping
            .declared
            .iter()
            .map(|(column, place)| (column.name.clone(), *place, Some(column.value_type.clone())));
        let other_type = (wanted.others != OtherColumns::Inferred).then_some(ValueType::Text);
        let others = mapping.others.iter().map(|(name, place)| (name.clone(), *place, other_type.clone()));
        let targets = declared.chain(others).map(|(name, place, value_type)| Target {
            name,
            place,
            value_type,
            spelling: spelling.clone(),
        });
        let mut file = Rows { job: self, layout, names, folder_values, targets: targets.collect() };
        if wanted.others == OtherColumns::Inferred {
            file.infer_types()?;
        }
        let fields = file.targets.iter().map(Target::field).collect();
        let mut outcome = file.write(false);
        if matches!(outcome, Err(Stop::Unsettled)) {
            file.settle_spellings()?;
            outcome = file.write(true);
        }
        let Written { rows, mut findings } =
            outcome.map_err(|stop| if let Stop::Failed(error) = stop { error } else { Error::Interrupted })?;
        findings.extend(mapping.finding(&self.request, &self.found));
        let unread = file.layout.unread_sheets.iter();
        findings.extend(unread.map(|sheet| self.finding("other sheets left out", format!("sheet {sheet}"))));
        Ok(Staged { fields, rows, findings })
    }

    fn given_spelling(&self, format: &Format) -> Result<Spelling> {
        let reading = &self.request.input.reading;
        let decimal_mark = match (reading.decimal, format) {
            (Some(Decimal::Point), _) => Mark::Point,
            (Some(Decimal::Comma), _) => Mark::Comma,
            // Semicolons are what spreadsheets write where the comma is the decimal mark.
            (None, Format::Delimited { delimiter: b';', .. }) => Mark::Unknown,
            (None, _) => Mark::PresumedPoint,
        };
        Ok(Spelling {
            date_format: reading.date_format.as_deref().map(Arc::from),
            decimal_mark,
            ..Spelling::in_zone(&self.request.zone)?
        })
    }

    fn finding(&self, problem: &str, place: String) -> Finding {
        Finding::new(&self.request.label, problem, 1, format!("{}, {place}", self.found.shown))
    }
}

/// The data rows of a file whose layout is known.
struct Rows<'a> {
    job: &'a Job,
    layout: Layout,
    names: Vec<String>,
    folder_values: Vec<Option<String>>,
    targets: Vec<Target>,
}

impl Rows<'_> {
    fn for_each(&self, visit: &mut dyn FnMut(Line, &Record) -> Result<ControlFlow<()>>) -> Result<()> {
        lines::for_each(&self.job.path, &self.layout, &self.job.request.input.reading, &mut |line, record| {
            self.job.work.check()?;
            visit(line, record)
        })
    }

    #[inline(always)]
    fn text<'r>(&'r self, record: &'r Record, target: &Target) -> Option<&'r str> {
        let text = match target.place.checked_sub(self.layout.names.len()) {
            Some(folder) => self.folder_values[folder].as_deref(),
            None => record.cells.get(target.place).map(trimmed),
        };
        let is_own_null = |text: &str| self.job.request.wanted.nulls.iter().any(|null| null == text);
        text.filter(|text| {
            !(is_null_word(text) || is_own_null(text) || (target.is_number_or_time() && is_missing_value(text)))
        })
    }

    /// Folds each target's texts. The last argument says whether the file holds the value as a number.
    fn survey<T: Default>(&self, note: impl Fn(&mut T, &Target, &str, bool)) -> Result<Vec<T>> {
        let mut notes: Vec<T> = self.targets.iter().map(|_| T::default()).collect();
        self.for_each(&mut |line, record| {
            for (target, known) in self.targets.iter().zip(&mut notes).filter(|_| matches!(line, Line::Data)) {
                if let Some(text) = self.text(record, target) {
                    note(known, target, text, record.numbers.contains(&target.place));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(notes)
    }

    fn infer_types(&mut self) -> Result<()> {
        let guesses =
            self.survey(|guess: &mut TypeGuess, _, text, is_number| guess.note(text, is_number, &self.layout.format))?;
        self.targets.iter_mut().zip(guesses).for_each(|(target, guess)| target.value_type = guess.value_type());
        Ok(())
    }

    /// A column's format follows its first unambiguous value. Without one, it follows the other columns if they agree.
    fn settle_spellings(&mut self) -> Result<()> {
        let clues = self.survey(|known: &mut Option<Clue>, target, text, is_number| {
            if let Some(value_type) = target.value_type.as_ref().filter(|_| known.is_none() && !is_number) {
                *known = Clue::in_text(text, value_type);
            }
        })?;
        let unopposed = |clue: &&Clue| {
            clues
                .iter()
                .flatten()
                .all(|other| other == *clue || std::mem::discriminant(other) != std::mem::discriminant(*clue))
        };
        for (target, own) in self.targets.iter_mut().zip(&clues) {
            let is_mark_given = self.job.request.input.reading.decimal.is_some();
            for clue in clues.iter().flatten().filter(unopposed).chain(own) {
                match clue {
                    Clue::DayFirst(day_first) if target.spelling.date_format.is_none() => {
                        target.spelling.day_first = Some(*day_first)
                    }
                    Clue::DecimalMark(mark) if !is_mark_given => target.spelling.decimal_mark = *mark,
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
