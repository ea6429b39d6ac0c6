//! Spans of time, packed into lanes. The marked ones have the top lanes to themselves.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use capsql_core::error::{Result, fail};
use capsql_core::output::Cell;

use super::axis::{Axis, Scale, extent, position};
use super::canvas::{Rgb, Shape, svg};
use super::{Chart, Groups, Label, LegendEntry, MAX_PANELS, Panel, column};
use crate::options::Options;
use crate::table::{Table, heading, text_of, with_commas};

/// Neighbours in a lane get different colours, so that the reader sees where one ends.
const MARKED_COLOURS: [Rgb; 2] = [Rgb(240, 140, 70), Rgb(248, 178, 120)];
const OTHER_COLOURS: [Rgb; 2] = [Rgb(126, 170, 214), Rgb(172, 202, 231)];

const MAX_MARKED_ROWS: usize = 12;
const MAX_OTHER_ROWS: usize = 40;
/// The limit in one panel, counted separately for marked and other bars. Above it, bars are merged.
const MAX_SEPARATE_BARS: usize = 1000;
/// A merged row is cut into slices, and each takes one of a few shades.
const SLICES: usize = 200;
const SHADES: u8 = 4;
/// These two are fractions of the plot's width.
const MIN_WIDTH: f64 = 0.002;
const MIN_NAMED_WIDTH: f64 = 0.05;
/// The height of a row that has room for names.
const NAMED_ROW_PX: usize = 20;
const MAX_NAMED_ROWS: usize = 16;
const THIN_ROWS_PX: usize = 240;

struct Bar {
    start: f64,
    end: f64,
    name: String,
    is_marked: bool,
    panel: usize,
}

/// A bar, or several merged, in shares of the width.
struct Span<'a> {
    left: f64,
    right: f64,
    name: &'a str,
    /// Only merged bars have a shade. It shows how busy the row is there, from 1 to `SHADES`.
    shade: Option<u8>,
}

/// The marked bars of a panel, or its others.
struct Band<'a> {
    rows: Vec<Vec<Span<'a>>>,
    row_px: usize,
}

pub fn draw(table: &Table, options: &Options, zone: &str) -> Result<Option<Chart>> {
    let (x, end) =
        (table.place(options.get("x").unwrap_or_default())?, table.place(options.get("end").unwrap_or_default())?);
    let (label, mark) = (column(table, options, "label")?, column(table, options, "mark")?);
    let panel_column = column(table, options, "panel")?;
    let (scale, end_scale) = (Scale::of(table, x), Scale::of(table, end));
    let is_blank = |column: usize| table.rows.iter().all(|row| matches!(row[column], Cell::Null));
    let is_alike = scale == end_scale || (scale.is_number() && end_scale.is_number()) || is_blank(x) || is_blank(end);
    if scale == Scale::Text || !is_alike {
        fail!("x and end must both be numbers, or times of one type");
    }
    if mark.is_some_and(|mark| table.rows.iter().any(|row| !matches!(row[mark], Cell::Null | Cell::Boolean(_)))) {
        fail!("mark must be a boolean column");
    }
    let (mut titles, mut bars, mut notes) = (Groups::default(), Vec::new(), Vec::new());
    for row in &table.rows {
        if let Some((start, end)) = position(&row[x]).zip(position(&row[end])).filter(|(start, end)| start <= end) {
            let name = label.map(|label| text_of(&row[label])).unwrap_or_default();
            let is_marked = mark.is_some_and(|mark| row[mark] == Cell::Boolean(true));
            bars.push(Bar { start, end, name, is_marked, panel: titles.number(row, panel_column) });
        }
    }
    if bars.is_empty() {
        return Ok(None);
    }
    if bars.len() < table.rows.len() {
        let count = table.rows.len() - bars.len();
        notes.push(format!("Rows that lack a start or an end, or end before they start, and are not drawn: {count}."));
    }
    titles.cut(MAX_PANELS, "panels", &mut notes);
    bars.retain(|bar| bar.panel < MAX_PANELS);
    bars.sort_by(|one, other| one.start.total_cmp(&other.start).then(one.end.total_cmp(&other.end)));
    let scale = if end_scale == Scale::Number { end_scale } else { scale };
    let axis = Axis::along(extent(bars.iter().flat_map(|bar| [bar.start, bar.end])), scale, zone)?;

    let mut bands_of = |is_marked: bool| bands(&bars, is_marked, titles.names.len(), &axis, &mut notes);
    let pairs = bands_of(true).into_iter().zip(bands_of(false));
    let panels = titles.names.iter().zip(pairs).map(|(title, pair)| panel(title.clone(), &pair.into()));
    let panels = panels.collect();
    let key = |name: String, colour: Rgb| LegendEntry { name, colour: colour.to_string(), is_reference: false };
    let legend = mark.map(|mark| {
        vec![key(heading(&table.names[mark]), MARKED_COLOURS[0]), key("Others".to_owned(), OTHER_COLOURS[0])]
    });
    Ok(Some(Chart {
        x_label: axis.label(options.get("x label"), if scale.is_number() { &table.names[x] } else { "time" }),
        y_label: options.get("y label").unwrap_or_default().to_owned(),
        x_ticks: axis.horizontal_ticks(),
        y_ticks: Vec::new(),
        legend: legend.unwrap_or_default(),
        panels,
        notes,
    }))
}

