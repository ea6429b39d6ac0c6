//! How good `plan`'s answer and its range are where jobs run in stages, which the history doesn't show.

use std::io::Result;
use std::path::Path;

use capsql_kernels::calendar::{DAY_US, HOUR_US, SECOND_US};
use capsql_kernels::replay::Recorded;

use crate::accuracy::{FIRST_SEED, spread};
use crate::instances::{Batch, drawn_shapes, shapes};
use crate::support::alibaba_trace;
use crate::warehouse::{FIRST_MIDNIGHT_US, Warehouse};
use crate::{SOURCES, capsql, save};

const SEEDS: u64 = 5;
const NIGHTS: usize = 10;
/// Of the true need. Each batch is recorded on one of these in turn, and on ample cores.
const SCARCE_SHARES: [f64; 5] = [0.85, 1.0, 1.3, 2.0, 4.0];
const AMPLE_SHARE: f64 = 1000.0;

/// Only the job, the submission, the end and the total CPU.
fn history(batch: &Batch, cores: u32, is_fair: bool) -> Warehouse {
    let mut made = Warehouse { tasks: Vec::new(), edges: Vec::new() };
    for (day, night) in (0..).zip(batch.record(cores, is_fair)) {
        let instant_us = |seconds: f64| FIRST_MIDNIGHT_US + day * DAY_US + HOUR_US + seconds as i64 * SECOND_US;
        let first = made.tasks.len() as u32;
        for ((job, timing), parents) in (0..).zip(night).zip(&batch.parents) {
            made.edges.extend(parents.iter().map(|&parent| (first + parent as u32, first + job)));
            made.tasks.push(Recorded {
                id_rank: first + job,
                start_us: instant_us(timing.submit),
                end_us: instant_us(timing.end),
                cpu_seconds: timing.cpu_seconds,
                job: Some(job),
                ..Recorded::default()
            });
        }
    }
    made
}

pub fn plans(folder: &Path) -> Result<()> {
    let trace = alibaba_trace()?.map(std::fs::read_to_string).transpose()?;
    let shapes = trace.as_deref().map_or_else(drawn_shapes, shapes);
    let (mut without_edges, mut widths, mut held) = (Vec::new(), Vec::new(), 0);
    for (layers, width) in [(5, 24), (24, 4)] {
        let mut errors = [Vec::new(), Vec::new()];
        for seed in FIRST_SEED..FIRST_SEED + SEEDS {
            let batch = Batch::new(&shapes, seed, layers, width, NIGHTS);
            for (turn, policy) in [(0, "fifo"), (2, "fair")] {
                let need = f64::from(batch.need(policy == "fair"));
                let shares = [SCARCE_SHARES[(seed + turn) as usize % SCARCE_SHARES.len()], AMPLE_SHARE];
                for (share, errors) in shares.into_iter().zip(&mut errors) {
                    let cores = (need * share).round() as u32;
                    save(&history(&batch, cores, policy == "fair"), folder)?;
                    let sql = format!(
                        "SELECT needed_cu, cu_low, cu_high FROM plan(current_cu => {cores}, headroom => 1, policy => '{policy}')
                         WHERE method = 'replay'"
                    );
                    let run = |sources: &[&str]| capsql(folder, &[sources, &["-c", &sql]].concat());
                    let (with, timed) = (run(&SOURCES), run(&SOURCES[..2]).number(0, 0));
                    let [planned, low, high] = [0, 1, 2].map(|column| with.number(0, column));
                    println!(
                        "{layers} x {width}, seed {seed}, {policy}, recorded on {share} of {need} CU: plan {planned} \
                         ({low} to {high}), without dependencies {timed}"
                    );
                    errors.push(planned / need - 1.0);
                    without_edges.push(timed / planned - 1.0);
                    widths.push((high - low) / need);
                    held += usize::from((low..=high).contains(&need));
                }
            }
        }
        let [scarce, ample] = errors.map(spread);
        println!("{layers} layers of {width}, on 0.85 to 4 times the need: {scarce}; on ample CU: {ample}");
    }
    println!("without dependencies, beside with them: {}", spread(without_edges));
    println!("the range holds the need in {held} of {}; its width: {}", widths.len(), spread(widths.clone()));
    Ok(())
}
