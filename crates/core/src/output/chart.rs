//! A result as a chart in the terminal: columns over time, or else bars.

use std::collections::{BTreeMap, BTreeSet};

use capsql_planner::did_you_mean;
use unicode_width::UnicodeWidthStr;

use super::cell::{Cell, decimals_for};
use crate::error::{Result, fail};

const RISING: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const WIDENING: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const HEIGHT: usize = 12;
const MOST_LINES: usize = 200;
/// If a result has more columns of numbers than this, only one is drawn unless others are named.
const MOST_CHARTS: usize = 4;
/// This many labels can be series, however short the result is.
const FEW_SERIES: usize = 12;
/// What a user most likely wants to see, where a result has several numbers.
const FAVOURITES: [&str; 4] = ["avg_cores", "core_hours", "monthly_cost", "late_tasks"];

/// Draws a chart for each of the `wanted` columns. If there are none, it chooses them.
pub fn render(names: &[String], rows: &[Vec<Cell>], wanted: &[&str], width: usize) -> Result<String> {
    let numbers: Vec<usize> = (0..names.len()).filter(|&place| holds(rows, place, is_number)).collect();
    let named = |name: &str| numbers.iter().copied().find(|&place| names[place].eq_ignore_ascii_case(name));
    let mut chosen = Vec::new();
    for &name in wanted {
        let Some(place) = named(name) else {
            let hint = did_you_mean(name, numbers.iter().map(|&place| &names[place]));
            fail!("the last result has no column of numbers named {name}.{hint}");
        };
        chosen.push(place);
    }
    let mut footnote = String::new();
    if wanted.is_empty() {
        // Numbers in the first column are labels, unless there are no others.
        chosen.extend(numbers.iter().copied().filter(|&place| place > 0 || numbers.len() == 1));
        if chosen.len() > MOST_CHARTS {
            let favourite = FAVOURITES.into_iter().find_map(named).unwrap_or(chosen[0]);
            let others: Vec<&str> =
                chosen.iter().filter(|&&place| place != favourite).map(|&place| names[place].as_str()).collect();
            footnote = format!("(`.chart COLUMN...` draws the others: {})\n", others.join(", "));
            chosen = vec![favourite];
        }
    }
    if chosen.is_empty() {
        fail!("the last result has no column of numbers");
    }
    let charts: Vec<String> =
        chosen.iter().map(|&value| chart(&names[value], rows, value, numbers[0], width)).collect();
    Ok(format!("{}{footnote}", charts.join("\n")))
}

fn holds(rows: &[Vec<Cell>], place: usize, test: fn(&Cell) -> bool) -> bool {
    rows.iter().any(|row| test(&row[place]))
}

fn is_number(cell: &Cell) -> bool {
    cell.number().is_some()
}

/// The number of different combinations of values in these columns.
fn distinct(rows: &[Vec<Cell>], places: &[usize]) -> usize {
    let key = |row: &Vec<Cell>| places.iter().map(|&place| row[place].exact()).collect::<Vec<_>>();
    rows.iter().map(key).collect::<BTreeSet<_>>().len()
}

/// Adds to `labels` the columns that tell apart the rows of one time, wherever those columns stand.
fn add_series_labels(labels: &mut Vec<usize>, rows: &[Vec<Cell>], time: usize, value: usize) {
    let columns = rows.first().map_or(0, Vec::len);
    let texts =
        (0..columns).filter(|&place| holds(rows, place, |cell| matches!(cell, Cell::Text(_) | Cell::Boolean(_))));
    let integers = (0..value).filter(|&place| holds(rows, place, |cell| matches!(cell, Cell::Integer(_))));
    let mut key = labels.clone();
    key.push(time);
    let mut told_apart = distinct(rows, &key);
    for place in texts.chain(integers) {
        if told_apart == rows.len() {
            break;
        }
        key.push(place);
        let with_it = distinct(rows, &key);
        // A column that differs in nearly every row, such as an id, names no series.
        if with_it > told_apart && distinct(rows, &[place]) <= (rows.len() / 2).max(FEW_SERIES) {
            labels.push(place);
            told_apart = with_it;
        } else {
            key.pop();
        }
    }
}

fn chart(name: &str, rows: &[Vec<Cell>], value: usize, first_number: usize, width: usize) -> String {
    let time = (0..value).find(|&place| holds(rows, place, |cell| moment(cell).is_some()));
    let leading = if first_number == 0 && value > 0 { 1 } else { time.unwrap_or(first_number).min(first_number) };
    let mut labels: Vec<usize> = (0..leading).collect();
    if let Some(time) = time {
        add_series_labels(&mut labels, rows, time, value);
    }
    let label = |row: &[Cell]| {
        labels.iter().map(|&place| row[place].readable(decimals_for([&row[place]]))).collect::<Vec<_>>().join(" / ")
    };
    let is_drawable = |row: &&Vec<Cell>| row[value].number().is_some_and(f64::is_finite);
    let points = rows.iter().filter(is_drawable).map(|row| Point {
        label: label(row),
        at: time.map(|time| &row[time]),
        value: &row[value],
    });
    let points: Vec<Point> = points.filter(|point| point.at.is_none_or(|at| moment(at).is_some())).collect();

    let mut lines = match time {
        Some(_) if points.iter().all(|point| point.number() >= 0.0) => over_time(&points, width),
        _ => bars(&points, width),
    };
    if lines.len() > MOST_LINES {
        let hidden = lines.drain(MOST_LINES - 1..lines.len() - 1).count();
        lines.push(format!("({hidden} lines before the last are not drawn)"));
    }
    if points.len() < rows.len() {
        lines.push(format!("({} rows without a value are not drawn)", rows.len() - points.len()));
    }
    format!("{name}\n{}\n", lines.join("\n"))
}

