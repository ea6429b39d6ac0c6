//! Runs statements and shows their results, for a script or for a person.

use std::io::Write;
use std::time::Instant;

use capsql_core::error::{At, Result, fail, failure};
use capsql_core::library;
use capsql_core::output::{Format, Printer, Rows, chart, note, report, terminal_width, warn};
use capsql_core::session::{Engine, Session, Work};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;

use super::pager::Pager;
use super::psql::as_dot_command;
use super::script::{Kind, Step, steps};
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
    pub(super) pager: Pager,
    pub(super) is_interactive: bool,
    pub(super) shows_time: bool,
    pub(super) has_quit: bool,
    pub(super) last_sql: Option<String>,
    pub(super) last_result: Option<LastResult>,
    /// The broken query files that the user has not yet been warned about.
    pub(super) broken_files: Vec<(String, String)>,
    /// Whether a backslash command was unknown. The script goes on, and fails at its end.
    has_skipped_a_line: bool,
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
            pager: Pager { is_on: true, terminal_rows: None },
            is_interactive,
            shows_time: false,
            has_quit: false,
            last_sql: None,
            last_result: None,
            has_skipped_a_line: false,
        })
    }

    /// Runs the statements in order, and stops at the first error. An unknown backslash command fails only its own line.
    pub fn run_script(&mut self, script: &str, file: Option<&str>) -> Result<()> {
        self.warn_of_broken_files(None);
        let steps = steps(script);
        for &Step { kind, text, line } in &steps {
            let placed = |outcome: Result<()>| match file {
                Some(file) => outcome.at(format_args!("{file}, statement at line {line}")),
                None if steps.len() > 1 && line > 1 => outcome.at(format_args!("statement at line {line}")),
                None => outcome,
            };
            placed(match kind {
                Kind::Sql => self.run_sql(text),
                Kind::VerticalSql => self.run_sql_vertically(text),
                Kind::DotCommand => self.run_command(text),
                Kind::BackslashCommand => match as_dot_command(text, self.printer.format) {
                    Ok(command) => self.run_command(&command),
                    Err(unknown) => {
                        if let Err(error) = placed(Err(unknown)) {
                            report(&error);
                        }
                        self.has_skipped_a_line = true;
                        Ok(())
                    }
                },
                Kind::Misplaced => Err(failure!("end the statement with a semicolon before {text}")),
            })?;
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
        if self.has_skipped_a_line {
            fail!("a backslash command was skipped, as the error above says");
        }
        self.printer.finish()
    }

    pub(super) fn print_text(&self, text: &str) -> Result<()> {
        self.pager.show(text, &self.engine)
    }

    pub(super) fn print_rows(&mut self, rows: &Rows) -> Result<()> {
        if self.printer.shows_tables() {
            self.print_text(&self.printer.text_of(rows)?)
        } else {
            self.printer.print(rows)
        }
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

    fn run_sql_vertically(&mut self, sql: &str) -> Result<()> {
        let format = self.printer.format;
        if self.printer.file.is_none() {
            self.printer.format = Format::Vertical;
        }
        let outcome = self.run_sql(sql);
        self.printer.format = format;
        outcome
    }

    fn show(&mut self, plan: impl AsyncFnOnce(&mut Session, &Work) -> Result<Option<LogicalPlan>>) -> Result<()> {
        let started = Instant::now();
        let Self { engine, session, printer, pager, is_interactive, .. } = self;
        let shows_preview = *is_interactive && printer.shows_tables();
        let mut for_pager: Option<(String, String, Vec<String>)> = None;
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
            let text = printer.text_of(&rows.first(SHOWN_ROWS))?;
            let count = match rows.total {
                1 => "1 row".to_owned(),
                total @ 0..=SHOWN_ROWS => format!("{total} rows"),
                total => {
                    format!("{total} rows, of which the first {SHOWN_ROWS} are shown. `.save FILE` writes them all")
                }
            };
            if pager.is_needed_for(&text) {
                // The warnings wait until the pager has ended, because it would push them off the screen.
                for_pager = Some((text, count, work.statement.warnings().take()));
            } else {
                write!(std::io::stdout(), "{text}")?;
                note(&count);
            }
            Ok(Some(LastResult { plan, rows: Some(rows) }))
        })?;
        let seconds = started.elapsed().as_secs_f64();
        self.last_result = result.or(self.last_result.take());
        if let Some((text, count, warnings)) = for_pager {
            self.print_text(&text)?;
            note(&count);
            warnings.iter().for_each(|warning| warn(warning));
        }
        if self.is_interactive {
            self.printer.finish()?;
        }
        if self.shows_time {
            note(&format!("Time: {seconds:.3} s"));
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

    pub(super) fn chart(&mut self, columns: &[&str]) -> Result<()> {
        let zone = self.settings.inputs.zone.clone();
        let mut drawn = String::new();
        self.with_last_result(async |stream, _| {
            let rows = Rows::collect(stream, KEPT_ROWS).await?;
            if !rows.is_whole() {
                fail!("the last result has over {KEPT_ROWS} rows: group it before charting it");
            }
            let width = terminal_width().unwrap_or(100);
            drawn = chart::render(&rows.names(), &rows.cells(&zone)?, columns, width)?;
            Ok(())
        })?;
        self.print_text(&drawn)
    }
}
