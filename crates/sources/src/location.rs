//! Lists the files that a location names. The engine's own listing skips subfolders and files
//! without an extension, and takes a wrong path for an empty table.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use capsql_core::error::{Result, fail, failure};
use capsql_core::output::disk_path;
use capsql_planner::did_you_mean;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use globset::{GlobBuilder, GlobMatcher};
use object_store::local::LocalFileSystem;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use url::Url;
use walkdir::WalkDir;

use super::stores::{FIRST_ANSWER_TIMEOUT, Remote, connect, explain, web_url, without_secrets};
use crate::options::StoreAuth;

const MAX_FILES: usize = 1_000_000;
const PART_BYTES: u64 = 4 << 20;
const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

#[derive(Clone)]
pub struct ListedFile {
    /// The path to show in messages, without secrets.
    pub shown: String,
    /// The path under the folder or the glob's fixed part. It is empty if the file was named itself.
    pub relative: String,
    pub place: Place,
}

#[derive(Clone)]
pub enum Place {
    Disk(PathBuf),
    Bucket(Object),
    /// A web server's one file.
    Web(Url),
}

#[derive(Debug, Clone)]
pub struct Object {
    pub url: ObjectStoreUrl,
    pub store: Arc<dyn ObjectStore>,
    pub meta: ObjectMeta,
}

impl Object {
    pub async fn on_disk(path: &Path) -> Result<Self> {
        let key = object_store::path::Path::from_filesystem_path(path).map_err(|error| failure!("{error}"))?;
        let store = Arc::new(LocalFileSystem::new());
        Ok(Self { url: ObjectStoreUrl::local_filesystem(), meta: store.head(&key).await.map_err(explain)?, store })
    }

    /// Streams the object's bytes in order.
    pub fn parts(&self) -> BoxStream<'static, Result<Bytes>> {
        let (store, ObjectMeta { location, size, .. }) = (Arc::clone(&self.store), self.meta.clone());
        let read = move |start: u64| {
            let (store, location) = (Arc::clone(&store), location.clone());
            async move { store.get_range(&location, start..size.min(start + PART_BYTES)).await.map_err(explain) }
        };
        stream::iter((0..size).step_by(PART_BYTES as usize)).map(read).buffered(4).boxed()
    }
}

/// The path without its number, if the file is one part of an export: `part_0_0001.csv`, `bill-00002.csv.gz`.
pub fn export_of(shown: &str) -> &str {
    let name_start = shown.rfind(['/', '\\']).map_or(0, |slash| slash + 1);
    let stem = shown[name_start..].split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_number = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    let named = stem.match_indices("part").find(|(at, _)| is_number(stem[at + 4..].trim_start_matches(['-', '_'])));
    let digits_start = stem.trim_end_matches(|last: char| last.is_ascii_digit()).len();
    // A number that starts with two zeros is a part's number, not a date.
    let numbered = stem[digits_start..].starts_with("00").then_some(digits_start);
    named.map(|(at, _)| at).or(numbered).map_or(shown, |at| &shown[..name_start + at])
}

impl ListedFile {
    /// The columns that Hive-style folders such as `ds=20260302/` give. If a name repeats, the inner folder wins.
    pub fn partitions(&self) -> Vec<(String, Option<String>)> {
        let folders = self.shown.rsplit(['/', std::path::MAIN_SEPARATOR]).skip(1).filter(|folder| folder.contains('='));
        let pairs = folders.filter_map(|folder| {
            url::form_urlencoded::parse(folder.replace('+', "%2B").replace('&', "%26").as_bytes()).into_owned().next()
        });
        let mut columns: Vec<(String, Option<String>)> = Vec::new();
        for (name, value) in pairs {
            if !name.is_empty() && columns.iter().all(|(known, _)| !known.eq_ignore_ascii_case(&name)) {
                columns.push((name, Some(value).filter(|value| value != "__HIVE_DEFAULT_PARTITION__")));
            }
        }
        columns
    }
}

/// Lists the files in order of name. It is an error if there are none.
pub async fn list(location: &str, auth: StoreAuth, runtime: &RuntimeEnv) -> Result<Vec<ListedFile>> {
    if let Some(url) = web_url(location)? {
        return Ok(vec![ListedFile {
            shown: without_secrets(location),
            relative: String::new(),
            place: Place::Web(url),
        }]);
    }
    let mut found = match disk_path(location) {
        Some(path) => list_disk(&path)?,
        None => list_remote(location, connect(location, auth)?, runtime).await?,
    };
    if found.is_empty() {
        fail!("there are no files there. Check the location");
    }
    found.sort_by(|one, other| one.shown.cmp(&other.shown));
    Ok(found)
}

/// The glob that follows a location's fixed part. If it matches a folder, the whole folder is read.
struct Pattern {
    matcher: GlobMatcher,
    /// How many parts of a path it spans, unless `**` leaves that open.
    depth: Option<usize>,
}

