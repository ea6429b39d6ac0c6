//! Checks the keys of `[args]` in the project's file.

use std::collections::BTreeSet;
use std::sync::Arc;

use capsql_core::error::{Result, fail};
use capsql_core::library::{LibraryOptions, broken_files};
use capsql_core::session::Extension;
use capsql_planner::{Library, did_you_mean};
use datafusion::prelude::SessionContext;

/// A key that is added at the end of the file belongs to the last section, so these often land in `[args]` by mistake.
const TOP_LEVEL_KEYS: &str = "source sources table tables demo timezone as_of store_auth encoding date_format decimal \
    columns sheet skip_bad_rows trust_export queries format output raw lang memory_limit threads cluster";
const CHECK_KEYS: &str = "exclude fail_on_skip webhook webhook_format webhook_on webhook_timeout webhook_retries";

/// A key of `[args]` goes only to the queries that take it, so a misspelt key would be ignored without this check.
pub struct DefaultArgsCheck(pub LibraryOptions);

#[async_trait::async_trait(?Send)]
impl Extension for DefaultArgsCheck {
    async fn apply(&self, _: &SessionContext, library: &Arc<Library>) -> Result<()> {
        if library.default_args.is_empty() {
            return Ok(());
        }
        let mut taken: BTreeSet<String> = capsql_report::parameter_names(&self.0);
        for entry in library.entries().iter().filter(|entry| !entry.is_private()) {
            if let Some(definition) = entry.definition().ok().filter(|found| found.help.field("feeds").is_none()) {
                taken.extend(definition.parameters.iter().map(|parameter| parameter.name.clone()));
            }
        }
        let Some(key) = library.default_args.keys().find(|key| !taken.contains(*key)) else { return Ok(()) };
        for (keys, place) in [(TOP_LEVEL_KEYS, "above the first [section]"), (CHECK_KEYS, "under [check]")] {
            if keys.split(' ').any(|known| known == key.replace('-', "_")) {
                fail!("{key} is under [args] in the project's file, where it does nothing: move it {place}");
            }
        }
        // The key may belong to a query whose file is broken, so the message names such a file.
        let broken = broken_files(library).into_iter().next().map(|(_, reason)| format!(" Note that {reason}"));
        fail!(
            "no query takes {key}, a key of [args].{} Correct or remove it.{}",
            did_you_mean(key, &taken),
            broken.unwrap_or_default()
        )
    }
}
