//! The operator: every partition is swept at once, and then the groups are finished a few at a time.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use capsql_kernels::buckets::{Buckets, Step};
use capsql_kernels::sweep::{Group, Settings};
use capsql_planner::without_counts;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, apply_expression_roots, reset_plan_states};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements,
    Partitioning, PlanProperties,
};
use futures::future::try_join_all;
use futures::{TryFutureExt, stream};

use super::keys::Keys;
use super::partition::{Partition, SpillReader, refused};
use super::{rows, zone_of};

/// Groups are finished together up to this much memory, if the limit allows, so that they share the threads.
const BATCH_BYTES: usize = 4 << 20;

/// These can be run twice, and do all their work in the task that reads them.
const REREADABLE: [&str; 5] = ["CooperativeExec", "DataSourceExec", "FilterExec", "ProjectionExec", "UnionExec"];

/// Its columns are those of `by`, and then each group's list of buckets.
#[derive(Debug, Clone)]
pub struct SweepExec {
    input: Arc<dyn ExecutionPlan>,
    call: SweepCall,
    properties: Arc<PlanProperties>,
}

#[derive(Debug, Clone)]
pub struct SweepCall {
    pub by: Vec<Arc<dyn PhysicalExpr>>,
    /// Those of `_load_profile`.
    pub arguments: Vec<Arc<dyn PhysicalExpr>>,
    /// Whether each group is sent to one partition, and each partition is swept alone. A cluster needs this.
    pub is_spread: bool,
}

/// Where the step, since, until and peaks follow a task's four columns.
const FIRST_SETTING: usize = 4;

impl SweepCall {
    /// The start, the end, the CPU and the memory.
    pub(super) fn task_columns(&self) -> &[Arc<dyn PhysicalExpr>] {
        &self.arguments[..FIRST_SETTING]
    }
}

/// A reading of the input. If the first settles a bucket too soon, a second follows, which only spills.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    First { may_settle: bool },
    Second,
}

impl SweepExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, call: SweepCall, schema: SchemaRef) -> Self {
        let partitions = if call.is_spread { input.output_partitioning().partition_count() } else { 1 };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self { input, call, properties: Arc::new(properties) }
    }

    pub fn call(&self) -> &SweepCall {
        &self.call
    }

    fn read_settings(&self, zone: &str) -> Result<Settings> {
        let no_rows = RecordBatch::new_empty(self.input.schema());
        let constant = |position: usize| match self.call.arguments[FIRST_SETTING + position].evaluate(&no_rows)? {
            ColumnarValue::Scalar(value) => Ok(value),
            ColumnarValue::Array(_) => exec_err!("load_profile: its settings must be the same for every row"),
        };
        let (
            ScalarValue::IntervalMonthDayNano(Some(step)),
            ScalarValue::TimestampMicrosecond(since_us, _),
            ScalarValue::TimestampMicrosecond(until_us, _),
            ScalarValue::Boolean(Some(peaks)),
        ) = (constant(0)?, constant(1)?, constant(2)?, constant(3)?)
        else {
            return exec_err!("load_profile: step and peaks must not be NULL");
        };
        let step = Step::from_interval(step.months, step.days, step.nanoseconds).map_err(refused)?;
        Settings::new(Buckets::new(&zone.parse::<Tz>()?, step), since_us, until_us, peaks).map_err(refused)
    }

    async fn sweep(self, inputs: Range<usize>, context: Arc<TaskContext>) -> Result<Swept> {
        let zone = Arc::clone(zone_of(&self.call.task_columns()[0].data_type(&self.input.schema())?)?);
        let settings = Arc::new(self.read_settings(&zone)?);
        let may_settle = settings.peaks()
            && !self.call.is_spread
            && !self.input.exists(|node| Ok(!REREADABLE.contains(&node.name())))?;
        let swept = self.pass(Pass::First { may_settle }, inputs.clone(), &zone, &settings, &context).await?;
        if !may_settle || !swept.groups.iter().any(Group::was_settled_too_soon) {
            return Ok(swept);
        }
        drop(swept);
        let again = Self { input: reset_plan_states(Arc::clone(&self.input))?, ..self };
        again.pass(Pass::Second, inputs, &zone, &settings, &context).await
    }

    async fn pass(
        &self,
        pass: Pass,
        inputs: Range<usize>,
        zone: &Arc<str>,
        settings: &Arc<Settings>,
        context: &Arc<TaskContext>,
    ) -> Result<Swept> {
        let schema = self.schema();
        let key_schema = Arc::new(Schema::new(schema.fields()[..self.call.by.len()].to_vec()));
        let mut reading = Vec::new();
        for number in inputs {
            let input = self.input.execute(number, Arc::clone(context))?;
            let partition = Partition::new(Keys::new(&key_schema)?, pass == Pass::First { may_settle: true }, context);
            let read = partition.read(input, self.call.clone(), Arc::clone(settings), Arc::clone(context));
            let read = async move { if pass == Pass::Second { without_counts(read).await } else { read.await } };
            let joined = SpawnedTask::spawn(read).join_unwind();
            reading.push(async { joined.await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))? });
        }
        let partitions = try_join_all(reading).await?;

        let memory = MemoryConsumer::new("load_profile's result").register(context.memory_pool());
        // If memory is low, the remaining events must release theirs, because the result needs it.
        let is_low_on_memory = partitions.iter().any(|partition| partition.is_low_on_memory);
        let (mut keys, mut groups, mut spills) = (Keys::new(&key_schema)?, Vec::new(), Vec::new());
        for (number, mut partition) in partitions.into_iter().enumerate() {
            if is_low_on_memory {
                partition.free_memory(settings, context)?;
            }
            memory.grow(partition.cell_memory.free() + partition.event_memory.free());
            let (cells, mut places) = (partition.sweep.into_groups(), Vec::new());
            if !cells.is_empty() {
                keys.number(&partition.keys.into_columns()?, cells.len(), &mut places)?;
            }
            groups.resize_with(keys.count(), Group::default);
            places.into_iter().zip(cells).for_each(|(place, cells)| groups[place].push(number, cells));
            spills.push(partition.spill.map(|spill| spill.reader));
        }
        let (zone, settings, keys) = (Arc::clone(zone), Arc::clone(settings), keys.into_columns()?);
        Ok(Swept { schema, zone, settings, groups: groups.into(), keys, finished: 0, spills, memory })
    }
}