impl Pattern {
    fn split(path: &str) -> Result<(&str, Option<Self>)> {
        let Some(first_sign) = path.find(GLOB_CHARACTERS) else { return Ok((path, None)) };
        let (fixed, glob) = path.split_at(path[..first_sign].rfind('/').map_or(0, |slash| slash + 1));
        let glob = glob.trim_end_matches('/');
        let built = GlobBuilder::new(glob)
            .literal_separator(true)
            .build()
            .map_err(|error| failure!("it is not a glob: {}", error.kind()))?;
        let depth = (!glob.contains("**")).then(|| glob.split('/').count());
        Ok((fixed, Some(Self { matcher: built.compile_matcher(), depth })))
    }

    fn takes(&self, relative: &Path) -> bool {
        relative.ancestors().any(|path| !path.as_os_str().is_empty() && self.matcher.is_match(path))
    }
}

fn list_disk(path: &Path) -> Result<Vec<ListedFile>> {
    let text = path.to_string_lossy();
    let (fixed, pattern) = if path.exists() { (text.as_ref(), None) } else { Pattern::split(&text)? };
    let root = Path::new(if fixed.is_empty() { "." } else { fixed });
    if !root.exists() {
        let folder = root.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let neighbours = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|item| item.file_name().to_string_lossy().into_owned());
        let hint = did_you_mean(&root.file_name().unwrap_or_default().to_string_lossy(), neighbours);
        fail!("there is no such file or folder.{hint} Check the path");
    }
    if !root.is_dir() {
        return Ok(vec![ListedFile {
            shown: text.into_owned(),
            relative: String::new(),
            place: Place::Disk(path.to_owned()),
        }]);
    }
    let under_root = |item: &walkdir::DirEntry| item.path().strip_prefix(root).unwrap_or(item.path()).to_owned();
    let is_in_reach = |item: &walkdir::DirEntry| {
        pattern.as_ref().is_none_or(|pattern| pattern.depth != Some(item.depth()) || pattern.takes(&under_root(item)))
    };
    let mut found = Vec::new();
    for item in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_in_reach) {
        let item = item.map_err(|error| match error.path().filter(|link| link.is_symlink() && !link.exists()) {
            Some(link) => failure!("{} is a link to nothing. Correct it or remove it", link.display()),
            None => failure!("{error}"),
        })?;
        let relative = under_root(&item);
        if item.file_type().is_file() && pattern.as_ref().is_none_or(|pattern| pattern.takes(&relative)) {
            let shown = Path::new(fixed).join(&relative).display().to_string();
            let relative = relative.to_string_lossy().replace('\\', "/");
            push(&mut found, ListedFile { shown, relative, place: Place::Disk(item.into_path()) })?;
        }
    }
    Ok(found)
}

async fn list_remote(
    location: &str,
    Remote { store, url, key }: Remote,
    runtime: &RuntimeEnv,
) -> Result<Vec<ListedFile>> {
    let shown = without_secrets(location);
    runtime.register_object_store(url.as_ref(), Arc::clone(&store));
    let place = |meta: ObjectMeta| Place::Bucket(Object { url: url.clone(), store: Arc::clone(&store), meta });
    let (fixed, pattern) = Pattern::split(&key)?;
    let prefix = object_store::path::Path::parse(fixed).map_err(|error| failure!("{error}"))?;
    if pattern.is_none() && !fixed.is_empty() && !fixed.ends_with('/') {
        match with_answer_timeout(store.head(&prefix)).await? {
            Err(object_store::Error::NotFound { .. }) => {}
            meta => {
                return Ok(vec![ListedFile { shown, relative: String::new(), place: place(meta.map_err(explain)?) }]);
            }
        }
    }
    let folder = shown.strip_suffix(&key[fixed.len()..]).unwrap_or(&shown).trim_end_matches('/');
    let (mut objects, mut found) = (store.list(Some(&prefix)), Vec::new());
    while let Some(meta) = with_answer_timeout(objects.try_next()).await?.map_err(explain)? {
        let relative =
            meta.location.as_ref().strip_prefix(prefix.as_ref()).unwrap_or_default().trim_start_matches('/').to_owned();
        // A console's "create folder" leaves an empty object of the folder's name.
        if !relative.is_empty() && pattern.as_ref().is_none_or(|pattern| pattern.takes(Path::new(&relative))) {
            push(&mut found, ListedFile { shown: format!("{folder}/{relative}"), relative, place: place(meta) })?;
        }
    }
    Ok(found)
}

pub async fn with_answer_timeout<T>(request: impl Future<Output = T>) -> Result<T> {
    let silent =
        |_| failure!("no answer came in {} s. Check the endpoint and the network", FIRST_ANSWER_TIMEOUT.as_secs());
    tokio::time::timeout(FIRST_ANSWER_TIMEOUT, request).await.map_err(silent)
}

fn push(found: &mut Vec<ListedFile>, file: ListedFile) -> Result<()> {
    if found.len() == MAX_FILES {
        fail!("it holds over {MAX_FILES} files. Narrow it with a glob");
    }
    found.push(file);
    Ok(())
}
