//! Seeded faults in the stored archive of format 3. `CAPSQL_TEST_FAULTS` says how many; 50 by default.

use std::path::PathBuf;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{HEADER, bucket, files, with_stored};
use crate::support::{Folder, Outcome, in_parallel};

const LATER: [&str; 4] = ["--source", "maxcompute=later.csv", "--source", "storage=later_storage.csv"];

fn stored() -> Folder {
    let folder = with_stored(3);
    let rows = "d,t,ods,Terminated,2026-03-03 04:00:00,2026-03-03 05:00:00,400,,\n\
                e,t,ods,Terminated,2026-03-04 04:00:00,2026-03-04 05:00:00,500,,\n";
    folder.write("later.csv", [HEADER, rows].concat());
    folder.write("later_storage.csv", "day,bytes\n2026-03-04,40\n");
    folder
}

/// Every column of every row.
fn history(folder: &Folder) -> Outcome {
    folder.query("tasks=archive", "SELECT * FROM tasks ORDER BY 1; SELECT * FROM storage ORDER BY 1")
}

fn collect_later(folder: &Folder) -> Outcome {
    folder.run(&[&["collect", "archive"][..], &LATER].concat())
}

fn collect_in_bucket(folder: &Folder, killed_at_step: Option<usize>) -> (std::process::ExitStatus, usize) {
    let mut command = folder.command(&[&["collect", "s3://plans/archive"][..], &LATER].concat());
    bucket::run(command.env("TMPDIR", folder.path()), folder.path(), killed_at_step)
}

/// Gives what an error must name.
fn damage(folder: &Folder, random: &mut ChaCha8Rng) -> String {
    let mut all: Vec<(PathBuf, Vec<u8>)> = files(folder).into_iter().collect();
    let name_of = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().into_owned();
    if random.random_ratio(1, 10) {
        let newest = all.iter().map(|file| name_of(&file.0)).filter(|name| name.ends_with(".json")).max().unwrap();
        all.iter().filter(|file| name_of(&file.0) == newest).for_each(|file| std::fs::remove_file(&file.0).unwrap());
        return "manifest is lost".to_owned();
    }
    let (path, mut bytes) = all.swap_remove(random.random_range(0..all.len()));
    let place = random.random_range(0..bytes.len());
    match random.random_range(0..4) {
        0 => std::fs::remove_file(&path),
        1 => std::fs::write(&path, &bytes[..place]),
        _ => {
            bytes[place] ^= 1 << random.random_range(0..8);
            std::fs::write(&path, bytes)
        }
    }
    .unwrap();
    name_of(&path)
}

#[test]
fn a_fault_gives_the_whole_history_or_names_the_damage() {
    let sound = stored();
    let before = history(&sound).succeeded().stdout;
    let (status, steps) = collect_in_bucket(&sound, None);
    let after = history(&sound).succeeded().stdout;
    assert!(status.success() && steps > 10 && after.lines().count() == before.lines().count() + 3, "{steps} {after}");

    let count = std::env::var("CAPSQL_TEST_FAULTS").map_or(50, |count| count.parse().unwrap());
    let outcomes = in_parallel((0..count).collect(), |seed: u64| {
        let (folder, random) = (stored(), &mut ChaCha8Rng::seed_from_u64(seed));
        let named = if seed.is_multiple_of(4) {
            let step = random.random_range(0..steps);
            let (status, reached) = collect_in_bucket(&folder, Some(step));
            assert_eq!((status.code(), reached), (None, step + 1), "seed {seed}: the kill did not land");
            None
        } else {
            Some(damage(&folder, random))
        };
        let read = history(&folder);
        if read.status == Some(0) {
            assert!(read.stdout == before || (named.is_none() && read.stdout == after), "seed {seed}: {read:#?}");
            collect_later(&folder).succeeded();
            assert_eq!(history(&folder).succeeded().stdout, after, "seed {seed}");
            return "whole";
        }
        let (named, damaged) = (named.unwrap_or_else(|| panic!("seed {seed}: {read:#?}")), files(&folder));
        read.failed_with(&[&named, "--repair"]);
        collect_later(&folder);
        let left = files(&folder);
        assert!(damaged.iter().all(|(path, bytes)| left.get(path) == Some(bytes)), "seed {seed}: a file is gone");
        folder.run(&["verify", "archive", "--repair"]).succeeded();
        // With the exports collected again, nothing is missing.
        let exports = ["maxcompute=monday.csv", "maxcompute=tuesday.csv"].map(|source| ["--source", source]).concat();
        folder.write("storage.csv", "day,bytes\n2026-03-02,20\n2026-03-03,30\n");
        folder
            .run(&[&["collect", "archive", "--source", "storage=storage.csv"][..], &LATER, &exports].concat())
            .succeeded();
        let figures =
            |history: &str| history.lines().map(|row| row.split(',').take(4).collect()).collect::<Vec<String>>();
        assert_eq!(figures(&history(&folder).succeeded().stdout), figures(&after), "seed {seed}");
        "named"
    });
    let whole = outcomes.iter().filter(|outcome| **outcome == "whole").count();
    println!("{count} faults: {whole} gave the whole history, and the others an error that names the damage");
    assert!(whole > 0 && whole < outcomes.len());
}
