//! The Star Schema Benchmark's tables and queries. The SQL files in `ssb/` make each row from a hash of its key.

use std::fs::File;
use std::path::Path;

use capsql_core::error::Result;
use capsql_core::output::parquet_properties;
use capsql_core::session::Work;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::prelude::{SessionConfig, SessionContext};
use tokio::runtime::Builder;

pub const TABLES: [&str; 5] = ["customer", "supplier", "part", "lineorder", "date"];
/// The SQL of each of [`TABLES`].
const GENERATORS: [&str; 5] = [
    include_str!("ssb/customer.sql"),
    include_str!("ssb/supplier.sql"),
    include_str!("ssb/part.sql"),
    include_str!("ssb/lineorder.sql"),
    include_str!("ssb/date.sql"),
];
/// With most seeds, query 3.4 has no rows at scale 0.01. With this one, every query has some.
const SEED: usize = 46;
/// The keys that one statement makes rows for. It bounds the memory, and does not change the rows.
const CHUNK_KEYS: u64 = 50_000;
/// From 1992 to 1998.
const DAYS: u64 = 2557;

/// The name and SQL of the 13 queries, from `q1_1` to `q4_3`.
pub fn queries() -> Vec<(&'static str, &'static str)> {
    let named = include_str!("ssb/queries.sql").split("-- ").filter_map(|query| query.split_once('\n'));
    named.map(|(name, sql)| (name.trim(), sql.trim())).collect()
}

/// Writes each table into the folder, as `NAME.parquet`.
pub fn generate(scale: f64, folder: &Path, work: &Work) -> Result<()> {
    let scaled = |rows: f64| (rows * scale).round() as u64;
    let (customers, suppliers, orders) = (scaled(30_000.0), scaled(2000.0), scaled(1_500_000.0));
    // The specification's formula gives no parts below scale 1.
    let parts = if scale < 1.0 { scaled(200_000.0) } else { 200_000 * (1 + scale.log2() as u64) };
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let context = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    for (place, keys) in [customers, suppliers, parts, orders, DAYS].into_iter().enumerate() {
        let template = GENERATORS[place]
            .replace("{companies}", include_str!("ssb/companies.sql"))
            .replace("{dice}", include_str!("ssb/dice.sql"))
            .replace("{seed}", &(SEED * 4 + place).to_string())
            .replace("{customers}", &customers.to_string())
            .replace("{suppliers}", &suppliers.to_string())
            .replace("{parts}", &parts.to_string());
        let path = folder.join(format!("{}.parquet", TABLES[place]));
        let mut writer: Option<ArrowWriter<File>> = None;
        for first in (1..=keys).step_by(CHUNK_KEYS as usize) {
            work.check()?;
            let last = keys.min(first + CHUNK_KEYS - 1);
            let sql = template.replace("{first}", &first.to_string()).replace("{last}", &last.to_string());
            let frame = runtime.block_on(context.sql(&sql))?;
            for batch in runtime.block_on(frame.collect())? {
                let mut open = match writer.take() {
                    Some(open) => open,
                    None => ArrowWriter::try_new(File::create(&path)?, batch.schema(), Some(parquet_properties()))?,
                };
                open.write(&batch)?;
                writer = Some(open);
            }
        }
        if let Some(writer) = writer {
            writer.close()?;
        }
    }
    Ok(())
}
