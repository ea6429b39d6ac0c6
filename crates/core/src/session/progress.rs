//! The line that shows that long work is going on. indicatif fills its line to the terminal's edge, where the echo
//! of Ctrl-C wraps and leaves that line behind, so it is not used.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use crate::output::terminal_width;

const QUIET_TIME: Duration = Duration::from_millis(700);
const FRAME_TIME: Duration = Duration::from_millis(100);
const FRAMES: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const CLEAR_LINE: &str = "\r\x1b[K";
/// The terminal echoes Ctrl-C as ^C. If that wrapped, the wrong line would be cleared.
const SPARE_COLUMNS: usize = 4;

#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    message: Option<String>,
    is_drawn: bool,
    is_finished: bool,
}

impl Progress {
    /// It draws only on a terminal, and nothing at first, so that quick work does not flicker.
    pub fn start() -> Self {
        let progress = Self::default();
        if io::stderr().is_terminal() && !std::env::var("TERM").is_ok_and(|name| name == "dumb") {
            let drawn = progress.clone();
            std::thread::spawn(move || drawn.draw_until_finished());
        }
        progress
    }

    pub fn set_message(&self, message: String) {
        self.state().message = Some(message);
    }

    pub fn finish(&self) {
        let mut state = self.state();
        state.is_finished = true;
        if std::mem::take(&mut state.is_drawn) {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn draw_until_finished(&self) {
        let started = Instant::now();
        std::thread::sleep(QUIET_TIME);
        for frame in FRAMES.chars().cycle() {
            let mut state = self.state();
            if state.is_finished {
                return;
            }
            let message =
                state.message.as_deref().unwrap_or("working (Ctrl-C stops it)").replace(char::is_control, " ");
            let mut line = format!("{frame} {:.1} s  {message}", started.elapsed().as_secs_f64());
            let room = terminal_width().unwrap_or(80).saturating_sub(SPARE_COLUMNS);
            while line.width() > room {
                line.pop();
            }
            let _ = io::stderr().write_all(format!("{CLEAR_LINE}{line}").as_bytes());
            state.is_drawn = true;
            drop(state);
            std::thread::sleep(FRAME_TIME);
        }
    }
}
