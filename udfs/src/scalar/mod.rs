//! The scalar functions. Each is a [`Function`]: its docs, its types and a body over whole columns.

mod arrivals;
mod calendar;
mod dates;
mod dispatch;
mod forecast;
mod job_runs;
mod json;
mod lineage;
mod names;
mod replay;
mod rows;
mod time;
mod units;
mod warehouses;

use capsql_kernels::Refusal;
use capsql_planner::{Call, Function, Purity, Takes, session_zone};
use datafusion::common::config::ConfigOptions;
use datafusion::common::exec_datafusion_err;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::ScalarUDF;

pub fn all(options: &ConfigOptions) -> impl Iterator<Item = ScalarUDF> {
    functions().map(|function| function.in_zone(session_zone(options)))
}

/// The name, syntax and description of each function that is not private.
pub fn scalar_help() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let public =
        functions().chain(capsql_planner::scalar_functions()).filter(|function| !function.name().starts_with('_'));
    public.map(|function| (function.name(), function.syntax, function.description))
}

pub fn everyday_names() -> Vec<&'static str> {
    calendar::FUNCTIONS.iter().map(Function::name).collect()
}

pub fn refused(refusal: Refusal) -> DataFusionError {
    exec_datafusion_err!("{refusal}")
}

fn functions() -> impl Iterator<Item = &'static Function> {
    [
        units::FUNCTIONS,
        time::FUNCTIONS,
        dates::FUNCTIONS,
        calendar::FUNCTIONS,
        json::FUNCTIONS,
        job_runs::FUNCTIONS,
        lineage::FUNCTIONS,
        replay::FUNCTIONS,
        dispatch::FUNCTIONS,
        dispatch::workers::FUNCTIONS,
        dispatch::executors::FUNCTIONS,
        arrivals::FUNCTIONS,
        forecast::FUNCTIONS,
        warehouses::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}
