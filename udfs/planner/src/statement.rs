//! What the functions of a running statement share: its warnings, whether it was cancelled, and the values that they keep for each other.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::config_err;
use datafusion::error::Result;
use datafusion::execution::SessionState;

tokio::task_local! {
    static IS_REREADING: ();
}

/// Runs work that reads rows again which have been counted already. It must not hand them to other tasks.
pub async fn without_counts<T>(work: impl Future<Output = T>) -> T {
    IS_REREADING.scope((), work).await
}

/// The warnings of a session's queries. Any that are never taken go to standard error when the session ends.
#[derive(Debug, Clone)]
pub struct Warnings(Statement);

impl Warnings {
    /// The warnings since the last call, each once. Call it when a query has ended.
    pub fn take(&self) -> Vec<String> {
        self.0.notices().take()
    }
}

/// It is stored in the session's options, because a function is given nothing else.
#[derive(Debug, Clone, Default)]
pub struct Statement {
    notices: Arc<Mutex<Notices>>,
    cancelled: Arc<AtomicBool>,
    kept: Arc<Mutex<BTreeMap<u64, Kept>>>,
}

type Kept = Arc<dyn Any + Send + Sync>;

/// For each message, the number of rows that each place in the plan has counted.
#[derive(Debug, Default)]
struct Notices(BTreeMap<String, BTreeMap<u64, u64>>);

impl Notices {
    fn take(&mut self) -> Vec<String> {
        // A plan that reads one table twice counts the same rows in two places, so they don't add up.
        std::mem::take(&mut self.0)
            .into_iter()
            .map(|(message, places)| match places.into_values().max() {
                Some(rows) => format!("{message}: {rows}"),
                None => message,
            })
            .collect()
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        for warning in self.take() {
            eprintln!("warning: {warning}");
        }
    }
}

impl Statement {
    pub fn of(options: &ConfigOptions) -> Self {
        options.extensions.get::<Self>().cloned().unwrap_or_default()
    }

    pub fn attach(&self, state: &mut SessionState) {
        state.config_mut().options_mut().extensions.insert(self.clone());
    }

    pub fn warnings(&self) -> Warnings {
        Warnings(self.clone())
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.notices().0.entry(message.into()).or_default();
    }

    /// The warning `what: count`, unless that is 0.
    pub fn warn_of(&self, what: &str, count: usize) {
        if count > 0 {
            self.warn(format!("{what}: {count}"));
        }
    }

    /// Adds to the warning `what: rows`, unless there are none.
    pub fn count(&self, what: &str, place: u64, rows: usize) {
        if rows > 0 && IS_REREADING.try_get().is_err() {
            *self.notices().0.entry(what.to_owned()).or_default().entry(place).or_default() += rows as u64;
        }
    }

    /// Takes the warnings as text, for `add_notices` to give to the same statement in another process.
    pub fn take_notices(&self) -> String {
        serde_json::to_string(&std::mem::take(&mut self.notices().0)).unwrap_or_default()
    }

    pub fn add_notices(&self, taken: &str) -> serde_json::Result<()> {
        for (message, places) in serde_json::from_str::<BTreeMap<String, BTreeMap<u64, usize>>>(taken)? {
            self.warn(&message);
            places.into_iter().for_each(|(place, rows)| self.count(&message, place, rows));
        }
        Ok(())
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// For work that the engine can't interrupt, to poll.
    pub fn cancelled(&self) -> &AtomicBool {
        &self.cancelled
    }

    /// Keeps a value for as long as the statement is kept. The number stands for it in SQL, where a large value would be copied.
    pub fn keep(&self, value: Arc<impl Any + Send + Sync>) -> u64 {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        self.kept_values().insert(number, value);
        number
    }

    pub fn kept<T: Any + Send + Sync>(&self, number: u64) -> Option<Arc<T>> {
        Arc::clone(self.kept_values().get(&number)?).downcast().ok()
    }

    /// The statement keeps it no longer.
    pub fn take<T: Any + Send + Sync>(&self, number: u64) -> Option<Arc<T>> {
        self.kept_values().remove(&number)?.downcast().ok()
    }

    fn kept_values(&self) -> MutexGuard<'_, BTreeMap<u64, Kept>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn notices(&self) -> MutexGuard<'_, Notices> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConfigExtension for Statement {
    const PREFIX: &'static str = "capsql";
}

impl ExtensionOptions for Statement {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, _value: &str) -> Result<()> {
        config_err!("there is no setting capsql.{key}")
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::Statement;

    /// `serve` takes the warnings after each page of rows, while the statement still runs.
    #[test]
    fn a_kept_value_outlives_the_warnings() {
        let statement = Statement::default();
        let number = statement.keep(std::sync::Arc::new(7_i64));
        statement.warnings().take();
        assert_eq!(statement.kept::<i64>(number).as_deref(), Some(&7));
    }
}
