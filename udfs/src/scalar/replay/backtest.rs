//! Predicts the last third of a history's days from the days before, on the supply of the time and with all that ran.
//!
//! A later task brings its work, its parents and its arrival. Its speed and the scheduler's lag come from the earlier days.

use std::collections::BTreeSet;

use capsql_kernels::replay::{Assumptions, JobSpeeds, Recorded, Sample, Supply, Timetable, Workload};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Float64Type, Int64Type};
use datafusion::error::Result;
use rayon::prelude::*;

use super::model::Model;
use super::quantile;
use super::records::{GIVEN_TIMES, RECORDED_TIMES, Scope};
use super::throttling::{AsRecorded, Epoch, recorded_supply};
use crate::scalar::rows::{Cells, Rows, doubles, integers, texts};
use crate::scalar::{Call, refused};

/// An end is far off if it is off by more than this, and by more than the task's time from submission to end.
const FAR_SECONDS: f64 = 1800.0;

/// Rows, each with its replayed end less its recorded one.
type Errors = Vec<(usize, f64)>;

pub fn backtest(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (later_days, is_later) = later_days(model)?;
    let (mut epochs, mut samples) = (Vec::new(), Vec::new());
    for mut epoch in
        Epoch::all(model, &Rows::listed(&call.raw(2)?, 0)?)?.into_iter().filter(|epoch| epoch.is_total_known)
    {
        epoch.supply = model.supply_of(epoch.supply.total_cu, &call.raw(1)?, 0)?;
        let Some(supply) = recorded_supply(&AsRecorded::new(model, &epoch, RECORDED_TIMES, |_, record| record)?)?
        else {
            continue;
        };
        samples.extend(earlier_samples(model, &epoch, &supply, &is_later)?);
        epochs.push((epoch, supply));
    }
    let speeds = JobSpeeds::fitted(&std::mem::take(&mut samples));
    let history = History {
        model,
        times: model.tasks.cells(RECORDED_TIMES)?,
        works: model.tasks.cells([Scope::Recorded.column()])?,
    };
    let predicted =
        |row: usize| speeds.seconds(model.keys.jobs[row]?, Some(history.work(row)).filter(|work| *work > 0.0)?);
    let (mut own_errors, mut errors) = (Errors::new(), Errors::new());
    for (epoch, supply) in &epochs {
        let mut workload = history.on_ample_cu(epoch)?;
        own_errors.extend(history.errors(&workload, epoch, supply)?);
        // A task whose job has no earlier run keeps its recorded average rate.
        let seconds =
            |row: usize| is_later[row].then(|| predicted(row).unwrap_or(history.recorded_seconds(row).max(1.0)));
        workload.retime(&workload.tasks.par_iter().map(|task| seconds(task.record as usize)).collect::<Vec<_>>());
        errors.extend(history.errors(&workload, epoch, supply)?.into_iter().filter(|(row, _)| is_later[*row]));
    }
    // Those tasks are judged only if there are no others.
    let is_predicted = |row: usize| predicted(row).is_some();
    let has_predictions = errors.iter().any(|(row, _)| is_predicted(*row));
    let judged = errors.into_par_iter().filter(|(row, _)| !has_predictions || is_predicted(*row));
    let errors_seconds: Vec<f64> = judged.map(|(_, seconds)| seconds.abs()).collect();
    let [median, p95] = [0.5, 0.95].map(|share| doubles([quantile(&errors_seconds, share)]));
    let counts = [later_days as i64, has_predictions.into()].map(|count| integers([count]));
    Ok([&[median, p95][..], &counts, &history.misfit(&own_errors)?].concat())
}

/// How many there are, and by row whether the task is in one.
fn later_days(model: &Model) -> Result<(usize, Vec<bool>)> {
    let days = model.tasks.integers("plan_day")?;
    let mut all_days = BTreeSet::new();
    all_days.extend(days.iter().flatten());
    let later_days = (all_days.len() + 1) / 3;
    let first_later_day = all_days.into_iter().rev().take(later_days).next_back().unwrap_or(i64::MAX);
    Ok((later_days, days.iter().map(|day| day >= Some(first_later_day)).collect()))
}

