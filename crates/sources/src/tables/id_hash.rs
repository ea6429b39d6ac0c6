//! `_id_hash(text, ...)`: the hash of texts joined, or NULL if one is.
//!
//! Most kinds make an id by joining columns. Hashing those columns directly is much faster than building the id.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, AsArray, StringViewArray, UInt64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use twox_hash::XxHash3_64;

const JOINED_AT_ONCE: usize = 64;

pub static ID_HASH: LazyLock<ScalarUDF> =
    LazyLock::new(|| ScalarUDF::new_from_impl(IdHash { signature: Signature::variadic_any(Volatility::Immutable) }));

#[derive(Debug, PartialEq, Eq, Hash)]
struct IdHash {
    signature: Signature,
}

impl ScalarUDFImpl for IdHash {
    fn name(&self) -> &str {
        "_id_hash"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::UInt64)
    }

    fn simplify(&self, texts: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let parts: Vec<Expr> = texts.iter().flat_map(parts_of).cloned().collect();
        Ok(match parts.len() > texts.len() {
            true => ExprSimplifyResult::Simplified(ID_HASH.call(parts)),
            false => ExprSimplifyResult::Original(texts),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let as_views = |part: &ColumnarValue| part.cast_to(&DataType::Utf8View, None)?.into_array(call.number_rows);
        let parts = call.args.iter().map(as_views).collect::<Result<Vec<_>>>()?;
        let nulls = parts.iter().fold(None, |nulls, part| NullBuffer::union(nulls.as_ref(), part.nulls()));
        let parts: Vec<_> = parts.iter().map(|part| part.as_string_view()).collect();
        let hashes = hashes_of(&parts, call.number_rows);
        Ok(ColumnarValue::Array(Arc::new(UInt64Array::new(hashes.into(), nulls))))
    }
}

/// Many ids are joined before one is hashed, as a processor is slow to read what it has just written in pieces.
fn hashes_of(parts: &[&StringViewArray], rows: usize) -> Vec<u64> {
    if let [whole] = parts {
        return whole.bytes_iter().map(XxHash3_64::oneshot).collect();
    }
    let (mut hashes, mut ids) = (Vec::with_capacity(rows), vec![Vec::new(); JOINED_AT_ONCE]);
    for first in (0..rows).step_by(JOINED_AT_ONCE) {
        let ids = &mut ids[..JOINED_AT_ONCE.min(rows - first)];
        ids.iter_mut().for_each(Vec::clear);
        for part in parts {
            ids.iter_mut().zip(first..).for_each(|(id, row)| id.extend_from_slice(part.value(row).as_bytes()));
        }
        hashes.extend(ids.iter().map(|id| XxHash3_64::oneshot(id)));
    }
    hashes
}

fn parts_of(text: &Expr) -> Vec<&Expr> {
    match text {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::StringConcat, right }) => {
            [parts_of(left), parts_of(right)].concat()
        }
        other => vec![other],
    }
}
