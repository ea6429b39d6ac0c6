//! The scalar functions. Each is a [`Function`]: its docs, its types and a body over whole columns.

mod arrivals;
mod barriers;
mod binding;
mod dates;
mod defined;
mod dispatch;
mod job_runs;
mod json;
mod notices;
mod replay;
mod rows;
mod time;
mod units;

use capsql_kernels::Refusal;
use datafusion::common::config::ConfigOptions;
use datafusion::common::exec_datafusion_err;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::ScalarUDF;

pub use self::barriers::{opaque, pinned};
use self::binding::{Call, Function, Purity, Takes};
pub use self::defined::register_defined;
pub use self::notices::{is_guard, is_true};
pub use self::time::{conversion, converted_value};
use crate::values::session_zone;

pub fn all(options: &ConfigOptions) -> impl Iterator<Item = ScalarUDF> {
    functions().map(|function| function.in_zone(session_zone(options)))
}

/// The name, syntax and description of each function that is not private.
pub fn scalar_help() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let public = functions().filter(|function| !function.name().starts_with('_'));
    public.map(|function| (function.name(), function.syntax, function.description))
}

pub fn refused(refusal: Refusal) -> DataFusionError {
    exec_datafusion_err!("{refusal}")
}

fn functions() -> impl Iterator<Item = &'static Function> {
    [
        units::FUNCTIONS,
        time::FUNCTIONS,
        dates::FUNCTIONS,
        json::FUNCTIONS,
        notices::FUNCTIONS,
        job_runs::FUNCTIONS,
        replay::FUNCTIONS,
        dispatch::FUNCTIONS,
        dispatch::workers::FUNCTIONS,
        dispatch::executors::FUNCTIONS,
        arrivals::FUNCTIONS,
        barriers::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}
