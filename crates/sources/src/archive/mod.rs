//! An archive: immutable Parquet files, a day of tasks each, and manifests that say which of them count.
//!
//! It takes no lock and needs no conditional write, which OSS lacks. A writer adds files and then one
//! manifest, under names of its own, and names the manifests that it built on. Those that none builds on
//! are the heads. After two writers at once there are two heads: a reader takes the files of both and
//! removes duplicates, and the next writer merges them.

mod cleanup;
mod collect;
mod manifest;
mod merge;
mod verify;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;

use capsql_core::error::{At, Result, fail, failure};
use capsql_core::output::disk_path;
use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

pub use self::collect::{collect, is_same_place};
use self::manifest::{DayFile, Manifest, Unreadable};
pub use self::merge::Days;
pub use self::verify::verify;
use super::files::{Checksum, DataFile, REPAIR_ADVICE};
use super::location::{ListedFile, Object, with_answer_timeout};
use super::stores::{Remote, connect, explain};
use crate::kind::{ARCHIVED_TABLES, standard_schema};
use crate::options::StoreAuth;

/// The folders of the manifests, and of their copies.
const MANIFESTS: [&str; 2] = ["_capsql_archive", "_capsql_archive_copy"];
const DAY_PREFIX: &str = "day=";
const NAME_TIME: &str = "%Y%m%dT%H%M%S%.6fZ";
/// Replaced files are kept this long, because other readers and writers may still be using them.
const GRACE_PERIOD: TimeDelta = TimeDelta::hours(24);
const REQUESTS_AT_ONCE: usize = 16;

pub fn is_archive(listed: &[ListedFile]) -> bool {
    listed.iter().any(|found| MANIFESTS.contains(&found.relative.split('/').next().unwrap_or_default()))
}

