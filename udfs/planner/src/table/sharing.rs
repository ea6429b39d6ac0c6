//! Makes batches that are kept small: they share the columns in which they are alike, and hold no text of other batches.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::error::Result;

/// The last values that one column had to keep. Many columns are NULL or constant throughout.
#[derive(Clone, Default)]
pub struct LastKept(Option<ArrayRef>);

impl LastKept {
    /// Equal values, and the bytes that keeping them adds.
    pub fn share(&mut self, values: ArrayRef) -> Result<(ArrayRef, usize)> {
        let long_enough = self.0.as_ref().filter(|last| last.len() >= values.len() && !values.data_type().is_nested());
        if let Some(same) = long_enough.map(|last| last.slice(0, values.len())).filter(|last| **last == *values) {
            return Ok((same, 0));
        }
        let values = without_foreign_text(values);
        if self.0.as_ref().is_none_or(|last| last.len() <= values.len()) {
            self.0 = Some(Arc::clone(&values));
        }
        let bytes = values.to_data().get_slice_memory_size()?;
        Ok((values, bytes))
    }
}

/// After a join, each batch may refer to all the text of a table, and the engine then counts all of it for each.
fn without_foreign_text(values: ArrayRef) -> ArrayRef {
    let Some(texts) = values.as_string_view_opt() else { return values };
    let held_bytes: usize = texts.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
    if held_bytes > 2 * texts.total_buffer_bytes_used() { Arc::new(texts.gc()) } else { values }
}
