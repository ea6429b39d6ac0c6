//! A command-line client, started for each query. A line of its output is a row.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use async_trait::async_trait;
use capsql_core::error::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{Answer, Connection};
use crate::placeholders::Placeholders;
use crate::plan;
use crate::process::{Running, TAIL_BYTES};

#[derive(Clone)]
pub struct Client {
    pub plan: plan::Client,
    pub places: Placeholders,
    pub folder: PathBuf,
}

#[async_trait(?Send)]
impl Connection for Client {
    async fn query(&mut self, sql: &str) -> Result<Answer> {
        // A query that starts with a `--` comment would be read as an option.
        let argument = if sql.starts_with('-') { format!(" {sql}") } else { sql.to_owned() };
        let words = self.places.clone().with("query", argument).fill_all(&self.plan.command);
        let takes_argument = self.plan.command.iter().any(|word| word.contains("{query}"));
        let stdin = if takes_argument { Stdio::null() } else { Stdio::piped() };
        let mut running = Running::start(&words, &self.folder, [stdin, Stdio::piped(), Stdio::piped()])?;

        let child = &mut running.child;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // If it stops reading, its exit status tells whether that is a failure.
                let _ = stdin.write_all(format!("{sql}\n").as_bytes()).await;
            }
        };
        let (mut line_ends, mut bytes, mut last_byte, mut messages) = (0_usize, 0, b'\n', Vec::new());
        let count = read_all(stdout, |chunk| {
            line_ends += chunk.iter().filter(|byte| **byte == b'\n').count();
            bytes += chunk.len() as u64;
            last_byte = chunk[chunk.len() - 1];
        });
        let keep_tail = read_all(stderr, |chunk| {
            messages.extend_from_slice(chunk);
            messages.drain(..messages.len().saturating_sub(TAIL_BYTES));
        });
        let ((), counted, kept) = tokio::join!(feed, count, keep_tail);
        counted.and(kept)?;
        let status = running.child.wait().await?;
        running.check(status, &messages)?;
        let lines = line_ends + usize::from(last_byte != b'\n');
        Ok(Answer { rows: self.plan.header_lines.map(|header| lines.saturating_sub(header) as u64), bytes })
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut buffer = vec![0; 32 << 10];
    loop {
        match pipe.read(&mut buffer).await? {
            0 => return Ok(()),
            length => take(&buffer[..length]),
        }
    }
}
