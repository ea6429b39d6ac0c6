//! Unpacks the value that `_replay_model` builds, and checks it.

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::planning::{Allowance, Deadlines, LeastCapacity, Promise, least_capacity};
use capsql_kernels::replay::{Assumptions, Recorded, Supply, Workload, find_cycle};
use capsql_planner::Statement;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray, UInt32Array, UInt64Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::{HashMap, HashSet, exec_datafusion_err, exec_err};
use datafusion::error::Result;
use rayon::prelude::*;

use super::groups::{Groups, elastic_schedule, policy_named};
use crate::scalar::rows::{Rows, at, edges, number};
use crate::scalar::{Call, refused};

/// How many tasks a message names.
const NAMED_TASKS: usize = 8;

/// Which work takes CU.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// What a new purchase must serve.
    Planned,
    /// What today's purchase must serve: the same, but for the work that a plan moves to or from pay-as-you-go.
    Current,
    /// All that did take CU, one-offs too.
    Recorded,
}

pub struct Model {
    unpacked: Arc<Unpacked>,
    pub statement: Statement,
}

/// The kernels that are given one kept model share this.
pub struct Unpacked {
    pub tasks: Rows,
    ids: StringViewArray,
    /// Without their work, which depends on the scope.
    records: Vec<Recorded>,
    pub edges: Vec<(u32, u32)>,
    pub assumptions: Assumptions,
    pub max_delay_seconds: f64,
    pub groups: Groups,
    /// Where no total is given, all tasks share a pool of one CU, for a search to scale.
    pub supply: Supply,
    pub has_total: bool,
    planned: Mutex<Option<Arc<Workload>>>,
    /// By the number of days that may be late.
    least_capacities: Mutex<HashMap<usize, LeastCapacity>>,
}

impl Deref for Model {
    type Target = Unpacked;

    fn deref(&self) -> &Unpacked {
        &self.unpacked
    }
}

impl Unpacked {
    fn new(call: &Call) -> Result<Self> {
        let (model, statement) = (Rows::of(&call.raw(0)?)?, &call.statement());
        let policy = policy_named(model.texts("policy")?.value(0))?;
        let (total_cu, quotas) = (model.double("total_cu")?, model.table("quotas")?);
        let groups = match total_cu {
            Some(total_cu) => {
                let mut groups = Groups::new(&quotas, total_cu, policy, statement)?;
                groups.assign(&model.table("quota_projects")?, statement)?;
                groups
            }
            None => {
                statement
                    .warn_of("rows of quotas ignored, as without current_cu all tasks share one pool", quotas.count());
                Groups::pooled(policy)
            }
        };
        let tasks = model.table("tasks")?;
        let (ids, dependencies) = (tasks.texts("task_id")?, model.table("dependencies")?);
        let (records, edges) = rayon::join(|| records(&tasks, &groups), || edges(&dependencies, &ids));
        let (records, edges) = (records?, edges?);
        let mut early =
            (0..records.len()).filter(|&row| records[row].submit_us > Some(records[row].start_us + SECOND_US));
        if let Some(row) = early.next() {
            let (count, id) = (early.count() + 1, ids.value(row));
            statement
                .warn(format!("tasks whose submit_time is after their start, and is ignored: {count}, such as {id}"));
        }
        let setting = |name: &str| model.double(name)?.ok_or_else(|| exec_datafusion_err!("{name} must not be NULL"));
        let elastic = elastic_schedule(&model.table("elastic")?)?;
        statement
            .warn_of("dependencies ignored because one of their tasks is absent", dependencies.count() - edges.len());
        Ok(Self {
            edges,
            max_delay_seconds: setting("max_delay_seconds")?,
            assumptions: Assumptions {
                growth: setting("growth")?,
                speedup: setting("speedup")?,
                max_gap_seconds: setting("max_gap_seconds")?,
                max_job_cu: model.double("max_job_cu")?,
            },
            supply: Supply {
                zone: Arc::new(call.zone()?),
                total_cu: total_cu.unwrap_or(1.0),
                plans: groups.plans.clone(),
                elastic,
            },
            has_total: total_cu.is_some(),
            tasks,
            ids,
            records,
            groups,
            planned: Mutex::default(),
            least_capacities: Mutex::default(),
        })
    }
}

