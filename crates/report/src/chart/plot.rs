//! Bars, areas, lines, steps and points.

use std::collections::HashSet;

use capsql_core::error::Result;
use capsql_core::output::{Cell, decimals_for};

use super::axis::{Axis, Scale, extent};
use super::canvas::{Rgb, Shape, Spot, svg};
use super::series::{self, Data, MAX_SERIES, PanelData, Point};
use super::{Chart, Label, LegendEntry, Panel};
use crate::options::{Options, Show};
use crate::table::{Table, heading, with_commas};

const COLOURS: [Rgb; MAX_SERIES] = [
    Rgb(47, 111, 176),
    Rgb(232, 154, 44),
    Rgb(42, 157, 124),
    Rgb(196, 106, 163),
    Rgb(125, 190, 230),
    Rgb(140, 98, 62),
    Rgb(176, 199, 84),
    Rgb(108, 82, 168),
    Rgb(240, 160, 150),
    Rgb(150, 158, 168),
];
const REFERENCE_COLOURS: [Rgb; 4] = [Rgb(28, 36, 48), Rgb(200, 40, 40), Rgb(10, 110, 60), Rgb(120, 60, 170)];

const HEIGHT_PX: usize = 260;
const PANEL_HEIGHT_PX: usize = 170;
/// The height of one category: its name, and its bar below that.
const CATEGORY_PX: usize = 38;
/// No page is wide enough to show more stacks separately.
const MAX_STACKS: usize = 600;
const MAX_DOTS: usize = 2000;
/// A line with at most this many points also gets a dot on each.
const MAX_DOTS_ON_LINE: usize = 24;
/// When there are too many dots, the plot is divided into this many columns and rows, and each cell keeps one dot.
const DOT_GRID: (f64, f64) = (200.0, 70.0);

/// The series at one x, stacked. Each span is the bottom and the top of one series.
struct Stack {
    x: f64,
    spans: Vec<(f64, f64)>,
}

impl Stack {
    fn height(&self) -> f64 {
        self.spans.iter().map(|(from, to)| (to - from).abs()).sum()
    }
}

struct Frame {
    x: Axis,
    y: Axis,
    /// The space that belongs to a bar, before and after its x.
    bar_room: (f64, f64),
}

impl Frame {
    /// If x is text, the bars are horizontal, so that their names have room.
    fn spot(&self, x: f64, y: f64) -> Spot {
        if self.x.is_text() { (self.y.share(y), self.x.share(x)) } else { (self.x.share(x), 1.0 - self.y.share(y)) }
    }
}

