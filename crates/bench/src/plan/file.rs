//! A plan's file, as written. A value that is wrong by itself is refused here, where the parser knows its line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use capsql_core::error::{At, Error, Result, failure};
use capsql_core::library::read_text;
use capsql_planner::did_you_mean;
use datafusion::arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

pub const LONGEST_TIME: Duration = Duration::from_secs(366 * 24 * 3600);

pub type Key<T> = Option<Spanned<T>>;
pub type Words = Spanned<Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanEntry {
    #[serde(default)]
    pub seed: i64,
    pub repeats: Option<Count<1, 1000>>,
    pub records: Option<String>,
    pub currency: Option<String>,
    pub reference: Key<String>,
    pub sample_every: Key<Time>,
    pub tpch_scale: Key<f64>,
    pub ssb_scale: Key<f64>,
    #[serde(default)]
    pub engine: Vec<Spanned<EngineEntry>>,
    #[serde(default)]
    pub stage: Vec<Spanned<StageEntry>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    Datafusion,
    Postgres,
    Command,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EngineEntry {
    pub name: Spanned<Name>,
    pub kind: EngineKind,
    #[serde(default)]
    pub set_up: Vec<Words>,
    #[serde(default)]
    pub tear_down: Vec<Words>,
    pub set_up_timeout: Option<Time>,
    pub give_up_after: Option<Count<1, 100_000_000>>,
    pub prices: Key<Prices>,
    pub overrides: Key<String>,
    pub load: Key<String>,
    pub pid_file: Key<String>,

    pub threads: Key<Count<1, 1024>>,

    pub host: Key<String>,
    pub port: Key<u16>,
    pub user: Key<String>,
    pub database: Key<String>,
    pub password_env: Key<String>,
    pub tls: Key<bool>,
    pub ca_file: Key<String>,
    pub on_connect: Key<String>,
    pub connect_timeout: Key<Time>,

    pub command: Option<Words>,
    pub header_lines: Key<Count<0, 1000>>,
    pub count_rows: Key<bool>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub compute_per_hour: Option<Amount>,
    pub storage_gb: Option<Amount>,
    pub storage_per_gb_month: Option<Amount>,
    pub per_call: Option<Amount>,
    pub network_per_gb: Option<Amount>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StageKind {
    Offline,
    Online,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StageEntry {
    pub name: Spanned<Name>,
    pub kind: StageKind,
    pub events: Spanned<Vec<Spanned<EventEntry>>>,
    pub engines: Option<Words>,
    pub concurrency: Option<Count<1, 1024>>,
    pub timeout: Option<Time>,
    pub warm_up: Key<Count<0, 1000>>,
    pub compare_rows: Key<bool>,
    pub shape: Key<String>,
    pub rate: Key<f64>,
    pub duration: Key<Time>,
    pub speedup: Key<f64>,
    pub arrivals: Key<String>,
    pub seed: Key<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventEntry {
    pub sql: Key<String>,
    pub file: Key<String>,
    pub folder: Key<String>,
    pub tpch: Key<Value>,
    pub ssb: Key<Value>,
    pub load: Key<String>,
    pub command: Option<Words>,
    pub name: Key<String>,
    pub weight: Key<Count<1, 1000>>,
    pub at: Key<Offset>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub struct Count<const LEAST: usize, const MOST: usize>(pub usize);

impl<const LEAST: usize, const MOST: usize> TryFrom<i64> for Count<LEAST, MOST> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let count = usize::try_from(number).ok().filter(|count| (LEAST..=MOST).contains(count));
        count.map(Self).ok_or_else(|| format!("give a whole number from {LEAST} to {MOST}, not {number}"))
    }
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let is_valid = number.is_finite() && number >= 0.0;
        if is_valid { Ok(Self(number)) } else { Err(format!("give a number of 0 or more, not {number}")) }
    }
}

/// A name that is safe to use in a path, a command and a task's id.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = name.starts_with(char::is_alphanumeric)
            && name.chars().count() <= 64
            && name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character));
        let rule = "a name starts with a letter or digit, and has up to 64 letters, digits, _, - and .";
        if is_plain { Ok(Self(name)) } else { Err(rule.to_owned()) }
    }
}

/// A length of time, which may be 0.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Offset(pub Duration);

