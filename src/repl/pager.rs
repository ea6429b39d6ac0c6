//! Shows text that is taller than the terminal in a pager.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use capsql_core::error::{Error, Result};
use capsql_core::output::warn;
use capsql_core::session::Engine;

use super::commands::words;

/// The lines below a result: its count of rows, and the next prompt.
const LINES_BELOW: usize = 2;
/// Each is set unless the user has set it. F quits if the text fits after all, and X leaves it on the screen.
const LESS_SETTINGS: [(&str, &str); 2] = [("LESS", "FRX"), ("LESSCHARSET", "utf-8")];

pub struct Pager {
    pub is_on: bool,
    /// None unless a person is at the prompt, and the output goes to the terminal.
    pub terminal_rows: Option<usize>,
}

impl Pager {
    pub fn is_needed_for(&self, text: &str) -> bool {
        self.is_on && self.terminal_rows.is_some_and(|rows| text.lines().count() + LINES_BELOW > rows)
    }

    /// Prints the text as it is if it fits, or if there is no pager.
    pub fn show(&self, text: &str, engine: &Engine) -> Result<()> {
        if !self.is_needed_for(text) {
            return Ok(write!(io::stdout(), "{text}")?);
        }
        // Ctrl-C reaches capsql as well as the pager, and would end it if no work were running.
        let outcome = engine.run(async |work| {
            work.hide_progress();
            work.set_must_finish(true);
            let Some(mut pager) = start() else { return Ok(write!(io::stdout(), "{text}")?) };
            if let Some(mut input) = pager.stdin.take() {
                // The error is ignored, because the user may quit before the pager has read everything.
                let _ = input.write_all(text.as_bytes());
            }
            // If Ctrl-C ended the pager, its signal may not have been handled here yet.
            let grace = Duration::from_millis(if pager.wait()?.success() { 50 } else { 1000 });
            let ended = Instant::now();
            while work.check().is_ok() && ended.elapsed() < grace {
                std::thread::sleep(Duration::from_millis(10));
            }
            Ok(())
        });
        if matches!(outcome, Err(Error::Interrupted)) { Ok(()) } else { outcome }
    }
}

/// No shell stands in between, because Ctrl-C would end the shell and leave the pager on the terminal.
fn start() -> Option<Child> {
    let chosen = std::env::var("PAGER").ok();
    if chosen.is_none() && std::env::var("TERM").is_ok_and(|terminal| terminal == "dumb") {
        return None;
    }
    let parts =
        words(chosen.as_deref().unwrap_or("less")).inspect_err(|error| warn(&format!("PAGER: {error}"))).ok()?;
    let (program, arguments) = parts.split_first()?;
    let settings = LESS_SETTINGS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none());
    let started = Command::new(program).args(arguments).envs(settings).stdin(Stdio::piped()).spawn();
    if let (Err(error), Some(_)) = (&started, &chosen) {
        warn(&format!("the pager {program} can't be started: {error}. Change PAGER, or write .pager off"));
    }
    started.ok()
}
