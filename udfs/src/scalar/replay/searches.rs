//! The kernels that replay many times.

use capsql_kernels::planning::{Bounds, ElasticRules, SLOT_US, cheapest_elastic, least_capacity, tune_quotas};
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::model::Model;
use crate::scalar::rows::{doubles, integers, texts};
use crate::scalar::{Call, refused};
use crate::values::ValueType;

/// With fewer, a weekly peak may be missing from the history.
const ENOUGH_DAYS: usize = 7;
const MAX_TOTALS: usize = 10_000;

pub fn min_capacity(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.workload()?;
    let deadlines = model.deadlines(&workload)?;
    let days = deadlines.days;
    if days < ENOUGH_DAYS {
        model.statement.warn(format!(
            "too few days to trust: the result rests on {days}, and a weekly peak needs {ENOUGH_DAYS} to show"
        ));
    }
    let days_needed = (call.doubles(1)?.value(0) * days as f64 - 1e-9).ceil() as usize;
    let (mut total_cu, mut late_days, mut binding_task) = (None, 0, None);
    if deadlines.can_bind() {
        let least = least_capacity(&deadlines, &model.supply, days - days_needed.clamp(1, days)).map_err(refused)?;
        binding_task = least.binding_task.map(|task| model.id(&workload, task));
        let Some(found_cu) = least.total_cu else {
            let task = binding_task.unwrap_or_default();
            return exec_err!("no total is enough for the task {task}: the quotas give its group no share of any");
        };
        (total_cu, late_days) = (Some(found_cu as i64), least.late_days);
    }
    let counts = [days, days - late_days, deadlines.unfixable.len()].map(|count| integers([count as i64]));
    Ok([&[integers([total_cu])], &counts[..], &[texts([binding_task])]].concat())
}

pub fn capacity_curve(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let listed = call.column(1, &ValueType::List(Box::new(ValueType::Double)))?;
    let listed = listed.as_list::<i32>().value(0);
    let totals: Vec<f64> = listed
        .as_primitive::<Float64Type>()
        .iter()
        .flatten()
        .filter(|total| total.is_finite() && *total > 0.0)
        .collect();
    if totals.len() < listed.len() || !(1..=MAX_TOTALS).contains(&totals.len()) {
        return exec_err!("totals must list from 1 to {MAX_TOTALS} numbers above 0, as in [50, 60]");
    }
    let workload = model.workload()?;
    let deadlines = model.deadlines(&workload)?;
    let points = deadlines.curve(&model.supply, &totals).map_err(refused)?;
    let for_each = |count: usize| integers(totals.iter().map(|_| count as i64));
    Ok(vec![
        doubles(totals.iter().copied()),
        for_each(deadlines.days),
        integers(points.iter().map(|(verdict, _)| (deadlines.days - verdict.late_days) as i64)),
        integers(points.iter().map(|(verdict, _)| verdict.late_tasks as i64)),
        doubles(points.iter().map(|(verdict, _)| (verdict.worst_late_seconds * 1e6).round() / 1e6)),
        doubles(points.iter().map(|(_, utilization)| *utilization)),
        for_each(deadlines.unfixable.len()),
    ])
}

pub fn elastic_schedule(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let whole = |position: usize| call.integers(position).map(|values| values.value(0).max(1) as u64);
    let rules = ElasticRules {
        least_reserved_cu: whole(1)?,
        step_cu: whole(2)?,
        most_elastic_cu: whole(3)?,
        daily_hour_price: call.doubles(4)?.value(0),
    };
    let workload = model.workload()?;
    let deadlines = model.deadlines(&workload)?;
    let least = least_capacity(&deadlines, &model.supply, 0).map_err(refused)?;
    let Some(flat_cu) = least.total_cu.filter(|_| deadlines.can_bind()) else {
        return exec_err!("no capacity can meet these deadlines. Widen the window, or look at min_capacity");
    };
    let purchase = cheapest_elastic(&deadlines, &model.supply, flat_cu, rules).map_err(refused)?;
    let periods: Vec<&[u64]> = purchase.elastic_cu.chunk_by(u64::eq).collect();
    let starts_ns = periods
        .iter()
        .scan(0, |slot, period| Some(std::mem::replace(slot, *slot + period.len() as i64) * SLOT_US * 1000));
    Ok(vec![
        integers(starts_ns),
        integers(periods.iter().map(|period| period[0] as i64)),
        doubles(periods.iter().map(|period| period.len() as f64 / 2.0)),
        integers(periods.iter().map(|_| purchase.reserved_cu as i64)),
    ])
}

pub fn tuned_quotas(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let cu = |position: usize| call.doubles(position).map(|values| values.value(0));
    let bounds = Bounds { least_min_cu: cu(1)?, most_min_cu: cu(2)?, least_max_cu: cu(3)? };
    let workload = model.workload()?;
    let (quotas, before, after) = tune_quotas(&model.deadlines(&workload)?, &model.supply, bounds).map_err(refused)?;
    // The default group is both group 0 and a listed one.
    let listed = || {
        model
            .groups
            .names
            .iter()
            .zip(&model.supply.plans[0].routes)
            .skip(1)
            .map(|(name, place)| (name, &quotas[*place as usize]))
    };
    Ok(vec![
        texts(listed().map(|(name, _)| name.as_str())),
        integers(listed().map(|(_, quota)| quota.min_cu as i64)),
        integers(listed().map(|(_, quota)| quota.max_cu as i64)),
        integers(listed().map(|_| before.late_tasks as i64)),
        integers(listed().map(|_| after.late_tasks as i64)),
    ])
}
