//! `PIVOT source ON expression USING aggregates GROUP BY columns`: each aggregate, filtered to each value.

use capsql_planner::habits::AGGREGATES;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Probe;
use super::tokens::{Tokens, after_group, filled, is_word, items, listed, name, outer_places, source_length, text};
use crate::error::{Result, fail};
use crate::output::{Cell, Rows};

pub const SYNTAX: &str =
    "write PIVOT as in PIVOT tasks ON status [IN ('failed', ...)] [USING sum(cpu_seconds)] [GROUP BY project]";

/// Each is an aggregate of its own, and no one reads a wider table.
const MAX_COLUMNS: usize = 200;

struct Clauses<'a> {
    source: &'a [TokenWithSpan],
    on: &'a [TokenWithSpan],
    /// What follows `IN`.
    values: &'a [TokenWithSpan],
    using: &'a [TokenWithSpan],
    group_by: &'a [TokenWithSpan],
    /// `ORDER BY` and `LIMIT`.
    ending: &'a [TokenWithSpan],
}

/// A value of the `ON` expression.
struct Pivoted {
    label: String,
    condition: Tokens,
}

pub async fn expand(tokens: &[TokenWithSpan], probe: &mut Probe<'_>) -> Result<Tokens> {
    let clauses = Clauses::of(tokens)?;
    let count = filled("count(*)", &[])?;
    let aggregates = if clauses.using.is_empty() { vec![&count[..]] } else { items(clauses.using) };
    let values = if clauses.values.is_empty() { found_values(&clauses, probe).await? } else { given_values(&clauses)? };
    if values.len() * aggregates.len() > MAX_COLUMNS {
        fail!("PIVOT would make over {MAX_COLUMNS} columns. Filter the rows first, or name the values with IN (...)");
    }
    let keys = match clauses.group_by {
        [] => other_columns(&clauses, probe).await?,
        [all] if is_word(all, "all") => other_columns(&clauses, probe).await?,
        given => items(given).into_iter().map(<[TokenWithSpan]>::to_vec).collect(),
    };
    let state = probe.session.context.state();
    let is_aggregate = |name: &str| AGGREGATES.contains(&name) || state.aggregate_functions().contains_key(name);
    let mut columns = keys.clone();
    for Pivoted { label, condition } in &values {
        for aggregate in aggregates.iter().copied() {
            let (aggregate, label) = match without_alias(aggregate) {
                (aggregate, Some(alias)) => (aggregate, format!("{label}_{alias}")),
                (aggregate, None) if aggregates.len() == 1 => (aggregate, label.clone()),
                (aggregate, None) => {
                    let written: String = aggregate.iter().map(|token| token.token.to_string()).collect();
                    (aggregate, format!("{label}_{written}"))
                }
            };
            columns.push(filled("$1 AS $2", &[&filtered(aggregate, condition, &is_aggregate)?, &name(&label)])?);
        }
    }
    if columns.is_empty() {
        fail!("PIVOT has found no value to make a column of");
    }
    let template = if keys.is_empty() { "SELECT $1 FROM $2 $4" } else { "SELECT $1 FROM $2 GROUP BY $3 $4" };
    filled(template, &[&listed(&columns), clauses.source, &listed(&keys), clauses.ending])
}

impl<'a> Clauses<'a> {
    fn of(tokens: &'a [TokenWithSpan]) -> Result<Self> {
        let (source, rest) = tokens.split_at(source_length(tokens).unwrap_or_default());
        let (rest, ending) = split_before(rest, &["order", "limit"]);
        let (rest, group_by) = split_before(rest, &["group"]);
        let (rest, using) = split_before(rest, &["using"]);
        let (on, values) = split_before(rest, &["in"]);
        let after = |clause: &'a [TokenWithSpan], words: usize| match clause.len() {
            0 => Some(clause),
            _ => clause.get(words..).filter(|content| !content.is_empty()),
        };
        let (Some(on), Some(values), Some(using), Some(group_by)) =
            (after(on, 1), after(values, 1), after(using, 1), after(group_by, 2))
        else {
            fail!("{SYNTAX}");
        };
        let [on] = items(on)[..] else {
            fail!("PIVOT takes one expression after ON. Join several, as in ON quota || '_' || status");
        };
        Ok(Self { source, on, values, using, group_by, ending })
    }
}

fn split_before<'a>(tokens: &'a [TokenWithSpan], words: &[&str]) -> (&'a [TokenWithSpan], &'a [TokenWithSpan]) {
    let found = outer_places(tokens).find(|place| words.iter().any(|word| is_word(&tokens[*place], word)));
    tokens.split_at(found.unwrap_or(tokens.len()))
}