impl Model {
    /// The first argument is a model, or the number that `keep` gave for one.
    pub fn of(call: &Call) -> Result<Self> {
        let (given, statement) = (call.raw(0)?, call.statement());
        let numbers = given.as_primitive_opt::<UInt64Type>().filter(|numbers| numbers.len() == 1);
        let unpacked = match numbers.and_then(|numbers| statement.kept(numbers.value(0))) {
            Some(kept) => kept,
            None => Arc::new(Unpacked::new(call)?),
        };
        Ok(Self { unpacked, statement })
    }

    pub fn keep(call: &Call) -> Result<ArrayRef> {
        Ok(Arc::new(UInt64Array::from(vec![call.statement().keep(Unpacked::new(call)?)])))
    }

    /// The model's groups on another total, with the elastic schedule in one row of a column of lists.
    pub fn supply_of(&self, total_cu: f64, schedules: &ArrayRef, row: usize) -> Result<Supply> {
        Ok(Supply { elastic: elastic_schedule(&Rows::listed(schedules, row)?)?, ..self.supply.scaled_to(total_cu) })
    }

    /// For each task: its work, or None if it has no part in the scope. It then keeps its duration, as others wait for it.
    fn work(&self, scope: Scope) -> Result<Vec<Option<f64>>> {
        let work = self.tasks.doubles(match scope {
            Scope::Planned => "planned_cu_seconds",
            Scope::Current => "current_cu_seconds",
            Scope::Recorded => "recorded_cu_seconds",
        })?;
        Ok(work.iter().collect())
    }

    pub fn records(&self, scope: Scope) -> Result<Vec<Recorded>> {
        let cpu = self.tasks.doubles("cpu_seconds")?;
        let with_work = |(row, work): (usize, Option<f64>)| {
            let (record, cpu_seconds) = (self.records[row], work.unwrap_or(0.0));
            let cu_a_core = at(&cpu, row).filter(|cpu| *cpu > 0.0).map_or(1.0, |cpu| cpu_seconds / cpu);
            Recorded { cpu_seconds, max_cores: record.max_cores.map(|cores| cores * cu_a_core), ..record }
        };
        Ok(self.work(scope)?.into_par_iter().enumerate().map(with_work).collect())
    }

    /// What a new purchase must serve.
    pub fn planned(&self) -> Result<Arc<Workload>> {
        let mut planned = self.planned.lock().unwrap_or_else(PoisonError::into_inner);
        let workload = planned.take().map_or_else(|| self.workload(Scope::Planned).map(Arc::new), Ok)?;
        Ok(Arc::clone(planned.insert(workload)))
    }

    pub fn workload(&self, scope: Scope) -> Result<Workload> {
        self.workload_of(&self.records(scope)?, self.assumptions)
    }

    /// Whether the plan moves any work to or from the subscription.
    pub fn moves_work(&self) -> Result<bool> {
        Ok(self.work(Scope::Planned)? != self.work(Scope::Current)?)
    }

    /// `deadlines` are those of the planned work.
    pub fn least_capacity(&self, deadlines: &Deadlines, late_days_allowed: usize) -> Result<LeastCapacity> {
        let mut known = self.least_capacities.lock().unwrap_or_else(PoisonError::into_inner);
        let search = || least_capacity(deadlines, &self.supply, late_days_allowed).map_err(refused);
        let least = known.get(&late_days_allowed).copied().map_or_else(search, Ok)?;
        known.insert(late_days_allowed, least);
        Ok(least)
    }

    pub fn workload_of(&self, records: &[Recorded], assumptions: Assumptions) -> Result<Workload> {
        let workload = Workload::new(records, &self.edges, assumptions);
        if workload.backward_edges > 0 {
            // Time runs one way, so every cycle has such an edge. Only among tasks of one instant is there no telling which.
            let is_forward =
                |&(parent, child): &(u32, u32)| records[child as usize].start_us >= records[parent as usize].end_us;
            let path = |cycle: Vec<u32>| {
                self.named(
                    cycle.iter().chain(cycle.first()).map(|&record| self.ids.value(record as usize).to_owned()),
                    " -> ",
                )
            };
            if let Some(cycle) = find_cycle(records.len(), self.edges.iter().copied().filter(is_forward)) {
                return exec_err!("the dependencies have a cycle: {}. Remove one of its edges", path(cycle));
            }
            if let Some(cycle) = find_cycle(records.len(), self.edges.iter().copied()) {
                self.statement.warn(format!(
                    "the dependencies have a cycle, which is broken where it runs against the recorded times: {}",
                    path(cycle)
                ));
            }
            self.statement.warn_of(
                "dependencies ignored because the child started before its parent ended",
                workload.backward_edges,
            );
        }
        Ok(workload)
    }

