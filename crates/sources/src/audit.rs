//! What was left out, repaired or found suspicious.

use std::sync::Arc;

use capsql_core::error::{Result, fail};
use capsql_planner::Statement;
use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::SchemaRef;

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub source: String,
    pub problem: String,
    pub rows: i64,
    pub example: String,
    pub reporting: Reporting,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reporting {
    Everywhere,
    /// The finding is routine, such as a marker file, so it needs no warning.
    AuditOnly,
    /// No row was left out or changed, so the audit does not list it.
    WarningOnly,
    /// The figures may be very wrong, so the load stops unless the export is trusted.
    Doubt,
}

impl Finding {
    pub fn new(source: &str, problem: impl Into<String>, rows: usize, example: impl Into<String>) -> Self {
        Self {
            source: source.to_owned(),
            problem: problem.into(),
            rows: rows as i64,
            example: example.into(),
            reporting: Reporting::Everywhere,
        }
    }

    pub fn reported(self, reporting: Reporting) -> Self {
        Self { reporting, ..self }
    }
}

/// Adds up the findings that have the same source and problem, and keeps the first example.
fn merged<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    for finding in findings {
        match merged.iter_mut().find(|known| (&known.source, &known.problem) == (&finding.source, &finding.problem)) {
            Some(known) => known.rows += finding.rows,
            None => merged.push(finding.clone()),
        }
    }
    merged
}

/// Fails on the first doubt. If the export is trusted, the doubts are dropped instead.
pub fn refuse_doubts(mut findings: Vec<Finding>, is_trusted: bool) -> Result<Vec<Finding>> {
    let doubts: Vec<Finding> = findings.extract_if(.., |finding| finding.reporting == Reporting::Doubt).collect();
    if let Some(Finding { source, problem, rows, example, .. }) = merged(&doubts).first().filter(|_| !is_trusted) {
        fail!("{source}: {problem}: {rows} (such as {example}). If the export is right as it is, give --trust-export");
    }
    Ok(findings)
}

pub fn warn_of(findings: &[Finding], statement: &Statement) {
    for Finding { source, problem, rows, example, .. } in
        merged(findings.iter().filter(|finding| finding.reporting != Reporting::AuditOnly))
    {
        statement.warn(format!("{source}: {problem}: {rows} (such as {example})"));
    }
}

/// Converts the findings to rows of `source_audit`.
pub fn to_batch(findings: &[Finding], schema: SchemaRef) -> Result<RecordBatch> {
    let audited = merged(findings.iter().filter(|finding| finding.reporting != Reporting::WarningOnly));
    let texts = |text_of: fn(&Finding) -> &String| {
        Arc::new(StringViewArray::from_iter_values(audited.iter().map(text_of))) as ArrayRef
    };
    let rows = Arc::new(Int64Array::from_iter_values(audited.iter().map(|finding| finding.rows)));
    let columns = vec![
        texts(|finding| &finding.source),
        texts(|finding| &finding.problem),
        rows,
        texts(|finding| &finding.example),
    ];
    Ok(RecordBatch::try_new(schema, columns)?)
}
