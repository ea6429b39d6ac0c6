//! The correction for throttling.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use capsql_kernels::replay::{
    Assumptions, Plan, Recorded, Supply, Unthrottled, Workload, excess, full_cluster_cu, least_fitting_cu, unthrottle,
};
use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::{Float64Type, Int64Type};
use datafusion::common::exec_err;
use datafusion::error::Result;
use rayon::prelude::*;

use super::model::Model;
use super::records::{GIVEN_TIMES, Scope, Times};
use crate::scalar::rows::{Rows, doubles, integers};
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

    /// The record, with no work if it started in another epoch.
    pub fn own_work(&self, record: Recorded, recorded_start_us: i64) -> Recorded {
        if self.starts_us.contains(&recorded_start_us) { record } else { Recorded { cpu_seconds: 0.0, ..record } }
    }
}

/// An epoch as it ran, with each task at its average rate.
pub struct AsRecorded<'a> {
    model: &'a Model,
    epoch: &'a Epoch,
    times: Times,
    pub workload: Workload,
    /// In the order of the workload.
    pub jobs: Vec<Option<u32>>,
    most_cores: Vec<f64>,
}

impl<'a> AsRecorded<'a> {
    /// `change` is given each row with its record.
    pub fn new(
        model: &'a Model,
        epoch: &'a Epoch,
        times: Times,
        change: impl Fn(usize, Recorded) -> Recorded + Sync,
    ) -> Result<Self> {
        let records = model.records(Scope::Recorded, times)?;
        let record_at = |row: usize| {
            let record = records.at(row);
            change(row, epoch.own_work(record, record.start_us))
        };
        let averaged = |row: usize| Recorded { max_cores: None, has_stages: false, ..record_at(row) };
        let workload = model.workload_of(&averaged, Assumptions { growth: 1.0, ..model.assumptions })?;
        let in_order = workload.tasks.par_iter().map(|task| record_at(task.record as usize));
        let (jobs, most_cores) = in_order.map(|record| (record.job, record.max_cores.unwrap_or(f64::MAX))).unzip();
        Ok(Self { model, epoch, times, workload, jobs, most_cores })
    }

    /// The estimate is in the order of the workload.
    pub fn on_ample_cu(&mut self, supply: &Supply) -> Result<Unthrottled> {
        unthrottle(&mut self.workload, supply, &self.jobs, &self.most_cores, self.model.statement.cancelled())
            .map_err(refused)
    }
}

/// Only the tasks that may change.
pub fn unthrottled_rows(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let epochs = Epoch::all(model, &Rows::listed(&call.raw(1)?, 0)?)?;
    let parts = epochs.iter().map(|epoch| corrections(model, epoch)).collect::<Result<Vec<_>>>()?;
    let whole = |column: usize| concat(&parts.iter().map(|part| part[column].as_ref()).collect::<Vec<_>>());
    let mut columns = (0..parts[0].len()).map(whole).collect::<Result<Vec<_>, _>>()?;
    columns[0] = take(&model.tasks.column("task_id")?, &columns[0], None)?;
    Ok(columns)
}

/// The first column has each task's row, in place of its id.
fn corrections(model: &Model, epoch: &Epoch) -> Result<Vec<ArrayRef>> {
    let mut recorded = AsRecorded::new(model, epoch, GIVEN_TIMES, |_, record| record)?;
    let known_supply = recorded_supply(&recorded)?;
    let is_supply_known = known_supply.is_some();
    // Recorded waits can be undone, and stages assumed, without knowing the supply.
    let estimate = recorded.on_ample_cu(&known_supply.unwrap_or_else(|| model.supply.unlimited()))?;
    let (workload, [starts, rigids]) =
        (&recorded.workload, model.tasks.cells::<Int64Type, 2>(["start_time", "rigid"])?);
    let row_of = |place: usize| workload.tasks[place].record;
    let has_stages = |place: usize| {
        let has_width = recorded.most_cores[place] != f64::MAX && rigids.at(row_of(place) as usize) != Some(1);
        estimate.assumed_width[place].is_some() || (is_supply_known && has_width)
    };
    let has_changed = |&place: &usize| {
        let start_us = starts.at(row_of(place) as usize).unwrap_or_default();
        let has_moved = workload.instant_us(estimate.start[place]) != start_us || estimate.stretch[place] > 1.0;
        epoch.starts_us.contains(&start_us) && (has_moved || has_stages(place) || workload.tasks[place].has_submit_time)
    };
    let changed: Vec<usize> = (0..workload.tasks.len()).into_par_iter().filter(has_changed).collect();
    let places = || changed.iter().copied();
    let Unthrottled { start, end, ready, waited, stretch, assumed_stretch, assumed_width } = &estimate;
    let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt32Array::from_iter_values(places().map(row_of)))];
    columns.par_extend(
        [start, end, ready]
            .into_par_iter()
            .map(|times| integers(places().map(|place| workload.instant_us(times[place])))),
    );
    columns.par_extend(
        [waited, stretch, assumed_stretch].into_par_iter().map(|amounts| doubles(places().map(|place| amounts[place]))),
    );
    let stages = rayon::join(
        || integers(places().map(|place| i64::from(has_stages(place)))),
        || doubles(places().map(|place| assumed_width[place])),
    );
    Ok([columns, vec![stages.0, stages.1]].concat())
}

/// The supply that the history ran on: the given one, unless the load shows that a smaller one held it back.
pub fn recorded_supply(recorded: &AsRecorded) -> Result<Option<Supply>> {
    let AsRecorded { model, epoch, workload, .. } = recorded;
    if workload.tasks.iter().all(|task| task.work == 0.0) {
        return Ok(None);
    }
    let given = &epoch.supply;
    let is_one_pool =
        given.elastic.iter().all(|step| step.1 == 0.0) && given.plans.iter().all(|plan| plan.quotas.len() == 1);
    let (checked, full_cu) = rayon::join(
        || if epoch.is_total_known { refuse_impossible_work(recorded) } else { Ok(()) },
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
fn refuse_impossible_work(AsRecorded { model, epoch, times, workload, .. }: &AsRecorded) -> Result<()> {
    let supply = &epoch.supply;
    let work: f64 = workload.tasks.iter().map(|task| task.work).sum();
    let least_share = LEAST_EXCESS_TO_TELL.min(LEAST_SECONDS_TO_TELL * supply.total_cu / work);
    if excess(workload, supply).share < least_share {
        return Ok(());
    }
    for (resource, column) in [("CPU", "cpu_cu_seconds"), ("memory", "memory_cu_seconds")] {
        let [amounts] = model.tasks.cells::<Float64Type, 1>([column])?;
        let alone = |row: usize, record: Recorded| Recorded {
            memory_ratio: None,
            cpu_seconds: amounts.at(row).unwrap_or(0.0).min(record.cpu_seconds),
            ..record
        };
        let workload = AsRecorded::new(model, epoch, *times, alone)?.workload;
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
        let (percent, id) = ((found.share * 100.0).max(0.1), model.id(&workload, task)?);
        let message =
            format!("{percent:.1}% of the work can't have had its {resource} {limit}, such as the task {id}. {cure}");
        if found.share > MOST_EXCESS {
            return exec_err!("{message}");
        }
        model.statement.warn(message);
    }
    Ok(())
}