struct Point<'a> {
    label: String,
    at: Option<&'a Cell>,
    value: &'a Cell,
}

impl Point<'_> {
    fn number(&self) -> f64 {
        self.value.number().unwrap_or_default()
    }
}

fn moment(cell: &Cell) -> Option<i64> {
    match cell {
        Cell::Instant(instant) => Some(instant.timestamp_micros()),
        Cell::Date(date) => Some(date.to_epoch_days().into()),
        Cell::TimeOfDay { ns } => Some(*ns),
        _ => None,
    }
}

fn padded(text: &str, width: usize) -> String {
    let mut text = text.to_owned();
    while text.width() > width {
        text.pop();
    }
    format!("{text}{}", " ".repeat(width - text.width()))
}

fn bars(points: &[Point], width: usize) -> Vec<String> {
    let decimals = decimals_for(points.iter().map(|point| point.value));
    let label = |point: &Point| {
        format!("{} {}", point.label, point.at.map(|at| at.readable(0)).unwrap_or_default()).trim().to_owned()
    };
    let label_width = points.iter().map(|point| label(point).width()).max().unwrap_or(0).min(width / 2);
    let value_width = points.iter().map(|point| point.value.readable(decimals).len()).max().unwrap_or(0);
    let room = width.saturating_sub(label_width + value_width + 3).max(1);
    let largest = points.iter().map(|point| point.number().abs()).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |point: &Point| {
        let eighths = (point.number().abs() / largest * room as f64 * 8.0).round() as usize;
        let drawn = if point.number() < 0.0 {
            "░".repeat(eighths.div_ceil(8))
        } else {
            "█".repeat(eighths / 8) + WIDENING[eighths % 8]
        };
        format!("{} {:>value_width$} {drawn}", padded(&label(point), label_width), point.value.readable(decimals))
    };
    points.iter().map(bar).collect()
}

/// One tall chart for a single series. Several get a line each, on its own scale, so that a large one does not flatten
/// the others. Where several moments share a column, it shows the largest, so that no peak is lost.
fn over_time(points: &[Point], width: usize) -> Vec<String> {
    let at = |point: &Point| point.at.and_then(moment).unwrap_or_default();
    let moments: Vec<i64> = points.iter().map(at).collect::<BTreeSet<_>>().into_iter().collect();
    let largest = points.iter().map(Point::number).fold(0.0, f64::max);
    let mut peaks: BTreeMap<&str, f64> = BTreeMap::new();
    for point in points {
        let peak = peaks.entry(&point.label).or_default();
        *peak = peak.max(point.number());
    }
    let peak_text = |peak: f64| Cell::Float(peak).readable(decimals_for([&Cell::Float(peak)]));
    let top = peak_text(largest);
    let peak_width = peaks.values().map(|&peak| peak_text(peak).len()).max().unwrap_or(0);
    let label_width = peaks.keys().map(|label| label.width()).max().unwrap_or(0).min(width / 3);
    let margin = if peaks.len() > 1 { label_width + 1 + peak_width } else { top.len() };
    let room = width.saturating_sub(margin + 3).max(1);
    let columns = if moments.len() <= room { moments.len() * (room / moments.len().max(1)) } else { room };

    let mut series: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for point in points {
        let place = moments.partition_point(|&moment| moment < at(point));
        let first = place * columns / moments.len();
        let heights = series.entry(&point.label).or_insert_with(|| vec![0.0; columns]);
        for height in &mut heights[first..((place + 1) * columns / moments.len()).max(first + 1)] {
            *height = height.max(point.number() / peaks[point.label.as_str()]);
        }
    }
    let band = |heights: &[f64], level: usize, levels: usize| -> String {
        heights
            .iter()
            .map(|height| RISING[((height * (levels * 8) as f64).ceil() as usize).saturating_sub(level * 8).min(8)])
            .collect()
    };
    let mut lines: Vec<String> = match series.values().next().filter(|_| series.len() == 1) {
        Some(heights) => (0..HEIGHT)
            .rev()
            .map(|level| {
                format!("{:>margin$} │{}", if level == HEIGHT - 1 { &top } else { "" }, band(heights, level, HEIGHT))
            })
            .collect(),
        None => series
            .iter()
            .map(|(&label, heights)| {
                let peak = peak_text(peaks[label]);
                format!("{} {peak:>peak_width$} │{}", padded(label, label_width), band(heights, 0, 1))
            })
            .collect(),
    };
    let end_of_axis =
        |point: Option<&Point>| point.and_then(|point| point.at).map(|at| at.readable(0)).unwrap_or_default();
    let (first, last) = (
        end_of_axis(points.iter().min_by_key(|point| at(point))),
        end_of_axis(points.iter().max_by_key(|point| at(point))),
    );
    lines.push(format!("{:>margin$} └{}", 0, "─".repeat(columns)));
    lines.push(format!("{:margin$}  {first} {last:>rest$}", "", rest = columns.saturating_sub(first.len() + 1)));
    if series.len() > 1 {
        lines.push("each line has its own scale, and the number is its peak".to_owned());
    }
    let drawn = points.iter().map(|point| (&point.label, at(point))).collect::<BTreeSet<_>>().len();
    if drawn < points.len() {
        lines.push("(where rows have the same time, the largest is drawn)".to_owned());
    }
    lines
}
