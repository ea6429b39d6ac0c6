//! The commands `capsql list` and `capsql show`.

use std::collections::BTreeSet;
use std::sync::Arc;

use capsql_core::error::{Error, Result, fail};
use capsql_core::library::find;
use capsql_core::output::{Format, Printer, Rows, report};
use capsql_planner::{Library, Parameter, did_you_mean};
use datafusion::prelude::SessionContext;

use crate::settings::Settings;

const REPORT_TAG: &str = "report";
const MAIN_TOPIC: &str = "main";
/// The functions that answer what most people come to ask, in the order in which they are listed.
const MAIN_QUESTIONS: [&str; 5] = ["plan", "savings", "forecast", "purchase_ladder", "plan_review"];
/// The other topics come between these two lists, in order of name.
const FIRST_TOPICS: [&str; 9] =
    [MAIN_TOPIC, REPORT_TAG, "check", "sizing", "costs", "quotas", "usage", "load", "storage"];
const LAST_TOPICS: [&str; 2] = ["scalar", "source"];

struct Listed {
    name: String,
    tags: Vec<String>,
    summary: String,
}

impl Listed {
    fn topic(&self) -> &str {
        if MAIN_QUESTIONS.contains(&self.name.as_str()) && self.tags != [REPORT_TAG] {
            return MAIN_TOPIC;
        }
        self.tags.first().map_or("other", String::as_str)
    }

    fn has_tag(&self, wanted: &str) -> bool {
        self.topic().eq_ignore_ascii_case(wanted) || self.tags.iter().any(|tag| tag.eq_ignore_ascii_case(wanted))
    }

    fn place_in_list(&self) -> (Option<usize>, usize, String, Option<usize>, String) {
        let place = |list: &[&str], name: &str| list.iter().position(|known| *known == name);
        let topic = self.topic();
        let among_first = place(&FIRST_TOPICS, topic).unwrap_or(FIRST_TOPICS.len());
        (
            place(&LAST_TOPICS, topic),
            among_first,
            topic.to_owned(),
            place(&MAIN_QUESTIONS, &self.name),
            self.name.clone(),
        )
    }
}

/// Lists all that can be listed, and then fails if any file is broken.
pub fn list(settings: &Settings, tag: Option<&str>) -> Result<()> {
    let library = settings.library.load()?;
    let mut printer = Printer::new(&settings.output());
    printer.print(&listing(&library, settings, tag, settings.format)?)?;
    printer.finish()?;
    let mut broken: Vec<Error> =
        library.entries().iter().filter_map(|entry| entry.definition().err()).map(Into::into).collect();
    let last = broken.pop();
    broken.iter().for_each(report);
    last.map_or(Ok(()), Err)
}

/// Goes by topic. A table for a person shows the topic, and the formats for programs have all the tags.
pub fn listing(library: &Library, settings: &Settings, tag: Option<&str>, format: Format) -> Result<Rows> {
    let mut listed = Vec::new();
    for entry in library.entries().iter().filter(|entry| !entry.is_private()) {
        let Ok(definition) = entry.definition() else { continue };
        let mut tags = definition.help.tags();
        if definition.help.field("feeds").is_some() {
            tags.push("source");
        }
        if definition.returns.is_some() {
            tags.push("scalar");
        }
        let tags = tags.into_iter().map(str::to_owned).collect();
        listed.push(Listed { name: entry.name.clone(), tags, summary: definition.help.summary() });
    }
    let mut known_tags: BTreeSet<String> = listed.iter().flat_map(|item| item.tags.clone()).collect();
    known_tags.extend([MAIN_TOPIC, REPORT_TAG].map(str::to_owned));
    if tag.is_none_or(|wanted| wanted.eq_ignore_ascii_case(REPORT_TAG)) {
        let reports = capsql_report::list(&settings.library)?.into_iter();
        listed.extend(reports.map(|(name, summary)| Listed { name, tags: vec![REPORT_TAG.to_owned()], summary }));
    }
    listed.retain(|item| tag.is_none_or(|wanted| item.has_tag(wanted)));
    if let Some(tag) = tag.filter(|_| listed.is_empty()) {
        let hint = did_you_mean(tag, &known_tags);
        fail!("no query has the tag {tag}.{hint} The tags are {}", Vec::from_iter(known_tags).join(", "));
    }
    listed.sort_by_cached_key(Listed::place_in_list);
    if matches!(format, Format::Table | Format::Vertical) {
        let rows = listed.into_iter().map(|item| [item.topic().to_owned(), item.name, item.summary]);
        return Rows::of_texts(["topic", "name", "summary"], rows.collect());
    }
    let rows = listed.into_iter().map(|item| [item.name, item.tags.join(", "), item.summary]);
    Rows::of_texts(["name", "tags", "summary"], rows.collect())
}

pub fn show(library: &Library, settings: &Settings, name: &str) -> Result<String> {
    let entry = match find(library, name) {
        Ok(entry) => entry,
        Err(unknown) => return capsql_report::source(&settings.library, name)?.or(show_scalar(name)?).ok_or(unknown),
    };
    let definition = entry.definition()?;
    let help = &definition.help;
    let mut sections =
        vec![format!("{} ({})", entry.name, entry.path.as_deref().unwrap_or("built in")), help.description.clone()];
    if !help.tags().is_empty() {
        sections.push(format!("Tags: {}", help.tags().join(", ")));
    }
    sections.extend(help.field("needs").map(|needs| format!("Needs: {needs}")));
    let describe = |parameter: &Parameter| {
        let default =
            parameter.default.as_ref().map_or_else(|| "required".to_owned(), |default| format!("default {default}"));
        let meaning = help.field(&parameter.name).map(|meaning| format!("\n      {meaning}")).unwrap_or_default();
        format!("\n  {} {}, {default}{meaning}", parameter.name, parameter.parameter_type)
    };
    if !definition.parameters.is_empty() {
        sections.push(format!("Parameters:{}", definition.parameters.iter().map(describe).collect::<String>()));
    }
    let columns: String =
        help.result_columns().map(|(names, meaning)| format!("\n  {names}\n      {meaning}")).collect();
    sections.extend((!columns.is_empty()).then(|| format!("Columns:{columns}")));
    sections.extend(help.field("example").map(|sql| format!("Example: {sql}")));
    let sql = entry.sql.lines().skip_while(|line| line.trim().is_empty() || line.trim_start().starts_with("--"));
    sections.push(sql.collect::<Vec<_>>().join("\n"));
    sections.retain(|section| !section.is_empty());
    Ok(sections.join("\n\n") + "\n")
}

fn show_scalar(name: &str) -> Result<Option<String>> {
    let context = SessionContext::new();
    capsql_udfs::register_with(&context, Arc::default())?;
    let state = context.state();
    let name = name.to_lowercase();
    let scalar = state.scalar_functions().get(&name).and_then(|function| function.documentation());
    let documentation = scalar.or_else(|| state.aggregate_functions().get(&name)?.documentation());
    Ok(documentation
        .map(|documentation| format!("{}\n\n{}\n", documentation.syntax_example, documentation.description)))
}
