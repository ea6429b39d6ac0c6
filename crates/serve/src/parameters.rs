//! Bound parameters. Each value goes into its query as the tokens of a constant, so none can become
//! SQL, and a table function checks it as it would any other argument.

use std::error::Error;
use std::sync::Arc;

use bytes::Buf;
use capsql_planner::{Spelling, ValueType, convert, is_keyword, literal};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::common::ScalarValue;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use pgwire::messages::extendedquery::Bind;
use tokio_postgres::types::{FromSql, Kind, Type};

use super::command::Tokens;
use super::encode::{Formats, NEGATIVE};
use super::refusal::{Outcome, refusal, refuse};

const MAX_PARAMETERS: usize = 5000;

type Decoded<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// The index of a placeholder: 0 for `$1`.
pub fn place_of(placeholder: &str) -> Option<usize> {
    placeholder.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

pub fn place_at(token: &TokenWithSpan) -> Option<usize> {
    if let Token::Placeholder(placeholder) = &token.token { place_of(placeholder) } else { None }
}

/// For each parameter, its type if the client gave one.
pub fn declared_types(query: &Tokens, oids: &[u32]) -> Outcome<Vec<Option<Type>>> {
    let count = query.iter().filter_map(place_at).map(|place| place + 1).fold(oids.len(), usize::max);
    if count > MAX_PARAMETERS {
        refuse!(PROGRAM_LIMIT_EXCEEDED, "a statement may have {MAX_PARAMETERS} parameters. Bind a list as one");
    }
    let declared = |place: usize| Type::from_oid(*oids.get(place)?).filter(|known| *known != Type::UNKNOWN);
    let mut types: Vec<Option<Type>> = (0..count).map(declared).collect();
    // The engine has no such type. asyncpg sends the types that it asks about in it.
    for cast in query.windows(4) {
        if cast[1..].iter().map(|token| token.token.to_string()).eq(["::", "oid", "["])
            && let Some(known) = place_at(&cast[0]).and_then(|place| types.get_mut(place))
        {
            known.get_or_insert(Type::OID_ARRAY);
        }
    }
    Ok(types)
}

/// Rewrites `= ANY($1)` and the like as `= ($1)`, so that the type of the items can be inferred. Also returns the
/// indexes of those parameters.
pub fn with_items_for_lists(query: &Tokens) -> (Tokens, Vec<usize>) {
    let (mut tokens, mut lists) = (Tokens::new(), Vec::new());
    for (start, token) in query.iter().enumerate() {
        let is_quantifier = (is_keyword(&token.token, Keyword::ANY) || is_keyword(&token.token, Keyword::ALL))
            && tokens.last().is_some_and(|sign| matches!(sign.token, Token::Eq | Token::Neq));
        let list = match query.get(start + 1..start + 4) {
            Some([open, list, close]) if open.token == Token::LParen && close.token == Token::RParen => place_at(list),
            _ => None,
        };
        match list.filter(|_| is_quantifier) {
            Some(place) => lists.push(place),
            None => tokens.push(token.clone()),
        }
    }
    (tokens, lists)
}

/// A query that can be planned before there are values: each parameter of a known type is cast to it.
pub fn with_typed_placeholders(query: &Tokens, types: &[Option<Type>], zone: &str) -> Tokens {
    replaced(query, |place, placeholder| {
        let name = Token::SingleQuotedString(value_type(types.get(place)?.as_ref()?).arrow(zone).to_string());
        let function = Token::make_word("arrow_cast", None);
        Some(vec![function, Token::LParen, placeholder.clone(), Token::Comma, name, Token::RParen])
    })
}

pub fn with_values(query: &Tokens, types: &[Type], bind: &Bind, zone: &str) -> Outcome<Tokens> {
    if bind.parameters.len() != types.len() {
        refuse!(PROTOCOL_VIOLATION, "the statement takes {} parameters, not {}", types.len(), bind.parameters.len());
    }
    let formats = Formats(bind.parameter_format_codes.clone());
    let mut constants = Vec::new();
    for (place, (bytes, wire_type)) in bind.parameters.iter().zip(types).enumerate() {
        let value = value(bytes.as_deref(), wire_type, formats.is_binary(place), zone)
            .map_err(|error| refusal!(INVALID_TEXT_REPRESENTATION, "parameter ${}: {error}", place + 1))?;
        // A bare NULL may also stand for no table, or no columns.
        let is_bare = value == ScalarValue::Utf8View(None);
        constants.push(if is_bare { vec![Token::make_keyword("NULL")] } else { literal(&value) });
    }
    Ok(replaced(query, |place, _| constants.get(place).cloned()))
}

fn replaced(query: &Tokens, replacement: impl Fn(usize, &Token) -> Option<Vec<Token>>) -> Tokens {
    let tokens = query.iter().flat_map(|old| {
        let new = place_at(old).and_then(|place| replacement(place, &old.token));
        new.unwrap_or_else(|| vec![old.token.clone()]).into_iter().map(|new| TokenWithSpan::new(new, old.span))
    });
    tokens.collect()
}

/// Numbers take the types of the engine's own constants. A driver's smallint would wrap in a product.
fn value_type(wire_type: &Type) -> ValueType {
    match (wire_type, wire_type.kind()) {
        (_, Kind::Array(item)) => ValueType::List(Box::new(value_type(item))),
        (&Type::BOOL, _) => ValueType::Boolean,
        (&Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::OID, _) => ValueType::Integer,
        (&Type::FLOAT4 | &Type::FLOAT8 | &Type::NUMERIC, _) => ValueType::Double,
        (&Type::DATE, _) => ValueType::Date,
        (&Type::TIME, _) => ValueType::Time,
        (&Type::TIMESTAMP | &Type::TIMESTAMPTZ, _) => ValueType::Timestamp,
        (&Type::INTERVAL, _) => ValueType::Interval,
        _ => ValueType::Text,
    }
}

/// Every value is read from its text, by the rules that read `--arg`.
fn value(bytes: Option<&[u8]>, wire_type: &Type, is_binary: bool, zone: &str) -> Decoded<ScalarValue> {
    let Some(bytes) = bytes else { return Ok(ScalarValue::try_from(value_type(wire_type).arrow(zone))?) };
    let item_type = if let Kind::Array(item) = wire_type.kind() { item } else { wire_type };
    if *item_type == Type::BYTEA {
        return Err("bytes can't be bound. Send their hex digits, and write decode($1, 'hex')".into());
    }
    let is_list = item_type != wire_type;
    let texts = match (is_binary, is_list) {
        (true, true) => {
            Vec::<Option<BinaryAsText>>::from_sql(wire_type, bytes)?.into_iter().map(|item| Some(item?.0)).collect()
        }
        (true, false) => vec![Some(BinaryAsText::from_sql(wire_type, bytes)?.0)],
        (false, true) => list_items(str::from_utf8(bytes)?).ok_or("it is not a list such as {a,b}")?,
        (false, false) => vec![Some(str::from_utf8(bytes)?.to_owned())],
    };
    let texts = texts.into_iter().map(|text| text.map(|text| normalize_driver_text(text, item_type)));
    let texts: ArrayRef = Arc::new(texts.collect::<StringArray>());
    let values = convert(&texts, &value_type(item_type), &Spelling::in_zone(zone)?, zone)
        .map_err(|error| error.message().into_owned())?;
    if is_list {
        return Ok(SingleRowListArrayBuilder::new(values).build_list_scalar());
    }
    Ok(ScalarValue::try_from_array(&values, 0)?)
}

/// Turns the spellings that only drivers use into ours.
fn normalize_driver_text(text: String, wire_type: &Type) -> String {
    let (before, last) = text.rsplit_once(' ').unwrap_or(("", text.as_str()));
    match (wire_type, &last.split(':').collect::<Vec<_>>()[..]) {
        // JDBC adds its own offset, which must not move the day or the time of day.
        (&Type::DATE, _) if last.starts_with(['+', '-']) => before.to_owned(),
        (&Type::TIME, _) => text.split(['+', '-']).next().filter(|time| !time.is_empty()).unwrap_or(&text).to_owned(),
        (&Type::INTERVAL, [hours, minutes, seconds]) => {
            let (before, sign) = (before.trim_end_matches(','), if hours.starts_with('-') { "-" } else { "" });
            format!("{before} {} hours {sign}{minutes} minutes {sign}{seconds} seconds", hours.trim_start_matches('+'))
        }
        _ => text,
    }
}

/// The items of `{a,"b c",NULL}`.
pub fn list_items(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('"') {
            let (mut item, mut signs) = (String::new(), quoted.chars());
            loop {
                match signs.next()? {
                    '"' => break,
                    '\\' => item.push(signs.next()?),
                    sign => item.push(sign),
                }
            }
            items.push(Some(item));
            rest = signs.as_str().trim_start();
        } else {
            let item;
            (item, rest) = rest.split_at(rest.find([',', '{', '"', '\\']).unwrap_or(rest.len()));
            items.push(Some(item.trim_end().to_owned()).filter(|item| !item.eq_ignore_ascii_case("null")));
        }
        rest = if rest.is_empty() { rest } else { rest.strip_prefix(',')?.trim_start() };
    }
    Some(items)
}

