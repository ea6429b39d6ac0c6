//! The files that engines load. They are made before any clock starts.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use capsql_core::error::{At, Result};
use capsql_core::output::parquet_properties;
use capsql_core::session::Work;
use datafusion::arrow::array::RecordBatchReader;
use datafusion::arrow::csv::WriterBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use tempfile::TempDir;

use super::plan::{Origin, Plan, Source};
use super::tables::{CSV_NULL, Table, read};
use super::{ssb, tpch};

pub struct Tables {
    by_origin: BTreeMap<Origin, Table>,
    folder: TempDir,
}

impl Tables {
    pub fn prepare(plan: &Plan, work: &Work) -> Result<Self> {
        let folder = TempDir::with_prefix("capsql-bench-").at("no temporary folder can be made (set TMPDIR)")?;
        let mut tables = Self { by_origin: BTreeMap::new(), folder };
        let origins: Vec<&Origin> = plan.engines.iter().flat_map(|engine| plan.origins_of(engine)).collect();
        let loads = |source: Source| origins.iter().any(|origin| origin.source == source);
        let needs_tpch = loads(Source::Tpch) || plan.mentions("{tpch}");
        if let Some(scale) = plan.scales.tpch.filter(|_| needs_tpch) {
            tables.generate(scale, work).at("TPC-H's files (see TMPDIR)")?;
        }
        if let Some(scale) = plan.scales.ssb.filter(|_| loads(Source::Ssb)) {
            work.doing("generating the Star Schema Benchmark".to_owned());
            std::fs::create_dir(tables.ssb_folder())?;
            ssb::generate(scale, &tables.ssb_folder(), work).at("the Star Schema Benchmark's files (see TMPDIR)")?;
        }
        for engine in &plan.engines {
            for origin in plan.origins_of(engine) {
                tables.add(origin, engine.loads_with("{csv}"), work).at(format_args!("the table {}", origin.table))?;
            }
        }
        Ok(tables)
    }

    pub fn get(&self, origin: &Origin) -> &Table {
        &self.by_origin[origin]
    }

    pub fn tpch_folder(&self) -> PathBuf {
        self.folder.path().join("tpch")
    }

    fn ssb_folder(&self) -> PathBuf {
        self.folder.path().join("ssb")
    }

    fn generate(&self, scale: f64, work: &Work) -> Result<()> {
        work.doing("generating TPC-H".to_owned());
        std::fs::create_dir(self.tpch_folder())?;
        for (name, batches) in tpch::TABLES.into_iter().zip(tpch::tables(scale)) {
            let file = File::create(self.tpch_folder().join(format!("{name}.parquet")))?;
            let mut writer = ArrowWriter::try_new(file, batches.schema(), Some(parquet_properties()))?;
            for batch in batches {
                work.check()?;
                writer.write(&batch?)?;
            }
            writer.close()?;
        }
        Ok(())
    }

    fn add(&mut self, origin: &Origin, needs_csv: bool, work: &Work) -> Result<()> {
        let name = origin.table.clone();
        let parquet = match &origin.source {
            Source::Parquet(path) => path.clone(),
            Source::Tpch => self.tpch_folder().join(format!("{name}.parquet")),
            Source::Ssb => self.ssb_folder().join(format!("{name}.parquet")),
        };
        let csv = self.folder.path().join(format!("{}_{name}.csv", self.by_origin.len()));
        let batches = read(&parquet)?;
        let table =
            self.by_origin.entry(origin.clone()).or_insert(Table { name, parquet, csv, schema: batches.schema() });
        if needs_csv && !table.csv.exists() {
            work.doing(format!("writing {} as CSV", table.name));
            let file = BufWriter::new(File::create(&table.csv)?);
            let mut writer = WriterBuilder::new().with_null(CSV_NULL.to_owned()).build(file);
            for batch in batches {
                work.check()?;
                writer.write(&batch?)?;
            }
            writer.into_inner().flush()?;
        }
        Ok(())
    }
}
