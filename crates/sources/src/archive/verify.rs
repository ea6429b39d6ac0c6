//! `capsql verify`: reads a whole archive, names what is damaged, and repairs what it can.

use std::collections::BTreeSet;

use capsql_core::error::{At, Error, Result, fail};
use capsql_core::output::Rows;
use capsql_core::session::Work;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use super::merge::{Merge, read_files};
use super::{ARCHIVED_TABLES, Archive, DayFile, MANIFESTS};
use crate::options::StoreAuth;
use crate::stores::without_secrets;
use crate::tables::TemporarySession;

/// The file, its problem, and what a repair does about it.
type Fault = [String; 3];

fn fault(file: &str, problem: &str, repair: &str) -> Fault {
    [file, problem, repair].map(str::to_owned)
}

pub async fn verify(
    context: &SessionContext,
    location: &str,
    repairs: bool,
    auth: StoreAuth,
    work: &Work,
) -> Result<Rows> {
    let (session, mut faults) = (TemporarySession(context.state()), Vec::new());
    let examine = async {
        let mut archive = Archive::open(location, auth, session.0.runtime_env()).await?;
        if archive.manifests.is_empty() && archive.stored_files().next().is_none() {
            fail!("it is no archive. `capsql collect` makes one");
        }
        check_manifests(&archive, repairs, &mut faults).await?;
        let (intact, saved) = check_files(&archive, &session, work, &mut faults).await?;
        if repairs && !faults.is_empty() {
            Merge::new(&session, &mut archive, None, work).repair(intact, saved).await?;
        }
        Ok(())
    };
    examine.await.at(without_secrets(location))?;
    Rows::of_texts(["file", "problem", "repair"], faults)
}

async fn check_manifests(archive: &Archive, repairs: bool, faults: &mut Vec<Fault>) -> Result<()> {
    for name in archive.damaged_manifests() {
        let path = format!("{}/{name}", MANIFESTS[0]);
        faults.push(fault(&path, "it is damaged, and has no sound copy", "a new manifest replaces it"));
    }
    for (name, manifest) in archive.readable_manifests() {
        for folder in MANIFESTS.into_iter().filter(|_| manifest.has_checksum()) {
            if archive.read_manifest(folder, name).await?.is_err() {
                let path = format!("{folder}/{name}");
                faults.push(fault(&path, "it is missing or damaged", "it is written again from the other copy"));
                if repairs {
                    archive.put_manifest(name, manifest).await?;
                }
            }
        }
    }
    Ok(())
}

/// Returns the current files that are intact, and the other files whose rows can be saved.
async fn check_files(
    archive: &Archive,
    session: &TemporarySession,
    work: &Work,
    faults: &mut Vec<Fault>,
) -> Result<(BTreeSet<DayFile>, BTreeSet<DayFile>)> {
    let is_intact = async |file: &DayFile| {
        work.doing(format!("reading {}", file.path));
        let read = async {
            let rows = read_files(archive, file.table(), &BTreeSet::from([file.clone()]), session)?;
            Ok::<_, Error>(session.frame(rows).execute_stream().await?.try_for_each(async |_| Ok(())).await?)
        };
        read.await.is_ok()
    };
    let listed_once = || archive.manifests.values().flatten().flat_map(|manifest| &manifest.files);
    let (mut intact, mut saved, unclaimed) = (BTreeSet::new(), BTreeSet::new(), archive.unclaimed_files());
    for file in ARCHIVED_TABLES.into_iter().flat_map(|table| archive.files(table)) {
        if is_intact(&file).await {
            if unclaimed.contains(&file) {
                faults.push(fault(&file.path, "the manifest that lists it is lost", "its rows are merged in"));
                saved.insert(file);
            } else if archive.heads().iter().all(|head| head.files.contains(&file)) {
                intact.insert(file);
            } else {
                saved.insert(file);
            }
            continue;
        }
        // If the store does not answer, fail here, so that a good file is not reported as damaged.
        if let Some(meta) = archive.objects.get(&file.path) {
            archive.object(meta.clone()).parts().try_for_each(async |_| Ok(())).await?;
        }
        let mut repair = "it is dropped; collect its days again".to_owned();
        let earlier: BTreeSet<&DayFile> =
            listed_once().filter(|old| old.folder() == file.folder() && old.run() < file.run()).collect();
        for old in earlier.into_iter().rev() {
            if is_intact(old).await {
                repair = format!("the earlier {} takes its place; collect its days again", old.path);
                saved.insert(old.clone());
                break;
            }
        }
        let problem = if archive.objects.contains_key(&file.path) { "it is damaged" } else { "it is missing" };
        faults.push(fault(&file.path, problem, &repair));
    }
    Ok((intact, saved))
}
