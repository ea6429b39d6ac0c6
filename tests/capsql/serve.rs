//! `capsql serve`, through a real driver on loopback.

mod access;
mod answers;
mod catalog;
mod copy;
mod files;
mod limits;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, Error, NoTls, SimpleQueryMessage};

use crate::support::{Folder, KillOnDrop};

/// For what must happen in the end. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(120);

const HEADER: &str = "task_id,start_time,end_time,cpu_seconds,project\n";

/// Is killed when dropped.
struct Server {
    process: KillOnDrop,
    port: u16,
    folder: Folder,
}

struct Connection {
    client: Client,
    notices: UnboundedReceiver<String>,
    /// Holds the socket.
    task: JoinHandle<()>,
}

impl Server {
    fn start(folder: Folder, arguments: &[&str]) -> Self {
        Self::of(&mut folder.command(&[&["serve", "--listen", "127.0.0.1:0"], arguments].concat()), folder)
    }

    fn of(command: &mut Command, folder: Folder) -> Self {
        let process = command.env("TMPDIR", folder.path()).stderr(Stdio::piped()).spawn().unwrap();
        let mut server = Self { process: KillOnDrop(process), port: 0, folder };
        let lines = BufReader::new(server.process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut lines = lines.inspect(|line| eprintln!("{line}"));
        let port = lines.find_map(|line| line.strip_prefix("listening on 127.0.0.1:")?.parse().ok());
        server.port = port.expect("the server did not start");
        std::thread::spawn(move || lines.count());
        server
    }

    fn config(&self) -> Config {
        let mut config = Config::new();
        config.host("127.0.0.1").port(self.port).user("anyone").dbname("anything");
        config
    }

    async fn connect(&self) -> Connection {
        let (client, mut socket) = self.config().connect(NoTls).await.unwrap();
        let (heard, notices) = unbounded_channel();
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notice(notice) = message {
                    let _ = heard.send(notice.message().to_owned());
                }
            }
        });
        Connection { client, notices, task }
    }
}

impl Connection {
    /// As text: a line a row, with `|` between values.
    async fn rows(&self, sql: &str) -> String {
        let messages = self.client.simple_query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|place| row.get(place).unwrap_or("NULL")).collect::<Vec<_>>().join("|"))
            }
            _ => None,
        });
        rows.collect::<Vec<_>>().join("\n")
    }

    async fn refusal(&self, sql: &str) -> (SqlState, String) {
        refusal(self.client.simple_query(sql).await.map(|_| sql))
    }

    /// Since the last call.
    fn notices(&mut self) -> String {
        std::iter::from_fn(|| self.notices.try_recv().ok()).collect::<Vec<_>>().join("\n")
    }
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: Result<T, Error>) -> (SqlState, String) {
    let error = outcome.unwrap_err();
    let told = error.as_db_error().unwrap_or_else(|| panic!("{error:?}"));
    (told.code().clone(), told.message().to_owned())
}

async fn eventually(what: &str, mut has_happened: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !has_happened().await {
        assert!(started.elapsed() < PATIENCE, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Three tasks of 1, 2 and 3 core-hours, in `data/`.
fn small_server(folder: Folder, arguments: &[&str]) -> Server {
    let rows = "a,2026-03-02 01:00:00,2026-03-02 02:00:00,3600,web\n\
                b,2026-03-02 01:30:00,2026-03-02 02:30:00,7200,web\n\
                c,2026-03-02 04:00:00,2026-03-02 05:00:00,10800,ads\n";
    folder.write("data/one.csv", [HEADER, rows].concat());
    Server::start(folder, &[&["--source", "tasks=data"], arguments].concat())
}
