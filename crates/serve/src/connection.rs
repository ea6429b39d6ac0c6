//! One client: its login, and the protocol's requests.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::{Authentication, BackendKeyData, NegotiateProtocolVersion, ParameterStatus, SecretKey};
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request, ProtocolVersion};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_postgres::types::Type;

use super::command::{self, Command};
use super::cursor::Cursor;
use super::encode::{Column, Formats, describe};
use super::limits::{ClientSlot, Limits};
use super::refusal::{Outcome, refusal, refuse};
use super::variables::Variables;
use super::wire::Wire;
use super::{Server, parameters};

/// The time limit for each step of opening or closing a connection.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PREPARED: usize = 2000;
const MAX_PORTALS: usize = 100;

pub struct Connection<'a> {
    pub wire: &'a mut Wire,
    pub server: Arc<Server>,
    pub variables: Variables,
    pub prepared: HashMap<String, Prepared>,
    /// Cursors are portals too.
    pub portals: HashMap<String, Portal>,
    pub is_in_transaction: bool,
    /// The warnings from reading the files that were last sent to this client.
    pub told: Weak<Vec<String>>,
    slot: ClientSlot,
}

#[derive(Clone)]
pub struct Prepared {
    command: Command,
    parameter_types: Vec<Type>,
    /// The index of the first parameter that is treated as text because its type could not be inferred.
    guessed: Option<usize>,
    /// The columns as they were described to the client. It decodes the rows by them.
    columns: Option<Vec<Column>>,
}

pub struct Portal {
    pub content: Content,
    pub formats: Formats,
    /// Whether it outlives its transaction.
    pub is_held: bool,
}

pub enum Content {
    Rows(Cursor),
    Command(Command),
}

pub async fn serve(socket: TcpStream, server: Arc<Server>) {
    let Ok(Some(mut wire)) = timeout(HANDSHAKE_TIMEOUT, Wire::open(socket, server.access.tls.clone())).await else {
        return;
    };
    let reason = handle_client(&mut wire, server).await.err();
    let _ = timeout(HANDSHAKE_TIMEOUT, wire.close(reason)).await;
}

async fn handle_client(wire: &mut Wire, server: Arc<Server>) -> Outcome<()> {
    let started = timeout(HANDSHAKE_TIMEOUT, handshake(wire, &server)).await.unwrap_or(Ok(None))?;
    let Some((slot, variables)) = started else { return Ok(()) };
    let (prepared, portals, told) = (HashMap::new(), HashMap::new(), Weak::new());
    Connection { wire, server, variables, prepared, portals, is_in_transaction: false, told, slot }.answer_all().await
}

/// Returns None for a cancel request, which comes on a connection of its own.
async fn handshake(wire: &mut Wire, server: &Server) -> Outcome<Option<(ClientSlot, Variables)>> {
    let startup = match wire.receive().await? {
        Request::Startup(startup) if startup.protocol_number_major == 3 => startup,
        Request::CancelRequest(request) => {
            server.clients.cancel(&request);
            return Ok(None);
        }
        _ => refuse!(PROTOCOL_VIOLATION, "this server speaks version 3 of the PostgreSQL protocol"),
    };
    let extensions: Vec<String> = startup.parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        let spoken = NegotiateProtocolVersion::new(ProtocolVersion::PROTOCOL3_0.into(), extensions);
        wire.put(Reply::NegotiateProtocolVersion(spoken))?;
    }
    server.access.authenticate(wire).await?;
    let slot = server.clients.slot()?;
    let variables =
        Variables::new(&startup.parameters, &server.warehouse.options.zone, server.time_limit, slot.number)?;
    wire.put(Reply::Authentication(Authentication::Ok))?;
    for (name, value) in variables.reported() {
        wire.put(Reply::ParameterStatus(ParameterStatus::new(name, value)))?;
    }
    wire.put(Reply::BackendKeyData(BackendKeyData::new(slot.number, SecretKey::I32(slot.secret))))?;
    Ok(Some((slot, variables)))
}

