//! The buckets that a node's plans name. No key travels with a plan: each executor uses its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use capsql_core::output::report;
use capsql_sources::{StoreAuth, connect_store};
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use object_store::ObjectStore;
use object_store::memory::InMemory;
use url::Url;

/// With `auth`, it connects to each bucket when a plan first names it. Without, every bucket looks empty, which is
/// enough to decode a plan. It never opens the node's own files.
pub fn runtime(auth: Option<StoreAuth>) -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Buckets { auth, known: Default::default() }))
}

#[derive(Debug)]
struct Buckets {
    auth: Option<StoreAuth>,
    known: Mutex<HashMap<Url, Arc<dyn ObjectStore>>>,
}

impl ObjectStoreRegistry for Buckets {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).insert(url.clone(), store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let Some(auth) = self.auth else { return Ok(Arc::new(InMemory::new())) };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(url) {
            // Ballista tells the client only that the plan could not be read.
            known.insert(url.clone(), connect_store(url.as_str(), auth).inspect_err(report)?.store);
        }
        Ok(Arc::clone(&known[url]))
    }
}
