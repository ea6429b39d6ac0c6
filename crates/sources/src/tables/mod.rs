//! The standard tables. Each is surveyed once, when it is first read, and its plan then holds only
//! the cleaning that its data needs. So on clean data, filters and column choice reach the files.

mod as_of;
mod duplicates;
mod export;
mod id_hash;
mod ids;
mod rules;
mod survey;
mod temporary_session;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use capsql_core::error::{At, Result};
use capsql_core::session::RepeatedWarnings;
use capsql_planner::{Statement, conform};
use capsql_udfs::{STANDARD_TABLES, standard_columns};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::empty::EmptyTable;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::TableReference;
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, ident};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionContext;
use futures::StreamExt;
use tokio::sync::OnceCell;

pub use self::duplicates::{TASK_PREFERENCE, refuse_conflicting_bills, with_attempt_ids};
pub use self::export::{Export, Source};
pub use self::id_hash::ID_HASH;
pub use self::ids::{IsAmong, TaskIds};
pub use self::temporary_session::{TemporarySession, quoted};
use super::audit::{self, Finding, Reporting};
use super::files::EMPTY_EXPORT;
use super::kind::{ARCHIVED_TABLES, AUDIT, standard_schema};
use super::pruning::has_subquery;
use super::scan::union;
use crate::options::SourceOptions;

pub fn register(context: &SessionContext, exports: &[Arc<Export>], options: &SourceOptions) -> Result<()> {
    let zone = &options.zone;
    let add = |name: &str, schema: SchemaRef, content: Content| {
        let table = Arc::new(Table {
            name: name.to_owned(),
            schema,
            content,
            is_as_of: options.is_as_of,
            cleaned: OnceCell::new(),
            has_warned: AtomicBool::new(false),
        });
        context.register_table(TableReference::bare(name), Arc::clone(&table) as _).at(name).map(|_| table)
    };
    let mut audited = Vec::new();
    for (name, _) in STANDARD_TABLES.iter().filter(|(name, _)| *name != AUDIT) {
        let feeding: Vec<_> = exports.iter().filter(|export| export.kind.fills(name)).cloned().collect();
        if *name == "dependencies" && feeding.is_empty() {
            add(name, standard_schema(name, zone), Content::Inferred)?;
        } else {
            audited.push(add(name, standard_schema(name, zone), Content::Fed(feeding))?);
        }
    }
    add(AUDIT, standard_schema(AUDIT, zone), Content::Audit(audited))?;
    for export in exports {
        if let Some(name) = &export.kind.kept_as {
            add(name, Arc::new(Schema::new(export.columns(zone))), Content::Whole(Arc::clone(export)))?;
        }
    }
    Ok(())
}

#[derive(Debug)]
struct Table {
    name: String,
    schema: SchemaRef,
    content: Content,
    is_as_of: bool,
    cleaned: OnceCell<Cleaned>,
    has_warned: AtomicBool,
}

#[derive(Debug)]
enum Content {
    Fed(Vec<Arc<Export>>),
    Whole(Arc<Export>),
    /// The dependencies that lineage and `job_dependencies` imply.
    Inferred,
    Audit(Vec<Arc<Table>>),
}

#[derive(Debug, Clone)]
struct Cleaned {
    plan: LogicalPlan,
    findings: Vec<Finding>,
}

impl Table {
    async fn cleaned(&self, session: &TemporarySession) -> Result<&Cleaned> {
        self.cleaned.get_or_try_init(|| Box::pin(self.clean(session))).await
    }

