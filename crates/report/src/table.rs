//! A block's result, and how a person reads it.

use capsql_core::error::{Result, failure};
use capsql_core::output::{Cell, decimals_for, without_controls};
use capsql_planner::did_you_mean;

use super::translation::Translator;

/// The most rows that a page lists.
const MAX_LISTED_ROWS: usize = 200;
/// A column whose name ends in one of these words is not an amount, so its numbers get no commas.
const LABEL_WORDS: [&str; 2] = ["id", "year"];
const NO_VALUE: &str = "–";

pub struct Table {
    pub names: Vec<String>,
    /// What the reader sees in place of each name.
    pub headings: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// The number of rows in the result, including those that were not kept.
    pub total: usize,
}

pub struct Column {
    pub heading: String,
    pub texts: Vec<String>,
    pub is_number: bool,
}

impl Table {
    /// The place of the column that a setting names.
    pub fn place(&self, name: &str) -> Result<usize> {
        let name = name.trim_matches('"');
        let exact = self.names.iter().position(|known| known == name);
        exact.or_else(|| self.names.iter().position(|known| known.eq_ignore_ascii_case(name))).ok_or_else(|| {
            let hint = did_you_mean(name, &self.names);
            failure!("the result has no column {name}.{hint} Its columns are {}", self.names.join(", "))
        })
    }

    pub fn listed_rows(&self) -> usize {
        self.rows.len().min(MAX_LISTED_ROWS)
    }

    /// The rows that a page lists.
    pub fn columns(&self) -> Vec<Column> {
        let rows = &self.rows[..self.listed_rows()];
        let column = |(place, name): (usize, &String)| {
            let cells = || rows.iter().map(move |row| &row[place]);
            let decimals = decimals_for(cells());
            let last_word = name.rsplit(['_', ' ']).next().unwrap_or_default().to_lowercase();
            let is_grouped = !LABEL_WORDS.contains(&last_word.as_str());
            Column {
                heading: self.headings[place].clone(),
                texts: cells().map(|cell| readable(cell, decimals, is_grouped)).collect(),
                is_number: cells().any(|cell| cell.number().is_some()),
            }
        };
        self.names.iter().enumerate().map(column).collect()
    }

    /// The note below a list of the first `shown` rows. There is one only if the result is empty or was cut short.
    pub fn remark(&self, shown: usize, translator: &Translator) -> Option<String> {
        if self.total == 0 {
            return Some(translator.text("There are no rows."));
        }
        let [first, all] = [shown, self.total].map(|count| with_commas(&count.to_string()));
        (shown < self.total).then(|| translator.text(&format!("Cut short: these are the first {first} of {all} rows.")))
    }

    /// The first value of each row. NULLs are left out.
    pub fn paragraphs(&self) -> Vec<String> {
        let cells = self.rows.iter().filter_map(|row| row.first()).filter(|cell| !matches!(cell, Cell::Null));
        cells.map(text_of).collect()
    }
}

/// `core_hours` is headed "Core hours". A name that had to be quoted stays as it is.
pub fn heading(name: &str) -> String {
    if !name.chars().all(|next| next.is_ascii_lowercase() || next.is_ascii_digit() || next == '_') {
        return without_controls(name);
    }
    let words = name.split('_').map(|word| match word {
        "cu" | "cpu" | "gb" | "tb" | "id" => word.to_uppercase(),
        _ => word.to_owned(),
    });
    let mut heading = words.collect::<Vec<_>>().join(" ");
    if let Some(first) = heading.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    heading
}

/// Formats a single value that is not part of a column.
pub fn text_of(cell: &Cell) -> String {
    readable(cell, decimals_for([cell]), false)
}

fn readable(cell: &Cell, decimals: usize, is_grouped: bool) -> String {
    match cell {
        Cell::Null => NO_VALUE.to_owned(),
        Cell::Boolean(value) => if *value { "yes" } else { "no" }.to_owned(),
        Cell::TimeOfDay { ns } if ns % 60_000_000_000 == 0 => {
            let exact = cell.exact();
            exact.strip_suffix(":00").unwrap_or(&exact).to_owned()
        }
        Cell::List(items) => items.iter().map(text_of).collect::<Vec<_>>().join(", "),
        _ if is_grouped && cell.number().is_some() => with_commas(&cell.readable(decimals)),
        _ => cell.readable(decimals),
    }
}

/// Adds thousands separators to a number.
pub fn with_commas(number: &str) -> String {
    let start = usize::from(number.starts_with('-'));
    let digits = number[start..].chars().take_while(char::is_ascii_digit).count();
    let mut grouped = number.to_owned();
    for from_end in (3..digits).step_by(3) {
        grouped.insert(start + digits - from_end, ',');
    }
    grouped
}
