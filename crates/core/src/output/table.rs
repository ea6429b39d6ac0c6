//! Tables for a person, fitted to the terminal.

use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, ColumnConstraint, Table, TableComponent, Width};
use unicode_width::UnicodeWidthStr;

use super::cell::{Cell, decimals_for, without_controls};

/// Text is wrapped down to this width. Numbers and times never are.
const MIN_TEXT_WIDTH: usize = 28;
/// A space either side, and a rule.
const COLUMN_FRAME: usize = 3;
/// A table that is too wide for the terminal is shown vertically if it has this few rows.
const MAX_VERTICAL_ROWS: usize = 12;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub texts: Vec<String>,
    pub is_number: bool,
    can_wrap: bool,
}

impl Column {
    fn width(&self) -> usize {
        self.texts.iter().chain([&self.name]).map(|text| text.width()).max().unwrap_or(0).max(1)
    }

    fn min_width(&self) -> usize {
        if self.can_wrap { self.width().min(MIN_TEXT_WIDTH) } else { self.width() }
    }
}

pub fn readable_columns(names: &[String], rows: &[Vec<Cell>]) -> Vec<Column> {
    let column = |(place, name): (usize, &String)| {
        let cells = || rows.iter().map(move |row| &row[place]);
        let decimals = decimals_for(cells());
        Column {
            name: without_controls(name),
            texts: cells().map(|cell| cell.readable(decimals)).collect(),
            is_number: cells().any(|cell| cell.number().is_some()),
            can_wrap: cells().all(|cell| matches!(cell, Cell::Null | Cell::Text(_) | Cell::List(_) | Cell::Struct(_))),
        }
    };
    names.iter().enumerate().map(column).collect()
}

pub fn terminal_width() -> Option<usize> {
    Table::new().width().map(usize::from).filter(|width| *width > 0)
}

/// No value is cut or hidden. A few wide rows are shown vertically. Of more, what can't fit goes into a further table,
/// led by the first column again.
pub fn render(names: &[String], rows: &[Vec<Cell>], width: Option<usize>) -> String {
    let columns = readable_columns(names, rows);
    let width = width.unwrap_or(usize::MAX);
    let fits = |part: &[Column]| part.iter().map(|column| column.min_width() + COLUMN_FRAME).sum::<usize>() < width;
    if fits(&columns) {
        return draw(&columns, width);
    }
    if (1..=MAX_VERTICAL_ROWS).contains(&rows.len()) {
        return draw_vertically(&columns, rows.len(), width);
    }
    let mut parts = vec![vec![columns[0].clone()]];
    for column in &columns[1..] {
        let last = parts.len() - 1;
        parts[last].push(column.clone());
        if !fits(&parts[last]) && parts[last].len() > 2 {
            parts[last].pop();
            parts.push(vec![columns[0].clone(), column.clone()]);
        }
    }
    parts.iter().map(|part| draw(part, width)).collect()
}

/// A table for each row, with a line for each column.
pub fn vertical(names: &[String], rows: &[Vec<Cell>], width: Option<usize>) -> String {
    if rows.is_empty() {
        return render(names, rows, width);
    }
    draw_vertically(&readable_columns(names, rows), rows.len(), width.unwrap_or(usize::MAX))
}

fn draw_vertically(columns: &[Column], rows: usize, width: usize) -> String {
    let side = |name: String, texts: Vec<String>| Column { name, texts, is_number: false, can_wrap: true };
    let names = side("column".to_owned(), columns.iter().map(|column| column.name.clone()).collect());
    let table = |row: usize| {
        let title = if rows == 1 { "value".to_owned() } else { format!("row {} of {rows}", row + 1) };
        draw(&[names.clone(), side(title, columns.iter().map(|column| column.texts[row].clone()).collect())], width)
    };
    (0..rows).map(table).collect()
}

fn draw(columns: &[Column], width: usize) -> String {
    let mut widths: Vec<usize> = columns.iter().map(|column| column.width().min(usize::from(u16::MAX / 2))).collect();
    while widths.iter().sum::<usize>() + COLUMN_FRAME * widths.len() >= width {
        let narrowable = (0..widths.len()).filter(|&place| columns[place].can_wrap && widths[place] > 4);
        let Some(widest) = narrowable.max_by_key(|&place| widths[place]) else { break };
        widths[widest] -= 1;
    }
    let mut table = Table::new();
    table.load_preset(UTF8_FULL_CONDENSED).set_style(TableComponent::VerticalLines, '│').force_no_tty();
    table.set_header(columns.iter().map(|column| &column.name));
    for row in 0..columns.first().map_or(0, |column| column.texts.len()) {
        table.add_row(columns.iter().map(|column| &column.texts[row]));
    }
    for ((drawn, column), width) in table.column_iter_mut().zip(columns).zip(widths) {
        drawn.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width as u16 + 2)));
        drawn.set_cell_alignment(if column.is_number { CellAlignment::Right } else { CellAlignment::Left });
    }
    format!("{table}\n")
}
