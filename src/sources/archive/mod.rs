//! An archive of tasks: immutable Parquet files, a day each, and manifests that say which of them count.
//!
//! It takes no lock and needs no conditional write, which OSS lacks. A writer adds files and then one
//! manifest, under names of its own, and names the manifests that it built on. Those that none builds on
//! are the heads. After two writers at once there are two heads: a reader takes the files of both and
//! removes duplicates, and the next writer merges them.

mod collect;
mod manifest;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;

use capsql_udfs::internal::{schema_of, standard_columns};
use chrono::{TimeDelta, Utc};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

pub use self::collect::collect;
use self::manifest::{DayFile, Manifest};
use super::files::DataFile;
use super::location::{Found, Object, disk_path, promptly};
use super::stores::{Remote, connect, explain};
use crate::error::{At, Result, fail, failure};
use crate::settings::StoreAuth;

const MANIFESTS: &str = "_capsql_archive";
const DAY_PREFIX: &str = "day=";
/// What a manifest replaces is kept this long, for the readers and writers that are still using it.
const GRACE: TimeDelta = TimeDelta::hours(24);
const REQUESTS_AT_ONCE: usize = 16;

pub fn is_archive(listed: &[Found]) -> bool {
    listed.iter().any(|found| found.relative.split('/').next() == Some(MANIFESTS))
}

pub struct Archive {
    store: Arc<dyn ObjectStore>,
    url: ObjectStoreUrl,
    root: Path,
    /// The folder, if it is on this machine.
    disk: Option<PathBuf>,
    /// Oldest first.
    manifests: Vec<(ObjectMeta, Manifest)>,
}

impl Archive {
    pub async fn open(location: &str, auth: StoreAuth, runtime: &RuntimeEnv) -> Result<Self> {
        let disk = disk_path(location).map(std::fs::canonicalize).transpose()?;
        let (store, url, root): (Arc<dyn ObjectStore>, _, _) = match &disk {
            Some(folder) => {
                (Arc::new(LocalFileSystem::new()), ObjectStoreUrl::local_filesystem(), Path::from_absolute_path(folder))
            }
            None if location.starts_with("http") => {
                fail!("an archive lies in a folder or a bucket, not on a web server")
            }
            None => {
                let Remote { store, url, key } = connect(location, auth)?;
                runtime.register_object_store(url.as_ref(), Arc::clone(&store));
                (store, url, Path::parse(key))
            }
        };
        let mut archive =
            Self { store, url, root: root.map_err(|error| failure!("{error}"))?, disk, manifests: Vec::new() };
        archive.read_manifests().await?;
        Ok(archive)
    }

    /// Whether no task can be in two of its files.
    pub fn is_free_of_duplicates(&self) -> bool {
        self.heads().len() <= 1
    }

    /// It reads none of them, as their columns are known.
    pub async fn open_files(&self, files: &BTreeSet<DayFile>) -> Result<Vec<DataFile>> {
        let listed = self.list(&self.root).await?.into_iter().map(|meta| (meta.location.clone(), meta));
        let listed: HashMap<Path, ObjectMeta> = listed.collect();
        let schema = schema_of(&standard_columns("tasks").unwrap_or_default(), "UTC");
        let open = |file: &DayFile| {
            let Some(meta) = listed.get(&self.key(&file.path)?).filter(|meta| meta.size == file.bytes) else {
                fail!("the archive's file {} is missing or changed. Restore it from a copy", file.path)
            };
            let object = Object { url: self.url.clone(), store: Arc::clone(&self.store), meta: meta.clone() };
            Ok(DataFile { bounds: file.bounds(), ..DataFile::of_schema(object, &file.path, &schema) })
        };
        files.iter().map(open).collect()
    }

    fn heads(&self) -> Vec<(&str, &Manifest)> {
        let built_on: HashSet<&str> =
            self.manifests.iter().flat_map(|(_, manifest)| &manifest.parents).map(String::as_str).collect();
        let named =
            self.manifests.iter().map(|(meta, manifest)| (meta.location.filename().unwrap_or_default(), manifest));
        named.filter(|(name, _)| !built_on.contains(name)).collect()
    }

