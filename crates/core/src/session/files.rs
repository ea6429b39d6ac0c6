//! `FROM 'file.csv'`, `read_csv`, `read_json` and `read_parquet`.
//!
//! The engine has no function that reads a file. Before a statement of the user's is planned, each file that
//! it names becomes a table for that statement alone. So a saved function, and a client of `serve`, whose
//! SQL goes straight to the engine, can't read one.

use std::any::Any;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, TableAlias, TableFactor,
    Value, VisitorMut,
};

use super::statement::visit;
use super::{Session, Work};
use crate::error::{Error, Result, fail, failure};
use crate::output::InputName;

pub const FILE_FUNCTIONS: [&str; 6] =
    ["read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_parquet"];

/// Files that a statement names.
#[derive(Debug, Clone, PartialEq)]
pub struct FileRead {
    /// The function's name, for messages. The format is found from each file's content.
    pub function: String,
    pub locations: Vec<String>,
    /// Each option's name in lower case, and its value or the items of its list.
    pub options: Vec<(String, Vec<String>)>,
}

pub struct FileTable {
    pub table: Arc<dyn TableProvider>,
    /// It owns the temporary files that the table reads.
    pub owner: Box<dyn Any + Send + Sync>,
}

/// The files of one statement. Each is read once, though a `PIVOT` plans its source twice.
#[derive(Default)]
pub(super) struct FileTables {
    reads: Vec<FileRead>,
    /// For each of the reads that has succeeded.
    owners: Vec<Box<dyn Any + Send + Sync>>,
}

impl Session {
    /// Makes a table of each file that the statement names, and puts the table's name in the file's place.
    pub(super) async fn read_files(
        &self,
        statement: &mut Statement,
        files: &mut FileTables,
        work: &Work,
    ) -> Result<()> {
        let mut finder = Finder { session: self, reads: &mut files.reads };
        if let ControlFlow::Break(error) = visit(statement, &mut finder) {
            return Err(error);
        }
        for (place, read) in files.reads.iter().enumerate().skip(files.owners.len()) {
            let FileTable { table, owner } = self.options.inputs.read(&self.context, read, work).await?;
            self.context.register_table(TableReference::bare(self.file_table_name(place)), table)?;
            files.owners.push(owner);
            for location in &read.locations {
                InputName { name: read.function.clone(), location: location.clone() }.protect();
            }
        }
        Ok(())
    }

    /// The plan holds its tables, so their names can go. Their temporary files stay, as a view may be made of it.
    pub(super) fn release(&mut self, files: FileTables) -> Result<()> {
        for place in 0..files.owners.len() {
            self.context.deregister_table(TableReference::bare(self.file_table_name(place)))?;
        }
        self.file_owners.extend(files.owners);
        Ok(())
    }

    /// No two files of a session get the same name, because the engine tells tables apart by name alone.
    fn file_table_name(&self, place: usize) -> String {
        format!("_read_{}", self.file_owners.len() + place)
    }
}

struct Finder<'a> {
    session: &'a Session,
    reads: &'a mut Vec<FileRead>,
}

impl Finder<'_> {
    fn table_for(&mut self, read: FileRead) -> Ident {
        let place = self.reads.iter().position(|known| *known == read).unwrap_or(self.reads.len());
        if place == self.reads.len() {
            self.reads.push(read);
        }
        Ident::new(self.session.file_table_name(place))
    }

    fn in_call(&self, name: &ObjectName, arguments: &[FunctionArg]) -> Result<Option<FileRead>> {
        let function = single(name).map(|name| name.value.to_lowercase()).unwrap_or_default();
        if !FILE_FUNCTIONS.contains(&function.as_str()) || self.session.library.get(&function).is_some() {
            return Ok(None);
        }
        let locations = match arguments.first() {
            Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) => constants(first),
            _ => None,
        };
        let Some(locations) = locations.filter(|locations| !locations.is_empty()) else {
            fail!("{function} needs a file in single quotes, or a list of them, as in {function}('exports/*')");
        };
        let refusal =
            |argument: &FunctionArg| failure!("{function} can't take {argument}. Write an option as name = 'value'");
        let options = arguments[1..].iter().map(|argument| option(argument).ok_or_else(|| refusal(argument)));
        let options = options.collect::<Result<Vec<_>>>()?;
        Ok(Some(FileRead { function, locations, options }))
    }

    /// A table's name may stand in single quotes too.
    fn in_name(&self, name: &ObjectName) -> Option<FileRead> {
        let text = &single(name).filter(|name| name.quote_style == Some('\''))?.value;
        let is_file = text.contains(['.', '/', '\\', '*']) && !self.session.table_names().contains(text);
        is_file.then(|| FileRead { function: "a table".to_owned(), locations: vec![text.clone()], options: Vec::new() })
    }
}

impl VisitorMut for Finder<'_> {
    type Break = Error;

    fn pre_visit_table_factor(&mut self, relation: &mut TableFactor) -> ControlFlow<Error> {
        let TableFactor::Table { name, alias, args, .. } = relation else { return ControlFlow::Continue(()) };
        let found = match args.as_ref() {
            Some(call) => self.in_call(name, &call.args),
            None => Ok(self.in_name(name)),
        };
        if let Some(read) = found.map_or_else(ControlFlow::Break, ControlFlow::Continue)? {
            let stem = Ident::new(stem_of(&read.locations[0]));
            alias.get_or_insert(TableAlias { explicit: true, name: stem, columns: Vec::new(), at: None });
            *name = ObjectName::from(vec![self.table_for(read)]);
            *args = None;
        }
        ControlFlow::Continue(())
    }

    /// A table argument is parsed as an expression.
    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        let Expr::Function(call) = &*expr else { return ControlFlow::Continue(()) };
        let FunctionArguments::List(list) = &call.args else { return ControlFlow::Continue(()) };
        let found = self.in_call(&call.name, &list.args);
        if let Some(read) = found.map_or_else(ControlFlow::Break, ControlFlow::Continue)? {
            *expr = Expr::Identifier(self.table_for(read));
        }
        ControlFlow::Continue(())
    }
}

fn single(name: &ObjectName) -> Option<&Ident> {
    let [part] = name.0.as_slice() else { return None };
    part.as_ident()
}

/// `jobs` for `exports/jobs.csv.gz`. A URL's query, which may be a secret, is left out.
fn stem_of(location: &str) -> String {
    let path = Path::new(location.split('?').next().unwrap_or_default());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').find(|part| !part.is_empty()).unwrap_or("file").to_owned()
}

fn option(argument: &FunctionArg) -> Option<(String, Vec<String>)> {
    let (name, value): (&Ident, &Expr) = match argument {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
        | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg: FunctionArgExpr::Expr(value), .. } => {
            (name, value)
        }
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::BinaryOp { left, op: BinaryOperator::Eq, right })) => {
            let Expr::Identifier(name) = left.as_ref() else { return None };
            (name, right.as_ref())
        }
        _ => return None,
    };
    Some((name.value.to_lowercase(), constants(value)?))
}

/// The text of a constant, or of each in a list.
fn constants(expr: &Expr) -> Option<Vec<String>> {
    match expr {
        Expr::Array(list) => Some(list.elem.iter().map(constants).collect::<Option<Vec<_>>>()?.concat()),
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) | Value::Number(text, _) => Some(vec![text.clone()]),
            Value::Boolean(value) => Some(vec![value.to_string()]),
            _ => None,
        },
        _ => None,
    }
}
