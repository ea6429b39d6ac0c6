//! The manifests with which AWS and Azure list the parts of a delivery.

use std::collections::BTreeSet;

use capsql_core::error::{At, Result, fail};
use futures::TryStreamExt;
use serde::Deserialize;

use crate::location::{ListedFile, Place, export_of};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    data_files: Vec<String>,
    blobs: Vec<Blob>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Blob {
    blob_name: String,
}

pub fn is_manifest(found: &ListedFile) -> bool {
    found.relative.to_lowercase().trim_end_matches(".json").ends_with("manifest")
}

/// A part's folder and name, which stay the same when a delivery is downloaded or unpacked.
fn part_of(path: &str) -> String {
    let mut names = path.rsplit(['/', '\\']);
    let stem = names.next().and_then(|name| name.split('.').next()).unwrap_or_default();
    format!("{}/{stem}", names.next().unwrap_or_default())
}

/// The parts that the manifests among some files list.
pub struct ListedParts(BTreeSet<String>);

impl ListedParts {
    /// It is an error if a delivery is there only in part.
    pub async fn of(files: &[ListedFile]) -> Result<Self> {
        let present: BTreeSet<String> = files.iter().map(|found| part_of(&found.shown)).collect();
        let mut listed = BTreeSet::new();
        for found in files.iter().filter(|found| is_manifest(found)) {
            let bytes = match &found.place {
                Place::Disk(path) => std::fs::read(path).at(&found.shown)?,
                Place::Bucket(object) => object.parts().try_collect::<Vec<_>>().await.at(&found.shown)?.concat(),
                Place::Web(_) => continue,
            };
            // Other tools write manifests of other shapes, which list nothing here.
            let Manifest { data_files, blobs } = serde_json::from_slice(&bytes).unwrap_or_default();
            let paths = data_files.into_iter().chain(blobs.into_iter().map(|blob| blob.blob_name));
            let (there, missing): (Vec<_>, Vec<_>) =
                paths.map(|path| part_of(&path)).partition(|part| present.contains(part));
            if let Some(part) = missing.first().filter(|_| !there.is_empty()) {
                fail!("{} lists {part}, which is missing. Download the whole delivery", found.shown);
            }
            listed.extend(there);
        }
        Ok(Self(listed))
    }

    /// Whether it is left over from an earlier delivery that had more parts.
    pub fn is_left_over(&self, found: &ListedFile) -> bool {
        let part = part_of(&found.shown);
        let export = export_of(&part);
        let mut siblings = self.0.range(export.to_owned()..).take_while(|listed| listed.starts_with(export));
        !self.0.contains(&part) && siblings.any(|listed| export_of(listed) == export)
    }
}
