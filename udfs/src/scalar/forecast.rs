//! The kernel of `forecast`. It takes a series a row, and gives a list of days for each.

use std::collections::HashMap;
use std::sync::Arc;

use capsql_kernels::forecast::{Forecast, Point, SpecialDays, forecast};
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::concat;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::rows::{Rows, doubles, integers, table_type, table_value};
use super::{Call, Function, Purity, Takes};

const COLUMNS: &str = "day DATE, low DOUBLE, expected DOUBLE, high DOUBLE, trend DOUBLE";
/// A century.
const MOST_DAYS: i64 = 36_525;

pub static FUNCTIONS: &[Function] = &[Function {
    syntax: "_forecast(points, first_day, days, special_days)",
    description: "The kernel of a table function.",
    takes: Takes(4, 4),
    returns: |types, zone| table_type(COLUMNS, &types[0], zone),
    purity: Purity::Effectful,
    body: |call| {
        let lists = (0..call.rows()).map(|row| table_value(COLUMNS, call, columns(call, row)?));
        Ok(concat(&lists.collect::<Result<Vec<_>>>()?.iter().map(Arc::as_ref).collect::<Vec<_>>())?)
    },
}];

fn columns(call: &Call, row: usize) -> Result<Vec<ArrayRef>> {
    let listed = |position: usize| call.raw(position).and_then(|lists| Rows::listed(&lists, row.min(lists.len() - 1)));
    let (series, special) = (listed(0)?, listed(3)?);
    let (first_day, days) = (i64::from(call.dates(1)?.value(row)), call.integers(2)?.value(row));
    if days > MOST_DAYS {
        return exec_err!("a forecast can't be for over {MOST_DAYS} days. Ask for fewer");
    }
    let known = series.integers("day")?.iter().zip(&series.doubles("value")?).collect::<Vec<_>>();
    let point = |(day, value): (Option<i64>, Option<f64>)| Some(Point { day: day? as f64, value: value? });
    let mut points: Vec<Point> = known.into_iter().filter_map(point).filter(|point| point.value.is_finite()).collect();
    points.sort_by(|one, other| one.day.total_cmp(&other.day));
    points.dedup_by_key(|point| point.day);

    let (names, mut numbers) = (special.texts("name")?, HashMap::new());
    let mut special_days = SpecialDays::new();
    for (day, name) in special.integers("day")?.iter().zip(&names).filter_map(|(day, name)| day.zip(name)) {
        let next = numbers.len() as u32;
        special_days.insert(day, *numbers.entry(name).or_insert(next));
    }
    let Forecast { days: predicted, unseen_names } = match points.is_empty() || call.integers(2)?.is_null(row) {
        true => Forecast::default(),
        false => forecast(&points, first_day..=first_day + days - 1, &special_days),
    };
    for (name, _) in numbers.iter().filter(|(_, number)| unseen_names.contains(number)) {
        call.statement().warn(format!("the history has no {name} to learn from, so it is forecast as an ordinary day"));
    }
    Ok(vec![
        integers((first_day..).take(predicted.len())),
        doubles(predicted.iter().map(|day| day.low)),
        doubles(predicted.iter().map(|day| day.expected)),
        doubles(predicted.iter().map(|day| day.high)),
        doubles(predicted.iter().map(|day| day.trend)),
    ])
}
