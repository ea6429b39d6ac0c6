//! How SQL warns and fails.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::{Call, Function, Purity, Takes};

/// A condition that holds for many rows, each with a message of its own, must not flood the terminal.
const MAX_MESSAGES_PER_BATCH: usize = 20;

pub static FUNCTIONS: &[Function] = &[
    Function {
        syntax: "keep_unless(condition, what)",
        description: "False where the condition is true. Those rows are counted in one warning, 'what: count'.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Boolean,
        purity: Purity::Counting,
        body: |call| Ok(Arc::new(BooleanArray::new(!&count(call)?, None))),
    },
    Function {
        syntax: "count_rows_if(condition, what)",
        description: "Always true. The rows where the condition is true are counted in one warning, 'what: count'.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Boolean,
        purity: Purity::Counting,
        body: |call| count(call).map(|_| all_true(call)),
    },
    Function {
        syntax: "warn_if(condition, message)",
        description: "Always true. Gives the message, once, if the condition is true for any row.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Boolean,
        purity: Purity::Effectful,
        body: |call| {
            for row in holds(call)?.set_indices().take(MAX_MESSAGES_PER_BATCH) {
                call.statement().warn(call.text_at(1, row)?);
            }
            Ok(all_true(call))
        },
    },
    Function {
        syntax: "fail_if(condition, message)",
        description: "True, or stops the statement with the message if the condition is true for any row.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Boolean,
        purity: Purity::Effectful,
        body: |call| match holds(call)?.set_indices().next() {
            Some(row) => exec_err!("{}", call.text_at(1, row)?),
            None => Ok(all_true(call)),
        },
    },
];

pub fn is_guard(expression: &Expr) -> bool {
    matches!(expression, Expr::ScalarFunction(call) if FUNCTIONS.iter().any(|guard| guard.name() == call.name()))
}

/// Where the condition is true, as opposed to false or NULL. The engine's `IS TRUE` takes the rows one by one.
pub fn is_true(condition: &BooleanArray) -> BooleanBuffer {
    match condition.nulls() {
        Some(known) => condition.values() & known.inner(),
        None => condition.values().clone(),
    }
}

fn holds(call: &Call) -> Result<BooleanBuffer> {
    Ok(is_true(&call.booleans(0)?))
}

fn count(call: &Call) -> Result<BooleanBuffer> {
    let holds = holds(call)?;
    if holds.count_set_bits() > 0 {
        let place = if call.has(2) { call.text_at(2, 0)?.parse().unwrap_or_default() } else { 0 };
        let (statement, reasons) = (call.statement(), call.texts(1)?);
        let reasons: Vec<&str> = holds.set_indices().map(|row| reasons.value(row)).collect();
        for same in reasons.chunk_by(|one, next| one == next) {
            statement.count(same[0], place, same.len());
        }
    }
    Ok(holds)
}

fn all_true(call: &Call) -> ArrayRef {
    Arc::new(BooleanArray::new(BooleanBuffer::new_set(call.rows()), None))
}
