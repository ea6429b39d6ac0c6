//! From the tokens of a statement that the user runs to its plan. Only this path reads the files that SQL names.

use std::ops::ControlFlow;

use capsql_planner::habits;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{VisitMut, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;

use super::files::FileTables;
use super::{Session, Work, aliases};
use crate::error::{Result, failure};

/// For each, the statement is planned once more.
const MAX_REUSED_ALIASES: usize = 32;

impl Session {
    pub(super) async fn plan_statement(&mut self, tokens: Vec<TokenWithSpan>, work: &Work) -> Result<LogicalPlan> {
        let mut files = FileTables::default();
        let planned = match self.expand_reshaping(tokens, &mut files, work).await {
            Ok(tokens) => self.plan_with_files(tokens, &mut files, work).await,
            Err(error) => Err(error),
        };
        self.release(files)?;
        planned
    }

    /// The tokens hold no `PIVOT` or `SUMMARIZE`.
    pub(super) async fn plan_with_files(
        &self,
        tokens: Vec<TokenWithSpan>,
        files: &mut FileTables,
        work: &Work,
    ) -> Result<LogicalPlan> {
        let mut statement = parse(habits::complete_tokens(tokens))?;
        self.read_files(&mut statement, files, work).await?;
        match queries_of(&mut statement) {
            Some(Queries::Statement(inner)) => habits::rewrite(inner, &self.library)?,
            Some(Queries::Query(query)) => habits::rewrite(query, &self.library)?,
            None => {}
        }
        // A column comes before an alias of the same name, and only the engine knows the columns.
        let mut replaced = 0;
        loop {
            let error = match self.context.state().statement_to_plan(statement.clone()).await {
                Ok(plan) => return Ok(plan),
                Err(error) => error,
            };
            match missing_column(&error) {
                Some(name) if replaced < MAX_REUSED_ALIASES && aliases::replace(&mut statement, &name) => {
                    replaced += 1;
                }
                _ => return Err(self.explain(error.into())),
            }
        }
    }
}

pub(super) fn parse(tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let mut statements = DFParserBuilder::new(tokens).build()?.parse_statements()?;
    statements.pop_front().filter(|_| statements.is_empty()).ok_or_else(|| failure!("expected one statement"))
}

/// The part of one of the engine's statements that may hold queries.
enum Queries<'a> {
    Statement(&'a mut datafusion::sql::sqlparser::ast::Statement),
    Query(&'a mut datafusion::sql::sqlparser::ast::Query),
}

fn queries_of(statement: &mut Statement) -> Option<Queries<'_>> {
    match statement {
        Statement::Statement(inner) => Some(Queries::Statement(inner)),
        Statement::Explain(explain) => queries_of(&mut explain.statement),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => Some(Queries::Query(query)),
            CopyToSource::Relation(_) => None,
        },
        _ => None,
    }
}

pub(super) fn visit<V: VisitorMut>(statement: &mut Statement, visitor: &mut V) -> ControlFlow<V::Break> {
    match queries_of(statement) {
        Some(Queries::Statement(inner)) => VisitMut::visit(inner, visitor),
        Some(Queries::Query(query)) => VisitMut::visit(query, visitor),
        None => ControlFlow::Continue(()),
    }
}

fn missing_column(error: &DataFusionError) -> Option<String> {
    let DataFusionError::SchemaError(cause, _) = error.find_root() else { return None };
    match cause.as_ref() {
        SchemaError::FieldNotFound { field, .. } if field.relation.is_none() => Some(field.name.clone()),
        _ => None,
    }
}
