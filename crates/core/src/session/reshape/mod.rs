//! `PIVOT` and `SUMMARIZE`. Their columns depend on their source, which is looked at first. Then each is replaced
//! by a plain query. That is put together from tokens, so no value and no column's name can become SQL.

mod pivot;
mod summarize;
mod tokens;

use std::ops::Range;

use capsql_planner::is_keyword;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use self::tokens::{Tokens, filled, group_end, is_word, source_length};
use super::files::FileTables;
use super::{Session, Work};
use crate::error::{Result, fail};

/// A `PIVOT` or `SUMMARIZE` in a statement.
struct Found {
    range: Range<usize>,
    /// The `WITH` clauses that it can see, outermost first.
    scopes: Vec<Range<usize>>,
}

/// Plans queries as if they stood in the place of a `PIVOT` or `SUMMARIZE`.
struct Probe<'a> {
    session: &'a Session,
    scopes: Vec<&'a [TokenWithSpan]>,
    files: &'a mut FileTables,
    work: &'a Work,
}

impl Probe<'_> {
    async fn plan(&mut self, mut query: Tokens) -> Result<LogicalPlan> {
        for scope in self.scopes.iter().copied().rev() {
            query = filled("$1 SELECT * FROM ($2)", &[scope, &query])?;
        }
        self.session.plan_with_files(query, self.files, self.work).await
    }
}

impl Session {
    /// The tokens hold no white space.
    pub(super) async fn expand_reshaping(
        &self,
        mut tokens: Tokens,
        files: &mut FileTables,
        work: &Work,
    ) -> Result<Tokens> {
        while tokens.last().is_some_and(|last| last.token == Token::SemiColon) {
            tokens.pop();
        }
        while let Some(Found { range, scopes }) = first_to_end(&tokens) {
            let scopes = scopes.into_iter().map(|scope| &tokens[scope]).collect();
            let mut probe = Probe { session: self, scopes, files: &mut *files, work };
            let rest = &tokens[range.start + 1..range.end];
            let query = match is_word(&tokens[range.start], "pivot") {
                true => pivot::expand(rest, &mut probe).await?,
                false => summarize::expand(rest, &mut probe).await?,
            };
            tokens = [&tokens[..range.start], &query[..], &tokens[range.end..]].concat();
        }
        // The standard's form, as in `FROM t PIVOT (sum(x) FOR ...)`.
        let is_standard = |pair: &[TokenWithSpan]| is_word(&pair[0], "pivot") && pair[1].token == Token::LParen;
        let has_for = || tokens.iter().any(|token| is_word(token, "for"));
        if tokens.first().is_some_and(|first| is_word(first, "pivot"))
            || tokens.windows(2).any(is_standard) && has_for()
        {
            fail!("{}", pivot::SYNTAX);
        }
        if tokens.first().is_some_and(|first| is_word(first, "summarize")) {
            fail!("SUMMARIZE takes a table or a query, as in SUMMARIZE tasks or SUMMARIZE SELECT ...");
        }
        Ok(tokens)
    }
}

/// The statement, or what stands in a pair of parentheses.
#[derive(Default)]
struct Level {
    /// The place of its first token.
    start: usize,
    /// From its `WITH` to the end of the last whole CTE so far.
    ctes: Option<Range<usize>>,
    has_body: bool,
}

/// All that this one reads, in its source or in a CTE before it, is plain SQL already.
fn first_to_end(tokens: &[TokenWithSpan]) -> Option<Found> {
    let mut levels = vec![Level::default()];
    let mut first: Option<Found> = None;
    for (place, token) in tokens.iter().enumerate() {
        let level = levels.last_mut()?;
        match &token.token {
            Token::LParen => levels.push(Level { start: place + 1, ..Level::default() }),
            Token::RParen => {
                let start = levels.pop()?.start;
                let outer = levels.last_mut()?;
                let follows_as = start >= 2 && is_keyword(&tokens[start - 2].token, Keyword::AS);
                if let Some(ctes) = outer.ctes.as_mut().filter(|_| follows_as && !outer.has_body) {
                    ctes.end = place + 1;
                }
            }
            word if is_keyword(word, Keyword::WITH) && !level.has_body => level.ctes = Some(place..place),
            word if is_keyword(word, Keyword::SELECT) || is_keyword(word, Keyword::FROM) => level.has_body = true,
            _ if !level.has_body && (is_word(token, "pivot") || is_word(token, "summarize")) => {
                let follows = |word: &str| place > 0 && is_word(&tokens[place - 1], word);
                let starts_a_query = place == level.start
                    || level.ctes.as_ref().is_some_and(|ctes| ctes.end == place)
                    || level.start == 0 && ["as", "explain", "analyze", "summarize"].into_iter().any(follows);
                let end = group_end(tokens, place);
                if starts_a_query
                    && is_reshaping(&tokens[place..end])
                    && first.as_ref().is_none_or(|first| end <= first.range.end)
                {
                    let scopes = levels.iter().filter_map(|level| level.ctes.clone()).filter(|ctes| !ctes.is_empty());
                    first = Some(Found { range: place..end, scopes: scopes.collect() });
                }
            }
            _ => {}
        }
    }
    first
}

/// Either word may also be the name of a column.
fn is_reshaping(tokens: &[TokenWithSpan]) -> bool {
    let rest = &tokens[1..];
    match is_word(&tokens[0], "pivot") {
        true => source_length(rest).and_then(|length| rest.get(length)).is_some_and(|next| is_word(next, "on")),
        false => summarize::is_query(rest) || source_length(rest) == Some(rest.len()),
    }
}
