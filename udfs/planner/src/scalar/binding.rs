//! Binds a [`Function`] to DataFusion: argument counts, conversions and results, written once.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use capsql_kernels::calendar::SECOND_US;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, Date32Array, Float64Array, Int64Array, StringViewArray, Time64NanosecondArray,
    TimestampMicrosecondArray,
};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{ScalarValue, exec_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, DocSection, Documentation, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};

use crate::statement::Statement;
use crate::values::{Spelling, ValueType, convert, session_zone};

pub struct Function {
    /// `name(parameter, ... [, optional])`.
    pub syntax: &'static str,
    pub description: &'static str,
    pub takes: Takes,
    /// From the arguments' types and the session's zone.
    pub returns: fn(&[DataType], &str) -> DataType,
    pub purity: Purity,
    pub body: fn(&Call) -> Result<ArrayRef>,
}

/// The least and the most arguments.
pub struct Takes(pub usize, pub usize);

#[derive(PartialEq)]
pub enum Purity {
    Pure,
    /// The statement's start time, to the second.
    StartTime,
    /// It warns or fails, so the optimiser must neither fold it nor run it twice.
    Effectful,
    /// Effectful, and each copy of it in a plan gets a number of its own as a further argument.
    Counting,
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.syntax.split('(').next().unwrap_or_default()
    }

    pub fn in_zone(&'static self, zone: &str) -> ScalarUDF {
        let volatility = match self.purity {
            Purity::Pure => Volatility::Immutable,
            Purity::StartTime => Volatility::Stable,
            Purity::Effectful | Purity::Counting => Volatility::Volatile,
        };
        let signature = match self.takes {
            Takes(_, 0) => Signature::nullary(volatility),
            _ => Signature::variadic_any(volatility),
        };
        let section = DocSection { include: true, label: "capsql", description: None };
        let documentation = Documentation::builder(section, self.description, self.syntax).build();
        ScalarUDF::new_from_impl(Bound { function: self, zone: zone.into(), signature, documentation })
    }
}

/// One invocation. Its accessors convert an argument to the type asked for, a value a row.
pub struct Call {
    name: &'static str,
    arguments: ScalarFunctionArgs,
    rows: usize,
    pub zone_name: Arc<str>,
}

macro_rules! accessors {
    ($($name:ident: $value_type:ident -> $array:ty;)*) => {$(
        pub fn $name(&self, position: usize) -> Result<$array> {
            Ok(<$array>::from(self.column(position, &ValueType::$value_type)?.to_data()))
        }
    )*};
}

impl Call {
    accessors! {
        doubles: Double -> Float64Array;
        integers: Integer -> Int64Array;
        booleans: Boolean -> BooleanArray;
        texts: Text -> StringViewArray;
        dates: Date -> Date32Array;
        times: Time -> Time64NanosecondArray;
        instants: Timestamp -> TimestampMicrosecondArray;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn has(&self, position: usize) -> bool {
        position < self.arguments.args.len()
    }

    pub fn data_type(&self, position: usize) -> DataType {
        self.arguments.args[position].data_type()
    }

    pub fn zone(&self) -> Result<Tz> {
        Ok(self.zone_name.parse()?)
    }

    pub fn statement(&self) -> Statement {
        Statement::of(&self.arguments.config_options)
    }

    /// The argument as it came: one row if it is a constant.
    pub fn raw(&self, position: usize) -> Result<ArrayRef> {
        match &self.arguments.args[position] {
            ColumnarValue::Array(array) => Ok(Arc::clone(array)),
            ColumnarValue::Scalar(value) => value.to_array(),
        }
    }

    /// The numbers of a list in the first row. A NULL among them is NaN.
    pub fn double_list(&self, position: usize) -> Result<Vec<f64>> {
        let lists = self.column(position, &ValueType::List(Box::new(ValueType::Double)))?;
        let numbers = Float64Array::from(lists.as_list::<i32>().value(0).to_data());
        Ok(numbers.iter().map(|number| number.unwrap_or(f64::NAN)).collect())
    }

    /// The argument's text in one row, without making a column of a constant.
    pub fn text_at(&self, position: usize, row: usize) -> Result<String> {
        let raw = self.raw(position)?;
        let text = self.converted(&raw.slice(row.min(raw.len() - 1), 1), &ValueType::Text)?;
        Ok(text.as_string_view().iter().next().flatten().unwrap_or("NULL").to_owned())
    }

    pub fn column(&self, position: usize, value_type: &ValueType) -> Result<ArrayRef> {
        let converted = self.converted(&self.raw(position)?, value_type)?;
        if converted.len() == self.rows {
            return Ok(converted);
        }
        ScalarValue::try_from_array(&converted, 0)?.to_array_of_size(self.rows)
    }

    fn converted(&self, array: &ArrayRef, value_type: &ValueType) -> Result<ArrayRef> {
        convert(array, value_type, &Spelling::in_zone(&self.zone_name)?, &self.zone_name)
            .map_err(|error| exec_datafusion_err!("{}: {}", self.name, error.message()))
    }

    pub fn timestamps(&self, instants_us: impl IntoIterator<Item = Option<i64>>) -> ArrayRef {
        Arc::new(TimestampMicrosecondArray::from_iter(instants_us).with_timezone(Arc::clone(&self.zone_name)))
    }
}

struct Bound {
    function: &'static Function,
    zone: Arc<str>,
    signature: Signature,
    documentation: Documentation,
}

impl std::fmt::Debug for Bound {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.function.syntax)
    }
}

impl PartialEq for Bound {
    fn eq(&self, other: &Self) -> bool {
        (self.function.syntax, &self.zone) == (other.function.syntax, &other.zone)
    }
}

impl Eq for Bound {}

impl Hash for Bound {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.function.syntax.hash(hasher);
    }
}

impl ScalarUDFImpl for Bound {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.documentation)
    }

    fn with_updated_config(&self, options: &ConfigOptions) -> Option<ScalarUDF> {
        Some(self.function.in_zone(session_zone(options)))
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let Takes(least, most) = self.function.takes;
        let is_numbered = self.function.purity == Purity::Counting && types.last() == Some(&DataType::UInt64);
        if !(least..=most + usize::from(is_numbered)).contains(&types.len()) {
            return plan_err!("wrong number of arguments: the function is {}", self.function.syntax);
        }
        Ok((self.function.returns)(types, &self.zone))
    }

    fn simplify(&self, mut arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        static NEXT_PLACE: AtomicU64 = AtomicU64::new(1);
        Ok(match (&self.function.purity, context.query_execution_start_time()) {
            (Purity::StartTime, Some(start)) => ExprSimplifyResult::Simplified(lit(ScalarValue::TimestampMicrosecond(
                Some(start.timestamp() * SECOND_US),
                Some(Arc::clone(&self.zone)),
            ))),
            (Purity::Counting, _) if arguments.len() == self.function.takes.1 => {
                arguments.push(lit(NEXT_PLACE.fetch_add(1, Ordering::Relaxed)));
                ExprSimplifyResult::Simplified(self.function.in_zone(&self.zone).call(arguments))
            }
            _ => ExprSimplifyResult::Original(arguments),
        })
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let is_constant = self.function.purity == Purity::Pure
            && arguments.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        let rows = if is_constant { 1 } else { arguments.number_rows };
        if rows == 0 {
            return Ok(ColumnarValue::Array(datafusion::arrow::array::new_empty_array(arguments.return_type())));
        }
        let result = (self.function.body)(&Call {
            name: self.function.name(),
            arguments,
            rows,
            zone_name: Arc::clone(&self.zone),
        })?;
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            ColumnarValue::Array(result)
        })
    }
}
