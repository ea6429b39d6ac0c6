//! An engine of a plan.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use capsql_core::error::{At, Result};
use capsql_planner::did_you_mean;
use toml::Spanned;

use super::events::{Action, check_program, command, queries_in};
use super::file::{EngineEntry, EngineKind, PlanEntry, PlanFile, Prices, offset, value};
use super::stage::Stage;
use crate::certificates::trusted_roots;
use crate::{placeholders, tables};

pub struct EnginePlan {
    pub name: String,
    pub kind: Kind,
    pub set_up: Vec<Vec<String>>,
    pub tear_down: Vec<Vec<String>>,
    /// For each command of the set-up and the tear-down.
    pub set_up_timeout: Duration,
    /// After this many failures in a row, the engine is considered dead.
    pub give_up_after: usize,
    pub prices: Prices,
    /// Whether the other engines' row counts are compared with this one's.
    pub is_reference: bool,
    /// Its own SQL, by the name of the query.
    pub overrides: BTreeMap<String, String>,
    /// The SQL that loads a table, in place of the built-in way.
    pub load: Option<String>,
    pub pid_file: Option<String>,
}

pub enum Kind {
    Embedded { threads: Option<usize> },
    Postgres(Server),
    Client(Client),
}

#[derive(Clone)]
pub struct Server {
    pub host: String,
    /// 0 asks for a free one.
    pub port: u16,
    pub user: Option<String>,
    pub database: Option<String>,
    pub password_env: String,
    pub uses_tls: bool,
    pub ca_file: Option<PathBuf>,
    pub on_connect: Option<String>,
    pub connect_timeout: Duration,
}

#[derive(Clone)]
pub struct Client {
    pub command: Vec<String>,
    /// None if its output's lines are not rows.
    pub header_lines: Option<usize>,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Embedded { .. } => "datafusion",
            Self::Postgres(_) => "postgres",
            Self::Client(_) => "command",
        }
    }
}

impl EnginePlan {
    pub fn of(file: &PlanFile, listed: &Spanned<EngineEntry>, plan: &PlanEntry, stages: &[Stage]) -> Result<Self> {
        let entry = listed.get_ref();
        let name = entry.name.get_ref().0.clone();
        forbid_other_kinds_keys(file, entry)?;
        let kind = match (entry.kind, &entry.command) {
            (EngineKind::Datafusion, _) => Kind::Embedded { threads: value(&entry.threads).map(|count| count.0) },
            (EngineKind::Postgres, _) => Kind::Postgres(server(file, entry)?),
            (EngineKind::Command, None) => {
                return file.refuse(listed, "this needs the key command: the client's words");
            }
            (EngineKind::Command, Some(words)) => {
                if words.get_ref().first().is_some_and(|program| program.contains("{query}")) {
                    return file.refuse(words, "the query can't be the program. Name the client first");
                }
                let header_lines = value(&entry.header_lines).map_or(0, |count| count.0);
                let counts_rows = value(&entry.count_rows).unwrap_or(true);
                Kind::Client(Client {
                    command: command(file, words)?,
                    header_lines: counts_rows.then_some(header_lines),
                })
            }
        };
        let own_stages: Vec<&Stage> = stages.iter().filter(|stage| stage.engines.contains(&name)).collect();
        let loads = own_stages.iter().any(|stage| !stage.origins().is_empty());
        if entry.kind == EngineKind::Command && loads && entry.load.is_none() {
            let why = "this engine loads tables, so it needs the key load: SQL with {table}, and {parquet} or {csv}";
            return file.refuse(listed, why);
        }
        if let Some(sql) = &entry.load {
            placeholders::check(sql.get_ref(), placeholders::IN_LOAD).at(file.place(sql))?;
        }
        if let Some(prices) = &entry.prices {
            if prices.get_ref().storage_gb.is_some() != prices.get_ref().storage_per_gb_month.is_some() {
                return file.refuse(prices, "give both storage_gb and storage_per_gb_month, or neither");
            }
            if plan.currency.is_none() {
                return file.refuse(prices, "prices need a currency. Put currency = \"USD\" at the top of the plan");
            }
        }
        let commands = |lines: &[Spanned<Vec<String>>]| -> Result<Vec<Vec<String>>> {
            lines.iter().map(|words| command(file, words)).collect()
        };
        let engine = Self {
            kind,
            set_up: commands(&entry.set_up)?,
            tear_down: commands(&entry.tear_down)?,
            set_up_timeout: entry.set_up_timeout.map_or(Duration::from_secs(3600), |time| time.0),
            give_up_after: entry.give_up_after.map_or(100, |count| count.0),
            prices: value(&entry.prices).unwrap_or_default(),
            is_reference: value(&plan.reference).as_ref() == Some(&name),
            overrides: overrides(file, entry, &own_stages)?,
            load: value(&entry.load),
            pid_file: value(&entry.pid_file),
            name,
        };
        if engine.loads_with("{columns}") {
            for parquet in own_stages.iter().flat_map(|stage| stage.origins()).filter_map(|origin| origin.own_file()) {
                tables::check_columns(parquet).at(file.place(listed))?;
            }
        }
        Ok(engine)
    }

