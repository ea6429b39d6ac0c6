//! Numbers the groups in the order that they come.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

const RECENT_BITS: u32 = 10;

/// With no `by` there is one group, even of no rows.
pub struct Keys(Option<Box<dyn GroupValues>>);

impl Keys {
    pub fn new(schema: &SchemaRef) -> Result<Self> {
        let has_columns = !schema.fields().is_empty();
        Ok(Self(has_columns.then(|| new_group_values(Arc::clone(schema), &GroupOrdering::None)).transpose()?))
    }

    pub fn number(&mut self, columns: &[ArrayRef], rows: usize, numbers: &mut Vec<usize>) -> Result<()> {
        numbers.resize(rows, 0);
        let Some(values) = &mut self.0 else { return Ok(()) };
        let texts = columns[0].as_string_view_opt().filter(|texts| columns.len() == 1 && texts.null_count() == 0);
        let Some(texts) = texts else { return values.intern(columns, numbers) };
        let (samples, mut sampled) = (sample(texts, numbers), Vec::new());
        values.intern(&[take(texts, &samples, None)?], &mut sampled)?;
        numbers.iter_mut().for_each(|number| *number = sampled[*number]);
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |values| values.len())
    }

    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |values| values.size())
    }

    pub fn into_columns(self) -> Result<Vec<ArrayRef>> {
        self.0.filter(|values| !values.is_empty()).map_or(Ok(Vec::new()), |mut values| values.emit(EmitTo::All))
    }
}

/// Some rows that hold all the texts, and in `places` which of them has each row's.
///
/// A column that was stored with a dictionary repeats a few views, which are quicker to compare than their texts.
fn sample(texts: &StringViewArray, places: &mut [usize]) -> UInt32Array {
    // No view is all ones.
    let (mut recent, mut rows) = ([(u128::MAX, 0); 1 << RECENT_BITS], Vec::new());
    for (row, (&view, place)) in texts.views().iter().zip(places).enumerate() {
        let mixed = (view as u64 ^ ((view >> 64) as u64).rotate_left(8)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let known = &mut recent[(mixed >> (u64::BITS - RECENT_BITS)) as usize];
        if known.0 != view {
            *known = (view, rows.len());
            rows.push(row as u32);
        }
        *place = known.1;
    }
    rows.into()
}
