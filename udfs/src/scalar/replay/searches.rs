//! The kernels that replay many times.

use capsql_kernels::planning::{
    Bounds, ElasticRules, Late, SLOT_US, cheapest_elastic, least_capacity, rough_capacity, tune_quotas,
};
use capsql_kernels::replay::Workload;
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;
use rayon::prelude::*;

use super::model::Model;
use super::quantile;
use super::records::Scope;
use crate::scalar::rows::{Rows, at, doubles, integers, texts};
use crate::scalar::{Call, refused};

/// With fewer, a weekly peak may be missing from the history.
const ENOUGH_DAYS: usize = 7;
const MAX_TOTALS: usize = 10_000;

pub fn min_capacity(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.planned()?;
    let deadlines = model.deadlines(&workload)?;
    let days = deadlines.days;
    if days < ENOUGH_DAYS {
        model.statement.warn(format!(
            "too few days to trust: the result rests on {days}, and a weekly peak needs {ENOUGH_DAYS} to show"
        ));
    }
    let late_days_allowed = deadlines.late_days_allowed(call.doubles(1)?.value(0));
    let least = model.least_capacity(&deadlines, late_days_allowed)?;
    let total_cu = enough_cu(model, &workload, least.total_cu, least.binding)?;
    let counts = [total_cu as usize, days, days - least.late_days, deadlines.unfixable.len()];
    Ok([counts.map(|count| integers([count as i64])).to_vec(), named(model, &workload, &[least.binding])?].concat())
}

/// What is needed if the tasks of some kinds take no CU and have no deadline. NULL if no other task has one.
pub fn min_capacity_without(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (left_out, kinds) = (call.double_list(2)?, model.tasks.doubles("kind")?);
    let stays = |row: usize| at(&kinds, row).is_none_or(|kind| !left_out.contains(&kind));
    let workload = model.part(stays)?;
    let deadlines = model.deadlines_of_part(&workload, stays)?;
    if deadlines.days == 0 {
        return Ok(vec![integers([None])]);
    }
    let late_days_allowed = deadlines.late_days_allowed(call.doubles(1)?.value(0));
    let least = least_capacity(&deadlines, &model.supply, late_days_allowed).map_err(refused)?;
    Ok(vec![integers([enough_cu(model, &workload, least.total_cu, least.binding)? as i64])])
}

/// What is needed if the tasks are faster and lighter by the given shares, and if they are slower and heavier.
pub fn capacity_range(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let given = |position: usize| call.doubles(position).map(|values| values.value(0));
    let (on_time, needed_cu, speed_error, work_error) = (given(1)?, given(2)? as u64, given(3)?, given(4)?);
    let bound = |side: i32| -> Result<Option<u64>> {
        let (growth, speedup) =
            (model.assumptions.growth * (1.0 + work_error).powi(side), (1.0 + speed_error).powi(-side));
        let workload = model.planned_with(growth, speedup)?;
        let deadlines = model.bare_deadlines(&workload, Scope::Planned)?;
        rough_capacity(&deadlines, &model.supply, deadlines.late_days_allowed(on_time), needed_cu).map_err(refused)
    };
    // A task that becomes too slow for any capacity gets a later due time, which must not narrow the range.
    let scaled_cu = |side: i32| needed_cu as f64 * (1.0 + work_error).powi(side);
    let low = bound(-1)?.map(|cu| cu.min(scaled_cu(-1).ceil() as u64));
    let high = bound(1)?.map(|cu| cu.max(scaled_cu(1).floor() as u64));
    Ok([low, high].map(|cu| integers([cu.map(|cu| cu as i64)])).to_vec())
}

