//! The catalogue's tables. They are made for the statement that reads them, so no other one sees them.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use capsql_core::error::{Result, failure};
use capsql_core::output::Rows;
use capsql_core::session::Session;
use capsql_udfs::scalar_help;
use datafusion::catalog::empty::EmptyTable;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
    SchemaProvider, TableProvider,
};
use datafusion::common::TableReference;
use datafusion::datasource::ViewTable;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::pg_catalog::quote_ident_udf::{create_parse_ident_udf, create_quote_ident_udf};
use datafusion_pg_catalog::pg_catalog::{PG_CATALOG_TABLES, PgCatalogSchemaProvider, PgCatalogStaticTables};
use tokio_postgres::types::{Kind, Type};
use twox_hash::XxHash32;

use crate::encode::{TYPES, fixed_bytes, wire_type};
use crate::variables::Variables;

pub const CATALOG: &str = "_catalog";
pub const SCHEMA: &str = "pg";
/// A table with no rows.
pub const NOTHING: &str = "_nothing";

const VIEWS: &str = include_str!("views.sql");
/// What the views are made of. Every column is text.
const FACTS: [&str; 4] = ["_columns", "_connection", "_functions", "_settings"];
const KEYWORDS: &str = "pg_get_keywords";
/// The library's copies of PostgreSQL's own tables that are true here too. Of the others only the columns are used.
const COPIED: [&str; 3] = ["pg_am", "pg_type", KEYWORDS];
/// PostgreSQL reserves the lower OIDs for its own objects.
const FIRST_OID: u32 = 16_384;

static COPIES: LazyLock<Option<Arc<PgCatalogStaticTables>>> =
    LazyLock::new(|| PgCatalogStaticTables::try_new().ok().map(Arc::new));

pub fn exists(name: &str) -> bool {
    view(name).is_some() || name == KEYWORDS || PG_CATALOG_TABLES.contains(&name)
}

/// Whether it can never have a row.
pub fn is_empty(name: &str) -> bool {
    view(name).map_or(!COPIED.contains(&name) && !FACTS.contains(&name), |sql| sql.ends_with("WHERE false"))
}

/// An OID depends only on the name, because a client may keep it across a reload.
pub fn oid_of(name: &str) -> u32 {
    FIRST_OID + (XxHash32::oneshot(0, name.as_bytes()) >> 2)
}

pub fn type_names() -> impl Iterator<Item = (Type, String)> {
    TYPES.into_iter().flat_map(|(plain, array, name, _)| [(plain, name.to_owned()), (array, format!("{name}[]"))])
}

fn view(name: &str) -> Option<&'static str> {
    VIEWS.split_once(&format!("CREATE VIEW {name} AS"))?.1.split(';').next()
}

pub async fn register(
    wanted: &BTreeSet<String>,
    state: &mut SessionState,
    session: &Session,
    variables: &Variables,
) -> Result<()> {
    let (schema, catalog) = (Arc::new(MemorySchemaProvider::new()), MemoryCatalogProvider::new());
    catalog.register_schema(SCHEMA, Arc::clone(&schema) as _)?;
    let (catalogs, own) = (MemoryCatalogProviderList::new(), state.catalog_list());
    for name in own.catalog_names() {
        if let Some(known) = own.catalog(&name) {
            catalogs.register_catalog(name, known);
        }
    }
    catalogs.register_catalog(CATALOG.to_owned(), Arc::new(catalog));
    state.register_catalog_list(Arc::new(catalogs));
    state.register_udf(Arc::new(create_quote_ident_udf()))?;
    state.register_udf(Arc::new(create_parse_ident_udf()))?;

    let mut inside = state.clone();
    let defaults = &mut inside.config_mut().options_mut().catalog;
    (defaults.default_catalog, defaults.default_schema) = (CATALOG.to_owned(), SCHEMA.to_owned());
    let is_used =
        |fact: &&str| wanted.iter().any(|name| name == fact || view(name).is_some_and(|sql| sql.contains(fact)));
    let names = FACTS.into_iter().filter(is_used).chain(wanted.iter().map(String::as_str));
    for name in names.filter(|name| !schema.table_exist(name)) {
        let table: Arc<dyn TableProvider> = match (name, view(name)) {
            (_, Some(sql)) => Arc::new(ViewTable::new(inside.create_logical_plan(sql).await?, None)),
            ("_columns", _) => Arc::new(columns(session).await?.table()?),
            ("_functions", _) => Arc::new(functions(session)?.table()?),
            ("_connection", _) => {
                let row = [variables.database.clone(), variables.user.clone()];
                Arc::new(Rows::of_texts(["database_name", "user_name"], vec![row])?.table()?)
            }
            ("_settings", _) => {
                let rows = variables.all().into_iter().map(|(name, value)| [name, value]);
                Arc::new(Rows::of_texts(["name", "setting"], rows.collect())?.table()?)
            }
            _ => copy(name).await?,
        };
        schema.register_table(name.to_owned(), table)?;
    }
    Ok(())
}

