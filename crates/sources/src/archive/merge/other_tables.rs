//! Merges the tables whose rows have no ids: storage and costs.

use std::collections::BTreeSet;

use capsql_core::error::Result;
use capsql_udfs::standard_columns;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;

use super::{Merge, read_files};
use crate::archive::DayFile;
use crate::archive::write::FileWriter;
use crate::scan::union;
use crate::tables::{quoted, refuse_conflicting_bills};

impl Merge<'_> {
    /// A table without ids is small, and is kept in one file. The rows that were collected last win.
    pub(super) async fn merge_table(&mut self, table: &str, incoming: Option<LogicalPlan>) -> Result<()> {
        let is_own = |file: &&DayFile| file.table() == table;
        let has_unmerged = self.unmerged.iter().any(|file| is_own(&file));
        if incoming.is_none() && !has_unmerged {
            return Ok(());
        }
        let names: Vec<String> =
            standard_columns(table).into_iter().flatten().map(|column| quoted(&column.name)).collect();
        let (columns, is_replaced) = (names.join(", "), self.is_replaced(&names[0], incoming.is_some()));
        let (mut inputs, mut before) = (Vec::new(), None);
        if let Some(rows) = incoming.clone() {
            inputs.push(self.session.over(&format!("SELECT {columns}, 0 AS _source FROM input"), rows).await?);
        }
        for file in self.settled.union(&self.unmerged).filter(is_own).cloned().collect::<Vec<_>>().into_iter().rev() {
            let rows = read_files(self.archive, table, &BTreeSet::from([file]), self.session)?;
            let sql = format!("SELECT {columns}, {} AS _source FROM input WHERE NOT ({is_replaced})", inputs.len() + 1);
            inputs.push(self.session.over(&sql, rows.clone()).await?);
            before = Some(rows);
        }
        let rows = union(inputs)?;
        if incoming.is_some() && before.is_some() {
            refuse_conflicting_bills(table, &rows, self.session).await?;
        }
        let merged =
            format!("SELECT {columns} FROM _once_in_{table}((SELECT * FROM input)) WHERE NOT _is_twin ORDER BY 1");
        let merged = self.session.over(&merged, rows).await?;
        let digest =
            format!("SELECT sum(CAST(_id_hash(concat_ws(chr(31), {columns})) % 100000000003 AS BIGINT)) FROM input");
        if let Some(before) = before.filter(|_| !has_unmerged)
            && self.session.integer(&digest, before).await? == self.session.integer(&digest, merged.clone()).await?
        {
            return Ok(());
        }
        self.begin().await?;
        let mut writer = FileWriter::new(self.archive, &self.run, table, String::new())?;
        let mut batches = self.session.frame(merged).execute_stream().await?;
        while let Some(batch) = batches.try_next().await? {
            writer.write(&batch).await?;
        }
        self.settled.retain(|file| !is_own(&file));
        self.settled.insert(writer.close(self.archive).await?);
        Ok(())
    }
}
