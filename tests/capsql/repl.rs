//! The REPL, through a real terminal.

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use unicode_width::UnicodeWidthStr;

use crate::support::{BINARY, Folder, wait_until};

/// So tall that nothing scrolls, and a row keeps its number.
const ROWS: u16 = 400;
const COLUMNS: u16 = 80;
const PROMPT: &str = "capsql> ";
const PATIENCE: Duration = Duration::from_secs(60);
const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const ENDLESS: &str = "SELECT sum(value) FROM range(1000000000000000);\r";

const TASKS: &str = "task_id,project,start_time,end_time,cpu_seconds
a,数据仓库,2026-03-02 01:00:00,2026-03-02 02:00:00,7200
b,ads,2026-03-02 02:00:00,2026-03-02 03:00:00,3600
";

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    /// Where the input that is being typed began.
    prompt_row: u16,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    fn open(folder: &Folder) -> Self {
        Self::with_pager(folder, "")
    }

    fn with_pager(folder: &Folder, pager: &str) -> Self {
        let size = PtySize { rows: ROWS, cols: COLUMNS, pixel_width: 0, pixel_height: 0 };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.cwd(folder.path());
        command.env_clear();
        command.env("HOME", folder.path());
        command.env("TERM", "xterm-256color");
        command.env("TZ", "UTC");
        command.env("PAGER", pager);
        let child = pair.slave.spawn_command(command).unwrap();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0_u8; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                if sender.send(buffer[..length].to_vec()).is_err() {
                    break;
                }
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        let parser = vt100::Parser::new(ROWS, COLUMNS, 0);
        let mut terminal = Self { child, keyboard, output, parser, prompt_row: 0, _master: pair.master };
        terminal.answer();
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.keyboard.flush().unwrap();
    }

    fn cursor_row(&self) -> u16 {
        self.parser.screen().cursor_position().0
    }

    /// The screen from the last prompt down to the cursor.
    fn lines(&self) -> Vec<String> {
        let rows = self.parser.screen().rows(0, COLUMNS).take(usize::from(self.cursor_row()) + 1);
        rows.skip(usize::from(self.prompt_row)).map(|row| row.trim_end().to_owned()).collect()
    }

    #[track_caller]
    fn wait_until(&mut self, what: &str, is_there: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_there(self) {
            let left = deadline.checked_duration_since(Instant::now());
            let Some(bytes) = left.and_then(|left| self.output.recv_timeout(left).ok()) else {
                panic!("{what:?} did not appear on\n{}", self.parser.screen().contents());
            };
            self.parser.process(&bytes);
        }
    }

    #[track_caller]
    fn wait_for(&mut self, text: &str) {
        self.wait_until(text, |terminal| terminal.lines().iter().any(|line| line.contains(text)));
    }

    /// Waits for the next prompt, and gives all that lies between the last one's line and it.
    #[track_caller]
    fn answer(&mut self) -> String {
        self.wait_until("a new prompt", |terminal| {
            let lines = terminal.lines();
            let is_after_prompt = usize::from(terminal.parser.screen().cursor_position().1) == PROMPT.len();
            is_after_prompt && lines.len() > 1 && lines[lines.len() - 1] == PROMPT.trim_end()
        });
        let lines = self.lines();
        self.prompt_row = self.cursor_row();
        lines[1..lines.len() - 1].join("\n")
    }

    #[track_caller]
    fn enter(&mut self, input: &str) -> String {
        self.press(&format!("{input}\r"));
        self.answer()
    }

    #[track_caller]
    fn answers(&mut self, input: &str, parts: &[&str]) {
        let answer = self.enter(input);
        assert!(parts.iter().all(|part| answer.contains(part)), "expected {parts:?} after {input:?} in\n{answer}");
    }

    /// Drops what has been typed.
    #[track_caller]
    fn cancel(&mut self) -> String {
        self.press(CTRL_C);
        self.answer()
    }

    /// The colour of the input's character at `place`.
    fn colour(&self, place: u16) -> vt100::Color {
        self.parser.screen().cell(self.prompt_row, PROMPT.len() as u16 + place).unwrap().fgcolor()
    }

    #[track_caller]
    fn leaves_after(mut self, keys: &str) {
        self.press(keys);
        wait_until(&format!("{keys:?} ended the REPL"), || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn project() -> Folder {
    let folder = Folder::with_file("tasks.csv", TASKS);
    folder.write("capsql.toml", "source = \"tasks=tasks.csv\"\n");
    folder
}

#[test]
fn input_goes_on_until_a_semicolon_outside_quotes() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.answers("SELECT length('a;\rb') -- not yet;\r* 14 AS answer;", &["│     56 │", "1 row"]);
}

#[test]
fn history_recalls_a_whole_statement_in_the_next_session() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.answers("SELECT 6\r* 7 AS answer;", &["42"]);
    terminal.answers(UP, &["42"]);
    terminal.leaves_after(CTRL_D);

    let mut terminal = Terminal::open(&folder);
    terminal.answers(UP, &["42"]);
    terminal.leaves_after(".quit\r");
}

