//! From files to tables: a location is listed, each file is made readable as Parquet, a kind's SQL
//! maps it, and the standard table that it feeds is cleaned on first use.

mod archive;
mod audit;
mod changes;
mod demo;
mod files;
mod kind;
mod load;
mod location;
mod named_files;
mod options;
mod parquet_files;
mod pruning;
mod scan;
mod spark;
mod stores;
mod tables;

use std::any::Any;
use std::sync::Arc;

use capsql_core::error::{At, Result, fail};
use capsql_core::output::{InputName, warn};
use capsql_core::session::{FileRead, FileTable, Inputs, Work};
use capsql_planner::Library;
use capsql_udfs::standard_columns;
use datafusion::common::TableReference;
use datafusion::prelude::SessionContext;

pub use self::archive::{Days, collect, is_same_place, verify};
pub use self::demo::{DEMO_ZONE, MAIN_DEMO};
use self::files::{Loader, Staging, Wanted};
use self::kind::{ARCHIVED_TABLES, Kind};
pub use self::options::{Decimal, Input, Reading, SourceOptions, StoreAuth};
pub use self::stores::{connect as connect_store, explain as explain_store_error, is_bucket, without_secrets};
use self::tables::{Export, Source};
pub use self::tables::{ID_HASH, IsAmong, quoted};

/// The `source` of the demo's rows.
const DEMO_SOURCE: &str = "demo";

#[async_trait::async_trait(?Send)]
impl Inputs for SourceOptions {
    async fn register(
        &self,
        context: &SessionContext,
        library: &Library,
        work: &Work,
    ) -> Result<Box<dyn Any + Send + Sync>> {
        Ok(Box::new(register(context, library, self, work).await?))
    }

    async fn read(&self, context: &SessionContext, read: &FileRead, work: &Work) -> Result<FileTable> {
        named_files::read(self, context, read, work).await
    }

    async fn fingerprint(&self) -> u64 {
        changes::fingerprint(self).await
    }

    fn sources(&self) -> Vec<InputName> {
        names_of(&self.sources)
    }

    fn tables(&self) -> Vec<InputName> {
        names_of(&self.tables)
    }

    fn has_demo(&self) -> bool {
        self.demo.is_some()
    }
}

fn names_of(inputs: &[Input]) -> Vec<InputName> {
    inputs.iter().map(|input| InputName { name: input.name.clone(), location: input.location.clone() }).collect()
}

async fn register(
    context: &SessionContext,
    library: &Library,
    options: &SourceOptions,
    work: &Work,
) -> Result<Arc<Staging>> {
    context.register_udf(ID_HASH.clone());
    let loader = Loader { runtime: context.runtime_env(), options, staging: Arc::default(), work };
    let mut exports: Vec<Export> = Vec::new();
    let mut add = |kind: Kind, source: Source| match exports.iter_mut().find(|export| export.kind.name == kind.name) {
        Some(export) => export.sources.push(source),
        None => exports.push(Export::new(kind, source)),
    };
    let mut demo_logs = None;
    if let Some(platform) = &options.demo {
        for (kind, batch) in demo::exports(platform, context, library).await? {
            if kind == spark::KIND {
                demo_logs = Some(batch);
                continue;
            }
            let kind = Kind::find(library, &kind)?;
            let file = loader.in_memory(&format!("demo/{}", kind.name), &batch, &kind.wanted()).await?;
            let (label, zone) = (DEMO_SOURCE.to_owned(), DEMO_ZONE.to_owned());
            add(kind, Source { label, zone, files: vec![file], ..Source::default() });
        }
    }
    // A misspelt kind is reported before any time is spent on reading.
    let kinds = options.sources.iter().map(|input| Kind::find(library, &input.name)).collect::<Result<Vec<_>>>()?;
    let mut event_logs = spark::load(&loader, context, demo_logs.as_ref()).await?.into_iter();
    if let Some(source) = demo_logs.and_then(|_| event_logs.next()) {
        add(Kind::find(library, spark::KIND)?, source);
    }
    for (input, kind) in options.sources.iter().zip(kinds) {
        let mut input = input.clone();
        input.reading.zone = input.reading.zone.or(kind.zone.clone());
        input.reading.records = input.reading.records.or(kind.records.clone());
        let logged = if input.name == spark::KIND { event_logs.next() } else { None };
        let source = match logged {
            Some(source) => source,
            None => loader.load(&input, kind.wanted()).await?,
        };
        warn_if_cluster_cannot_read(&source, options);
        // An archive's other tables come with its tasks.
        let is_archive = kind.name == "tasks" && source.files.iter().any(|file| file.is_archived);
        add(kind, source);
        for table in ARCHIVED_TABLES.into_iter().skip(1).filter(|_| is_archive) {
            let (kind, input) = (Kind::find(library, table)?, Input { name: table.to_owned(), ..input.clone() });
            let is_given = options.sources.iter().any(|given| given.name == table && given.location == input.location);
            let source = loader.load(&input, kind.wanted()).await?;
            if !is_given && !source.files.is_empty() {
                add(kind, source);
            }
        }
    }

    let exports: Vec<Arc<Export>> = exports.into_iter().map(Arc::new).collect();
    tables::register(context, &exports, options)?;
    for (place, input) in options.tables.iter().enumerate() {
        let name = &input.name;
        if options.tables[..place].iter().any(|earlier| earlier.name == *name) {
            fail!("the table {name} is given twice. Give one folder or glob for all its files");
        }
        let feeds =
            |kind: &Kind| kind.fills(name) || (kind.name == spark::KIND && spark::TABLES.contains(&name.as_str()));
        if exports.iter().any(|export| feeds(&export.kind)) {
            let advice = if standard_columns(name).is_some() {
                format!("--source {name}=... adds to it")
            } else {
                "Choose another name".to_owned()
            };
            fail!("--table {name} would hide what a source feeds. {advice}");
        }
        let source = loader.load(input, Wanted::everything()).await?;
        warn_if_cluster_cannot_read(&source, options);
        audit::warn_of(&source.findings, &work.statement);
        let view = scan::view_of(&source.files.iter().collect::<Vec<_>>(), &options.zone).at(&source.label)?;
        context.deregister_table(TableReference::bare(name.as_str()))?;
        context.register_table(TableReference::bare(name.as_str()), Arc::new(view))?;
    }
    Ok(loader.staging)
}

fn warn_if_cluster_cannot_read(source: &Source, options: &SourceOptions) {
    if options.has_cluster && !source.files.iter().all(|file| is_bucket(&file.object.url)) {
        let advice = "A cluster reads only typed Parquet in a bucket, such as `capsql collect` writes";
        warn(&format!("{} is read on this machine. {advice}", source.label));
    }
}
