//! Removes the rows that overlapping exports repeat.

use datafusion::logical_expr::LogicalPlan;

use super::id_hash::ID_HASH;
use super::ids::{Repeats, TaskIds};
use super::losers::LostRows;
use super::places::with_places;
use super::rules::SOURCE_NUMBER;
use super::scratch::{Scratch, literal, quoted};
use crate::error::Result;
use crate::sources::audit::Finding;
use crate::sources::scan::{FILE_NUMBER, filtered, union};

/// Which of the rows with one id is kept: the finished one that ended last. The kernel's `Contest` chooses alike.
pub const TASK_PREFERENCE: &str = "end_time DESC NULLS LAST, cpu_seconds DESC NULLS LAST, start_time DESC";
const DUPLICATE_TASKS: &str = "duplicate tasks left out, keeping the finished row that ended last";

/// Takes the tasks of each source. The rows that lose are left out by their places where they have any, and where
/// the plan stays on this machine: a cluster's nodes can't be asked for the numbers of rows.
pub async fn one_row_a_task(
    feeds: Vec<LogicalPlan>,
    ids: TaskIds,
    is_local: bool,
    labels: &[&str],
    scratch: &Scratch,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let Some(repeats) = ids.repeats(scratch.zone())? else { return union(feeds) };
    let mut files = 0;
    let placed = feeds.iter().map(|feed| {
        let first = files;
        Ok(with_places(feed, &mut files)?.map(|placed| (placed, first..files)))
    });
    let placed = if is_local { placed.collect::<Result<Option<Vec<_>>>>()? } else { None };
    let Some(placed) = placed else {
        return rank_repeats(union(feeds)?, &repeats, labels, scratch, findings).await;
    };
    let tasks = union(placed.iter().map(|(feed, _)| feed.clone()).collect())?;
    let rivals = if repeats.are_most { tasks.clone() } else { repeats.repeated(&tasks)? };
    let lost = LostRows::among(rivals, files, scratch).await?;
    for (label, (feed, own_files)) in labels.iter().zip(placed) {
        let told = lost.count_and_example(own_files, feed, scratch).await?;
        findings.extend(told.map(|(rows, example)| Finding::new(label, DUPLICATE_TASKS, rows, example)));
    }
    filtered(tasks, !lost.condition())
}

/// Every statement ranks the tasks whose id repeats. The others stay a plain scan, which filters can reach.
async fn rank_repeats(
    tasks: LogicalPlan,
    repeats: &Repeats,
    labels: &[&str],
    scratch: &Scratch,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let example = "first_value(task_id ORDER BY start_time, task_id)";
    let ranking = Ranking { key: "task_id", preference: TASK_PREFERENCE, problem: DUPLICATE_TASKS, example };
    let best = ranking.keep_best(repeats.repeated(&tasks)?, labels, scratch, findings).await?;
    scratch.over("SELECT * FROM input", union(vec![repeats.unique(&tasks)?, best])?).await
}

pub async fn one_row_a_price(
    prices: LogicalPlan,
    labels: &[&str],
    scratch: &Scratch,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let problem = "further prices of one item and currency left out, keeping the latest and then the dearest";
    let key = "concat_ws(chr(31), lower(item), upper(currency))";
    let example = "min(concat_ws(', ', lower(item), upper(currency)))";
    let ranking = Ranking { key, preference: "as_of DESC NULLS LAST, price DESC", problem, example };
    ranking.keep_best(prices, labels, scratch, findings).await
}

struct Ranking {
    /// A text that is never NULL. `chr(31)` divides its parts.
    key: &'static str,
    preference: &'static str,
    problem: &'static str,
    /// An aggregate of the rows that lose.
    example: &'static str,
}

impl Ranking {
    async fn keep_best(
        &self,
        rows: LogicalPlan,
        labels: &[&str],
        scratch: &Scratch,
        findings: &mut Vec<Finding>,
    ) -> Result<LogicalPlan> {
        let Self { key, preference, problem, example } = self;
        // Two hashes sort much sooner than a text, and their 128 bits don't collide by chance.
        let hashes = format!("{0}({key}) AS _high, {0}({key} || '.') AS _low", ID_HASH.name());
        // The engine spends microseconds on each partition of a window, so many keys share one.
        let ranked = format!(
            "SELECT * EXCEPT (_high, _low, _shard), lag(_high) OVER ranks = _high AND lag(_low) OVER ranks = _low AS _is_repeat
             FROM (SELECT *, _low % arrow_cast(1024, 'UInt64') AS _shard FROM (SELECT *, {hashes} FROM input))
             WINDOW ranks AS (PARTITION BY _shard ORDER BY _high, _low, {preference}, {SOURCE_NUMBER})"
        );
        let ranked = scratch.over(&ranked, rows).await?;
        let losers = format!(
            "SELECT {SOURCE_NUMBER}, {}, count(*), {example} FROM input WHERE _is_repeat GROUP BY 1",
            literal(problem)
        );
        findings.extend(scratch.findings(&losers, ranked.clone(), labels).await?);
        scratch.over("SELECT * EXCEPT (_is_repeat) FROM input WHERE _is_repeat IS NOT TRUE", ranked).await
    }
}

/// Equal rows within a file all count, so a row counts as often as the file that holds it most does.
pub async fn one_row_across_files(
    rows: LogicalPlan,
    labels: &[&str],
    scratch: &Scratch,
    findings: &mut Vec<Finding>,
) -> Result<LogicalPlan> {
    let fields = rows.schema().fields().iter().filter(|field| field.name() != FILE_NUMBER);
    let texts: Vec<String> = fields.map(|field| format!("CAST({} AS VARCHAR)", quoted(field.name()))).collect();
    // Sorting by one digest is much cheaper than by dozens of columns. Its 128 bits don't collide by chance.
    let digest = format!(
        "md5(concat({}))",
        texts.iter().map(|text| format!("coalesce({text}, chr(1)), chr(31)")).collect::<Vec<_>>().join(", ")
    );
    let ranked = format!(
        "SELECT * EXCEPT (_digest, _nth), {FILE_NUMBER} > min({FILE_NUMBER}) OVER (PARTITION BY _digest, _nth) AS _is_repeat
         FROM (SELECT *, row_number() OVER (PARTITION BY _digest, {FILE_NUMBER}) AS _nth FROM (SELECT *, {digest} AS _digest FROM input))"
    );
    let ranked = scratch.over(&ranked, rows.clone()).await?;
    let example = texts.iter().take(4).cloned().collect::<Vec<_>>().join(", ");
    let repeats = format!(
        "SELECT {FILE_NUMBER}, 'duplicate rows left out, which another file also holds', count(*), min(concat_ws(', ', {example}))
         FROM input WHERE _is_repeat GROUP BY 1 ORDER BY 1"
    );
    let found = scratch.findings(&repeats, ranked.clone(), labels).await?;
    if found.is_empty() {
        return Ok(rows);
    }
    findings.extend(found);
    scratch.over("SELECT * EXCEPT (_is_repeat) FROM input WHERE NOT _is_repeat", ranked).await
}
