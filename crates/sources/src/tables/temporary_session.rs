//! Runs SQL over a plan that has no name in the user's catalogue.

use std::sync::Arc;

use capsql_core::error::{Result, failure};
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
    SchemaProvider, Session,
};
use datafusion::dataframe::DataFrame;
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, lit};
use futures::TryStreamExt;

use crate::audit::Finding;

#[derive(Clone)]
pub struct TemporarySession(pub SessionState);

impl TemporarySession {
    pub fn of(session: &dyn Session) -> Result<Self> {
        let state = session.as_any().downcast_ref::<SessionState>();
        state.cloned().map(Self).ok_or_else(|| failure!("the standard tables need a local session"))
    }

    pub fn zone(&self) -> &str {
        self.0.config_options().execution.time_zone.as_deref().unwrap_or("UTC")
    }

    /// Plans `sql`, in which `input` is the plan. A call finds it only in a `FROM`, not as a bare argument.
    pub async fn over(&self, sql: &str, input: LogicalPlan) -> Result<LogicalPlan> {
        self.over_named(sql, [("input", input)]).await
    }

    pub async fn over_named<const N: usize>(&self, sql: &str, inputs: [(&str, LogicalPlan); N]) -> Result<LogicalPlan> {
        let defaults = &self.0.config_options().catalog;
        let (schema, catalog, catalogs) =
            (MemorySchemaProvider::new(), MemoryCatalogProvider::new(), MemoryCatalogProviderList::new());
        for (name, input) in inputs {
            schema.register_table(name.to_owned(), Arc::new(ViewTable::new(input, None)))?;
        }
        catalog.register_schema(&defaults.default_schema, Arc::new(schema))?;
        catalogs.register_catalog(defaults.default_catalog.clone(), Arc::new(catalog));
        let mut state = self.0.clone();
        state.register_catalog_list(Arc::new(catalogs));
        Ok(state.create_logical_plan(sql).await?)
    }

    pub fn frame(&self, plan: LogicalPlan) -> DataFrame {
        DataFrame::new(self.0.clone(), plan)
    }

    pub async fn has_rows(&self, rows: LogicalPlan) -> Result<bool> {
        let batches = self.frame(rows).select([lit(true)])?.execute_stream().await?;
        Ok(batches.try_any(|batch| std::future::ready(batch.num_rows() > 0)).await?)
    }

    /// Runs a query that gives one BIGINT. NULL is 0.
    pub async fn integer(&self, sql: &str, input: LogicalPlan) -> Result<i64> {
        let batches = self.frame(self.over(sql, input).await?).collect().await?;
        Ok(batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>()).flatten().next().unwrap_or(0))
    }

    /// Runs a query whose columns are an index into `labels`, a problem, a number of rows and an example.
    pub async fn findings(&self, sql: &str, input: LogicalPlan, labels: &[&str]) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for batch in self.frame(self.over(sql, input).await?).collect().await? {
            findings.extend(findings_in(&batch, labels)?);
        }
        findings.sort_by(|one, other| (&one.source, &one.problem).cmp(&(&other.source, &other.problem)));
        Ok(findings)
    }
}

fn findings_in(batch: &RecordBatch, labels: &[&str]) -> Result<Vec<Finding>> {
    let [places, rows] = [0, 2].map(|column| cast(batch.column(column), &DataType::Int64));
    let [problems, examples] = [1, 3].map(|column| cast(batch.column(column), &DataType::Utf8View));
    let (places, rows, problems, examples) = (places?, rows?, problems?, examples?);
    let counted = places.as_primitive::<Int64Type>().iter().zip(rows.as_primitive::<Int64Type>());
    let described = problems.as_string_view().iter().zip(examples.as_string_view());
    let findings = counted.zip(described).filter_map(|((place, rows), (problem, example))| {
        Some(Finding::new(labels.get(place? as usize)?, problem?, rows? as usize, example.unwrap_or_default()))
    });
    Ok(findings.filter(|finding| finding.rows > 0).collect())
}

/// Quotes a name as a SQL identifier.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes a text as a SQL string.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
