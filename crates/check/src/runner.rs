//! Runs one check after another in one session.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use capsql_core::error::{Error, Result, fail, failure};
use capsql_core::library;
use capsql_core::output::{Cell, Rows};
use capsql_core::session::{Engine, Session, SessionOptions};
use capsql_planner::Definition;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use super::findings::{Columns, EMPTY_SOURCE, Finding, Severity};
use super::lookups::Lookups;
use super::needs::{Needs, Table};

const MAX_FINDINGS: usize = 100_000;
/// These tables don't show whether there was input. An empty audit is good news, the list prices and offers always
/// exist, and the rest only adjust defaults.
const NOT_INPUTS: [&str; 6] = ["source_audit", "prices", "offers", "deadlines", "current_elastic", "capacity_history"];

pub struct Runner<'a> {
    engine: &'a Engine,
    session: Session,
    lookups: Arc<Lookups>,
    /// Cached answers, by the table's SQL.
    has_rows: HashMap<String, bool>,
}

impl<'a> Runner<'a> {
    pub fn open(engine: &'a Engine, session_options: SessionOptions) -> Result<Self> {
        let session = engine.run(async |work| Session::open(session_options, work).await)?;
        let lookups = Lookups::watch(&session.context)?;
        Ok(Self { engine, session, lookups, has_rows: HashMap::new() })
    }

    /// Returns no findings if the check passed, and a `Skipped` finding if it lacks its input.
    pub fn findings_of(&mut self, check: &str) -> Result<Vec<Finding>> {
        let entry = library::find(&self.session.library, check)?;
        let definition = entry.definition()?;
        let needs = Needs::of(definition, &self.session)?;
        if !needs.absent.is_empty() {
            let empty = self.empty_among(&needs.tables)?;
            return Ok(vec![self.skipped(needs.absent, &empty)]);
        }
        // Planned first, so that a mistake in a check or its arguments shows even while it has no data.
        let (plan, tables_read) = self.plan(check, definition)?;
        let columns = Columns::of(&plan)?;
        let empty = self.empty_among(&needs.tables)?;
        if !empty.is_empty() {
            return Ok(vec![self.skipped(Vec::new(), &empty)]);
        }
        let findings = self.execute(check, plan, &columns);
        if needs.is_declared { findings } else { self.skip_if_input_is_empty(findings, &tables_read) }
    }

    /// Handles a check without a `needs:` line. If it finds a problem, that is reported. It passes only if every table
    /// that it reads has rows. If it fails to run, it counts as skipped only if all those tables are empty.
    fn skip_if_input_is_empty(
        &mut self,
        findings: Result<Vec<Finding>>,
        tables_read: &BTreeSet<String>,
    ) -> Result<Vec<Finding>> {
        let is_alarm = |finding: &Finding| finding.severity < Severity::Info;
        match &findings {
            Ok(found) if found.iter().any(is_alarm) => return findings,
            Err(Error::Interrupted) => return findings,
            _ => {}
        }
        let inputs = tables_read.iter().filter(|name| !NOT_INPUTS.contains(&name.as_str()));
        let inputs: Vec<Table> = inputs.map(|name| Table::named(name)).collect();
        let empty = self.empty_among(&inputs)?;
        if empty.is_empty() || (findings.is_err() && empty.len() < inputs.len()) {
            return findings;
        }
        let mut skipped = self.skipped(Vec::new(), &empty);
        skipped.message += " If it can do without, list what it must have in a `-- needs:` line.";
        Ok([skipped].into_iter().chain(findings.unwrap_or_default()).collect())
    }

    fn skipped(&self, mut advice: Vec<String>, empty: &[&Table]) -> Finding {
        let mut finding = Finding::new(Severity::Skipped, String::new());
        for table in empty {
            advice.push(match table.given_as(&self.session) {
                Some(given) => {
                    (finding.severity, finding.rule) = (Severity::Error, EMPTY_SOURCE.to_owned());
                    let as_of = if self.session.options.as_of.is_some() { ", and --as-of" } else { "" };
                    format!("Needs rows in {}, and {given} has none. Check that export{as_of}.", table.name)
                }
                None => table.advice(),
            });
        }
        Finding { message: advice.join(" "), ..finding }
    }

    fn plan(&self, check: &str, definition: &Definition) -> Result<(LogicalPlan, BTreeSet<String>)> {
        let mut args = self.session.options.args.clone();
        args.retain(|(key, _)| definition.parameter(key).is_some());
        self.lookups.take();
        let session = &self.session;
        let plan = self.engine.run(async |work| session.plan_call(check, &args, work).await)?;
        Ok((plan, self.lookups.take()))
    }

    fn execute(&self, check: &str, plan: LogicalPlan, columns: &Columns) -> Result<Vec<Finding>> {
        let plan = LogicalPlanBuilder::from(plan).limit(0, Some(MAX_FINDINGS + 1))?.build()?;
        let session = &self.session;
        let rows = self.engine.run(async |work| {
            work.doing(format!("running {check}"));
            Rows::collect(session.execute(plan, work).await?, MAX_FINDINGS).await
        })?;
        if !rows.is_whole() {
            fail!("it gives over {MAX_FINDINGS} findings. Group them, or add a LIMIT");
        }
        let cells = rows.cells(&session.options.zone)?;
        (1..).zip(cells).map(|(row_number, row)| columns.finding(row_number, row)).collect()
    }

    fn empty_among<'t>(&mut self, tables: &'t [Table]) -> Result<Vec<&'t Table>> {
        let mut empty = Vec::new();
        for table in tables {
            if !self.has_rows(table)? {
                empty.push(table);
            }
        }
        Ok(empty)
    }

    fn has_rows(&mut self, table: &Table) -> Result<bool> {
        if let Some(known) = self.has_rows.get(&table.sql) {
            return Ok(*known);
        }
        let (session, sql) = (&mut self.session, format!("SELECT count(*) > 0 FROM {}", table.sql));
        let answer = self.engine.run(async |work| {
            let plan = session.plan(&sql, work).await?.ok_or_else(|| failure!("{} is not a table", table.name))?;
            Rows::collect(session.execute(plan, work).await?, 1).await?.cells(&session.options.zone)
        })?;
        let has_rows = answer.concat() == [Cell::Boolean(true)];
        self.has_rows.insert(table.sql.clone(), has_rows);
        Ok(has_rows)
    }
}
