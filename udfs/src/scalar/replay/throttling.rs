//! The correction for throttling, and the backtest that shows how well it fits.

use std::collections::BTreeMap;
use std::ops::Range;

use capsql_kernels::replay::{
    Assumptions, Plan, Recorded, Supply, Workload, excess, full_cluster_cu, least_fitting_cu, replay, unthrottle,
};
use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::model::{Model, Scope};
use super::quantile;
use crate::scalar::rows::{Rows, at, doubles, integers};
use crate::scalar::{Call, refused};

/// If more of the work can't have run on the given supply, the history was recorded on another.
const MOST_EXCESS: f64 = 0.05;
/// Less is put down to rounded times.
const LEAST_EXCESS_TO_TELL: f64 = 0.005;

/// A real scheduler leaves up to this share of a full cluster idle, so a load that stops there contradicts nothing.
const MOST_IDLE: f64 = 0.15;

/// A part of the history in which the reserved CU stayed the same.
struct Epoch {
    starts_us: Range<i64>,
    supply: Supply,
    is_total_known: bool,
}

impl Epoch {
    /// The first also holds for the time before it. Without a history of resizes, there is one.
    fn all(model: &Model, history: &Rows) -> Result<Vec<Self>> {
        let mut totals = BTreeMap::new();
        for (from_us, cu) in history.integers("from_time")?.iter().zip(&history.doubles("cu")?) {
            let Some((from_us, cu)) = from_us.zip(cu.filter(|cu| cu.is_finite() && *cu > 0.0)) else {
                return exec_err!("each row of capacity_history needs a from_time, and a cu above 0");
            };
            if totals.insert(from_us, cu).is_some_and(|other| other != cu) {
                return exec_err!("capacity_history has two rows with one from_time. Remove one");
            }
        }
        if totals.is_empty() {
            return Ok(vec![Self {
                starts_us: i64::MIN..i64::MAX,
                supply: model.supply.clone(),
                is_total_known: model.has_total,
            }]);
        }
        let bounds_us: Vec<i64> =
            [i64::MIN].into_iter().chain(totals.keys().skip(1).copied()).chain([i64::MAX]).collect();
        let epoch = |(bounds_us, cu): (&[i64], &f64)| Self {
            starts_us: bounds_us[0]..bounds_us[1],
            supply: model.supply.scaled_to(*cu),
            is_total_known: true,
        };
        Ok(bounds_us.windows(2).zip(totals.values()).map(epoch).collect())
    }

    /// The records, with no work in those that started in another epoch.
    fn own_work(&self, records: &[Recorded]) -> Vec<Recorded> {
        let own = |record: &Recorded| {
            if self.starts_us.contains(&record.start_us) { *record } else { Recorded { cpu_seconds: 0.0, ..*record } }
        };
        records.iter().map(own).collect()
    }
}

struct Correction {
    record: u32,
    /// The start, the end and the submission.
    times_us: [i64; 3],
    /// The wait, the stretch, and the part of that which is assumed.
    amounts: [f64; 3],
    has_stages: bool,
}

/// Only the tasks that may change.
pub fn unthrottled_rows(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (recorded, mut all) = (model.records(Scope::Recorded)?, Vec::new());
    for epoch in Epoch::all(model, &Rows::listed(&call.raw(1)?, 0)?)? {
        all.extend(corrections(model, &epoch, &epoch.own_work(&recorded))?);
    }
    let ids =
        take(model.tasks.column("task_id")?, &UInt32Array::from_iter_values(all.iter().map(|task| task.record)), None)?;
    let times = [0, 1, 2].map(|column| integers(all.iter().map(|task| task.times_us[column])));
    let amounts = [0, 1, 2].map(|column| doubles(all.iter().map(|task| task.amounts[column])));
    Ok([&[ids][..], &times, &amounts, &[integers(all.iter().map(|task| i64::from(task.has_stages)))]].concat())
}

fn corrections(model: &Model, epoch: &Epoch, recorded: &[Recorded]) -> Result<Vec<Correction>> {
    let averaged: Vec<Recorded> = recorded.iter().map(|record| Recorded { max_cores: None, ..*record }).collect();
    let workload = model.workload_of(&averaged, model.assumptions)?;
    let records = || workload.tasks.iter().map(|task| &recorded[task.record as usize]);
    let jobs: Vec<Option<u32>> = records().map(|record| record.job).collect();
    let most_cores: Vec<f64> = records().map(|record| record.max_cores.unwrap_or(f64::MAX)).collect();
    let known_supply = recorded_supply(model, epoch, &workload, &averaged)?;
    let is_supply_known = known_supply.is_some();
    // Recorded waits can be undone without knowing what caused them.
    let has_waits = workload.tasks.iter().any(|task| task.has_submit_time);
    let Some(supply) = known_supply.or_else(|| has_waits.then(|| model.supply.unlimited())) else {
        return Ok(Vec::new());
    };
    let estimate = unthrottle(&workload, &supply, &jobs, &most_cores, model.statement.cancelled()).map_err(refused)?;
    let correction = |(place, record): (usize, &Recorded)| {
        let times_us = [&estimate.start, &estimate.end, &estimate.ready].map(|times| workload.instant_us(times[place]));
        let amounts = [&estimate.waited, &estimate.stretch, &estimate.assumed_stretch].map(|amounts| amounts[place]);
        let has_stages = is_supply_known && record.max_cores.is_some() && !record.is_rigid;
        let has_changed =
            times_us[0] != record.start_us || amounts[1] > 1.0 || has_stages || workload.tasks[place].has_submit_time;
        let is_own = epoch.starts_us.contains(&record.start_us);
        (is_own && has_changed).then_some(Correction {
            record: workload.tasks[place].record,
            times_us,
            amounts,
            has_stages,
        })
    };
    Ok(records().enumerate().filter_map(correction).collect())
}