    /// Every file that counts.
    pub fn files(&self) -> BTreeSet<DayFile> {
        self.heads().into_iter().flat_map(|(_, head)| head.files.iter().cloned()).collect()
    }

    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(format!("{}/{path}", self.root)).map_err(|error| failure!("a manifest is damaged: {error}"))
    }

    async fn list(&self, prefix: &Path) -> Result<Vec<ObjectMeta>> {
        let (mut objects, mut listed) = (self.store.list(Some(prefix)), Vec::new());
        while let Some(meta) = promptly(objects.try_next()).await?.map_err(explain)? {
            listed.push(meta);
        }
        Ok(listed)
    }

    async fn read_manifests(&mut self) -> Result<()> {
        let mut listed = self.list(&self.key(MANIFESTS)?).await?;
        listed.retain(|meta| meta.location.extension() == Some("json"));
        listed.sort_by(|one, other| one.location.cmp(&other.location));
        let read = async |meta: ObjectMeta| match self.store.get(&meta.location).await {
            // Another writer has tidied it away, so a later one replaces it.
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => {
                let bytes = found.map_err(explain)?.bytes().await.map_err(explain)?;
                Manifest::parse(&bytes)
                    .at(meta.location.filename().unwrap_or_default())
                    .map(|manifest| Some((meta, manifest)))
            }
        };
        let manifests: Vec<_> = stream::iter(listed).map(read).buffered(REQUESTS_AT_ONCE).try_collect().await?;
        self.manifests = manifests.into_iter().flatten().collect();
        Ok(())
    }

    /// An empty manifest comes before any file, so that no reader takes a half-written archive for a plain folder.
    async fn create_if_new(&mut self) -> Result<()> {
        if !self.manifests.is_empty() {
            return Ok(());
        }
        let is_visible = |meta: &ObjectMeta| {
            meta.location != self.root && !meta.location.filename().unwrap_or_default().starts_with('.')
        };
        let has_files = self.list(&self.root).await?.iter().any(is_visible);
        // They may be those of a writer that began a moment ago.
        self.read_manifests().await?;
        match (self.manifests.is_empty(), has_files) {
            (false, _) => Ok(()),
            (true, true) => fail!("it holds other files, and is no archive. Give a new or empty folder"),
            (true, false) => self.commit(BTreeSet::new()).await,
        }
    }

    /// The one step that changes what readers see.
    async fn commit(&mut self, files: BTreeSet<DayFile>) -> Result<()> {
        let manifest = Manifest::new(self.heads().into_iter().map(|(name, _)| name.to_owned()).collect(), files);
        let path = format!("{MANIFESTS}/{}.json", unique_name());
        match &self.disk {
            Some(folder) => {
                std::fs::create_dir_all(folder.join(MANIFESTS))?;
                crate::output::write_whole(&folder.join(path), &manifest.to_json()?)?;
            }
            None => drop(self.store.put(&self.key(&path)?, manifest.to_json()?.into()).await.map_err(explain)?),
        }
        self.read_manifests().await
    }

    /// Deletes what was replaced, or left by a killed writer, over a day ago by the store's own clock.
    async fn tidy(&self) -> Result<()> {
        let Some(now) = self.manifests.iter().map(|(meta, _)| meta.last_modified).max() else { return Ok(()) };
        let is_old = |meta: &ObjectMeta| now - meta.last_modified > GRACE;
        let replaced_long_ago: HashSet<&String> = self
            .manifests
            .iter()
            .filter(|(meta, _)| is_old(meta))
            .flat_map(|(_, manifest)| &manifest.parents)
            .collect();
        let (expired, kept): (Vec<_>, Vec<_>) = self.manifests.iter().partition(|(meta, _)| {
            replaced_long_ago.contains(&meta.location.filename().unwrap_or_default().to_owned())
        });
        let in_use = kept
            .iter()
            .flat_map(|(_, manifest)| &manifest.files)
            .map(|file| self.key(&file.path))
            .collect::<Result<HashSet<Path>>>()?;
        let is_ours = |meta: &ObjectMeta| {
            let folder = meta.location.prefix_match(&self.root).and_then(|mut parts| parts.next());
            folder.is_some_and(|folder| folder.as_ref().starts_with(DAY_PREFIX))
                && meta.location.extension() == Some("parquet")
        };
        let unused = self
            .list(&self.root)
            .await?
            .into_iter()
            .filter(|meta| is_ours(meta) && is_old(meta) && !in_use.contains(&meta.location));
        // Oldest first, and files last, so that a kill leaves no manifest that passes for a head.
        for meta in expired.into_iter().map(|(meta, _)| meta.clone()).chain(unused) {
            match self.store.delete(&meta.location).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(())
    }
}

/// It sorts by time, and no other writer picks it.
fn unique_name() -> String {
    format!("{}-{:016x}", Utc::now().format("%Y%m%dT%H%M%S%.6fZ"), RandomState::new().hash_one(std::process::id()))
}
