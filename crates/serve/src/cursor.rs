//! A planned query, whose rows are computed as they are asked for.

use std::sync::Arc;

use bytes::BytesMut;
use capsql_core::session::Session;
use capsql_planner::Statement;
use datafusion::arrow::array::RecordBatch;
use datafusion::dataframe::DataFrame;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use super::copy::CopyFormat;
use super::encode::{self, Column, Formats};
use super::limits::CancelOnDrop;
use super::refusal::Outcome;

pub struct Cursor {
    pub columns: Vec<Column>,
    pub statement: Statement,
    stage: Stage,
    /// The part of the last batch that the client has not yet fetched.
    rest: Option<RecordBatch>,
    /// Keeps the session's temporary files alive if the server reloads meanwhile.
    session: Arc<Session>,
    _cancel_on_drop: CancelOnDrop,
}

/// The messages in which rows are sent.
#[derive(Clone)]
pub enum Encoding {
    Rows(Formats),
    Copy(CopyFormat),
}

enum Stage {
    Planned(Box<DataFrame>),
    Running(SendableRecordBatchStream),
    Ended,
}

impl Cursor {
    pub fn new(query: DataFrame, columns: Vec<Column>, session: Arc<Session>, cancel_on_drop: CancelOnDrop) -> Self {
        let statement = cancel_on_drop.0.clone().unwrap_or_default();
        let stage = Stage::Planned(Box::new(query));
        Self { columns, statement, stage, rest: None, session, _cancel_on_drop: cancel_on_drop }
    }

    /// Reads up to `most` rows, and returns their count and their encoded messages. Returns None at the end.
    pub async fn read(
        &mut self,
        most: usize,
        encoding: &Encoding,
        is_first: bool,
    ) -> Outcome<Option<(usize, BytesMut)>> {
        let Some(batch) = self.next_batch().await? else { return Ok(None) };
        let (count, total) = (batch.num_rows().min(most), batch.num_rows());
        self.rest = (count < total).then(|| batch.slice(count, total - count));
        let (batch, zone) = (batch.slice(0, count), &self.session.options.zone);
        let messages = match encoding {
            Encoding::Rows(formats) => encode::rows(&batch, &self.columns, formats, zone)?,
            Encoding::Copy(format) => format.rows(&batch, &self.columns, zone, is_first)?,
        };
        Ok(Some((count, messages)))
    }

    async fn next_batch(&mut self) -> Outcome<Option<RecordBatch>> {
        if self.rest.is_some() {
            return Ok(self.rest.take());
        }
        let mut stream = match std::mem::replace(&mut self.stage, Stage::Ended) {
            Stage::Planned(query) => query.execute_stream().await?,
            Stage::Running(stream) => stream,
            Stage::Ended => return Ok(None),
        };
        let batch = stream.try_next().await?;
        if batch.is_some() {
            self.stage = Stage::Running(stream);
        }
        Ok(batch)
    }
}
