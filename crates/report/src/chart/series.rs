//! Sorts a result's rows into panels and series.

use capsql_core::error::{Result, fail};

use super::axis::{Scale, position};
use super::{Groups, MAX_PANELS, column};
use crate::options::{Options, Show};
use crate::table::{Table, heading};

/// More colours can't be told apart.
pub const MAX_SERIES: usize = 10;
const MAX_CATEGORIES: usize = 60;

/// An x and its y. A line breaks where there is none.
pub type Point = (f64, Option<f64>);

pub struct PanelData {
    pub title: String,
    /// Each of these is in order of x.
    pub series: Vec<Vec<Point>>,
    pub references: Vec<Vec<Point>>,
}

pub struct Data {
    pub x_name: String,
    pub x_scale: Scale,
    pub y_scale: Scale,
    /// If x is text, a point's x is an index into this list.
    pub categories: Vec<String>,
    pub series_names: Vec<String>,
    pub reference_names: Vec<String>,
    pub panels: Vec<PanelData>,
    pub notes: Vec<String>,
}

impl Data {
    /// Replaces each y with its logarithm to base 10.
    pub fn take_logarithms(&mut self) {
        let lists = self.panels.iter_mut().flat_map(|panel| panel.series.iter_mut().chain(&mut panel.references));
        let mut lost = 0;
        for (_, y) in lists.flatten() {
            lost += usize::from(y.is_some_and(|y| y <= 0.0));
            *y = y.filter(|y| *y > 0.0).map(f64::log10);
        }
        if lost > 0 {
            self.notes.push(format!("Values of 0 or less, which a log scale can't show: {lost}."));
        }
    }
}

struct Sample {
    panel: usize,
    series: usize,
    point: Point,
}

pub fn read(table: &Table, options: &Options) -> Result<Data> {
    let x = table.place(options.get("x").unwrap_or_default())?;
    let (ys, lines) = (amounts(table, options, "y")?, amounts(table, options, "line")?);
    let (series_column, panel_column) = (column(table, options, "series")?, column(table, options, "panel")?);
    let x_scale = Scale::of(table, x);
    if x_scale == Scale::Text && options.show != Show::Bars {
        fail!("the column {} is text, which only bars take as x. Give a number or a time", table.names[x]);
    }
    let (mut panels, mut groups, mut categories) = (Groups::default(), Groups::default(), Groups::default());
    let (mut samples, mut references, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut undrawn_rows = 0;
    for row in &table.rows {
        let at = if x_scale == Scale::Text { Some(categories.number(row, Some(x)) as f64) } else { position(&row[x]) };
        undrawn_rows += usize::from(at.is_none() || ys.iter().all(|&y| position(&row[y]).is_none()));
        let Some(at) = at else { continue };
        let (panel, group) = (panels.number(row, panel_column), groups.number(row, series_column));
        let sample = |series: usize, column: usize| Sample { panel, series, point: (at, position(&row[column])) };
        samples.extend(ys.iter().enumerate().map(|(place, &y)| sample(group * ys.len() + place, y)));
        references.extend(lines.iter().enumerate().map(|(place, &line)| sample(place, line)));
    }
    if undrawn_rows > 0 {
        notes.push(format!("Rows that lack a value, and are not drawn: {undrawn_rows}."));
    }
    panels.cut(MAX_PANELS, "panels", &mut notes);
    categories.cut(MAX_CATEGORIES, "bars", &mut notes);
    let is_drawn = |sample: &Sample| {
        sample.panel < MAX_PANELS && (x_scale != Scale::Text || sample.point.0 < MAX_CATEGORIES as f64)
    };
    samples.retain(is_drawn);
    references.retain(|sample| is_drawn(sample) && sample.point.1.is_some());

    let mut series_names = Vec::new();
    for group in &groups.names {
        series_names.extend(ys.iter().map(|&y| match series_column {
            None => heading(&table.names[y]),
            Some(_) if ys.len() == 1 => group.clone(),
            Some(_) => format!("{group}: {}", heading(&table.names[y])),
        }));
    }
    if series_names.len() > MAX_SERIES {
        notes.push(keep_largest(&mut series_names, &mut samples, matches!(options.show, Show::Bars | Show::Areas)));
    }
    let panels = panels.names.into_iter().enumerate().map(|(panel, title)| PanelData {
        title,
        series: in_series(&samples, panel, series_names.len()),
        references: in_series(&references, panel, lines.len()),
    });
    let panels: Vec<PanelData> = panels.collect();
    let is_whole = ys.iter().all(|&y| Scale::of(table, y) == Scale::Whole);
    Ok(Data {
        x_name: table.names[x].clone(),
        x_scale,
        y_scale: if is_whole { Scale::Whole } else { Scale::Number },
        categories: categories.names,
        series_names,
        reference_names: lines.iter().map(|&line| heading(&table.names[line])).collect(),
        panels,
        notes,
    })
}

fn amounts(table: &Table, options: &Options, key: &str) -> Result<Vec<usize>> {
    let places = options.list(key).into_iter().map(|name| table.place(name)).collect::<Result<Vec<_>>>()?;
    if let Some(&place) = places.iter().find(|&&place| !Scale::of(table, place).is_number()) {
        fail!("{key} must be numbers, and the column {} is not", table.names[place]);
    }
    Ok(places)
}

/// Keeps the largest series, and returns a note that says so. In a stack the others are added up as one series, so that
/// the total height stays correct.
fn keep_largest(names: &mut Vec<String>, samples: &mut Vec<Sample>, is_stacked: bool) -> String {
    let mut sizes = vec![0.0_f64; names.len()];
    for sample in samples.iter() {
        sizes[sample.series] += sample.point.1.map_or(0.0, f64::abs);
    }
    let mut kept: Vec<usize> = (0..names.len()).collect();
    kept.sort_by(|&one, &other| sizes[other].total_cmp(&sizes[one]));
    kept.truncate(MAX_SERIES - usize::from(is_stacked));
    kept.sort_unstable();
    let others = names.len() - kept.len();
    *names = kept.iter().map(|&series| names[series].clone()).collect();
    for sample in samples.iter_mut() {
        sample.series = kept.binary_search(&sample.series).unwrap_or(kept.len());
    }
    if is_stacked {
        names.push(format!("{others} others"));
        format!("The {others} smallest series are added up as one.")
    } else {
        samples.retain(|sample| sample.series < kept.len());
        format!("Only the {} largest of {} series are drawn.", kept.len(), kept.len() + others)
    }
}

fn in_series(samples: &[Sample], panel: usize, count: usize) -> Vec<Vec<Point>> {
    let mut series: Vec<Vec<Point>> = vec![Vec::new(); count];
    for sample in samples.iter().filter(|sample| sample.panel == panel) {
        series[sample.series].push(sample.point);
    }
    for points in &mut series {
        points.sort_by(|one, other| one.0.total_cmp(&other.0));
    }
    series
}
