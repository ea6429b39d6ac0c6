//! `capsql bench`: drives query engines with a timed workload and records how they did. SQL scores the records.

mod certificates;
mod clock;
mod engines;
mod halt;
mod placeholders;
mod plan;
mod prepared;
mod process;
mod records;
mod run;
mod sampler;
mod secrets;
mod ssb;
mod tables;
mod timeline;
mod tpch;
mod trial;

use std::path::Path;
use std::sync::Arc;

use capsql_core::error::{Result, fail, failure};
use capsql_core::output::{OutputOptions, Printer, Rows, note};
use capsql_core::session::{Engine, STACK_BYTES, Session, SessionOptions};
use capsql_sources::{Input, SourceOptions, StoreAuth, without_secrets};
use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use datafusion::prelude::SessionContext;

use self::plan::Plan;
use self::run::Outcome;
use self::timeline::Timelines;

const DEFAULT_RECORDS: &str = "bench-records";
const SUMMARY: &str = "SELECT engine, complete, queries, failed, offline_seconds, mean_seconds, p95_seconds, \
    mean_wait_seconds, cost, currency FROM bench_metrics()";

#[derive(Debug, Default, Clone, clap::Args)]
pub struct Options {
    /// Check the plan and list what it would do, but run and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// A folder, or an s3:// or oss:// URL [default: the plan's key records, else ./bench-records]
    #[arg(long, value_name = "LOCATION")]
    pub records: Option<String>,
    /// Run only this engine of the plan; repeatable
    #[arg(long, value_name = "NAME")]
    pub engine: Vec<String>,
}

pub fn run(
    session_options: SessionOptions,
    path: &Path,
    options: Options,
    auth: StoreAuth,
    output: &OutputOptions,
) -> Result<()> {
    let plan = Plan::read(path, &options.engine)?;
    let records = options.records.or(plan.records.clone()).unwrap_or_else(|| DEFAULT_RECORDS.to_owned());
    if records.is_empty() {
        fail!("the place for the records is empty. Give a folder");
    }
    let engine = Engine::new(session_options.threads)?;
    let timelines = engine.run(async |work| timeline::of_plan(&plan, &session_options, work).await)?;
    if options.dry_run {
        return print(&engine.run(async |_| outline(&plan, &timelines).await)?, output);
    }

    let mut outcome = None;
    // Ctrl-C drops a job where it awaits. This one blocks instead, so that it gets to its tear-down.
    let ended = engine.run(async |work| {
        let execute = || run::execute(&plan, &timelines, &records, auth, &session_options, work);
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let joined = std::thread::scope(|scope| builder.spawn_scoped(scope, execute).map(|thread| thread.join()));
        outcome = Some(joined?.unwrap_or_else(|_| Err(failure!("the run failed inside. Please report it")))?);
        Ok(())
    });
    let Some(Outcome { location, mut problems }) = outcome else { return ended };
    let shown = without_secrets(&records);
    note(&format!("The records are in {}", without_secrets(&location)));
    match ended {
        Ok(()) => {
            note(&format!("Score them with: capsql --source bench={shown} run bench_scores"));
            let printed = summarize(&engine, &session_options, location, auth).and_then(|rows| print(&rows, output));
            if problems.is_empty() {
                return printed;
            }
        }
        Err(interrupted) => problems.insert(0, interrupted.to_string()),
    }
    fail!("{}", problems.join("\n"))
}

fn print(rows: &Rows, output: &OutputOptions) -> Result<()> {
    let mut printer = Printer::new(output);
    printer.print(rows)?;
    printer.finish()
}

/// Reads the summary from the stored records, which also proves that they can be read.
fn summarize(
    engine: &Engine,
    session_options: &SessionOptions,
    location: String,
    store_auth: StoreAuth,
) -> Result<Rows> {
    let records = SourceOptions {
        sources: vec![Input { name: "bench".to_owned(), location, reading: Default::default() }],
        tables: Vec::new(),
        demo: None,
        zone: session_options.zone.clone(),
        is_as_of: false,
        store_auth,
        threads: session_options.threads,
        has_cluster: false,
    };
    let session_options =
        SessionOptions { inputs: Arc::new(records), extensions: Vec::new(), as_of: None, ..session_options.clone() };
    engine.run(async |work| {
        let mut session = Session::open(session_options, work).await?;
        let query = session.plan(SUMMARY, work).await?.ok_or_else(|| failure!("the summary has no result"))?;
        Rows::collect(session.execute(query, work).await?, usize::MAX).await
    })
}

/// A row for each engine and stage.
async fn outline(plan: &Plan, timelines: &Timelines) -> Result<Rows> {
    let (mut names, mut counts, mut last_due_seconds) = (Vec::new(), Vec::new(), Vec::new());
    for engine in &plan.engines {
        for stage in plan.stages_of(engine) {
            let timeline = &timelines[&stage.name];
            names.push([engine.name.as_str(), stage.name.as_str(), stage.kind()]);
            counts.push([timeline.len(), stage.concurrency, plan.repeats]);
            last_due_seconds.push(timeline.last().and_then(|due| due.at).map(|at| at.as_secs_f64()));
        }
    }
    let text = |place: usize| Arc::new(StringArray::from_iter_values(names.iter().map(|row| row[place]))) as ArrayRef;
    let count =
        |place: usize| Arc::new(Int64Array::from_iter_values(counts.iter().map(|row| row[place] as i64))) as ArrayRef;
    let batch = RecordBatch::try_from_iter([
        ("engine", text(0)),
        ("stage", text(1)),
        ("kind", text(2)),
        ("events", count(0)),
        ("last_due_seconds", Arc::new(Float64Array::from(last_due_seconds)) as ArrayRef),
        ("concurrency", count(1)),
        ("repeats", count(2)),
    ])?;
    Rows::collect(SessionContext::new().read_batch(batch)?.execute_stream().await?, usize::MAX).await
}
