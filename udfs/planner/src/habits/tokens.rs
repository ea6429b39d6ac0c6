//! The habits that the parser would refuse.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::table::is_keyword;

/// Drops trailing commas, and adds the `SELECT *` before a leading `FROM` and the `WHERE` of a `FILTER`.
/// The tokens hold no white space.
pub fn complete_tokens(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let tokens = with_select_first(tokens);
    let mut completed = Vec::with_capacity(tokens.len());
    for (place, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..place], &tokens[place + 1..]);
        let added = |new: Token| TokenWithSpan::new(new, token.span);
        if token.token == Token::Comma && ends_a_list(after) {
            continue;
        }
        if is_keyword(&token.token, Keyword::FROM) && starts_a_query(before) {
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

/// Moves the list of `FROM t SELECT x` to the front. The parser knows that order only at the start of a statement.
fn with_select_first(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    use Keyword::{EXCEPT, GROUP, HAVING, INTERSECT, LIMIT, OFFSET, ORDER, QUALIFY, SELECT, UNION, WHERE, WINDOW};
    for place in 0..tokens.len() {
        if is_keyword(&tokens[place].token, Keyword::FROM) && starts_a_query(&tokens[..place]) {
            let select = place + length_before(&tokens[place..], &[SELECT, UNION, EXCEPT, INTERSECT]);
            if tokens.get(select).is_some_and(|word| is_keyword(&word.token, SELECT)) {
                let clauses = [WHERE, GROUP, HAVING, WINDOW, QUALIFY, ORDER, LIMIT, OFFSET, UNION, EXCEPT, INTERSECT];
                let end = select + length_before(&tokens[select..], &clauses);
                tokens[place..end].rotate_left(select - place);
            }
        }
    }
    tokens
}

/// How many tokens come before the query's end, or before one of these words outside any parentheses.
fn length_before(rest: &[TokenWithSpan], words: &[Keyword]) -> usize {
    let mut depth = 0_usize;
    let is_end = |&(place, token): &(usize, &TokenWithSpan)| {
        match &token.token {
            Token::LParen => depth += 1,
            Token::RParen | Token::SemiColon if depth == 0 => return true,
            Token::RParen => depth -= 1,
            // `* EXCEPT (x)` and `WITHIN GROUP` are parts of a list.
            Token::Word(word) if depth == 0 && words.contains(&word.keyword) => {
                return !rest[..place].last().is_some_and(|last| {
                    last.token == Token::Mul && word.keyword == Keyword::EXCEPT
                        || is_keyword(&last.token, Keyword::WITHIN)
                });
            }
            _ => {}
        }
        false
    };
    rest.iter().enumerate().find(is_end).map_or(rest.len(), |(place, _)| place)
}

fn opens_a_filter(before: &[TokenWithSpan]) -> bool {
    matches!(before, [.., close, word, open]
        if close.token == Token::RParen && is_keyword(&word.token, Keyword::FILTER) && open.token == Token::LParen)
}
