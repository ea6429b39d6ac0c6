//! The one pass over a source that counts each rule's rows, and gathers the tasks' ids.

use std::collections::BTreeMap;

use capsql_core::error::{Result, failure};
use capsql_planner::{Column, is_true};
use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, filter};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;

use super::id_hash::ID_HASH;
use super::ids::TaskIds;
use super::rules::{Remedy, Rule};
use super::temporary_session::{TemporarySession, quoted};

#[derive(Default)]
pub struct Violations {
    pub is_broken: bool,
    /// For each problem, the number of rows and the example that sorts first. Empty for a silent rule.
    pub by_problem: BTreeMap<String, (usize, String)>,
}

/// A row that is left out counts only under the first rule that leaves it out, and its id is not collected.
pub async fn survey(
    rules: &[Rule],
    columns: &[Column],
    rows: LogicalPlan,
    mut ids: Option<&mut TaskIds>,
    session: &TemporarySession,
) -> Result<Vec<Violations>> {
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let plan = session.over(&query(rules, columns, ids.is_some()), rows).await?;
    let mut batches = session.frame(plan).execute_stream().await?;
    let mut violations: Vec<Violations> = rules.iter().map(|_| Violations::default()).collect();
    while let Some(batch) = batches.try_next().await? {
        let mut staying = BooleanBuffer::new_set(batch.num_rows());
        for leaves_out in [true, false] {
            let numbered = rules.iter().zip(&mut violations).enumerate();
            for (place, (rule, known)) in
                numbered.filter(|(_, (rule, _))| (rule.remedy == Remedy::LeaveOut) == leaves_out)
            {
                let breaking = &is_true(batch.column(place).as_boolean()) & &staying;
                if breaking.count_set_bits() > 0 {
                    known.add(rule, &breaking, &batch)?;
                    staying = if leaves_out { &staying ^ &breaking } else { staying };
                }
            }
        }
        if let Some(ids) = &mut ids {
            let staying = BooleanArray::new(staying, None);
            ids.add(&filter(batch.column(rules.len()), &staying)?, &filter(batch.column(rules.len() + 1), &staying)?)?;
        }
    }
    Ok(violations)
}

/// The query's columns are: one flag for each rule, the id's hash and the start, the rules' details, and an example
/// text for each row that will be reported.
fn query(rules: &[Rule], columns: &[Column], has_ids: bool) -> String {
    let numbered = || rules.iter().enumerate();
    let tests = numbered().map(|(place, rule)| format!("({}) AS _breaks_{place}", rule.condition));
    let reported = numbered().filter(|(_, rule)| rule.problem.is_some()).map(|(place, _)| format!("_breaks_{place}"));
    let required = columns.iter().filter(|column| column.is_required);
    let texts = required.map(|column| format!("coalesce(CAST({} AS VARCHAR), 'NULL')", quoted(&column.name)));
    let example = format!(
        "CASE WHEN {} THEN concat_ws(', ', {}) END AS example",
        reported.collect::<Vec<_>>().join(" OR "),
        texts.collect::<Vec<_>>().join(", ")
    );
    let outputs = numbered()
        .map(|(place, _)| format!("_breaks_{place}"))
        .chain(has_ids.then(|| format!("{}(task_id), start_time", ID_HASH.name())))
        .chain(rules.iter().filter_map(|rule| rule.detail.map(str::to_owned)))
        .chain([example]);
    let (outputs, tests) = (outputs.collect::<Vec<_>>().join(", "), tests.collect::<Vec<_>>().join(", "));
    format!("SELECT {outputs} FROM (SELECT *, {tests} FROM input)")
}

impl Violations {
    fn add(&mut self, rule: &Rule, breaking: &BooleanBuffer, batch: &RecordBatch) -> Result<()> {
        self.is_broken = true;
        let Some(problem) = rule.problem.as_deref() else { return Ok(()) };
        let texts = |name: &str| -> Result<_> {
            let column = batch.column_by_name(name).ok_or_else(|| failure!("the survey lacks its {name}"))?;
            Ok(cast(column, &DataType::Utf8View)?.as_string_view().clone())
        };
        let (examples, details) = (texts("example")?, rule.detail.map(texts).transpose()?);
        for row in breaking.set_indices() {
            let (detail, example) = (details.as_ref().map_or("", |details| details.value(row)), examples.value(row));
            let first = || (0, example.to_owned());
            let (rows, least) = self.by_problem.entry([problem, detail].concat()).or_insert_with(first);
            *rows += 1;
            if example < least.as_str() {
                example.clone_into(least);
            }
        }
        Ok(())
    }
}
