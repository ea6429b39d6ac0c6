//! MaxCompute's units, and the sizing rule.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::{Call, Function, Purity, Takes};

const GB_PER_CU: f64 = 4.0;

pub static FUNCTIONS: &[Function] = &[
    Function {
        syntax: "cost_cpu_to_core_seconds(cost_cpu)",
        description: "Core-seconds from MaxCompute's cost_cpu, which counts 100 for each.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: |call| divided(call, 100.0),
    },
    Function {
        syntax: "cost_cpu_to_core_hours(cost_cpu)",
        description: "Core-hours from MaxCompute's cost_cpu.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: |call| divided(call, 360_000.0),
    },
    Function {
        syntax: "cost_mem_to_gb_hours(cost_mem)",
        description: "GB-hours from MaxCompute's cost_mem, which is in MB-seconds.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: |call| divided(call, 1024.0 * 3600.0),
    },
    Function {
        syntax: "cu_hours(core_hours, gb_hours)",
        description: "The larger of core-hours and GB-hours / 4, as a CU is 1 core and 4 GB. NULL only if both are.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: cu_hours,
    },
    Function {
        syntax: "required_cu(core_hours, window_hours [, factor])",
        description: "The CU that do the work within the window, rounded up, times a factor (2), rounded up again.",
        takes: Takes(2, 3),
        returns: |_, _| DataType::Int64,
        purity: Purity::Pure,
        body: required_cu,
    },
    Function {
        syntax: "round_up(x)",
        description: "The next whole number, forgiving floating-point dust: round_up(0.1 * 3 * 10) is 3.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Int64,
        purity: Purity::Pure,
        body: |call| {
            let rounded =
                call.doubles(0)?.iter().map(|value| value.map(round_up).transpose()).collect::<Result<Int64Array>>()?;
            Ok(Arc::new(rounded))
        },
    },
];

fn divided(call: &Call, divisor: f64) -> Result<ArrayRef> {
    Ok(Arc::new(call.doubles(0)?.unary::<_, Float64Type>(|value| value / divisor)))
}

fn cu_hours(call: &Call) -> Result<ArrayRef> {
    let (core_hours, gb_hours) = (call.doubles(0)?, call.doubles(1)?);
    let larger =
        |(cores, gb): (Option<f64>, Option<f64>)| cores.into_iter().chain(gb.map(|gb| gb / GB_PER_CU)).reduce(f64::max);
    Ok(Arc::new(core_hours.iter().zip(&gb_hours).map(larger).collect::<Float64Array>()))
}

fn required_cu(call: &Call) -> Result<ArrayRef> {
    let (core_hours, window_hours) = (call.doubles(0)?, call.doubles(1)?);
    let factors = if call.has(2) { call.doubles(2)? } else { Float64Array::from_value(2.0, call.rows()) };
    let rule = |((work, hours), factor): ((f64, f64), f64)| {
        if !(work >= 0.0 && hours > 0.0 && factor > 0.0) {
            return exec_err!(
                "required_cu({work}, {hours}, {factor}): core_hours must not be negative, and window_hours and factor must be above 0"
            );
        }
        round_up(round_up(work / hours)? as f64 * factor)
    };
    let rows = core_hours.iter().zip(&window_hours).zip(&factors);
    let required = rows.map(|((work, hours), factor)| work.zip(hours).zip(factor).map(rule).transpose());
    Ok(Arc::new(required.collect::<Result<Int64Array>>()?))
}

fn round_up(value: f64) -> Result<i64> {
    // A sum of a million doubles can be off by this much. The cap keeps large numbers exact.
    const RELATIVE_TOLERANCE: f64 = 1e-10;
    const MAX_TOLERANCE: f64 = 1e-4;
    if value.is_nan() || value.abs() >= i64::MAX as f64 {
        return exec_err!("{value} can't be rounded up to a whole number");
    }
    Ok((value - (value.abs() * RELATIVE_TOLERANCE).min(MAX_TOLERANCE)).ceil() as i64)
}
