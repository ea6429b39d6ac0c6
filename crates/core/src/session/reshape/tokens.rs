//! Takes lists of tokens apart, and puts them together.

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::Result;

pub type Tokens = Vec<TokenWithSpan>;

/// The template's tokens, with the parts in place of `$1`, `$2` and so on.
pub fn filled(template: &str, parts: &[&[TokenWithSpan]]) -> Result<Tokens> {
    let tokens = Tokenizer::new(&GenericDialect, template).tokenize();
    let mut filled = Tokens::new();
    for token in tokens.map_err(|error| DataFusionError::from(ParserError::from(error)))? {
        match token {
            Token::Whitespace(_) => {}
            Token::Placeholder(name) => {
                let part = name[1..].parse::<usize>().ok().and_then(|number| parts.get(number - 1));
                filled.extend_from_slice(part.copied().unwrap_or_default());
            }
            other => filled.push(TokenWithSpan::wrap(other)),
        }
    }
    Ok(filled)
}

pub fn name(name: &str) -> Tokens {
    vec![TokenWithSpan::wrap(Token::make_word(name, Some('"')))]
}

pub fn text(text: &str) -> Tokens {
    vec![TokenWithSpan::wrap(Token::SingleQuotedString(text.to_owned()))]
}

pub fn listed(items: &[Tokens]) -> Tokens {
    items.join(&TokenWithSpan::wrap(Token::Comma))
}

pub fn is_word(token: &TokenWithSpan, wanted: &str) -> bool {
    matches!(&token.token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

/// The place of the bracket that closes the group which `from` is in, or else the number of tokens.
pub fn group_end(tokens: &[TokenWithSpan], from: usize) -> usize {
    let is_closer = |place: usize| matches!(tokens[place].token, Token::RParen | Token::RBracket);
    outer_places(&tokens[from..]).map(|place| from + place).find(|place| is_closer(*place)).unwrap_or(tokens.len())
}

/// The places of the tokens that are in no brackets which open among these tokens. A closing one is inside them.
pub fn outer_places(tokens: &[TokenWithSpan]) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).filter(move |place| {
        let is_outer = depth == 0;
        match tokens[*place].token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outer
    })
}

/// The items of a list with commas. Empty ones are left out.
pub fn items(tokens: &[TokenWithSpan]) -> Vec<&[TokenWithSpan]> {
    let (mut items, mut start) = (Vec::new(), 0);
    for end in outer_places(tokens).filter(|place| tokens[*place].token == Token::Comma).chain([tokens.len()]) {
        if end > start {
            items.push(&tokens[start..end]);
        }
        start = end + 1;
    }
    items
}

/// The place after the parentheses that open at `place`, if some do and are closed.
pub fn after_group(tokens: &[TokenWithSpan], place: usize) -> Option<usize> {
    let end = (tokens.get(place)?.token == Token::LParen).then(|| group_end(tokens, place + 1))?;
    (end < tokens.len()).then_some(end + 1)
}

/// How many tokens make the table, file, call or query in parentheses that these start with.
pub fn source_length(tokens: &[TokenWithSpan]) -> Option<usize> {
    match tokens.first()?.token {
        Token::SingleQuotedString(_) => Some(1),
        Token::Word(_) => {
            let mut length = 1;
            while length + 1 < tokens.len() && tokens[length].token == Token::Period {
                length += 2;
            }
            Some(after_group(tokens, length).unwrap_or(length))
        }
        _ => after_group(tokens, 0),
    }
}
