//! Reads the command line, runs the command, and returns the exit status.

mod allocator;
mod archive;
mod commands;
mod flags;
mod project;
mod resolve;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capsql_bench as bench;
use capsql_check as check;
use capsql_check::Verdict;
use capsql_cluster as cluster;
use capsql_core::error::{At, Error, Result, fail};
use capsql_core::library;
use capsql_core::output::{Format, report, write_whole};
use capsql_core::session::{
    STACK_BYTES, machine_memory_bytes, remove_spills, watch_for_interrupts, watch_for_termination, watch_memory,
};
use capsql_serve as serve;
use clap::Parser;

use self::commands::{Command, CommandLine, completions};
use self::flags::Flags;
use self::project::Project;
use self::resolve::resolve;
use crate::help;
use crate::project::{init, test_files};
use crate::repl::{self, Shell};

const FOUND_ERROR: u8 = 1;
const FAILED: u8 = 2;

/// Runs capsql with the process's arguments.
pub fn run() -> ExitCode {
    let command_line = CommandLine::parse();
    watch_for_interrupts();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| dispatch(command_line));
    let outcome = worker.map(|worker| worker.join());
    remove_spills();
    match outcome {
        Ok(Ok(Ok(Verdict::Fine) | Err(Error::ClosedPipe))) => return ExitCode::SUCCESS,
        Ok(Ok(Ok(Verdict::FoundError))) => return ExitCode::from(FOUND_ERROR),
        Ok(Ok(Err(error))) => report(&error),
        Err(error) => report(&error.into()),
        // The panic has printed its own message.
        Ok(Err(_)) => {}
    }
    ExitCode::from(FAILED)
}

fn dispatch(mut command_line: CommandLine) -> Result<Verdict> {
    let mut flags = command_line.take_flags();
    let could_not_start = |error: Error, of_project: check::Options| match &command_line.command {
        Some(Command::Check { options, .. }) => check::could_not_start(error, &options.clone().over(of_project)),
        _ => Err(error),
    };
    let mut project = match Project::find(&flags) {
        Ok(project) => project,
        Err(error) => return could_not_start(error, check::Options::default()),
    };
    let (check_options, serve_options) = (project.check.clone(), project.serve.clone());
    if matches!(command_line.command, Some(Command::Report { .. })) {
        // A report takes its format from its file's extension, so the project's output settings do not apply.
        (project.flags.format, project.flags.output) = (None, None);
        flags.format = flags.format.or(Some(Format::Markdown));
    }
    let mut settings = match resolve(flags.clone(), project) {
        Ok(settings) => settings,
        Err(error) => return could_not_start(error, check_options),
    };
    let CommandLine { sql, file, command, .. } = command_line;
    let has_script = !sql.is_empty() || !file.is_empty();
    if has_script && command.is_some() {
        fail!("-c and -f run SQL, and can't go with a command");
    }
    if !settings.args.is_empty()
        && !matches!(command, Some(Command::Run { .. } | Command::Check { .. } | Command::Report { .. }))
    {
        fail!("--arg goes with `run NAME`, `check` or `report`. In SQL, write name => value");
    }
    // The memory watchdog can end the process. These commands must survive a large query, or must stop the engines
    // that they started, so they run without it.
    let is_long_running =
        matches!(command, Some(Command::Serve { .. } | Command::Cluster { .. } | Command::Bench { .. }));
    if !is_long_running {
        settings.memory_limit_bytes = settings.memory_limit_bytes.or(machine_memory_bytes().map(|bytes| bytes / 4 * 3));
        allocator::keep_freed_memory_for_a_while();
        settings
            .memory_limit_bytes
            .into_iter()
            .for_each(|bytes| watch_memory(bytes, allocator::give_back_freed_memory));
    }
    // `cluster` and `bench` handle signals themselves, because they must shut down in a certain order.
    if !matches!(command, Some(Command::Cluster { .. } | Command::Bench { .. })) {
        watch_for_termination(!matches!(command, Some(Command::Serve { .. })));
    }
    let done = match command {
        Some(Command::Check { names, options, .. }) => {
            return check::run(settings.session(), &names, options.over(check_options), &settings.output());
        }
        Some(Command::Report { name, .. }) => {
            capsql_report::run(settings.session(), name.as_deref(), settings.output(), settings.language)
        }
        Some(Command::Serve { options, .. }) => serve::run(settings.session(), options.over(serve_options)),
        Some(Command::Bench { plan, options, .. }) => {
            bench::run(settings.session(), &plan, options, settings.inputs.store_auth, &settings.output())
        }
        Some(Command::Run { name, .. }) => {
            let args = settings.args.clone();
            let mut shell = Shell::open(settings, false)?;
            shell.run_query(&name, &args)?;
            shell.finish()
        }
        Some(Command::Collect { archive, replace, .. }) => archive::collect(settings, &archive, replace),
        Some(Command::Verify { archive, repair, .. }) => archive::verify(settings, &archive, repair),
        Some(Command::Cluster { node, .. }) => cluster::run(&settings.node(), node),
        Some(Command::Init { .. }) => init(&settings),
        Some(Command::Test { paths, .. }) => test(paths, &flags),
        Some(Command::Reference { .. }) => {
            let page = help::reference(&*settings.library.load()?)?;
            match &settings.output_file {
                Some(path) => write_whole(path, &page),
                None => Ok(write!(io::stdout(), "{page}")?),
            }
        }
        Some(Command::Completions { shell, .. }) => {
            let library = settings.library.load()?;
            let mut names = library.names();
            names.retain(|name| !name.starts_with('_'));
            let reports = capsql_report::list(&settings.library)?.into_iter().map(|(name, _)| name).collect();
            Ok(io::stdout().write_all(&completions(shell, names, check::names(&library), reports))?)
        }
        Some(Command::List { tag, .. }) => help::list(&settings, tag.as_deref()),
        Some(Command::Show { name, .. }) => {
            Ok(write!(io::stdout(), "{}", help::show(&*settings.library.load()?, &settings, &name)?)?)
        }
        None if !has_script && io::stdin().is_terminal() => repl::interact(settings),
        None => {
            let mut scripts: Vec<(Option<String>, String)> = sql.into_iter().map(|sql| (None, sql)).collect();
            for path in file {
                scripts.push((Some(path.display().to_string()), library::read_text(&path).at(path.display())?));
            }
            if !has_script {
                scripts.push((None, library::decode(io::stdin()).at("standard input")?));
            }
            let mut shell = Shell::open(settings, false)?;
            for (file, script) in scripts {
                shell.run_script(&script, file.as_deref())?;
            }
            shell.finish()
        }
    };
    done.map(|()| Verdict::Fine)
}

fn test(mut paths: Vec<PathBuf>, flags: &Flags) -> Result<()> {
    if paths.is_empty() {
        paths.push(Project::find(flags)?.folder.unwrap_or_default().join("tests"));
    }
    crate::project::test(&test_files(&paths)?, |own_flags| {
        let parsed = CommandLine::try_parse_from(["capsql"].iter().chain(own_flags));
        let flags = flags.clone().over(parsed.map_err(|error| Error::Failed(error.to_string()))?.take_flags());
        let project = Project::find(&flags)?.for_tests();
        resolve(flags, project)
    })
}
