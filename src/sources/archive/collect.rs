//! Merges the session's tasks into an archive, rewriting only the days that change.

use std::collections::BTreeSet;
use std::sync::Arc;

use capsql_kernels::calendar::DAY_US;
use capsql_udfs::internal::{ValueType, schema_of, standard_columns};
use chrono::{NaiveDate, Utc};
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::{cast, min};
use datafusion::arrow::datatypes::{Int64Type, SchemaRef, TimestampMicrosecondType};
use datafusion::logical_expr::LogicalPlan;
use datafusion::parquet::arrow::AsyncArrowWriter;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;

use super::{Archive, DAY_PREFIX, DayFile, GRACE, unique_name};
use crate::error::{At, Result, fail};
use crate::output::{Rows, parquet_properties};
use crate::session::Work;
use crate::settings::Settings;
use crate::sources::location::disk_path;
use crate::sources::scan::{self, filtered, union};
use crate::sources::stores::{explain, without_secrets};
use crate::sources::tables::{Scratch, TASK_PREFERENCE, TaskIds};

/// Where a row comes from. Of equal rows the earliest origin wins, so that a second run changes nothing.
const SETTLED: u8 = 0;
/// A file that only some of several heads list.
const UNMERGED: u8 = 1;
const INCOMING: u8 = 2;

/// Gives one row of counts.
pub async fn collect(context: &SessionContext, location: &str, settings: &Settings, work: &Work) -> Result<Rows> {
    if settings.as_of.is_some() {
        fail!("--as-of would keep the later tasks out of the archive. Collect without it");
    }
    work.statement.attach(&mut context.state_ref().write());
    let merge = Merge { scratch: Scratch(context.state()), settings, work };
    let incoming = merge.tagged(context.table("tasks").await?.into_unoptimized_plan(), INCOMING).await?;
    let tasks_read = merge.scratch.frame(incoming.clone()).count().await?;
    if tasks_read == 0 {
        fail!("there are no tasks to collect. Give some with --source KIND=LOCATION");
    }
    let (new_tasks, updated_tasks, days_written, archive) =
        merge.run(incoming, location).await.at(without_secrets(location))?;
    let archived_tasks: u64 = archive.files().iter().map(|file| file.rows).sum();
    let summary = format!(
        "SELECT {tasks_read} AS tasks_read, {new_tasks} AS new_tasks, {updated_tasks} AS updated_tasks, {days_written} AS days_written, {} AS archived_tasks",
        // Another writer's rows may repeat ours until the next run merges them.
        if archive.is_free_of_duplicates() { archived_tasks.to_string() } else { "CAST(NULL AS BIGINT)".to_owned() }
    );
    Rows::collect(context.sql(&summary).await?.execute_stream().await?, 1).await
}

struct Merge<'a> {
    scratch: Scratch,
    settings: &'a Settings,
    work: &'a Work,
}