    /// Whether its way to load a table needs `{columns}`, or `{csv}`.
    pub fn loads_with(&self, placeholder: &str) -> bool {
        self.load.as_ref().map_or(matches!(self.kind, Kind::Postgres(_)), |sql| sql.contains(placeholder))
    }
}

fn forbid_other_kinds_keys(file: &PlanFile, entry: &EngineEntry) -> Result<()> {
    if entry.kind == EngineKind::Datafusion {
        file.forbid(&[("pid_file", offset(&entry.pid_file))], "an engine that has a server")?;
    } else {
        file.forbid(&[("threads", offset(&entry.threads))], "kind = \"datafusion\"")?;
    }
    if entry.kind != EngineKind::Postgres {
        let keys = [
            ("host", offset(&entry.host)),
            ("port", offset(&entry.port)),
            ("user", offset(&entry.user)),
            ("database", offset(&entry.database)),
            ("password_env", offset(&entry.password_env)),
            ("tls", offset(&entry.tls)),
            ("ca_file", offset(&entry.ca_file)),
            ("on_connect", offset(&entry.on_connect)),
            ("connect_timeout", offset(&entry.connect_timeout)),
        ];
        file.forbid(&keys, "kind = \"postgres\"")?;
    }
    if entry.kind != EngineKind::Command {
        let keys = [
            ("command", offset(&entry.command)),
            ("header_lines", offset(&entry.header_lines)),
            ("count_rows", offset(&entry.count_rows)),
        ];
        file.forbid(&keys, "kind = \"command\"")?;
    }
    Ok(())
}

fn server(file: &PlanFile, entry: &EngineEntry) -> Result<Server> {
    if let Some(host) = entry.host.as_ref().filter(|host| host.get_ref().contains(['@', '='])) {
        return file.refuse(host, "give only the host's name here. The password goes in the environment");
    }
    let host = value(&entry.host).unwrap_or_else(|| "127.0.0.1".to_owned());
    let is_socket_folder = ["/", "{scratch}", "{plan}"].iter().any(|start| host.starts_with(start));
    let is_local = host == "localhost" || is_socket_folder || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    if let Some(port) =
        entry.port.as_ref().filter(|port| *port.get_ref() == 0 && (!is_local || entry.set_up.is_empty()))
    {
        return file
            .refuse(port, "port = 0 picks a free one on this machine, for set_up to start a server on as {port}");
    }
    let uses_tls = value(&entry.tls).unwrap_or(!is_local || entry.ca_file.is_some());
    if !uses_tls {
        file.forbid(&[("ca_file", offset(&entry.ca_file))], "tls = true")?;
    }
    Ok(Server {
        host,
        port: value(&entry.port).unwrap_or(5432),
        user: value(&entry.user),
        database: value(&entry.database),
        password_env: value(&entry.password_env).unwrap_or_else(|| "PGPASSWORD".to_owned()),
        uses_tls,
        ca_file: value(&entry.ca_file).map(|path| file.folder.join(path)),
        on_connect: value(&entry.on_connect),
        connect_timeout: value(&entry.connect_timeout).map_or(Duration::from_secs(30), |time| time.0),
    })
}

/// A file that replaces no query is refused, because its name is probably wrong.
fn overrides(file: &PlanFile, entry: &EngineEntry, stages: &[&Stage]) -> Result<BTreeMap<String, String>> {
    let Some(folder) = &entry.overrides else { return Ok(BTreeMap::new()) };
    let events = stages.iter().flat_map(|stage| &stage.events);
    let known: Vec<&String> =
        events.filter(|event| matches!(event.action, Action::Query(_))).map(|event| &event.name).collect();
    let queries = queries_in(file, folder)?;
    if let Some((name, _)) = queries.iter().find(|(name, _)| !known.contains(&name)) {
        let hint = did_you_mean(name, &known);
        return file.refuse(folder, format!("{name}.sql replaces nothing, as this engine runs no query {name}.{hint}"));
    }
    Ok(queries.into_iter().collect())
}

/// Checks that this machine has what the engine needs. It is called only for the engines that will run.
pub fn check_machine(file: &PlanFile, entry: &EngineEntry) -> Result<()> {
    for words in entry.set_up.iter().chain(&entry.tear_down).chain(&entry.command) {
        check_program(file, words)?;
    }
    if let Some(name) = entry.password_env.as_ref().filter(|name| std::env::var(name.get_ref()).is_err()) {
        // Its value is not repeated, as it may be the password itself.
        return file.refuse(name, "the environment has no variable of this name. Set it to the password");
    }
    if let Some(path) = &entry.ca_file {
        trusted_roots(Some(&file.folder.join(path.get_ref()))).at(file.place(path))?;
    }
    Ok(())
}
