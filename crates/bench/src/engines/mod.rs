//! The ways to reach an engine.

mod client;
mod embedded;
mod postgres;
mod tls;

use std::path::Path;
use std::rc::Rc;

use async_trait::async_trait;
use capsql_core::error::{Result, fail};
use capsql_core::session::SessionOptions;

use self::client::Client;
use self::embedded::Embedded;
use self::postgres::Postgres;
use super::placeholders::Placeholders;
use super::plan::Kind;
use super::tables::Table;

#[derive(Default)]
pub struct Answer {
    /// The row count of the last statement that has a result.
    pub rows: Option<u64>,
    /// The number of bytes received from the engine.
    pub bytes: u64,
}

/// A connection runs one event at a time. To abandon an event, drop its future.
#[async_trait(?Send)]
pub trait Connection {
    /// Reads the whole result.
    async fn query(&mut self, sql: &str) -> Result<Answer>;

    async fn load(&mut self, table: &Table) -> Result<Answer> {
        fail!("this engine has no built-in way to load {}. Give it the key load", table.name)
    }

    /// Stops what the engine may still be doing for an event that was given up on.
    async fn cancel(&mut self) {}

    /// Prepares the connection. It is called before the first event, and after each one that did not succeed. An error
    /// means that the engine is gone.
    async fn open(&mut self) -> Result<()> {
        Ok(())
    }
}

pub enum Target {
    Embedded(Rc<Embedded>),
    Postgres(Box<postgres::Address>),
    Client(Client),
}

impl Target {
    pub fn new(kind: &Kind, places: &Placeholders, folder: &Path, session_options: &SessionOptions) -> Result<Self> {
        Ok(match kind {
            Kind::Embedded { threads } => {
                Self::Embedded(Rc::new(Embedded::new(threads.unwrap_or(session_options.threads), session_options)?))
            }
            Kind::Postgres(server) => Self::Postgres(Box::new(postgres::Address::new(server, places)?)),
            Kind::Client(client) => {
                Self::Client(Client { plan: client.clone(), places: places.clone(), folder: folder.to_owned() })
            }
        })
    }

    /// Returns a connection that is not open yet.
    pub fn connection(&self) -> Box<dyn Connection> {
        match self {
            Self::Embedded(engine) => Box::new(Rc::clone(engine)),
            Self::Postgres(address) => Box::new(Postgres::new(address.as_ref().clone())),
            Self::Client(client) => Box::new(client.clone()),
        }
    }
}
