//! The REPL's commands that start with a dot, such as `.help`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use capsql_core::error::{At, Error, Result, fail, failure};
use capsql_core::library;
use capsql_core::output::{Format, Printer, Rows, note, refuse_to_replace_an_input, write_whole};
use capsql_core::session::{FILE_FUNCTIONS, Inputs};
use capsql_planner::habits::AGGREGATES;
use capsql_planner::{Definition, Entry, ValueType, did_you_mean};
use clap::ValueEnum;
use datafusion::arrow::datatypes::DataType;
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use super::psql;
use super::shell::Shell;
use crate::help;
use crate::settings::key_and_value;

pub const FORMATS: [&str; 6] = ["table", "vertical", "csv", "json", "ndjson", "markdown"];

/// Each command with its arguments, and what it does.
pub const COMMANDS: [(&str, &str); 13] = [
    (".help [NAME]", "these commands, or the help of a query or function"),
    (".tables [PATTERN]", "list the tables; * stands for any text"),
    (".describe NAME", "the columns of a table, a saved query or a call"),
    (".queries [TAG]", "list the saved queries and table functions"),
    (".run NAME [KEY=VALUE]...", "run one; quote a value that has spaces"),
    (".chart [COLUMN]...", "draw the last result"),
    (".save FILE", "write the last result, or its SQL as NAME.sql"),
    (".format [FORMAT]", "table, vertical, csv, json, ndjson or markdown"),
    (".pager [on|off]", "page what is taller than the terminal"),
    (".print TEXT", "print a line of text"),
    (".timer [on|off]", "show how long each statement takes"),
    (".reload", "read the data and the query files again"),
    (".quit", "leave, as Ctrl-D does"),
];

pub fn command_names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().filter_map(|(usage, _)| usage.split(' ').next())
}

