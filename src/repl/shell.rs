//! Runs statements and shows their results, for a script or for a person.

use std::io::Write;
use std::time::Instant;

use capsql_core::error::{At, Result, fail};
use capsql_core::library;
use capsql_core::output::{Format, Printer, Rows, chart, note, terminal_width, warn};
use capsql_core::session::{Engine, Session, Work, split};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;

use crate::settings::Settings;

/// At the prompt, more rows than this would scroll the table's header off the screen.
const SHOWN_ROWS: usize = 100;
/// This many rows are kept for `.chart` and `.save`. A longer result is computed again when it is saved.
const KEPT_ROWS: usize = 200_000;

pub struct Shell {
    pub(super) engine: Engine,
    pub(super) session: Session,
    pub(super) settings: Settings,
    pub(super) printer: Printer,
    pub(super) is_interactive: bool,
    pub(super) shows_time: bool,
    pub(super) has_quit: bool,
    pub(super) last_sql: Option<String>,
    pub(super) last_result: Option<LastResult>,
    /// The broken query files that the user has not yet been warned about.
    pub(super) broken_files: Vec<(String, String)>,
}

pub struct LastResult {
    pub plan: LogicalPlan,
    /// None if the rows were streamed to the output and not kept.
    pub rows: Option<Rows>,
}

impl Shell {
    pub fn open(settings: Settings, is_interactive: bool) -> Result<Self> {
        let engine = settings.engine()?;
        let printer = Printer::new(&settings.output());
        let session = settings.open_session(&engine)?;
        Ok(Self {
            broken_files: library::broken_files(&session.library),
            engine,
            session,
            settings,
            printer,
            is_interactive,
            shows_time: false,
            has_quit: false,
            last_sql: None,
            last_result: None,
        })
    }

    /// Runs the statements in order, and stops at the first error.
    pub fn run_script(&mut self, script: &str, file: Option<&str>) -> Result<()> {
        self.warn_of_broken_files(None);
        let pieces = split(script);
        for piece in &pieces {
            let outcome = if piece.is_command { self.run_command(piece.text) } else { self.run_sql(piece.text) };
            match file {
                Some(file) => outcome.at(format_args!("{file}, statement at line {}", piece.line))?,
                None if pieces.len() > 1 && piece.line > 1 => {
                    outcome.at(format_args!("statement at line {}", piece.line))?
                }
                None => outcome?,
            }
            if self.has_quit {
                break;
            }
        }
        Ok(())
    }

    pub fn run_query(&mut self, name: &str, args: &[(String, String)]) -> Result<()> {
        self.warn_of_broken_files(Some(name));
        self.show(async |session, work| session.plan_call(name, args, work).await.map(Some))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.printer.finish()
    }

    /// Warns once about each broken file. The query that is about to run is skipped, because it gives an error itself.
    pub(super) fn warn_of_broken_files(&mut self, about_to_run: Option<&str>) {
        for (name, message) in std::mem::take(&mut self.broken_files) {
            if about_to_run.is_none_or(|running| running.to_lowercase() != name) {
                warn(&message);
            }
        }
    }

    fn run_sql(&mut self, sql: &str) -> Result<()> {
        self.show(async |session, work| session.plan(sql, work).await)?;
        self.last_sql = Some(sql.to_owned());
        Ok(())
    }

    fn show(&mut self, plan: impl AsyncFnOnce(&mut Session, &Work) -> Result<Option<LogicalPlan>>) -> Result<()> {
        let started = Instant::now();
        let Self { engine, session, printer, is_interactive, .. } = self;
        let shows_preview = *is_interactive && printer.format == Format::Table && printer.file.is_none();
        let result = engine.run(async |work| {
            let Some(plan) = plan(session, work).await? else { return Ok(None) };
            let stream = session.execute(plan.clone(), work).await?;
            if matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Copy(_)) {
                // These statements return only a row count, which must not be mixed into a script's output.
                return Rows::collect(stream, 0).await.map(|_| None);
            }
            if !shows_preview {
                printer.print_stream(stream, || work.hide_progress()).await?;
                return Ok(Some(LastResult { plan, rows: None }));
            }
            let rows = Rows::collect(stream, KEPT_ROWS).await?;
            work.hide_progress();
            printer.print_stream(rows.first(SHOWN_ROWS).stream(), || ()).await?;
            match rows.total {
                1 => note("1 row"),
                total @ 0..=SHOWN_ROWS => note(&format!("{total} rows")),
                total => note(&format!(
                    "{total} rows, of which the first {SHOWN_ROWS} are shown. `.save FILE` writes them all"
                )),
            }
            Ok(Some(LastResult { plan, rows: Some(rows) }))
        })?;
        self.last_result = result.or(self.last_result.take());
        if self.is_interactive {
            self.printer.finish()?;
        }
        if self.shows_time {
            note(&format!("Time: {:.3} s", started.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    /// Passes the last result to `use_rows`. The result is computed again if it was not kept whole.
    pub(super) fn with_last_result(
        &mut self,
        use_rows: impl AsyncFnOnce(SendableRecordBatchStream, &Work) -> Result<()>,
    ) -> Result<()> {
        let Some(last) = &self.last_result else { fail!("there is no result yet: run a query first") };
        self.engine.run(async |work| match last.rows.as_ref().filter(|rows| rows.is_whole()) {
            Some(rows) => use_rows(rows.stream(), work).await,
            None => use_rows(self.session.execute(last.plan.clone(), work).await?, work).await,
        })
    }

    pub(super) fn chart(&mut self, column: Option<&str>) -> Result<()> {
        let zone = self.settings.inputs.zone.clone();
        self.with_last_result(async |stream, work| {
            let rows = Rows::collect(stream, KEPT_ROWS).await?;
            if !rows.is_whole() {
                fail!("the last result has over {KEPT_ROWS} rows: group it before charting it");
            }
            let width = terminal_width().unwrap_or(100);
            let chart = chart::render(&rows.names(), &rows.cells(&zone)?, column, width)?;
            work.hide_progress();
            Ok(write!(std::io::stdout(), "{chart}")?)
        })
    }
}
