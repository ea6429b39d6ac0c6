//! Finds the largest parts of a plan that a cluster can run, and puts a job in place of each.

use std::sync::Arc;

use capsql_planner::Library;
use capsql_sources::is_bucket;
use capsql_udfs::{SweepCall, SweepExec};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::ParquetSource;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};

use super::codec::Codec;
use super::job::Job;
use super::operator::ClusterExec;
use super::scheduler::{MAX_MESSAGE_BYTES, Scheduler};
use super::stores;

type Plan = Arc<dyn ExecutionPlan>;
type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// The operators whose partitions share nothing in memory, and so may run in different processes.
const DISTRIBUTABLE: [&str; 17] = [
    "AggregateExec",
    "BoundedWindowAggExec",
    "CoalescePartitionsExec",
    "CooperativeExec",
    "FilterExec",
    "GlobalLimitExec",
    "HashJoinExec",
    "LocalLimitExec",
    "ProjectionExec",
    "RepartitionExec",
    "SortExec",
    "SortExec(TopK)",
    "SortPreservingMergeExec",
    "SweepExec",
    "UnionExec",
    "UnnestExec",
    "WindowAggExec",
];

/// Each of these turns off an optimisation that needs all partitions in one process.
const JOB_OPTIONS: [(&str, &str); 4] = [
    ("datafusion.optimizer.enable_dynamic_filter_pushdown", "false"),
    ("datafusion.optimizer.enable_round_robin_repartition", "false"),
    ("datafusion.optimizer.hash_join_single_partition_threshold", "0"),
    ("datafusion.optimizer.hash_join_single_partition_threshold_rows", "0"),
];

#[derive(Debug)]
pub struct Split {
    pub scheduler: Arc<Scheduler>,
    pub executors: usize,
    pub library: Arc<Library>,
    /// The engine's optimiser rules. A job is optimised separately from the plan that reads it.
    pub rules: Vec<Rule>,
    pub codec: Codec,
}

impl Split {
    /// Returns None if the part would not give the same result on the cluster. The caller then tries its inputs.
    fn as_job(&self, part: &Plan, options: &ConfigOptions, reader: &TaskContext) -> Option<Plan> {
        if part.is::<ClusterExec>() || part.exists(|node| Ok(!is_distributable(node))).ok()? {
            return None;
        }
        let spread = Arc::clone(part).transform_up(|node| Ok(Transformed::yes(spread(node)))).ok()?.data;
        let plan = self.rules.iter().try_fold(spread, |plan, rule| rule.optimize(plan, options)).ok()?;
        if plan.exists(|node| Ok(!is_distributable(node) || !is_safe_to_stage(node))).ok()? {
            return None;
        }
        let bytes = physical_plan_to_bytes_with_extension_codec(Arc::clone(&plan), &self.codec).ok()?;
        let read_back = physical_plan_from_bytes_with_extension_codec(&bytes, reader, &self.codec).ok()?;
        let survives = bytes.len() < MAX_MESSAGE_BYTES / 2 && comparable_text(&read_back) == comparable_text(&plan);
        let job = Job::new(Arc::clone(&self.scheduler), bytes, options);
        survives.then(|| Arc::new(ClusterExec::new(plan, job)) as Plan)
    }
}

impl PhysicalOptimizerRule for Split {
    fn name(&self) -> &str {
        "split_off_jobs"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        self.codec.functions.learn(options.execution.time_zone.as_deref().unwrap_or("UTC"), &self.library)?;
        let mut options = options.clone();
        options.execution.target_partitions *= self.executors;
        JOB_OPTIONS.iter().try_for_each(|(key, value)| options.set(key, value))?;
        let config = SessionConfig::from(options.clone());
        let reader = SessionContext::new_with_config_rt(config, stores::runtime(None).build_arc()?).task_ctx();
        let split = plan.transform_down(|part| {
            Ok(match self.as_job(&part, &options, &reader) {
                Some(job) => Transformed::new(job, true, TreeNodeRecursion::Jump),
                None => Transformed::no(part),
            })
        });
        Ok(split?.data)
    }
}

/// The encoding drops a window function's FILTER and IGNORE NULLS, and the plan's text does not show them.
fn comparable_text(plan: &Plan) -> String {
    fn windows(node: &Plan) -> String {
        let bounded = node.downcast_ref::<BoundedWindowAggExec>().map(BoundedWindowAggExec::window_expr);
        let own = bounded.or(node.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr));
        own.map(|own| format!("{own:?}")).into_iter().chain(node.children().into_iter().map(windows)).collect()
    }
    format!("{}{}", displayable(plan.as_ref()).indent(true), windows(plan))
}

fn is_distributable(node: &Plan) -> bool {
    match node.downcast_ref::<DataSourceExec>() {
        Some(scan) => {
            scan.downcast_to_file_source::<ParquetSource>().is_some_and(|(files, _)| is_bucket(&files.object_store_url))
        }
        None => node.is::<ClusterExec>() || DISTRIBUTABLE.contains(&node.name()),
    }
}

/// A view is planned by itself first, so a part may hold jobs already. They merge into it.
fn spread(node: Plan) -> Plan {
    if let Some(job) = node.downcast_ref::<ClusterExec>() {
        return Arc::clone(job.plan());
    }
    // The rules put these back where they belong. Left above a projection, one would have them loop for ever.
    if let Some(cooperative) = node.downcast_ref::<CooperativeExec>() {
        return Arc::clone(cooperative.input());
    }
    let Some(sweep) = node.downcast_ref::<SweepExec>() else { return node };
    let call = SweepCall { is_spread: true, ..sweep.call().clone() };
    Arc::new(SweepExec::new(Arc::clone(sweep.children()[0]), call, sweep.schema()))
}

/// Ballista's shuffles keep no order and write functions without our codec. It re-plans a join that collects a side,
/// and swaps the sides of any other by their sizes, which loses the order of its rows.
fn is_safe_to_stage(node: &Plan) -> bool {
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        let is_partitioned = *join.partition_mode() == PartitionMode::Partitioned && !join.null_aware;
        return is_partitioned && node.output_ordering().is_none();
    }
    match node.downcast_ref::<RepartitionExec>().map(RepartitionExec::partitioning) {
        Some(Partitioning::Hash(keys, _)) => {
            let has_call =
                keys.iter().any(|key| key.exists(|part| Ok(part.is::<ScalarFunctionExpr>())).unwrap_or(true));
            !has_call && node.output_ordering().is_none()
        }
        other => other.is_none(),
    }
}
