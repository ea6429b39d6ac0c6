//! One run of a plan: a trial for each repeat and engine, one at a time.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use capsql_core::error::{At, Result, failure};
use capsql_core::session::{SessionOptions, Work};
use capsql_sources::{StoreAuth, without_secrets};
use chrono::Utc;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::clock::Clock;
use super::plan::{EnginePlan, Plan};
use super::prepared::Tables;
use super::records::{Record, Recorder};
use super::secrets::Secrets;
use super::timeline::Timelines;
use super::trial::{Run, Trial};

const INTERRUPT_POLL: Duration = Duration::from_millis(50);

pub struct Outcome {
    /// Where this run's records are.
    pub location: String,
    pub problems: Vec<String>,
}

/// Blocks until the run ends. If `work` is cancelled, it stops early but still runs the tear-down.
pub fn execute(
    plan: &Plan,
    timelines: &Timelines,
    records: &str,
    auth: StoreAuth,
    session_options: &SessionOptions,
    work: &Work,
) -> Result<Outcome> {
    // The id sorts by time, and its random part keeps it unique.
    let id = format!("{}-{:04x}", Utc::now().format("%Y%m%dT%H%M%S%.3fZ"), RandomState::new().hash_one(0) as u16);
    let location = format!("{}/{id}", records.trim_end_matches('/'));
    let clock = Clock::start();
    // Each round runs every engine in turn, so that a change in the machine's speed affects them equally.
    let trials: Vec<(&EnginePlan, usize)> =
        (1..=plan.repeats).flat_map(|number| plan.engines.iter().map(move |engine| (engine, number))).collect();
    let planned = trials.iter().map(|&(engine, number)| Record {
        start_time: Some(clock.origin_microseconds),
        ..planned_trial(plan, timelines, engine, Record::of_trial(&id, &engine.name, number))
    });
    let planned = planned.collect();

    let tables = Tables::prepare(plan, work)?;
    let runtime = Builder::new_current_thread().enable_all().build()?;
    cancel_on_termination(&runtime, work)?;
    let shown = without_secrets(&location);
    let (recorder, writer) = Recorder::open(&location, auth, session_options.library.built_in, planned).at(&shown)?;
    let run = Run { id, plan, timelines, session_options, work, tables, secrets: Secrets::of(plan), recorder, clock };
    let mut problems = Vec::new();
    for (engine, number) in trials.into_iter().take_while(|_| work.check().is_ok()) {
        let found = runtime.block_on(one_trial(&run, engine, number));
        problems.extend(found.unwrap_or_else(|error| vec![format!("{}: {error}", engine.name)]));
    }
    drop(run);
    if let Err(error) = writer.join().unwrap_or_else(|_| Err(failure!("the writer failed inside"))) {
        problems.push(format!("the last records could not be written to {shown}: {error}"));
    }
    Ok(Outcome { location, problems })
}

/// All trials are recorded before the first begins, so that one that never ends shows as incomplete.
fn planned_trial(plan: &Plan, timelines: &Timelines, engine: &EnginePlan, record: Record) -> Record {
    Record {
        record: "trial",
        plan: Some(plan.name.clone()),
        capsql_version: Some(env!("CARGO_PKG_VERSION")),
        engine_kind: Some(engine.kind.name()),
        planned_events: Some(plan.stages_of(engine).iter().map(|stage| timelines[&stage.name].len()).sum()),
        is_reference: Some(engine.is_reference),
        currency: plan.currency.clone(),
        prices: engine.prices,
        ..record
    }
}

async fn one_trial(run: &Run<'_>, engine: &EnginePlan, number: usize) -> Result<Vec<String>> {
    let scratch = TempDir::with_prefix("capsql-trial-").at("no temporary folder can be made (set TMPDIR)")?;
    let trial = Trial::new(run, engine, number, scratch.path())?;
    let halt_on_interrupt = async {
        while run.work.check().is_ok() {
            tokio::time::sleep(INTERRUPT_POLL).await;
        }
        trial.halt.raise("it was interrupted".to_owned());
        std::future::pending::<Vec<String>>().await
    };
    Ok(tokio::select! {
        problems = trial.execute() => problems,
        never = halt_on_interrupt => never,
    })
}

/// A job's time limit, or a closed terminal, must not leave a cluster running.
#[cfg(unix)]
fn cancel_on_termination(runtime: &Runtime, work: &Work) -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let _inside = runtime.enter();
    let hang_up = (!capsql_core::session::is_under_nohup()).then(SignalKind::hangup);
    for kind in hang_up.into_iter().chain([SignalKind::terminate()]) {
        let (mut signals, statement) = (signal(kind)?, work.statement.clone());
        runtime.spawn(async move {
            if signals.recv().await.is_some() {
                statement.cancel();
            }
        });
    }
    Ok(())
}

#[cfg(not(unix))]
fn cancel_on_termination(_: &Runtime, _: &Work) -> Result<()> {
    Ok(())
}
