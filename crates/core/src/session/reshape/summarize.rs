//! `SUMMARIZE table` and `SUMMARIZE query`: a row for each column, from one pass over the rows.

use datafusion::arrow::datatypes::DataType;
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;

use super::Probe;
use super::tokens::{Tokens, filled, is_word, listed, name, text};
use crate::error::{Result, fail};

/// A column of the result.
struct Statistic {
    name: &'static str,
    sql_type: &'static str,
    /// For other types it is NULL.
    applies_to: fn(&DataType) -> bool,
    /// `$1` is the column, `$2` its name and `$3` its type.
    sql: &'static str,
}

const fn statistic(
    name: &'static str,
    sql_type: &'static str,
    applies_to: fn(&DataType) -> bool,
    sql: &'static str,
) -> Statistic {
    Statistic { name, sql_type, applies_to, sql }
}

const STATISTICS: [Statistic; 12] = [
    statistic("column_name", "VARCHAR", is_any, "$2"),
    statistic("column_type", "VARCHAR", is_any, "$3"),
    statistic("min", "VARCHAR", is_plain, "min($1)"),
    statistic("max", "VARCHAR", is_plain, "max($1)"),
    statistic("approx_unique", "BIGINT", is_plain, "approx_distinct(CAST($1 AS VARCHAR))"),
    statistic("avg", "DOUBLE", DataType::is_numeric, "avg(CAST($1 AS DOUBLE))"),
    statistic("std", "DOUBLE", DataType::is_numeric, "stddev(CAST($1 AS DOUBLE))"),
    statistic("q25", "DOUBLE", DataType::is_numeric, "approx_percentile_cont(CAST($1 AS DOUBLE), 0.25)"),
    statistic("q50", "DOUBLE", DataType::is_numeric, "approx_percentile_cont(CAST($1 AS DOUBLE), 0.5)"),
    statistic("q75", "DOUBLE", DataType::is_numeric, "approx_percentile_cont(CAST($1 AS DOUBLE), 0.75)"),
    statistic("count", "BIGINT", is_any, "count(*)"),
    statistic("null_percentage", "DOUBLE", is_any, "round(100.0 * (count(*) - count($1)) / nullif(count(*), 0), 2)"),
];

fn is_any(_: &DataType) -> bool {
    true
}

fn is_plain(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_plain(values),
        other => other.is_numeric() || other.is_temporal() || other.is_string() || *other == DataType::Boolean,
    }
}

pub fn is_query(tokens: &[TokenWithSpan]) -> bool {
    let starts = ["select", "from", "with", "values"];
    tokens.first().is_some_and(|first| starts.into_iter().any(|word| is_word(first, word)))
}

pub async fn expand(source: &[TokenWithSpan], probe: &mut Probe<'_>) -> Result<Tokens> {
    let rows = filled(if is_query(source) { "SELECT * FROM ($1)" } else { "SELECT * FROM $1" }, &[source])?;
    let plan = probe.plan(rows.clone()).await?;
    let fields = plan.schema().fields();
    if fields.is_empty() {
        fail!("SUMMARIZE needs a table or a query that has columns");
    }
    // By position, as a join can give one name twice.
    let columns: Vec<Tokens> = (0..fields.len()).map(|place| name(&format!("c{place}"))).collect();
    let (mut lists, mut unnested) = (Vec::new(), Vec::new());
    for statistic in &STATISTICS {
        let mut values = Vec::new();
        for (column, field) in columns.iter().zip(fields.iter()) {
            let sql = if (statistic.applies_to)(field.data_type()) { statistic.sql } else { "NULL" };
            let (shown_name, shown_type) = (text(field.name()), text(&field.data_type().to_string()));
            values
                .push(filled(&format!("CAST({sql} AS {})", statistic.sql_type), &[column, &shown_name, &shown_type])?);
        }
        lists.push(filled("[$1] AS $2", &[&listed(&values), &name(statistic.name)])?);
        unnested.push(filled("unnest($1) AS $1", &[&name(statistic.name)])?);
    }
    let (unnested, lists, columns) = (listed(&unnested), listed(&lists), listed(&columns));
    filled("SELECT $1 FROM (SELECT $2 FROM ($3) AS summarized ($4))", &[&unnested, &lists, &rows, &columns])
}
