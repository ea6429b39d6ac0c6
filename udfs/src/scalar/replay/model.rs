//! Unpacks the value that `_replay_model` builds, and checks it.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use capsql_kernels::planning::{Deadlines, LeastCapacity, least_capacity};
use capsql_kernels::replay::{Assumptions, RecordAt, Recorded, Supply, Task, Workload, find_cycle};
use capsql_planner::{Statement, without_foreign_text};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, UInt64Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::{HashMap, HashSet, exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::groups::{Groups, elastic_schedule, policy_named};
use super::records::{GIVEN_TIMES, Keys, Records, Scope, Times, check_tasks, promises};
use crate::scalar::names::edges;
use crate::scalar::rows::{EDGE_BYTES, Rows, at};
use crate::scalar::{Call, refused};

/// How many tasks a message names.
const NAMED_TASKS: usize = 8;

pub struct Model {
    unpacked: Arc<Unpacked>,
    pub statement: Statement,
}

/// The kernels that are given one kept model share this.
pub struct Unpacked {
    pub tasks: Rows,
    pub keys: Keys,
    pub edges: Vec<(u32, u32)>,
    pub assumptions: Assumptions,
    pub max_delay_seconds: f64,
    pub groups: Groups,
    /// Where no total is given, all tasks share a pool of one CU, for a search to scale.
    pub supply: Supply,
    pub has_total: bool,
    turn: Mutex<()>,
    /// Until another workload is built.
    planned: Mutex<Option<(Assumptions, Arc<Workload>)>>,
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
        let given = |name: &str, bytes_a_row: usize| Rows::given(&model.column(name)?, bytes_a_row, statement);
        let (tasks, dependencies) = (given("tasks", size_of::<Task>())?, given("dependencies", EDGE_BYTES)?);
        let ids = tasks.texts("task_id")?;
        check_tasks(&tasks, &ids, statement)?;
        let (keys, edges) = rayon::join(|| Keys::new(&tasks, &ids, &groups), || edges(&dependencies, &tasks));
        let (keys, edges) = (keys?, edges?);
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
            keys,
            groups,
            turn: Mutex::default(),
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
        Ok(Arc::new(UInt64Array::from(vec![call.statement().keep(Arc::new(Unpacked::new(call)?))])))
    }

    /// The model's groups on another total, with the elastic schedule in one row of a column of lists.
    pub fn supply_of(&self, total_cu: f64, schedules: &ArrayRef, row: usize) -> Result<Supply> {
        Ok(Supply { elastic: elastic_schedule(&Rows::listed(schedules, row)?)?, ..self.supply.scaled_to(total_cu) })
    }

    /// The kernels of one model run one at a time, as each takes much memory, and all the threads.
    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn records(&self, scope: Scope, times: Times) -> Result<Records<'_>> {
        *self.last_planned() = None;
        Records::new(&self.tasks, &self.keys, scope, times)
    }

    /// The planned work of the rows that stay. The others keep their durations, but take no CU and have no deadline.
    pub fn part(&self, stays: impl Fn(usize) -> bool + Sync) -> Result<Workload> {
        let records = self.records(Scope::Planned, GIVEN_TIMES)?;
        let record = |row: usize| {
            let record = records.at(row);
            if stays(row) { record } else { Recorded { cpu_seconds: 0.0, ..record } }
        };
        self.workload_of(&record, self.assumptions)
    }

    /// `workload` is the `part` of the same rows.
    pub fn deadlines_of_part<'a>(
        &'a self,
        workload: &'a Workload,
        stays: impl Fn(usize) -> bool + Sync,
    ) -> Result<Deadlines<'a>> {
        let (promises, cancelled) = (promises(&self.tasks, Scope::Planned)?, self.statement.cancelled());
        Ok(Deadlines::of(workload, &|row| promises(row).filter(|_| stays(row)), self.max_delay_seconds, cancelled))
    }

    /// What a new purchase must serve.
    pub fn planned(&self) -> Result<Arc<Workload>> {
        self.planned_with(self.assumptions.growth, self.assumptions.speedup)
    }

    /// The same, with these in place of the model's.
    pub fn planned_with(&self, growth: f64, speedup: f64) -> Result<Arc<Workload>> {
        let last = self.last_planned().take();
        let first = || self.workload(Scope::Planned).map(|workload| (self.assumptions, Arc::new(workload)));
        let ((last, mut workload), wanted) =
            (last.map_or_else(first, Ok)?, Assumptions { growth, speedup, ..self.assumptions });
        if last != wanted {
            let records = self.records(Scope::Planned, GIVEN_TIMES)?;
            Arc::make_mut(&mut workload).resize(&|row| records.at(row), wanted);
        }
        Ok(Arc::clone(&self.last_planned().insert((wanted, workload)).1))
    }

    fn last_planned(&self) -> MutexGuard<'_, Option<(Assumptions, Arc<Workload>)>> {
        self.planned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn workload(&self, scope: Scope) -> Result<Workload> {
        let records = self.records(scope, GIVEN_TIMES)?;
        self.workload_of(&|row| records.at(row), self.assumptions)
    }

    /// Whether the plan moves any work to or from the subscription.
    pub fn moves_work(&self) -> Result<bool> {
        Ok(self.tasks.doubles(Scope::Planned.column())? != self.tasks.doubles(Scope::Current.column())?)
    }

    /// `deadlines` are those of the planned work.
    pub fn least_capacity(&self, deadlines: &Deadlines, late_days_allowed: usize) -> Result<LeastCapacity> {
        let mut known = self.least_capacities.lock().unwrap_or_else(PoisonError::into_inner);
        let search = || least_capacity(deadlines, &self.supply, late_days_allowed).map_err(refused);
        let least = known.get(&late_days_allowed).copied().map_or_else(search, Ok)?;
        known.insert(late_days_allowed, least);
        Ok(least)
    }

    pub fn workload_of(&self, record_at: &RecordAt, assumptions: Assumptions) -> Result<Workload> {
        let count = self.tasks.count();
        let workload = Workload::of(count, record_at, &self.edges, assumptions);
        if workload.backward_edges > 0 {
            // Time runs one way, so every cycle has such an edge. Only among tasks of one instant is there no telling which.
            let is_forward =
                |&(parent, child): &(u32, u32)| record_at(child as usize).start_us >= record_at(parent as usize).end_us;
            let ids = self.tasks.texts("task_id")?;
            let path = |cycle: Vec<u32>| {
                named(cycle.iter().chain(cycle.first()).map(|&record| ids.value(record as usize).to_owned()), " -> ")
            };
            if let Some(cycle) = find_cycle(count, self.edges.iter().copied().filter(is_forward)) {
                return exec_err!("the dependencies have a cycle: {}. Remove one of its edges", path(cycle));
            }
            if let Some(cycle) = find_cycle(count, self.edges.iter().copied()) {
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

    pub fn bare_deadlines<'a>(&'a self, workload: &'a Workload, scope: Scope) -> Result<Deadlines<'a>> {
        let (promises, cancelled) = (promises(&self.tasks, scope)?, self.statement.cancelled());
        let deadlines = Deadlines::of(workload, &promises, self.max_delay_seconds, cancelled);
        self.check_all_end(workload, &deadlines.timetable.unlimited.end)?;
        Ok(deadlines)
    }

    /// Those of a new purchase. Says which tasks no capacity can bring in on time, and why.
    pub fn deadlines<'a>(&'a self, workload: &'a Workload) -> Result<Deadlines<'a>> {
        let deadlines = self.bare_deadlines(workload, Scope::Planned)?;
        if deadlines.days == 0 {
            return exec_err!("no task has a due_time, so none can be late. Pass demand(tasks), or --arg tasks=demand");
        }
        if deadlines.unfixable.is_empty() {
            return Ok(deadlines);
        }
        let (promised, dues) = (self.tasks.integers("promised_time")?, self.tasks.integers("due_time")?);
        let (names, ids) = (self.tasks.texts("job_name")?, self.tasks.texts("task_id")?);
        let mut said = HashSet::new();
        let why = |&task: &u32| {
            let record = workload.tasks[task as usize].record as usize;
            let name = Some(at(&names, record).unwrap_or(ids.value(record))).filter(|name| said.insert(*name))?;
            let late_seconds = deadlines.timetable.unlimited.end[task as usize]
                - workload.seconds(at(&promised, record).or(at(&dues, record))?);
            Some(format!("{name} (by {} min)", (late_seconds / 60.0 - 1e-6).ceil()))
        };
        let (count, named) = (deadlines.unfixable.len(), named(deadlines.unfixable.iter().filter_map(why), ", "));
        self.statement.warn(format!(
            "tasks that are late even on unlimited CU, and so get a later due time: {count}, of {named}"
        ));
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
        exec_err!("the task {} can never get the CU to end: {cause}", self.id(workload, place as u32)?)
    }

    pub fn id(&self, workload: &Workload, task: u32) -> Result<String> {
        Ok(self.tasks.texts("task_id")?.value(workload.tasks[task as usize].record as usize).to_owned())
    }

    /// A column of the given tasks, for some tasks of the workload.
    pub fn column(
        &self,
        name: &str,
        workload: &Workload,
        tasks: impl Iterator<Item = Option<u32>>,
    ) -> Result<ArrayRef> {
        let records: UInt32Array = tasks.map(|task| Some(workload.tasks[task? as usize].record)).collect();
        Ok(without_foreign_text(&take(&self.tasks.column(name)?, &records, None)?))
    }
}

fn named(mut names: impl Iterator<Item = String>, separator: &str) -> String {
    let first: Vec<String> = names.by_ref().take(NAMED_TASKS).collect();
    first.into_iter().chain(names.next().map(|_| "...".to_owned())).collect::<Vec<_>>().join(separator)
}
