//! Unpacks the value that `_replay_model` builds, and checks it.

use std::collections::HashMap;
use std::sync::Arc;

use capsql_kernels::planning::Deadlines;
use capsql_kernels::replay::{Assumptions, Recorded, Supply, Workload, find_cycle};
use datafusion::arrow::array::{ArrayRef, StringViewArray, UInt32Array};
use datafusion::arrow::compute::{sort_to_indices, take};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::groups::{Groups, elastic_schedule, policy_named};
use crate::scalar::rows::{Rows, at};
use crate::scalar::{Call, refused};
use crate::statement::Statement;

/// How many tasks a message names.
const NAMED_TASKS: usize = 8;

pub struct Model {
    pub tasks: Rows,
    ids: StringViewArray,
    pub records: Vec<Recorded>,
    edges: Vec<(u32, u32)>,
    pub assumptions: Assumptions,
    pub groups: Groups,
    /// Where no total is given, all tasks share a pool of one CU, for a search to scale.
    pub supply: Supply,
    pub has_total: bool,
    pub statement: Statement,
}

impl Model {
    pub fn of(call: &Call) -> Result<Self> {
        let (model, statement) = (Rows::of(&call.raw(0)?)?, call.statement());
        let policy = policy_named(model.texts("policy")?.value(0))?;
        let (total_cu, quotas) = (model.double("total_cu")?, model.table("quotas")?);
        let groups = match total_cu {
            Some(total_cu) => Groups::new(&quotas, &model.table("quota_projects")?, total_cu, policy, &statement)?,
            None => {
                statement
                    .warn_of("rows of quotas ignored, as without current_cu all tasks share one pool", quotas.count());
                Groups::pooled(policy)
            }
        };
        let tasks = model.table("tasks")?;
        let (ids, records) = (tasks.texts("task_id")?, records(&tasks, &groups)?);
        let setting = |name: &str| model.double(name)?.ok_or_else(|| exec_datafusion_err!("{name} must not be NULL"));
        let elastic = elastic_schedule(&model.table("elastic")?)?;
        Ok(Self {
            edges: edges(&model.table("dependencies")?, &ids, &statement)?,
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
            statement,
        })
    }

    pub fn workload(&self) -> Result<Workload> {
        self.workload_of(&self.records)
    }

    pub fn workload_of(&self, records: &[Recorded]) -> Result<Workload> {
        let workload = Workload::new(records, &self.edges, self.assumptions);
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

    /// Says which tasks no capacity can bring in on time, and why.
    pub fn deadlines<'a>(&'a self, workload: &'a Workload) -> Result<Deadlines<'a>> {
        let deadlines =
            Deadlines::new(workload, &self.records, &self.supply, self.statement.cancelled()).map_err(refused)?;
        if deadlines.days == 0 {
            return exec_err!(
                "no task has a due_time, so none can be late. Pass with_deadlines(tasks), or --arg tasks=with_deadlines"
            );
        }
        self.check_all_end(workload, &deadlines.unlimited.end)?;
        let why = |&task: &u32| {
            let due = workload
                .seconds(self.records[workload.tasks[task as usize].record as usize].due_us.unwrap_or_default());
            let (ready, end) = (deadlines.unlimited.ready[task as usize], deadlines.unlimited.end[task as usize]);
            let id = self.id(workload, task);
            match ready >= due {
                true => format!("{id} (not ready until {:.0} s after it is due)", ready - due),
                false => format!("{id} (needs {:.0} s at its fastest, and has {:.0} s)", end - ready, due - ready),
            }
        };
        if !deadlines.unfixable.is_empty() {
            let (count, named) = (deadlines.unfixable.len(), self.named(deadlines.unfixable.iter().map(why), ", "));
            self.statement
                .warn(format!("tasks set aside because they are late even on unlimited CU: {count}, namely {named}"));
        }
        Ok(deadlines)
    }

    pub fn check_all_end(&self, workload: &Workload, ends: &[f64]) -> Result<()> {
        let Some(place) = ends.iter().position(|end| end.is_infinite()) else { return Ok(()) };
        let task = &workload.tasks[place];
        let cause = match task.ceiling {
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
    let (starts, ends, dues) =
        (tasks.integers("start_time")?, tasks.integers("end_time")?, tasks.integers("due_time")?);
    let (work, max_cores, weights) =
        (tasks.doubles("cpu_seconds")?, tasks.doubles("max_cores")?, tasks.doubles("priority_weight")?);
    if tasks.count() == 0 {
        return exec_err!(
            "there are no finished tasks to replay. Give some with --source KIND=LOCATION, or try --demo"
        );
    }
    if !work.iter().flatten().any(|cpu_seconds| cpu_seconds > 0.0) {
        return exec_err!("there is no work to replay: the tasks record no CPU (cpu_seconds)");
    }
    let mut job_numbers: HashMap<(Option<&str>, &str), u32> = HashMap::new();
    let mut records: Vec<Recorded> = (0..tasks.count())
        .map(|row| Recorded {
            id_rank: 0,
            start_us: starts.value(row),
            end_us: ends.value(row),
            cpu_seconds: at(&work, row).unwrap_or(0.0),
            max_cores: at(&max_cores, row).filter(|cores| !cores.is_nan()),
            group: groups.of_task(at(&projects, row), at(&own_quotas, row)),
            priority_weight: at(&weights, row).unwrap_or(1.0),
            due_us: at(&dues, row),
            job: at(&jobs, row).map(|job| {
                let next = job_numbers.len() as u32;
                *job_numbers.entry((at(&projects, row), job)).or_insert(next)
            }),
        })
        .collect();
    let mut last = None;
    for (rank, &row) in (0..).zip(sort_to_indices(&ids, None, None)?.values()) {
        match at(&ids, row as usize) {
            None => return exec_err!("a task has no task_id"),
            Some(id) if last.replace(id) == Some(id) => {
                return exec_err!("the task_id {id} is a duplicate. Give each task an id of its own");
            }
            Some(_) => records[row as usize].id_rank = rank,
        }
    }
    Ok(records)
}

fn edges(dependencies: &Rows, ids: &StringViewArray, statement: &Statement) -> Result<Vec<(u32, u32)>> {
    if dependencies.count() == 0 {
        return Ok(Vec::new());
    }
    let rows: HashMap<Option<&str>, u32> = ids.iter().zip(0..).collect();
    let (parents, children) = (dependencies.texts("parent_id")?, dependencies.texts("child_id")?);
    let edges: Vec<(u32, u32)> = parents
        .iter()
        .zip(&children)
        .filter_map(|(parent, child)| Some((*rows.get(&parent)?, *rows.get(&child)?)))
        .collect();
    statement.warn_of("dependencies ignored because one of their tasks is absent", dependencies.count() - edges.len());
    Ok(edges)
}
