//! Merges tasks by their ids. Only the days that gain or lose a task are written again.

use std::collections::BTreeSet;

use capsql_core::error::Result;
use capsql_kernels::calendar::DAY_US;
use capsql_planner::ValueType;
use capsql_udfs::standard_columns;
use chrono::NaiveDate;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::logical_expr::{LogicalPlan, ident, lit};
use futures::TryStreamExt;

use super::{Changes, INCOMING, Merge, SETTLED, TASK_TIME, UNMERGED, read_files};
use crate::archive::DayFile;
use crate::archive::write::FileWriter;
use crate::scan::{filtered, union};
use crate::tables::{TASK_PREFERENCE, TaskIds, with_attempt_ids};

impl Merge<'_> {
    pub(super) async fn merge_tasks(&mut self, incoming: Option<LogicalPlan>) -> Result<Changes> {
        let is_replaced = self.is_replaced(TASK_TIME, incoming.is_some());
        let mut offered = Vec::new();
        if let Some(tasks) = incoming {
            offered.push(self.tagged(tasks, INCOMING).await?);
        }
        offered.extend(self.read_tasks(&self.unmerged, UNMERGED).await?);
        if offered.is_empty() {
            return Ok(Changes::default());
        }
        let offered = union(offered)?;
        let settled = self.read_tasks(&self.settled, SETTLED).await?;
        let twins = self.twins(union([offered.clone()].into_iter().chain(settled.clone()).collect())?).await?;
        let ids = "SELECT task_id, start_time FROM offered UNION ALL SELECT * FROM twins";
        let ids = self.session.over_named(ids, [("offered", offered.clone()), ("twins", twins.clone())]).await?;
        // Archived attempts are always compared, because an offered row may later get the same attempt id.
        let is_touched =
            TaskIds::of(ids, self.session).await?.into_filter()?.or(ident("task_id").like(lit("%@attempt-%")));
        let is_touched = is_touched.or(self.session.0.create_logical_expr(&is_replaced, offered.schema())?);
        let touched = settled.map(|rows| filtered(rows, is_touched.clone())).transpose()?;
        let rows = union([offered].into_iter().chain(touched).collect())?;
        let decided = self.without_replaced(rows, twins, &is_replaced).await?;
        let changes = self.changes(decided.clone()).await?;
        if changes.days.is_empty() {
            return Ok(changes);
        }

        let dates: BTreeSet<String> = changes.days.iter().map(|&day| date_of(day)).collect();
        let rewritten: BTreeSet<DayFile> = self.settled.extract_if(.., |file| dates.contains(&file.day)).collect();
        let listed = changes.days.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        let winners = format!("SELECT * EXCEPT (_wins) FROM input WHERE _wins AND _day IN ({listed})");
        let winners = self.session.over(&winners, decided).await?;
        let untouched =
            self.read_tasks(&rewritten, SETTLED).await?.map(|rows| filtered(rows, !is_touched)).transpose()?;
        self.write_days(union([winners].into_iter().chain(untouched).collect())?).await?;
        Ok(changes)
    }

    /// Adds the origin, the UTC day and the id as it was given, before a requeued attempt gets a new one.
    async fn tagged(&self, tasks: LogicalPlan, origin: u8) -> Result<LogicalPlan> {
        let columns = column_names().join(", ");
        let day = format!("CAST({TASK_TIME} AS BIGINT) / {DAY_US}");
        let sql = format!("SELECT {columns}, {origin} AS _origin, {day} AS _day, task_id AS _given_id FROM input");
        self.session.over(&sql, tasks).await
    }

    pub(super) async fn read_tasks(&self, files: &BTreeSet<DayFile>, origin: u8) -> Result<Option<LogicalPlan>> {
        if files.iter().all(|file| file.table() != "tasks") {
            return Ok(None);
        }
        self.tagged(read_files(self.archive, "tasks", files, self.session)?, origin).await.map(Some)
    }

    /// The ids of the tasks that another kind describes more fully.
    async fn twins(&self, tasks: LogicalPlan) -> Result<LogicalPlan> {
        let sql = "SELECT task_id AS _twin_id, min(start_time) AS _twin_start
            FROM _once_in_tasks((SELECT task_id, start_time, platform, status FROM input)) WHERE _is_twin GROUP BY 1";
        Ok(self.session.frame(self.session.over(sql, tasks).await?).cache().await?.into_unoptimized_plan())
    }

    /// Adds `_wins`. It is false for tasks that another kind describes more fully, and for archived rows that are
    /// replaced or corrected.
    async fn without_replaced(&self, rows: LogicalPlan, twins: LogicalPlan, is_replaced: &str) -> Result<LogicalPlan> {
        if self.correcting.is_none() && self.session.frame(twins.clone()).count().await? == 0 {
            return self.with_winners(rows).await;
        }
        let origin = self.correcting.map_or("NULL".to_owned(), |origin| origin.to_string());
        let marked = format!(include_str!("replaced_tasks.sql"), origin = origin, is_replaced = is_replaced);
        let marked = self.session.over_named(&marked, [("input", rows), ("twins", twins)]).await?;
        let staying = self.session.over("SELECT * EXCEPT (_goes) FROM input WHERE NOT _goes", marked.clone()).await?;
        let going = self.session.over("SELECT * EXCEPT (_goes), false AS _wins FROM input WHERE _goes", marked).await?;
        union(vec![self.with_winners(staying).await?, going])
    }

    /// Adds `_wins`: whether the row is the one to keep of its id. Only ids that repeat are ranked.
    async fn with_winners(&self, rows: LogicalPlan) -> Result<LogicalPlan> {
        let all_winning = async |rows: LogicalPlan| self.session.over("SELECT *, true AS _wins FROM input", rows).await;
        let ids = TaskIds::of(rows.clone(), self.session).await?;
        let (rows, repeats) = with_attempt_ids(rows, ids, false, self.session, &mut Vec::new()).await?;
        let Some(repeats) = repeats else {
            return all_winning(rows).await;
        };
        let gaps =
            column_names().iter().map(|name| format!("CAST({name} IS NULL AS INT)")).collect::<Vec<_>>().join(" + ");
        // A later export may lack the lineage that an earlier one had.
        let lineage = ["input_tables", "output_tables"]
            .map(|name| format!("coalesce({name}, max({name}) OVER (PARTITION BY task_id)) AS {name}"));
        // The NULLs are counted before the sort, so that the sort carries only the columns that are needed.
        let ranked = format!(
            "SELECT * EXCEPT (_gaps) REPLACE ({}), row_number() OVER (PARTITION BY task_id ORDER BY {TASK_PREFERENCE}, _gaps, _origin) = 1 AS _wins
             FROM (SELECT {}, _origin, _day, _given_id, {gaps} AS _gaps FROM input)",
            lineage.join(", "),
            columns_for_sorting()
        );
        let ranked = self.session.over(&ranked, repeats.repeated(&rows)?).await?;
        union(vec![all_winning(repeats.unique(&rows)?).await?, ranked])
    }

    async fn changes(&self, decided: LogicalPlan) -> Result<Changes> {
        let sql = format!(
            "SELECT _day, count(*) FILTER (WHERE _wins AND _origin = {INCOMING}), count(*) FILTER (WHERE NOT _wins AND _origin = {SETTLED})
             FROM input WHERE _wins = (_origin > {SETTLED}) OR _origin = {UNMERGED} OR (_wins AND task_id <> _given_id) GROUP BY _day"
        );
        let batches = self.session.frame(self.session.over(&sql, decided).await?).collect().await?;
        let column = |place: usize| {
            batches
                .iter()
                .flat_map(move |batch| batch.column(place).as_primitive::<Int64Type>().values().iter().copied())
        };
        let (taken, displaced): (i64, i64) = (column(1).sum(), column(2).sum());
        let updated_tasks = taken.min(displaced);
        let (new_tasks, dropped_tasks) = (taken - updated_tasks, displaced - updated_tasks);
        Ok(Changes { days: column(0).collect(), new_tasks, updated_tasks, dropped_tasks })
    }

    async fn write_days(&mut self, rows: LogicalPlan) -> Result<()> {
        self.begin().await?;
        let sql = format!("SELECT {}, _day FROM input ORDER BY {TASK_TIME}, task_id", columns_for_sorting());
        let mut batches = self.session.frame(self.session.over(&sql, rows).await?).execute_stream().await?;
        let mut open: Option<FileWriter> = None;
        while let Some(batch) = batches.try_next().await? {
            let mut offset = 0;
            for same_day in batch["_day"].as_primitive::<Int64Type>().values().chunk_by(i64::eq) {
                let day = date_of(same_day[0]);
                if let Some(finished) = open.take_if(|writer| writer.file.day != day) {
                    self.settled.insert(finished.close(self.archive).await?);
                }
                self.work.doing(format!("writing {day}"));
                let mut writer =
                    open.take().map_or_else(|| FileWriter::new(self.archive, &self.run, "tasks", day), Ok)?;
                writer.write(&batch.slice(offset, same_day.len())).await?;
                (open, offset) = (Some(writer), offset + same_day.len());
            }
        }
        if let Some(last) = open {
            self.settled.insert(last.close(self.archive).await?);
        }
        Ok(())
    }
}

fn column_names() -> Vec<String> {
    standard_columns("tasks").into_iter().flatten().map(|column| column.name).collect()
}

/// The task columns with plain strings, because a sort keeps the whole buffer that a string view points into.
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
