//! The correction for throttling.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use capsql_kernels::replay::{
    Assumptions, Plan, Recorded, Supply, Unthrottled, Workload, excess, full_cluster_cu, least_fitting_cu, unthrottle,
};
use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::common::exec_err;
use datafusion::error::Result;
use rayon::prelude::*;

use super::model::{Model, Scope};
use crate::scalar::rows::{Rows, at, doubles, integers};
use crate::scalar::{Call, refused};

/// If more of the work can't have run on the given supply, the history was recorded on another.
const MOST_EXCESS: f64 = 0.05;
/// Less is put down to rounded times.
const LEAST_EXCESS_TO_TELL: f64 = 0.005;
/// Unless it is as much as the whole supply does in this time.
const LEAST_SECONDS_TO_TELL: f64 = 60.0;

/// A real scheduler leaves up to this share of a full cluster idle, so a load that stops there contradicts nothing.
const MOST_IDLE: f64 = 0.15;

/// A part of the history in which the reserved CU stayed the same.
pub struct Epoch {
    pub starts_us: Range<i64>,
    pub supply: Supply,
    pub is_total_known: bool,
}

impl Epoch {
    /// The first also holds for the time before it. Without a history of resizes, there is one.
    pub fn all(model: &Model, history: &Rows) -> Result<Vec<Self>> {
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

    /// `records`, with no work in those that started in another epoch, as `recorded` has it.
    pub fn own_work<'a>(&self, records: &'a [Recorded], recorded: &[Recorded]) -> Cow<'a, [Recorded]> {
        if self.starts_us == (i64::MIN..i64::MAX) {
            return Cow::Borrowed(records);
        }
        let own = |(record, recorded): (&Recorded, &Recorded)| {
            if self.starts_us.contains(&recorded.start_us) { *record } else { Recorded { cpu_seconds: 0.0, ..*record } }
        };
        records.iter().zip(recorded).map(own).collect()
    }
}

struct Correction {
    record: u32,
    /// The start, the end and the submission.
    times_us: [i64; 3],
    /// The wait, the stretch, and the part of that which is assumed.
    amounts: [f64; 3],
    has_stages: bool,
    assumed_width: Option<f64>,
}

/// Only the tasks that may change.
pub fn unthrottled_rows(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (recorded, mut all) = (model.records(Scope::Recorded)?, Vec::new());
    for epoch in Epoch::all(model, &Rows::listed(&call.raw(1)?, 0)?)? {
        all.extend(corrections(model, &epoch, &epoch.own_work(&recorded, &recorded))?);
    }
    let ids =
        take(model.tasks.column("task_id")?, &UInt32Array::from_iter_values(all.iter().map(|task| task.record)), None)?;
    let times = [0, 1, 2].map(|column| integers(all.iter().map(|task| task.times_us[column])));
    let amounts = [0, 1, 2].map(|column| doubles(all.iter().map(|task| task.amounts[column])));
    let stages = [
        integers(all.iter().map(|task| i64::from(task.has_stages))),
        doubles(all.iter().map(|task| task.assumed_width)),
    ];
    Ok([&[ids][..], &times, &amounts, &stages].concat())
}

/// The history as it ran, with each task at its average rate.
pub fn as_recorded(model: &Model, recorded: &[Recorded]) -> Result<Workload> {
    let averaged = |record: &Recorded| Recorded { max_cores: None, has_stages: false, ..*record };
    let averaged = match recorded.iter().any(|record| record.max_cores.is_some() || record.has_stages) {
        true => Cow::Owned(recorded.par_iter().map(averaged).collect()),
        false => Cow::Borrowed(recorded),
    };
    model.workload_of(&averaged, Assumptions { growth: 1.0, ..model.assumptions })
}

