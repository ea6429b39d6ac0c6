//! The quota groups as a replay has them in each part of the day, so that they can be applied just so.

use std::sync::Arc;

use capsql_kernels::replay::{Policy, Supply};
use datafusion::arrow::array::ArrayRef;
use datafusion::error::Result;

use super::groups::{Groups, elastic_schedule};
use crate::scalar::Call;
use crate::scalar::rows::{Rows, doubles, integers, texts};

pub const COLUMNS: &str = "from_time TIME, plan_from_time TIME, quota VARCHAR, is_default BOOLEAN, min_cu DOUBLE, max_cu DOUBLE, elastic_cu DOUBLE";

/// A default group that has no CU is left out. The first period starts at midnight.
pub fn quota_periods(call: &Call) -> Result<Vec<ArrayRef>> {
    let given = Rows::of(&call.raw(0)?)?;
    let (from_cu, total_cu) = (given.double("from_cu")?.unwrap_or(0.0), given.double("total_cu")?.unwrap_or(0.0));
    let groups = Groups::new(&given.table("quotas")?, from_cu, Policy::Fifo, &call.statement())?;
    let elastic = elastic_schedule(&given.table("elastic")?)?;
    let supply = Supply { zone: Arc::new(call.zone()?), total_cu: from_cu, plans: groups.plans.clone(), elastic };
    let supply = supply.scaled_to(total_cu);
    let periods = supply.periods();
    let overnight = periods.last().filter(|_| periods[0].from_time_us > 0).map(|last| (0, last));

    let mut rows = Vec::new();
    for (from_time_us, period) in
        overnight.into_iter().chain(periods.iter().map(|period| (period.from_time_us, period)))
    {
        let listed = groups.names.iter().zip(period.routes).filter(|(_, place)| **place > 0);
        for (name, &place) in listed.chain([(&groups.names[0], &0)]) {
            let (quota, elastic_cu) = (&period.quotas[place as usize], period.elastic_cu[place as usize]);
            let max_cu = if quota.max_cu.is_finite() { quota.max_cu - elastic_cu } else { total_cu };
            if quota.min_cu > 0.0 || quota.max_cu.is_finite() {
                let times_us = [from_time_us, supply.plans[period.plan].from_time_us];
                rows.push((times_us, name.as_str(), place == 0, [quota.min_cu - elastic_cu, max_cu, elastic_cu]));
            }
        }
    }
    let times = [0, 1].map(|column| integers(rows.iter().map(|row| row.0[column] * 1000)));
    let names = [texts(rows.iter().map(|row| row.1)), integers(rows.iter().map(|row| i64::from(row.2)))];
    let amounts = [0, 1, 2].map(|column| doubles(rows.iter().map(|row| row.3[column])));
    Ok([&times[..], &names, &amounts].concat())
}
