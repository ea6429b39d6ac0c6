//! Parses a report's file into prose and blocks.

use capsql_core::error::{At, Error, Result, fail};
use capsql_core::session::is_word_character;
use capsql_planner::{Definition, Entry, ParameterType};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};

use super::files::ReportFile;
use super::options::Options;

pub struct Document {
    pub title: String,
    pub parameter_names: Vec<String>,
    /// The names of the parameters that are not tables or columns.
    pub value_names: Vec<String>,
    pub parts: Vec<Part>,
    /// The name of the table function that each block becomes. It contains a space, so no other function can have it.
    pub function_name: String,
    place: String,
    is_built_in: bool,
    parameters: Fence,
}

pub enum Part {
    Prose(String),
    Block(Fence, Options),
}

#[derive(Default)]
pub struct Fence {
    pub sql: String,
    /// The line of the opening fence, counted from 1.
    pub line: usize,
}

impl Document {
    /// Every block's settings and syntax are checked, even if it would be skipped.
    pub fn read(name: &str, file: &ReportFile) -> Result<Self> {
        let text = file.text()?;
        let mut document = Self {
            title: name.to_owned(),
            parameter_names: Vec::new(),
            value_names: Vec::new(),
            parts: Vec::new(),
            function_name: format!("report {}", name.replace('"', "")),
            place: file.place(),
            is_built_in: matches!(file, ReportFile::BuiltIn { .. }),
            parameters: Fence::default(),
        };
        let (mut prose_start, mut depth) = (0, 0_usize);
        let mut events = Parser::new(&text).into_offset_iter();
        while let Some((event, range)) = events.next() {
            match event {
                Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) if text[..range.start].trim().is_empty() => {
                    let inside = events.by_ref().map(|(event, _)| event);
                    document.title = text_of(inside.take_while(|event| !ends_heading(event)));
                    prose_start = range.end;
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) if is_sql(&label) => {
                    let inside = events.by_ref().map(|(event, _)| event);
                    let sql = text_of(inside.take_while(|event| !matches!(event, Event::End(_))));
                    let line = text[..range.start].matches('\n').count() + 1;
                    let place = document.place_of(line);
                    if depth > 0 {
                        fail!("{place}: a block can't be inside a list or a quotation. Move it out");
                    }
                    document.add_prose(&text[prose_start..range.start]);
                    document.add_fence(&label, Fence { sql, line }).at(place)?;
                    prose_start = range.end;
                }
                Event::Start(_) => depth += 1,
                Event::End(_) => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        document.add_prose(&text[prose_start..]);
        document.refuse_unused_parameters()?;
        Ok(document)
    }

    /// `WHERE project = project` would ignore an argument that the report says it was given.
    fn refuse_unused_parameters(&self) -> Result<()> {
        let is_used = |name: &&String| {
            self.parts.iter().any(|part| {
                let Part::Block(fence, _) = part else { return false };
                let mut after_signs = fence.sql.split('$').skip(1);
                after_signs.any(|rest| {
                    rest.split(|next| !is_word_character(next))
                        .next()
                        .is_some_and(|word| word.eq_ignore_ascii_case(name))
                })
            })
        };
        if let Some(name) = self.value_names.iter().find(|name| !is_used(name)) {
            let place = self.place_of(self.parameters.line);
            fail!("{place}: no block uses the parameter {name}. Write it as ${name}, or remove it");
        }
        Ok(())
    }

    fn add_prose(&mut self, prose: &str) {
        if !prose.trim().is_empty() {
            self.parts.push(Part::Prose(prose.trim_start_matches(['\r', '\n']).trim_end().to_owned()));
        }
    }

    fn add_fence(&mut self, label: &str, fence: Fence) -> Result<()> {
        let is_first = self.parameters.line == 0 && self.parts.iter().all(|part| matches!(part, Part::Prose(_)));
        match label.split_whitespace().nth(1) {
            None => {
                let options = Options::read(&fence.sql)?;
                Definition::parse(&self.function_sql(&fence.sql, fence.line)).map_err(Error::Failed).at("bad SQL")?;
                self.parts.push(Part::Block(fence, options));
            }
            Some("parameters") if is_first => {
                self.parameters = fence;
                let parsed = Definition::parse(&self.function_sql("SELECT 1", 0));
                let definition = parsed.map_err(Error::Failed).at("bad parameters")?;
                for parameter in definition.parameters {
                    if matches!(parameter.parameter_type, ParameterType::Value(_)) {
                        self.value_names.push(parameter.name.clone());
                    }
                    self.parameter_names.push(parameter.name);
                }
            }
            Some("parameters") => fail!("parameters are declared once, in the first block"),
            Some(other) => fail!("a block is fenced as `sql` or `sql parameters`, not `sql {other}`"),
        }
        Ok(())
    }

    pub fn place_of(&self, line: usize) -> String {
        format!("{}, line {line}", self.place)
    }

    /// A query as a table function of the report's parameters.
    pub fn function(&self, query: &str, fence_line: usize) -> Entry {
        let entry = Entry::new(&self.function_name, Some(self.place.clone()), self.function_sql(query, fence_line));
        if self.is_built_in { entry.not_own() } else { entry }
    }

    /// Blank lines are added so that the SQL keeps its line numbers from the file. The engine's errors then point at
    /// the right line.
    fn function_sql(&self, query: &str, fence_line: usize) -> String {
        let Fence { sql: parameters, line } = &self.parameters;
        let (name, gap) = (&self.function_name, "\n".repeat(*line));
        let head = format!("CREATE FUNCTION \"{name}\"({gap}{parameters}) RETURNS TABLE RETURN ");
        let gap = "\n".repeat(fence_line.saturating_sub(head.matches('\n').count()));
        format!("{head}{gap}{query}")
    }
}

fn is_sql(label: &str) -> bool {
    label.split_whitespace().next().is_some_and(|language| language.eq_ignore_ascii_case("sql"))
}

fn ends_heading(event: &Event<'_>) -> bool {
    matches!(event, Event::End(pulldown_cmark::TagEnd::Heading(_)))
}

/// The plain text, without Markdown formatting.
pub fn text_of<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let mut text = String::new();
    for event in events {
        match event {
            Event::Text(part) | Event::Code(part) | Event::Html(part) | Event::InlineHtml(part) => text.push_str(&part),
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    text
}
