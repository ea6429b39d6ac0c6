//! The kernels that bill a replay as an autoscaler would.

use std::collections::BTreeMap;

use capsql_kernels::autoscaler::{Autoscaler, Metered, Rules};
use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::planning::least_capacity;
use capsql_kernels::replay::{Replayed, Supply, Workload, replay};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::take;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::model::Model;
use super::quantile;
use super::searches::named;
use crate::scalar::rows::{Rows, at, doubles, integers};
use crate::scalar::{Call, refused};

fn rules_of(options: &Rows, row: usize) -> Result<Rules> {
    let given = |name: &str| options.doubles(name).map(|values| at(&values, row).unwrap_or(0.0));
    let (step_cu, period_seconds) = (given("step_cu")?, given("period_seconds")?);
    if step_cu <= 0.0 || period_seconds < 1.0 {
        return exec_err!("an autoscaler needs a step above 0, and a period of a second or more");
    }
    let hold_periods = (given("hold_seconds")? / period_seconds).ceil() as i64;
    Ok(Rules { step_cu, period_us: period_seconds as i64 * SECOND_US, hold_periods })
}

fn metered(model: &Model, workload: &Workload, supply: &Supply, rules: Rules) -> Result<(Replayed, Vec<(i64, f64)>)> {
    let mut meter = Metered { workload, autoscaler: Autoscaler::new(rules) };
    let replayed = replay(workload, supply, model.statement.cancelled(), &mut meter).map_err(refused)?;
    Ok((replayed, meter.autoscaler.levels()))
}

/// Each change of the billed level, on the model's total.
pub fn billed_levels(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.planned()?;
    let (replayed, levels) = metered(model, &workload, &model.supply, rules_of(&Rows::of(&call.raw(1)?)?, 0)?)?;
    model.check_all_end(&workload, &replayed.end)?;
    Ok(vec![integers(levels.iter().map(|level| level.0)), doubles(levels.iter().map(|level| level.1))])
}

/// For each option and each level above 0, how long that level is billed.
///
/// An option serves the tasks whose kind is at least its `least_kind`, on its `max_cu`. Without that, it gets the least whole
/// steps that are on time, times its `max_factor`.
pub fn try_autoscaling(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (options, on_time) = (Rows::listed(&call.raw(1)?, 0)?, call.doubles(2)?.value(0));
    let (maximums, factors) = (options.doubles("max_cu")?, options.doubles("max_factor")?);
    let mut rows_by_kind: BTreeMap<Option<i64>, Vec<usize>> = BTreeMap::new();
    for (row, least_kind) in options.integers("least_kind")?.iter().enumerate() {
        rows_by_kind.entry(least_kind).or_default().push(row);
    }
    let (mut trials, mut worst, mut billed) = (Vec::new(), Vec::new(), Vec::new());
    let kinds = model.tasks.integers("kind")?;
    for (least_kind, rows) in rows_by_kind {
        let stays = |record: usize| at(&kinds, record) >= least_kind;
        let workload = model.part(stays)?;
        let deadlines = model.deadlines_of_part(&workload, stays)?;
        let late_days_allowed = deadlines.late_days_allowed(on_time);
        let needed_cu = match rows.iter().any(|&row| at(&maximums, row).is_none()) {
            true => least_capacity(&deadlines, &model.supply, late_days_allowed).map_err(refused)?.total_cu,
            false => None,
        };
        for row in rows {
            let rules = rules_of(&options, row)?;
            let searched = needed_cu.map(|cu| cu as f64 * at(&factors, row).unwrap_or(1.0));
            let searched = searched.map(|cu| (cu / rules.step_cu).ceil() * rules.step_cu);
            let Some(max_cu) = at(&maximums, row).or(searched) else { continue };
            let (replayed, levels) = metered(model, &workload, &model.supply.scaled_to(max_cu), rules)?;
            let mut seconds_by_steps: BTreeMap<u64, f64> = BTreeMap::new();
            for pair in levels.windows(2).filter(|pair| pair[0].1 > 0.0) {
                let seconds = seconds_by_steps.entry((pair[0].1 / rules.step_cu).round() as u64).or_default();
                *seconds += (pair[1].0 - pair[0].0) as f64 / SECOND_US as f64;
            }
            let trial = trials.len() as i64;
            billed.extend(
                seconds_by_steps.into_iter().map(|(steps, seconds)| (trial, steps as f64 * rules.step_cu, seconds)),
            );
            let verdict = deadlines.verdict(&replayed);
            let is_on_time = verdict.late_days <= late_days_allowed && replayed.end.iter().all(|end| end.is_finite());
            let counts = [row, deadlines.days, deadlines.days - verdict.late_days, is_on_time.into()];
            let wait_seconds = quantile(&deadlines.pooled_waits(&replayed), 0.95);
            trials.push((counts, [Some(max_cu), needed_cu.map(|cu| cu as f64), wait_seconds]));
            worst.push(verdict.worst);
        }
    }
    let [rows, counts @ ..] = [0, 1, 2, 3].map(|column| integers(trials.iter().map(|trial| trial.0[column] as i64)));
    let figures = [0, 1, 2].map(|column| doubles(trials.iter().map(|trial| trial.1[column])));
    // Every workload has its tasks in the same order.
    let late = named(model, &*model.planned()?, &worst)?;
    let of_trials = [&[take(&options.column("option")?, &rows, None)?][..], &counts, &figures, &late].concat();
    let trial_of_row = integers(billed.iter().map(|level| level.0));
    let mut columns =
        of_trials.iter().map(|column| take(column, &trial_of_row, None)).collect::<Result<Vec<_>, _>>()?;
    columns.extend([doubles(billed.iter().map(|level| level.1)), doubles(billed.iter().map(|level| level.2))]);
    Ok(columns)
}
