//! Finds each text of a report, and replaces it with its translation.

use std::collections::HashMap;
use std::ops::Range;

use capsql_core::output::{Cell, without_controls};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Language, Translator, single_spaced};
use crate::chart::Chart;
use crate::options::Show;
use crate::table::text_of;
use crate::{Figure, Item, Report};

pub fn translate(report: &mut Report) {
    let Report { title, dateline, items, translator, .. } = report;
    let translator: &Translator = translator;
    if translator.language == Language::English {
        return;
    }
    let replace = |text: &mut String| *text = translator.text(text);
    replace(title);
    replace(dateline);
    for item in items {
        match item {
            Item::Prose(markdown) => *markdown = prose(markdown, translator),
            Item::Notice(text) => replace(text),
            Item::Warnings(texts) => texts.iter_mut().for_each(replace),
            Item::Figure(shown) => figure(shown, translator),
        }
    }
}

/// Each heading, paragraph, list item and table cell is one text, with its inline Markdown.
fn prose(markdown: &str, translator: &Translator) -> String {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let (mut open, mut is_code): (Option<Range<usize>>, bool) = (None, false);
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        let is_inline = match event {
            Event::Text(_) => !is_code,
            Event::Code(_) | Event::InlineHtml(_) | Event::SoftBreak | Event::HardBreak => true,
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. }) => true,
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image) => true,
            other => {
                is_code = matches!(other, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock));
                false
            }
        };
        if is_inline {
            let span = open.get_or_insert(range.clone());
            span.end = span.end.max(range.end);
        } else {
            spans.extend(open.take());
        }
    }
    let mut translated = markdown.to_owned();
    for span in spans.into_iter().rev() {
        let english = single_spaced(&markdown[span.clone()]);
        let own = translator.text(&english);
        if own != english {
            translated.replace_range(span, &own);
        }
    }
    translated
}

fn figure(figure: &mut Figure, translator: &Translator) {
    let Figure { options, table, chart: drawn, .. } = figure;
    options.change_wording(|text| translator.text(text));
    // Paragraphs have no heading.
    for heading in table.headings.iter_mut().filter(|_| options.show != Show::Text) {
        *heading = translator.text(heading);
    }
    // What each text cell has become, by the text that a chart shows for it.
    let mut cells: HashMap<String, String> = HashMap::new();
    for (place, name) in table.names.iter().enumerate() {
        let has_words = translator.catalog.word_columns.contains(name);
        let mut known: HashMap<String, String> = HashMap::new();
        for cell in table.rows.iter_mut().map(|row| &mut row[place]) {
            match cell {
                Cell::Boolean(_) => *cell = Cell::Text(translator.text(&text_of(cell))),
                Cell::Text(text) => {
                    let is_own = has_words || (options.show == Show::Text && text.contains(' '));
                    let translated = known.entry(text.clone()).or_insert_with_key(|english| {
                        if is_own { translator.text(english) } else { translator.possible_name(english) }
                    });
                    text.clone_from(translated);
                }
                _ => {}
            }
        }
        for (english, translated) in known {
            // A name wins over the same word in another column.
            if english == translated || !cells.contains_key(&english) {
                cells.insert(without_controls(&english), without_controls(&translated));
            }
        }
    }
    if let Some(drawn) = drawn {
        chart(drawn, &cells, translator);
    }
}

fn chart(chart: &mut Chart, cells: &HashMap<String, String>, translator: &Translator) {
    let ticks = chart.x_ticks.iter_mut().chain(&mut chart.y_ticks).map(|tick| &mut tick.text);
    for text in ticks.chain(&mut chart.notes) {
        *text = translator.text(text);
    }
    for label in [&mut chart.x_label, &mut chart.y_label] {
        *label = translator.text(label);
    }
    let name_of = |text: &str| {
        if let Some(cell) = cells.get(text) {
            return cell.clone();
        }
        // With several y columns, a series is named "cell: heading".
        match text.rsplit_once(": ").and_then(|(cell, heading)| Some((cells.get(cell)?, heading))) {
            Some((cell, heading)) => format!("{cell}：{}", translator.text(heading)),
            None => translator.text(text),
        }
    };
    for entry in &mut chart.legend {
        entry.name = name_of(&entry.name);
    }
    for panel in &mut chart.panels {
        panel.title = name_of(&panel.title);
        for label in &mut panel.labels {
            label.name = name_of(&label.name);
        }
    }
}
