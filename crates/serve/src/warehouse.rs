//! The session that all clients read. It is made again when a source or a saved query changes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use capsql_core::error::{Error, Result};
use capsql_core::library;
use capsql_core::output::{report, warn};
use capsql_core::session::{RepeatedWarnings, Session, SessionOptions, Work};
use tokio::runtime::Handle;

use super::refusal::Outcome;
use super::sizes::count_large_values;

/// If listing the files takes longer than this, it is not repeated for every statement. Its result is then kept for
/// `LISTING_LIFETIMES` times as long as it took.
const QUICK_LISTING: Duration = Duration::from_millis(50);
const LISTING_LIFETIMES: u32 = 10;
/// A failed reload is tried again after this time, because the cause may have been the network.
const RETRY_TIME: Duration = Duration::from_secs(10);

pub struct Warehouse {
    pub engine: Handle,
    pub options: SessionOptions,
    watch: Mutex<Watch>,
}

#[derive(Clone)]
pub struct Snapshot {
    /// Nothing in it changes: each statement works on a copy of its state.
    pub session: Arc<Session>,
    /// The warnings from reading the files.
    pub warnings: Arc<Vec<String>>,
    /// Why the files can't be read as they are now. The session is then out of date, and must give no data.
    pub fault: Option<Error>,
}

struct Watch {
    snapshot: Snapshot,
    fingerprint: u64,
    opened: Instant,
    next_listing: Instant,
}

impl Warehouse {
    pub async fn open(options: SessionOptions, work: &Work) -> Result<Self> {
        let fingerprint = fingerprint(&options).await;
        let snapshot = Snapshot::open(&options, work).await?;
        let watch = Watch { snapshot, fingerprint, opened: Instant::now(), next_listing: Instant::now() };
        Ok(Self { engine: Handle::current(), options, watch: Mutex::new(watch) })
    }

    /// Waits for changed files to be read. That goes on for the next client if this one gives up.
    pub async fn snapshot(self: Arc<Self>) -> Outcome<Snapshot> {
        Ok(tokio::task::spawn_blocking(move || self.refresh()).await?)
    }

    fn refresh(&self) -> Snapshot {
        let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        let started = Instant::now();
        if started < watch.next_listing {
            return watch.snapshot.clone();
        }
        // Taken first, so that a file that changes while it is read is read again.
        let fingerprint = self.engine.block_on(fingerprint(&self.options));
        if started.elapsed() > QUICK_LISTING {
            watch.next_listing = started + started.elapsed() * LISTING_LIFETIMES;
        }
        let is_due_a_retry = watch.snapshot.fault.is_some() && watch.opened.elapsed() > RETRY_TIME;
        if fingerprint != watch.fingerprint || is_due_a_retry {
            match self.engine.block_on(Snapshot::open(&self.options, &Work::unwatched())) {
                Ok(snapshot) => watch.snapshot = snapshot,
                Err(error) => {
                    report(&error);
                    watch.snapshot.fault = Some(error);
                }
            }
            (watch.fingerprint, watch.opened) = (fingerprint, Instant::now());
        }
        watch.snapshot.clone()
    }
}

impl Snapshot {
    async fn open(options: &SessionOptions, work: &Work) -> Result<Self> {
        let session = Session::open(options.clone(), work).await?;
        session.context.state_ref().write().config_mut().set_extension(Arc::new(RepeatedWarnings));
        count_large_values(&session.context);
        let warnings = work.statement.warnings().take();
        work.hide_progress();
        warnings.iter().for_each(|warning| warn(warning));
        Ok(Self { session: Arc::new(session), warnings: Arc::new(warnings), fault: None })
    }
}

async fn fingerprint(options: &SessionOptions) -> u64 {
    let mut hasher = DefaultHasher::new();
    options.inputs.fingerprint().await.hash(&mut hasher);
    for folder in options.library.folders() {
        for path in library::files_in(folder, "sql").unwrap_or_default() {
            (library::version_of(&path), path).hash(&mut hasher);
        }
    }
    hasher.finish()
}
