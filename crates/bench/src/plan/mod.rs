//! A plan, validated whole before anything runs.

mod engine;
mod events;
mod file;
mod stage;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use capsql_core::error::{Result, fail};
use capsql_planner::did_you_mean;

pub use self::engine::{Client, EnginePlan, Kind, Server};
pub use self::events::{Action, Origin, Scales, Source};
pub use self::file::{LONGEST_TIME, Prices};
use self::file::{PlanEntry, PlanFile, value};
pub use self::stage::{Arrivals, Stage};

const SHORTEST_SAMPLE: Duration = Duration::from_millis(100);

pub struct Plan {
    pub name: String,
    /// Absolute.
    pub folder: PathBuf,
    pub repeats: usize,
    pub records: Option<String>,
    pub currency: Option<String>,
    pub sample_every: Duration,
    pub scales: Scales,
    pub engines: Vec<EnginePlan>,
    pub stages: Vec<Stage>,
}

impl Plan {
    /// Keeps only the `chosen` engines. If that list is empty, it keeps them all.
    pub fn read(path: &Path, chosen: &[String]) -> Result<Self> {
        let (file, entry) = PlanFile::read(path)?;
        if entry.engine.is_empty() || entry.stage.is_empty() {
            fail!("{}: a plan needs at least one [[engine]] and one [[stage]]", path.display());
        }
        check_settings(&file, &entry)?;
        let names: Vec<&str> = entry.engine.iter().map(|engine| engine.get_ref().name.get_ref().0.as_str()).collect();
        if let Some(name) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
            fail!("--engine: {}", no_such_engine(name, &names));
        }
        if let Some(reference) = entry.reference.as_ref().filter(|name| !names.contains(&name.get_ref().as_str())) {
            return file.refuse(reference, no_such_engine(reference.get_ref(), &names));
        }

        let scales = Scales { tpch: value(&entry.tpch_scale), ssb: value(&entry.ssb_scale) };
        let stages = entry.stage.iter().map(|stage| Stage::of(&file, stage, &names, entry.seed, scales));
        let stages = stages.collect::<Result<Vec<_>>>()?;
        let mut engines = Vec::new();
        for (listed, name) in entry.engine.iter().zip(&names) {
            let engine = EnginePlan::of(&file, listed, &entry, &stages)?;
            if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
                engine::check_machine(&file, listed.get_ref())?;
                engines.push(engine);
            }
        }
        let in_folder = |location: String| match location.contains("://") || location.starts_with('~') {
            true => location,
            false => path.with_file_name("").join(location).to_string_lossy().into_owned(),
        };
        let plan = Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            folder: file.folder.clone(),
            repeats: entry.repeats.map_or(1, |count| count.0),
            records: entry.records.map(in_folder),
            currency: entry.currency,
            sample_every: value(&entry.sample_every).map_or(Duration::from_secs(1), |time| time.0),
            scales,
            engines,
            stages,
        };
        if scales.tpch.is_none() && plan.mentions("{tpch}") {
            fail!(
                "{}: {{tpch}} needs a size. Put tpch_scale = 1, or another, at the top of the plan",
                file.place_of("{tpch}")
            );
        }
        Ok(plan)
    }

    pub fn stages_of(&self, engine: &EnginePlan) -> Vec<&Stage> {
        self.stages.iter().filter(|stage| stage.engines.contains(&engine.name)).collect()
    }

    /// What this engine loads.
    pub fn origins_of(&self, engine: &EnginePlan) -> Vec<&Origin> {
        self.stages_of(engine).into_iter().flat_map(Stage::origins).collect()
    }

    /// Whether a command, or the SQL of an offline stage, uses this placeholder.
    pub fn mentions(&self, placeholder: &str) -> bool {
        let mut texts: Vec<&String> = Vec::new();
        for engine in &self.engines {
            texts.extend(engine.set_up.iter().chain(&engine.tear_down).flatten().chain(&engine.load));
            if let Kind::Client(client) = &engine.kind {
                texts.extend(&client.command);
            }
            for stage in self.stages_of(engine) {
                for event in &stage.events {
                    match &event.action {
                        Action::Query(sql) if !stage.is_online => {
                            texts.push(engine.overrides.get(&event.name).unwrap_or(sql))
                        }
                        Action::Command(words) => texts.extend(words),
                        _ => {}
                    }
                }
            }
        }
        texts.iter().any(|text| text.contains(placeholder))
    }
}

fn check_settings(file: &PlanFile, entry: &PlanEntry) -> Result<()> {
    if let Some(scale) = entry.tpch_scale.as_ref().filter(|scale| !(0.001..=10_000.0).contains(scale.get_ref())) {
        return file.refuse(scale, "tpch_scale is from 0.001 to 10000; 1 is about a gigabyte");
    }
    if let Some(scale) = entry.ssb_scale.as_ref().filter(|scale| !(0.01..=1000.0).contains(scale.get_ref())) {
        return file.refuse(scale, "ssb_scale is from 0.01 to 1000; 1 is about 6 million rows");
    }
    if let Some(every) = entry.sample_every.as_ref().filter(|every| every.get_ref().0 < SHORTEST_SAMPLE) {
        return file.refuse(every, "sample_every is at least 100 ms, as CPU time is counted in ticks of 10");
    }
    let engine_names: Vec<_> = entry.engine.iter().map(|engine| &engine.get_ref().name).collect();
    let stage_names: Vec<_> = entry.stage.iter().map(|stage| &stage.get_ref().name).collect();
    for names in [engine_names, stage_names] {
        let mut seen = BTreeSet::new();
        if let Some(name) = names.into_iter().find(|name| !seen.insert(name.get_ref().0.clone())) {
            return file.refuse(name, format!("the name {} is used twice. Choose another", name.get_ref().0));
        }
    }
    Ok(())
}

fn no_such_engine(name: &str, names: &[&str]) -> String {
    format!("the plan has no engine {name}.{} It has {}", did_you_mean(name, names), names.join(", "))
}
