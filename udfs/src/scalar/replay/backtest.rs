//! Predicts the last third of a history's days from the days before, on the supply of the time and with all that ran.
//!
//! A later task brings its work, its parents and its arrival. Its speed and the scheduler's lag come from the earlier days.

use std::collections::BTreeSet;

use capsql_kernels::replay::{Assumptions, JobSpeeds, Recorded, Sample, Supply, Timetable};
use datafusion::arrow::array::ArrayRef;
use datafusion::error::Result;

use super::model::{Model, Scope};
use super::quantile;
use super::throttling::{Epoch, as_recorded, on_ample_cu, recorded_supply};
use crate::scalar::rows::{Rows, at, doubles, integers, texts};
use crate::scalar::{Call, refused};

/// An end is far off if it is off by more than this, and by more than the task's time from submission to end.
const FAR_SECONDS: f64 = 1800.0;

struct History<'a> {
    model: &'a Model,
    /// By row: the task on ample CU, and as it ran.
    ample: Vec<Recorded>,
    recorded: Vec<Recorded>,
    is_later: Vec<bool>,
    /// Each with the supply that it ran on.
    epochs: Vec<(Epoch, Supply)>,
}

pub fn backtest(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let days = model.tasks.integers("plan_day")?;
    let all_days: BTreeSet<i64> = days.iter().flatten().collect();
    let later_days = (all_days.len() + 1) / 3;
    let first_later_day = all_days.into_iter().rev().take(later_days).next_back().unwrap_or(i64::MAX);
    let history = History::new(call, model, days.iter().map(|day| day >= Some(first_later_day)).collect())?;

    let (errors_seconds, has_predictions) = history.predicted_errors_seconds()?;
    let [median, p95] = [0.5, 0.95].map(|share| doubles([quantile(&errors_seconds, share)]));
    Ok([vec![median, p95, integers([later_days as i64]), integers([i64::from(has_predictions)])], history.misfit()?]
        .concat())
}

impl<'a> History<'a> {
    fn new(call: &Call, model: &'a Model, is_later: Vec<bool>) -> Result<Self> {
        let times = |name: &str| model.tasks.integers(name);
        let (submits, starts) = (times("recorded_submit_time")?, times("recorded_start_time")?);
        let (ends, ample) = (times("recorded_end_time")?, model.records(Scope::Recorded)?);
        let as_it_ran = |(row, record): (usize, &Recorded)| Recorded {
            submit_us: at(&submits, row),
            start_us: starts.value(row),
            end_us: ends.value(row),
            ..*record
        };
        let recorded: Vec<Recorded> = ample.iter().enumerate().map(as_it_ran).collect();
        let mut epochs = Vec::new();
        for mut epoch in Epoch::all(model, &Rows::listed(&call.raw(2)?, 0)?)? {
            if epoch.is_total_known {
                epoch.supply = model.supply_of(epoch.supply.total_cu, &call.raw(1)?, 0)?;
                let own = epoch.own_work(&recorded, &recorded);
                let supply = recorded_supply(model, &epoch, &as_recorded(model, &own)?, &own)?;
                epochs.extend(supply.map(|supply| (epoch, supply)));
            }
        }
        Ok(Self { model, ample, recorded, is_later, epochs })
    }

    /// Corrects the earlier days for throttling anew, so that nothing in the result comes from a later one.
    fn earlier_speeds(&self) -> Result<JobSpeeds> {
        let mut samples = Vec::new();
        for (epoch, supply) in &self.epochs {
            let mut earlier = epoch.own_work(&self.recorded, &self.recorded).into_owned();
            for (record, _) in earlier.iter_mut().zip(&self.is_later).filter(|(_, is_later)| **is_later) {
                (record.cpu_seconds, record.job) = (0.0, None);
            }
            let workload = as_recorded(self.model, &earlier)?;
            let estimate = on_ample_cu(self.model, &workload, &earlier, supply)?;
            samples.extend(workload.tasks.iter().enumerate().filter_map(|(place, task)| {
                let seconds = estimate.end[place] - estimate.start[place];
                Some(Sample { job: earlier[task.record as usize].job?, work: task.work, seconds })
            }));
        }
        Ok(JobSpeeds::fitted(samples.into_iter()))
    }