/// The text of a binary value.
struct BinaryAsText(String);

impl FromSql<'_> for BinaryAsText {
    fn from_sql(wire_type: &Type, mut bytes: &[u8]) -> Decoded<Self> {
        Ok(Self(match *wire_type {
            Type::BOOL => bool::from_sql(wire_type, bytes)?.to_string(),
            Type::INT2 => i16::from_sql(wire_type, bytes)?.to_string(),
            Type::INT4 => i32::from_sql(wire_type, bytes)?.to_string(),
            Type::INT8 => i64::from_sql(wire_type, bytes)?.to_string(),
            Type::OID => u32::from_sql(wire_type, bytes)?.to_string(),
            Type::FLOAT4 => f32::from_sql(wire_type, bytes)?.to_string(),
            Type::FLOAT8 => f64::from_sql(wire_type, bytes)?.to_string(),
            Type::NUMERIC => numeric(bytes)?,
            Type::DATE => NaiveDate::from_sql(wire_type, bytes)?.to_string(),
            Type::TIME => {
                capsql_core::output::Cell::TimeOfDay { ns: bytes.try_get_i64()?.saturating_mul(1000) }.exact()
            }
            Type::TIMESTAMP => NaiveDateTime::from_sql(wire_type, bytes)?.to_string(),
            Type::TIMESTAMPTZ => DateTime::<Utc>::from_sql(wire_type, bytes)?.to_rfc3339(),
            Type::INTERVAL => {
                let (us, days, months) = (bytes.try_get_i64()?, bytes.try_get_i32()?, bytes.try_get_i32()?);
                format!("{months} months {days} days {us} microseconds")
            }
            _ if <&str as FromSql>::accepts(wire_type) => str::from_utf8(bytes)?.to_owned(),
            _ => return Err(format!("the type {wire_type} is not supported. Send the value as text").into()),
        }))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn numeric(mut bytes: &[u8]) -> Decoded<String> {
    let (groups, power, sign, _decimals) =
        (bytes.try_get_u16()?, bytes.try_get_i16()?, bytes.try_get_u16()?, bytes.try_get_u16()?);
    let mut text = match sign {
        0 => "0.0".to_owned(),
        NEGATIVE => "-0.0".to_owned(),
        _ => return Err("it is not a finite number".into()),
    };
    for _ in 0..groups {
        text += &format!("{:04}", bytes.try_get_u16()?);
    }
    // The digits follow "0.0", so the point moves one place further.
    Ok(format!("{text}e{}", 4 * (i32::from(power) + 1) + 1).parse::<f64>()?.to_string())
}