/// Corrects the earlier days for throttling anew, so that nothing in the result comes from a later one.
fn earlier_samples(model: &Model, epoch: &Epoch, supply: &Supply, is_later: &[bool]) -> Result<Vec<Sample>> {
    let if_earlier = |row: usize, record: Recorded| {
        if is_later[row] { Recorded { cpu_seconds: 0.0, job: None, ..record } } else { record }
    };
    let mut earlier = AsRecorded::new(model, epoch, RECORDED_TIMES, if_earlier)?;
    let estimate = earlier.on_ample_cu(supply)?;
    let sample = |place: usize| {
        let seconds = estimate.end[place] - estimate.start[place];
        Some(Sample { job: earlier.jobs[place]?, work: earlier.workload.tasks[place].work, seconds })
    };
    Ok((0..earlier.jobs.len()).into_par_iter().filter_map(sample).collect())
}

/// The tasks as they ran.
struct History<'a> {
    model: &'a Model,
    times: [Cells<Int64Type>; 3],
    works: [Cells<Float64Type>; 1],
}

impl History<'_> {
    fn work(&self, row: usize) -> f64 {
        self.works[0].at(row).unwrap_or(0.0)
    }

    /// The submission, or else the start; the start; and the end.
    fn times_us(&self, row: usize) -> [i64; 3] {
        let [submits, starts, ends] = &self.times;
        let start_us = starts.at(row).unwrap_or_default();
        [submits.at(row).unwrap_or(start_us), start_us, ends.at(row).unwrap_or_default()]
    }

    fn recorded_seconds(&self, row: usize) -> f64 {
        let [_, start_us, end_us] = self.times_us(row);
        (end_us - start_us) as f64 / 1e6
    }

    fn on_ample_cu(&self, epoch: &Epoch) -> Result<Workload> {
        let records = self.model.records(Scope::Recorded, GIVEN_TIMES)?;
        let own = |row: usize| epoch.own_work(records.at(row), self.times_us(row)[1]);
        self.model.workload_of(&own, Assumptions { growth: 1.0, ..self.model.assumptions })
    }

    fn errors(&self, workload: &Workload, epoch: &Epoch, supply: &Supply) -> Result<Errors> {
        let ends = Timetable::new(workload).into_ends(supply, self.model.statement.cancelled()).map_err(refused)?;
        self.model.check_all_end(workload, &ends)?;
        let error = |(row, end): (usize, f64)| {
            let [_, start_us, end_us] = self.times_us(row);
            epoch.starts_us.contains(&start_us).then(|| (row, end - workload.seconds(end_us)))
        };
        Ok(workload.tasks.par_iter().map(|task| task.record as usize).zip(ends).filter_map(error).collect())
    }

    /// The shares of the work that end far too early and far too late even at their own speeds, and the task that is furthest
    /// off. Jobs that vary from night to night can't cause that; wrong inputs do.
    fn misfit(&self, errors: &Errors) -> Result<[ArrayRef; 3]> {
        let all_work = errors.iter().map(|(row, _)| self.work(*row)).sum::<f64>().max(f64::MIN_POSITIVE);
        let share = |side: f64| {
            let is_far = |(row, seconds): &&(usize, f64)| {
                let [submit_us, _, end_us] = self.times_us(*row);
                side * seconds > (end_us - submit_us) as f64 / 1e6
            };
            let far = errors.iter().filter(|(_, seconds)| side * seconds > FAR_SECONDS).filter(is_far);
            doubles([far.map(|(row, _)| self.work(*row)).sum::<f64>() / all_work])
        };
        let worst = errors.iter().max_by(|one, other| one.1.abs().total_cmp(&other.1.abs())).map(|worst| worst.0);
        let ids = self.model.tasks.texts("task_id")?;
        Ok([share(-1.0), share(1.0), texts([worst.map(|row| ids.value(row))])])
    }
}
