//! The validated settings of one run, from the flags and `capsql.toml`, and the part of them that each crate takes.

use std::path::PathBuf;
use std::sync::Arc;

use capsql_cluster::{Address, Client, NodeOptions};
use capsql_core::error::{Result, failure};
use capsql_core::library::LibraryOptions;
use capsql_core::output::{Format, OutputOptions};
use capsql_core::session::{Engine, Extension, Session, SessionOptions};
use capsql_report::Language;
use capsql_sources::SourceOptions;
use chrono::{DateTime, Utc};
use include_dir::{Dir, include_dir};

use crate::default_args::DefaultArgsCheck;

pub static BUILT_IN_QUERIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/queries");

#[derive(Debug, Clone)]
pub struct Settings {
    /// Also holds the time zone and the thread count of the whole run.
    pub inputs: SourceOptions,
    pub library: LibraryOptions,
    pub format: Format,
    pub output_file: Option<PathBuf>,
    pub raw: bool,
    /// Of reports.
    pub language: Language,
    /// The time that `now()` returns, if `--as-of` fixes it.
    pub as_of: Option<DateTime<Utc>>,
    pub memory_limit_bytes: Option<usize>,
    /// The address of the cluster's scheduler.
    pub cluster: Option<Address>,
    /// The keys and values of `--arg`.
    pub args: Vec<(String, String)>,
}

impl Settings {
    pub fn engine(&self) -> Result<Engine> {
        Engine::new(self.inputs.threads)
    }

    pub fn open_session(&self, engine: &Engine) -> Result<Session> {
        engine.run(async |work| Session::open(self.session(), work).await)
    }

    pub fn output(&self) -> OutputOptions {
        let (file, zone) = (self.output_file.clone(), self.inputs.zone.clone());
        OutputOptions { format: self.format, file, zone, raw: self.raw }
    }

    pub fn session(&self) -> SessionOptions {
        let mut extensions: Vec<Arc<dyn Extension>> = Vec::new();
        if let Some(scheduler) = self.cluster.clone() {
            extensions.push(Arc::new(Client { scheduler, built_in_queries: &BUILT_IN_QUERIES }));
        }
        extensions.push(Arc::new(DefaultArgsCheck(self.library.clone())));
        SessionOptions {
            zone: self.inputs.zone.clone(),
            as_of: self.as_of,
            threads: self.inputs.threads,
            memory_limit_bytes: self.memory_limit_bytes,
            raw: self.raw,
            args: self.args.clone(),
            library: self.library.clone(),
            extensions,
            inputs: Arc::new(self.inputs.clone()),
        }
    }

    pub fn node(&self) -> NodeOptions {
        NodeOptions {
            scheduler: self.cluster.clone(),
            built_in_queries: &BUILT_IN_QUERIES,
            store_auth: self.inputs.store_auth,
            threads: self.inputs.threads,
            memory_limit_bytes: self.memory_limit_bytes,
        }
    }
}

pub fn key_and_value(text: &str) -> Result<(String, String)> {
    let (key, value) =
        text.split_once('=').ok_or_else(|| failure!("the argument {text} has no value: write {text}=VALUE"))?;
    Ok((key.trim().to_lowercase().replace('-', "_"), value.to_owned()))
}
