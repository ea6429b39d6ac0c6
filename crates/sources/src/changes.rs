//! Tells whether the inputs' files have changed, without reading them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::UNIX_EPOCH;

use capsql_core::library::version_of;
use datafusion::execution::runtime_env::RuntimeEnv;

use super::location::{self, Place};
use crate::options::SourceOptions;

/// An input that can't be listed, such as a web server's file, is assumed to change this often.
const UNLISTED_LIFETIME_SECONDS: u64 = 300;

/// Hashes each file's name, size and time of change.
pub async fn fingerprint(options: &SourceOptions) -> u64 {
    let hasher = &mut DefaultHasher::new();
    let period = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / UNLISTED_LIFETIME_SECONDS;
    let runtime = RuntimeEnv::default();
    for input in options.sources.iter().chain(&options.tables) {
        let Ok(files) = location::list(&input.location, options.store_auth, &runtime).await else {
            period.hash(hasher);
            continue;
        };
        for file in files {
            file.shown.hash(hasher);
            match file.place {
                Place::Disk(path) => version_of(&path).hash(hasher),
                Place::Bucket(object) => (object.meta.size, object.meta.last_modified, object.meta.e_tag).hash(hasher),
                Place::Web(_) => period.hash(hasher),
            }
        }
    }
    hasher.finish()
}
