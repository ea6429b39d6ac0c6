//! A model's tasks as the kernels take them. Their columns are read only while workloads are built from them.

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::planning::{Allowance, Promise};
use capsql_kernels::replay::Recorded;
use capsql_planner::Statement;
use datafusion::arrow::array::{Array, StringViewArray};
use datafusion::arrow::datatypes::{Float64Type, Int64Type};
use datafusion::common::exec_err;
use datafusion::error::Result;
use rayon::prelude::*;

use super::groups::Groups;
use crate::scalar::names::job_numbers;
use crate::scalar::rows::{Cells, Rows, at};

/// Which work takes CU. A task that has no part in it keeps its duration, as others wait for it.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// What a new purchase must serve.
    Planned,
    /// What today's purchase must serve: the same, but for the work that a plan moves to or from pay-as-you-go.
    Current,
    /// All that did take CU, one-offs too.
    Recorded,
}

impl Scope {
    pub fn column(self) -> &'static str {
        match self {
            Self::Planned => "planned_cu_seconds",
            Self::Current => "current_cu_seconds",
            Self::Recorded => "recorded_cu_seconds",
        }
    }
}

/// The columns of a task's submission, start and end.
pub type Times = [&'static str; 3];
pub const GIVEN_TIMES: Times = ["submit_time", "start_time", "end_time"];
/// They differ from those after the correction for throttling.
pub const RECORDED_TIMES: Times = ["recorded_submit_time", "recorded_start_time", "recorded_end_time"];

/// By row: what the tasks' names come to.
pub struct Keys {
    id_ranks: Vec<u32>,
    groups: Vec<u32>,
    pub jobs: Vec<Option<u32>>,
}

impl Keys {
    pub fn new(tasks: &Rows, ids: &StringViewArray, groups: &Groups) -> Result<Self> {
        let (projects, own_quotas) = (tasks.texts("project")?, tasks.texts("quota")?);
        let group = |row: usize| groups.of_task(at(&projects, row), at(&own_quotas, row));
        let groups = (0..tasks.count()).into_par_iter().map(group).collect();
        drop((projects, own_quotas));
        Ok(Self { id_ranks: ranks(ids)?, groups, jobs: job_numbers(tasks)? })
    }
}

/// Each id's place in the order of ids.
fn ranks(ids: &StringViewArray) -> Result<Vec<u32>> {
    if ids.null_count() > 0 {
        return exec_err!("a task has no task_id");
    }
    // The first bytes settle most comparisons without a look at the text.
    let beginning = |row: usize| {
        let mut bytes = [0; 16];
        bytes.iter_mut().zip(ids.value(row).bytes()).for_each(|(byte, given)| *byte = given);
        let number = u128::from_be_bytes(bytes);
        (((number >> 64) as u64, number as u64), row as u32)
    };
    let mut rows: Vec<((u64, u64), u32)> = (0..ids.len()).into_par_iter().map(beginning).collect();
    let id = |row: u32| ids.value(row as usize);
    rows.par_sort_unstable_by(|one, other| one.0.cmp(&other.0).then_with(|| id(one.1).cmp(id(other.1))));
    if let Some(pair) = rows.windows(2).find(|pair| pair[0].0 == pair[1].0 && id(pair[0].1) == id(pair[1].1)) {
        return exec_err!("the task_id {} is a duplicate. Give each task an id of its own", id(pair[0].1));
    }
    let mut ranks = vec![0; ids.len()];
    (0..).zip(rows).for_each(|(rank, (_, row))| ranks[row as usize] = rank);
    Ok(ranks)
}

pub fn check_tasks(tasks: &Rows, ids: &StringViewArray, statement: &Statement) -> Result<()> {
    if tasks.count() == 0 {
        return exec_err!(
            "there are no finished tasks to replay. Give some with --source KIND=LOCATION, or try --demo"
        );
    }
    let works = tasks.cells::<Float64Type, 2>(["cpu_seconds", Scope::Planned.column()])?;
    if !works.iter().flat_map(Cells::values).any(|seconds| seconds > 0.0) {
        return exec_err!("there is no work to replay: the tasks record no CPU (cpu_seconds)");
    }
    let [submits, starts] = tasks.cells::<Int64Type, 2>(["submit_time", "start_time"])?;
    let mut early = (0..tasks.count()).filter(|&row| submits.at(row) > starts.at(row).map(|at_us| at_us + SECOND_US));
    if let Some(row) = early.next() {
        let (count, id) = (early.count() + 1, ids.value(row));
        statement.warn(format!("tasks whose submit_time is after their start, and is ignored: {count}, such as {id}"));
    }
    Ok(())
}

pub struct Records<'a> {
    keys: &'a Keys,
    integers: [Cells<Int64Type>; 5],
    doubles: [Cells<Float64Type>; 6],
    /// Only if some task has `max_cores`.
    cpu_seconds: Option<[Cells<Float64Type>; 1]>,
}

