//! A block's settings, which are its leading comments.

use std::collections::BTreeMap;

use capsql_core::error::{Result, fail};
use capsql_planner::did_you_mean;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Show {
    Table,
    Text,
    Figures,
    Hidden,
    Bars,
    Areas,
    Lines,
    Steps,
    Points,
    Gantt,
}

const SHOWS: [(&str, Show); 10] = [
    ("table", Show::Table),
    ("text", Show::Text),
    ("figures", Show::Figures),
    ("none", Show::Hidden),
    ("bars", Show::Bars),
    ("areas", Show::Areas),
    ("lines", Show::Lines),
    ("steps", Show::Steps),
    ("points", Show::Points),
    ("gantt", Show::Gantt),
];

const GENERAL_KEYS: &[&str] = &["title", "show", "name", "needs", "otherwise", "unless", "empty"];
const CHART_KEYS: &[&str] = &["x", "y", "series", "line", "panel", "x label", "y label", "y scale"];
const GANTT_KEYS: &[&str] = &["x", "end", "label", "mark", "panel", "x label", "y label"];

impl Show {
    pub fn is_chart(self) -> bool {
        !matches!(self, Self::Table | Self::Text | Self::Figures | Self::Hidden)
    }
}

#[derive(Debug, Clone)]
pub struct Options {
    pub show: Show,
    pub is_logarithmic: bool,
    values: BTreeMap<String, String>,
}

impl Options {
    pub fn read(sql: &str) -> Result<Self> {
        let values = settings_of(sql)?;
        let word = values.get("show").map_or_else(|| "table".to_owned(), |word| word.to_lowercase());
        let Some(&(_, show)) = SHOWS.iter().find(|(known, _)| *known == word) else {
            let words = SHOWS.map(|(known, _)| known);
            fail!("a block can't show {word}.{} Choose from {}", did_you_mean(&word, words), words.join(", "));
        };
        let (allowed, required): (&[&str], &[&str]) = match show {
            Show::Gantt => (GANTT_KEYS, &["x", "end"]),
            _ if show.is_chart() => (CHART_KEYS, &["x", "y"]),
            _ => (&[], &[]),
        };
        let applies = |key: &str| GENERAL_KEYS.contains(&key) || allowed.contains(&key);
        if let Some(key) = values.keys().find(|key| !applies(key)) {
            fail!("the setting {key} does not go with show: {word}. Remove it, or show something else");
        }
        let is_logarithmic = match values.get("y scale").map(String::as_str) {
            None | Some("linear") => false,
            Some("log") if matches!(show, Show::Lines | Show::Steps | Show::Points) => true,
            Some(_) => fail!("y scale is linear, or for lines, steps and points, log"),
        };
        let options = Self { show, is_logarithmic, values };
        if let Some(key) = required.iter().find(|key| options.list(key).is_empty()) {
            fail!("show: {word} needs the setting {key}. Add `-- {key}: COLUMN`");
        }
        Ok(options)
    }

    /// The settings that name tables and parameters stay as they are.
    pub fn with_each_value(&self, change: impl Fn(&str) -> String) -> Self {
        let mut changed = self.clone();
        for (key, value) in &mut changed.values {
            if !["name", "needs", "unless"].contains(&key.as_str()) {
                *value = change(value);
            }
        }
        changed
    }

    /// Changes the settings that a figure shows as they are.
    pub fn change_wording(&mut self, change: impl Fn(&str) -> String) {
        for key in ["title", "x label", "y label"] {
            if let Some(value) = self.values.get_mut(key) {
                *value = change(value.as_str());
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
    }
}

/// A setting may go on in indented lines. Any other comment is only a comment, unless it looks like a misspelt setting.
fn settings_of(sql: &str) -> Result<BTreeMap<String, String>> {
    let keys = [GENERAL_KEYS, CHART_KEYS, GANTT_KEYS].concat();
    let comments = sql.lines().map(str::trim).filter(|line| !line.is_empty()).map_while(|line| line.strip_prefix("--"));
    let mut values: BTreeMap<String, String> = BTreeMap::new();
    let mut open_key: Option<String> = None;
    for comment in comments {
        if comment.starts_with("  ")
            && let Some(value) = open_key.as_ref().and_then(|key| values.get_mut(key))
        {
            value.push(' ');
            value.push_str(comment.trim());
            continue;
        }
        open_key = None;
        let Some((key, value)) = comment.split_once(':') else { continue };
        let key = key.trim().to_lowercase();
        if !keys.contains(&key.as_str()) {
            let hint = did_you_mean(&key, &keys);
            if !hint.is_empty() {
                fail!("there is no setting {key}.{hint}");
            }
            continue;
        }
        if values.insert(key.clone(), value.trim().to_owned()).is_some() {
            fail!("the setting {key} is given twice");
        }
        open_key = Some(key);
    }
    Ok(values)
}
