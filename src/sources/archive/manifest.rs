//! The stored form of a manifest. Every version that was ever written must stay readable.

use std::collections::BTreeSet;

use capsql_kernels::calendar::DAY_US;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::error::{Result, fail, failure};
use crate::sources::pruning::Bounds;

/// Version 2 adds the columns from `platform` on. The files of version 1 lack them, and read as NULL there.
const FORMAT_VERSION: u64 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u64,
    /// The file names of the manifests that this one replaces.
    pub parents: Vec<String>,
    /// All the archive's files, not only the new ones.
    pub files: BTreeSet<DayFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DayFile {
    /// The UTC date on which its tasks ended, or began if they are still running.
    pub day: String,
    pub path: String,
    pub rows: u64,
    pub bytes: u64,
    /// A manifest may lack these two. They only spare a reader some files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_start_us: Option<i64>,
}

impl DayFile {
    pub fn bounds(&self) -> Vec<Bounds> {
        let day_us = self.day.parse::<NaiveDate>().ok().map(|day| i64::from(day.to_epoch_days()) * DAY_US);
        let most_us = day_us.map(|day_us| day_us + DAY_US - 1);
        vec![
            Bounds { column: "start_time", least_us: self.first_start_us, most_us, nulls: Some(0) },
            Bounds { column: "end_time", least_us: day_us, most_us, nulls: self.running },
        ]
    }
}

impl Manifest {
    pub fn new(parents: Vec<String>, files: BTreeSet<DayFile>) -> Self {
        Self { format_version: FORMAT_VERSION, parents, files }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u64,
        }
        let damaged = |error: serde_json::Error| {
            failure!("this manifest of the archive is damaged ({error}). Restore it from a copy")
        };
        let Versioned { format_version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if format_version > FORMAT_VERSION {
            fail!(
                "the archive has the newer format version {format_version}, and this capsql reads up to version {FORMAT_VERSION}. Upgrade capsql"
            );
        }
        serde_json::from_slice(bytes).map_err(damaged)
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string_pretty(self).map_err(|error| failure!("{error}"))
    }
}