async fn copy(name: &str) -> Result<Arc<dyn TableProvider>> {
    let missing = || failure!("there is no table pg_catalog.{name}");
    let copies = COPIES.clone().ok_or_else(missing)?;
    if name == KEYWORDS {
        return Ok(copies.pg_get_keywords.try_into_memtable()?);
    }
    let no_catalogs: Arc<dyn CatalogProviderList> = Arc::new(MemoryCatalogProviderList::new());
    let library = PgCatalogSchemaProvider::try_new(no_catalogs, copies, EmptyContextProvider)?;
    let table = library.table(name).await?.ok_or_else(missing)?;
    Ok(if is_empty(name) { Arc::new(EmptyTable::new(table.schema())) } else { table })
}

async fn columns(session: &Session) -> Result<Rows> {
    let mut rows = Vec::new();
    for table in session.table_names() {
        let schema = session.context.table_provider(TableReference::bare(table.as_str())).await?.schema();
        for (place, field) in schema.fields().iter().enumerate() {
            let sent_as = wire_type(field.data_type());
            let type_name = type_names().find(|(known, _)| *known == sent_as).map(|(_, name)| name);
            let is_array = matches!(sent_as.kind(), Kind::Array(_));
            rows.push([
                oid_of(&table).to_string(),
                table.clone(),
                (place + 1).to_string(),
                field.name().clone(),
                sent_as.oid().to_string(),
                if is_array { "ARRAY".to_owned() } else { type_name.unwrap_or_default() },
                sent_as.name().to_owned(),
                fixed_bytes(&sent_as).to_string(),
            ]);
        }
    }
    let names = ["table_oid", "table_name", "place", "column_name", "type_oid", "data_type", "udt_name", "type_bytes"];
    Rows::of_texts(names, rows)
}

fn functions(session: &Session) -> Result<Rows> {
    let row = |name: &str, arguments: String, result: String, description: String| {
        [oid_of(&format!("{name}()")).to_string(), name.to_owned(), arguments, result, description]
    };
    let built_in = scalar_help().map(|(name, syntax, description)| {
        let arguments = syntax.trim_start_matches(name).trim_matches(['(', ')']);
        row(name, arguments.to_owned(), "value".to_owned(), description.to_owned())
    });
    let entries = session.library.entries();
    let saved = entries.iter().filter(|entry| !entry.is_private()).filter_map(|entry| {
        let definition = entry.definition().ok()?;
        let arguments: Vec<String> =
            definition.parameters.iter().map(|given| format!("{} {}", given.name, given.parameter_type)).collect();
        let result = definition.returns.as_ref().map_or_else(|| "TABLE".to_owned(), ToString::to_string);
        Some(row(&entry.name, arguments.join(", "), result, definition.help.summary()))
    });
    let names = ["function_oid", "function_name", "arguments", "result", "description"];
    Rows::of_texts(names, built_in.chain(saved).collect())
}