/// The estimate is in the order of the workload.
pub fn on_ample_cu(model: &Model, workload: &Workload, recorded: &[Recorded], supply: &Supply) -> Result<Unthrottled> {
    let records = || workload.tasks.iter().map(|task| &recorded[task.record as usize]);
    let jobs: Vec<Option<u32>> = records().map(|record| record.job).collect();
    let most_cores: Vec<f64> = records().map(|record| record.max_cores.unwrap_or(f64::MAX)).collect();
    unthrottle(workload, supply, &jobs, &most_cores, model.statement.cancelled()).map_err(refused)
}

fn corrections(model: &Model, epoch: &Epoch, recorded: &[Recorded]) -> Result<Vec<Correction>> {
    let workload = as_recorded(model, recorded)?;
    let known_supply = recorded_supply(model, epoch, &workload, recorded)?;
    let is_supply_known = known_supply.is_some();
    // Recorded waits can be undone, and stages assumed, without knowing the supply.
    let estimate = on_ample_cu(model, &workload, recorded, &known_supply.unwrap_or_else(|| model.supply.unlimited()))?;
    let records = || workload.tasks.iter().map(|task| &recorded[task.record as usize]);
    let correction = |(place, record): (usize, &Recorded)| {
        let times_us = [&estimate.start, &estimate.end, &estimate.ready].map(|times| workload.instant_us(times[place]));
        let amounts = [&estimate.waited, &estimate.stretch, &estimate.assumed_stretch].map(|amounts| amounts[place]);
        let has_stages = estimate.assumed_width[place].is_some()
            || (is_supply_known && record.max_cores.is_some() && !record.is_rigid);
        let has_changed =
            times_us[0] != record.start_us || amounts[1] > 1.0 || has_stages || workload.tasks[place].has_submit_time;
        let is_own = epoch.starts_us.contains(&record.start_us);
        (is_own && has_changed).then_some(Correction {
            record: workload.tasks[place].record,
            times_us,
            amounts,
            has_stages,
            assumed_width: estimate.assumed_width[place],
        })
    };
    Ok(records().enumerate().filter_map(correction).collect())
}

/// The supply that the history ran on: the given one, unless the load shows that a smaller one held it back.
pub fn recorded_supply(
    model: &Model,
    epoch: &Epoch,
    workload: &Workload,
    records: &[Recorded],
) -> Result<Option<Supply>> {
    if workload.tasks.iter().all(|task| task.work == 0.0) {
        return Ok(None);
    }
    let given = &epoch.supply;
    let is_one_pool =
        given.elastic.iter().all(|step| step.1 == 0.0) && given.plans.iter().all(|plan| plan.quotas.len() == 1);
    let (checked, full_cu) = rayon::join(
        || if epoch.is_total_known { refuse_impossible_work(model, given, workload, records) } else { Ok(()) },
        || if is_one_pool || !epoch.is_total_known { full_cluster_cu(workload) } else { None },
    );
    checked?;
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
    let work: f64 = workload.tasks.iter().map(|task| task.work).sum();
    let least_share = LEAST_EXCESS_TO_TELL.min(LEAST_SECONDS_TO_TELL * supply.total_cu / work);
    if excess(workload, supply).share < least_share {
        return Ok(());
    }
    for (resource, column) in [("CPU", "cpu_cu_seconds"), ("memory", "memory_cu_seconds")] {
        let amounts = model.tasks.doubles(column)?;
        let alone = |(row, record): (usize, &Recorded)| Recorded {
            memory_ratio: None,
            cpu_seconds: at(&amounts, row).unwrap_or(0.0).min(record.cpu_seconds),
            ..*record
        };
        let workload = as_recorded(model, &records.iter().enumerate().map(alone).collect::<Vec<_>>())?;
        let found = excess(&workload, supply);
        let Some(task) = found.task.filter(|_| found.share >= least_share) else { continue };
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
        let (percent, id) = ((found.share * 100.0).max(0.1), model.id(&workload, task));
        let message =
            format!("{percent:.1}% of the work can't have had its {resource} {limit}, such as the task {id}. {cure}");
        if found.share > MOST_EXCESS {
            return exec_err!("{message}");
        }
        model.statement.warn(message);
    }
    Ok(())
}
