//! Merges rows into an archive, rewriting only the files that change.

mod other_tables;
mod refusals;
mod tasks;

use std::collections::BTreeSet;
use std::str::FromStr;

use capsql_core::error::Result;
use capsql_core::session::Work;
use capsql_udfs::standard_columns;
use chrono::NaiveDate;
use datafusion::logical_expr::LogicalPlan;

use super::{ARCHIVED_TABLES, Archive, DayFile, unique_name};
use crate::scan;
use crate::tables::TemporarySession;

/// The time that decides which day a task belongs to.
const TASK_TIME: &str = "coalesce(end_time, start_time)";

/// The origins of a row. Among equal rows the lowest origin wins, so that a second run changes nothing.
const SETTLED: u8 = 0;
/// A file that only some of several heads list.
const UNMERGED: u8 = 1;
const INCOMING: u8 = 2;

/// A range of local dates, including the last.
#[derive(Debug, Clone, Copy)]
pub struct Days(NaiveDate, NaiveDate);

impl FromStr for Days {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let dates = first.parse().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last);
        dates
            .map(|(first, last)| Self(first, last))
            .ok_or("give a date, or the first and the last, as 2026-03-02..2026-03-08")
    }
}

#[derive(Default)]
pub struct Changes {
    /// The UTC dates that gain or lose a task, as days since 1970.
    pub days: Vec<i64>,
    pub new_tasks: i64,
    pub updated_tasks: i64,
    /// The tasks that were removed and not replaced.
    pub dropped_tasks: i64,
}

pub struct Merge<'a> {
    session: &'a TemporarySession,
    archive: &'a mut Archive,
    /// The days whose archived rows are replaced, in each table that has incoming rows.
    replaced: Option<Days>,
    /// Rows of this origin replace their copies from lower origins, which a wrong time zone may have put on another
    /// day.
    correcting: Option<u8>,
    work: &'a Work,
    run: String,
    has_begun: bool,
    /// The files that go into the next manifest, and those whose rows have yet to be merged into them.
    settled: BTreeSet<DayFile>,
    unmerged: BTreeSet<DayFile>,
}

impl<'a> Merge<'a> {
    pub fn new(
        session: &'a TemporarySession,
        archive: &'a mut Archive,
        replaced: Option<Days>,
        work: &'a Work,
    ) -> Self {
        let (files, heads) = (ARCHIVED_TABLES.into_iter().flat_map(|table| archive.files(table)), archive.heads());
        let (settled, unmerged) = files.partition(|file| heads.iter().all(|head| head.files.contains(file)));
        let correcting = replaced.map(|_| INCOMING);
        Self { session, archive, replaced, correcting, work, run: unique_name(), has_begun: false, settled, unmerged }
    }

    /// Makes the archive hold these files' rows, and no others.
    pub async fn repair(self, mut intact: BTreeSet<DayFile>, saved: BTreeSet<DayFile>) -> Result<()> {
        // A lost last run knew all the other files, and may have replaced their rows on purpose.
        let is_last_run = self.archive.is_lost_run(&saved);
        intact.retain(|old| !is_last_run || saved.iter().all(|new| new.folder() != old.folder()));
        let mut merge = Self { settled: intact, unmerged: saved, correcting: is_last_run.then_some(UNMERGED), ..self };
        merge.begin().await?;
        merge.add(Vec::new()).await.map(drop)
    }

    /// `incoming` has the rows of some of the tables.
    pub async fn add(mut self, incoming: Vec<(&str, LogicalPlan)>) -> Result<Changes> {
        let rows_of = |table: &str| incoming.iter().find(|rows| rows.0 == table).map(|rows| rows.1.clone());
        self.work.doing("comparing with the archive".to_owned());
        if !incoming.is_empty() {
            self.refuse_bad_load(rows_of("tasks")).await?;
        }
        let changes = self.merge_tasks(rows_of("tasks")).await?;
        for table in &ARCHIVED_TABLES[1..] {
            self.merge_table(table, rows_of(table)).await?;
        }
        if !self.has_begun && self.archive.is_free_of_duplicates() {
            return Ok(changes);
        }
        self.archive.commit(&self.run, self.settled).await?;
        if let Err(error) = self.archive.clean_up(&self.run).await {
            self.work.statement.warn(format!("the rows are archived, but replaced files were not deleted: {error}"));
        }
        Ok(changes)
    }

    async fn begin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) { Ok(()) } else { self.archive.begin(&self.run).await }
    }

    /// SQL for whether an archived row is of the replaced days.
    fn is_replaced(&self, time: &str, has_incoming: bool) -> String {
        let days = self.replaced.filter(|_| has_incoming);
        days.map_or("false".to_owned(), |Days(first, last)| {
            format!("CAST({time} AS DATE) BETWEEN DATE '{first}' AND DATE '{last}'")
        })
    }
}

/// Plans a scan of those `files` that belong to the table.
pub fn read_files(
    archive: &Archive,
    table: &str,
    files: &BTreeSet<DayFile>,
    session: &TemporarySession,
) -> Result<LogicalPlan> {
    let opened = archive.open_files(&files.iter().filter(|file| file.table() == table).cloned().collect())?;
    let columns = scan::columns_of(&[], &standard_columns(table).unwrap_or_default(), session.zone());
    scan::plan(&opened.iter().enumerate().collect::<Vec<_>>(), &columns, session.zone())
}
