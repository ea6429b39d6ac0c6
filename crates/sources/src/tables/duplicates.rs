//! Removes the rows that overlapping exports repeat.

use capsql_core::error::Result;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::LogicalPlan;

use super::ids::{Repeats, TaskIds};
use super::rules::SOURCE_NUMBER;
use super::temporary_session::{TemporarySession, literal, quoted};
use crate::audit::{Finding, Reporting};
use crate::files::FILE_NUMBER;
use crate::scan::union;

/// Which of the rows with one id is kept: the finished one that ended last.
pub const TASK_PREFERENCE: &str = "end_time DESC NULLS LAST, cpu_seconds DESC NULLS LAST, start_time DESC";
const DUPLICATE_TASKS: &str = "duplicate tasks left out, keeping the finished row that ended last";

/// Every statement ranks the tasks whose id repeats. The others stay a plain scan, which filters can reach.
pub async fn deduplicate_tasks(
    tasks: LogicalPlan,
    ids: TaskIds,
    labels: &[&str],
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let (tasks, repeats) = with_attempt_ids(tasks, ids, true, session, findings).await?;
    let Some(repeats) = repeats else { return Ok(tasks) };
    let example = "first_value(task_id ORDER BY start_time, task_id)";
    let ranking = Ranking { key: "task_id", preference: TASK_PREFERENCE, problem: DUPLICATE_TASKS, example };
    let best = ranking.keep_best(repeats.repeated(&tasks)?, labels, session, findings).await?;
    session.over("SELECT * FROM input", union(vec![repeats.unique(&tasks)?, best])?).await
}

/// Gives each earlier attempt of a requeued task its own id. Returns the tasks, and the ids that still repeat.
pub async fn with_attempt_ids(
    tasks: LogicalPlan,
    ids: TaskIds,
    refuses_zones: bool,
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<(LogicalPlan, Option<Repeats>)> {
    let Some(repeats) = ids.repeats(session.zone())? else { return Ok((tasks, None)) };
    let sql = format!("SELECT * FROM _requeued_tasks((SELECT * FROM input), {refuses_zones})");
    let requeued = session.over(&sql, repeats.repeated(&tasks)?);
    let requeued = session.frame(requeued.await?).cache().await?.into_unoptimized_plan();
    let counted = "SELECT 0, 'requeued tasks, whose earlier attempts got ids of their own', count(*), min(_requeued_id) FROM input";
    let Some(found) = session.findings(counted, requeued.clone(), &["sources"]).await?.pop() else {
        return Ok((tasks, Some(repeats)));
    };
    findings.push(found.reported(Reporting::AuditOnly));
    let sql = "SELECT * FROM _with_attempt_ids((SELECT * FROM input), (SELECT * FROM requeued))";
    let tasks = session.over_named(sql, [("input", tasks), ("requeued", requeued)]).await?;
    let repeats = TaskIds::of(tasks.clone(), session).await?.repeats(session.zone())?;
    Ok((tasks, repeats))
}

/// Fails if the bills of several sources can't be combined. Among `rows`, the first source has priority.
pub async fn refuse_conflicting_bills(table: &str, rows: &LogicalPlan, session: &TemporarySession) -> Result<()> {
    if table == "costs" {
        let guards = session.over("SELECT * FROM _cost_refusals((SELECT * FROM input))", rows.clone()).await?;
        session.frame(guards).collect().await?;
    }
    Ok(())
}

/// Leaves out what two sources both describe, each in its own way.
pub async fn deduplicate_across_sources(
    table: &str,
    rows: LogicalPlan,
    labels: &[&str],
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    refuse_conflicting_bills(table, &rows, session).await?;
    let marked = session.over(&format!("SELECT * FROM _once_in_{table}((SELECT * FROM input))"), rows.clone()).await?;
    let twins = format!(
        "SELECT {SOURCE_NUMBER}, 'rows of {table} left out, which another source also describes', count(*), min({})
         FROM input WHERE _is_twin GROUP BY 1",
        quoted(rows.schema().field(0).name())
    );
    let found = session.findings(&twins, marked.clone(), labels).await?;
    if found.is_empty() {
        return Ok(rows);
    }
    findings.extend(found);
    session.over("SELECT * EXCEPT (_is_twin) FROM input WHERE NOT _is_twin", marked).await
}

pub async fn deduplicate_prices(
    prices: LogicalPlan,
    labels: &[&str],
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let problem = "further prices of one item and currency left out, keeping the latest and then the most expensive";
    let key = "concat_ws(chr(31), lower(item), upper(currency))";
    let example = "min(concat_ws(', ', lower(item), upper(currency)))";
    let ranking = Ranking { key, preference: "as_of DESC NULLS LAST, price DESC", problem, example };
    ranking.keep_best(prices, labels, session, findings).await
}

struct Ranking {
    /// A text that is never NULL. `chr(31)` divides its parts.
    key: &'static str,
    preference: &'static str,
    problem: &'static str,
    /// An aggregate that picks an example from the rows that are left out.
    example: &'static str,
}

impl Ranking {
    async fn keep_best(
        &self,
        rows: LogicalPlan,
        labels: &[&str],
        session: &TemporarySession,
        findings: &mut Vec<Finding>,
    ) -> Result<LogicalPlan> {
        let Self { key, preference, problem, example } = self;
        let ranked = format!(include_str!("duplicates/by_key.sql"), key = key, preference = preference);
        let ranked = session.over(&ranked, rows).await?;
        let losers = format!(
            "SELECT {SOURCE_NUMBER}, {}, count(*), {example} FROM input WHERE _is_repeat GROUP BY 1",
            literal(problem)
        );
        findings.extend(session.findings(&losers, ranked.clone(), labels).await?);
        session.over("SELECT * EXCEPT (_is_repeat) FROM input WHERE _is_repeat IS NOT TRUE", ranked).await
    }
}

/// Equal rows within one export are all kept. A row is kept as many times as it occurs in the export that has it most
/// often.
pub async fn deduplicate_across_files(
    rows: LogicalPlan,
    labels: &[&str],
    session: &TemporarySession,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let fields = rows.schema().fields().iter().filter(|field| field.name() != FILE_NUMBER);
    let text = |field: &FieldRef| match field.data_type() {
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => format!("md5({})", quoted(field.name())),
        _ => format!("CAST({} AS VARCHAR)", quoted(field.name())),
    };
    let texts: Vec<String> = fields.map(text).collect();
    let values: Vec<String> = texts.iter().map(|text| format!("coalesce({text}, chr(1)), chr(31)")).collect();
    let ranked = format!(include_str!("duplicates/across_files.sql"), values = values.join(", "));
    let ranked = session.over(&ranked, rows.clone()).await?;
    let example = texts.iter().take(4).cloned().collect::<Vec<_>>().join(", ");
    let repeats = format!(
        "SELECT {FILE_NUMBER}, 'duplicate rows left out, which another file also holds', count(*), min(concat_ws(', ', {example}))
         FROM input WHERE _is_repeat GROUP BY 1 ORDER BY 1"
    );
    let found = session.findings(&repeats, ranked.clone(), labels).await?;
    if found.is_empty() {
        return Ok(rows);
    }
    findings.extend(found);
    session.over("SELECT * EXCEPT (_is_repeat) FROM input WHERE NOT _is_repeat", ranked).await
}
