//! Classifies a client's statements: queries, the commands that drivers send around them, and statements that are
//! refused.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::copy::{self, CopyFormat};
use super::refusal::{Outcome, Refusal, refusal, refuse};

/// The most names, keywords and operators in a statement. It bounds the depth of the syntax tree, and so the stack.
const MAX_TERMS: usize = 10_000;
/// Planning can't be cancelled, and its time grows with the square of the number of SELECTs.
const MAX_SELECTS: usize = 500;

/// The first words of what PostgreSQL or the engine would carry out. Any other is left to fail as bad SQL.
const REFUSED: [&str; 24] = [
    "alter", "analyze", "call", "cluster", "comment", "create", "delete", "do", "drop", "grant", "import", "insert",
    "listen", "load", "lock", "merge", "notify", "refresh", "reindex", "replace", "revoke", "truncate", "update",
    "vacuum",
];

/// What asyncpg needs to know of a list's type. It asks in SQL that only PostgreSQL can plan.
const LIST_TYPES: &str = "
    SELECT oid, 'pg_catalog' AS ns, typname AS name, 'b' AS kind, NULL AS basetype, typelem AS elemtype,
      ',' AS elemdelim, NULL AS range_subtype, NULL AS attrtypoids, NULL AS attrnames, NULL AS elemtype_name
    FROM pg_catalog.pg_type WHERE oid = ANY($1::oid[])";

/// A statement's tokens, without white space.
pub type Tokens = Vec<TokenWithSpan>;

#[derive(Clone)]
pub enum Command {
    Empty,
    Query(Tokens),
    /// Sends the rows of a query to the client, as `COPY ... TO STDOUT` does.
    Copy {
        query: Tokens,
        format: CopyFormat,
    },
    Begin,
    /// Ends a transaction, and is answered with this tag. Nothing is ever written, so commit and rollback do the same.
    End(&'static str),
    /// A command that has no effect on this server. It is answered with this tag.
    NoOp(&'static str),
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    ResetAll,
    DiscardAll,
    /// Removes the named prepared statement, or all of them.
    Deallocate(Option<String>),
    Declare {
        name: String,
        query: Tokens,
        is_held: bool,
    },
    Fetch {
        name: String,
        rows: usize,
    },
    /// Closes the named cursor, or all of them.
    Close(Option<String>),
}

/// The tokens of each statement.
pub fn split(sql: &str) -> Outcome<Vec<Tokens>> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| refusal!(SYNTAX_ERROR, "bad SQL: {error}"))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let statements = tokens.split(|token| token.token == Token::SemiColon);
    Ok(statements.filter(|tokens| !tokens.is_empty()).map(<[_]>::to_vec).collect())
}

