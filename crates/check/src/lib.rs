//! `capsql check`: runs the saved queries that return findings, and tells of what they found.

mod choose;
mod findings;
mod lookups;
mod needs;
mod options;
mod runner;
mod webhook;

use capsql_core::error::{Error, Result, fail};
use capsql_core::output::{OutputOptions, Printer, note, report};
use capsql_core::session::{Engine, SessionOptions, before_forced_exit};

pub use self::choose::names;
use self::findings::{Finding, Outcome, Outcomes, Severity};
pub use self::options::Options;
use self::runner::Runner;
use self::webhook::Webhook;

/// The result of a run in which no check failed to run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Fine,
    FoundError,
}

/// Runs the named checks, or with no names all of them.
pub fn run(
    session_options: SessionOptions,
    names: &[String],
    options: Options,
    output: &OutputOptions,
) -> Result<Verdict> {
    let webhook = Webhook::configured(&options)?;
    if let Some(webhook) = webhook.clone() {
        let session_options = session_options.clone();
        before_forced_exit(move |cause| {
            let Some(error) = cause else { return };
            let posted = webhook.notify(&Outcomes(Vec::new()), &Err(error.clone()), Some(&session_options));
            posted.err().iter().for_each(report);
        });
    }
    let outcomes = match run_checks(&session_options, names, &options) {
        Ok(outcomes) => outcomes,
        Err(error) => return notify_webhook(webhook, &Outcomes(Vec::new()), Err(error), Some(&session_options)),
    };
    let printed = print(&outcomes, output);
    outcomes.failures().for_each(|failure| report(&failure));
    note(&outcomes.summary());
    notify_webhook(webhook, &outcomes, printed.and_then(|()| verdict_of(&outcomes, &options)), Some(&session_options))
}

/// Ends a run whose settings can't be read. The webhook is notified, because silence would look like a run without
/// findings.
pub fn could_not_start(error: Error, options: &Options) -> Result<Verdict> {
    let webhook = Webhook::configured(options).inspect_err(report).unwrap_or_default();
    notify_webhook(webhook, &Outcomes(Vec::new()), Err(error), None)
}

/// Posts to the webhook, if there is one. Returns the verdict, or the webhook's error if the post failed.
fn notify_webhook(
    webhook: Option<Webhook>,
    outcomes: &Outcomes,
    verdict: Result<Verdict>,
    session_options: Option<&SessionOptions>,
) -> Result<Verdict> {
    let Some(webhook) = webhook.filter(|_| !matches!(verdict, Err(Error::Interrupted))) else { return verdict };
    match webhook.notify(outcomes, &verdict, session_options) {
        Ok(()) => verdict,
        Err(undelivered) => {
            verdict.err().iter().for_each(report);
            Err(undelivered)
        }
    }
}

fn run_checks(session_options: &SessionOptions, names: &[String], options: &Options) -> Result<Outcomes> {
    // A misspelt name is reported before any time is spent on reading.
    let chosen = choose::checks(&*session_options.library.load()?, names, &options.exclude, &session_options.args)?;
    let mut engine = Engine::new(session_options.threads)?;
    engine.warns_once = true;
    let mut runner = Runner::open(&engine, session_options.clone())?;
    let mut outcomes = Vec::new();
    for check in chosen {
        let findings = match runner.findings_of(&check) {
            Ok(findings) => findings,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => vec![Finding::new(Severity::Failed, error.to_string())],
        };
        outcomes.push(Outcome { check, findings });
    }
    Ok(Outcomes(outcomes))
}

fn print(outcomes: &Outcomes, output: &OutputOptions) -> Result<()> {
    let mut printer = Printer::new(output);
    printer.print(&outcomes.rows(output.format)?).and_then(|()| printer.finish()).or_else(Error::unless_closed_pipe)
}

fn verdict_of(outcomes: &Outcomes, options: &Options) -> Result<Verdict> {
    let [failed, skipped] = [Severity::Failed, Severity::Skipped].map(|severity| outcomes.checks_with(severity));
    if !failed.is_empty() {
        fail!("could not run {}", failed.join(", "));
    }
    if options.fail_on_skip && !skipped.is_empty() {
        fail!("--fail-on-skip is set, and these were skipped: {}. Supply or --exclude them", skipped.join(", "));
    }
    if outcomes.all_skipped() {
        fail!(
            "nothing was checked, as each check lacks its input. Give what its row asks for, or run it in the folder of the project's capsql.toml"
        );
    }
    Ok(if outcomes.checks_with(Severity::Error).is_empty() { Verdict::Fine } else { Verdict::FoundError })
}
