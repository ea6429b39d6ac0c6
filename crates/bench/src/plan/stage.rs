//! A stage of a plan.

use std::time::Duration;

use capsql_core::error::Result;
use capsql_kernels::arrivals::{SHAPES, Shape};
use capsql_planner::did_you_mean;
use toml::Spanned;

use super::events::{Action, Event, Origin, Scales};
use super::file::{PlanFile, StageEntry, StageKind, offset, value};
use super::no_such_engine;

const HISTORY: &str = "history";

pub struct Stage {
    pub name: String,
    /// The file and line of its arrivals.
    pub place: String,
    pub is_online: bool,
    pub engines: Vec<String>,
    pub events: Vec<Event>,
    pub arrivals: Option<Arrivals>,
    pub seed: i64,
    pub concurrency: usize,
    pub timeout: Duration,
    /// How often each query runs before the clock starts.
    pub warm_up: usize,
    pub compares_rows: bool,
}

/// The times at which the events that have none of their own are due.
pub struct Arrivals {
    /// A query that returns the column `arrival_seconds`, and optionally the column `query`.
    pub sql: String,
    /// Arrivals at or after this time are not run.
    pub until: Option<Duration>,
}

impl Stage {
    pub fn of(
        file: &PlanFile,
        listed: &Spanned<StageEntry>,
        engines: &[&str],
        seed: i64,
        scales: Scales,
    ) -> Result<Self> {
        let entry = listed.get_ref();
        let is_online = entry.kind == StageKind::Online;
        if is_online {
            file.forbid(&[("engines", offset(&entry.engines))], "an offline stage, as all must do the same online")?;
        } else {
            let keys = [
                ("shape", offset(&entry.shape)),
                ("arrivals", offset(&entry.arrivals)),
                ("warm_up", offset(&entry.warm_up)),
                ("compare_rows", offset(&entry.compare_rows)),
            ];
            file.forbid(&keys, "an online stage")?;
        }
        if let Some(names) = &entry.engines {
            if let Some(name) = names.get_ref().iter().find(|name| !engines.contains(&name.as_str())) {
                return file.refuse(names, no_such_engine(name, engines));
            }
            if names.get_ref().is_empty() {
                return file.refuse(names, "name an engine, or remove the key for all of them");
            }
        }
        let seed = value(&entry.seed).unwrap_or(seed);
        let arrivals = arrivals(file, entry, seed)?;
        let events = events(file, entry, arrivals.is_some(), scales)?;
        let is_timed = arrivals.is_some() || events.iter().any(|event| event.at.is_some() && !event.is_control());
        let default_timeout = Duration::from_secs(if is_online { 600 } else { 24 * 3600 });
        let timing = entry.shape.as_ref().or(entry.arrivals.as_ref());
        Ok(Self {
            name: entry.name.get_ref().0.clone(),
            place: timing.map_or_else(|| file.place(listed), |key| file.place(key)),
            is_online,
            engines: value(&entry.engines).unwrap_or_else(|| engines.iter().map(|name| name.to_string()).collect()),
            events,
            arrivals,
            seed,
            concurrency: entry.concurrency.map_or(if is_timed { 8 } else { 1 }, |count| count.0),
            timeout: entry.timeout.map_or(default_timeout, |time| time.0),
            warm_up: value(&entry.warm_up).map_or(0, |count| count.0),
            compares_rows: is_online && value(&entry.compare_rows).unwrap_or(true),
        })
    }

    pub fn kind(&self) -> &'static str {
        if self.is_online { "online" } else { "offline" }
    }

    pub fn origins(&self) -> Vec<&Origin> {
        let origins = self.events.iter().filter_map(|event| match &event.action {
            Action::Load(origin) => Some(origin),
            _ => None,
        });
        origins.collect()
    }
}

fn arrivals(file: &PlanFile, entry: &StageEntry, seed: i64) -> Result<Option<Arrivals>> {
    let is_history = value(&entry.shape).as_deref() == Some(HISTORY);
    if !is_history {
        file.forbid(&[("speedup", offset(&entry.speedup))], "shape = \"history\"")?;
    }
    if is_history || entry.shape.is_none() {
        file.forbid(&[("rate", offset(&entry.rate))], "a shape such as \"poisson\", in an online stage")?;
    }
    for number in entry.rate.iter().chain(&entry.speedup) {
        if !(number.get_ref().is_finite() && *number.get_ref() > 0.0) {
            return file.refuse(number, "give a number above 0");
        }
    }
    let until = value(&entry.duration).map(|time| time.0);
    let sql = match (&entry.shape, &entry.arrivals) {
        (None, None) => {
            let keys = [("duration", offset(&entry.duration)), ("seed", offset(&entry.seed))];
            return file.forbid(&keys, "shape or arrivals, in an online stage").map(|()| None);
        }
        (Some(_), Some(sql)) => return file.refuse(sql, "give shape or arrivals, not both"),
        (None, Some(sql)) => sql.get_ref().clone(),
        (Some(_), None) if is_history => {
            let speedup = value(&entry.speedup).unwrap_or(1.0);
            format!("SELECT arrival_seconds FROM history_workload(speedup => {speedup:e})")
        }
        (Some(shape), None) => {
            let name = shape.get_ref();
            if Shape::named(name).is_none() {
                let known: Vec<&str> = SHAPES.iter().map(|(name, _)| *name).chain([HISTORY]).collect();
                let hint = did_you_mean(name, &known);
                return file.refuse(shape, format!("there is no shape {name}.{hint} Choose from {}", known.join(", ")));
            }
            let Some((rate, duration)) = value(&entry.rate).zip(until) else {
                return file.refuse(shape, "this shape needs the keys rate and duration");
            };
            format!("SELECT * FROM workload('{name}', {rate:e}, '{} microseconds', {seed})", duration.as_micros())
        }
    };
    Ok(Some(Arrivals { sql, until }))
}

fn events(file: &PlanFile, stage: &StageEntry, has_arrivals: bool, scales: Scales) -> Result<Vec<Event>> {
    let is_online = stage.kind == StageKind::Online;
    let mut events: Vec<Event> = Vec::new();
    for (place, listed) in stage.events.get_ref().iter().enumerate() {
        let entry = listed.get_ref();
        if !is_online {
            file.forbid(&[("at", offset(&entry.at))], "an online stage")?;
        }
        if !has_arrivals || entry.at.is_some() {
            file.forbid(&[("weight", offset(&entry.weight))], "an event that is drawn for a shape or for arrivals")?;
        }
        for event in Event::all_of(file, listed, &format!("{}_{}", stage.name.get_ref().0, place + 1), scales)? {
            if is_online && matches!(event.action, Action::Load(_)) {
                return file.refuse(listed, "tables are loaded in an offline stage");
            }
            let differs = |other: &Event| other.name == event.name && other.action != event.action;
            if events.iter().any(differs) {
                return file.refuse(listed, format!("another event of this stage is named {}. Rename one", event.name));
            }
            events.push(event);
        }
    }
    let untimed = events.iter().filter(|event| event.at.is_none()).count();
    let timed = events.iter().filter(|event| event.at.is_some() && !event.is_control()).count();
    match (untimed, timed) {
        (0, 0) => file.refuse(&stage.events, "a stage needs a query, a load, or a command without at"),
        (0, _) if has_arrivals => file.refuse(&stage.events, "every event has at, so none is left for the arrivals"),
        (1.., 1..) if !has_arrivals => {
            file.refuse(&stage.events, "only some queries have at. Give it to all, or give the stage a shape")
        }
        _ => Ok(events),
    }
}