/// Each bar's lane: the first that is free at its start. The bars are in order of start.
fn lanes_of(bars: &[&Bar]) -> Vec<usize> {
    let mut by_end: Vec<usize> = (0..bars.len()).collect();
    by_end.sort_by(|&one, &other| bars[one].end.total_cmp(&bars[other].end));
    let mut ending = by_end.into_iter().peekable();
    let mut free: BinaryHeap<Reverse<usize>> = (0..bars.len()).map(Reverse).collect();
    let mut lanes: Vec<usize> = Vec::with_capacity(bars.len());
    for (place, bar) in bars.iter().enumerate() {
        while let Some(ended) = ending.next_if(|&earlier| earlier < place && bars[earlier].end <= bar.start) {
            free.push(Reverse(lanes[ended]));
        }
        lanes.push(free.pop().map_or(0, |lane| lane.0));
    }
    lanes
}

/// The marked bars of each panel, or its others. All are drawn to one scale, so that they can be compared.
fn bands<'a>(bars: &'a [Bar], is_marked: bool, panels: usize, axis: &Axis, notes: &mut Vec<String>) -> Vec<Band<'a>> {
    let of_panel = |panel: usize| bars.iter().filter(|bar| bar.panel == panel && bar.is_marked == is_marked).collect();
    let bars: Vec<Vec<&Bar>> = (0..panels).map(of_panel).collect();
    let lanes: Vec<Vec<usize>> = bars.iter().map(|bars| lanes_of(bars)).collect();
    let most_lanes = lanes.iter().flatten().max().map_or(0, |last| last + 1);
    let most_bars = bars.iter().map(Vec::len).max().unwrap_or(0);
    let lanes_per_row = most_lanes.div_ceil(if is_marked { MAX_MARKED_ROWS } else { MAX_OTHER_ROWS }).max(1);
    let most_rows = most_lanes.div_ceil(lanes_per_row);
    let row_px = if most_rows <= MAX_NAMED_ROWS { NAMED_ROW_PX } else { THIN_ROWS_PX / most_rows };
    let is_merged = lanes_per_row > 1 || most_bars > MAX_SEPARATE_BARS;
    if is_merged {
        let [count, at_once] = [most_bars, most_lanes].map(|count| with_commas(&count.to_string()));
        let kind = if is_marked { "marked bars" } else { "bars" };
        let scale = if lanes_per_row > 1 { format!("stands for {lanes_per_row} at once, and ") } else { String::new() };
        notes.push(format!(
            "{count} {kind}, up to {at_once} at once, are too many to tell apart. A row {scale}is darker where it is busier."
        ));
    }
    let band = |(bars, lanes): (&Vec<&'a Bar>, &Vec<usize>)| {
        let mut rows: Vec<Vec<&Bar>> = vec![Vec::new(); lanes.iter().max().map_or(0, |last| last / lanes_per_row + 1)];
        bars.iter().zip(lanes).for_each(|(&bar, lane)| rows[lane / lanes_per_row].push(bar));
        let rows = rows.into_iter().enumerate().map(|(place, row)| {
            if is_merged {
                shaded(&row, lanes_per_row.min(most_lanes - place * lanes_per_row), axis)
            } else {
                row.into_iter().map(|bar| span(axis.share(bar.start), axis.share(bar.end), &bar.name, None)).collect()
            }
        });
        Band { rows: rows.collect(), row_px }
    };
    bars.iter().zip(&lanes).map(band).collect()
}

