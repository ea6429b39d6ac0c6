//! Makes the engine's own time types and functions agree that a time is an instant, shown in the session's zone.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::DataType as SqlType;

use crate::scalar::Wrapped;
use crate::values::ValueType;

/// The parts of a MaxCompute pattern, and their strftime spellings.
const PATTERN_PARTS: [(&str, &str); 8] = [
    ("yyyy", "%Y"),
    ("mm", "%m"),
    ("dd", "%d"),
    ("hh24", "%H"),
    ("hh", "%H"),
    ("mi", "%M"),
    ("ss", "%S"),
    ("ff3", "%3f"),
];

/// The engine's own TIMESTAMP has no zone, so a cast to it would move an instant by the zone's offset.
#[derive(Debug)]
pub struct Instants {
    pub zone: String,
}

impl TypePlanner for Instants {
    fn plan_type_field(&self, sql_type: &SqlType) -> Result<Option<FieldRef>> {
        let is_instant = matches!(sql_type, SqlType::Timestamp(..) | SqlType::Datetime(_));
        Ok(is_instant.then(|| Arc::new(Field::new("", ValueType::Timestamp.arrow(&self.zone), true))))
    }
}

pub fn correct_functions(context: &SessionContext, zone: &str) {
    let instant = ValueType::Timestamp.arrow(zone);
    for (name, inner) in context.state().scalar_functions() {
        if ["from_unixtime", "to_char", "to_unixtime"].contains(&name.as_str()) || name.starts_with("to_timestamp") {
            let seconds = DataType::Timestamp(TimeUnit::Second, Some(zone.into()));
            let mut corrected = Wrapped::new(inner, move |inner, call| invoke_corrected(inner, call, &seconds));
            corrected.unary_type = (name == "from_unixtime").then(|| instant.clone());
            context.register_udf(corrected.into());
        }
    }
}

/// Gives one of the engine's functions its arguments in the form that it reads correctly.
fn invoke_corrected(inner: &ScalarUDF, mut call: ScalarFunctionArgs, seconds: &DataType) -> Result<ColumnarValue> {
    let types: Vec<DataType> = call.args.iter().map(ColumnarValue::data_type).collect();
    match (inner.name(), types.as_slice()) {
        ("from_unixtime", [_]) => return call.args[0].cast_to(seconds, None)?.cast_to(call.return_type(), None),
        ("to_timestamp", [number]) if number.is_integer() => call.args[0] = call.args[0].cast_to(seconds, None)?,
        ("to_unixtime", [DataType::Date32 | DataType::Date64 | DataType::Timestamp(_, None)]) => {
            let wall = call.args[0].cast_to(&DataType::Timestamp(TimeUnit::Second, None), None)?;
            call.args[0] = wall.cast_to(seconds, None)?;
        }
        // A duration's pattern is the name of a style.
        ("to_char", [value, DataType::Utf8]) if !matches!(value, DataType::Duration(_)) => {
            call.args[1] = strftime_patterns(&call.args[1])?;
        }
        // From a column of texts it gives the right instants, but drops their zone.
        (name, [text, ..]) if name.starts_with("to_timestamp") && text.is_string() => {
            let promised = call.return_type().clone();
            return inner.inner().invoke_with_args(call)?.cast_to(&DataType::Int64, None)?.cast_to(&promised, None);
        }
        _ => {}
    }
    inner.invoke_with_args(call)
}

fn strftime_patterns(patterns: &ColumnarValue) -> Result<ColumnarValue> {
    Ok(match patterns {
        ColumnarValue::Scalar(ScalarValue::Utf8(Some(pattern))) => {
            ColumnarValue::Scalar(ScalarValue::Utf8(Some(strftime(pattern)?)))
        }
        ColumnarValue::Scalar(_) => patterns.clone(),
        ColumnarValue::Array(array) => {
            let translated = array.as_string::<i32>().iter().map(|pattern| pattern.map(strftime).transpose());
            ColumnarValue::Array(Arc::new(StringArray::from(translated.collect::<Result<Vec<Option<String>>>>()?)))
        }
    })
}

/// A pattern without a % is MaxCompute's. Letters that mean nothing there are refused rather than copied.
fn strftime(pattern: &str) -> Result<String> {
    if pattern.contains('%') {
        return Ok(pattern.to_owned());
    }
    let (mut translated, mut rest) = (String::new(), pattern);
    while let Some(next) = rest.chars().next() {
        let starts_with = |part: &str| rest.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part));
        let found = PATTERN_PARTS.into_iter().find(|(part, _)| starts_with(part));
        match found {
            Some(("mm", _)) if translated.trim_end_matches(':').ends_with("%H") => {
                return exec_err!("in to_char's pattern '{pattern}', mm is the month. Write mi for the minutes");
            }
            Some((part, spelling)) => {
                translated.push_str(spelling);
                rest = &rest[part.len()..];
            }
            None if next.is_ascii_alphabetic() && next != 'T' => {
                return exec_err!(
                    "to_char can't read the pattern '{pattern}'. Use yyyy, mm, dd, hh, mi, ss and ff3, or strftime's %Y-%m-%d"
                );
            }
            None => {
                translated.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    Ok(translated)
}
