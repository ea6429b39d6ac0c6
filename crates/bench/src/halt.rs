//! A signal that stops a trial early, but lets it clean up.

use tokio::sync::watch;

#[derive(Default)]
pub struct Halt(watch::Sender<Option<String>>);

impl Halt {
    /// Only the first reason is kept.
    pub fn raise(&self, reason: String) {
        if self.reason().is_none() {
            self.0.send_replace(Some(reason));
        }
    }

    pub fn reason(&self) -> Option<String> {
        self.0.borrow().clone()
    }

    /// The job's result, unless the halt comes first.
    pub async fn unless_raised<T>(&self, job: impl Future<Output = T>) -> Option<T> {
        let mut watcher = self.0.subscribe();
        tokio::select! {
            biased;
            _ = watcher.wait_for(Option::is_some) => None,
            result = job => Some(result),
        }
    }
}