/// The supply that the history ran on: the given one, unless the load shows that a smaller one held it back.
fn recorded_supply(model: &Model, epoch: &Epoch, workload: &Workload, records: &[Recorded]) -> Result<Option<Supply>> {
    if workload.tasks.iter().all(|task| task.work == 0.0) {
        return Ok(None);
    }
    let given = &epoch.supply;
    if epoch.is_total_known {
        refuse_impossible_work(model, given, workload, records)?;
    }
    let is_one_pool =
        given.elastic.iter().all(|step| step.1 == 0.0) && given.plans.iter().all(|plan| plan.quotas.len() == 1);
    let full_cu = if is_one_pool || !epoch.is_total_known { full_cluster_cu(workload) } else { None };
    let Some(total_cu) = full_cu.filter(|cu| !epoch.is_total_known || *cu < given.total_cu * (1.0 - MOST_IDLE)) else {
        return Ok(epoch.is_total_known.then(|| given.clone()));
    };
    let cure = match epoch.is_total_known {
        true => {
            format!("although current_cu is {}. Check current_cu, and give any quotas that limit it", given.total_cu)
        }
        false => "so the cluster was full. Give current_cu, and any quotas, for a closer correction".to_owned(),
    };
    let total_cu = total_cu.round().max(1.0);
    model
        .statement
        .warn(format!("the history is corrected for throttling on {total_cu} CU: the load stops there, {cure}"));
    let plans = vec![Plan::pooled(given.plans[0].routes.len(), given.plans[0].quotas[0].policy)];
    Ok(Some(Supply { total_cu, plans, elastic: Vec::new(), ..given.clone() }))
}

/// CPU and memory are tested apart, as a lean task and a hungry one may have shared their CU.
fn refuse_impossible_work(model: &Model, supply: &Supply, workload: &Workload, records: &[Recorded]) -> Result<()> {
    if excess(workload, supply).share < LEAST_EXCESS_TO_TELL {
        return Ok(());
    }
    for (resource, column) in [("CPU", "cpu_seconds"), ("memory", "memory_cu_seconds")] {
        let amounts = model.tasks.doubles(column)?;
        let alone = |(row, record): (usize, &Recorded)| Recorded {
            cpu_seconds: at(&amounts, row).unwrap_or(0.0).min(record.cpu_seconds),
            ..*record
        };
        let workload =
            model.workload_of(&records.iter().enumerate().map(alone).collect::<Vec<_>>(), model.assumptions)?;
        let found = excess(&workload, supply);
        let Some(task) = found.task.filter(|_| found.share >= LEAST_EXCESS_TO_TELL) else { continue };
        let (limit, cure) = match found.group {
            Some(group) => (
                format!("within the maximum of the group {}", model.groups.names[group as usize]),
                "Correct quotas and quota_projects, or pass quotas => NULL".to_owned(),
            ),
            None => (
                format!("on {} CU", supply.total_cu),
                format!(
                    "The history took about {:.0} CU at once. Correct current_cu, or give the elastic CU that you own as \
                     current_elastic, or the projects that ran pay-as-you-go as payg_projects. If you resized, \
                     give capacity_history",
                    least_fitting_cu(&workload)
                ),
            ),
        };
        let (percent, id) = (found.share * 100.0, model.id(&workload, task));
        let message =
            format!("{percent:.1}% of the work can't have had its {resource} {limit}, such as the task {id}. {cure}");
        if found.share > MOST_EXCESS {
            return exec_err!("{message}");
        }
        model.statement.warn(message);
    }
    Ok(())
}

/// How far from their recorded ends a replay on the supply of the time puts the tasks, with all that ran and no growth.
pub fn backtest(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let mut errors_seconds = Vec::new();
    let (recorded, recorded_ends) = (model.records(Scope::Recorded)?, model.tasks.integers("recorded_end_time")?);
    for epoch in Epoch::all(model, &Rows::listed(&call.raw(2)?, 0)?)?.iter().filter(|epoch| epoch.is_total_known) {
        let workload =
            model.workload_of(&epoch.own_work(&recorded), Assumptions { growth: 1.0, ..model.assumptions })?;
        let supply = model.supply_of(epoch.supply.total_cu, &call.raw(1)?, 0)?;
        let replayed = replay(&workload, &supply, model.statement.cancelled(), &mut ()).map_err(refused)?;
        model.check_all_end(&workload, &replayed.end)?;
        let rows = workload.tasks.iter().map(|task| task.record as usize).zip(&replayed.end);
        let own_rows = rows.filter(|(row, _)| epoch.starts_us.contains(&recorded[*row].start_us));
        errors_seconds.extend(
            own_rows.map(|(row, &end)| (workload.instant_us(end) - recorded_ends.value(row)).abs() as f64 / 1e6),
        );
    }
    Ok([0.5, 0.95].map(|share| doubles([quantile(&mut errors_seconds, share)])).to_vec())
}
