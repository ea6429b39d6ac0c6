//! `capsql reference`: every function's own help, as one Markdown page.

use std::collections::BTreeMap;

use capsql_core::error::Result;
use capsql_core::library::broken_files;
use capsql_core::output::warn;
use capsql_planner::{Definition, Library, Parameter};
use capsql_udfs::scalar_help;

const SCALARS: &str = "scalar";

/// Groups the functions by their first tag. Source kinds are left out, because users do not call them and the manual
/// has separate pages for them.
pub fn reference(library: &Library) -> Result<String> {
    for (_, reason) in broken_files(library) {
        warn(&reason);
    }
    let mut sections: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for entry in library.entries().iter().filter(|entry| !entry.is_private()) {
        let Ok(definition) = entry.definition() else { continue };
        let tags = definition.help.tags();
        let topic = match definition.returns {
            _ if definition.help.field("feeds").is_some() => continue,
            Some(_) => SCALARS,
            None => tags.first().copied().unwrap_or("other"),
        };
        sections.entry(topic.to_owned()).or_default().insert(entry.name.clone(), describe(&entry.name, definition));
    }
    for (name, syntax, description) in scalar_help() {
        let text = format!("`{syntax}`\n\n{}\n", escaped(description));
        sections.entry(SCALARS.to_owned()).or_default().insert(name.to_owned(), text);
    }

    let mut page = "# Functions\n\nWritten by `capsql reference` from each function's own help.\n\n".to_owned();
    for (topic, functions) in &sections {
        let links: Vec<String> = functions.keys().map(|name| format!("[{0}](#{0})", escaped(name))).collect();
        page += &format!("- **{}**: {}\n", escaped(topic), links.join(", "));
    }
    for (topic, functions) in &sections {
        page += &format!("\n## Topic: {}\n", escaped(topic));
        for (name, text) in functions {
            page += &format!("\n### {}\n\n{text}", escaped(name));
        }
    }
    Ok(page)
}

fn describe(name: &str, definition: &Definition) -> String {
    let names: Vec<&str> = definition.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let returns = definition.returns.as_ref().map(|returns| format!(" gives `{returns}`")).unwrap_or_default();
    let mut text = format!("`{name}({})`{returns}\n\n{}\n", names.join(", "), escaped(&definition.help.description));
    if !names.is_empty() {
        text += "\n| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n";
    }
    for Parameter { name, parameter_type, default, .. } in &definition.parameters {
        let default = default.as_ref().map_or_else(|| "required".to_owned(), |default| format!("`{default}`"));
        let meaning = escaped(definition.help.field(name).unwrap_or_default());
        text += &format!(
            "| `{name}` | {parameter_type} | {} | {} |\n",
            default.replace('|', "\\|"),
            meaning.replace('|', "\\|")
        );
    }
    let cell = |text: &str| escaped(text).replace('|', "\\|");
    let columns =
        definition.help.result_columns().map(|(names, meaning)| format!("| `{names}` | {} |\n", cell(meaning)));
    let columns: String = columns.collect();
    if !columns.is_empty() {
        text += &format!("\n| Column | Meaning |\n|---|---|\n{columns}");
    }
    text.extend(definition.help.field("example").map(|sql| format!("\nExample: `{sql}`\n")));
    text
}

/// Help text may use Markdown but not HTML, so only `<` is escaped.
fn escaped(text: &str) -> String {
    text.replace('<', "&lt;")
}
