//! All the sources of one kind.

use std::collections::{HashMap, HashSet};

use capsql_core::error::{Result, fail};
use capsql_planner::{conform, did_you_mean};
use capsql_udfs::standard_columns;
use datafusion::arrow::datatypes::Field;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident};
use tokio::sync::OnceCell;

use super::Cleaned;
use super::duplicates::deduplicate_across_files;
use super::temporary_session::{TemporarySession, literal, quoted};
use crate::audit::{self, Finding, Reporting};
use crate::files::DataFile;
use crate::kind::{ARCHIVED_TABLES, AUDIT, Kind, Output};
use crate::location::export_of;
use crate::scan;

#[derive(Debug, Default)]
pub struct Source {
    /// `KIND=LOCATION`, without secrets.
    pub label: String,
    /// The time zone for times that are written without one.
    pub zone: String,
    pub files: Vec<DataFile>,
    pub findings: Vec<Finding>,
    /// True for an archive whose rows are already valid and unique, so that they need no cleaning.
    pub is_clean: bool,
    pub is_trusted: bool,
}

impl Source {
    fn is_archive(&self) -> bool {
        self.files.iter().any(|file| file.is_archived)
    }
}

/// What one source, or all of one kind, give to a table.
pub struct Feed {
    pub label: String,
    /// The time zone for times that are written without one.
    pub zone: String,
    pub is_archive: bool,
    /// True if the kind feeds this table and no other of tasks, storage and costs.
    pub is_whole_history: bool,
    pub rows: LogicalPlan,
}

#[derive(Debug)]
pub struct Export {
    pub kind: Kind,
    pub sources: Vec<Source>,
    distinct: OnceCell<Cleaned>,
}

impl Export {
    pub fn new(kind: Kind, source: Source) -> Self {
        Self { kind, sources: vec![source], distinct: OnceCell::new() }
    }

    pub fn columns(&self, zone: &str) -> Vec<Field> {
        let files: Vec<&DataFile> = self.sources.iter().flat_map(|source| &source.files).collect();
        scan::columns_of(&files, &self.kind.columns, zone)
    }

    /// Every column of every file, with the rows that two exports both hold counted once.
    pub(super) async fn distinct_rows(&self, session: &TemporarySession) -> Result<&Cleaned> {
        let sources: Vec<&Source> = self.sources.iter().filter(|source| !source.is_archive()).collect();
        self.distinct.get_or_try_init(|| self.rows_of(sources, session)).await
    }

