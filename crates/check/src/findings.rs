//! What the checks found, and the one table that shows it.

use capsql_core::error::{Error, Result, fail, failure};
use capsql_core::output::{Cell, Format, Rows};
use datafusion::logical_expr::LogicalPlan;

/// The rule that is reported when a source was given, but has no rows for a table that a check needs.
pub const EMPTY_SOURCE: &str = "empty_source";

/// Ordered from the most severe to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The check could not run. A check can't return this severity itself.
    Failed,
    Error,
    Warning,
    Skipped,
    Info,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Skipped => "skipped",
            Self::Info => "info",
        }
    }
}

pub struct Finding {
    pub severity: Severity,
    /// Empty if the check has no such column.
    pub rule: String,
    pub message: String,
    /// The check's other columns.
    pub details: Vec<(String, Cell)>,
}

impl Finding {
    pub fn new(severity: Severity, message: String) -> Self {
        Self { severity, rule: String::new(), message, details: Vec::new() }
    }

    /// Its members, with the details as an object.
    pub fn members(&self, check: &str) -> [(&'static str, Cell); 5] {
        let text = |text: &str| Cell::Text(text.to_owned());
        [
            ("check", text(check)),
            ("severity", text(self.severity.name())),
            ("rule", text(&self.rule)),
            ("message", text(&self.message)),
            ("details", Cell::Struct(self.details.clone())),
        ]
    }
}

/// The names of a check's columns, of which `severity` and `message` are two.
pub struct Columns(Vec<String>);

impl Columns {
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let names: Vec<String> = plan.schema().fields().iter().map(|field| field.name().clone()).collect();
        for required in ["severity", "message"] {
            if names.iter().filter(|name| name.eq_ignore_ascii_case(required)).count() != 1 {
                fail!("a check needs one column {required}, but its columns are {}", names.join(", "));
            }
        }
        Ok(Self(names))
    }

    pub fn finding(&self, row_number: usize, row: Vec<Cell>) -> Result<Finding> {
        let mut finding = Finding::new(Severity::Failed, String::new());
        for (name, cell) in self.0.iter().zip(row) {
            match name.to_lowercase().as_str() {
                "severity" => finding.severity = severity_of(row_number, &cell)?,
                // One NULL part makes the whole message NULL. The finding must still be reported.
                "message" if cell == Cell::Null => finding.message = "(The message is NULL.)".to_owned(),
                "message" => finding.message = cell.exact(),
                "rule" => finding.rule = cell.exact(),
                _ => finding.details.push((name.clone(), cell)),
            }
        }
        Ok(finding)
    }
}

/// An unknown severity is an error. If `critical` were read as a low severity, the run would pass.
fn severity_of(row_number: usize, cell: &Cell) -> Result<Severity> {
    let allowed = [Severity::Error, Severity::Warning, Severity::Info, Severity::Skipped];
    allowed.into_iter().find(|severity| severity.name().eq_ignore_ascii_case(cell.exact().trim())).ok_or_else(|| {
        failure!("row {row_number} has the severity {}. Give error, warning, info or skipped", cell.readable(0))
    })
}

pub struct Outcome {
    pub check: String,
    pub findings: Vec<Finding>,
}

impl Outcome {
    /// The highest severity, or `passed`.
    pub fn status(&self) -> &'static str {
        let most_severe = self.findings.iter().map(|finding| finding.severity).min();
        most_severe.filter(|severity| *severity != Severity::Info).map_or("passed", Severity::name)
    }
}

pub struct Outcomes(pub Vec<Outcome>);

impl Outcomes {
    /// Each finding with the name of its check. The most severe come first, and equal ones keep their order.
    pub fn findings(&self) -> Vec<(&str, &Finding)> {
        let mut all = Vec::new();
        for outcome in &self.0 {
            all.extend(outcome.findings.iter().map(|finding| (outcome.check.as_str(), finding)));
        }
        all.sort_by_key(|(_, finding)| finding.severity);
        all
    }

    pub fn checks_with(&self, severity: Severity) -> Vec<&str> {
        let has_it = |outcome: &&Outcome| outcome.findings.iter().any(|finding| finding.severity == severity);
        self.0.iter().filter(has_it).map(|outcome| outcome.check.as_str()).collect()
    }

    pub fn all_skipped(&self) -> bool {
        self.0.iter().all(|outcome| outcome.status() == Severity::Skipped.name())
    }

    pub fn failures(&self) -> impl Iterator<Item = Error> {
        let failed = self.findings().into_iter().filter(|(_, finding)| finding.severity == Severity::Failed);
        failed.map(|(check, finding)| failure!("{check}: {}", finding.message))
    }

    /// Such as `1 error, 2 warnings; 7 checks: 2 with findings, 1 skipped, 4 passed`.
    pub fn summary(&self) -> String {
        if self.0.is_empty() {
            return "no check was run".to_owned();
        }
        let findings = self.findings();
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| {
            counted(findings.iter().filter(|(_, finding)| finding.severity == severity).count(), severity.name())
        });
        let groups: [(&[&str], &str); 4] = [
            (&["failed"], "failed"),
            (&["error", "warning"], "with findings"),
            (&["skipped"], "skipped"),
            (&["passed"], "passed"),
        ];
        let parts = groups.into_iter().filter_map(|(statuses, label)| {
            let checks = self.0.iter().filter(|outcome| statuses.contains(&outcome.status())).count();
            (checks > 0).then(|| format!("{checks} {label}"))
        });
        format!("{errors}, {warnings}; {}: {}", counted(self.0.len(), "check"), Vec::from_iter(parts).join(", "))
    }

    /// The formats for people leave out the details, because the message already describes them.
    pub fn rows(&self, format: Format) -> Result<Rows> {
        let findings = self.findings().into_iter();
        let rows = findings.map(|(check, finding)| finding.members(check).map(|(_, cell)| cell.exact()));
        if matches!(format, Format::Table | Format::Vertical | Format::Markdown) {
            let rows = rows.map(|[check, severity, rule, message, _]| [check, severity, rule, message]);
            return Rows::of_texts(["check", "severity", "rule", "message"], rows.collect());
        }
        Rows::of_texts(["check", "severity", "rule", "message", "details"], rows.collect())
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
