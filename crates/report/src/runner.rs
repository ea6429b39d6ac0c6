//! Runs queries in one session, with the report's parameters in scope.

use capsql_core::error::Result;
use capsql_core::output::{Cell, Rows};
use capsql_core::session::{Engine, Session, SessionOptions};

use super::document::Document;

pub struct Runner<'a> {
    document: &'a Document,
    pub session: Session,
    engine: Engine,
    /// Many blocks read the same tasks, so a warning that was given before is left out.
    new_warnings: Vec<String>,
}

impl<'a> Runner<'a> {
    pub fn open(document: &'a Document, session_options: SessionOptions) -> Result<Self> {
        let engine = Engine::new(session_options.threads)?;
        let (session, warnings) = engine.run(async |work| {
            let session = Session::open(session_options, work).await?;
            Ok((session, work.statement.warnings().take()))
        })?;
        let new_warnings = engine.warn_once(warnings);
        Ok(Self { document, session, engine, new_warnings })
    }

    pub fn query(&mut self, sql: &str, fence_line: usize, most_rows: usize) -> Result<Rows> {
        let (session, document) = (&self.session, self.document);
        session.library.add(document.function(sql, fence_line));
        let (rows, warnings) = self.engine.run(async |work| {
            let plan = session.plan_call(&document.function_name, &session.options.args, work).await?;
            let rows = Rows::collect(session.execute(plan, work).await?, most_rows).await?;
            Ok((rows, work.statement.warnings().take()))
        })?;
        self.new_warnings.extend(self.engine.warn_once(warnings));
        Ok(rows)
    }

    pub fn first_row(&mut self, sql: &str) -> Result<Vec<Cell>> {
        Ok(self.query(sql, 0, 1)?.cells(&self.session.options.zone)?.concat())
    }

    /// The warnings since the last call. They have already been printed to standard error.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.new_warnings)
    }
}