/// In their own order, and without NULL. There is one more than the limit if there are too many.
async fn found_values(clauses: &Clauses<'_>, probe: &mut Probe<'_>) -> Result<Vec<Pivoted>> {
    let template = format!(
        "SELECT CAST(pivoted AS VARCHAR) AS label FROM (SELECT DISTINCT ($1) AS pivoted FROM $2)
         WHERE pivoted IS NOT NULL ORDER BY pivoted LIMIT {}",
        MAX_COLUMNS + 1
    );
    let plan = probe.plan(filled(&template, &[clauses.on, clauses.source])?).await?;
    let rows = Rows::collect(probe.session.execute(plan, probe.work).await?, usize::MAX).await?;
    let mut values = Vec::new();
    for label in rows.cells(&probe.session.options.zone)?.iter().flatten().map(Cell::exact) {
        let condition = filled("CAST(($1) AS VARCHAR) = $2", &[clauses.on, &text(&label)])?;
        values.push(Pivoted { label, condition });
    }
    Ok(values)
}

fn given_values(clauses: &Clauses<'_>) -> Result<Vec<Pivoted>> {
    if after_group(clauses.values, 0) != Some(clauses.values.len()) {
        fail!("{SYNTAX}");
    }
    let mut values = Vec::new();
    for item in items(&clauses.values[1..clauses.values.len() - 1]) {
        let (value, alias) = without_alias(item);
        let label = match value {
            [TokenWithSpan { token: Token::SingleQuotedString(label) | Token::Number(label, _), .. }] => label.clone(),
            _ => fail!("the values after PIVOT's IN must be numbers, or text in single quotes"),
        };
        let condition = filled("($1) = $2", &[clauses.on, value])?;
        values.push(Pivoted { label: alias.unwrap_or(label), condition });
    }
    Ok(values)
}

/// The columns of the source that neither `ON` nor `USING` reads.
async fn other_columns(clauses: &Clauses<'_>, probe: &mut Probe<'_>) -> Result<Vec<Tokens>> {
    let mut read = Vec::new();
    for part in items(clauses.using).into_iter().map(|item| without_alias(item).0).chain([clauses.on]) {
        for (place, token) in part.iter().enumerate() {
            // Not a function, nor the type of a cast.
            let follows_a_cast =
                place > 0 && (part[place - 1].token == Token::DoubleColon || is_word(&part[place - 1], "as"));
            if after_group(part, place + 1).is_none() && !follows_a_cast {
                read.extend(identifier(token));
            }
        }
    }
    let plan = probe.plan(filled("SELECT * FROM $1", &[clauses.source])?).await?;
    let others = plan.schema().fields().iter().filter(|field| !read.contains(field.name()));
    Ok(others.map(|field| name(field.name())).collect())
}

/// As the engine reads it.
fn identifier(token: &TokenWithSpan) -> Option<String> {
    let Token::Word(word) = &token.token else { return None };
    Some(if word.quote_style.is_some() { word.value.clone() } else { word.value.to_ascii_lowercase() })
}

fn without_alias(item: &[TokenWithSpan]) -> (&[TokenWithSpan], Option<String>) {
    match item {
        [value @ .., word, alias] if is_word(word, "as") => (value, identifier(alias)),
        _ => (item, None),
    }
}

/// The expression, with the condition in the `FILTER` of each aggregate.
fn filtered(
    tokens: &[TokenWithSpan],
    condition: &[TokenWithSpan],
    is_aggregate: &dyn Fn(&str) -> bool,
) -> Result<Tokens> {
    if tokens.iter().any(|token| is_word(token, "select") || is_word(token, "over")) {
        fail!("PIVOT's USING takes no subquery and no window. Put that in the query that is pivoted");
    }
    let (mut result, mut place, mut has_aggregate) = (Tokens::new(), 0, false);
    while place < tokens.len() {
        let is_call = identifier(&tokens[place]).is_some_and(|name| is_aggregate(&name));
        let Some(mut end) = after_group(tokens, place + 1).filter(|_| is_call) else {
            result.push(tokens[place].clone());
            place += 1;
            continue;
        };
        let is_at = |place: usize, word: &str| tokens.get(place).is_some_and(|token| is_word(token, word));
        if is_at(end, "within") {
            end = after_group(tokens, end + 2).unwrap_or(end);
        }
        let call = &tokens[place..end];
        match after_group(tokens, end + 1).filter(|_| is_at(end, "filter")) {
            Some(after) => {
                let own = &tokens[end + 2 + usize::from(is_at(end + 2, "where"))..after - 1];
                result.extend(filled("$1 FILTER (WHERE $2 AND ($3))", &[call, condition, own])?);
                place = after;
            }
            None => {
                result.extend(filled("$1 FILTER (WHERE $2)", &[call, condition])?);
                place = end;
            }
        }
        has_aggregate = true;
    }
    if !has_aggregate {
        fail!("PIVOT's USING needs an aggregate, such as sum(cpu_seconds)");
    }
    Ok(result)
}
