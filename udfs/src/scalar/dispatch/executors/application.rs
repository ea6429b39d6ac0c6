//! Replays the application that `_spark_models` packs, under each of its scenarios.

use capsql_kernels::executors::{Application, NEVER, Outcome, Scenario, Settings, Step};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::{Call, Row, recording, refused, step_columns};
use crate::scalar::rows::{Rows, at, doubles, integers, texts};

pub fn outcomes(call: &Call, model: &Rows) -> Result<Vec<ArrayRef>> {
    let (application, numbered) = unpack(model)?;
    let (numbers, scenarios): (Vec<i64>, Vec<Scenario>) = numbered.into_iter().unzip();
    let outcomes = application.outcomes(&scenarios, call.statement().cancelled()).map_err(refused)?;
    let figures = |figure: fn(&Outcome) -> f64| doubles(outcomes.iter().map(figure));
    Ok(vec![
        integers(numbers),
        figures(|outcome| outcome.seconds),
        figures(|outcome| outcome.executor_seconds),
        figures(|outcome| outcome.startup_seconds),
        figures(|outcome| outcome.removal_seconds),
    ])
}

/// The recorded run, and the simulated one of the last scenario.
pub fn steps(call: &Call, model: &Rows) -> Result<Vec<ArrayRef>> {
    let (application, scenarios) = unpack(model)?;
    let (_, scenario) = &scenarios[scenarios.len() - 1];
    let simulated = application.typical_steps(scenario, call.statement().cancelled()).map_err(refused)?;
    let (mut all, mut runs) = (Vec::new(), Vec::new());
    for (run, (mut steps, end_us)) in [("recorded", application.recorded_steps()), ("simulated", simulated)] {
        // The application's end takes every executor with it.
        steps.retain(|step| step.at_us < end_us);
        all.extend(steps.into_iter().chain([Step { at_us: end_us, ..Step::default() }]));
        runs.resize(all.len(), run);
    }
    let mut columns = step_columns(&all);
    columns.push(texts(runs));
    Ok(columns)
}

/// The scenarios come in the order of their numbers. The first has the settings that the application ran under.
fn unpack(model: &Rows) -> Result<(Application, Vec<(i64, Scenario)>)> {
    let (app, rows) = (Row(model, 0), model.table("scenarios")?);
    let numbers = rows.integers("scenario")?;
    let mut scenarios = Vec::new();
    for place in 0..rows.count() {
        scenarios.push((at(&numbers, place).unwrap_or_default(), scenario(&Row(&rows, place))?));
    }
    scenarios.sort_by_key(|scenario| scenario.0);
    let Some((_, own)) = scenarios.first() else { return exec_err!("there are no settings to simulate") };
    let queues_requests = at(&model.integers("queues_requests")?, 0) == Some(1);
    let application = Application::new(recording::unpack(model)?, &own.settings, &app.cluster()?, queues_requests);
    Ok((application.map_err(refused)?, scenarios))
}

fn scenario(row: &Row) -> Result<Scenario> {
    let usual = Settings::with_slots(row.slots()?);
    let holding = Settings {
        cached_timeout_us: row.duration_us("cached_idle_seconds")?.unwrap_or(NEVER),
        shuffle_timeout_us: row.duration_us("shuffle_seconds")?,
        cleaner_interval_us: row.duration_us("cleaner_seconds")?.unwrap_or(usual.cleaner_interval_us),
        ..usual
    };
    Ok(Scenario {
        settings: row.settings(holding)?,
        capacity: row.limit("cluster_executors")?,
        startup_us: row.duration_us("startup_seconds")?,
        removal_us: row.duration_us("removal_seconds")?,
    })
}
