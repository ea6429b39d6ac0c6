//! `capsql test`: runs sqllogictest files, each in a session of its own.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use capsql_core::error::{At, Error, Result, fail, failure};
use capsql_core::library::{broken_files, files_in, read_text};
use capsql_core::output::{Cell, Rows, report, warn};
use capsql_core::session::{Engine, Session};
use futures::FutureExt;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Record, Runner};

use crate::repl::words;
use crate::settings::Settings;

const FLAGS_KEY: &str = "capsql:";
const WARNINGS_QUERY: &str = ".warnings";

/// The named files, and the `.slt` files in the named folders.
pub fn test_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        // A test can be given by its name alone, like a query: `capsql test long_tasks`.
        let by_name = Path::new("tests").join(path).with_extension("slt");
        let path = if !path.exists() && by_name.is_file() { &by_name } else { path };
        let found =
            if path.is_dir() { files_in(path, "slt")? } else { Vec::from_iter(path.exists().then(|| path.clone())) };
        if found.is_empty() {
            fail!("there are no .slt files at {}. `capsql init` writes an example", path.display());
        }
        files.extend(found);
    }
    Ok(files)
}

/// Runs every file, and fails if any did. `settings_for` takes the flags that a file asks for.
pub fn test(files: &[PathBuf], settings_for: impl Fn(&[&str]) -> Result<Settings>) -> Result<()> {
    // Broken files are reported here, because a test's session prints no warnings and perhaps no test calls them.
    for (_, reason) in broken_files(&*settings_for(&[])?.library.load()?) {
        warn(&reason);
    }
    let mut failed_files = 0;
    for path in files {
        let verdict = match run_file(path, &settings_for).at(path.display()) {
            Ok((cases, 0)) => format!("ok, {cases} passed"),
            Ok((cases, failed)) => format!("FAILED, {failed} of {cases}"),
            Err(error @ (Error::Failed(_) | Error::Sql(..))) => {
                report(&error);
                "FAILED, could not run".to_owned()
            }
            Err(stop) => return Err(stop),
        };
        failed_files += usize::from(verdict.starts_with("FAILED"));
        // A closed pipe must not turn failed tests into a quiet success.
        let _ = writeln!(io::stdout(), "{}: {verdict}", path.display());
    }
    if failed_files > 0 {
        fail!("{failed_files} of {} test files failed", files.len());
    }
    Ok(())
}

/// Returns the number of cases in the file, and how many of them failed.
fn run_file(path: &Path, settings_for: impl Fn(&[&str]) -> Result<Settings>) -> Result<(usize, usize)> {
    let text = normalized(&read_text(path)?);
    let records = sqllogictest::parse_with_name::<DefaultColumnType>(&text, path.display().to_string())
        .map_err(|error| failure!("line {}: {}", error.location().line(), error.kind()))?;
    let mut cases = 0;
    for record in &records {
        match record {
            Record::Statement { retry: None, .. } | Record::Query { retry: None, .. } => cases += 1,
            Record::Comment(_) | Record::Newline => {}
            other => fail!("only statement and query are supported, not `{}`", other.to_string().trim()),
        }
    }
    if cases == 0 {
        fail!("it has no statement or query");
    }
    let flag_lines = text.lines().filter_map(|line| line.strip_prefix('#')?.trim_start().strip_prefix(FLAGS_KEY));
    let flags = flag_lines.map(words).collect::<Result<Vec<_>>>()?.concat();
    let settings = settings_for(&flags.iter().map(String::as_str).collect::<Vec<_>>())?;
    if !settings.args.is_empty() {
        fail!("--arg does not reach a test's SQL. Write name => value in the call");
    }
    let database = Database::open(settings)?;
    let mut runner = Runner::new(|| async { Ok(database.clone()) });
    let mut failed = 0;
    for record in records {
        // The runner's blocking call starts an executor, inside which the planner can't block. This future never
        // waits, so polling it once is enough.
        let Some(Err(mismatch)) = runner.run_async(record).now_or_never() else { continue };
        if database.state().is_interrupted {
            return Err(Error::Interrupted);
        }
        failed += 1;
        report(&failure!("{}: {}", mismatch.location(), mismatch.kind().display(false).to_string().trim_end()));
    }
    Ok((cases, failed))
}

/// Corrects two common mistakes. The parser does not treat a line of spaces as blank, and it reads the word after
/// `query` as the column types, even if that word is `rowsort`.
fn normalized(text: &str) -> String {
    let add_types = |line| if line == "query rowsort" { "query T rowsort" } else { line };
    text.lines().map(|line| format!("{}\n", add_types(line.trim_end()))).collect()
}

#[derive(Clone)]
struct Database(Arc<Mutex<State>>);

struct State {
    engine: Engine,
    session: Session,
    is_interrupted: bool,
}

impl Database {
    fn open(settings: Settings) -> Result<Self> {
        let mut engine = settings.engine()?;
        engine.kept_warnings = Some(Mutex::default());
        let session = settings.open_session(&engine)?;
        Ok(Self(Arc::new(Mutex::new(State { engine, session, is_interrupted: false }))))
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl DB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        let State { engine, session, is_interrupted } = &mut *self.state();
        let sql = sql.trim().trim_end_matches(';');
        let rows = if sql == WARNINGS_QUERY {
            let kept = engine.kept_warnings.iter();
            let warnings = kept.flat_map(|kept| kept.lock().unwrap_or_else(PoisonError::into_inner).clone());
            warnings.map(|warning| vec![warning]).collect()
        } else {
            let cells = engine.run(async |work| {
                let Some(plan) = session.plan(sql, work).await? else { return Ok(Vec::new()) };
                Rows::collect(session.execute(plan, work).await?, usize::MAX).await?.cells(&session.options.zone)
            });
            *is_interrupted = matches!(cells, Err(Error::Interrupted));
            cells?.iter().map(|row| row.iter().map(rounded).collect()).collect()
        };
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }
}

/// Rounds to six decimals, so that a test does not depend on the order in which doubles were added.
fn rounded(cell: &Cell) -> String {
    match cell {
        Cell::Null => "NULL".to_owned(),
        Cell::Text(text) if text.is_empty() => "(empty)".to_owned(),
        Cell::Float(value) => {
            format!("{value:.6}").parse::<f64>().map_or_else(|_| value.to_string(), |value| (value + 0.0).to_string())
        }
        Cell::List(items) => format!("[{}]", items.iter().map(rounded).collect::<Vec<_>>().join(", ")),
        other => other.exact(),
    }
}
