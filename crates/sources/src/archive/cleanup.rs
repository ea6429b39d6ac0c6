//! Deletes the files that were replaced, or left by a killed run, more than a day ago.

use std::collections::{BTreeSet, HashSet};

use capsql_core::error::Result;
use chrono::Utc;

use super::{Archive, DayFile, GRACE_PERIOD, MANIFESTS, marker_path, written_at};

impl Archive {
    /// A file is deleted only if a manifest or a marker accounts for it, and the files that replace it are intact.
    pub(super) async fn clean_up(&self, finished_run: &str) -> Result<()> {
        self.delete(&marker_path(finished_run)).await?;
        let is_old = |name: &str| written_at(name).is_some_and(|written| Utc::now() - written > GRACE_PERIOD);
        let expired: BTreeSet<&String> = self
            .readable_manifests()
            .filter(|(name, _)| is_old(name))
            .flat_map(|(_, manifest)| &manifest.parents)
            .collect();
        let files_of = |are_expired: bool| {
            let manifests = self.readable_manifests().filter(|(name, _)| expired.contains(name) == are_expired);
            manifests.flat_map(|(_, manifest)| manifest.files.iter().cloned()).collect::<BTreeSet<DayFile>>()
        };
        let (kept, killed) = (files_of(false), |run: &str| is_old(run) && self.objects.contains_key(&marker_path(run)));
        let kept_paths: HashSet<&String> = kept.iter().map(|file| &file.path).collect();
        let unused = files_of(true).into_iter().chain(self.stored_files().filter(|file| killed(file.run())));
        // Data files are deleted first, so that an interruption leaves none without its manifest or marker.
        for file in unused.filter(|file| !kept_paths.contains(&file.path) && self.objects.contains_key(&file.path)) {
            for replacement in self.files(file.table()).iter().filter(|replacement| replacement.day == file.day) {
                self.open_file(replacement)?.verify().await?;
            }
            // A damaged file was dropped by a repair, and may hold rows that no other has.
            if async { self.open_file(&file)?.verify().await }.await.is_ok() {
                self.delete(&file.path).await?;
            }
        }
        let marks = self.objects.keys().filter(|path| {
            path.strip_suffix(".running").and_then(|path| path.split_once('/')).is_some_and(|(_, run)| killed(run))
        });
        let manifests = expired.iter().flat_map(|name| MANIFESTS.map(|folder| format!("{folder}/{name}")));
        for path in marks.cloned().chain(manifests.filter(|path| self.objects.contains_key(path))) {
            self.delete(&path).await?;
        }
        Ok(())
    }
}
