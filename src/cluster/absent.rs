//! What a build without the feature `cluster` answers.

use std::sync::Arc;

use capsql_udfs::internal::Library;
use datafusion::prelude::SessionContext;

use super::{Address, Node};
use crate::error::{Result, fail};
use crate::settings::Settings;

const ABSENT: &str = "this capsql was built without clusters. Install it again with `--features cluster`";

pub fn run(_: &Settings, _: Node) -> Result<()> {
    fail!("{ABSENT}")
}

pub async fn join(_: &SessionContext, _: &Address, _: &Arc<Library>) -> Result<()> {
    fail!("--cluster: {ABSENT}")
}

pub fn leave() {}
