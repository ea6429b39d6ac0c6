//! Leaves out or repairs the invalid rows of a source. The rules for tasks are in `rules/tasks.sql`.

use capsql_core::error::{Result, failure};
use capsql_planner::{Column, ValueType};
use capsql_udfs::standard_columns;
use datafusion::logical_expr::LogicalPlan;

use super::export::Feed;
use super::ids::TaskIds;
use super::survey::{Violations, survey};
use super::temporary_session::{TemporarySession, literal, quoted};
use crate::audit::Finding;

/// The column that tells which source a row came from. `duplicates/by_key.sql` uses the name too.
pub const SOURCE_NUMBER: &str = "_source";

/// A placeholder in the rules. Its value costs a scan, so it is looked up only if a row needs it.
const EXPORT_TIME: &str = "_export_time";

pub struct Rule {
    /// The text of the finding. None for a repair that is not worth a warning.
    pub problem: Option<String>,
    /// A column whose text is appended to the problem.
    pub detail: Option<&'static str>,
    /// SQL that is true for the rows that break the rule.
    pub condition: String,
    pub remedy: Remedy,
}

#[derive(PartialEq)]
pub enum Remedy {
    LeaveOut,
    Set { column: String, value: String },
    Keep,
}

fn without_comments(sql: &str) -> String {
    let lines = sql.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("--"));
    lines.collect::<Vec<_>>().join(" ")
}

/// Replaces the names that `rules/terms.sql` defines. The last one goes first, because it may use the earlier ones.
fn expand_terms(sql: &str) -> String {
    let mut sql = without_comments(sql);
    for term in include_str!("rules/terms.sql").rsplit(';').map(without_comments) {
        if let Some((name, value)) = term.trim_start_matches("SET ").split_once(" = ") {
            sql = sql.replace(&format!("{{{name}}}"), value);
        }
    }
    sql
}

/// Reads one statement of `rules/tasks.sql`. `zone` is the one in which the source's local times are read.
fn parse_rule(statement: &str, zone: &str) -> Option<Rule> {
    let problem = statement.lines().find_map(|line| line.strip_prefix("-- finding: ")).map(str::to_owned);
    let sql = expand_terms(statement).replace("{zone}", &literal(zone));
    let (action, condition) = sql.split_once(" WHERE ")?;
    let remedy = match action {
        "DELETE FROM tasks" => Remedy::LeaveOut,
        "SELECT * FROM tasks" => Remedy::Keep,
        _ => {
            let (column, value) = action.strip_prefix("UPDATE tasks SET ")?.split_once(" = ")?;
            Remedy::Set { column: column.to_owned(), value: value.to_owned() }
        }
    };
    Some(Rule { problem, detail: None, condition: condition.to_owned(), remedy })
}

fn rules_for(table: &str, columns: &[Column], Feed { rows: mapped, zone, .. }: &Feed) -> Result<Vec<Rule>> {
    // A kind can flag a row by giving a text in one of two special columns.
    let flagged_by_kind = |column: &'static str, prefix: &str, remedy: Remedy| {
        let condition = format!("{column} IS NOT NULL");
        let rule = Rule { problem: Some(prefix.to_owned()), detail: Some(column), condition, remedy };
        mapped.schema().has_column_with_unqualified_name(column).then_some(rule)
    };
    let mut rules = Vec::from_iter(flagged_by_kind("left_out_because", "rows left out: ", Remedy::LeaveOut));
    if table == "tasks" {
        for statement in include_str!("rules/tasks.sql").trim_end().split_terminator(';') {
            rules.push(
                parse_rule(statement, zone).ok_or_else(|| failure!("a built-in rule is not valid: {statement}"))?,
            );
        }
    } else {
        rules.extend(columns.iter().filter(|column| column.is_required).map(|column| Rule {
            problem: Some(format!("rows left out because they have no {}", column.name)),
            detail: None,
            condition: format!("{} IS NULL", quoted(&column.name)),
            remedy: Remedy::LeaveOut,
        }));
    }
    rules.extend(flagged_by_kind("warning", "", Remedy::Keep));
    Ok(rules)
}

/// Gives the table's columns and [`SOURCE_NUMBER`]. The plan applies only the rules that some row breaks.
pub async fn apply(
    table: &str,
    feed: &Feed,
    number: usize,
    ids: Option<&mut TaskIds>,
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let columns = standard_columns(table).unwrap_or_default();
    let (rules, mapped, label) = (rules_for(table, &columns, feed)?, feed.rows.clone(), feed.label.as_str());
    let violations = survey(&rules, &columns, mapped.clone(), ids, session).await?;
    let mut broken: Vec<&Rule> = Vec::new();
    for (rule, Violations { is_broken, by_problem }) in rules.iter().zip(violations) {
        broken.extend(is_broken.then_some(rule));
        let found = |(problem, (rows, example))| Finding::new(label, problem, rows, example);
        findings.extend(by_problem.into_iter().map(found));
    }

    let output = |column: &Column| {
        let name = quoted(&column.name);
        let cases = broken.iter().filter_map(|rule| match &rule.remedy {
            Remedy::Set { column: target, value } if *target == column.name => {
                Some(format!("WHEN {} THEN {value} ", rule.condition))
            }
            _ => None,
        });
        match cases.collect::<String>() {
            // An archive's rows keep the source that they first came from.
            _ if table == "tasks" && column.name == "source" => {
                format!("coalesce(source, arrow_cast({}, 'Utf8View')) AS source", literal(label))
            }
            cases if cases.is_empty() => name,
            cases => format!(
                "arrow_cast(CASE {cases}ELSE {name} END, {}) AS {name}",
                literal(&column.value_type.arrow(session.zone()).to_string())
            ),
        }
    };
    let kept = broken
        .iter()
        .filter(|rule| rule.remedy == Remedy::LeaveOut)
        .map(|rule| format!(" AND ({}) IS NOT TRUE", rule.condition));
    let mut outputs = columns.iter().map(output).collect::<Vec<_>>().join(", ");
    if outputs.contains(EXPORT_TIME) {
        let sql = expand_terms(include_str!("rules/export_time.sql"));
        let latest_us = session.integer(&sql, mapped.clone()).await?;
        let instant =
            format!("arrow_cast({latest_us}, {})", literal(&ValueType::Timestamp.arrow(session.zone()).to_string()));
        outputs = outputs.replace(&format!("THEN {EXPORT_TIME} "), &format!("THEN {instant} "));
    }
    let sql =
        format!("SELECT {outputs}, {number} AS {SOURCE_NUMBER} FROM input WHERE true{}", kept.collect::<String>());
    session.over(&sql, mapped).await
}
