//! Spark's event logs. Each is read once, as a stream: its tasks into a temporary Parquet file, which the kind's SQL maps
//! to `tasks`, and the rest into tables in memory.

mod databricks;
mod events;
mod lines;
mod log;
mod plan;
mod problems;
mod resources;
mod rolling;
mod settings;
mod tables;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use capsql_core::error::{At, Result, fail};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt, stream};

use self::lines::LogFile;
use self::log::{Log, Summary};
use self::rolling::Parts;
use super::audit::{self, Finding, Reporting};
use super::files::{DataFile, Loader};
use super::location::{self, ListedFile, Object, Place};
use super::scan;
use super::stores::without_secrets;
use super::tables::Source;
use crate::DEMO_SOURCE;
use crate::options::{Input, Reading};

pub const KIND: &str = "spark";
pub const TABLES: [&str; 6] =
    ["spark_applications", "spark_settings", "spark_jobs", "spark_stages", "spark_executors", "spark_tasks"];

struct Loaded<'a> {
    /// An index into the sources.
    source: usize,
    input: &'a Input,
    parts: Parts,
    shown: String,
    summary: Summary,
    tasks: DataFile,
    findings: Vec<Finding>,
}

/// Registers [`TABLES`], if any source is of this kind, and gives those sources in order. The demo's logs come first.
pub async fn load(loader: &Loader<'_>, context: &SessionContext, demo: Option<&RecordBatch>) -> Result<Vec<Source>> {
    let demo_input = Input { name: KIND.to_owned(), location: DEMO_SOURCE.to_owned(), reading: Reading::default() };
    let given = loader.options.sources.iter().filter(|input| input.name == KIND).map(|input| (input, None));
    let inputs: Vec<_> = demo.map(|rows| (&demo_input, Some(rows))).into_iter().chain(given).collect();
    let (mut sources, mut logs) = (Vec::new(), Vec::new());
    for (input, demo_rows) in inputs {
        let shown = without_secrets(&input.location);
        let (label, listed) = match demo_rows {
            Some(rows) => (DEMO_SOURCE.to_owned(), write_demo_logs(loader, rows)?),
            None => (
                format!("{KIND}={shown}"),
                location::list(&input.location, loader.options.store_auth, &loader.runtime).await.at(&shown)?,
            ),
        };
        let mut findings = Vec::new();
        let found = rolling::logs_among(listed, &label, &mut findings);
        let read =
            stream::iter(found).map(|parts| read_log(loader, input, parts, &label, sources.len(), String::new()));
        let read: Vec<_> = read.buffered(loader.options.threads).try_collect().await?;
        let known = logs.len();
        for outcome in read {
            match outcome {
                Ok(log) => logs.push(log),
                Err(finding) => findings.push(finding),
            }
        }
        if logs.len() == known {
            fail!("{shown}: it holds no Spark event log of an application that has started. Check the location");
        }
        sources.push(Source { label, zone: "UTC".to_owned(), findings, ..Source::default() });
    }
    if sources.is_empty() {
        return Ok(sources);
    }
    separate_shared_ids(loader, &mut logs, &sources).await?;
    let mut summaries = Vec::new();
    for log in most_complete_logs(logs, &mut sources) {
        sources[log.source].files.push(log.tasks);
        sources[log.source].findings.extend(log.findings);
        summaries.push(log.summary);
    }
    register(context, &summaries, &sources, &loader.options.zone)?;
    // The warnings are given now, because they concern all of the tables.
    for source in &mut sources {
        audit::warn_of(&source.findings, &loader.work.statement);
        source.findings.iter_mut().for_each(|finding| finding.reporting = Reporting::AuditOnly);
    }
    Ok(sources)
}

/// Writes each row, of a name and a text, to a temporary file, so that the demo is read as any other log is.
fn write_demo_logs(loader: &Loader<'_>, rows: &RecordBatch) -> Result<Vec<ListedFile>> {
    let [names, texts] = rows.columns() else {
        fail!("a demo of Spark must give two columns: each log's name and its text");
    };
    let mut listed = Vec::new();
    for row in 0..rows.num_rows() {
        let (name, path) = (array_value_to_string(names, row)?, loader.staging.new_path()?);
        std::fs::write(&path, array_value_to_string(texts, row)?)?;
        listed.push(ListedFile { shown: format!("{DEMO_SOURCE}/{name}"), relative: name, place: Place::Disk(path) });
    }
    Ok(listed)
}

