//! `capsql collect`: what may go into an archive, and what it then holds.

use capsql_core::error::{At, Result, fail};
use capsql_core::output::{Rows, disk_path};
use capsql_core::session::Work;
use datafusion::prelude::SessionContext;

use super::merge::{Days, Merge};
use super::{ARCHIVED_TABLES, Archive};
use crate::options::SourceOptions;
use crate::stores::without_secrets;
use crate::tables::TemporarySession;

/// Whether two locations name one folder, which need not exist yet.
pub fn is_same_place(one: &str, other: &str) -> bool {
    let on_disk =
        |location: &str| disk_path(location).and_then(|path| path.canonicalize().or(std::path::absolute(path)).ok());
    on_disk(one)
        .zip(on_disk(other))
        .map_or(one.trim_end_matches('/') == other.trim_end_matches('/'), |(one, other)| one == other)
}

/// Gives one row of counts.
pub async fn collect(
    context: &SessionContext,
    location: &str,
    replaced: Option<Days>,
    options: &SourceOptions,
    work: &Work,
) -> Result<Rows> {
    if options.is_as_of {
        fail!("--as-of would keep the later tasks out of the archive. Collect without it");
    }
    if options.demo.is_some() && !options.sources.is_empty() {
        fail!("the demo's made-up rows would be mixed with those of your sources. Leave out --demo, or the key demo");
    }
    work.statement.attach(&mut context.state_ref().write());
    let (mut incoming, mut tasks_read) = (Vec::new(), 0);
    for table in ARCHIVED_TABLES {
        let rows = context.table(table).await?;
        let count = rows.clone().count().await?;
        incoming.extend((count > 0).then(|| (table, rows.into_unoptimized_plan())));
        tasks_read += if table == "tasks" { count } else { 0 };
    }
    if incoming.is_empty() {
        fail!("there are no tasks to collect, and no storage or costs. Give some with --source KIND=LOCATION");
    }
    let session = TemporarySession(context.state());
    let merge = async {
        disk_path(location).map(std::fs::create_dir_all).transpose()?;
        let mut archive = Archive::open(location, options.store_auth, session.0.runtime_env()).await?;
        archive.create_if_new().await?;
        archive.refuse_damage()?;
        archive.doubts().into_iter().for_each(|doubt| work.statement.warn(doubt));
        let changes = Merge::new(&session, &mut archive, replaced, work).add(incoming).await?;
        // Another writer's rows may repeat ours until the next run merges them.
        let archived =
            archive.is_free_of_duplicates().then(|| archive.files("tasks").iter().map(|file| file.rows).sum::<u64>());
        Ok::<_, capsql_core::error::Error>((changes, archived.map_or("NULL".to_owned(), |tasks| tasks.to_string())))
    };
    let (changes, archived_tasks) = merge.await.at(without_secrets(location))?;
    if changes.dropped_tasks > 0 {
        work.statement
            .warn(format!("archived tasks dropped, with no new one in their place: {}", changes.dropped_tasks));
    }
    let summary = format!(
        "SELECT {tasks_read} AS tasks_read, {} AS new_tasks, {} AS updated_tasks, {} AS days_written,
           CAST({archived_tasks} AS BIGINT) AS archived_tasks",
        changes.new_tasks,
        changes.updated_tasks,
        changes.days.len()
    );
    Rows::collect(context.sql(&summary).await?.execute_stream().await?, 1).await
}
