//! Tables as single values: the lists of structs that the kernels take and give, and the numbers of those that are handed over.

use std::sync::Arc;

use capsql_planner::{Call, Statement, Stored, parse_columns};
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray, PrimitiveArray, StringViewArray, StructArray,
    new_empty_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{SortColumn, cast, lexsort_to_indices, take};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Field, Fields, Float64Type, Int64Type, UInt64Type};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use rayon::prelude::*;

/// A dependency's two ids, and their places among the tasks.
pub const EDGE_BYTES: usize = 40;

/// Named columns. The SQL that calls a kernel has given them their types.
pub enum Rows {
    Listed(StructArray),
    /// A column is read each time that it is asked for.
    Stored {
        rows: Arc<Stored>,
        _working_space: MemoryReservation,
    },
}

/// A column of numbers. If they are all alike, it holds one.
pub struct Cells<T: ArrowPrimitiveType>(PrimitiveArray<T>);

impl<T: ArrowPrimitiveType> Cells<T> {
    #[inline(always)]
    pub fn at(&self, row: usize) -> Option<T::Native> {
        let (values, row) = (self.0.values(), row.min(self.0.len() - 1));
        self.0.nulls().is_none_or(|nulls| nulls.is_valid(row)).then(|| values[row])
    }

    /// Those that are not NULL, each at least once.
    pub fn values(&self) -> impl Iterator<Item = T::Native> {
        self.0.iter().flatten()
    }
}

fn private_kernel_error() -> datafusion::error::DataFusionError {
    exec_datafusion_err!("the kernels are private: call a table function, such as replay or schedule")
}

impl Rows {
    pub fn of(value: &ArrayRef) -> Result<Self> {
        value
            .as_struct_opt()
            .filter(|value| value.len() == 1)
            .cloned()
            .map(Self::Listed)
            .ok_or_else(private_kernel_error)
    }

    /// The table in a column of the first row.
    pub fn table(&self, name: &str) -> Result<Self> {
        Self::listed(&self.column(name)?, 0)
    }

    /// The table in the first row of a column of lists, or of numbers from `_handed_over`. The kernel needs at least
    /// `bytes_a_row`, so a table that can't fit in the memory limit is refused before any work.
    pub fn given(value: &ArrayRef, bytes_a_row: usize, statement: &Statement) -> Result<Self> {
        let Some(numbers) = value.as_primitive_opt::<UInt64Type>() else { return Self::listed(value, 0) };
        let rows: Arc<Stored> = statement.take(numbers.value(0)).ok_or_else(private_kernel_error)?;
        Ok(Self::Stored { _working_space: rows.reserve(bytes_a_row)?, rows })
    }

    /// The table in one row of a column of lists.
    pub fn listed(lists: &ArrayRef, row: usize) -> Result<Self> {
        let list = lists.as_list_opt::<i32>().ok_or_else(private_kernel_error)?;
        let rows = if list.is_null(row) { new_empty_array(&list.value_type()) } else { list.value(row) };
        rows.as_struct_opt().cloned().map(Self::Listed).ok_or_else(private_kernel_error)
    }

