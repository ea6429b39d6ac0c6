//! The interactive prompt (REPL).

mod commands;
mod editor;
mod pager;
mod psql;
mod script;
mod shell;

use std::path::PathBuf;

use capsql_core::error::{Error, Result};
use capsql_core::output::{note, report, warn};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Editor};

pub use self::commands::words;
use self::editor::Names;
pub use self::shell::Shell;
use crate::settings::Settings;

const HISTORY_ENTRIES: usize = 5000;

pub fn interact(settings: Settings) -> Result<()> {
    let data = match (settings.inputs.demo.is_some(), settings.inputs.sources.len() + settings.inputs.tables.len()) {
        (true, 0) => "the demo warehouse",
        (true, _) => "the demo warehouse and your data",
        (false, 0) => "no data (start with --source or --demo)",
        (false, _) => "your data",
    };
    let greeting = format!("capsql {} on {data}, in {}.", env!("CARGO_PKG_VERSION"), settings.inputs.zone);
    let mut shell = Shell::open(settings, true)?;
    shell.warn_of_broken_files(None);
    note(&format!("{greeting}\nTry .run cu_sizing, .queries or .help. SQL ends with a semicolon."));

    let colours = if std::env::var_os("NO_COLOR").is_some_and(|set| !set.is_empty()) {
        ColorMode::Disabled
    } else {
        ColorMode::Enabled
    };
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .color_mode(colours)
        .max_history_size(HISTORY_ENTRIES)
        .map_err(terminal_error)?;
    let mut editor: Editor<Names, FileHistory> = Editor::with_config(config.build()).map_err(terminal_error)?;
    let mut history = history_file();
    if let Some(path) = &history {
        // The error is ignored, because the file does not exist on the first run.
        let _ = editor.load_history(path);
    }
    while !shell.has_quit {
        editor.set_helper(Some(Names::of(&shell.session)));
        let input = match editor.readline("capsql> ") {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(terminal_error(error)),
        };
        editor.add_history_entry(input.trim_end()).map_err(terminal_error)?;
        if let Some(Err(error)) = history.as_ref().map(|path| editor.append_history(path)) {
            warn(&format!("the history can't be saved: {error}"));
            history = None;
        }
        shell.pager.terminal_rows = editor.dimensions().map(|(_, rows)| usize::from(rows));
        match shell.run_script(as_command(&input).unwrap_or(&input), None) {
            Ok(()) => {}
            Err(Error::Interrupted) => note("Interrupted."),
            Err(error) => report(&error),
        }
    }
    Ok(())
}

/// Translates the words that people know from other prompts, such as `exit`, into dot commands.
fn as_command(input: &str) -> Option<&'static str> {
    match input.trim().trim_end_matches(';') {
        "help" | "?" => Some(".help"),
        "quit" | "exit" => Some(".quit"),
        _ => None,
    }
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("CAPSQL_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".capsql_history")))
}

fn terminal_error(error: ReadlineError) -> Error {
    Error::Failed(error.to_string())
}