    async fn rows_of(&self, sources: Vec<&Source>, session: &TemporarySession) -> Result<Cleaned> {
        let (mut files, mut labels, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        let (mut seen, mut numbers) = (HashSet::new(), HashMap::new());
        for (source, file) in sources.iter().flat_map(|source| source.files.iter().map(move |file| (source, file))) {
            if seen.insert(&file.shown) {
                // The parts of one export share a number.
                files.push((*numbers.entry(export_of(&file.shown)).or_insert(labels.len()), file));
                labels.push(source.label.as_str());
            }
        }
        let mut plan = scan::plan(&files, &self.columns(session.zone()), session.zone())?;
        if numbers.len() > 1 && !self.kind.removes_repeats() {
            plan = deduplicate_across_files(plan, &labels, session, &mut findings).await?;
        }
        Ok(Cleaned { plan, findings })
    }

    /// What each source gives to `table`, in the table's columns.
    pub(super) async fn feeds(
        &self,
        table: &str,
        session: &TemporarySession,
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<Feed>> {
        let declared = scan::columns_of(&[], &self.kind.columns, session.zone());
        findings.extend(self.sources.iter().flat_map(|source| source.findings.iter().cloned()));
        let sources = self.sources.iter().filter(|source| !source.files.is_empty());
        // Tasks are read source by source, because their ids reveal duplicates. Other rows are read together, because a
        // kind may add them up across its sources.
        let (apart, together): (Vec<&Source>, _) = sources.partition(|source| table == "tasks" || source.is_archive());
        let mut inputs = Vec::new();
        for source in apart {
            // For storage and costs, an archive has one file for each run that is not merged yet. The latest wins.
            let files: Vec<_> = source.files.iter().rev().enumerate().collect();
            for files in files.chunks(if table == "tasks" { files.len() } else { 1 }) {
                inputs.push((source.label.clone(), source, scan::plan(files, &declared, session.zone())?));
            }
        }
        if let Some(first) = together.first() {
            let distinct = self.distinct_rows(session).await?;
            findings.extend(distinct.findings.iter().cloned());
            let labels: Vec<&str> = together.iter().map(|source| source.label.as_str()).collect();
            inputs.push((labels.join(", "), first, distinct.plan.clone()));
        }
        let mut feeds = Vec::new();
        for (label, source, rows) in inputs {
            let rows =
                LogicalPlanBuilder::from(rows).project(declared.iter().map(|field| ident(field.name())))?.build()?;
            for output in self.kind.outputs.iter().filter(|output| output.table == table || output.table == AUDIT) {
                let mapped = self.map(output, source, rows.clone(), session).await?;
                findings.extend(self.unknown_columns(output, &mapped, &label)?);
                let what =
                    format!("to feed {}, the result of {}", output.table, output.function.as_deref().unwrap_or(&label));
                let rows =
                    conform(mapped, &standard_columns(&output.table).unwrap_or_default(), session.zone(), &what)?;
                if output.table == AUDIT {
                    findings.extend(audit::refuse_doubts(audited(rows, &label, session).await?, source.is_trusted)?);
                } else {
                    feeds.push(Feed {
                        label: label.clone(),
                        zone: source.zone.clone(),
                        is_archive: source.is_archive(),
                        is_whole_history: ARCHIVED_TABLES
                            .iter()
                            .all(|&other| self.kind.fills(other) == (other == table)),
                        rows,
                    });
                }
            }
        }
        Ok(feeds)
    }

    /// Reports result columns that the table lacks. It is an error if one looks like a misspelling of a column that the
    /// kind leaves empty.
    fn unknown_columns(&self, output: &Output, rows: &LogicalPlan, label: &str) -> Result<Vec<Finding>> {
        let (Some(function), Some(columns)) = (&output.function, standard_columns(&output.table)) else {
            return Ok(Vec::new());
        };
        let known: Vec<&str> = columns
            .iter()
            .map(|column| column.name.as_str())
            .chain(["left_out_because", "warning", "is_doubt"])
            .collect();
        let given: Vec<String> = rows.schema().fields().iter().map(|field| field.name().to_lowercase()).collect();
        let absent = || known.iter().filter(|name| !given.iter().any(|given| given == *name));
        // The export's own columns may pass through, unless one lacks only its unit, as `cpu` for `cpu_seconds`.
        let is_work =
            |name: &str| absent().any(|known| known.starts_with(&format!("{name}_")) && known.ends_with("_seconds"));
        let is_read = |name: &str| self.kind.columns.iter().any(|column| column.name == name) && !is_work(name);
        let mut findings = Vec::new();
        for name in
            given.iter().filter(|name| !known.contains(&name.as_str()) && !name.starts_with('_') && !is_read(name))
        {
            let same_start = absent().find(|known| known.split('_').next() == name.split('_').next());
            let hint =
                same_start.map_or_else(|| did_you_mean(name, absent()), |known| format!(" Did you mean {known}?"));
            if !hint.is_empty() {
                fail!(
                    "the kind {function} gives a column {name}, which {} does not have.{hint} If not, leave it out",
                    output.table
                );
            }
            let problem =
                format!("columns of the kind {function} that {} does not have, which are ignored", output.table);
            findings.push(Finding::new(label, problem, 1, name).reported(Reporting::WarningOnly));
        }
        Ok(findings)
    }

    async fn map(
        &self,
        output: &Output,
        source: &Source,
        rows: LogicalPlan,
        session: &TemporarySession,
    ) -> Result<LogicalPlan> {
        let Some(function) = &output.function else { return Ok(rows) };
        let zone = if output.takes_zone { format!(", timezone => {}", literal(&source.zone)) } else { String::new() };
        let mapped =
            session.over(&format!("SELECT * FROM {}((SELECT * FROM input){zone})", quoted(function)), rows).await?;
        let reads_a_standard_table = mapped.apply_with_subqueries(|part| match part {
            LogicalPlan::TableScan(scan) if standard_columns(scan.table_name.table()).is_some() => {
                Ok(TreeNodeRecursion::Stop)
            }
            _ => Ok(TreeNodeRecursion::Continue),
        })?;
        if reads_a_standard_table == TreeNodeRecursion::Stop {
            fail!(
                "the kind {function} reads a standard table, which it may itself be feeding. Load what it needs with --table"
            );
        }
        Ok(mapped)
    }
}

/// Turns the rows of a kind's own check into findings. A row with `is_doubt` stops the load.
async fn audited(rows: LogicalPlan, label: &str, session: &TemporarySession) -> Result<Vec<Finding>> {
    let is_doubt = if rows.schema().has_column_with_unqualified_name("is_doubt") { "is_doubt" } else { "false" };
    let sql = format!("SELECT CASE WHEN {is_doubt} THEN 1 ELSE 0 END, problem, rows, example FROM input");
    let found = session.findings(&sql, rows, &[label, ""]).await?;
    let mark_doubt = |finding: Finding| match finding.source.is_empty() {
        true => Finding { source: label.to_owned(), ..finding }.reported(Reporting::Doubt),
        false => finding,
    };
    Ok(found.into_iter().map(mark_doubt).collect())
}
