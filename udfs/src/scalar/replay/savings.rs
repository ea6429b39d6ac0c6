//! The kernels that find what sets a purchase, and what would lower it.

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::planning::{
    Baseline, Change, Deadlines, Effect, ElasticRules, Found, Offer, Purchase, Scenario, find_savings, pressure,
};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::HashMap;
use datafusion::error::Result;

use super::groups::elastic_schedule;
use super::model::Model;
use super::records::{GIVEN_TIMES, Scope, promises};
use crate::scalar::rows::{Rows, at, doubles, integers};
use crate::scalar::{Call, refused};

/// For each share of the least total, a row for each task that goes short on it or that takes the CU meanwhile. A share of 1 is
/// one CU fewer.
pub fn pressures(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.planned()?;
    let deadlines = model.deadlines(&workload)?;
    let late_days_allowed = deadlines.late_days_allowed(call.doubles(1)?.value(0));
    let needed_cu = match at(&call.integers(3)?, 0) {
        Some(known_cu) => Some(known_cu as u64),
        None => model.least_capacity(&deadlines, late_days_allowed)?.total_cu,
    };
    let mut found = Vec::new();
    for (share, needed_cu) in call.double_list(2)?.into_iter().filter_map(|share| Some((share, needed_cu? as f64))) {
        let supply = model.supply.scaled_to((share * needed_cu).floor().min(needed_cu - 1.0).max(needed_cu / 4.0));
        let tasks = (0..).zip(pressure(&deadlines, &supply).map_err(refused)?);
        found.extend(tasks.filter(|(_, it)| it.is_starved || it.cu_seconds > 0.0).map(|(task, it)| (share, task, it)));
    }
    Ok(vec![
        doubles(found.iter().map(|row| row.0)),
        model.column("kind", &workload, found.iter().map(|row| Some(row.1)))?,
        integers(found.iter().map(|row| i64::from(row.2.is_starved))),
        doubles(found.iter().map(|row| row.2.cu_seconds)),
    ])
}

/// A row for each change that saves, and one for each change of the best set.
pub fn try_changes(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (listed, terms) = (Rows::listed(&call.raw(1)?, 0)?, Rows::of(&call.raw(2)?)?);
    let whole = |name: &str| terms.double(name).map(|cu| cu.unwrap_or(0.0).ceil() as u64);
    let offer = Offer {
        rules: ElasticRules {
            least_reserved_cu: whole("least_cu")?.max(1),
            step_cu: whole("elastic_step_cu")?,
            most_elastic_cu: whole("most_elastic_cu")?,
            daily_hour_price: terms.double("price_ratio")?.unwrap_or(0.0),
        },
        reserved_step_cu: whole("step_cu")?.max(1),
        on_time: terms.double("on_time")?.unwrap_or(1.0),
    };
    let weights = model.tasks.doubles("recorded_priority_weight")?;
    let (workload, records) = (model.planned()?, model.records(Scope::Planned, GIVEN_TIMES)?);
    let scenario = Scenario {
        tasks: model.tasks.count(),
        record_at: &|row| records.at(row),
        promise_at: &promises(&model.tasks, Scope::Planned)?,
        supply: model.supply.clone(),
        priority_weights: &weights.iter().map(|weight| weight.unwrap_or(1.0)).collect::<Vec<_>>(),
        edges: &model.edges,
        assumptions: model.assumptions,
        max_delay_seconds: model.max_delay_seconds,
        cancelled: model.statement.cancelled(),
    };
    let periods = elastic_schedule(&Rows::listed(&call.raw(3)?, 0)?)?;
    let with_elastic = terms.double("reserved_cu")?.map(|cu| Purchase::scheduled(cu as u64, &periods));
    let planned = Found { needed_cu: whole("needed_cu")?, with_elastic };
    let deadlines = Deadlines::of(&workload, scenario.promise_at, scenario.max_delay_seconds, scenario.cancelled);
    let baseline = Baseline::new(&scenario, &deadlines, planned, offer).map_err(refused)?;
    drop(deadlines);
    drop(workload);
    let savings = find_savings(&scenario, baseline, &changes(&listed, model)?, offer).map_err(refused)?;
    let members = || savings.iter().flat_map(|saving| saving.changes.iter().map(move |change| (saving, *change)));
    Ok(vec![
        take(&listed.column("change")?, &integers(members().map(|(_, change)| change as i64)), None)?,
        integers(members().map(|(saving, _)| i64::from(saving.changes.len() > 1))),
        doubles(members().map(|(saving, _)| saving.priced.needed_cu as f64)),
        doubles(members().map(|(saving, _)| saving.priced.purchase.reserved_cu as f64)),
        doubles(members().map(|(saving, _)| saving.priced.purchase.elastic_cu_hours())),
    ])
}

fn changes(listed: &Rows, model: &Model) -> Result<Vec<Change>> {
    let mut records_by_kind: HashMap<i64, Vec<u32>> = HashMap::new();
    for (record, kind) in (0..).zip(&model.tasks.integers("kind")?).filter_map(|(record, kind)| Some((record, kind?))) {
        records_by_kind.entry(kind).or_default().push(record);
    }
    let kinds = cast(&listed.column("kinds")?, &DataType::new_list(DataType::Int64, true))?;
    let change = |row: usize| {
        let number = |name: &str| listed.doubles(name).map(|values| at(&values, row));
        let length_us = |name: &str| number(name).map(|seconds| Some((seconds? * SECOND_US as f64).round() as i64));
        let kinds = kinds.as_list::<i32>().value(row);
        let records = kinds.as_primitive::<Int64Type>().iter().filter_map(|kind| records_by_kind.get(&kind?));
        Ok(Change {
            records: records.flatten().copied().collect(),
            effect: Effect {
                work_factor: number("work_factor")?,
                start_later_us: length_us("start_later_seconds")?.unwrap_or(0),
                due_later_us: length_us("due_later_seconds")?.unwrap_or(0),
                max_delay_us: length_us("max_delay_seconds")?,
                goes_first: number("goes_first")? == Some(1.0),
                own_group_share: number("own_group_share")?,
            },
            added_price: number("added_price")?.unwrap_or(0.0),
            may_combine: number("may_combine")? == Some(1.0),
        })
    };
    (0..listed.count()).map(change).collect()
}