impl Connection<'_> {
    async fn answer_all(mut self) -> Outcome<()> {
        self.ready().await?;
        // After an error, the rest of an extended query is skipped.
        let mut is_skipping = false;
        loop {
            match self.wire.receive().await? {
                Request::Terminate(_) => return Ok(()),
                Request::Sync(_) => {
                    is_skipping = false;
                    self.ready().await?;
                }
                Request::Flush(_) => self.wire.flush().await?,
                _ if is_skipping => {}
                Request::Query(query) => {
                    let outcome = self.run_script(&query.query).await;
                    self.report(outcome)?;
                    self.ready().await?;
                }
                request => {
                    let outcome = self.limits().over(self.answer(request)).await;
                    is_skipping = outcome.is_err();
                    self.report(outcome)?;
                }
            }
        }
    }

    fn report(&mut self, outcome: Outcome<()>) -> Outcome<()> {
        match outcome {
            Err(refusal) if !refusal.is_fatal => self.wire.put_refusal(&refusal),
            other => other,
        }
    }

    async fn ready(&mut self) -> Outcome<()> {
        let status = if self.is_in_transaction {
            TransactionStatus::Transaction
        } else {
            self.end_transaction();
            TransactionStatus::Idle
        };
        self.wire.put(Reply::ReadyForQuery(ReadyForQuery::new(status)))?;
        self.wire.flush().await
    }

    fn limits(&self) -> Limits {
        Limits { time: self.variables.time_limit(), cancel: Arc::clone(&self.slot.cancel) }
    }

    async fn run_script(&mut self, sql: &str) -> Outcome<()> {
        let mut statements = command::split(sql)?;
        statements.resize(statements.len().max(1), Vec::new());
        for tokens in statements {
            let command = Command::of(tokens)?;
            self.limits().over(self.run_statement(command)).await?;
        }
        Ok(())
    }

    async fn run_statement(&mut self, command: Command) -> Outcome<()> {
        let portal = self.open(command, Formats::default()).await?;
        if let Some(columns) = self.columns_of(&portal.content) {
            self.wire.put(describe(&columns, &portal.formats))?;
        }
        self.execute(portal, usize::MAX).await.map(drop)
    }

    async fn answer(&mut self, request: Request) -> Outcome<()> {
        match request {
            Request::Parse(parse) => self.prepare(parse).await,
            Request::Bind(bind) => self.bind(bind).await,
            Request::Describe(target) if target.target_type == TARGET_TYPE_BYTE_STATEMENT => {
                self.describe_prepared(target.name.unwrap_or_default()).await
            }
            Request::Describe(target) => {
                let name = target.name.unwrap_or_default();
                let portal = self.take_portal(&name)?;
                self.describe(self.columns_of(&portal.content), &portal.formats)?;
                self.keep_portal(name, portal)
            }
            Request::Execute(execute) => {
                let name = execute.name.unwrap_or_default();
                let most_rows = usize::try_from(execute.max_rows).ok().filter(|rows| *rows > 0).unwrap_or(usize::MAX);
                let portal = self.take_portal(&name)?;
                self.execute(portal, most_rows).await?.map_or(Ok(()), |portal| self.keep_portal(name, portal))
            }
            Request::Close(target) => {
                let name = target.name.unwrap_or_default();
                if target.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    self.prepared.remove(&name);
                } else {
                    self.portals.remove(&name);
                }
                self.wire.put(Reply::CloseComplete(CloseComplete::new()))
            }
            // A client may send its rows before it has heard that COPY is refused.
            Request::CopyData(_) | Request::CopyDone(_) | Request::CopyFail(_) => Ok(()),
            _ => Err(refusal!(PROTOCOL_VIOLATION, "that message has no place here").fatal()),
        }
    }

    async fn prepare(&mut self, parse: Parse) -> Outcome<()> {
        let mut statements = command::split(&parse.query)?;
        let command = Command::of(statements.pop().unwrap_or_default())?;
        if !statements.is_empty() {
            refuse!(SYNTAX_ERROR, "a prepared statement can't hold several statements. Send them one by one");
        }
        if self.prepared.len() >= MAX_PREPARED && parse.name.is_some() {
            refuse!(PROGRAM_LIMIT_EXCEEDED, "a client may have {MAX_PREPARED} prepared statements. Close some");
        }
        let query = command.query().cloned().unwrap_or_default();
        let mut types = parameters::declared_types(&query, &parse.type_oids)?;
        if types.contains(&None) {
            types = self.plan(move |planner| async move { planner.infer_types(query, types).await }).await?;
        }
        let guessed = types.iter().position(Option::is_none);
        let parameter_types = types.into_iter().map(|known| known.unwrap_or(Type::TEXT)).collect();
        let prepared = Prepared { command, parameter_types, guessed, columns: None };
        self.prepared.insert(parse.name.unwrap_or_default(), prepared);
        self.wire.put(Reply::ParseComplete(ParseComplete::new()))
    }

    async fn describe_prepared(&mut self, name: String) -> Outcome<()> {
        let mut prepared = self.find_prepared(&name)?;
        prepared.columns = match &prepared.command {
            Command::Query(query) => {
                let types: Vec<Option<Type>> = prepared.parameter_types.iter().cloned().map(Some).collect();
                let query = parameters::with_typed_placeholders(query, &types, &self.server.warehouse.options.zone);
                let columns = self.plan(move |planner| async move { Ok(planner.open(query).await?.columns) }).await;
                Some(columns.map_err(|refusal| refusal.with_guess(prepared.guessed))?)
            }
            other => self.columns_of(&Content::Command(other.clone())),
        };
        let oids = prepared.parameter_types.iter().map(Type::oid).collect();
        self.wire.put(Reply::ParameterDescription(ParameterDescription::new(oids)))?;
        self.describe(prepared.columns.clone(), &Formats::default())?;
        self.prepared.insert(name, prepared);
        Ok(())
    }

    fn describe(&mut self, columns: Option<Vec<Column>>, formats: &Formats) -> Outcome<()> {
        self.wire.put(columns.map_or(Reply::NoData(NoData::new()), |columns| describe(&columns, formats)))
    }

    async fn bind(&mut self, bind: Bind) -> Outcome<()> {
        let Prepared { mut command, parameter_types, columns, .. } =
            self.find_prepared(bind.statement_name.as_deref().unwrap_or_default())?;
        if let Command::Query(query) | Command::Copy { query, .. } | Command::Declare { query, .. } = &mut command {
            *query = parameters::with_values(query, &parameter_types, &bind, &self.server.warehouse.options.zone)?;
        }
        let portal = self.open(command, Formats(bind.result_column_format_codes)).await?;
        if let Some((told, now)) = columns.zip(self.columns_of(&portal.content))
            && !told.iter().map(|column| &column.wire_type).eq(now.iter().map(|column| &column.wire_type))
        {
            refuse!(
                FEATURE_NOT_SUPPORTED,
                "the statement's columns have changed since it was prepared. Prepare it again"
            );
        }
        self.keep_portal(bind.portal_name.unwrap_or_default(), portal)?;
        self.wire.put(Reply::BindComplete(BindComplete::new()))
    }

    fn find_prepared(&self, name: &str) -> Outcome<Prepared> {
        let found = self.prepared.get(name).cloned();
        found.ok_or_else(|| refusal!(INVALID_SQL_STATEMENT_NAME, "there is no prepared statement \"{name}\""))
    }

    /// A portal is out of the map while it runs, so that an error, a cancel or the time limit frees it.
    pub fn take_portal(&mut self, name: &str) -> Outcome<Portal> {
        self.portals.remove(name).ok_or_else(|| refusal!(INVALID_CURSOR_NAME, "there is no cursor \"{name}\""))
    }

    pub fn keep_portal(&mut self, name: String, portal: Portal) -> Outcome<()> {
        if self.portals.len() >= MAX_PORTALS && !name.is_empty() {
            refuse!(PROGRAM_LIMIT_EXCEEDED, "a client may have {MAX_PORTALS} cursors open. Close some");
        }
        self.portals.insert(name, portal);
        Ok(())
    }
}
