//! The names in braces that a plan's commands and loading SQL may use. Other braces stay as they are.

use capsql_core::error::{Result, failure};
use capsql_planner::did_you_mean;

pub const IN_COMMANDS: &[&str] = &["engine", "plan", "scratch", "port", "tpch", "query"];
pub const IN_LOAD: &[&str] = &["engine", "plan", "scratch", "port", "tpch", "table", "columns", "parquet", "csv"];

#[derive(Clone, Default)]
pub struct Placeholders(Vec<(&'static str, String)>);

impl Placeholders {
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.0.push((name, value.to_string()));
        self
    }

    /// The same values, for use between single quotes in SQL.
    pub fn quoted(&self) -> Self {
        Self(self.0.iter().map(|(name, value)| (*name, value.replace('\'', "''"))).collect())
    }

    pub fn fill(&self, text: &str) -> String {
        replaced(text, |name| self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone()))
    }

    pub fn fill_all(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.fill(word)).collect()
    }
}

/// Refuses what looks like a misspelt placeholder.
pub fn check(word: &str, known: &[&str]) -> Result<()> {
    let mut outcome = Ok(());
    replaced(word, |name| {
        let hint = did_you_mean(name, known);
        if !known.contains(&name) && !hint.is_empty() {
            outcome = Err(failure!("there is no placeholder {{{name}}}.{hint}"));
        }
        None
    });
    outcome
}

/// Replaces in one pass, so that a value is never searched for placeholders. `${name}` is left for a shell script.
fn replaced(mut text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once('{') {
        let (name, after) = rest.split_at(rest.find(|next: char| !next.is_ascii_lowercase()).unwrap_or(rest.len()));
        let closed = after.strip_prefix('}').filter(|_| !before.ends_with('$'));
        let (value, unread) = closed.and_then(|after| Some((value_of(name)?, after))).unwrap_or(("{".to_owned(), rest));
        filled.extend([before, value.as_str()]);
        text = unread;
    }
    filled + text
}