pub fn draw(table: &Table, options: &Options, zone: &str) -> Result<Option<Chart>> {
    let mut data = series::read(table, options)?;
    if options.is_logarithmic {
        data.take_logarithms();
    }
    if points(&data).all(|point| point.1.is_none()) {
        return Ok(None);
    }
    let show = options.show;
    let mut stacks: Vec<Vec<Stack>> = Vec::new();
    for panel in &data.panels {
        stacks.push(if matches!(show, Show::Bars | Show::Areas) { stacked(panel) } else { Vec::new() });
    }
    let (low, high) = extent(points(&data).map(|point| point.0));
    let is_crowded = stacks.iter().any(|stacks| stacks.len() > MAX_STACKS);
    if is_crowded {
        stacks = stacks.into_iter().map(|stacks| highest(stacks, low, high)).collect();
        data.notes
            .push(format!("There are too many values to draw: each 1/{MAX_STACKS} of the width shows its highest."));
    }
    let gaps = stacks.iter().flat_map(|stacks| stacks.windows(2)).map(|pair| pair[1].x - pair[0].x);
    let least_gap = gaps.reduce(f64::min).filter(|_| data.x_scale != Scale::Text).unwrap_or(data.x_scale.unit());
    let room = least_gap.max((high - low) / MAX_STACKS as f64);
    // The x of a time bucket is its start, not its middle.
    let is_bucket = matches!(data.x_scale, Scale::TimeOfDay | Scale::Instant);
    let bar_room = if is_bucket { (0.0, room) } else { (room / 2.0, room / 2.0) };
    let (before, after) = if show == Show::Bars { bar_room } else { (0.0, 0.0) };
    let tops = stacks.iter().flatten().flat_map(|stack| &stack.spans).map(|span| span.1);
    let references = data.panels.iter().flat_map(|panel| panel.references.iter().flatten().copied());
    let unstacked = points(&data).filter(|_| !matches!(show, Show::Bars | Show::Areas));
    let amounts = extent(unstacked.chain(references).filter_map(|point| point.1).chain(tops));
    let frame = Frame {
        x: Axis::along((low - before, high + after), data.x_scale, zone)?,
        y: if options.is_logarithmic { Axis::of_powers(amounts) } else { Axis::of_amounts(amounts, data.y_scale) },
        bar_room,
    };
    let thins_dots = show == Show::Points && points(&data).count() > MAX_DOTS;
    if thins_dots {
        data.notes.push("Points that would cover each other are drawn once.".to_owned());
    }

    let mut panels = Vec::new();
    for (panel, stacks) in data.panels.iter().zip(&stacks) {
        let mut marks = Vec::new();
        for (place, (points, colour)) in panel.series.iter().zip(COLOURS).enumerate() {
            let shapes = match show {
                Show::Areas if stacks.len() > 1 => vec![area(stacks, place, &frame)],
                Show::Bars | Show::Areas => bars(stacks, place, &frame),
                Show::Points => dots(points, thins_dots, &frame),
                Show::Lines if points.len() <= MAX_DOTS_ON_LINE => {
                    lines(points, false, &frame).into_iter().chain(dots(points, false, &frame)).collect()
                }
                _ => lines(points, show == Show::Steps, &frame),
            };
            marks.extend(shapes.into_iter().map(|shape| (shape, colour)));
        }
        let mut references = Vec::new();
        for (points, colour) in panel.references.iter().zip(REFERENCE_COLOURS.into_iter().cycle()) {
            references.extend(reference(points, show, &frame).into_iter().map(|shape| (shape, colour)));
        }
        panels.push(Panel {
            title: panel.title.clone(),
            height_px: match data.panels.len() {
                _ if frame.x.is_text() => data.categories.len() * CATEGORY_PX,
                1 => HEIGHT_PX,
                _ => PANEL_HEIGHT_PX,
            },
            marks: svg(&marks),
            references: svg(&references),
            labels: category_labels(&data.categories, panel),
        });
    }
    let along = frame.x.label(options.get("x label"), &data.x_name);
    let y_names: Vec<String> = options.list("y").into_iter().map(|name| heading(name.trim_matches('"'))).collect();
    let amount = options.get("y label").map_or_else(|| y_names.join(", "), str::to_owned);
    let amount = if options.is_logarithmic { amount + " (log scale)" } else { amount };
    let (x_label, x_ticks, y_label, y_ticks) = if frame.x.is_text() {
        (amount, frame.y.horizontal_ticks(), along, Vec::new())
    } else {
        (along, frame.x.horizontal_ticks(), amount, frame.y.vertical_ticks())
    };
    let legend = legend(&data, options.get("series").is_some());
    Ok(Some(Chart { x_label, y_label, x_ticks, y_ticks, legend, panels, notes: data.notes }))
}

fn points(data: &Data) -> impl Iterator<Item = Point> {
    data.panels.iter().flat_map(|panel| panel.series.iter().flatten().copied())
}

fn legend(data: &Data, has_series: bool) -> Vec<LegendEntry> {
    let mut keys = Vec::new();
    for (name, colour) in data.series_names.iter().zip(COLOURS) {
        keys.push(LegendEntry { name: name.clone(), colour: colour.to_string(), is_reference: false });
    }
    for (place, (name, colour)) in data.reference_names.iter().zip(REFERENCE_COLOURS.into_iter().cycle()).enumerate() {
        if data.panels.iter().any(|panel| !panel.references[place].is_empty()) {
            keys.push(LegendEntry { name: name.clone(), colour: colour.to_string(), is_reference: true });
        }
    }
    if keys.len() == 1 && !has_series { Vec::new() } else { keys }
}

/// Each bar's name and length.
fn category_labels(names: &[String], panel: &PanelData) -> Vec<Label> {
    let total_at = |place: usize| {
        let here = panel.series.iter().flatten().filter(|point| point.0 == place as f64);
        here.filter_map(|point| point.1).reduce(|sum, value| sum + value).map_or(Cell::Null, Cell::Float)
    };
    let totals: Vec<Cell> = (0..names.len()).map(total_at).collect();
    let decimals = decimals_for(&totals);
    let labels = names.iter().zip(&totals).enumerate().map(|(place, (name, total))| {
        let amount = total.number().map(|_| format!(": {}", with_commas(&total.readable(decimals))));
        Label {
            left: 0.0,
            width: 1.0,
            top_px: place * CATEGORY_PX,
            height_px: CATEGORY_PX / 2,
            name: name.clone(),
            amount: amount.unwrap_or_default(),
            has_room: true,
        }
    });
    labels.collect()
}

