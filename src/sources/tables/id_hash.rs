//! `_id_hash(text, ...)`: the hash of texts joined, or NULL if one is. `_wide_id_hash` has 16 bytes, which don't collide by chance.
//!
//! Most kinds make an id by joining columns. To hash those as they lie takes a fraction of the time of making the id.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, AsArray, FixedSizeBinaryArray, StringViewArray, UInt64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use twox_hash::XxHash3_64;

const JOINED_AT_ONCE: usize = 64;
const WIDE_BYTES: i32 = 16;

pub static ID_HASH: LazyLock<ScalarUDF> = LazyLock::new(|| IdHash::function(false));
pub static WIDE_ID_HASH: LazyLock<ScalarUDF> = LazyLock::new(|| IdHash::function(true));

#[derive(Debug, PartialEq, Eq, Hash)]
struct IdHash {
    is_wide: bool,
    signature: Signature,
}

impl IdHash {
    fn function(is_wide: bool) -> ScalarUDF {
        ScalarUDF::new_from_impl(Self { is_wide, signature: Signature::variadic_any(Volatility::Immutable) })
    }
}

impl ScalarUDFImpl for IdHash {
    fn name(&self) -> &str {
        if self.is_wide { "_wide_id_hash" } else { "_id_hash" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(if self.is_wide { DataType::FixedSizeBinary(WIDE_BYTES) } else { DataType::UInt64 })
    }

    fn simplify(&self, texts: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let parts: Vec<Expr> = texts.iter().flat_map(parts_of).cloned().collect();
        Ok(match parts.len() > texts.len() {
            true => ExprSimplifyResult::Simplified(Self::function(self.is_wide).call(parts)),
            false => ExprSimplifyResult::Original(texts),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let as_views = |part: &ColumnarValue| part.cast_to(&DataType::Utf8View, None)?.into_array(call.number_rows);
        let parts = call.args.iter().map(as_views).collect::<Result<Vec<_>>>()?;
        let nulls = parts.iter().fold(None, |nulls, part| NullBuffer::union(nulls.as_ref(), part.nulls()));
        let parts: Vec<_> = parts.iter().map(|part| part.as_string_view()).collect();
        if self.is_wide {
            let hashes =
                hashes_of(&parts, call.number_rows, |id| [0, 1].map(|seed| XxHash3_64::oneshot_with_seed(seed, id)));
            let hashes = FixedSizeBinaryArray::try_new(WIDE_BYTES, hashes.into_flattened().into(), nulls)?;
            return Ok(ColumnarValue::Array(Arc::new(hashes)));
        }
        let hashes = hashes_of(&parts, call.number_rows, XxHash3_64::oneshot);
        Ok(ColumnarValue::Array(Arc::new(UInt64Array::new(hashes.into(), nulls))))
    }
}

/// Many ids are joined before one is hashed, as a processor is slow to read what it has just written in pieces.
fn hashes_of<T>(parts: &[&StringViewArray], rows: usize, hash: impl Fn(&[u8]) -> T) -> Vec<T> {
    if let [whole] = parts {
        return whole.bytes_iter().map(hash).collect();
    }
    let (mut hashes, mut ids) = (Vec::with_capacity(rows), vec![Vec::new(); JOINED_AT_ONCE]);
    for first in (0..rows).step_by(JOINED_AT_ONCE) {
        let ids = &mut ids[..JOINED_AT_ONCE.min(rows - first)];
        ids.iter_mut().for_each(Vec::clear);
        for part in parts {
            ids.iter_mut().zip(first..).for_each(|(id, row)| id.extend_from_slice(part.value(row).as_bytes()));
        }
        hashes.extend(ids.iter().map(|id| hash(id)));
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