impl Shell {
    pub(super) fn run_command(&mut self, line: &str) -> Result<()> {
        let line = line.trim_end_matches([';', ' ']);
        // Its text is not split into words, so it may have an apostrophe.
        if let Some(text) = line.strip_prefix(".print").filter(|text| text.is_empty() || text.starts_with(' ')) {
            return Ok(writeln!(io::stdout(), "{}", text.trim_start())?);
        }
        let words = words(line)?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            [".help"] => {
                let commands: String =
                    COMMANDS.iter().map(|(usage, meaning)| format!("{usage:<25} {meaning}\n")).collect();
                let keys = "SQL ends with a semicolon. Tab completes names, and Ctrl-C stops a query.";
                self.print_text(&format!("{commands}\n{keys}\n{}\n", psql::HELP))
            }
            [".help", name] => self.print_text(&help::show(&self.session.library, &self.settings, name)?),
            [".tables"] | [".tables", _] => {
                let pattern = words.get(1).copied().unwrap_or("*").to_lowercase();
                let mut names = self.session.table_names();
                names.retain(|name| fits_pattern(&name.to_lowercase(), &pattern));
                self.print_rows(&Rows::of_texts(["table"], names.into_iter().map(|name| [name]).collect())?)
            }
            [".describe", _, ..] => self.describe(line.trim_start_matches(".describe")),
            [".queries"] | [".queries", _] => {
                let tag = words.get(1).copied();
                let listing = help::listing(&self.session.library, &self.settings, tag, self.printer.format)?;
                self.print_rows(&listing)
            }
            [".run", name, ref args @ ..] => {
                let args = args.iter().filter(|word| **word != "--arg").map(|arg| key_and_value(arg));
                self.run_query(name, &args.collect::<Result<Vec<_>>>()?)
            }
            [".chart", ref columns @ ..] => self.chart(columns),
            [".save", file] => self.save(Path::new(file)),
            [".format"] => Ok(writeln!(io::stdout(), "{}", format!("{:?}", self.printer.format).to_lowercase())?),
            [".format", name] => {
                let format = Format::from_str(name, true)
                    .ok()
                    .filter(|format| !matches!(format, Format::Parquet | Format::Xlsx));
                self.printer.format = format.ok_or_else(|| {
                    failure!("the formats are {}. `.save` also writes .parquet and .xlsx", FORMATS.join(", "))
                })?;
                Ok(())
            }
            [".timer"] | [".timer", "on" | "off"] => {
                self.shows_time = words.get(1).map_or(!self.shows_time, |state| *state == "on");
                Ok(())
            }
            [".pager"] | [".pager", "on" | "off"] => {
                self.pager.is_on = words.get(1).map_or(!self.pager.is_on, |state| *state == "on");
                Ok(())
            }
            [".reload"] => {
                self.session = self.engine.run(async |work| self.session.reloaded(work).await)?;
                self.broken_files = library::broken_files(&self.session.library);
                self.warn_of_broken_files(None);
                // A result that was not kept whole can't be computed again: the old session's files are deleted.
                self.last_result.take_if(|last| last.rows.as_ref().is_none_or(|rows| !rows.is_whole()));
                note("Reloaded.");
                Ok(())
            }
            [".quit" | ".exit" | ".q"] => {
                self.has_quit = true;
                Ok(())
            }
            _ => {
                let name = words.first().copied().unwrap_or_default();
                match command_names().position(|known| known == name) {
                    Some(place) => fail!("write {}", COMMANDS[place].0),
                    None => {
                        fail!("there is no command {name}.{} .help lists them", did_you_mean(name, command_names()))
                    }
                }
            }
        }
    }

    fn describe(&mut self, relation: &str) -> Result<()> {
        // A function can't be planned without its required arguments, so its help is shown instead.
        let name = relation.trim().trim_end_matches("()").to_lowercase();
        if let Some(entry) = self.session.library.get(&name)
            && !self.session.table_names().contains(&name)
            && entry.definition()?.parameters.iter().any(|parameter| parameter.default.is_none())
        {
            return self.print_text(&help::show(&self.session.library, &self.settings, &name)?);
        }
        let sql = format!("SELECT * FROM {relation}");
        let plan = self.engine.run(async |work| self.session.plan(&sql, work).await)?;
        // The types are coerced first, because until then a union reports the types of its first branch.
        let config = self.session.context.copied_config();
        let plan = plan.map(|plan| TypeCoercion::new().analyze(plan, config.options())).transpose()?;
        let fields = plan.iter().flat_map(|plan| plan.schema().fields());
        let columns = fields.map(|field| [field.name().clone(), sql_type(field.data_type())]).collect();
        self.print_rows(&Rows::of_texts(["column", "type"], columns)?)
    }

    fn save(&mut self, path: &Path) -> Result<()> {
        if path.extension().is_none_or(|extension| extension == "sql") {
            return self.save_query(path.with_extension("sql"));
        }
        refuse_to_replace_an_input(&path.to_string_lossy(), &self.settings.inputs.all())?;
        let mut printer = Printer::new(&self.settings.output());
        (printer.format, printer.file) = (Format::of_file(path)?, Some(path.to_owned()));
        self.with_last_result(async |stream, _| printer.print_stream(stream, || ()).await)?;
        printer.finish()?;
        note(&format!("Wrote {}.", path.display()));
        Ok(())
    }

    /// A name without a folder is saved in the project's query folder. The query can be called at once.
    fn save_query(&mut self, mut path: PathBuf) -> Result<()> {
        let Some(sql) = self.last_sql.as_ref().map(|sql| format!("{sql};\n")) else {
            fail!("there is no SQL to save yet")
        };
        Definition::parse(&sql).map_err(Error::Failed).at("only a query or a function can be saved")?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_function = [&FILE_FUNCTIONS[..], &AGGREGATES].concat().contains(&name.as_str());
        if is_function || library::built_in(self.settings.library.built_in).get(&name).is_some() {
            fail!(
                "{name} is built in, and your query would replace it wherever it is called. \
                 Choose another name, such as my_{name}. To save the result, write .save {name}.csv"
            );
        }
        if let Some(folder) = self.settings.library.own_query_folder.as_ref().filter(|_| path.components().count() == 1)
        {
            std::fs::create_dir_all(folder).at(folder.display())?;
            path = folder.join(path);
        }
        let entry = Entry::new(&name, Some(path.display().to_string()), sql);
        entry.definition()?;
        if path.exists() {
            fail!("{} exists. Choose another name, or remove it first", path.display());
        }
        write_whole(&path, &entry.sql)?;
        note(&format!("Wrote {}. Run it with .run {}", path.display(), entry.name));
        self.session.library.add(entry);
        Ok(())
    }
}

/// In the pattern, `*` stands for any text.
fn fits_pattern(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    let Some(tail) = name.strip_prefix(start) else { return false };
    (0..=tail.len()).filter_map(|skipped| tail.get(skipped..)).any(|end| fits_pattern(end, rest))
}

fn sql_type(data_type: &DataType) -> String {
    ValueType::nearest(data_type).map_or_else(|| data_type.to_string(), |value_type| value_type.to_string())
}

/// Splits at spaces, but not inside quotes or brackets.
pub fn words(line: &str) -> Result<Vec<String>> {
    let mut words = vec![String::new()];
    let mut closer = None;
    for character in line.chars() {
        let last = words.len() - 1;
        match (closer, character) {
            (None, '\'' | '"') => closer = Some(character),
            (Some('\''), '\'') | (Some('"'), '"') => closer = None,
            (None, space) if space.is_whitespace() => words.push(String::new()),
            (None, '[') | (Some(']'), ']') => {
                closer = if closer.is_none() { Some(']') } else { None };
                words[last].push(character);
            }
            _ => words[last].push(character),
        }
    }
    if let Some(closer) = closer {
        fail!("a closing {closer} is missing");
    }
    words.retain(|word| !word.is_empty());
    Ok(words)
}
