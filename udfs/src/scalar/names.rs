//! Turns the texts that name tasks, jobs and tables into numbers.

use std::hash::Hash;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::HashMap;
use datafusion::error::Result;
use rayon::prelude::*;
use twox_hash::XxHash3_64;

use super::rows::Rows;

/// Stands for a text, which a map would have to fetch for each comparison. Among a billion texts, the chance that two
/// share one is under 1e-20.
type Fingerprint = (u64, u64);

fn fingerprint(text: &str) -> Fingerprint {
    let half = |seed: u64| XxHash3_64::oneshot_with_seed(seed, text.as_bytes());
    (half(0), half(0x9E37_79B9_7F4A_7C15))
}

/// Those of each piece of the column in turn, so that its text is never all in memory.
fn fingerprints(rows: &Rows, name: &str) -> Result<impl Iterator<Item = Result<Vec<Option<Fingerprint>>>>> {
    let of_piece = |piece: Result<ArrayRef>| {
        Ok(cast(&piece?, &DataType::Utf8View)?.as_string_view().iter().map(|text| text.map(fingerprint)).collect())
    };
    Ok(rows.pieces(name)?.map(of_piece))
}

fn number<Key: Eq + Hash>(numbers: &mut HashMap<Key, u32>, key: Key) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

/// By row: a number for its text, in the order in which the texts first come.
pub fn numbered(rows: &Rows, name: &str) -> Result<Vec<Option<u32>>> {
    let (mut numbers, mut by_row) = (HashMap::new(), Vec::with_capacity(rows.count()));
    for texts in fingerprints(rows, name)? {
        by_row.extend(texts?.into_iter().map(|text| Some(number(&mut numbers, text?))));
    }
    Ok(by_row)
}

/// The same for the tasks' jobs. Those of one name in two projects differ.
pub fn job_numbers(tasks: &Rows) -> Result<Vec<Option<u32>>> {
    let (projects, jobs) = rayon::join(|| numbered(tasks, "project"), || numbered(tasks, "job"));
    let mut numbers = HashMap::new();
    Ok(projects?.into_iter().zip(jobs?).map(|(project, job)| Some(number(&mut numbers, (project, job?)))).collect())
}

/// Pairs of rows of the tasks, parent first. An edge to an absent task is left out.
pub fn edges(dependencies: &Rows, tasks: &Rows) -> Result<Vec<(u32, u32)>> {
    if dependencies.count() == 0 {
        return Ok(Vec::new());
    }
    let (mut rows, mut numbers) = (HashMap::with_capacity(tasks.count()), 0_u32..);
    for ids in fingerprints(tasks, "task_id")? {
        rows.extend(ids?.into_iter().zip(&mut numbers).filter_map(|(id, row)| Some((id?, row))));
    }
    let row_of = |id: Option<Fingerprint>| rows.get(&id?).copied();
    let mut edges = Vec::with_capacity(dependencies.count());
    for (parents, children) in fingerprints(dependencies, "parent_id")?.zip(fingerprints(dependencies, "child_id")?) {
        let ids = parents?.into_par_iter().zip(children?);
        edges.par_extend(ids.filter_map(|(parent, child)| row_of(parent).zip(row_of(child))));
    }
    Ok(edges)
}