#[test]
fn keywords_strings_and_numbers_have_their_own_colours() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.press("SELECT 'from', 12, project");
    terminal.wait_for("12, project");
    let [keyword, string, number, name] = [0, 8, 15, 19].map(|place| terminal.colour(place));
    assert_eq!(name, vt100::Color::Default);
    assert!(![string, number, name].contains(&keyword) && ![number, name].contains(&string) && number != name);
}

#[test]
fn tab_completes_every_kind_of_name() {
    let folder = project();
    folder.write("queries/my_own_query.sql", "SELECT 1 AS one");
    let mut terminal = Terminal::open(&folder);
    terminal.enter("CREATE TABLE fresh_table AS SELECT 1 AS fresh_column;");
    let cases = [
        ("SELECT * FROM job_dep", "SELECT * FROM job_dependencies"),
        ("SELECT * FROM tasks WHERE cpu_sec", "SELECT * FROM tasks WHERE cpu_seconds"),
        ("SELECT required_c", "SELECT required_cu"),
        ("SELECT * FROM cu_sizing(window_s", "SELECT * FROM cu_sizing(window_start =>"),
        ("SELECT * FROM fresh_t", "SELECT * FROM fresh_table"),
        (".desc", ".describe"),
        (".run my_own", ".run my_own_query"),
        (".run cu_sizing fac", ".run cu_sizing factor="),
    ];
    for (typed, completed) in cases {
        terminal.press(&format!("{typed}\t"));
        terminal.wait_for(completed);
        terminal.cancel();
    }
}

#[test]
fn commands_tell_what_there_is() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    let commands = [".tables", ".describe", ".queries", ".run", ".reload", ".format", ".timer", ".save", ".chart"];
    terminal.answers(".help", &commands);
    terminal.answers(".help required_cu", &["required_cu(core_hours, window_hours"]);
    terminal.answers(".tables", &["│ tasks ", "│ source_audit "]);
    terminal.answers(".describe storage", &["│ day     │ DATE    │", "│ bytes   │ DOUBLE  │"]);
    terminal.answers(".describe load_profile", &["peak_cores"]);
    let sizing = terminal.enter(".queries sizing");
    assert!(sizing.contains("cu_sizing") && !sizing.contains("load_profile"), "{sizing}");
}

#[test]
fn format_and_timer_hold_until_they_are_changed() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.enter(".format csv");
    assert_eq!(terminal.enter("SELECT 1 AS a, 2 AS b;"), "a,b\n1,2");
    terminal.enter(".timer on");
    terminal.answers("SELECT 3 AS a;", &["a\n3\nTime: "]);
    terminal.enter(".timer off");
    assert_eq!(terminal.enter("SELECT 4 AS a;"), "a\n4");
}

#[test]
fn save_writes_the_last_result_or_its_sql() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.answers(".save out.csv", &["error", "no result yet"]);
    terminal.answers("SELECT value AS n FROM range(500) ORDER BY n;", &["500 rows", "the first 100"]);
    terminal.answers(".save out.csv", &["Wrote out.csv"]);
    assert_eq!(folder.read("out.csv").lines().count(), 501);

    terminal.enter("SELECT sum(cpu_seconds) AS work FROM tasks;");
    terminal.answers(".save work.sql", &["Wrote"]);
    terminal.answers(".run work", &["10800"]);
    terminal.answers(".save work.sql", &["error", "exists"]);
    assert_eq!(folder.csv(&["run", "work"]), "work\n10800\n");
    terminal.enter("CREATE FUNCTION total(tasks TABLE) RETURNS TABLE RETURN (SELECT sum(cpu_seconds) FROM tasks);");
    terminal.answers(".save total.sql", &["Wrote"]);
    terminal.answers(".run total", &["10800"]);
}

#[test]
fn reload_reads_new_data_and_queries_and_keeps_what_was_made() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.enter("CREATE VIEW total AS SELECT sum(cpu_seconds) AS work FROM tasks;");
    terminal.enter("CREATE FUNCTION two() RETURNS TABLE RETURN (SELECT 2 AS factor);");
    folder.write("tasks.csv", format!("{TASKS}c,ads,2026-03-02 03:00:00,2026-03-02 04:00:00,200\n"));
    folder.write("queries/doubled.sql", "SELECT work * factor AS work FROM total, two()");
    terminal.answers(".reload", &["Reloaded"]);
    terminal.answers(".run doubled", &["22000"]);
}

#[test]
fn chart_draws_bars_to_scale_and_columns_over_time() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.enter("SELECT project, cpu_seconds FROM tasks ORDER BY cpu_seconds;");
    let chart = terminal.enter(".chart");
    let blocks: Vec<usize> = chart.lines().skip(1).map(|line| line.matches('█').count()).collect();
    assert!(blocks.len() == 2 && blocks[0] > 20 && blocks[0] == blocks[1] / 2, "{chart}");

    terminal.answers(".run load_profile step='30 minutes'", &["4 rows"]);
    terminal.answers(".chart", &["avg_cores", "2 │█", "2026-03-02 01:00:00", "2026-03-02 02:30:00"]);
    terminal.answers(".chart peak_task", &["error", "Did you mean"]);
}