impl Merge<'_> {
    /// The tasks that are new and updated, the days written, and the archive as it is then.
    async fn run(&self, incoming: LogicalPlan, location: &str) -> Result<(i64, i64, usize, Archive)> {
        let started = Utc::now();
        disk_path(location).map(std::fs::create_dir_all).transpose()?;
        let mut archive = Archive::open(location, self.settings.store_auth, self.scratch.0.runtime_env()).await?;
        archive.create_if_new().await?;
        let (mut settled, unmerged): (BTreeSet<DayFile>, BTreeSet<DayFile>) = archive
            .files()
            .into_iter()
            .partition(|file| archive.heads().iter().all(|(_, head)| head.files.contains(file)));

        self.work.doing("comparing with the archive".to_owned());
        let offered = union([incoming].into_iter().chain(self.read(&archive, &unmerged, UNMERGED).await?).collect())?;
        let is_offered = TaskIds::of(offered.clone(), &self.scratch).await?.into_filter()?;
        let challenged =
            self.read(&archive, &settled, SETTLED).await?.map(|rows| filtered(rows, is_offered.clone())).transpose()?;
        let judged = self.judged(union([offered].into_iter().chain(challenged).collect())?).await?;
        let (days, new_tasks, updated_tasks) = self.changes(judged.clone()).await?;
        if days.is_empty() && archive.is_free_of_duplicates() {
            return Ok((0, 0, 0, archive));
        }

        let dates: BTreeSet<String> = days.iter().map(|&day| date_of(day)).collect();
        let replaced: BTreeSet<DayFile> = settled.extract_if(.., |file| dates.contains(&file.day)).collect();
        let listed = days.iter().map(i64::to_string).chain(["NULL".to_owned()]).collect::<Vec<_>>().join(", ");
        let winners = self
            .scratch
            .over(&format!("SELECT * EXCEPT (_wins) FROM input WHERE _wins AND _day IN ({listed})"), judged)
            .await?;
        let bystanders =
            self.read(&archive, &replaced, SETTLED).await?.map(|rows| filtered(rows, !is_offered)).transpose()?;
        settled.extend(self.write_days(&archive, union([winners].into_iter().chain(bystanders).collect())?).await?);

        if Utc::now() - started > GRACE / 2 {
            fail!(
                "it took over 12 hours, so another run may have tidied away files that it builds on. Nothing is changed; run it again"
            );
        }
        archive.commit(settled).await?;
        if let Err(error) = archive.tidy().await {
            self.work
                .statement
                .warn(format!("the tasks are archived, but replaced files could not be deleted: {error}"));
        }
        Ok((new_tasks, updated_tasks, days.len(), archive))
    }

    async fn tagged(&self, tasks: LogicalPlan, origin: u8) -> Result<LogicalPlan> {
        let columns = column_names().join(", ");
        let day = format!("CAST(coalesce(end_time, start_time) AS BIGINT) / {DAY_US}");
        self.scratch.over(&format!("SELECT {columns}, {origin} AS _origin, {day} AS _day FROM input"), tasks).await
    }

    async fn read(&self, archive: &Archive, files: &BTreeSet<DayFile>, origin: u8) -> Result<Option<LogicalPlan>> {
        if files.is_empty() {
            return Ok(None);
        }
        let opened = archive.open_files(files).await?;
        let columns = scan::columns_of(&[], &standard_columns("tasks").unwrap_or_default(), self.scratch.zone());
        let rows = scan::plan(&opened.iter().enumerate().collect::<Vec<_>>(), &columns, self.scratch.zone())?;
        self.tagged(rows, origin).await.map(Some)
    }

    /// Adds `_wins`: whether the row is the one to keep of its id. Only ids that repeat are ranked.
    async fn judged(&self, rows: LogicalPlan) -> Result<LogicalPlan> {
        let unopposed = async |rows: LogicalPlan| self.scratch.over("SELECT *, true AS _wins FROM input", rows).await;
        let ids = TaskIds::of(rows.clone(), &self.scratch).await?;
        let Some(repeats) = ids.repeats(self.scratch.zone())? else {
            return unopposed(rows).await;
        };
        let gaps =
            column_names().iter().map(|name| format!("CAST({name} IS NULL AS INT)")).collect::<Vec<_>>().join(" + ");
        // A later export may lack the lineage that an earlier one had.
        let lineage = ["input_tables", "output_tables"]
            .map(|name| format!("coalesce({name}, max({name}) OVER (PARTITION BY task_id)) AS {name}"));
        // The gaps are counted before the sort, so that it carries only the columns that are asked for.
        let ranked = format!(
            "SELECT * EXCEPT (_gaps) REPLACE ({}), row_number() OVER (PARTITION BY task_id ORDER BY {TASK_PREFERENCE}, _gaps, _origin) = 1 AS _wins
             FROM (SELECT {}, _origin, _day, {gaps} AS _gaps FROM input)",
            lineage.join(", "),
            columns_for_sorting()
        );
        let ranked = self.scratch.over(&ranked, repeats.repeated(&rows)?).await?;
        union(vec![unopposed(repeats.unique(&rows)?).await?, ranked])
    }

    /// The days that gain or lose a row, and how many tasks are new and updated.
    async fn changes(&self, judged: LogicalPlan) -> Result<(Vec<i64>, i64, i64)> {
        let sql = format!(
            "SELECT _day, count(*) FILTER (WHERE _wins AND _origin = {INCOMING}), count(*) FILTER (WHERE _origin = {SETTLED})
             FROM input WHERE _wins = (_origin > {SETTLED}) OR _origin = {UNMERGED} GROUP BY _day"
        );
        let batches = self.scratch.frame(self.scratch.over(&sql, judged).await?).collect().await?;
        let column = |place: usize| {
            batches
                .iter()
                .flat_map(move |batch| batch.column(place).as_primitive::<Int64Type>().values().iter().copied())
        };
        let (taken, displaced): (i64, i64) = (column(1).sum(), column(2).sum());
        Ok((column(0).collect(), (taken - displaced).max(0), displaced))
    }

    async fn write_days(&self, archive: &Archive, rows: LogicalPlan) -> Result<Vec<DayFile>> {
        let schema = schema_of(&standard_columns("tasks").unwrap_or_default(), "UTC");
        let sql = format!(
            "SELECT {}, _day FROM input ORDER BY coalesce(end_time, start_time), task_id",
            columns_for_sorting()
        );
        let mut batches = self.scratch.frame(self.scratch.over(&sql, rows).await?).execute_stream().await?;
        let (mut written, mut open): (Vec<DayFile>, Option<DayWriter>) = (Vec::new(), None);
        while let Some(batch) = batches.try_next().await? {
            let columns =
                batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
            let stored = RecordBatch::try_new(Arc::clone(&schema), columns.collect::<Result<_, _>>()?)?;
            let mut offset = 0;
            for run in batch.column(schema.fields().len()).as_primitive::<Int64Type>().values().chunk_by(i64::eq) {
                let day = date_of(run[0]);
                if let Some(finished) = open.take_if(|writer| writer.file.day != day) {
                    written.push(finished.close(archive).await?);
                }
                self.work.doing(format!("writing {day}"));
                let mut writer = open.take().map_or_else(|| DayWriter::new(archive, day, &schema), Ok)?;
                writer.write(&stored.slice(offset, run.len())).await?;
                (open, offset) = (Some(writer), offset + run.len());
            }
        }
        if let Some(last) = open {
            written.push(last.close(archive).await?);
        }
        Ok(written)
    }
}

