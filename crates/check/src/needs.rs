//! The inputs that a check needs, as far as its file and the arguments show.

use capsql_core::error::{Result, fail};
use capsql_core::session::Session;
use capsql_planner::{Definition, Parameter, ParameterType, ValueType, did_you_mean};
use capsql_udfs::standard_columns;
use datafusion::sql::sqlparser::ast::{Expr, Ident, Value};

/// A check declares this if an empty table is harmless to it, or is itself a finding.
const NOTHING: &str = "nothing";

pub struct Needs {
    /// Whether the check has a `needs:` line.
    pub is_declared: bool,
    /// The advice for each argument or table that is not there at all.
    pub absent: Vec<String>,
    /// The tables that must have rows.
    pub tables: Vec<Table>,
}

pub struct Table {
    pub name: String,
    /// The table as it is written after `FROM`.
    pub sql: String,
}

impl Table {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), sql: Ident::with_quote('"', name).to_string() }
    }

    /// The source or file that the user gave to fill it, if any.
    pub fn given_as(&self, session: &Session) -> Option<String> {
        let feeds_it = |kind: &str| {
            let entry = session.library.get(kind);
            let help = entry.as_ref().and_then(|entry| Some(&entry.definition().ok()?.help));
            kind == self.name || help.and_then(|help| help.field("feeds")) == Some(self.name.as_str())
        };
        let source = session.options.inputs.sources().into_iter().find(|source| feeds_it(&source.name));
        let is_table = session.options.inputs.tables().iter().any(|table| table.name == self.name);
        source.map(|source| format!("the source {}", source.name)).or(is_table.then(|| "its file".to_owned()))
    }

    pub fn advice(&self) -> String {
        let name = &self.name;
        match standard_columns(name) {
            Some(_) => format!("Needs rows in {name}: give --source {name}=LOCATION, or another kind that feeds it."),
            None if name.starts_with("spark_") => format!("Needs rows in {name}: give --source spark=LOCATION."),
            None => format!("Needs rows in {name}: give a source that feeds it, or --table {name}=LOCATION."),
        }
    }
}

/// Whether `need` means this parameter. It may name the parameter, or its default table, which an argument may replace.
fn stands_for(need: &str, parameter: &Parameter) -> bool {
    need.trim_start_matches('$') == parameter.name
        || matches!(&parameter.default, Some(Expr::Identifier(table)) if table.value.eq_ignore_ascii_case(need))
}

impl Needs {
    pub fn of(definition: &Definition, session: &Session) -> Result<Self> {
        let words: Vec<String> = definition.help.words("needs").into_iter().map(str::to_lowercase).collect();
        let declared: Vec<&str> = words.iter().map(String::as_str).filter(|word| *word != NOTHING).collect();
        let mut needs = Self { is_declared: !words.is_empty(), absent: Vec::new(), tables: Vec::new() };
        for parameter in &definition.parameters {
            needs.add_parameter(parameter, declared.iter().any(|need| stands_for(need, parameter)), session);
        }
        for need in declared.iter().filter(|need| !definition.parameters.iter().any(|own| stands_for(need, own))) {
            if need.starts_with('$') {
                fail!("its `needs:` line names {need}, which is not one of its parameters");
            }
            needs.add_table(need, true, session);
        }
        Ok(needs)
    }

    fn add_parameter(&mut self, parameter: &Parameter, is_needed: bool, session: &Session) {
        let (name, session_options) = (&parameter.name, &session.options);
        let from_flag = session_options.args.iter().rfind(|(key, _)| key == name).map(|(_, value)| value);
        let given = from_flag.or(session_options.library.default_args.get(name));
        let is_text = parameter.parameter_type == ParameterType::Value(ValueType::Text);
        let is_table = matches!(parameter.parameter_type, ParameterType::Table(_));
        let is_null = match (given, &parameter.default) {
            (Some(value), _) => value.eq_ignore_ascii_case("null") || (value.is_empty() && !is_text),
            (None, default) => matches!(default, Some(Expr::Value(default)) if default.value == Value::Null),
        };
        let is_required = given.is_none() && parameter.default.is_none();
        if is_required || (is_needed && is_null) {
            self.absent.push(format!("Needs {name}: give --arg {name}={}.", if is_table { "TABLE" } else { "VALUE" }));
            return;
        }
        match (given, &parameter.default) {
            _ if !is_table => {}
            // A table that was asked for and does not exist is a mistake, which planning reports.
            (Some(table), _) if is_needed => self.tables.push(Table::named(&table.to_lowercase())),
            (None, Some(Expr::Identifier(table))) => self.add_table(&table.value.to_lowercase(), is_needed, session),
            (None, Some(query)) if is_needed => self.tables.push(Table { name: name.clone(), sql: query.to_string() }),
            _ => {}
        }
    }

    fn add_table(&mut self, name: &str, must_have_rows: bool, session: &Session) {
        let (table, known) = (Table::named(name), session.table_names());
        if !known.iter().any(|known| known == name) && session.library.get(name).is_none() {
            self.absent.push(table.advice() + &did_you_mean(name, known));
        } else if must_have_rows {
            self.tables.push(table);
        }
    }
}
