//! `--cluster` and `capsql cluster`.

#[cfg(feature = "cluster")]
mod harness;
#[cfg(feature = "cluster")]
mod library;
#[cfg(feature = "cluster")]
mod nodes;
#[cfg(feature = "cluster")]
mod results;

use crate::support::Folder;

#[test]
fn a_password_in_the_url_is_refused_and_not_shown() {
    let outcome = Folder::new().run(&["--cluster", "df://ann:hunter2@127.0.0.1:1", "-c", "SELECT 1"]);
    assert!(!outcome.failed_with(&["--cluster", "df://HOST:PORT"]).stderr.contains("hunter2"));
}

#[cfg(not(feature = "cluster"))]
#[test]
fn a_build_without_the_feature_names_it() {
    Folder::new().run(&["--cluster", "127.0.0.1:1", "-c", "SELECT 1"]).failed_with(&["--features cluster"]);
    Folder::new().run(&["cluster", "scheduler"]).failed_with(&["--features cluster"]);
}
