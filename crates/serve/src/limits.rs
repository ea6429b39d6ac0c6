//! The limits on clients: the number of connections, the time of a statement, and cancellation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use capsql_core::error::{Result, fail};
use capsql_planner::{Spelling, Statement, ValueType, convert};
use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::IntervalMonthDayNanoType;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::SecretKey;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use super::access::random;
use super::refusal::{Outcome, Refusal, refuse};

const DAY_SECONDS: u64 = 86_400;

pub fn duration(text: &str) -> Result<Duration> {
    let texts: ArrayRef = Arc::new(StringArray::from(vec![text]));
    let lengths = convert(&texts, &ValueType::Interval, &Spelling::in_zone("UTC")?, "UTC")?;
    let length = lengths.as_primitive::<IntervalMonthDayNanoType>().value(0);
    match (length.months, u64::try_from(length.days), u64::try_from(length.nanoseconds)) {
        (0, Ok(days), Ok(ns)) => Ok(Duration::from_secs(days * DAY_SECONDS) + Duration::from_nanos(ns)),
        _ => fail!("'{text}' is negative or in months. Give a duration such as '30 seconds'"),
    }
}

/// The connected clients, by the number that a cancel request names.
pub struct Clients {
    most: usize,
    connected: Mutex<HashMap<i32, (i32, Arc<Notify>)>>,
}

/// One of the server's limited connections. It is freed when dropped.
pub struct ClientSlot {
    pub number: i32,
    pub secret: i32,
    pub cancel: Arc<Notify>,
    clients: Arc<Clients>,
}

impl Clients {
    pub fn new(most: usize) -> Self {
        Self { most, connected: Mutex::default() }
    }

    pub fn slot(self: &Arc<Self>) -> Outcome<ClientSlot> {
        let (secret, cancel) = (i32::from_ne_bytes(random()?), Arc::new(Notify::new()));
        let mut connected = self.connected();
        let free = (1..i32::MAX).take(self.most).find(|number| !connected.contains_key(number));
        let Some(number) = free else {
            refuse!(
                TOO_MANY_CONNECTIONS,
                "the server has its {} clients. Try later, or raise --max-connections",
                self.most
            )
        };
        connected.insert(number, (secret, Arc::clone(&cancel)));
        Ok(ClientSlot { number, secret, cancel, clients: Arc::clone(self) })
    }

    /// Stops the statement that the client is running, if there is one.
    pub fn cancel(&self, request: &CancelRequest) {
        if let Some((secret, cancel)) = self.connected().get(&request.pid)
            && request.secret_key.eq_value(&SecretKey::I32(*secret))
        {
            cancel.notify_waiters();
        }
    }

    fn connected(&self) -> MutexGuard<'_, HashMap<i32, (i32, Arc<Notify>)>> {
        self.connected.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ClientSlot {
    fn drop(&mut self) {
        self.clients.connected().remove(&self.number);
    }
}

/// What ends a statement early.
pub struct Limits {
    pub time: Duration,
    pub cancel: Arc<Notify>,
}

impl Limits {
    pub async fn over<T>(self, statement: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        tokio::select! {
            outcome = statement => outcome,
            () = self.cancel.notified() => Err(Refusal::cancelled()),
            () = tokio::time::sleep(self.time) => refuse!(
                QUERY_CANCELED,
                "the statement was cancelled at its time limit of {} s. Ask for less, or raise the statement timeout",
                self.time.as_secs_f64()
            ),
        }
    }
}

/// Cancels a statement when dropped.
pub struct CancelOnDrop(pub Option<Statement>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(statement) = &self.0 {
            statement.cancel();
            // Discards the warnings, which would otherwise go to the server's standard error.
            statement.warnings().take();
        }
    }
}

/// Runs `job` on a thread of its own, as planning and kernels don't yield. To drop the future is to cancel the job.
pub async fn run_on_own_thread<T, Job>(
    engine: Handle,
    statement: Statement,
    job: impl FnOnce() -> Job + Send + 'static,
) -> Outcome<T>
where
    T: Send + 'static,
    Job: Future<Output = Outcome<T>> + 'static,
{
    let (_waiting, abandoned) = oneshot::channel::<()>();
    let mut cancel_on_drop = CancelOnDrop(Some(statement));
    let done = tokio::task::spawn_blocking(move || {
        engine.block_on(async {
            tokio::select! {
                outcome = job() => outcome,
                _ = abandoned => Err(Refusal::cancelled()),
            }
        })
    });
    let outcome = done.await?;
    cancel_on_drop.0.take();
    outcome
}