    pub fn promises(&self, scope: Scope) -> Result<Vec<Option<Promise>>> {
        let integers = |name: &str| self.tasks.integers(name);
        let (promised, dues, days) = (integers("promised_time")?, integers("due_time")?, integers("plan_day")?);
        let (pools, weights) = (integers("pool")?, self.tasks.doubles("pool_weight")?);
        let late_shares = self.tasks.doubles("pool_late_share")?;
        let promise = |(row, work): (usize, Option<f64>)| {
            let (due_us, work) = (at(&dues, row)?, work?);
            let allowance = at(&pools, row).map(|pool| Allowance {
                pool,
                weight: at(&weights, row).unwrap_or(work),
                late_share: late_shares.value(row),
            });
            Some(Promise { promised_us: at(&promised, row).unwrap_or(due_us), due_us, day: days.value(row), allowance })
        };
        Ok(self.work(scope)?.into_iter().enumerate().map(promise).collect())
    }

    pub fn bare_deadlines<'a>(&'a self, workload: &'a Workload, scope: Scope) -> Result<Deadlines<'a>> {
        let (promises, cancelled) = (self.promises(scope)?, self.statement.cancelled());
        let deadlines = Deadlines::new(workload, &promises, self.max_delay_seconds, cancelled);
        self.check_all_end(workload, &deadlines.timetable.unlimited.end)?;
        Ok(deadlines)
    }

    /// Those of a new purchase. Says which tasks no capacity can bring in on time, and why.
    pub fn deadlines<'a>(&'a self, workload: &'a Workload) -> Result<Deadlines<'a>> {
        let (promised, deadlines) =
            (self.tasks.integers("promised_time")?, self.bare_deadlines(workload, Scope::Planned)?);
        let dues = self.tasks.integers("due_time")?;
        if deadlines.days == 0 {
            return exec_err!("no task has a due_time, so none can be late. Pass demand(tasks), or --arg tasks=demand");
        }
        let names = self.tasks.texts("job_name")?;
        let mut said = HashSet::new();
        let why = |&task: &u32| {
            let record = workload.tasks[task as usize].record as usize;
            let name = Some(at(&names, record).unwrap_or(self.ids.value(record))).filter(|name| said.insert(*name))?;
            let late_seconds = deadlines.timetable.unlimited.end[task as usize]
                - workload.seconds(at(&promised, record).or(at(&dues, record))?);
            Some(format!("{name} (by {} min)", (late_seconds / 60.0 - 1e-6).ceil()))
        };
        if !deadlines.unfixable.is_empty() {
            let (count, named) =
                (deadlines.unfixable.len(), self.named(deadlines.unfixable.iter().filter_map(why), ", "));
            self.statement.warn(format!(
                "tasks that are late even on unlimited CU, and so get a later due time: {count}, of {named}"
            ));
        }
        Ok(deadlines)
    }

    pub fn check_all_end(&self, workload: &Workload, ends: &[f64]) -> Result<()> {
        let unended = || (0..ends.len()).filter(|&place| ends[place].is_infinite());
        // A rigid task that never fits holds up those behind it, so the widest is the cause.
        let rigid = unended().filter(|&place| workload.tasks[place].is_rigid);
        let widest = rigid.max_by(|&one, &other| workload.tasks[one].ceiling.total_cmp(&workload.tasks[other].ceiling));
        let Some(place) = widest.or(unended().next()) else { return Ok(()) };
        let task = &workload.tasks[place];
        let cause = match task.ceiling {
            cores if task.is_rigid => format!(
                "it is rigid, and needs {} cores at once, which its group never has",
                (cores * 100.0).round() / 100.0
            ),
            0.0 => "its max_cores is not above 0".to_owned(),
            _ => format!(
                "its group {} has no maximum to speak of, or exclusive groups hold the whole total",
                self.groups.names[task.group as usize]
            ),
        };
        exec_err!("the task {} can never get the CU to end: {cause}", self.id(workload, place as u32))
    }

    pub fn id(&self, workload: &Workload, task: u32) -> &str {
        self.ids.value(workload.tasks[task as usize].record as usize)
    }