/// Values at one x in one series add up. Those below 0 pile downwards.
fn stacked(panel: &PanelData) -> Vec<Stack> {
    let mut xs: Vec<f64> = panel.series.iter().flatten().map(|point| point.0).collect();
    xs.sort_by(f64::total_cmp);
    xs.dedup();
    let stack = |x: f64| {
        let (mut above, mut below) = (0.0_f64, 0.0_f64);
        let mut spans = Vec::new();
        for points in &panel.series {
            let here = points[points.partition_point(|point| point.0 < x)..].iter().take_while(|point| point.0 == x);
            let amount: f64 = here.filter_map(|point| point.1).sum();
            let edge = if amount < 0.0 { &mut below } else { &mut above };
            spans.push((*edge, *edge + amount));
            *edge += amount;
        }
        Stack { x, spans }
    };
    xs.into_iter().map(stack).collect()
}

/// The highest stack of each slice of the width, as a peak must not be lost.
fn highest(stacks: Vec<Stack>, low: f64, high: f64) -> Vec<Stack> {
    let slice = |stack: &Stack| ((stack.x - low) / (high - low) * MAX_STACKS as f64) as usize;
    let mut kept: Vec<Stack> = Vec::new();
    for stack in stacks {
        match kept.last_mut().filter(|last| slice(last) == slice(&stack)) {
            Some(last) if stack.height() > last.height() => *last = stack,
            Some(_) => {}
            None => kept.push(stack),
        }
    }
    kept
}

fn bars(stacks: &[Stack], series: usize, frame: &Frame) -> Vec<Shape> {
    let gap = 0.08 * (frame.bar_room.0 + frame.bar_room.1);
    let before = if frame.x.is_text() { 0.0 } else { frame.bar_room.0 - gap };
    let after = frame.bar_room.1 - gap;
    let bars = stacks.iter().filter_map(|stack| {
        let (from, to) = stack.spans[series];
        (from != to).then(|| Shape::Bar([frame.spot(stack.x - before, from), frame.spot(stack.x + after, to)]))
    });
    bars.collect()
}

fn area(stacks: &[Stack], series: usize, frame: &Frame) -> Shape {
    let top = stacks.iter().map(|stack| frame.spot(stack.x, stack.spans[series].1));
    let bottom = stacks.iter().rev().map(|stack| frame.spot(stack.x, stack.spans[series].0));
    Shape::Area(top.chain(bottom).collect())
}

fn dots(points: &[Point], is_thinned: bool, frame: &Frame) -> Vec<Shape> {
    let mut taken = HashSet::new();
    let spots = points.iter().filter_map(|&(x, y)| Some(frame.spot(x, y?)));
    let cell = |spot: &Spot| ((spot.0 * DOT_GRID.0) as i32, (spot.1 * DOT_GRID.1) as i32);
    spots.filter(|spot| !is_thinned || taken.insert(cell(spot))).map(Shape::Dot).collect()
}

/// A step holds its value until the next x.
fn lines(points: &[Point], is_stepped: bool, frame: &Frame) -> Vec<Shape> {
    let mut shapes = Vec::new();
    for run in points.split_inclusive(|point| point.1.is_none()) {
        let mut spots = Vec::new();
        let mut held: Option<f64> = None;
        for &(x, y) in run {
            spots.extend(held.filter(|_| is_stepped).into_iter().chain(y).map(|y| frame.spot(x, y)));
            held = y;
        }
        match spots.len() {
            0 => {}
            1 => shapes.push(Shape::Dot(spots[0])),
            _ => shapes.push(Shape::Line(spots)),
        }
    }
    shapes
}

/// Draws a reference line. If its value never changes, it spans the whole plot.
fn reference(points: &[Point], show: Show, frame: &Frame) -> Vec<Shape> {
    match points.first() {
        Some(&(x, Some(level))) if points.iter().all(|point| point.1 == Some(level)) => {
            let (across, down) = frame.spot(x, level);
            let ends = if frame.x.is_text() { [(across, 0.0), (across, 1.0)] } else { [(0.0, down), (1.0, down)] };
            vec![Shape::Line(ends.to_vec())]
        }
        _ if show == Show::Bars => {
            let (before, after) = frame.bar_room;
            let across_each = points.chunk_by(|one, next| one.0 == next.0).flat_map(|rows| {
                let (x, level) = rows[0];
                [(x - before, level), (x + after, level)]
            });
            lines(&across_each.collect::<Vec<_>>(), false, frame)
        }
        _ => lines(points, matches!(show, Show::Steps | Show::Areas), frame),
    }
}
