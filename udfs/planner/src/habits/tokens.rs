//! The habits that the parser would refuse.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::table::is_keyword;

/// Drops trailing commas, and adds the `SELECT *` before a leading `FROM` and the `WHERE` of a `FILTER`.
/// The tokens hold no white space.
pub fn complete_tokens(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut completed = Vec::with_capacity(tokens.len());
    for (place, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..place], &tokens[place + 1..]);
        let added = |new: Token| TokenWithSpan::new(new, token.span);
        if token.token == Token::Comma && ends_a_list(after) {
            continue;
        }
        if is_keyword(&token.token, Keyword::FROM) && starts_a_query(before) && !has_select(after) {
            completed.extend([added(Token::make_keyword("SELECT")), added(Token::Mul)]);
        }
        if opens_a_filter(before) && !is_keyword(&token.token, Keyword::WHERE) {
            completed.push(added(Token::make_keyword("WHERE")));
        }
        completed.push(token.clone());
    }
    completed
}

fn ends_a_list(after: &[TokenWithSpan]) -> bool {
    let at = |place: usize| after.get(place).map(|token| &token.token);
    match (at(0), at(1)) {
        (None | Some(Token::RParen | Token::RBracket | Token::SemiColon), _) => true,
        (Some(word), Some(Token::Number(..))) if is_keyword(word, Keyword::LIMIT) => true,
        (Some(word), Some(next)) => {
            is_keyword(word, Keyword::HAVING) || is_keyword(next, Keyword::BY) && is_clause(word)
        }
        _ => false,
    }
}

fn is_clause(word: &Token) -> bool {
    is_keyword(word, Keyword::ORDER) || is_keyword(word, Keyword::GROUP)
}

fn starts_a_query(before: &[TokenWithSpan]) -> bool {
    match before {
        [] => true,
        [.., function, _] if is_keyword(&function.token, Keyword::TRIM) => false,
        [.., last] => last.token == Token::LParen,
    }
}

/// Whether the query that has begun has a `SELECT` of its own.
fn has_select(rest: &[TokenWithSpan]) -> bool {
    let mut depth = 0_usize;
    for token in rest {
        match &token.token {
            Token::LParen => depth += 1,
            Token::RParen if depth == 0 => return false,
            Token::RParen => depth -= 1,
            Token::Word(word) if depth == 0 => match word.keyword {
                Keyword::SELECT => return true,
                Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT => return false,
                _ => {}
            },
            _ => {}
        }
    }
    false
}

fn opens_a_filter(before: &[TokenWithSpan]) -> bool {
    matches!(before, [.., close, word, open]
        if close.token == Token::RParen && is_keyword(&word.token, Keyword::FILTER) && open.token == Token::LParen)
}