struct DayWriter {
    file: DayFile,
    parquet: AsyncArrowWriter<BufWriter>,
}

impl DayWriter {
    fn new(archive: &Archive, day: String, schema: &SchemaRef) -> Result<Self> {
        let path = format!("{DAY_PREFIX}{day}/{}.parquet", unique_name());
        let upload = BufWriter::new(Arc::clone(&archive.store), archive.key(&path)?);
        let parquet = AsyncArrowWriter::try_new(upload, Arc::clone(schema), Some(parquet_properties()))?;
        Ok(Self { file: DayFile { day, path, rows: 0, bytes: 0, running: None, first_start_us: None }, parquet })
    }

    async fn write(&mut self, tasks: &RecordBatch) -> Result<()> {
        let DayFile { rows, running, first_start_us, path, .. } = &mut self.file;
        *rows += tasks.num_rows() as u64;
        *running.get_or_insert(0) += tasks["end_time"].null_count() as u64;
        let first_here_us = min(tasks["start_time"].as_primitive::<TimestampMicrosecondType>());
        *first_start_us = first_start_us.iter().copied().chain(first_here_us).min();
        self.parquet.write(tasks).await.at(path)
    }

    async fn close(self, archive: &Archive) -> Result<DayFile> {
        self.parquet.close().await.at(&self.file.path)?;
        if let Some(folder) = &archive.disk {
            // Else a power cut could keep the manifest and lose the file.
            std::fs::File::open(folder.join(&self.file.path))?.sync_all()?;
        }
        Ok(DayFile {
            bytes: archive.store.head(&archive.key(&self.file.path)?).await.map_err(explain)?.size,
            ..self.file
        })
    }
}

fn column_names() -> Vec<String> {
    standard_columns("tasks").into_iter().flatten().map(|column| column.name).collect()
}

/// With plain text, since a sort holds on to the whole buffer that a string view points into.
fn columns_for_sorting() -> String {
    let columns = standard_columns("tasks").into_iter().flatten().map(|column| match column.value_type {
        ValueType::Text => format!("arrow_cast({0}, 'Utf8') AS {0}", column.name),
        _ => column.name,
    });
    columns.collect::<Vec<_>>().join(", ")
}

fn date_of(day: i64) -> String {
    NaiveDate::from_epoch_days(day as i32).unwrap_or_default().to_string()
}