/// What is needed at each growth, in place of the model's.
pub fn capacity_by_growth(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (on_time, growths) = (call.doubles(1)?.value(0), call.double_list(2)?);
    let need = |&growth: &f64| -> Result<i64> {
        let workload = model.planned_with(growth, model.assumptions.speedup)?;
        let deadlines = model.deadlines(&workload)?;
        let least = least_capacity(&deadlines, &model.supply, deadlines.late_days_allowed(on_time)).map_err(refused)?;
        Ok(enough_cu(model, &workload, least.total_cu, least.binding)? as i64)
    };
    Ok(vec![doubles(growths.iter().copied()), integers(growths.iter().map(need).collect::<Result<Vec<_>>>()?)])
}

fn enough_cu(model: &Model, workload: &Workload, total_cu: Option<u64>, binding: Option<Late>) -> Result<u64> {
    let Some(total_cu) = total_cu else {
        let task = binding.map(|late| model.id(workload, late.task)).transpose()?.unwrap_or_default();
        return exec_err!("no total is enough for the task {task}: the quotas give its group no share of any");
    };
    Ok(total_cu)
}

/// The id, the day and the job's name.
pub fn named(model: &Model, workload: &Workload, late: &[Option<Late>]) -> Result<Vec<ArrayRef>> {
    let column = |name: &str| model.column(name, workload, late.iter().map(|late| Some(late.as_ref()?.task)));
    Ok(vec![column("task_id")?, integers(late.iter().map(|late| Some(late.as_ref()?.day))), column("job_name")?])
}

/// A purchase that `is_current` serves what the subscription serves today, whatever the plan moves.
pub fn try_purchases(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let purchases = Rows::listed(&call.raw(1)?, 0)?;
    let (reserved, are_current) = (purchases.doubles("reserved_cu")?, purchases.integers("is_current")?);
    let (planned, current) =
        (model.planned()?, model.moves_work()?.then(|| model.workload(Scope::Current)).transpose()?);
    let planned_deadlines = model.deadlines(&planned)?;
    let current_deadlines =
        current.as_ref().map(|current| model.bare_deadlines(current, Scope::Current)).transpose()?;
    let on_time = call.doubles(2)?.value(0);
    let trial = |row: usize| {
        let deadlines =
            current_deadlines.as_ref().filter(|_| are_current.value(row) == 1).unwrap_or(&planned_deadlines);
        let supply = model.supply_of(reserved.value(row), &purchases.column("elastic")?, row)?;
        let (verdict, waits) = deadlines.trial(&supply).map_err(refused)?;
        let is_on_time = verdict.late_days <= deadlines.late_days_allowed(on_time);
        let counts = [deadlines.days, deadlines.days - verdict.late_days, is_on_time.into()];
        Ok((counts, quantile(&waits, 0.95), verdict.worst))
    };
    let trials = (0..purchases.count()).into_par_iter().map(trial).collect::<Result<Vec<_>>>()?;
    let counts = [0, 1, 2].map(|column| integers(trials.iter().map(|trial| trial.0[column] as i64)));
    let worst: Vec<Option<Late>> = trials.iter().map(|trial| trial.2).collect();
    let waits = doubles(trials.iter().map(|trial| trial.1));
    Ok([&[purchases.column("place")?][..], &counts[..], &[waits], &named(model, &planned, &worst)?].concat())
}

pub fn capacity_curve(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let totals = call.double_list(1)?;
    if !totals.iter().all(|total| total.is_finite() && *total > 0.0) || !(1..=MAX_TOTALS).contains(&totals.len()) {
        return exec_err!("totals must list from 1 to {MAX_TOTALS} numbers above 0, as in [50, 60]");
    }
    let workload = model.planned()?;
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
    let workload = model.planned()?;
    let deadlines = model.deadlines(&workload)?;
    let late_days_allowed = deadlines.late_days_allowed(call.doubles(5)?.value(0));
    let least = model.least_capacity(&deadlines, late_days_allowed)?;
    let flat_cu = enough_cu(model, &workload, least.total_cu, least.binding)?;
    let purchase = cheapest_elastic(&deadlines, &model.supply, flat_cu, rules, late_days_allowed).map_err(refused)?;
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
    let workload = model.planned()?;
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
