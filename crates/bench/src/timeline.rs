//! Which event of a stage is due when. Every engine and repeat gets the same.

use std::collections::HashMap;
use std::time::Duration;

use capsql_core::error::{At, Result, fail};
use capsql_core::session::{Session, SessionOptions, Work};
use capsql_kernels::arrivals::MAX_ARRIVALS;
use capsql_planner::did_you_mean;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use futures::TryStreamExt;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::plan::{Arrivals, LONGEST_TIME, Plan, Stage};

#[derive(Clone, Copy)]
pub struct Due {
    /// Its place among the stage's events.
    pub event: usize,
    /// The time since the stage's start. If None, the event is due as soon as a connection is free.
    pub at: Option<Duration>,
}

/// In order of time, by the stage's name.
pub type Timelines = HashMap<String, Vec<Due>>;

pub async fn of_plan(plan: &Plan, session_options: &SessionOptions, work: &Work) -> Result<Timelines> {
    let mut session = Session::open(session_options.clone(), work).await?;
    let mut timelines = Timelines::new();
    for stage in &plan.stages {
        let listed = stage.events.iter().enumerate().filter(|(_, event)| !event.is_control());
        let mut timeline: Vec<Due> = listed.map(|(place, event)| Due { event: place, at: event.at }).collect();
        if let Some(arrivals) = &stage.arrivals {
            timeline.retain(|due| due.at.is_some());
            timeline.extend(drawn(stage, arrivals, &mut session, work).await.at(&stage.place)?);
        }
        timeline.sort_by_key(|due| due.at);
        timelines.insert(stage.name.clone(), timeline);
    }
    Ok(timelines)
}

/// Draws events like cards from a shuffled deck. The deck holds each event as many times as its weight, so the mix is
/// exact after every full deck.
async fn drawn(stage: &Stage, arrivals: &Arrivals, session: &mut Session, work: &Work) -> Result<Vec<Due>> {
    let mut times = evaluate(stage, arrivals, session, work).await?;
    if times.is_empty() {
        fail!("nothing arrives in this stage. Raise its rate or its duration");
    }
    times.sort();
    let untimed = stage.events.iter().enumerate().filter(|(_, event)| event.at.is_none());
    let mut deck: Vec<usize> = untimed.flat_map(|(place, event)| std::iter::repeat_n(place, event.weight)).collect();
    let mut generator = ChaCha8Rng::seed_from_u64(stage.seed as u64);
    // The arrivals have used the first stream of this seed.
    generator.set_stream(1);
    let mut dealt = 0;
    let mut deal = || {
        let place = dealt % deck.len();
        if place == 0 {
            deck.shuffle(&mut generator);
        }
        dealt += 1;
        deck[place]
    };
    Ok(times.into_iter().map(|(at, named)| Due { event: named.unwrap_or_else(&mut deal), at: Some(at) }).collect())
}

/// Each arrival's time, and its event if it names one.
async fn evaluate(
    stage: &Stage,
    arrivals: &Arrivals,
    session: &mut Session,
    work: &Work,
) -> Result<Vec<(Duration, Option<usize>)>> {
    let Some(query) = session.plan(&arrivals.sql, work).await? else { fail!("arrivals must be a query") };
    let mut batches = session.execute(query, work).await?;
    let Ok(time_column) = batches.schema().index_of("arrival_seconds") else {
        fail!("arrivals must give a column arrival_seconds")
    };
    let event_named = |name: &str| -> Result<usize> {
        let names = stage.events.iter().map(|event| &event.name);
        match stage.events.iter().position(|event| event.name == name && !event.is_control()) {
            Some(place) => Ok(place),
            None => fail!("an arrival names the query {name}, which the stage lacks.{}", did_you_mean(name, names)),
        }
    };
    let mut times = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        let seconds = cast(batch.column(time_column), &DataType::Float64)?;
        let names = batch.column_by_name("query").map(|names| cast(names, &DataType::Utf8)).transpose()?;
        let mut names = names.iter().flat_map(|names| names.as_string::<i32>().iter());
        for seconds in seconds.as_primitive::<Float64Type>() {
            let (at, name) =
                (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()), names.next().flatten());
            match at {
                Some(at) if arrivals.until.is_some_and(|until| at >= until) => {}
                Some(at) if at <= LONGEST_TIME => times.push((at, name.map(event_named).transpose()?)),
                _ => fail!("an arrival_seconds is NULL, negative or over 366 days"),
            }
        }
        if times.len() > MAX_ARRIVALS {
            fail!("that is over {MAX_ARRIVALS} arrivals. Give the stage a shorter duration");
        }
    }
    Ok(times)
}
