//! Which files of a folder are not read.

use std::path::Path;

use super::delivery::is_manifest;
use crate::audit::Reporting;
use crate::location::{ListedFile, Place};

/// In a folder, these are taken for notes that lie beside the data.
const NOT_DATA: [&str; 14] =
    ["md", "pdf", "html", "png", "jpg", "docx", "sql", "py", "sh", "toml", "yaml", "yml", "crc", "ini"];
const NOTE_NAMES: [&str; 3] = ["readme", "license", "notes"];
/// The name prefixes of the marker files that Hadoop and Spark write next to the data.
const MARKERS: [&str; 5] = ["_success", "_metadata", "_common_metadata", "_committed", "_started"];

/// A file that the user named directly is never skipped.
pub fn reason_to_skip(found: &ListedFile) -> Option<(&'static str, Reporting)> {
    // MaxCompute writes a table's files into this folder.
    let is_dotted = |part: &str| part.starts_with(['.', '~']) && part != ".odps";
    let is_hidden = |part: &str| is_dotted(part) || (part.starts_with('_') && !part.contains('='));
    let extension = Path::new(&found.relative).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let bytes = match &found.place {
        _ if found.relative.is_empty() => return None,
        Place::Disk(path) => path.metadata().ok()?.len(),
        Place::Bucket(object) => object.meta.size,
        Place::Web(_) => return None,
    };
    let name = found.relative.rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_note = matches!(extension.as_str(), "" | "txt") && NOTE_NAMES.iter().any(|note| name.starts_with(*note));
    if is_manifest(found) {
        Some(("manifests of a delivery left out", Reporting::AuditOnly))
    } else if found.relative.split('/').any(is_hidden) {
        let is_routine = bytes == 0
            || found.relative.split('/').any(is_dotted)
            || MARKERS.iter().any(|marker| name.starts_with(*marker));
        Some(match is_routine {
            true => ("hidden files and markers left out", Reporting::AuditOnly),
            false => ("files left out because their name or their folder's starts with _", Reporting::Everywhere),
        })
    } else if is_note || NOT_DATA.contains(&extension.as_str()) {
        Some(("files left out because they are not data", Reporting::Everywhere))
    } else {
        (bytes == 0).then_some(("empty files left out", Reporting::Everywhere))
    }
}