fn span(left: f64, right: f64, name: &str, shade: Option<u8>) -> Span<'_> {
    let left = left.min(1.0 - MIN_WIDTH);
    Span { left, right: right.max(left + MIN_WIDTH), name, shade }
}

/// Draws several lanes as one row, and shades each slice by how full it is. In a solid colour, short bursts would look
/// like a full load.
fn shaded(bars: &[&Bar], lanes: usize, axis: &Axis) -> Vec<Span<'static>> {
    // In slices: the length of the bars in each, and where the first begins and the last ends.
    let mut slices: Vec<Option<(f64, f64, f64)>> = vec![None; SLICES];
    for bar in bars {
        let [start, end] = [bar.start, bar.end].map(|at| axis.share(at) * SLICES as f64);
        let first = (start as usize).min(SLICES - 1);
        for (place, slice) in slices.iter_mut().enumerate().take((end.ceil() as usize).max(first + 1)).skip(first) {
            let (from, to) = (start.max(place as f64), end.min(place as f64 + 1.0));
            let (length, left, right) = slice.unwrap_or((0.0, from, to));
            *slice = Some((length + to - from, left.min(from), right.max(to)));
        }
    }
    let shade_of = |slice: &Option<(f64, f64, f64)>| {
        slice.map(|(length, ..)| ((length / lanes as f64 * f64::from(SHADES) - 1e-9).ceil() as u8).clamp(1, SHADES))
    };
    let runs = slices.chunk_by(|one, next| shade_of(one) == shade_of(next));
    runs.filter_map(|run| {
        let ((_, left, _), (_, _, right)) = run[0].zip(run[run.len() - 1])?;
        Some(span(left / SLICES as f64, right / SLICES as f64, "", shade_of(&run[0])))
    })
    .collect()
}

fn faded(Rgb(red, green, blue): Rgb, shade: u8) -> Rgb {
    let strength = f64::from(shade + 1) / f64::from(SHADES + 1);
    let part = |value: u8| 255 - (f64::from(255 - value) * strength).round() as u8;
    Rgb(part(red), part(green), part(blue))
}

fn panel(title: String, bands: &[Band<'_>; 2]) -> Panel {
    let height_px = bands.iter().map(|band| band.rows.len() * band.row_px).sum::<usize>() + 4;
    let down = |px: usize| px as f64 / height_px as f64;
    let (mut marks, mut labels, mut top_px) = (Vec::new(), Vec::new(), 0);
    for (band, colours) in bands.iter().zip([MARKED_COLOURS, OTHER_COLOURS]) {
        let is_named = band.row_px == NAMED_ROW_PX;
        let bar_px = band.row_px - 1 - usize::from(is_named);
        for row in &band.rows {
            for (place, span) in row.iter().enumerate() {
                let colour = span.shade.map_or(colours[place % 2], |shade| faded(colours[0], shade));
                marks.push((Shape::Bar([(span.left, down(top_px)), (span.right, down(top_px + bar_px))]), colour));
                if !span.name.is_empty() {
                    let width = span.right - span.left;
                    let (name, has_room) = (span.name.to_owned(), is_named && width >= MIN_NAMED_WIDTH);
                    labels.push(Label {
                        left: span.left,
                        width,
                        top_px,
                        height_px: bar_px,
                        name,
                        amount: String::new(),
                        has_room,
                    });
                }
            }
            top_px += band.row_px;
        }
    }
    Panel { title, height_px, marks: svg(&marks), references: String::new(), labels }
}
