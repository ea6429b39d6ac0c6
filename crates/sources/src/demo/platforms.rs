//! Chooses a platform's demo. All but MaxCompute's are queries, whose help has the lines `demo: PLATFORM` and `export: KIND`.
//! A query gives the kind's raw columns, or for Spark the name and the text of each event log.

use std::collections::BTreeSet;

use capsql_core::error::{Result, fail};
use capsql_planner::{Library, did_you_mean};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::SessionContext;

use crate::tables::quoted;

pub const MAIN_DEMO: &str = "maxcompute";

/// Each export, with its kind.
pub async fn exports(
    platform: &str,
    context: &SessionContext,
    library: &Library,
) -> Result<Vec<(String, RecordBatch)>> {
    if platform == MAIN_DEMO {
        return Ok(super::warehouse()?.into_iter().map(|(kind, rows)| (kind.to_owned(), rows)).collect());
    }
    let (mut exports, mut platforms) = (Vec::new(), BTreeSet::from([MAIN_DEMO.to_owned()]));
    for entry in library.entries().iter().filter(|entry| entry.sql.contains("-- demo:")) {
        let help = &entry.definition()?.help;
        let Some((name, kind)) = help.field("demo").zip(help.field("export")) else { continue };
        platforms.insert(name.to_owned());
        if name == platform {
            let batches = context.sql(&format!("SELECT * FROM {}()", quoted(&entry.name))).await?.collect().await?;
            let rows = batches.first().map(|first| concat_batches(first.schema_ref(), &batches)).transpose()?;
            exports.extend(rows.map(|rows| (kind.to_owned(), rows)));
        }
    }
    if exports.is_empty() {
        let (hint, listed) = (did_you_mean(platform, &platforms), Vec::from_iter(platforms).join(", "));
        fail!("there is no demo {platform}.{hint} The demos are {listed}");
    }
    Ok(exports)
}
