//! The commands, as the user types them.

use std::path::PathBuf;

use capsql_bench as bench;
use capsql_check as check;
use capsql_cluster as cluster;
use capsql_serve as serve;
use capsql_sources as sources;
use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::flags::Flags;

const EXAMPLES: &str = "\
Examples:
  capsql --demo run plan --arg current_cu=100    what to buy for the sample warehouse
  capsql --source maxcompute=exports/ run plan   the same for your own
  capsql --demo                                  explore in SQL

Exit status: 0 fine, 1 `check` found an error, 2 anything failed.";

/// How much compute to buy, how to split it, and whether the nightly batch will end on time.
///
/// With no command it starts the REPL, or runs SQL from standard input when that is no terminal.
#[derive(Debug, Parser)]
#[command(name = "capsql", version, after_help = EXAMPLES)]
pub struct CommandLine {
    /// Run these statements, stopping at the first error
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    pub sql: Vec<String>,
    /// Run the statements of a file
    #[arg(short, long, conflicts_with = "sql")]
    pub file: Vec<PathBuf>,
    #[command(flatten)]
    pub flags: Flags,
    #[command(subcommand)]
    pub command: Option<Command>,
}

// Each command repeats the flags. If they were clap's global flags, a list that is given after the command would
// replace the one given before it.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a saved query or any table function
    Run {
        name: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// List the saved queries and table functions
    List {
        /// Only those with this tag
        #[arg(long)]
        tag: Option<String>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Show a query's or function's help, parameters and SQL
    Show {
        name: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// Run the checks, and exit with 1 if any finds an error
    Check {
        /// [default: every query tagged `check`]
        names: Vec<String>,
        #[command(flatten)]
        options: check::Options,
        #[command(flatten)]
        flags: Flags,
    },
    /// Write a report: give -o FILE.html, FILE.md or FILE.xlsx
    Report {
        /// [default: capacity; `capsql list --tag report` shows the others]
        name: Option<String>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Answer read-only SQL over the PostgreSQL protocol
    Serve {
        #[command(flatten)]
        options: serve::Options,
        #[command(flatten)]
        flags: Flags,
    },
    /// Drive query engines with a timed workload, and record how they did
    Bench {
        #[arg(value_name = "PLAN.toml")]
        plan: PathBuf,
        #[command(flatten)]
        options: bench::Options,
        #[command(flatten)]
        flags: Flags,
    },
    /// Merge the sources' tasks, storage and costs into a Parquet archive, without duplicates
    Collect {
        /// A folder, or an s3:// or oss:// URL. Read it back with --source tasks=ARCHIVE
        archive: String,
        /// First drop what it has for these dates, in the tables that the sources feed
        #[arg(long, value_name = "FIRST..LAST")]
        replace: Option<sources::Days>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Read a whole archive, and name what is damaged
    Verify {
        archive: String,
        /// Repair it, saving every row that can be saved
        #[arg(long)]
        repair: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Run a node of a Ballista cluster, which has no authentication
    Cluster {
        #[command(flatten)]
        node: cluster::Node,
        #[command(flatten)]
        flags: Flags,
    },
    /// Start a project in this folder: capsql.toml, and an example query, test, check and report
    Init {
        #[command(flatten)]
        flags: Flags,
    },
    /// Run a project's query tests
    Test {
        /// .slt files, or folders of them [default: tests/ beside capsql.toml]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Print a reference of every function, yours included, as Markdown
    Reference {
        #[command(flatten)]
        flags: Flags,
    },
    /// Print a shell's completion script
    Completions {
        shell: Shell,
        #[command(flatten)]
        flags: Flags,
    },
}

impl CommandLine {
    /// Merges the flags that come before the command with those that come after it.
    pub fn take_flags(&mut self) -> Flags {
        let before = std::mem::take(&mut self.flags);
        match &mut self.command {
            Some(
                Command::Run { flags, .. }
                | Command::List { flags, .. }
                | Command::Show { flags, .. }
                | Command::Check { flags, .. }
                | Command::Report { flags, .. }
                | Command::Serve { flags, .. }
                | Command::Bench { flags, .. }
                | Command::Collect { flags, .. }
                | Command::Verify { flags, .. }
                | Command::Cluster { flags, .. }
                | Command::Init { flags }
                | Command::Test { flags, .. }
                | Command::Reference { flags }
                | Command::Completions { flags, .. },
            ) => std::mem::take(flags).over(before),
            None => before,
        }
    }
}

/// A script that completes the commands, the flags, and the names that `run`, `show`, `check` and `report` take.
pub fn completions(shell: Shell, queries: Vec<String>, checks: Vec<String>, reports: Vec<String>) -> Vec<u8> {
    let mut command = CommandLine::command();
    let completed = [
        ("run", "name", &queries),
        ("show", "name", &queries),
        ("check", "names", &checks),
        ("report", "name", &reports),
    ];
    for (subcommand, argument, names) in completed {
        // The names come from files, so other characters are left out: the shell could run them as code.
        let plain = names.iter().filter(|name| name.chars().all(|next| next.is_alphanumeric() || next == '_'));
        let names = PossibleValuesParser::new(plain.map(|name| &*name.clone().leak()));
        command = command.mut_subcommand(subcommand, |own| own.mut_arg(argument, |name| name.value_parser(names)));
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "capsql", &mut script);
    script
}
