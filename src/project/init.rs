//! `capsql init`.

use std::path::{Path, PathBuf};

use capsql_core::error::{At, Result, fail};
use capsql_core::output::{Format, note, write_whole};
use capsql_sources::{Input, StoreAuth, without_secrets};
use clap::ValueEnum;
use include_dir::{Dir, include_dir};
use toml::Value;

use super::PROJECT_FILE;
use crate::repl::Shell;
use crate::settings::Settings;

static STARTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/project/starter");

const DEADLINES_FILE: &str = "deadlines.csv";

/// Writes the starter files that the current folder lacks. The project's file is written last.
pub fn init(settings: &Settings) -> Result<()> {
    if Path::new(PROJECT_FILE).exists() {
        fail!("this folder has a {PROJECT_FILE} already, which is left as it is. Run `capsql init` in another");
    }
    let mut project = project_file(settings)?;
    write_missing(&STARTER)?;
    project += &draft_deadlines(settings);
    write_whole(Path::new(PROJECT_FILE), &project)?;
    let data = if settings.inputs.sources.is_empty() && settings.inputs.demo.is_none() { " --demo" } else { "" };
    note(&format!(
        "wrote {PROJECT_FILE}\n\nSet current_cu in it to the CU that you have today. Try:\n  capsql{data} run plan\n  capsql test\n  capsql{data} run long_tasks --arg at_least='20 minutes'\n  capsql{data} check\n  capsql{data} report weekly -o weekly.html"
    ));
    Ok(())
}

/// Drafts the deadlines from the history, and returns the lines of the project's file that load them.
fn draft_deadlines(settings: &Settings) -> String {
    if settings.inputs.sources.iter().any(|source| source.name == "deadlines")
        || (settings.inputs.sources.is_empty() && settings.inputs.demo.is_none())
    {
        return String::new();
    }
    let source = format!("[[source]]\nkind = \"deadlines\"\nlocation = \"{DEADLINES_FILE}\"\n");
    // The lines are commented out for the demo, which has its own deadlines, and for an existing file, which may hold
    // anything.
    let commented_out =
        format!("\n# To plan with the deadlines in this file:\n# {}\n", source.trim_end().replace('\n', "\n# "));
    if Path::new(DEADLINES_FILE).exists() {
        note(&format!("kept {DEADLINES_FILE}"));
        return commented_out;
    }
    let to_file = Settings { output_file: Some(DEADLINES_FILE.into()), format: Format::Csv, ..settings.clone() };
    let drafted = Shell::open(to_file, false).and_then(|mut shell| {
        shell.run_query("draft_deadlines", &[])?;
        shell.finish()
    });
    if let Err(error) = drafted {
        note(&format!(
            "did not draft {DEADLINES_FILE}: {error}\nLater, run: capsql run draft_deadlines -o {DEADLINES_FILE}"
        ));
        return commented_out;
    }
    note(&format!("wrote {DEADLINES_FILE}: edit it to say when each job must really end"));
    if settings.inputs.demo.is_some() {
        commented_out
    } else {
        format!(
            "\n# When each job must end. It is a draft from the history, for you to edit. Its rows win over window_end.\n{source}"
        )
    }
}

fn write_missing(folder: &Dir) -> Result<()> {
    for file in folder.files() {
        let path = file.path();
        if path.exists() {
            note(&format!("kept {}", path.display()));
            continue;
        }
        std::fs::create_dir_all(folder.path()).at(folder.path().display())?;
        write_whole(path, file.contents_utf8().unwrap_or_default())?;
        note(&format!("wrote {}", path.display()));
    }
    folder.dirs().try_for_each(write_missing)
}

/// The zone is written down, so that the project's days are the same on every machine.
fn project_file(settings: &Settings) -> Result<String> {
    let zone = Value::from(settings.inputs.zone.as_str());
    let mut text = format!("# The zone of days, of times of day, and of times that name none.\ntimezone = {zone}\n\n");
    if settings.inputs.store_auth != StoreAuth::default()
        && let Some(how) = settings.inputs.store_auth.to_possible_value()
    {
        text += &format!("store_auth = {}\n\n", Value::from(how.get_name()));
    }
    if !settings.library.query_folders.is_empty() {
        let mut folders = vec![Path::new("queries")];
        folders.extend(
            settings.library.query_folders.iter().map(PathBuf::as_path).filter(|path| *path != Path::new("queries")),
        );
        let folders: Vec<String> = folders.iter().map(|path| path.display().to_string()).collect();
        text += &format!("# A later folder overrides an earlier one.\nqueries = {}\n\n", Value::from(folders));
    }
    if settings.inputs.demo.is_some() {
        text += "# The built-in sample warehouse. Remove this line when you add a source.\ndemo = true\n\n";
    }
    if settings.inputs.sources.is_empty() {
        text += "# Your exports, as KIND=LOCATION. `capsql list --tag source` lists the kinds.\n";
        text += "# source = [\"maxcompute=history/\", \"quotas=quotas.csv\"]\n\n";
    }
    text += "# Defaults for every query, check and report that takes them, in SQL too.\n[args]\n";
    text += "# window_start = \"01:00\"\n# window_end = \"06:00\"\n# current_cu = 100\n# total_cu = 100\n";
    if !settings.inputs.sources.is_empty() {
        text += "\n# Your exports, a [[source]] each. `capsql list --tag source` lists the kinds.";
    }
    for (key, name_key, inputs) in
        [("source", "kind", &settings.inputs.sources), ("table", "name", &settings.inputs.tables)]
    {
        for input in inputs {
            text += &format!("\n[[{key}]]\n{}", entry(name_key, input)?);
        }
    }
    Ok(text)
}

fn entry(name_key: &str, Input { name, location, reading }: &Input) -> Result<String> {
    if location.contains("://") && without_secrets(location) != *location {
        fail!("the location of {name} holds a secret, which is not written to a file. Give it with each run");
    }
    let keys = [
        (name_key, Some(Value::from(name.as_str()))),
        ("location", Some(location.as_str().into())),
        ("encoding", reading.encoding.map(|encoding| encoding.name().into())),
        ("date_format", reading.date_format.as_deref().map(Value::from)),
        ("decimal", reading.decimal.map(|mark| format!("{mark:?}").to_lowercase().into())),
        ("columns", reading.columns.clone().map(Value::from)),
        ("sheet", reading.sheet.as_deref().map(Value::from)),
        ("skip_bad_rows", reading.skip_bad_rows.then_some(true.into())),
    ];
    Ok(keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))).collect())
}
