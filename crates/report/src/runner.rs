//! Runs queries in one session, with the report's parameters in scope.

use std::sync::Arc;

use capsql_core::error::Result;
use capsql_core::output::{Cell, Rows};
use capsql_core::session::{Engine, Session, SessionOptions};
use capsql_planner::{Kept, keep};
use datafusion::execution::SendableRecordBatchStream;

use super::document::Document;

pub struct Runner {
    pub session: Session,
    engine: Engine,
    /// Many blocks read the same tasks, so a warning that was given before is left out.
    new_warnings: Vec<String>,
}

impl Runner {
    pub fn open(session_options: SessionOptions) -> Result<Self> {
        let engine = Engine::new(session_options.threads)?;
        let (session, warnings) = engine.run(async |work| {
            let session = Session::open(session_options, work).await?;
            Ok((session, work.statement.warnings().take()))
        })?;
        let new_warnings = engine.warn_once(warnings);
        Ok(Self { session, engine, new_warnings })
    }

    /// The name of the report for the platform of the tasks.
    pub fn default_report(&mut self) -> Result<String> {
        let options = &self.session.options;
        let given = options.args.iter().rfind(|(key, _)| key == "platform").map(|(_, platform)| platform);
        let platform = given.or(options.library.default_args.get("platform"));
        let args = Vec::from_iter(platform.map(|platform| ("platform".to_owned(), platform.clone())));
        let cells = self
            .call("_default_report", &args, async |rows| Rows::collect(rows, 1).await)?
            .cells(&self.session.options.zone)?;
        Ok(cells.concat().first().map(super::table::text_of).unwrap_or_default())
    }

    pub fn query(&mut self, document: &Document, sql: &str, fence_line: usize, most_rows: usize) -> Result<Rows> {
        self.session.library.add(document.function(sql, fence_line));
        self.call(&document.function_name, &self.session.options.args.clone(), async |rows| {
            Rows::collect(rows, most_rows).await
        })
    }

    /// The result as a table for later queries.
    pub fn keep(&mut self, document: &Document, sql: &str, fence_line: usize, most_rows: usize) -> Result<Kept> {
        self.session.library.add(document.function(sql, fence_line));
        let (args, context) = (self.session.options.args.clone(), self.session.context.task_ctx());
        self.call(&document.function_name, &args, async |rows| Ok(keep(rows, most_rows, &context).await?))
    }

    pub fn read(&self, kept: &Kept, most_rows: usize) -> Result<Rows> {
        self.engine.run(async |_| {
            let rows = self.session.context.read_table(Arc::clone(&kept.table))?.execute_stream().await?;
            Rows::collect(rows, most_rows).await
        })
    }

    fn call<T>(
        &mut self,
        function: &str,
        args: &[(String, String)],
        take: impl AsyncFnOnce(SendableRecordBatchStream) -> Result<T>,
    ) -> Result<T> {
        let (taken, warnings) = self.engine.run(async |work| {
            let plan = self.session.plan_call(function, args, work).await?;
            let taken = take(self.session.execute(plan, work).await?).await?;
            Ok((taken, work.statement.warnings().take()))
        })?;
        self.new_warnings.extend(self.engine.warn_once(warnings));
        Ok(taken)
    }

    pub fn first_row(&mut self, document: &Document, sql: &str) -> Result<Vec<Cell>> {
        Ok(self.query(document, sql, 0, 1)?.cells(&self.session.options.zone)?.concat())
    }

    /// The warnings since the last call. They have already been printed to standard error.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.new_warnings)
    }
}
