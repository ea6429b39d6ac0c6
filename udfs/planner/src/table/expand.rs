//! Puts arguments into a function's body. It works on tokens, so a value can never become SQL.

use std::collections::HashMap;

use datafusion::arrow::array::Array;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::materialize::MATERIALIZE;
use crate::suggest::did_you_mean;

pub type Substitutions = HashMap<String, Substitution>;

#[derive(Debug)]
pub enum Substitution {
    Constant(ScalarValue),
    /// Known only when the query runs, as the one value of the table `$name`.
    Deferred,
    Columns(Vec<String>),
    /// The column of the same name.
    Column,
}

/// Replaces each `$name`. The tokens hold no white space.
pub fn expand(body: &[TokenWithSpan], arguments: &Substitutions) -> Result<Vec<TokenWithSpan>, ParserError> {
    let mut expanded: Vec<TokenWithSpan> = Vec::with_capacity(body.len());
    let mut rest = body.iter().peekable();
    while let Some(token) = rest.next() {
        let Token::Placeholder(placeholder) = &token.token else {
            expanded.push(token.clone());
            continue;
        };
        let name = placeholder.trim_start_matches('$').to_lowercase();
        let replacement = match arguments.get(&name) {
            Some(Substitution::Constant(value)) => literal(value),
            Some(Substitution::Column) => vec![quoted(&name)],
            Some(Substitution::Deferred) => {
                let query = [word("SELECT"), Token::Mul, word("FROM"), quoted(&format!("${name}"))];
                enclosed(Token::LParen, [query.to_vec()], Token::RParen)
            }
            Some(Substitution::Columns(columns)) => {
                let names = columns.iter().map(|column| vec![quoted(column)]);
                match expanded.last().map(|last| &last.token) {
                    Some(Token::RArrow) => enclosed(Token::LBracket, names, Token::RBracket),
                    _ if !columns.is_empty() => names.collect::<Vec<_>>().join(&Token::Comma),
                    // An empty list takes a comma with it, or else the clause that it was all of.
                    _ if rest.next_if(|next| next.token == Token::Comma).is_some() => continue,
                    Some(Token::Comma) => {
                        expanded.pop();
                        continue;
                    }
                    Some(last) if is_keyword(last, Keyword::BY) => {
                        expanded.truncate(expanded.len().saturating_sub(2));
                        continue;
                    }
                    _ => continue,
                }
            }
            None if name == "_by_is_empty" => {
                let has_columns = matches!(arguments.get("by"), Some(Substitution::Columns(by)) if !by.is_empty());
                literal(&ScalarValue::Boolean(Some(!has_columns)))
            }
            None => {
                let hint = did_you_mean(&name, arguments.keys());
                let place = token.span.start;
                let advice = "Declare it, as in CREATE FUNCTION name(top_n BIGINT) RETURNS TABLE RETURN (query)";
                let message = format!("{placeholder}{place} is not a value parameter.{hint} {advice}");
                return Err(ParserError::ParserError(message));
            }
        };
        expanded.extend(replacement.into_iter().map(|new| TokenWithSpan::new(new, token.span)));
    }
    Ok(expand_materialized(expanded))
}

/// Turns `AS MATERIALIZED (query)`, which the engine would ignore, into a call that honours it.
pub fn expand_materialized(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut expanded: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    // For each open parenthesis, how many close with it.
    let mut closers = Vec::new();
    for token in tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))) {
        let span = token.span;
        match (&token.token, expanded.last_chunk()) {
            (Token::LParen, Some([before, last]))
                if is_keyword(&before.token, Keyword::AS) && is_keyword(&last.token, Keyword::MATERIALIZED) =>
            {
                expanded.pop();
                let call = [Token::LParen, word("SELECT"), Token::Mul, word("FROM"), word(MATERIALIZE), Token::LParen];
                let subquery = [Token::LParen, word("SELECT"), Token::Mul, word("FROM")];
                expanded.extend(call.into_iter().chain(subquery).map(|new| TokenWithSpan::new(new, span)));
                closers.push(4);
            }
            (Token::LParen, _) => closers.push(1),
            (Token::RParen, _) => expanded.extend(std::iter::repeat_n(token.clone(), closers.pop().unwrap_or(1) - 1)),
            _ => {}
        }
        expanded.push(token);
    }
    expanded
}

pub fn parse_query(tokens: Vec<TokenWithSpan>) -> Result<Box<Query>, ParserError> {
    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let query = parser.parse_query()?;
    match parser.next_token() {
        next if next.token == Token::EOF => Ok(query),
        next => parser.expected("the end, as a file holds one query", next),
    }
}

/// Tokens that give back the value with its exact type.
pub fn literal(value: &ScalarValue) -> Vec<Token> {
    let text = |text: String| vec![Token::SingleQuotedString(text)];
    let spelt = match value {
        _ if value.is_null() => vec![word("NULL")],
        ScalarValue::Utf8View(Some(value)) => return text(value.clone()),
        ScalarValue::Boolean(Some(value)) => return vec![word(&value.to_string())],
        ScalarValue::TimestampMicrosecond(Some(count), _) | ScalarValue::Time64Nanosecond(Some(count)) => {
            vec![Token::Number(count.to_string(), false)]
        }
        ScalarValue::IntervalMonthDayNano(Some(length)) => {
            text(format!("{} months {} days {} nanoseconds", length.months, length.days, length.nanoseconds))
        }
        ScalarValue::List(list) => {
            let items = list.value(0);
            let items = (0..items.len()).filter_map(|place| ScalarValue::try_from_array(&items, place).ok());
            enclosed(Token::LBracket, items.map(|item| literal(&item)), Token::RBracket)
        }
        other => text(other.to_string()),
    };
    let arguments = enclosed(Token::LParen, [spelt, text(value.data_type().to_string())], Token::RParen);
    [vec![word("arrow_cast")], arguments].concat()
}

fn enclosed(open: Token, items: impl IntoIterator<Item = Vec<Token>>, close: Token) -> Vec<Token> {
    [vec![open], items.into_iter().collect::<Vec<_>>().join(&Token::Comma), vec![close]].concat()
}

fn word(text: &str) -> Token {
    Token::make_keyword(text)
}

fn quoted(name: &str) -> Token {
    Token::make_word(name, Some('"'))
}

pub fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}