    /// A column of the given tasks, for some tasks of the workload.
    pub fn column(
        &self,
        name: &str,
        workload: &Workload,
        tasks: impl Iterator<Item = Option<u32>>,
    ) -> Result<ArrayRef> {
        let records: UInt32Array = tasks.map(|task| Some(workload.tasks[task? as usize].record)).collect();
        Ok(take(self.tasks.column(name)?, &records, None)?)
    }

    fn named(&self, mut names: impl Iterator<Item = String>, separator: &str) -> String {
        let first: Vec<String> = names.by_ref().take(NAMED_TASKS).collect();
        first.into_iter().chain(names.next().map(|_| "...".to_owned())).collect::<Vec<_>>().join(separator)
    }
}

fn records(tasks: &Rows, groups: &Groups) -> Result<Vec<Recorded>> {
    let (ids, projects, own_quotas, jobs) =
        (tasks.texts("task_id")?, tasks.texts("project")?, tasks.texts("quota")?, tasks.texts("job")?);
    let (starts, ends) = (tasks.integers("start_time")?, tasks.integers("end_time")?);
    let (max_cores, weights) = (tasks.doubles("max_cores")?, tasks.doubles("priority_weight")?);
    let (submits, rigids) = (tasks.integers("submit_time")?, tasks.integers("rigid")?);
    let (stages, widths) = (tasks.integers("has_stages")?, tasks.doubles("assumed_width")?);
    let (cpu, memory) = (tasks.doubles("cpu_cu_seconds")?, tasks.doubles("memory_cu_seconds")?);
    if tasks.count() == 0 {
        return exec_err!(
            "there are no finished tasks to replay. Give some with --source KIND=LOCATION, or try --demo"
        );
    }
    let has_work = |name: &str| tasks.doubles(name).map(|work| work.iter().flatten().any(|seconds| seconds > 0.0));
    if !has_work("cpu_seconds")? && !has_work("planned_cu_seconds")? {
        return exec_err!("there is no work to replay: the tasks record no CPU (cpu_seconds)");
    }
    let mut job_numbers: HashMap<(Option<&str>, &str), u32> = HashMap::new();
    let mut records: Vec<Recorded> = (0..tasks.count())
        .map(|row| Recorded {
            id_rank: 0,
            start_us: starts.value(row),
            end_us: ends.value(row),
            cpu_seconds: 0.0,
            max_cores: at(&max_cores, row).filter(|cores| !cores.is_nan()),
            memory_ratio: at(&memory, row).zip(at(&cpu, row)).map(|(memory, cpu)| memory / cpu),
            group: groups.of_task(at(&projects, row), at(&own_quotas, row)),
            priority_weight: at(&weights, row).unwrap_or(1.0),
            submit_us: at(&submits, row),
            is_rigid: at(&rigids, row) == Some(1),
            has_stages: at(&stages, row) == Some(1),
            assumed_width: at(&widths, row),
            job: at(&jobs, row).map(|job| number(&mut job_numbers, (at(&projects, row), job))),
        })
        .collect();
    if ids.null_count() > 0 {
        return exec_err!("a task has no task_id");
    }
    let mut last = None;
    for (rank, (beginning, row)) in (0..).zip(in_order(&ids)) {
        let id = || ids.value(row as usize);
        if last.replace((beginning, row)).is_some_and(|last| last.0 == beginning && ids.value(last.1 as usize) == id())
        {
            return exec_err!("the task_id {} is a duplicate. Give each task an id of its own", id());
        }
        records[row as usize].id_rank = rank;
    }
    Ok(records)
}

/// The rows, each with its id's first bytes. Those settle most comparisons without a look at the text.
fn in_order(ids: &StringViewArray) -> Vec<(u128, u32)> {
    let beginning = |row: usize| {
        let mut bytes = [0; 16];
        bytes.iter_mut().zip(ids.value(row).bytes()).for_each(|(byte, given)| *byte = given);
        (u128::from_be_bytes(bytes), row as u32)
    };
    let mut rows: Vec<(u128, u32)> = (0..ids.len()).into_par_iter().map(beginning).collect();
    let id = |row: u32| ids.value(row as usize);
    rows.par_sort_unstable_by(|one, other| one.0.cmp(&other.0).then_with(|| id(one.1).cmp(id(other.1))));
    rows
}