/// The log, or why it is left out.
async fn read_log<'a>(
    loader: &Loader<'_>,
    input: &'a Input,
    parts: Parts,
    label: &str,
    source: usize,
    id_suffix: String,
) -> Result<Result<Loaded<'a>, Finding>> {
    let Parts { files, mut problems } = parts.clone();
    let shown = files.first().map(|found| found.shown.clone()).unwrap_or_default();
    let target = loader.staging.new_path()?;
    let mut log = Log::new(rolling::split(&shown).1, id_suffix, &target)?;
    for found in files {
        loader.work.doing(format!("reading {}", found.shown));
        let path = loader.fetch(&found.place).await.at(&found.shown)?;
        let (reading, work) = (input.reading.clone(), loader.work.clone());
        let read = tokio::task::spawn_blocking(move || {
            problems.place.clone_from(&found.shown);
            let file = LogFile { path: &path, shown: &found.shown, reading: &reading, work: &work };
            let outcome = file.read(&mut problems, |event, problems| log.add(event, problems)).at(&found.shown);
            outcome.map(|()| (log, problems))
        });
        (log, problems) = read.await??;
    }
    problems.place.clone_from(&shown);
    let Some(summary) = log.finish(&mut problems).at(&shown)? else {
        return Ok(Err(Finding::new(label, "logs left out because they end before the application starts", 1, shown)));
    };
    let schema = tables::tasks(&Default::default(), &[])?.schema();
    let tasks = DataFile::of_schema(Object::on_disk(&target).await?, &shown, &schema);
    Ok(Ok(Loaded { source, input, parts, shown, summary, tasks, findings: problems.into_findings(label) }))
}

/// Two clusters can give the same id to different applications. Those are read again, each under an id of its own.
async fn separate_shared_ids(loader: &Loader<'_>, logs: &mut [Loaded<'_>], sources: &[Source]) -> Result<()> {
    let mut identities: HashMap<String, HashSet<String>> = HashMap::new();
    for Summary { application, identity, .. } in logs.iter().map(|log| &log.summary) {
        identities.entry(application.id.clone()).or_default().extend(identity.clone());
    }
    for log in logs.iter_mut().filter(|log| identities[&log.summary.application.id].len() > 1) {
        let (suffix, label) =
            (format!("@{}", log.summary.identity.as_deref().unwrap_or_default()), &sources[log.source].label);
        if let Ok(renamed) = read_log(loader, log.input, log.parts.clone(), label, log.source, suffix).await? {
            *log = renamed;
        }
    }
    Ok(())
}

/// Keeps one log for each application: the one that goes furthest, and then the one with the fewest lost events.
fn most_complete_logs<'a>(logs: Vec<Loaded<'a>>, sources: &mut [Source]) -> Vec<Loaded<'a>> {
    let completeness = |log: &Loaded| {
        let application = &log.summary.application;
        (application.is_finished, application.end_ms, -application.losses)
    };
    let (mut kept, mut places) = (Vec::<Loaded>::new(), HashMap::<String, usize>::new());
    for mut log in logs {
        let place = *places.entry(log.summary.application.id.clone()).or_insert(kept.len());
        let Some(other) = kept.get_mut(place) else {
            kept.push(log);
            continue;
        };
        if completeness(&log) > completeness(other) {
            std::mem::swap(&mut log, other);
        }
        let source = &mut sources[log.source];
        let problem = "logs left out because another holds the same application";
        source.findings.push(Finding::new(&source.label, problem, 1, log.shown));
    }
    kept
}

fn register(context: &SessionContext, summaries: &[Summary], sources: &[Source], zone: &str) -> Result<()> {
    let mut providers: Vec<Arc<dyn TableProvider>> = Vec::new();
    for (place, first) in summaries[0].batches.iter().enumerate() {
        let rows = concat_batches(&first.schema(), summaries.iter().map(|summary| &summary.batches[place]))?;
        let rows = in_zone(&rows, zone)?;
        providers.push(Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?));
    }
    let files: Vec<&DataFile> = sources.iter().flat_map(|source| &source.files).collect();
    providers.push(Arc::new(scan::view_of(&files, zone)?));
    for (name, provider) in TABLES.into_iter().zip(providers) {
        context.register_table(TableReference::bare(name), provider)?;
    }
    Ok(())
}

fn in_zone(rows: &RecordBatch, zone: &str) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        let column = match field.data_type() {
            DataType::Timestamp(unit, _) => cast(column, &DataType::Timestamp(*unit, Some(zone.into())))?,
            _ => Arc::clone(column),
        };
        columns.push((field.name(), column, true));
    }
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}