impl TryFrom<Value> for Offset {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        // Arrow would take a bare number for months.
        let text = value.as_str().filter(|text| text.ends_with(|last: char| last.is_ascii_alphabetic()));
        let interval = text.and_then(|text| parse_interval_month_day_nano(text).ok()).filter(|parts| parts.months == 0);
        let seconds = interval.map(|parts| f64::from(parts.days) * 86_400.0 + parts.nanoseconds as f64 / 1e9);
        let length = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let length = length.filter(|length| *length <= LONGEST_TIME);
        length.map(Self).ok_or_else(|| "give a duration with a unit, such as \"30 seconds\", up to 366 days".to_owned())
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Offset")]
pub struct Time(pub Duration);

impl TryFrom<Offset> for Time {
    type Error = String;

    fn try_from(Offset(length): Offset) -> Result<Self, String> {
        if length.is_zero() { Err("give a duration above 0".to_owned()) } else { Ok(Self(length)) }
    }
}

pub fn value<T: Clone>(key: &Key<T>) -> Option<T> {
    key.as_ref().map(|key| key.get_ref().clone())
}

/// Where a key's value starts, if it is given.
pub fn offset<T>(key: &Key<T>) -> Option<usize> {
    key.as_ref().map(|key| key.span().start)
}

pub struct PlanFile {
    shown: String,
    text: String,
    /// Absolute. The plan's paths start from it, and its commands run in it.
    pub folder: PathBuf,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<(Self, PlanEntry)> {
        let text = read_text(path).at(path.display())?;
        let folder = std::path::absolute(path)?.parent().map(Path::to_path_buf).unwrap_or_default();
        let file = Self { shown: path.display().to_string(), text, folder };
        // The parser's own report quotes the line, which may hold a password.
        let entry = toml::from_str(&file.text)
            .or_else(|error| Err(explain(&error)).at(file.place_at(error.span().unwrap_or_default().start)))?;
        Ok((file, entry))
    }

    fn place_at(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}, line {line}", self.shown)
    }

    pub fn place<T>(&self, of: &Spanned<T>) -> String {
        self.place_at(of.span().start)
    }

    /// The place where this text first appears, or else the first line.
    pub fn place_of(&self, text: &str) -> String {
        self.place_at(self.text.find(text).unwrap_or_default())
    }

    pub fn refuse<T, U>(&self, what: &Spanned<T>, why: impl std::fmt::Display) -> Result<U> {
        Err(failure!("{}: {why}", self.place(what)))
    }

    /// Refuses any of these keys that is given, since it would do nothing.
    pub fn forbid(&self, keys: &[(&str, Option<usize>)], goes_with: &str) -> Result<()> {
        match keys.iter().find_map(|(key, offset)| Some((key, (*offset)?))) {
            Some((key, offset)) => Err(failure!("{}: {key} goes only with {goes_with}", self.place_at(offset))),
            None => Ok(()),
        }
    }
}

fn explain(error: &toml::de::Error) -> Error {
    let message = error.message().trim();
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next().unwrap_or_default(), quoted.next()) {
        ("unknown field", Some("password" | "url" | "dsn")) => failure!(
            "a password doesn't go in a plan. Give host, port, user and database, and name its variable in password_env"
        ),
        ("unknown field", Some(key)) => {
            let known: Vec<&str> = quoted.collect();
            failure!("there is no key {key} here.{} The keys are {}", did_you_mean(key, &known), known.join(", "))
        }
        ("unknown variant", Some(kind)) => {
            failure!("there is no kind {kind}. Choose from {}", quoted.collect::<Vec<_>>().join(", "))
        }
        ("missing field", Some(key)) => failure!("this needs the key {key}"),
        // It would repeat the text, which may be a command with a password.
        _ if message.starts_with("invalid type: string") && message.ends_with("a sequence") => {
            failure!("give a list here. A command is a list of words, and set_up and tear_down are lists of commands")
        }
        _ if message.starts_with("invalid type") && ["i64", "u16"].iter().any(|number| message.ends_with(number)) => {
            failure!("give a whole number here, without quotes")
        }
        _ if message.starts_with("invalid type") && message.ends_with("f64") => {
            failure!("give a number here, without quotes")
        }
        _ => failure!("{message}"),
    }
}