    /// In the order of these columns.
    pub fn sorted(&self, names: [&str; 2]) -> Result<Self> {
        let Self::Listed(rows) = self else { return Err(private_kernel_error()) };
        let key = |name: &&str| Ok(SortColumn { values: self.column(name)?, options: None });
        let order = lexsort_to_indices(&names.iter().map(key).collect::<Result<Vec<_>>>()?, None)?;
        Ok(Self::Listed(take(rows, &order, None)?.as_struct().clone()))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Listed(rows) => rows.len(),
            Self::Stored { rows, .. } => rows.rows(),
        }
    }

    pub fn column(&self, name: &str) -> Result<ArrayRef> {
        match self {
            Self::Listed(rows) => rows.column_by_name(name).cloned().ok_or_else(private_kernel_error),
            Self::Stored { rows, .. } => rows.column(name),
        }
    }

    /// The columns of one table are cut alike.
    pub fn pieces(&self, name: &str) -> Result<Box<dyn Iterator<Item = Result<ArrayRef>> + '_>> {
        Ok(match self {
            Self::Listed(_) => Box::new(std::iter::once(self.column(name))),
            Self::Stored { rows, .. } => Box::new(rows.pieces(name)?),
        })
    }

    pub fn cells<T: ArrowPrimitiveType, const COUNT: usize>(&self, names: [&str; COUNT]) -> Result<[Cells<T>; COUNT]> {
        let cells = |name: &str| {
            let constant = if let Self::Stored { rows, .. } = self { rows.constant(name) } else { None };
            Ok(Cells(cast(&constant.map_or_else(|| self.column(name), Ok)?, &T::DATA_TYPE)?.as_primitive().clone()))
        };
        names.into_par_iter().map(cells).collect::<Result<Vec<_>>>()?.try_into().map_err(|_| private_kernel_error())
    }

    pub fn texts(&self, name: &str) -> Result<StringViewArray> {
        Ok(cast(&self.column(name)?, &DataType::Utf8View)?.as_string_view().clone())
    }

    pub fn doubles(&self, name: &str) -> Result<Float64Array> {
        Ok(cast(&self.column(name)?, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
    }

    /// Also timestamps in microseconds, times of day in nanoseconds, and booleans.
    pub fn integers(&self, name: &str) -> Result<Int64Array> {
        Ok(cast(&self.column(name)?, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
    }

    pub fn double(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.doubles(name)?.iter().next().flatten())
    }
}

pub fn at<A: datafusion::arrow::array::ArrayAccessor>(column: A, row: usize) -> Option<A::Item> {
    column.is_valid(row).then(|| column.value(row))
}

/// Declares a private function that gives a table. `$body` takes the call, and gives the values of each column.
macro_rules! table_kernel {
    ($syntax:expr, $argument_count:expr, $columns:expr, $body:expr) => {
        capsql_planner::Function {
            syntax: $syntax,
            description: "The kernel of a table function.",
            takes: capsql_planner::Takes($argument_count, $argument_count),
            returns: |types, zone| $crate::scalar::rows::table_type($columns, &types[0], zone),
            purity: capsql_planner::Purity::Effectful,
            body: |call| {
                let body: $crate::scalar::rows::KernelBody = $body;
                $crate::scalar::rows::table_value($columns, call, body(call)?)
            },
        }
    };
}

pub(crate) use table_kernel;

pub type KernelBody = fn(&Call) -> Result<Vec<ArrayRef>>;

/// The type of the nodes' ids, if the model is a graph.
fn node_id_type(model: &DataType) -> Option<&DataType> {
    let DataType::Struct(parts) = model else { return None };
    let DataType::List(node) = parts.find("nodes")?.1.data_type() else { return None };
    let DataType::Struct(columns) = node.data_type() else { return None };
    Some(columns.find("id")?.1.data_type())
}

fn fields(columns: &str, model: &DataType, zone: &str) -> Fields {
    let mut fields = Vec::new();
    for column in parse_columns(columns).unwrap_or_default() {
        let id_type = node_id_type(model).filter(|_| column.name == "id" || column.name.ends_with("_id"));
        fields.push(Field::new(&column.name, id_type.cloned().unwrap_or_else(|| column.value_type.arrow(zone)), true));
    }
    Fields::from(fields)
}

/// The type of a result whose columns are declared as in SQL. `model` is the type of the kernel's first argument.
/// If that is a graph, a column named `id`, or ending in `_id`, has the type of the nodes' ids, whatever is declared.
pub fn table_type(columns: &str, model: &DataType, zone: &str) -> DataType {
    DataType::new_list(DataType::Struct(fields(columns, model, zone)), true)
}

/// A table as one value, with each column cast to the type that [`table_type`] gives it.
pub fn table_value(columns: &str, call: &Call, values: Vec<ArrayRef>) -> Result<ArrayRef> {
    let fields = fields(columns, &call.data_type(0), &call.zone_name);
    let values =
        values.iter().zip(&fields).map(|(values, field)| cast(values, field.data_type())).collect::<Result<_, _>>()?;
    let rows = StructArray::try_new(fields, values, None)?;
    let item = Arc::new(Field::new_list_field(rows.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths([rows.len()]), Arc::new(rows), None)?))
}

pub fn doubles(values: impl IntoIterator<Item = impl Into<Option<f64>>>) -> ArrayRef {
    Arc::new(values.into_iter().map(|value| value.into().filter(|value| !value.is_nan())).collect::<Float64Array>())
}

pub fn integers(values: impl IntoIterator<Item = impl Into<Option<i64>>>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Int64Array>())
}

pub fn texts<'a>(values: impl IntoIterator<Item = impl Into<Option<&'a str>>>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<StringViewArray>())
}
