//! What a log lacks, or holds that a plain run would not.

use std::collections::BTreeMap;

use crate::audit::{Finding, Reporting};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    CutLine,
    BadLine,
    MissingPart,
    Compacted,
    Unfinished,
    NoStart,
    LostJobEvent,
    LostStageEvent,
    LostTaskEnd,
    LostTask,
    LostExecutor,
    BackwardTask,
    BackwardTime,
    RepeatedEvent,
    OverlappingJob,
    RetriedStage,
    SpeculativeTask,
}

impl Problem {
    fn text(self) -> &'static str {
        match self {
            Self::CutLine => "cut last lines left out",
            Self::BadLine => "lines left out because they can't be read",
            Self::MissingPart => "files missing from a rolling log",
            Self::Compacted => "compacted logs, from which Spark has dropped the finished jobs",
            Self::Unfinished => "unfinished applications, taken to end at their last event",
            Self::NoStart => "applications whose start was lost, taken to start at their first event",
            Self::LostJobEvent => "jobs whose start or end was lost",
            Self::LostStageEvent => "stages whose start or end was lost, taken from their tasks",
            Self::LostTaskEnd => "tasks whose end was lost, kept as running",
            Self::LostTask => "tasks of finished stages whose events were lost",
            Self::LostExecutor => "executors left out because their ExecutorAdded was lost or never came",
            Self::BackwardTask => "tasks left out because each ends before it starts",
            Self::BackwardTime => "ends before their start, moved to it",
            Self::RepeatedEvent => "repeated events left out",
            Self::OverlappingJob => "overlapping jobs, submitted while another ran",
            Self::RetriedStage => "retried stages",
            Self::SpeculativeTask => "speculative tasks",
        }
    }

    /// Whether the log is complete despite this problem.
    fn is_routine(self) -> bool {
        matches!(self, Self::RepeatedEvent | Self::OverlappingJob | Self::RetriedStage | Self::SpeculativeTask)
    }
}

#[derive(Default, Clone)]
pub struct Problems {
    /// The file that is being read, or the log.
    pub place: String,
    /// For each problem, its count and its first example.
    counts: BTreeMap<Problem, (usize, String)>,
}

impl Problems {
    pub fn note(&mut self, problem: Problem, count: usize, example: impl FnOnce() -> String) {
        if count > 0 {
            let place = &self.place;
            let known = self.counts.entry(problem).or_insert_with(|| (0, format!("{place}, {}", example())));
            known.0 = known.0.saturating_add(count);
        }
    }

    /// How many things are missing from the middle of the log.
    pub fn losses(&self) -> i64 {
        let is_loss =
            |problem: Problem| !problem.is_routine() && !matches!(problem, Problem::CutLine | Problem::Unfinished);
        let losses = self.counts.iter().filter(|(problem, _)| is_loss(**problem));
        losses.fold(0, |sum: i64, (_, (count, _))| sum.saturating_add(*count as i64))
    }

    pub fn into_findings(self, source: &str) -> Vec<Finding> {
        let finding = |(problem, (count, example)): (Problem, (usize, String))| {
            let reporting = if problem.is_routine() { Reporting::AuditOnly } else { Reporting::Everywhere };
            Finding::new(source, problem.text(), count, example).reported(reporting)
        };
        self.counts.into_iter().map(finding).collect()
    }
}