pub struct Archive {
    store: Arc<dyn ObjectStore>,
    url: ObjectStoreUrl,
    root: Path,
    /// The folder, if it is on this machine.
    disk: Option<PathBuf>,
    /// Sorted by name, which puts the oldest first. The value is None if the manifest can't be read.
    manifests: BTreeMap<String, Option<Manifest>>,
    /// The names of the manifests that had to be read from their copies.
    read_from_copies: Vec<String>,
    /// Every object in the archive, by path.
    objects: BTreeMap<String, ObjectMeta>,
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
        let (root, manifests, objects) = (root.map_err(|error| failure!("{error}"))?, BTreeMap::new(), BTreeMap::new());
        let mut archive = Self { store, url, root, disk, manifests, read_from_copies: Vec::new(), objects };
        archive.read().await?;
        // A writer may have finished during the first read, which would make its files look unclaimed.
        if !archive.unclaimed_files().is_empty() {
            archive.read().await?;
        }
        Ok(archive)
    }

    /// Whether no row can be in two of its files.
    pub fn is_free_of_duplicates(&self) -> bool {
        self.heads().len() <= 1 && self.unclaimed_files().is_empty()
    }

    /// The current files of a table.
    pub fn files(&self, table: &str) -> BTreeSet<DayFile> {
        let listed = self.heads().into_iter().flat_map(|head| head.files.iter().cloned());
        listed.chain(self.unclaimed_files()).filter(|file| file.table() == table).collect()
    }

    /// No file is read here, because their columns are already known.
    pub fn open_files(&self, files: &BTreeSet<DayFile>) -> Result<Vec<DataFile>> {
        files.iter().map(|file| self.open_file(file)).collect()
    }

    /// Fails if damage makes it impossible to tell which files are current.
    pub fn refuse_damage(&self) -> Result<()> {
        if let Some(name) = self.damaged_manifests().first() {
            fail!("the archive's manifest {name} is damaged. {REPAIR_ADVICE}");
        }
        // Older versions write no marker, so their unclaimed files may come from a killed run. Their rows are valid in
        // either case.
        match self.unclaimed_files().first().filter(|_| self.has_checksum()) {
            Some(file) => fail!("the archive's newest manifest is lost: none lists {}. {REPAIR_ADVICE}", file.path),
            None => Ok(()),
        }
    }

    fn has_checksum(&self) -> bool {
        self.manifests.values().flatten().any(Manifest::has_checksum)
    }

    /// Whether these are exactly the files of the last finished run, and its manifest is lost.
    fn is_lost_run(&self, files: &BTreeSet<DayFile>) -> bool {
        let runs: HashSet<&str> = files.iter().map(DayFile::run).collect();
        self.has_checksum() && runs.len() == 1 && *files == self.unclaimed_files().into_iter().collect()
    }

    /// Warnings about damage that was worked around while reading the archive.
    pub fn doubts(&self) -> Vec<String> {
        let copies = self
            .read_from_copies
            .iter()
            .map(|name| format!("the manifest {name} is lost or damaged, and its copy is read"));
        let unclaimed = self.unclaimed_files().into_iter().take(1);
        let unclaimed =
            unclaimed.map(|file| format!("files that no manifest lists, such as {}, are read too", file.path));
        copies.chain(unclaimed).map(|doubt| format!("{doubt}. Run `capsql verify ARCHIVE --repair`")).collect()
    }

    fn open_file(&self, file: &DayFile) -> Result<DataFile> {
        let Some(meta) = self.objects.get(&file.path).filter(|meta| meta.size == file.bytes) else {
            fail!("the archive's file {} is missing or changed. {REPAIR_ADVICE}", file.path)
        };
        let has_same_e_tag = file.e_tag.is_some() && file.e_tag == meta.e_tag;
        let schema = standard_schema(file.table(), "UTC");
        Ok(DataFile {
            bounds: file.bounds(),
            is_archived: true,
            checksum: file.checksum.as_deref().filter(|_| !has_same_e_tag).map(Checksum::expecting).map(Arc::new),
            ..DataFile::of_schema(self.object(meta.clone()), &file.path, &schema)
        })
    }

    fn object(&self, meta: ObjectMeta) -> Object {
        Object { url: self.url.clone(), store: Arc::clone(&self.store), meta }
    }

    /// The oldest comes first.
    fn readable_manifests(&self) -> impl DoubleEndedIterator<Item = (&String, &Manifest)> {
        self.manifests.iter().filter_map(|(name, manifest)| Some((name, manifest.as_ref()?)))
    }

    fn unreplaced(&self) -> Vec<(&String, &Option<Manifest>)> {
        let replaced: HashSet<&String> =
            self.manifests.values().flatten().flat_map(|manifest| &manifest.parents).collect();
        self.manifests.iter().filter(|(name, _)| !replaced.contains(name)).collect()
    }

    fn heads(&self) -> Vec<&Manifest> {
        self.unreplaced().into_iter().filter_map(|(_, manifest)| manifest.as_ref()).collect()
    }

    fn damaged_manifests(&self) -> Vec<&String> {
        self.unreplaced().into_iter().filter(|(_, manifest)| manifest.is_none()).map(|(name, _)| name).collect()
    }

    /// All the data files in the store, including those that are not current.
    fn stored_files(&self) -> impl Iterator<Item = DayFile> {
        self.objects.iter().filter_map(|(path, meta)| DayFile::at(path, meta.size))
    }

    /// The files whose manifest is lost: they are newer than every manifest, and their run has no marker.
    fn unclaimed_files(&self) -> Vec<DayFile> {
        let newest = self.readable_manifests().next_back().map_or("", |(name, _)| name);
        let is_listed = |file: &DayFile| {
            self.readable_manifests().any(|(_, manifest)| manifest.files.iter().any(|listed| listed.path == file.path))
        };
        let is_unclaimed = |file: &DayFile| {
            file.run() > newest && !self.objects.contains_key(&marker_path(file.run())) && !is_listed(file)
        };
        self.stored_files().filter(is_unclaimed).collect()
    }

    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(format!("{}/{path}", self.root)).map_err(|error| failure!("a manifest is damaged: {error}"))
    }

    async fn list(&self, prefix: &Path) -> Result<BTreeMap<String, ObjectMeta>> {
        let (mut objects, mut listed) = (self.store.list(Some(prefix)), BTreeMap::new());
        while let Some(meta) = with_answer_timeout(objects.try_next()).await?.map_err(explain)? {
            let path = meta.location.as_ref().strip_prefix(self.root.as_ref()).unwrap_or_default();
            listed.insert(path.trim_start_matches('/').to_owned(), meta);
        }
        Ok(listed)
    }

    /// Reads the manifests before it lists the files, because each manifest is written after its files.
    async fn read(&mut self) -> Result<()> {
        let mut names = BTreeSet::new();
        for folder in MANIFESTS {
            let listed = self.list(&self.key(folder)?).await?.into_values();
            let file_names = listed.filter_map(|meta| meta.location.filename().map(str::to_owned));
            names.extend(file_names.filter(|name| name.ends_with(".json")));
        }
        let read = async |name: String| {
            let first = self.read_manifest(MANIFESTS[0], &name).await?;
            let copy =
                if first.is_ok() { Err(Unreadable::Missing) } else { self.read_manifest(MANIFESTS[1], &name).await? };
            Ok::<_, capsql_core::error::Error>((name, first, copy))
        };
        let all: Vec<_> = stream::iter(names).map(read).buffered(REQUESTS_AT_ONCE).try_collect().await?;
        (self.manifests, self.read_from_copies) = Default::default();
        for (name, first, copy) in all {
            self.read_from_copies.extend(copy.is_ok().then(|| name.clone()));
            match (first, copy) {
                (Ok(manifest), _) | (_, Ok(manifest)) => self.manifests.insert(name, Some(manifest)),
                (Err(Unreadable::Newer(error)), _) | (_, Err(Unreadable::Newer(error))) => return Err(error).at(name),
                // Another writer has deleted it, which means that a later manifest replaces it.
                (Err(Unreadable::Missing), Err(Unreadable::Missing)) => None,
                _ => self.manifests.insert(name, None),
            };
        }
        self.objects = self.list(&self.root).await?;
        Ok(())
    }

    async fn read_manifest(&self, folder: &str, name: &str) -> Result<Result<Manifest, Unreadable>> {
        match self.store.get(&self.key(&format!("{folder}/{name}"))?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(Err(Unreadable::Missing)),
            found => Ok(Manifest::parse(&found.map_err(explain)?.bytes().await.map_err(explain)?)),
        }
    }
}

/// The marker file exists while a run writes, and stays if the run is killed.
fn marker_path(run: &str) -> String {
    format!("{}/{run}.running", MANIFESTS[0])
}

/// Makes a name that sorts by time and that no other writer will pick.
fn unique_name() -> String {
    format!("{}-{:016x}", Utc::now().format(NAME_TIME), RandomState::new().hash_one(std::process::id()))
}

/// Reads the time from a name. A file's modification time is unreliable, as a copy or a wrong clock changes it.
fn written_at(name: &str) -> Option<DateTime<Utc>> {
    Some(NaiveDateTime::parse_from_str(name.split_once('-')?.0, NAME_TIME).ok()?.and_utc())
}