impl Command {
    pub fn of(tokens: Tokens) -> Outcome<Self> {
        let is_value = |token: &Token| {
            matches!(token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_))
        };
        if tokens.iter().filter(|token| !is_value(&token.token)).count() > MAX_TERMS {
            refuse!(STATEMENT_TOO_COMPLEX, "the statement has over {MAX_TERMS} names and operators. Split it up");
        }
        let texts: Vec<String> = tokens.iter().map(|token| text_of(&token.token)).collect();
        let words: Vec<&str> = texts.iter().map(String::as_str).collect();
        if words.iter().filter(|word| **word == "select").count() > MAX_SELECTS {
            refuse!(STATEMENT_TOO_COMPLEX, "the statement has over {MAX_SELECTS} SELECTs. Write VALUES for many rows");
        }
        let one_or_all = |name: &str| (name != "all").then(|| name.to_owned());
        Ok(match words[..] {
            [] => Self::Empty,
            ["copy", ..] => copy::parse(&tokens[1..])?,
            ["begin", ..] | ["start", "transaction", ..] => Self::Begin,
            ["rollback", "to", ..] | ["rollback", _, "to", ..] => Self::NoOp("ROLLBACK"),
            ["commit" | "end", ..] => Self::End("COMMIT"),
            ["rollback" | "abort", ..] => Self::End("ROLLBACK"),
            ["savepoint", _] => Self::NoOp("SAVEPOINT"),
            ["release", ..] => Self::NoOp("RELEASE"),
            ["unlisten", _] => Self::NoOp("UNLISTEN"),
            ["set", "transaction", ..] | ["set", "session", "characteristics", ..] => Self::NoOp("SET"),
            ["set", "local", ref rest @ ..] => set(rest, true)?,
            ["set", "session", ref rest @ ..] | ["set", ref rest @ ..] => set(rest, false)?,
            ["reset", "all"] => Self::ResetAll,
            ["reset", ref name @ ..] => Self::Set { name: setting(name), value: None, is_local: false },
            ["discard", "all"] => Self::DiscardAll,
            ["discard", _] => Self::NoOp("DISCARD"),
            ["deallocate", name] | ["deallocate", "prepare", name] => Self::Deallocate(one_or_all(name)),
            ["close", name] => Self::Close(one_or_all(name)),
            ["declare", name, ref rest @ ..] if rest.contains(&"for") => {
                let options = rest.split(|word| *word == "for").next().unwrap_or_default();
                if options.contains(&"binary") {
                    refuse!(FEATURE_NOT_SUPPORTED, "a cursor can't be BINARY. Ask the driver for binary results");
                }
                let query = tokens[options.len() + 3..].to_vec();
                Self::Declare { name: name.to_owned(), query, is_held: options.ends_with(&["with", "hold"]) }
            }
            ["fetch", ref direction @ .., "from" | "in", name] | ["fetch", ref direction @ .., name] => {
                Self::Fetch { name: name.to_owned(), rows: rows_to_fetch(direction)? }
            }
            ["show", "all"] => Self::Query(split("SELECT name, setting FROM pg_catalog.pg_settings")?.concat()),
            ["show", "tables" | "columns" | "functions" | "datafusion", ..] => Self::Query(tokens),
            ["show", ref name @ ..] => {
                let name = setting(name);
                let (text, alias) = (name.replace('\'', "''"), name.replace('"', "\"\""));
                Self::Query(split(&format!("SELECT current_setting('{text}') AS \"{alias}\""))?.concat())
            }
            ["with", "recursive", "typeinfo_tree", "(", "oid", ",", "ns", ..] => {
                Self::Query(split(LIST_TYPES)?.concat())
            }
            ["prepare" | "execute" | "move", ..] => {
                refuse!(FEATURE_NOT_SUPPORTED, "{} is not supported. Use the driver's own way", words[0].to_uppercase())
            }
            [first, ..] if REFUSED.contains(&first) => return Err(Refusal::not_a_query()),
            // The engine would give the rows with no columns.
            ["from", ..] if !words.contains(&"select") => Self::Query([split("SELECT *")?.concat(), tokens].concat()),
            _ => Self::Query(tokens),
        })
    }

    /// The command's query, which is the only part that may hold parameters.
    pub fn query(&self) -> Option<&Tokens> {
        match self {
            Self::Query(query) | Self::Copy { query, .. } | Self::Declare { query, .. } => Some(query),
            _ => None,
        }
    }
}

pub fn text_of(token: &Token) -> String {
    match token {
        Token::Word(word) if word.quote_style.is_none() => word.value.to_lowercase(),
        Token::Word(word) => word.value.clone(),
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.clone(),
        other => other.to_string(),
    }
}

fn setting(words: &[&str]) -> String {
    match words {
        ["time", "zone"] => "timezone".to_owned(),
        ["transaction", "isolation", "level"] => "transaction_isolation".to_owned(),
        ["session", "authorization"] => "session_authorization".to_owned(),
        _ => words.concat().to_lowercase(),
    }
}

fn set(words: &[&str], is_local: bool) -> Outcome<Command> {
    let (name, value) = match (words, words.iter().position(|word| matches!(*word, "=" | "to"))) {
        (["time", "zone", value @ ..], _) => (&words[..2], value),
        (["names", value @ ..], None) => (&["client_encoding"][..], value),
        (["schema", value @ ..], None) => (&["search_path"][..], value),
        (_, Some(place)) if place > 0 && place + 1 < words.len() => (&words[..place], &words[place + 1..]),
        _ => refuse!(SYNTAX_ERROR, "bad SQL: write SET name = value"),
    };
    let value = (!matches!(value, ["default"])).then(|| value.concat());
    Ok(Command::Set { name: setting(name), value, is_local })
}

fn rows_to_fetch(direction: &[&str]) -> Outcome<usize> {
    let rows = match direction.strip_prefix(&["forward"]).unwrap_or(direction) {
        [] | ["next"] => Some(1),
        ["all"] => Some(usize::MAX),
        [count] => count.parse().ok(),
        _ => None,
    };
    rows.ok_or_else(|| refusal!(FEATURE_NOT_SUPPORTED, "a cursor only goes forward. Write FETCH 100 FROM name"))
}
