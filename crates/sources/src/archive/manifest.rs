//! The stored form of a manifest. Every version that was ever written must stay readable.

use std::collections::BTreeSet;

use capsql_core::error::{Error, Result, failure};
use capsql_kernels::calendar::DAY_US;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{ARCHIVED_TABLES, DAY_PREFIX, written_at};
use crate::pruning::Bounds;

/// Version 2 adds the columns from `platform` on. The files of version 1 lack them, and read as NULL there. Version 3 adds
/// checksums, a copy of each manifest, the other tables, and the columns from `queue_time` on. Version 4 adds the columns from
/// `billed_bytes` on.
const FORMAT_VERSION: u64 = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u64,
    /// The file names of the manifests that this one replaces.
    pub parents: Vec<String>,
    /// All the archive's files, not only the new ones.
    pub files: BTreeSet<DayFile>,
    /// The checksum of all the other fields.
    checksum: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DayFile {
    /// The UTC date on which its tasks ended, or began if they are still running. Empty for the one file of another table.
    pub day: String,
    pub path: String,
    pub rows: u64,
    pub bytes: u64,
    /// A manifest may lack these two fields. They only let a reader skip some files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_start_us: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// The bucket's ETag. While it stays the same, the file need not be hashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub e_tag: Option<String>,
}

impl DayFile {
    /// Describes a file from its path alone. None if capsql does not write such a path.
    pub fn at(path: &str, bytes: u64) -> Option<Self> {
        let (folder, name) =
            path.split_once('/').filter(|(_, name)| name.ends_with(".parquet") && !name.contains('/'))?;
        let day = folder.strip_prefix(DAY_PREFIX).or(ARCHIVED_TABLES[1..].contains(&folder).then_some(""))?;
        written_at(name)?;
        Some(Self { day: day.to_owned(), path: path.to_owned(), bytes, ..Self::default() })
    }

    pub fn folder(&self) -> &str {
        self.path.split_once('/').unwrap_or_default().0
    }

    pub fn table(&self) -> &str {
        if self.day.is_empty() { self.folder() } else { "tasks" }
    }

    /// The name of the run that wrote it.
    pub fn run(&self) -> &str {
        self.path.split_once('/').unwrap_or_default().1.trim_end_matches(".parquet")
    }

    pub fn bounds(&self) -> Vec<Bounds> {
        if self.day.is_empty() {
            return Vec::new();
        }
        let day_us = self.day.parse::<NaiveDate>().ok().map(|day| i64::from(day.to_epoch_days()) * DAY_US);
        let max_us = day_us.map(|day_us| day_us + DAY_US - 1);
        vec![
            Bounds { column: "start_time", min_us: self.first_start_us, max_us, nulls: Some(0) },
            Bounds { column: "end_time", min_us: day_us, max_us, nulls: self.running },
        ]
    }
}

pub enum Unreadable {
    Missing,
    Damaged,
    Newer(Error),
}

impl Manifest {
    pub fn new(parents: Vec<String>, files: BTreeSet<DayFile>) -> Self {
        let manifest = Self { format_version: FORMAT_VERSION, parents, files, checksum: None };
        Self { checksum: Some(manifest.own_checksum()), ..manifest }
    }

    /// True from version 3 on. Such a run also keeps a marker until it is done, and writes its manifest twice.
    pub fn has_checksum(&self) -> bool {
        self.checksum.is_some()
    }

    fn own_checksum(&self) -> String {
        let content = serde_json::to_vec(&(self.format_version, &self.parents, &self.files)).unwrap_or_default();
        format!("{:016x}", XxHash3_64::oneshot(&content))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u64,
        }
        let Versioned { format_version } = serde_json::from_slice(bytes).map_err(|_| Unreadable::Damaged)?;
        if format_version > FORMAT_VERSION {
            return Err(Unreadable::Newer(failure!(
                "the archive has the newer format version {format_version}, and this capsql reads up to version {FORMAT_VERSION}. Upgrade capsql"
            )));
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(|_| Unreadable::Damaged)?;
        let expected = (format_version >= 3).then(|| manifest.own_checksum());
        if manifest.checksum == expected { Ok(manifest) } else { Err(Unreadable::Damaged) }
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string_pretty(self).map_err(|error| failure!("{error}"))
    }
}