impl<'a> Records<'a> {
    pub fn new(tasks: &Rows, keys: &'a Keys, scope: Scope, [submit, start, end]: Times) -> Result<Self> {
        let integers = tasks.cells([submit, start, end, "rigid", "has_stages"])?;
        let doubles = tasks.cells([
            "max_cores",
            scope.column(),
            "cpu_cu_seconds",
            "memory_cu_seconds",
            "priority_weight",
            "assumed_width",
        ])?;
        let has_widths = doubles[0].values().next().is_some();
        Ok(Self { keys, integers, doubles, cpu_seconds: has_widths.then(|| tasks.cells(["cpu_seconds"])).transpose()? })
    }

    #[inline]
    pub fn at(&self, row: usize) -> Recorded {
        let [submits, starts, ends, rigids, stages] = &self.integers;
        let [widths, works, cpus, memories, weights, assumed_widths] = &self.doubles;
        let work = works.at(row).unwrap_or(0.0);
        let cpu_seconds = self.cpu_seconds.as_ref().and_then(|[cells]| cells.at(row));
        let cu_a_core = cpu_seconds.filter(|cpu| *cpu > 0.0).map_or(1.0, |cpu| work / cpu);
        Recorded {
            id_rank: self.keys.id_ranks[row],
            start_us: starts.at(row).unwrap_or_default(),
            end_us: ends.at(row).unwrap_or_default(),
            cpu_seconds: work,
            max_cores: widths.at(row).filter(|cores| !cores.is_nan()).map(|cores| cores * cu_a_core),
            memory_ratio: memories.at(row).zip(cpus.at(row)).map(|(memory, cpu)| memory / cpu),
            group: self.keys.groups[row],
            priority_weight: weights.at(row).unwrap_or(1.0),
            submit_us: submits.at(row),
            is_rigid: rigids.at(row) == Some(1),
            has_stages: stages.at(row) == Some(1),
            assumed_width: assumed_widths.at(row),
            job: self.keys.jobs[row],
        }
    }
}

/// Gives the promise in a row.
pub fn promises(tasks: &Rows, scope: Scope) -> Result<impl Fn(usize) -> Option<Promise> + Sync + use<>> {
    let [promised, dues, days, pools] =
        tasks.cells::<Int64Type, 4>(["promised_time", "due_time", "plan_day", "pool"])?;
    let [works, weights, late_shares] =
        tasks.cells::<Float64Type, 3>([scope.column(), "pool_weight", "pool_late_share"])?;
    Ok(move |row: usize| {
        let (due_us, work) = (dues.at(row)?, works.at(row)?);
        let allowance = pools.at(row).map(|pool| Allowance {
            pool,
            weight: weights.at(row).unwrap_or(work),
            late_share: late_shares.at(row).unwrap_or_default(),
        });
        Some(Promise {
            promised_us: promised.at(row).unwrap_or(due_us),
            due_us,
            day: days.at(row).unwrap_or_default(),
            allowance,
        })
    })
}
