//! Carries out a client's commands.

use std::sync::Arc;

use capsql_planner::Statement;
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::command::Command;
use super::connection::{Connection, Content, Portal};
use super::cursor::{Cursor, Encoding};
use super::encode::{Column, Formats};
use super::limits::run_on_own_thread;
use super::planning::Planner;
use super::refusal::{Outcome, refuse};

impl Connection<'_> {
    /// Waits for work on another thread, but stops waiting if the client disconnects.
    async fn wait_while_connected<T>(&mut self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        tokio::select! {
            outcome = work => outcome,
            reason = self.wire.gone() => Err(reason),
        }
    }

    /// Runs `job` with a planner on the files as they are now.
    pub async fn plan<T, Job>(&mut self, job: impl FnOnce(Planner) -> Job + Send + 'static) -> Outcome<T>
    where
        T: Send + 'static,
        Job: Future<Output = Outcome<T>> + 'static,
    {
        let warehouse = Arc::clone(&self.server.warehouse);
        let engine = warehouse.engine.clone();
        let snapshot = self.wait_while_connected(warehouse.snapshot()).await?;
        if !self.told.ptr_eq(&Arc::downgrade(&snapshot.warnings)) {
            self.told = Arc::downgrade(&snapshot.warnings);
            snapshot.warnings.iter().try_for_each(|warning| self.wire.put_warning(warning))?;
        }
        let (variables, statement) = (self.variables.clone(), Statement::default());
        let work =
            run_on_own_thread(engine, statement.clone(), move || job(Planner::new(snapshot, variables, statement)));
        self.wait_while_connected(work).await
    }

    /// Plans the command, if it is a query.
    pub async fn open(&mut self, command: Command, formats: Formats) -> Outcome<Portal> {
        let content = match command {
            Command::Query(query) => Content::Rows(self.plan(move |planner| planner.open(query)).await?),
            other => Content::Command(other),
        };
        Ok(Portal { content, formats, is_held: false })
    }

    /// Returns None if the portal gives no rows.
    pub fn columns_of(&self, content: &Content) -> Option<Vec<Column>> {
        let content = match content {
            Content::Command(Command::Fetch { name, .. }) => &self.portals.get(name)?.content,
            other => other,
        };
        match content {
            Content::Rows(cursor) => Some(cursor.columns.clone()),
            Content::Command(_) => None,
        }
    }

    /// Gives the portal back if it is a query's, which may be asked for more rows.
    pub async fn execute(&mut self, portal: Portal, most_rows: usize) -> Outcome<Option<Portal>> {
        match portal.content {
            Content::Rows(cursor) => {
                let (cursor, rows) = self.send_rows(cursor, Encoding::Rows(portal.formats.clone()), most_rows).await?;
                if rows == most_rows {
                    self.wire.put(Reply::PortalSuspended(PortalSuspended::new()))?;
                } else {
                    self.complete(format!("SELECT {rows}"))?;
                }
                Ok(Some(Portal { content: Content::Rows(cursor), ..portal }))
            }
            Content::Command(command) => self.run_command(command, &portal.formats).await.map(|()| None),
        }
    }

    async fn run_command(&mut self, command: Command, formats: &Formats) -> Outcome<()> {
        let tag = match command {
            // A query's portal holds its rows, so none comes here.
            Command::Empty | Command::Query(_) => {
                return self.wire.put(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
            }
            Command::Copy { query, format } => {
                let cursor = self.plan(move |planner| planner.open(query)).await?;
                format.opening(&cursor.columns).into_iter().try_for_each(|reply| self.wire.put(reply))?;
                let (_, rows) = self.send_rows(cursor, Encoding::Copy(format.clone()), usize::MAX).await?;
                format.closing(rows).into_iter().try_for_each(|reply| self.wire.put(reply))?;
                return self.complete(format!("COPY {rows}"));
            }
            Command::NoOp(tag) => tag,
            Command::Begin => {
                self.is_in_transaction = true;
                "BEGIN"
            }
            Command::End(tag) => {
                self.end_transaction();
                tag
            }
            Command::Set { name, value, is_local } => {
                if let Some(warning) = self.variables.set(&name, value.as_deref(), is_local)? {
                    self.wire.put_warning(&warning)?;
                }
                "SET"
            }
            Command::ResetAll => {
                self.variables.reset();
                "RESET"
            }
            Command::DiscardAll => {
                self.variables.reset();
                self.prepared.clear();
                self.portals.clear();
                "DISCARD ALL"
            }
            Command::Deallocate(name) => {
                self.prepared.retain(|known, _| name.as_ref().is_some_and(|name| name != known));
                if name.is_some() { "DEALLOCATE" } else { "DEALLOCATE ALL" }
            }
            Command::Close(name) => {
                self.portals.retain(|known, _| name.as_ref().is_some_and(|name| name != known));
                "CLOSE CURSOR"
            }
            Command::Declare { name, query, is_held } => {
                let portal = self.open(Command::Query(query), Formats::default()).await?;
                self.keep_portal(name, Portal { is_held, ..portal })?;
                "DECLARE CURSOR"
            }
            Command::Fetch { name, rows } => {
                let portal = self.take_portal(&name)?;
                let Content::Rows(cursor) = portal.content else { refuse!(INVALID_CURSOR_STATE, "{name} has no rows") };
                let (cursor, rows) = self.send_rows(cursor, Encoding::Rows(formats.clone()), rows).await?;
                self.keep_portal(name, Portal { content: Content::Rows(cursor), ..portal })?;
                return self.complete(format!("FETCH {rows}"));
            }
        };
        self.complete(tag.to_owned())
    }

    pub fn end_transaction(&mut self) {
        self.is_in_transaction = false;
        self.variables.end_transaction();
        self.portals.retain(|_, portal| portal.is_held);
    }

    fn complete(&mut self, tag: String) -> Outcome<()> {
        self.wire.put(Reply::CommandComplete(CommandComplete::new(tag)))
    }

    /// A batch at a time, so that a slow reader holds the query back and no result is held whole.
    async fn send_rows(
        &mut self,
        mut cursor: Cursor,
        encoding: Encoding,
        most_rows: usize,
    ) -> Outcome<(Cursor, usize)> {
        let mut sent = 0;
        while sent < most_rows {
            let (encoding, wanted, is_first) = (encoding.clone(), most_rows - sent, sent == 0);
            let (engine, statement) = (self.server.warehouse.engine.clone(), cursor.statement.clone());
            let read = run_on_own_thread(engine, statement, move || async move {
                let rows = cursor.read(wanted, &encoding, is_first).await?;
                Ok((cursor, rows))
            });
            let rows;
            (cursor, rows) = self.wait_while_connected(read).await?;
            let Some((count, encoded)) = rows else { break };
            self.wire.put_encoded(encoded);
            self.wire.flush().await?;
            sent += count;
        }
        cursor.statement.warnings().take().iter().try_for_each(|warning| self.wire.put_warning(warning))?;
        Ok((cursor, sent))
    }
}