    async fn clean(&self, session: &TemporarySession) -> Result<Cleaned> {
        let Cleaned { mut plan, mut findings } = match &self.content {
            Content::Fed(exports) => self.feed(exports, session).await?,
            Content::Whole(export) => export.distinct_rows(session).await?.clone(),
            Content::Inferred => {
                let sql = "SELECT * FROM infer_dependencies(tasks, job_dependencies)";
                let edges = session.0.create_logical_plan(sql).await?;
                let columns = standard_columns(&self.name).unwrap_or_default();
                let edges = conform(edges, &columns, session.zone(), "infer_dependencies")?;
                let schema = Arc::clone(&self.schema);
                let ids = move |batch: RecordBatch| {
                    Ok(RecordBatch::try_new(Arc::clone(&schema), batch.columns()[..2].to_vec())?)
                };
                let batches = session.frame(edges).execute_stream().await?.map(move |batch| batch.and_then(&ids));
                let batches = Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches));
                let kept = capsql_planner::keep(batches, usize::MAX, &session.0.task_ctx()).await?;
                Cleaned { plan: self.scan_of(kept.table)?, findings: Vec::new() }
            }
            Content::Audit(tables) => {
                let mut findings: Vec<Finding> = Vec::new();
                for table in tables {
                    // An export that feeds two tables brings its findings to both, but they must count once.
                    let mut found = table.cleaned(session).await?.findings.clone();
                    found.retain(|finding| !findings.contains(finding));
                    findings.extend(found);
                }
                self.in_memory(vec![audit::to_batch(&findings, Arc::clone(&self.schema))?])?
            }
        };
        if self.is_as_of {
            plan = as_of::known_rows(&self.name, plan, session, &mut findings).await?;
        }
        let columns = self.schema.fields().iter().map(|field| ident(field.name()));
        let named = LogicalPlanBuilder::from(plan).project(columns)?.alias(TableReference::bare(self.name.as_str()))?;
        Ok(Cleaned { plan: named.build()?, findings })
    }

    async fn feed(&self, exports: &[Arc<Export>], session: &TemporarySession) -> Result<Cleaned> {
        let (mut feeds, mut findings, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        let mut ids = (self.name == "tasks").then(|| TaskIds::new(session));
        let is_clean = matches!(exports, [only] if matches!(&only.sources[..], [source] if source.is_clean));
        let mut inputs = Vec::new();
        for export in exports {
            inputs.extend(export.feeds(&self.name, session, &mut findings).await?);
        }
        // Storage and costs may have been corrected since they were archived, so the archive comes last.
        inputs.sort_by_key(|input| input.is_archive && ids.is_none());
        let may_overlap = if ids.is_some() { exports.len() > 1 } else { inputs.len() > 1 };
        for input in inputs {
            if is_clean {
                return Ok(Cleaned { plan: input.rows, findings });
            }
            let known = findings.len();
            let cleaned = rules::apply(&self.name, &input, labels.len(), ids.as_mut(), session, &mut findings);
            let cleaned = cleaned.await.at(&input.label)?;
            // If all the rows of an export are left out, monitoring must treat it as empty.
            if input.is_whole_history && findings.len() > known && !session.has_rows(cleaned.clone()).await? {
                findings.push(Finding::new(&input.label, EMPTY_EXPORT, 1, &input.label).reported(Reporting::AuditOnly));
            }
            feeds.push(cleaned);
            labels.push(input.label);
        }
        let labels: Vec<&str> = labels.iter().map(String::as_str).collect();
        let mut plan = match (self.name.as_str(), ids) {
            _ if feeds.is_empty() => self.scan_of(Arc::new(EmptyTable::new(Arc::clone(&self.schema))))?,
            (_, Some(ids)) => {
                duplicates::deduplicate_tasks(union(feeds)?, ids, &labels, session, &mut findings).await?
            }
            ("prices", _) => duplicates::deduplicate_prices(union(feeds)?, &labels, session, &mut findings).await?,
            _ => union(feeds)?,
        };
        if may_overlap && ARCHIVED_TABLES.contains(&self.name.as_str()) {
            plan = duplicates::deduplicate_across_sources(&self.name, plan, &labels, session, &mut findings).await?;
        }
        if ["prices", "offers"].contains(&self.name.as_str()) {
            plan =
                session.over(&format!("SELECT * FROM _with_list_{}((SELECT * FROM input))", self.name), plan).await?;
        }
        Ok(Cleaned { plan, findings })
    }

    fn in_memory(&self, batches: Vec<RecordBatch>) -> Result<Cleaned> {
        let rows = MemTable::try_new(Arc::clone(&self.schema), vec![batches])?;
        Ok(Cleaned { plan: self.scan_of(Arc::new(rows))?, findings: Vec::new() })
    }

    fn scan_of(&self, table: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
        Ok(LogicalPlanBuilder::scan(format!("{}_rows", self.name), provider_as_source(table), None)?.build()?)
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match has_subquery(filter) {
            true => TableProviderFilterPushDown::Unsupported,
            false => TableProviderFilterPushDown::Exact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let cleaned = self.cleaned(&TemporarySession::of(session)?).await?;
        let repeats = session.config().get_extension::<RepeatedWarnings>().is_some();
        if !self.has_warned.swap(true, Ordering::Relaxed) || repeats {
            audit::warn_of(&cleaned.findings, &Statement::of(session.config_options()));
        }
        ViewTable::new(cleaned.plan.clone(), None).scan(session, projection, filters, limit).await
    }
}