#[test]
fn tables_align_chinese_text_and_fit_the_terminal() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    let narrow = terminal.enter("SELECT project, cpu_seconds FROM tasks;");
    assert!(narrow.contains("│ ads      │        3600 │") && narrow.contains("│ 数据仓库 │        7200 │"), "{narrow}");

    // Long text wraps inside its cell, and none of it is lost.
    let wide = terminal.enter("SELECT repeat(project, 30) AS name, cpu_seconds FROM tasks;");
    let rows: Vec<&str> = wide.lines().filter(|line| line.contains('│')).collect();
    assert!(
        rows.iter().all(|row| row.starts_with('│') && row.ends_with('│') && row.width() == rows[0].width()),
        "{wide}"
    );
    assert_eq!(wide.matches('库').count(), 30, "{wide}");

    // A few wide rows are shown vertically.
    terminal.answers(".run load_profile", &["row 2 of 2", "│ gb_hours "]);

    // With more rows, the columns that don't fit go on in a second table.
    let profile = terminal.enter(".run load_profile step='5 minutes'");
    assert!(!profile.contains("row 1 of") && profile.matches("│ bucket ").count() > 1, "{profile}");
    assert!(profile.contains("tasks_started") && profile.contains("gb_hours"), "{profile}");
    assert!(profile.lines().filter(|line| line.contains('│')).all(|row| row.starts_with('│') && row.ends_with('│')));
}

#[test]
fn long_work_shows_progress_and_ctrl_c_keeps_the_session() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.enter("CREATE TABLE kept AS SELECT 6 * 7 AS answer;");
    for _ in 0..2 {
        terminal.press(ENDLESS);
        terminal.wait_for("Ctrl-C stops it");
        assert!(terminal.cancel().contains("Interrupted"));
    }
    terminal.press("SELECT half a thought");
    terminal.wait_for("thought");
    terminal.cancel();
    terminal.answers("SELECT * FROM kept;", &["42"]);
    terminal.leaves_after(CTRL_D);
}

#[test]
fn ctrl_c_clears_the_progress_line() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.press(ENDLESS);
    terminal.wait_for("Ctrl-C stops it");
    let answer = terminal.cancel();
    assert!(!answer.contains("Ctrl-C stops it"), "{answer}");
}

#[test]
fn a_backslash_command_needs_no_semicolon() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.answers(r"\dt", &["│ tasks "]);
    terminal.answers(r"\d storage", &["│ bytes "]);
    terminal.answers(r"\?", &[".pager", r"\dt"]);
    terminal.answers(r"\nope", &["error", r"no command \nope"]);
    terminal.answers(r"SELECT 6 * 7 AS answer \gx", &["│ answer │ 42 "]);
    terminal.leaves_after("\\q\r");
}

#[cfg(unix)]
#[test]
fn only_a_tall_result_goes_to_the_pager_and_its_end_is_harmless() {
    // Each row takes five lines.
    let tall = r"SELECT value AS n FROM range(100) ORDER BY n \gx";
    let folder = project();
    folder.write("pager.sh", "cat > paged.txt\n");
    let mut terminal = Terminal::with_pager(&folder, "/bin/sh pager.sh");
    terminal.answers("SELECT 6 * 7 AS answer;", &["42"]);
    assert!(!folder.path().join("paged.txt").exists());
    assert!(terminal.enter(tall).ends_with("100 rows"));
    assert!(folder.read("paged.txt").contains("row 100 of 100"));

    folder.write("pager.sh", "exit 0\n");
    assert!(terminal.enter(tall).ends_with("100 rows"));

    folder.write("pager.sh", "echo paging\nexec sleep 600\n");
    terminal.press(&format!("{tall}\r"));
    terminal.wait_for("paging");
    assert!(terminal.cancel().ends_with("100 rows"));

    terminal.enter(".pager off");
    terminal.press(&format!("{tall}\r"));
    terminal.wait_until("the last row", |terminal| terminal.parser.screen().contents().contains("row 100 of 100"));
}

#[test]
fn the_prompt_goes_on_after_an_error() {
    let folder = project();
    let mut terminal = Terminal::open(&folder);
    terminal.answers("SELEC 1;", &["error"]);
    terminal.answers("SELECT * FROM taks;", &["Did you mean tasks?"]);
    terminal.answers("SELECT 1 / 0;", &["error"]);
    terminal.answers(".tabels", &["Did you mean .tables?"]);
    terminal.answers(".run cu_sizing factor=0", &["error", "factor"]);
    terminal.answers(".format xml", &["error", "csv"]);
    terminal.answers("SELECT 6 * 7 AS answer;", &["42"]);
    terminal.leaves_after(CTRL_D);
}