    /// A task whose job has no earlier run keeps its recorded average rate. It is judged only if all tasks are such,
    /// and the second value is then false.
    fn predicted_errors_seconds(&self) -> Result<(Vec<f64>, bool)> {
        let speeds = self.earlier_speeds()?;
        let predicted = |row: usize| {
            let record = &self.recorded[row];
            speeds.seconds(record.job?, record.cpu_seconds).filter(|_| record.cpu_seconds > 0.0)
        };
        let recorded = |row: usize| ((self.recorded[row].end_us - self.recorded[row].start_us) as f64 / 1e6).max(1.0);
        let mut errors = self.errors(|row| self.is_later[row].then(|| predicted(row).unwrap_or(recorded(row))))?;
        errors.retain(|(row, _)| self.is_later[*row]);
        let has_predictions = errors.iter().any(|(row, _)| predicted(*row).is_some());
        if has_predictions {
            errors.retain(|(row, _)| predicted(*row).is_some());
        }
        Ok((errors.into_iter().map(|(_, seconds)| seconds.abs()).collect(), has_predictions))
    }

    /// The shares of the work that end far too early and far too late even at their own speeds, and the task that is furthest
    /// off. Jobs that vary from night to night can't cause that; wrong inputs do.
    fn misfit(&self) -> Result<Vec<ArrayRef>> {
        let errors = self.errors(|_| None)?;
        let work = |row: usize| self.recorded[row].cpu_seconds;
        let all_work = errors.iter().map(|(row, _)| work(*row)).sum::<f64>().max(f64::MIN_POSITIVE);
        let share = |side: f64| {
            let is_far = |(row, seconds): &&(usize, f64)| {
                let Recorded { submit_us, start_us, end_us, .. } = self.recorded[*row];
                side * seconds > FAR_SECONDS.max((end_us - submit_us.unwrap_or(start_us)) as f64 / 1e6)
            };
            doubles([errors.iter().filter(is_far).map(|(row, _)| work(*row)).sum::<f64>() / all_work])
        };
        let worst = errors.iter().max_by(|one, other| one.1.abs().total_cmp(&other.1.abs())).map(|worst| worst.0);
        let ids = self.model.tasks.texts("task_id")?;
        Ok(vec![share(-1.0), share(1.0), texts([worst.map(|row| ids.value(row))])])
    }

    /// Each row with its replayed end less its recorded one. `ample_seconds` gives the durations to change.
    fn errors(&self, ample_seconds: impl Fn(usize) -> Option<f64>) -> Result<Vec<(usize, f64)>> {
        let mut errors = Vec::new();
        for (epoch, supply) in &self.epochs {
            let is_own = |row: usize| epoch.starts_us.contains(&self.recorded[row].start_us);
            let records = epoch.own_work(&self.ample, &self.recorded);
            let mut workload =
                self.model.workload_of(&records, Assumptions { growth: 1.0, ..self.model.assumptions })?;
            let rows: Vec<usize> = workload.tasks.iter().map(|task| task.record as usize).collect();
            workload.retime(&rows.iter().map(|&row| ample_seconds(row)).collect::<Vec<_>>());
            let replayed =
                Timetable::new(&workload).replay(supply, self.model.statement.cancelled()).map_err(refused)?;
            self.model.check_all_end(&workload, &replayed.end)?;
            let error = |(row, end): (usize, f64)| (row, end - workload.seconds(self.recorded[row].end_us));
            errors.extend(rows.into_iter().zip(replayed.end).filter(|(row, _)| is_own(*row)).map(error));
        }
        Ok(errors)
    }
}
