//! `--as-of`: the standard tables hold only what was known by then, so that a past report comes out the same.

use capsql_core::error::Result;
use datafusion::logical_expr::LogicalPlan;

use super::temporary_session::{TemporarySession, literal};
use crate::audit::Finding;

/// For each dated table: the column that says when a row became known, and its latest allowed value.
const KNOWN_FROM: [(&str, &str, &str); 3] =
    [("tasks", "start_time", "now()"), ("storage", "day", "current_date"), ("costs", "period_end", "now()")];

pub async fn known_rows(
    table: &str,
    rows: LogicalPlan,
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let Some((_, column, latest)) = KNOWN_FROM.iter().find(|(name, ..)| *name == table) else { return Ok(rows) };
    let problem = literal(&format!("rows of {table} left out because their {column} is later"));
    let later = format!("SELECT 0, {problem}, count(*), min({column}) FROM input WHERE {column} > {latest}");
    findings.extend(session.findings(&later, rows.clone(), &["--as-of"]).await?);
    let known = format!("SELECT * FROM input WHERE {column} <= {latest}");
    let sql = if table == "tasks" { format!("SELECT * FROM _tasks_as_of(({known}))") } else { known };
    session.over(&sql, rows).await
}
