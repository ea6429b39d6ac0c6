//! A report as a workbook: its words on the first sheet, and each table's or chart's data on a sheet of its own.

use std::collections::HashSet;

use capsql_core::error::{At, Result};
use capsql_core::output::workbook::fill;
use pulldown_cmark::{Event, Options, Parser, TagEnd};
use rust_xlsxwriter::{DocProperties, Format, Workbook, Worksheet};

use super::document::text_of;
use super::options::Show;
use super::translation::Translator;
use super::{Figure, Item, Report};

/// A sheet's name may have 31 characters, and some are needed for its number.
const MAX_NAME_CHARACTERS: usize = 26;
const TEXT_COLUMN_WIDTH: u16 = 120;

/// A row of the first sheet.
struct Line {
    text: String,
    is_heading: bool,
}

fn plain(text: String) -> Line {
    Line { text, is_heading: false }
}

pub fn render(report: &Report) -> Result<Vec<u8>> {
    let mut lines = vec![Line { text: report.title.clone(), is_heading: true }, plain(report.dateline.clone())];
    let mut sheets: Vec<Worksheet> = Vec::new();
    let mut queries: Vec<[String; 2]> = Vec::new();
    let mut shown_queries = HashSet::new();
    let translator = &report.translator;
    let warning_label = translator.text("Warning:");
    for item in &report.items {
        match item {
            Item::Prose(prose) => lines.extend(lines_of(prose)),
            Item::Notice(notice) => lines.push(plain(notice.clone())),
            Item::Warnings(warnings) => {
                lines.extend(warnings.iter().map(|text| plain(format!("{warning_label} {text}"))))
            }
            Item::Figure(figure) => {
                let section = lines.iter().rfind(|line| line.is_heading).map(|line| line.text.as_str());
                let title = figure.options.get("title").or(section).unwrap_or_default().to_owned();
                lines.extend(add_figure(figure, &title, &mut sheets, translator).at(&title)?.into_iter().map(plain));
                queries.extend(figure.new_sql(&mut shown_queries).lines().map(|line| [title.clone(), line.to_owned()]));
            }
        }
    }
    let mut workbook = Workbook::new();
    // The report's own time is used, so that with --as-of the same data gives the same bytes.
    workbook.set_properties(&DocProperties::new().set_creation_datetime(&report.made_at));
    let (bold, wrapped) = (Format::new().set_bold(), Format::new().set_text_wrap());
    let first = workbook.add_worksheet().set_name(translator.text("Report"))?.set_column_width(0, TEXT_COLUMN_WIDTH)?;
    let mut row = 0;
    for line in lines {
        row += u32::from(line.is_heading && row > 0);
        first.write_string_with_format(row, 0, line.text, if line.is_heading { &bold } else { &wrapped })?;
        row += 1;
    }
    for sheet in sheets {
        workbook.push_worksheet(sheet);
    }
    let last = workbook.add_worksheet().set_name("SQL")?;
    for (row, [title, line]) in (0..).zip(queries) {
        last.write_string(row, 0, title)?.write_string(row, 1, line)?;
    }
    last.autofit();
    Ok(workbook.save_to_buffer()?)
}

/// Adds the figure's sheet, if it needs one. Returns the lines about it for the first sheet.
fn add_figure(
    figure: &Figure,
    title: &str,
    sheets: &mut Vec<Worksheet>,
    translator: &Translator,
) -> Result<Vec<String>> {
    let Figure { options, table, .. } = figure;
    if options.show == Show::Text {
        return Ok(options.get("title").map(str::to_owned).into_iter().chain(table.paragraphs()).collect());
    }
    // The number makes it unique, and a sheet's name can't hold most marks.
    let allowed =
        title.chars().filter(|next| next.len_utf16() == 1 && (next.is_alphanumeric() || " -,".contains(*next)));
    let words: String = allowed.take(MAX_NAME_CHARACTERS).collect();
    let name = format!("{} {words}", sheets.len() + 1).trim_end().to_owned();
    let mut sheet = Worksheet::new();
    fill(sheet.set_name(name.as_str())?, &figure.headings(), &table.rows)?;
    sheets.push(sheet);
    let mut said = Vec::new();
    if options.show == Show::Figures && table.total > 0 {
        said.extend(table.columns().iter().map(|column| format!("{}: {}", column.heading, column.texts.concat())));
    }
    said.push(format!("{title}: {}", translator.text(&format!("see the sheet \"{name}\"."))));
    said.extend(table.remark(table.rows.len(), translator));
    Ok(said)
}

fn lines_of(prose: &str) -> Vec<Line> {
    let (mut lines, mut held) = (Vec::new(), Vec::new());
    for event in Parser::new_ext(prose, Options::ENABLE_TABLES) {
        match event {
            Event::End(TagEnd::TableCell) => held.push(Event::Text("; ".into())),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image) => {}
            Event::End(end) => {
                let text = text_of(held.drain(..)).trim_end_matches("; ").trim().to_owned();
                lines.push(Line { text, is_heading: matches!(end, TagEnd::Heading(_)) });
            }
            other => held.push(other),
        }
    }
    lines.retain(|line| !line.text.is_empty());
    lines
}
