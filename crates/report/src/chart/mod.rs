//! Lays out a result as a chart. The shapes stretch with the page. The text is kept separate, so it keeps its size.

mod axis;
mod canvas;
mod gantt;
mod plot;
mod series;

use std::collections::HashMap;

use capsql_core::error::Result;
use capsql_core::output::Cell;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use self::axis::Tick;
use super::options::{Options, Show};
use super::table::{Table, text_of};

/// The least width of a plot on a phone, and on a page wide enough for the class `wide` of page.css.
const NARROW_PX: f64 = 260.0;
const WIDE_PX: f64 = 540.0;
/// There is no font to measure text with, so this is a high estimate.
const CHARACTER_PX: usize = 8;
const MAX_PANELS: usize = 24;

/// page.html reads the fields of this and of its parts by name.
#[derive(Serialize)]
pub struct Chart {
    pub x_label: String,
    pub y_label: String,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
    pub legend: Vec<LegendEntry>,
    pub panels: Vec<Panel>,
    /// What was merged or left out.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct LegendEntry {
    pub name: String,
    pub colour: String,
    pub is_reference: bool,
}

#[derive(Serialize)]
pub struct Panel {
    pub title: String,
    pub height_px: usize,
    /// These two are SVG, without text.
    pub marks: String,
    pub references: String,
    pub labels: Vec<Label>,
}

/// A bar's name. Its left and width are shares of the plot's width.
#[derive(Serialize)]
pub struct Label {
    pub left: f64,
    pub width: f64,
    pub top_px: usize,
    pub height_px: usize,
    pub name: String,
    /// The text after the name. A long name may be shortened, but this never is.
    pub amount: String,
    /// If false, the name is shown only as a tooltip.
    pub has_room: bool,
}

impl Chart {
    /// The room that the ticks' text needs, left and right of the plot.
    pub fn margins_px(&self) -> (usize, usize) {
        let widest = |ticks: &[Tick]| ticks.iter().map(|tick| width_px(&tick.text)).max().unwrap_or(0);
        let overhang = widest(&self.x_ticks) / 2 + 2;
        (overhang.max(widest(&self.y_ticks) + 8), overhang)
    }
}

/// None if no row can be drawn.
pub fn draw(table: &Table, options: &Options, zone: &str) -> Result<Option<Chart>> {
    if options.show == Show::Gantt { gantt::draw(table, options, zone) } else { plot::draw(table, options, zone) }
}

fn width_px(text: &str) -> usize {
    text.width() * CHARACTER_PX
}

/// The place of the column that a setting names, if it is set.
fn column(table: &Table, options: &Options, key: &str) -> Result<Option<usize>> {
    options.get(key).map(|name| table.place(name)).transpose()
}

/// Numbers the values of a column in the order in which they first appear.
#[derive(Default)]
struct Groups {
    names: Vec<String>,
    numbers: HashMap<Option<String>, usize>,
}

impl Groups {
    /// Without a column, every row is in one group with no name.
    fn number(&mut self, row: &[Cell], column: Option<usize>) -> usize {
        let cell = column.map(|column| &row[column]);
        let key = cell.filter(|cell| !matches!(cell, Cell::Null)).map(Cell::exact);
        *self.numbers.entry(key).or_insert_with(|| {
            self.names.push(match cell {
                None => String::new(),
                Some(Cell::Null) => "(none)".to_owned(),
                Some(cell) => text_of(cell),
            });
            self.names.len() - 1
        })
    }

    /// Keeps the first `most` groups, and adds a note if there were more.
    fn cut(&mut self, most: usize, what: &str, notes: &mut Vec<String>) {
        if self.names.len() > most {
            notes.push(format!("Only the first {most} of {} {what} are drawn.", self.names.len()));
            self.names.truncate(most);
        }
    }
}
