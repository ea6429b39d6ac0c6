//! A report as one page, with no script and nothing to fetch.

use capsql_core::error::{Result, failure};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::chart::Chart;
use super::options::Show;
use super::table::{Column, Table};
use super::translation::Translator;
use super::{Figure, Item, Report};

/// A cell with more characters may be wrapped. A Chinese character counts as two.
const MAX_UNWRAPPED_CHARACTERS: usize = 26;
/// On a phone, a table wider than this is shown as one card for each row.
const PHONE_CHARACTERS: usize = 54;
/// The rest of a longer warning, which is mostly examples, is folded away.
const MAX_UNFOLDED_CHARACTERS: usize = 260;
const LINK_STARTS: [&str; 4] = ["https://", "http://", "mailto:", "#"];

pub fn render(report: &Report) -> Result<Vec<u8>> {
    let translator = &report.translator;
    let page = context! {
        language => translator.language.tag(),
        warning_label => translator.text("Warning:"),
        title => report.title.as_str(),
        dateline => report.dateline.as_str(),
        style => markup(include_str!("page.css")),
        items => Value::from_iter(report.items.iter().map(|shown| item(shown, translator)))
    };
    let mut environment = Environment::new();
    environment.add_filter("percent", percent);
    // A template whose name ends in .html escapes every value, unless that is marked as safe.
    let rendered = environment.render_named_str("page.html", include_str!("page.html"), page);
    rendered.map(String::into_bytes).map_err(|error| failure!("the page could not be made: {error}"))
}

/// Turns escaping off. Never use it for text that comes from the data.
fn markup(html: &str) -> Value {
    Value::from_safe_string(html.to_owned())
}

fn item(item: &Item, translator: &Translator) -> Value {
    match item {
        Item::Prose(text) => context! { kind => "prose", html => markup(&prose(text)) },
        Item::Notice(text) => context! { kind => "notice", text => text.as_str() },
        Item::Warnings(texts) => {
            context! { kind => "warnings", warnings => Value::from_iter(texts.iter().map(|text| warning(text))) }
        }
        Item::Figure(shown) => figure(shown, translator),
    }
}

fn warning(text: &str) -> Value {
    let Some((limit, _)) = text.char_indices().nth(MAX_UNFOLDED_CHARACTERS) else { return context! { start => text } };
    let (start, rest) = text.split_at(text[..limit].rfind(' ').unwrap_or(limit));
    context! { start => start, rest => rest }
}

/// HTML in the Markdown stays text, and an image, which would be a request, gives its description.
fn prose(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { link_type, dest_url, title, id }) => {
            let is_safe = !dest_url.contains(':') || LINK_STARTS.iter().any(|start| dest_url.starts_with(*start));
            let dest_url = if is_safe { dest_url } else { "#".into() };
            Some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn figure(figure: &Figure, translator: &Translator) -> Value {
    let Figure { options, queries, table: result, chart: drawn } = figure;
    let (kind, content) = match (options.show, drawn) {
        (_, Some(drawn)) => ("chart", chart(drawn)),
        (Show::Text, _) => ("text", Value::from_iter(result.paragraphs())),
        (Show::Figures, _) if result.total > 0 => ("figures", Value::from_iter(result.columns().iter().map(column))),
        _ => ("table", table(result, translator)),
    };
    context! {
        kind => kind,
        content => content,
        title => options.get("title").unwrap_or_default(),
        sql => queries.join("\n\n")
    }
}

fn table(table: &Table, translator: &Translator) -> Value {
    let columns = table.columns();
    let least_characters = |column: &Column| {
        let cells = column.texts.iter().map(|text| text.width().min(MAX_UNWRAPPED_CHARACTERS));
        cells.chain(column.heading.split(' ').map(UnicodeWidthStr::width)).max().unwrap_or(0) + 2
    };
    context! {
        is_wide => columns.iter().map(least_characters).sum::<usize>() > PHONE_CHARACTERS,
        columns => Value::from_iter(columns.iter().map(column)),
        rows => Value::from_iter(0..table.listed_rows()),
        remark => table.remark(table.listed_rows(), translator).unwrap_or_default()
    }
}

fn column(column: &Column) -> Value {
    let is_long = column.texts.iter().any(|text| text.width() > MAX_UNWRAPPED_CHARACTERS);
    let class = match (column.is_number, is_long) {
        (true, _) => "number",
        (false, true) => "long",
        (false, false) => "short",
    };
    context! {
        heading => column.heading.as_str(),
        texts => Value::from_iter(column.texts.iter().map(String::as_str)),
        class => class
    }
}

fn chart(chart: &Chart) -> Value {
    let (left_px, right_px) = chart.margins_px();
    context! { chart => Value::from(Serde(chart)), left_px => left_px, right_px => right_px }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}
