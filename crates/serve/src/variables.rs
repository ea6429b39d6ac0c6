//! One connection's settings, for `SET`, `SHOW` and `current_setting`. None of them reaches the engine.

use std::collections::BTreeMap;
use std::time::Duration;

use capsql_core::error::Result;

use super::limits::duration;
use super::refusal::{Outcome, refuse};

const MAX_SETTINGS: usize = 200;
const MAX_SETTING_BYTES: usize = 1000;
const TIME_LIMIT: &str = "statement_timeout";

/// Clients choose their catalogue queries by it.
pub const POSTGRES_VERSION: &str = "15.0";

/// What a client is told when it connects, spelt as drivers expect.
const REPORTED: [&str; 12] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "standard_conforming_strings",
    "TimeZone",
];

const FIXED: [(&str, &str); 19] = [
    ("bytea_output", "hex"),
    ("client_encoding", "UTF8"),
    ("datestyle", "ISO, MDY"),
    ("default_table_access_method", "heap"),
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_read_only", "on"),
    ("in_hot_standby", "off"),
    ("integer_datetimes", "on"),
    ("intervalstyle", "postgres"),
    ("is_superuser", "off"),
    ("max_identifier_length", "255"),
    ("max_index_keys", "32"),
    ("search_path", "public"),
    ("server_encoding", "UTF8"),
    ("server_version", POSTGRES_VERSION),
    ("server_version_num", "150000"),
    ("standard_conforming_strings", "on"),
    ("transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
];

type Values = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Variables {
    pub user: String,
    pub database: String,
    pub client_number: i32,
    server_time_limit: Duration,
    fixed: Values,
    /// What `RESET` goes back to.
    initial: Values,
    set: Values,
    /// The values from `SET LOCAL`, which last until the transaction ends.
    local: Values,
}

impl Variables {
    /// `asked` is the client's first message. What it asks of a fixed setting is answered by `reported`.
    pub fn new(asked: &Values, zone: &str, server_time_limit: Duration, client_number: i32) -> Outcome<Self> {
        let user = asked.get("user").cloned().unwrap_or_default();
        let fixed = FIXED.into_iter().chain([("timezone", zone), ("session_authorization", user.as_str())]);
        let initial = [("application_name", ""), ("extra_float_digits", "1"), (TIME_LIMIT, "0")];
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let mut variables = Self {
            fixed: fixed.map(owned).collect(),
            database: asked.get("database").unwrap_or(&user).clone(),
            user,
            client_number,
            server_time_limit,
            initial: initial.into_iter().map(owned).collect(),
            set: Values::new(),
            local: Values::new(),
        };
        let options = asked.get("options").into_iter().flat_map(|options| options.split_whitespace());
        let options =
            options.filter_map(|option| option.trim_start_matches("-c").trim_start_matches('-').split_once('='));
        for (name, value) in asked.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(options) {
            if !matches!(name, "user" | "database" | "options") {
                variables.set(&name.to_lowercase(), Some(value), false)?;
            }
        }
        variables.initial.append(&mut variables.set);
        Ok(variables)
    }

    pub fn all(&self) -> Values {
        let mut all: Values =
            [&self.initial, &self.set, &self.local, &self.fixed].into_iter().flat_map(Values::clone).collect();
        all.insert(TIME_LIMIT.to_owned(), format!("{}ms", self.time_limit().as_millis()));
        all
    }

    pub fn reported(&self) -> Vec<(String, String)> {
        let mut all = self.all();
        REPORTED.into_iter().filter_map(|name| Some((name.to_owned(), all.remove(&name.to_lowercase())?))).collect()
    }

    /// A client may shorten the server's limit, but not lengthen it.
    pub fn time_limit(&self) -> Duration {
        let asked = [&self.local, &self.set, &self.initial].into_iter().find_map(|values| values.get(TIME_LIMIT));
        let asked = asked.and_then(|text| time_limit(text).ok()).filter(|limit| !limit.is_zero());
        asked.map_or(self.server_time_limit, |limit| limit.min(self.server_time_limit))
    }

    /// A value of None restores the initial one. Returns a warning if the setting could not be changed as asked.
    pub fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Outcome<Option<String>> {
        if name.starts_with("datafusion.") {
            refuse!(INSUFFICIENT_PRIVILEGE, "a client can't change the engine's settings. Use the server's options");
        }
        let Some(value) = value else {
            self.local.remove(name);
            self.set.remove(name);
            return Ok(None);
        };
        if let Some(fixed) = self.fixed.get(name) {
            let plain = |text: &str| text.to_lowercase().replace(['-', ' '], "");
            let is_the_same = plain(value).split(',').next() == plain(fixed).split(',').next();
            return Ok((!is_the_same).then(|| format!("{name} stays {fixed}: it is the same for every client")));
        }
        if name.len() + value.len() > MAX_SETTING_BYTES || self.set.len() + self.local.len() >= MAX_SETTINGS {
            refuse!(PROGRAM_LIMIT_EXCEEDED, "a client may have {MAX_SETTINGS} settings, of {MAX_SETTING_BYTES} bytes");
        }
        let most = self.server_time_limit;
        let is_too_long = name == TIME_LIMIT && time_limit(value)? > most;
        self.local.remove(name);
        if is_local { &mut self.local } else { &mut self.set }.insert(name.to_owned(), value.to_owned());
        Ok(is_too_long.then(|| format!("{TIME_LIMIT} stays within the server's limit of {} s", most.as_secs_f64())))
    }

    pub fn end_transaction(&mut self) {
        self.local.clear();
    }

    pub fn reset(&mut self) {
        self.local.clear();
        self.set.clear();
    }
}

/// A number without a unit means milliseconds, as in PostgreSQL.
fn time_limit(text: &str) -> Result<Duration> {
    text.parse().map(Duration::from_millis).or_else(|_| duration(text))
}