/// The groups whose buckets are still to be given.
struct Swept {
    schema: SchemaRef,
    zone: Arc<str>,
    settings: Arc<Settings>,
    groups: VecDeque<Group>,
    keys: Vec<ArrayRef>,
    finished: usize,
    spills: Vec<Option<SpillReader>>,
    memory: MemoryReservation,
}

impl Swept {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut groups, mut working_bytes) = (Vec::new(), 0);
        while working_bytes < BATCH_BYTES
            && let Some(group) = self.groups.front()
        {
            let bytes = group.bytes_to_finish(&self.settings).map_err(refused)?;
            match self.memory.try_grow(bytes) {
                Err(_) if !groups.is_empty() => break,
                reserved => reserved?,
            }
            working_bytes += bytes;
            groups.extend(self.groups.pop_front());
        }
        if groups.is_empty() {
            return Ok(None);
        }
        let held_bytes: usize = groups.iter().map(Group::held_bytes).sum();
        let read = |partition: usize, offset: u64, buffer: &mut [u8]| {
            self.spills[partition].as_ref().expect("only a partition that spilled is read").read(offset, buffer)
        };
        let profiles = Group::finish_all(groups, &self.settings, &read).map_err(refused)?;
        let mut columns: Vec<ArrayRef> = self.keys.iter().map(|key| key.slice(self.finished, profiles.len())).collect();
        columns.push(Arc::new(rows::lists(&profiles, &self.zone, self.settings.peaks())?));
        self.finished += profiles.len();
        self.memory.try_shrink(working_bytes + held_bytes)?;
        Ok(Some(RecordBatch::try_new(Arc::clone(&self.schema), columns)?))
    }
}

impl DisplayAs for SweepExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let by: Vec<String> = self.call.by.iter().map(ToString::to_string).collect();
        write!(out, "SweepExec: by=[{}]", by.join(", "))
    }
}

impl ExecutionPlan for SweepExec {
    fn name(&self) -> &str {
        "SweepExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match &self.call {
            SweepCall { is_spread: false, .. } => Distribution::UnspecifiedDistribution,
            SweepCall { by, .. } if by.is_empty() => Distribution::SinglePartition,
            SweepCall { by, .. } => Distribution::KeyPartitioned(by.clone()),
        }])
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.call.by.iter().chain(&self.call.arguments), visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(Arc::clone(&children[0]), self.call.clone(), self.schema())))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let inputs = match self.call.is_spread {
            true => partition..partition + 1,
            false => 0..self.input.output_partitioning().partition_count(),
        };
        let batches = |swept: Swept| {
            stream::try_unfold(swept, async |mut swept| {
                // So that a cancelled statement stops between groups.
                tokio::task::yield_now().await;
                Ok(swept.next_batch()?.map(|batch| (batch, swept)))
            })
        };
        let batches = self.clone().sweep(inputs, context).map_ok(batches).try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
