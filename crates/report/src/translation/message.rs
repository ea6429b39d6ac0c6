//! One message: an English pattern with placeholders, and its translation.

use std::collections::HashMap;

use capsql_core::error::{Result, fail};

/// A pattern that needs more tries than this is taken not to match, so that no text can make matching slow.
const MAX_TRIES: usize = 2000;

/// What a placeholder takes. The later kinds are the more specific.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Part of a clause, or nothing. It is translated in its turn.
    Text,
    /// The user's own text, which stays as it is.
    Name,
    /// Like a name, but it may hold semicolons.
    List,
    /// A message without placeholders, such as a weekday.
    Word,
    Number,
    Year,
}

enum Piece {
    Literal(String),
    Placeholder(String, Kind),
}

/// The text that a placeholder has matched.
pub struct Capture<'a> {
    name: &'a str,
    pub kind: Kind,
    pub text: &'a str,
}

pub struct Message {
    english: Vec<Piece>,
    translation: Vec<Piece>,
}

impl Message {
    pub fn parse(english: &str, translation: &str) -> Result<Self> {
        let message = Self { english: pieces(english)?, translation: pieces(translation)? };
        let (given, mut used) = (sorted_names(&message.english), sorted_names(&message.translation));
        used.dedup();
        // A placeholder that is left out would drop a number from the report.
        if given != used {
            fail!("the English must have each placeholder once, and the translation must use them all and no other");
        }
        if english.is_empty() || translation.is_empty() {
            fail!("a message and its translation can't be empty");
        }
        Ok(message)
    }

    pub fn has_placeholders(&self) -> bool {
        !sorted_names(&self.english).is_empty()
    }

    /// The length of its fixed text, and then how narrow its placeholders are.
    pub fn specificity(&self) -> (usize, usize) {
        self.english.iter().fold((0, 0), |(length, narrowness), piece| match piece {
            Piece::Literal(literal) => (length + literal.len(), narrowness),
            Piece::Placeholder(_, kind) => (length, narrowness + *kind as usize),
        })
    }

    /// None unless the pattern matches the whole text. `fixed` has the messages without placeholders.
    pub fn captures<'a>(&'a self, text: &'a str, fixed: &HashMap<String, String>) -> Option<Vec<Capture<'a>>> {
        let lacks = |piece: &Piece| matches!(piece, Piece::Literal(literal) if !text.contains(literal.as_str()));
        if self.english.iter().any(lacks) {
            return None;
        }
        let mut tries_left = MAX_TRIES;
        matched(&self.english, text, fixed, &mut tries_left)
    }

    /// The translation, with `value_of` each capture in its place.
    pub fn filled(&self, captures: &[Capture<'_>], mut value_of: impl FnMut(&Capture<'_>) -> String) -> String {
        let mut filled = String::new();
        for piece in &self.translation {
            match piece {
                Piece::Literal(literal) => filled.push_str(literal),
                Piece::Placeholder(name, _) => {
                    if let Some(capture) = captures.iter().find(|capture| capture.name == name.as_str()) {
                        filled.push_str(&value_of(capture));
                    }
                }
            }
        }
        filled
    }
}

fn sorted_names(pieces: &[Piece]) -> Vec<&str> {
    let names = pieces.iter().filter_map(|piece| match piece {
        Piece::Literal(_) => None,
        Piece::Placeholder(name, _) => Some(name.as_str()),
    });
    let mut names: Vec<&str> = names.collect();
    names.sort_unstable();
    names
}

fn pieces(mut pattern: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = pattern.split_once('{') {
        let Some((inside, after)) = rest.split_once('}') else { fail!("a placeholder lacks its closing brace") };
        let (name, kind) = match inside.split_once(':') {
            None => (inside, Kind::Text),
            Some((name, "name")) => (name, Kind::Name),
            Some((name, "list")) => (name, Kind::List),
            Some((name, "word")) => (name, Kind::Word),
            Some((name, "number")) => (name, Kind::Number),
            Some((name, "year")) => (name, Kind::Year),
            Some((_, other)) => {
                fail!("a placeholder can't be a {other}. Choose from name, list, word, number and year")
            }
        };
        pieces.extend((!before.is_empty()).then(|| Piece::Literal(before.to_owned())));
        pieces.push(Piece::Placeholder(name.to_owned(), kind));
        pattern = after;
    }
    pieces.extend((!pattern.is_empty()).then(|| Piece::Literal(pattern.to_owned())));
    Ok(pieces)
}

/// Each placeholder takes the shortest text that lets the rest match.
fn matched<'a>(
    pieces: &'a [Piece],
    text: &'a str,
    fixed: &HashMap<String, String>,
    tries_left: &mut usize,
) -> Option<Vec<Capture<'a>>> {
    let Some((first, later)) = pieces.split_first() else { return text.is_empty().then(Vec::new) };
    let (name, kind) = match first {
        Piece::Literal(literal) => return matched(later, text.strip_prefix(literal.as_str())?, fixed, tries_left),
        Piece::Placeholder(name, kind) => (name.as_str(), *kind),
    };
    for end in (0..=text.len()).filter(|end| text.is_char_boundary(*end)) {
        let (taken, rest) = text.split_at(end);
        // Otherwise a short pattern would swallow the sentences or clauses that follow it.
        if taken.ends_with(". ") || (kind != Kind::List && taken.ends_with("; ")) {
            return None;
        }
        let can_go_on = match later.first() {
            None => rest.is_empty(),
            Some(Piece::Literal(literal)) => rest.starts_with(literal.as_str()),
            Some(Piece::Placeholder(..)) => true,
        };
        if !can_go_on {
            continue;
        }
        *tries_left = tries_left.checked_sub(1)?;
        let fits = match kind {
            Kind::Text => true,
            Kind::Name | Kind::List => !taken.is_empty(),
            Kind::Word => fixed.contains_key(taken),
            Kind::Number => is_whole_of_number(taken, rest),
            Kind::Year => taken.len() == 4 && taken.bytes().all(|byte| byte.is_ascii_digit()),
        };
        if fits && let Some(mut captures) = matched(later, rest, fixed, tries_left) {
            captures.push(Capture { name, kind, text: taken });
            return Some(captures);
        }
    }
    None
}

fn is_whole_of_number(taken: &str, rest: &str) -> bool {
    let is_digit = |next: char| next.is_ascii_digit();
    taken.ends_with(is_digit)
        && taken.chars().all(|next| is_digit(next) || "+-,.".contains(next))
        && !rest.trim_start_matches([',', '.']).starts_with(is_digit)
}
