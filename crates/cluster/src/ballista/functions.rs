//! Lets a node build exactly the function that the client planned with.
//!
//! A function may hold the session's zone, or a body that the user wrote. So it travels as the recipe of a session
//! that has it. One that no known recipe makes, such as one that holds the statement's time, stays on the client.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use capsql_core::error::{Result, fail, failure};
use capsql_core::library;
use capsql_core::session::context;
use capsql_kernels::bloom::BloomFilter;
use capsql_planner::{Entry, Library};
use capsql_sources::{ID_HASH, IsAmong};
use datafusion::logical_expr::ScalarUDF;
use include_dir::Dir;
use serde::{Deserialize, Serialize};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
struct Recipe {
    version: String,
    zone: String,
    /// The name and SQL of each of the user's scalar functions.
    own: Vec<(String, String)>,
}

type ByName = HashMap<String, Arc<ScalarUDF>>;

#[derive(Debug)]
pub struct Functions {
    built_in_queries: &'static Dir<'static>,
    /// What each recipe that has been seen makes, in the order that they came.
    known: Mutex<Vec<(Vec<u8>, Arc<ByName>)>>,
}

impl Functions {
    pub fn new(built_in_queries: &'static Dir) -> Self {
        Self { built_in_queries, known: Mutex::default() }
    }

    /// Registers a client's functions. The shorter recipes come first, so each function is sent with the shortest one
    /// that builds it.
    pub fn learn(&self, zone: &str, library: &Library) -> Result<()> {
        let is_own_scalar = |entry: &&Arc<Entry>| {
            !entry.is_built_in() && entry.definition().is_ok_and(|definition| definition.returns.is_some())
        };
        let own = library.entries();
        let own = own.iter().filter(is_own_scalar).map(|entry| (entry.name.clone(), entry.sql.to_string())).collect();
        // The functions that only hold the optimiser back are made in UTC.
        for (zone, own) in [(zone, Vec::new()), ("UTC", Vec::new()), (zone, own)] {
            let recipe = Recipe { version: VERSION.to_owned(), zone: zone.to_owned(), own };
            self.made_by(&serde_json::to_vec(&recipe).map_err(|error| failure!("{error}"))?)?;
        }
        Ok(())
    }

    pub fn encode(&self, function: &ScalarUDF) -> Result<Vec<u8>> {
        if let Some(among) = function.inner().downcast_ref::<IsAmong>() {
            return Ok(among.hashes.words.iter().flat_map(|word| word.to_le_bytes()).collect());
        }
        let makes_it = |made: &ByName| made.get(function.name()).is_some_and(|made| **made == *function);
        let recipe = self.known().iter().find(|(_, made)| makes_it(made)).map(|(recipe, _)| recipe.clone());
        recipe.ok_or_else(|| failure!("a node can't make the function {}", function.name()))
    }

    pub fn decode(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        if name == IsAmong::NAME {
            let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
            return Ok(Arc::new(ScalarUDF::new_from_impl(IsAmong::new(BloomFilter { words }))));
        }
        self.made_by(bytes)?.get(name).cloned().ok_or_else(|| failure!("this node has no function {name}"))
    }

    fn made_by(&self, recipe: &[u8]) -> Result<Arc<ByName>> {
        let mut known = self.known();
        if let Some((_, made)) = known.iter().find(|(known, _)| known == recipe) {
            return Ok(Arc::clone(made));
        }
        let Recipe { version, zone, own } = serde_json::from_slice(recipe).map_err(|error| failure!("{error}"))?;
        if version != VERSION {
            fail!("the client is capsql {version}, and this node {VERSION}. Run one version on all");
        }
        let library = Arc::new(library::built_in(self.built_in_queries));
        own.into_iter().for_each(|(name, sql)| library.add(Entry::new(&name, None, sql)));
        let context = context::new(&zone, 1, None, &library)?;
        context.register_udf(ID_HASH.clone());
        let made = Arc::new(context.state().scalar_functions().clone());
        known.push((recipe.to_vec(), Arc::clone(&made)));
        Ok(made)
    }

    fn known(&self) -> MutexGuard<'_, Vec<(Vec<u8>, Arc<ByName>)>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
