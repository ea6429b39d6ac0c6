//! Translates a finished report's English text by message files. The report's SQL knows nothing of it.

mod catalog;
mod items;
mod language;
mod message;

use std::cell::RefCell;
use std::collections::BTreeSet;

use capsql_core::error::Result;
use capsql_core::library::LibraryOptions;
use capsql_core::output::warn;

use self::catalog::Catalog;
pub use self::items::translate;
pub use self::language::Language;
use self::message::Kind;

/// If this variable is set, each text that has no message is listed.
const LIST_VARIABLE: &str = "CAPSQL_LIST_UNTRANSLATED";
/// How many messages may stand inside each other.
const MAX_DEPTH: usize = 6;
/// A longer text is matched against patterns only in parts.
const MAX_MATCHED_BYTES: usize = 4000;
const FULL_STOP: &str = "。";
const SEMICOLON: &str = "；";

pub struct Translator {
    pub language: Language,
    catalog: Catalog,
    missing: RefCell<BTreeSet<String>>,
}

impl Translator {
    pub fn new(library: &LibraryOptions, language: Language, report: &str) -> Result<Self> {
        let catalog = match language {
            Language::English => Catalog::default(),
            Language::SimplifiedChinese => Catalog::read(library, language, report)?,
        };
        Ok(Self { language, catalog, missing: RefCell::default() })
    }

    /// The report's own words. The parts that match no message stay as they are.
    pub fn text(&self, text: &str) -> String {
        if self.language == Language::English {
            return text.to_owned();
        }
        let mut missing = Vec::new();
        let translated = self.translated(text, 0, &mut missing);
        self.missing.borrow_mut().extend(missing);
        translated.unwrap_or_else(|| text.to_owned())
    }

    /// Text that may be a name of the user's. It changes only if messages cover all of it, and never if it is one
    /// word or a list of single words.
    fn possible_name(&self, text: &str) -> String {
        if text.trim().split(", ").all(|item| !item.contains(' ')) {
            return text.to_owned();
        }
        let mut missing = Vec::new();
        let translated = self.translated(text, 0, &mut missing).filter(|_| missing.is_empty());
        self.missing.borrow_mut().extend(missing);
        translated.unwrap_or_else(|| text.to_owned())
    }

    pub fn warn_of_missing(&self) {
        let (missing, tag) = (self.missing.borrow(), self.language.tag());
        if std::env::var_os(LIST_VARIABLE).is_some() {
            missing.iter().for_each(|text| warn(&format!("no {tag} message: {text}")));
        } else if !missing.is_empty() {
            let count = missing.len();
            warn(&format!("texts that stay in English, as {tag} lacks them: {count}. {LIST_VARIABLE}=1 lists them"));
        }
    }

    /// Tries the text whole, then by sentences, then by clauses. None if no part of it has a message.
    fn translated(&self, text: &str, depth: usize, missing: &mut Vec<String>) -> Option<String> {
        let text = single_spaced(text);
        let (body, has_stop) = text.strip_suffix('.').map_or((text.as_str(), false), |body| (body, true));
        if let Some(whole) = self.by_one_message(body, depth, missing) {
            return Some(if has_stop { whole + FULL_STOP } else { whole });
        }
        let Some((mark, own_mark)) =
            [(". ", FULL_STOP), ("; ", SEMICOLON)].into_iter().find(|pair| body.contains(pair.0))
        else {
            missing.extend(has_english(body).then(|| text.clone()));
            return None;
        };
        let parts: Vec<&str> = body.split(mark).collect();
        let (mut joined, mut is_changed) = (String::new(), false);
        for (place, part) in parts.iter().enumerate() {
            let (ending, own_ending) = match (place + 1 == parts.len(), has_stop) {
                (false, _) => (mark, own_mark),
                (true, true) => (".", FULL_STOP),
                (true, false) => ("", ""),
            };
            match self.translated(part, depth, missing) {
                Some(translated) => {
                    joined.extend([translated.as_str(), own_ending]);
                    is_changed = true;
                }
                None => joined.extend([*part, ending]),
            }
        }
        is_changed.then_some(joined)
    }

    fn by_one_message(&self, text: &str, depth: usize, missing: &mut Vec<String>) -> Option<String> {
        let Catalog { fixed, patterns, .. } = &self.catalog;
        if let Some(translation) = fixed.get(text) {
            return Some(translation.clone());
        }
        if depth >= MAX_DEPTH || text.is_empty() || text.len() > MAX_MATCHED_BYTES {
            return None;
        }
        let (message, captures) =
            patterns.iter().find_map(|message| Some((message, message.captures(text, fixed)?)))?;
        Some(message.filled(&captures, |capture| {
            let translated = match capture.kind {
                Kind::Text | Kind::Word => self.translated(capture.text, depth + 1, missing),
                Kind::Name | Kind::List | Kind::Number | Kind::Year => None,
            };
            translated.unwrap_or_else(|| capture.text.to_owned())
        }))
    }
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Abbreviations such as CU, identifiers such as `current_cu`, and whatever is between backticks don't count.
fn has_english(text: &str) -> bool {
    let is_word = |word: &str| {
        word.chars().all(|next| next.is_ascii_alphabetic() || "-'".contains(next))
            && word.chars().filter(char::is_ascii_lowercase).count() >= 2
    };
    let mut tokens = text.split('`').step_by(2).flat_map(str::split_whitespace);
    tokens.any(|token| is_word(token.trim_matches(|next: char| next.is_ascii_punctuation())))
}
