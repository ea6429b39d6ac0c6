//! A report as Markdown. A chart becomes the table of its data.

use std::collections::{HashMap, HashSet};

use capsql_core::error::Result;
use capsql_core::output::{Cell, markdown_text, without_controls};

use super::options::{Options, Show};
use super::table::{Table, heading, text_of};
use super::translation::Translator;
use super::{Figure, Item, Report};

const MAX_SERIES_COLUMNS: usize = 12;

pub fn render(report: &Report) -> Result<Vec<u8>> {
    let mut parts = vec![format!("# {}", escaped(&report.title)), paragraph(&report.dateline)];
    let mut shown_queries = HashSet::new();
    let translator = &report.translator;
    let warning_label = escaped(&translator.text("Warning:"));
    for item in &report.items {
        match item {
            Item::Prose(prose) => parts.push(prose.clone()),
            Item::Notice(notice) => parts.push(format!("> {}", paragraph(notice))),
            Item::Warnings(warnings) => {
                parts.extend(warnings.iter().map(|warning| format!("> **{warning_label}** {}", escaped(warning))));
            }
            Item::Figure(figure) => parts.extend(parts_of(figure, &figure.new_sql(&mut shown_queries), translator)),
        }
    }
    Ok((parts.join("\n\n") + "\n").into_bytes())
}

fn parts_of(figure: &Figure, sql: &str, translator: &Translator) -> Vec<String> {
    let Figure { options, table, .. } = figure;
    let mut parts = Vec::from_iter(options.get("title").map(|title| format!("**{}**", escaped(title))));
    match options.show {
        Show::Text => parts.extend(table.paragraphs().iter().map(|text| paragraph(text))),
        Show::Figures if table.total > 0 => {
            let columns = table.columns().into_iter();
            let lines = columns.map(|column| {
                format!("- {}: **{}**", paragraph(&column.heading), escaped(column.texts.concat().trim()))
            });
            parts.push(lines.collect::<Vec<_>>().join("\n"));
        }
        _ => {
            let pivoted = by_series(table, options);
            let headings = match &pivoted {
                Some(pivoted) => pivoted.headings.clone(),
                None => figure.headings(),
            };
            let table = pivoted.as_ref().unwrap_or(table);
            parts.extend((table.total > 0).then(|| grid(table, &headings)));
            parts.extend(table.remark(table.listed_rows(), translator));
        }
    }
    // The fence must be longer than any run of backticks in the SQL, or that run would close it.
    let longest_run = sql.split(|next| next != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    parts.push(format!("<details><summary>SQL</summary>\n\n{fence}sql\n{sql}\n{fence}\n\n</details>"));
    parts
}

fn grid(table: &Table, headings: &[String]) -> String {
    let columns = table.columns();
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines = vec![
        line(headings.iter().map(|heading| escaped(heading)).collect()),
        line(columns.iter().map(|column| if column.is_number { "---:" } else { "---" }.to_owned()).collect()),
    ];
    for row in 0..table.listed_rows() {
        lines.push(line(columns.iter().map(|column| escaped(&column.texts[row])).collect()));
    }
    lines.join("\n")
}

/// A chart's data with a row for each x and a column for each series, where that loses no value and saves rows.
fn by_series(table: &Table, options: &Options) -> Option<Table> {
    let place = |key: &str| table.place(options.get(key)?).ok();
    let (x, y, series) = (place("x")?, place("y")?, place("series")?);
    let lines = options.list("line").into_iter().map(|name| table.place(name).ok());
    let leading: Vec<usize> = [Some(x), place("panel")].into_iter().chain(lines).flatten().collect();
    let mut names: Vec<String> = Vec::new();
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    let mut rows_by_key: HashMap<Vec<String>, usize> = HashMap::new();
    for row in &table.rows {
        let name = text_of(&row[series]);
        if !names.contains(&name) {
            names.push(name.clone());
        }
        let column = names.iter().take(MAX_SERIES_COLUMNS).position(|known| *known == name)?;
        let key = leading.iter().map(|&place| row[place].exact()).collect();
        let target = *rows_by_key.entry(key).or_insert_with(|| {
            let empty = std::iter::repeat_n(Cell::Null, MAX_SERIES_COLUMNS);
            rows.push(leading.iter().map(|&place| row[place].clone()).chain(empty).collect());
            rows.len() - 1
        });
        if std::mem::replace(&mut rows[target][leading.len() + column], row[y].clone()) != Cell::Null {
            return None;
        }
    }
    if names.len() > 1 && rows.len() == table.rows.len() {
        return None;
    }
    let is_translated = table.headings[y] != heading(&table.names[y]);
    let y_name = if is_translated { table.headings[y].as_str() } else { table.names[y].as_str() };
    let unit = options.get("y label").unwrap_or(y_name);
    let after_leading = |own: &[String]| -> Vec<String> {
        let series = names.iter().map(|name| format!("{name} ({unit})"));
        leading.iter().map(|&place| own[place].clone()).chain(series).collect()
    };
    Some(Table {
        names: after_leading(&table.names),
        headings: after_leading(&table.headings),
        total: rows.len(),
        rows,
    })
}

fn escaped(text: &str) -> String {
    markdown_text(&without_controls(text))
}

/// Also escapes the characters that would start a heading, a list or a rule at the start of a line.
fn paragraph(text: &str) -> String {
    let mut text = escaped(text.trim());
    let digits = text.chars().take_while(char::is_ascii_digit).count();
    let marks: &[&str] = if digits == 0 { &["#", "-", "+"] } else { &[". ", ") "] };
    if marks.iter().any(|mark| text[digits..].starts_with(*mark)) {
        text.insert(digits, '\\');
    }
    text
}
