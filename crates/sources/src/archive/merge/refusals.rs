//! Refuses a load that would spoil the archive. The reasons are in `queries/sources/_archive_refusals.sql`.

use capsql_core::error::Result;
use datafusion::logical_expr::LogicalPlan;

use super::{Merge, SETTLED, TASK_TIME};

impl Merge<'_> {
    pub(super) async fn refuse_bad_load(&self, incoming: Option<LogicalPlan>) -> Result<()> {
        let is_replaced = self.is_replaced(TASK_TIME, incoming.is_some());
        let archived = self.read_tasks(&self.settled, SETTLED).await?;
        let Some(either) = incoming.clone().or(archived.clone()).filter(|_| !self.settled.is_empty()) else {
            return Ok(());
        };
        // The demo always has tasks, so a load of only storage or costs is real. A row of NULLs represents it.
        let stand_in = self.session.over("SELECT input.* FROM (SELECT 1) LEFT JOIN input ON false", either).await?;
        let sql = format!(
            "SELECT * FROM _archive_refusals((SELECT * FROM incoming), (SELECT * FROM archived WHERE ({is_replaced}) IS NOT TRUE), {})",
            self.replaced.is_some()
        );
        let tables = [("incoming", incoming), ("archived", archived)];
        let tables = tables.map(|(name, rows)| (name, rows.unwrap_or_else(|| stand_in.clone())));
        self.session.frame(self.session.over_named(&sql, tables).await?).collect().await?;
        Ok(())
    }
}
