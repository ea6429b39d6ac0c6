//! The correction for throttling, and the backtest that shows how well it fits.

use capsql_kernels::replay::{
    Assumptions, Plan, Recorded, Supply, Workload, excess, full_cluster_cu, least_fitting_cu, replay, unthrottle,
};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::model::{Model, Scope};
use super::quantile;
use crate::scalar::rows::{at, doubles, integers};
use crate::scalar::{Call, refused};

/// If more of the work can't have run on the given supply, the history was recorded on another.
const MOST_EXCESS: f64 = 0.05;
/// Less is put down to rounded times.
const LEAST_EXCESS_TO_TELL: f64 = 0.005;

/// Only the tasks that change.
pub fn unthrottled_rows(_: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let recorded = model.records(Scope::Recorded)?;
    let averaged: Vec<Recorded> = recorded.iter().map(|record| Recorded { max_cores: None, ..*record }).collect();
    let workload = model.workload_of(&averaged, model.assumptions)?;
    let records = || workload.tasks.iter().map(|task| &recorded[task.record as usize]);
    let jobs: Vec<Option<u32>> = records().map(|record| record.job).collect();
    let most_cores: Vec<f64> = records().map(|record| record.max_cores.unwrap_or(f64::MAX)).collect();
    let mut changed = Vec::new();
    if let Some(supply) = recorded_supply(model, &workload, &averaged)? {
        let estimate =
            unthrottle(&workload, &supply, &jobs, &most_cores, model.statement.cancelled()).map_err(refused)?;
        for (place, record) in records().enumerate() {
            let (start_us, end_us) =
                (workload.instant_us(estimate.start[place]), workload.instant_us(estimate.end[place]));
            if start_us != record.start_us || estimate.stretch[place] > 1.0 {
                changed.push((place as u32, start_us, end_us, estimate.waited[place], estimate.stretch[place]));
            }
        }
    }
    Ok(vec![
        model.column("task_id", &workload, changed.iter().map(|task| Some(task.0)))?,
        integers(changed.iter().map(|task| task.1)),
        integers(changed.iter().map(|task| task.2)),
        doubles(changed.iter().map(|task| task.3)),
        doubles(changed.iter().map(|task| task.4)),
    ])
}

/// The supply that the history ran on: the given one, unless the load shows that a smaller one held it back.
fn recorded_supply(model: &Model, workload: &Workload, records: &[Recorded]) -> Result<Option<Supply>> {
    if workload.tasks.iter().all(|task| task.work == 0.0) {
        return Ok(None);
    }
    let given = &model.supply;
    if model.has_total {
        refuse_impossible_work(model, workload, records)?;
    }
    let is_one_pool =
        given.elastic.iter().all(|step| step.1 == 0.0) && given.plans.iter().all(|plan| plan.quotas.len() == 1);
    let full_cu = if is_one_pool || !model.has_total { full_cluster_cu(workload) } else { None };
    let Some(total_cu) = full_cu.filter(|cu| !model.has_total || cu * (1.0 + MOST_EXCESS) < given.total_cu) else {
        return Ok(model.has_total.then(|| given.clone()));
    };
    let cure = match model.has_total {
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
fn refuse_impossible_work(model: &Model, workload: &Workload, records: &[Recorded]) -> Result<()> {
    if excess(workload, &model.supply).share < LEAST_EXCESS_TO_TELL {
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
        let found = excess(&workload, &model.supply);
        let Some(task) = found.task.filter(|_| found.share >= LEAST_EXCESS_TO_TELL) else { continue };
        let (limit, cure) = match found.group {
            Some(group) => (
                format!("within the maximum of the group {}", model.groups.names[group as usize]),
                "Correct quotas and quota_projects, or pass quotas => NULL".to_owned(),
            ),
            None => (
                format!("on {} CU", model.supply.total_cu),
                format!(
                    "The history took about {:.0} CU at once. Correct current_cu, or give the elastic CU that you own as \
                     current_elastic, or the projects that ran pay-as-you-go as payg_projects",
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
    if model.has_total {
        let assumptions = Assumptions { growth: 1.0, ..model.assumptions };
        let workload = model.workload_of(&model.records(Scope::Recorded)?, assumptions)?;
        let supply = model.supply_of(model.supply.total_cu, &call.raw(1)?, 0)?;
        let replayed = replay(&workload, &supply, model.statement.cancelled(), &mut ()).map_err(refused)?;
        model.check_all_end(&workload, &replayed.end)?;
        let recorded_ends = model.tasks.integers("recorded_end_time")?;
        errors_seconds.extend(workload.tasks.iter().zip(&replayed.end).map(|(task, &end)| {
            (workload.instant_us(end) - recorded_ends.value(task.record as usize)).abs() as f64 / 1e6
        }));
    }
    Ok([0.5, 0.95].map(|share| doubles([quantile(&mut errors_seconds, share)])).to_vec())
}
