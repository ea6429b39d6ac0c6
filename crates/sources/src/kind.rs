//! What `--source KIND=` names: a standard table, or the SQL that maps an export to some.

use capsql_core::error::{Result, fail};
use capsql_planner::{Column, Definition, Library, ParameterType, did_you_mean, schema_of};
use capsql_udfs::{STANDARD_TABLES, standard_columns};
use datafusion::arrow::datatypes::SchemaRef;

use super::files::{EXPORT_COLUMN, OtherColumns, Wanted};

pub const ARCHIVED_TABLES: [&str; 3] = ["tasks", "storage", "costs"];
pub const AUDIT: &str = "source_audit";

pub fn standard_schema(table: &str, zone: &str) -> SchemaRef {
    schema_of(&standard_columns(table).unwrap_or_default(), zone)
}

#[derive(Debug)]
pub struct Kind {
    pub name: String,
    pub columns: Vec<Column>,
    pub zone: Option<String>,
    pub records: Option<String>,
    /// The name of a table that shows the export with all its original columns.
    pub kept_as: Option<String>,
    nulls: Vec<String>,
    pub outputs: Vec<Output>,
}

#[derive(Debug)]
pub struct Output {
    pub table: String,
    /// None for files that already have the table's columns.
    pub function: Option<String>,
    /// Whether the function has a parameter `timezone`, for the zone that the source is read in.
    pub takes_zone: bool,
}

impl Kind {
    pub fn find(library: &Library, name: &str) -> Result<Self> {
        let name = name.to_owned();
        if let Some(columns) = standard_columns(&name).filter(|_| name != AUDIT) {
            let outputs = vec![Output { table: name.clone(), function: None, takes_zone: false }];
            return Ok(Self { name, columns, zone: None, records: None, kept_as: None, nulls: Vec::new(), outputs });
        }
        let Some(entry) = library.get(&name) else { return unknown(library, &name) };
        let definition = entry.definition()?;
        let columns = match definition.parameters.first().map(|parameter| &parameter.parameter_type) {
            _ if !is_kind(definition) && entry.path.is_none() => return unknown(library, &name),
            Some(ParameterType::Table(columns)) if !columns.is_empty() && is_kind(definition) => columns.clone(),
            _ => fail!(
                "{} is not a source kind: it needs a line `-- feeds: TABLE`, and a first parameter TABLE (columns)",
                entry.place()
            ),
        };
        let mut outputs = Vec::new();
        // Parsing the whole library would slow every start, and only a file that names the kind can belong to it.
        for output in library.entries().iter().filter(|output| output.name == name || output.sql.contains(&name)) {
            let Ok(Definition { help, parameters, .. }) = output.definition() else { continue };
            let Some(table) = help.field("feeds").filter(|_| help.field("kind").unwrap_or(&output.name) == name) else {
                continue;
            };
            if standard_columns(table).is_none() {
                let hint = did_you_mean(table, STANDARD_TABLES.map(|(name, _)| name));
                fail!("{} feeds {table}, which is not a standard table.{hint}", output.place());
            }
            let takes_zone = parameters.iter().any(|parameter| parameter.name == "timezone");
            outputs.push(Output { table: table.to_owned(), function: Some(output.name.clone()), takes_zone });
        }
        let field = |key: &str| definition.help.field(key).map(str::to_owned);
        Ok(Self {
            name,
            columns,
            zone: field("timezone"),
            records: field("records"),
            kept_as: field("kept as"),
            nulls: definition.help.words("nulls").into_iter().map(str::to_owned).collect(),
            outputs,
        })
    }

    pub fn fills(&self, table: &str) -> bool {
        self.kept_as.as_deref() == Some(table) || self.outputs.iter().any(|output| output.table == table)
    }

    pub fn wanted(&self) -> Wanted {
        // Duplicate tasks are found by id. Other rows have no id, so all their columns are compared.
        let compares_rows = self.outputs.iter().any(|output| output.table != "tasks" && output.table != AUDIT)
            && !self.removes_repeats();
        let others = if compares_rows || self.kept_as.is_some() { OtherColumns::AsText } else { OtherColumns::Ignored };
        let warns_of_others = standard_columns(&self.name).is_some();
        Wanted { columns: self.columns.clone(), others, warns_of_others, nulls: self.nulls.clone() }
    }

    /// A kind that reads [`EXPORT_COLUMN`] removes duplicate rows in its own SQL.
    pub fn removes_repeats(&self) -> bool {
        self.columns.iter().any(|column| column.name == EXPORT_COLUMN)
    }
}

fn is_kind(definition: &Definition) -> bool {
    definition.help.field("feeds").is_some() && definition.help.field("kind").is_none()
}

fn unknown(library: &Library, name: &str) -> Result<Kind> {
    let mapped = library
        .entries()
        .into_iter()
        .filter(|entry| entry.definition().is_ok_and(is_kind))
        .map(|entry| entry.name.clone());
    let kinds: Vec<String> = mapped
        .chain(STANDARD_TABLES.iter().map(|(table, _)| table.to_string()).filter(|table| table != AUDIT))
        .collect();
    fail!(
        "there is no source kind {name}.{} The kinds are {}. --table takes any other file",
        did_you_mean(name, &kinds),
        kinds.join(", ")
    )
}
