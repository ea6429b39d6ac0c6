//! A DataFusion session with capsql's functions, library and tables.

mod aliases;
mod as_of;
mod call;
pub mod context;
mod exit;
mod external;
mod files;
mod limits;
mod options;
mod progress;
mod reshape;
mod script;
mod statement;
mod watchdog;
mod work;

use std::any::Any;
use std::sync::Arc;

use capsql_planner::{
    Definition, Entry, Library, NameKind, Unknown, did_you_mean, expand_materialized, habits, register_defined,
};
use datafusion::error::DataFusionError;
use datafusion::execution::{FunctionRegistry, SendableRecordBatchStream};
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement as PlanStatement};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

#[cfg(unix)]
pub use self::exit::is_under_nohup;
pub use self::exit::{before_forced_exit, remove_busy_folder, remove_spills, watch_for_termination};

pub use self::files::{FILE_FUNCTIONS, FileRead, FileTable};
pub use self::limits::check_size;
pub use self::options::{Extension, Inputs, RepeatedWarnings, SessionOptions};
pub use self::script::{Lexeme, is_complete, is_word_character, lex, split};
pub use self::watchdog::{machine_memory_bytes, watch_memory};
pub use self::work::{Engine, STACK_BYTES, Work, before_engine_stops, new_runtime, watch_for_interrupts};
use crate::error::{At, Error, Result, SqlFault, fail, failure};
use crate::library;
use crate::output::InputName;

pub struct Session {
    pub context: SessionContext,
    pub library: Arc<Library>,
    pub options: SessionOptions,
    /// It owns the temporary files that the tables read.
    _inputs: Box<dyn Any + Send + Sync>,
    /// The statements that made or dropped a view or function, for a reload to run again.
    definitions: Vec<String>,
    /// The files that statements have made tables of.
    external_tables: Vec<InputName>,
    /// They own the temporary copies of the files that statements have named.
    file_owners: Vec<Box<dyn Any + Send + Sync>>,
}

/// A statement's plan, if it has a result.
pub type Planned = Option<LogicalPlan>;

impl Session {
    pub async fn open(options: SessionOptions, work: &Work) -> Result<Self> {
        let library = options.library.load()?;
        let mut context = context::new(&options.zone, options.threads, options.memory_limit_bytes, &library)?;
        exit::track_spills(&context.runtime_env().disk_manager);
        if let Some(instant) = options.as_of {
            context.register_function_rewrite(Arc::new(as_of::FixedClock(instant)))?;
        }
        for extension in &options.extensions {
            extension.apply(&context, &library).await?;
        }
        let inputs = options.inputs.register(&context, &library, work).await?;
        Ok(Self {
            context,
            library,
            options,
            _inputs: inputs,
            definitions: Vec::new(),
            external_tables: Vec::new(),
            file_owners: Vec::new(),
        })
    }

    /// A new session on the files as they are now, with the tables, views and functions made in this one.
    pub async fn reloaded(&self, work: &Work) -> Result<Self> {
        let mut fresh = Self::open(self.options.clone(), work).await?;
        for name in self.table_names() {
            let table = self.context.table_provider(datafusion::common::TableReference::bare(name.as_str())).await?;
            if table.is::<datafusion::datasource::MemTable>() {
                let name = datafusion::common::TableReference::bare(name);
                fresh.context.deregister_table(name.clone())?;
                fresh.context.register_table(name, table)?;
            }
        }
        // A view holds the tables that it was made on, so it must be made again.
        for sql in &self.definitions {
            if let Err(error) = fresh.plan(sql, work).await {
                work.statement.warn(format!("this could not be made again ({error}): {sql}"));
            }
        }
        Ok(fresh)
    }

    pub fn table_names(&self) -> Vec<String> {
        let defaults = self.context.copied_config().options().catalog.clone();
        let schema = self
            .context
            .catalog(&defaults.default_catalog)
            .and_then(|catalog| catalog.schema(&defaults.default_schema));
        let mut names = schema.map(|schema| schema.table_names()).unwrap_or_default();
        names.sort();
        names
    }

    /// Plans a query, or carries out a statement that has no result.
    pub async fn plan(&mut self, sql: &str, work: &Work) -> Result<Planned> {
        work.statement.attach(&mut self.context.state_ref().write());
        check_size(sql)?;
        let words = script::leading_words(sql);
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["CREATE", "FUNCTION", ..] | ["CREATE", "OR", "REPLACE", "FUNCTION", ..] => self.create_function(sql)?,
            ["DROP", "FUNCTION", "IF", "EXISTS", name] => self.drop_function(name),
            ["DROP", "FUNCTION", name] => self.drop_function(&library::find(&self.library, &name.to_lowercase())?.name),
            _ => {
                let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
                let tokens = tokens.map_err(|error| DataFusionError::from(ParserError::from(error)))?;
                let plan = Box::pin(self.plan_statement(expand_materialized(tokens), work)).await?;
                let is_definition = match &plan {
                    LogicalPlan::Statement(PlanStatement::SetVariable(set)) if set.variable.ends_with("time_zone") => {
                        fail!(
                            "the tables are loaded in {}. Start capsql with --timezone for another zone",
                            self.options.zone
                        )
                    }
                    LogicalPlan::Statement(PlanStatement::Execute(_)) => {
                        let prepared = self.context.execute_logical_plan(plan).await?.into_unoptimized_plan();
                        return self.with_guarded_copy(prepared).map(Some);
                    }
                    LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
                        self.create_external_table(table).await?;
                        self.definitions.push(sql.to_owned());
                        return Ok(None);
                    }
                    LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_) | DdlStatement::DropTable(_)) => false,
                    LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) => true,
                    _ => return self.with_guarded_copy(plan).map(Some),
                };
                self.context.execute_logical_plan(plan).await?;
                if !is_definition {
                    return Ok(None);
                }
            }
        }
        self.definitions.push(sql.to_owned());
        Ok(None)
    }

    /// Plans a call of a saved query.
    pub async fn plan_call(&self, name: &str, args: &[(String, String)], work: &Work) -> Result<LogicalPlan> {
        work.statement.attach(&mut self.context.state_ref().write());
        let entry = library::find(&self.library, name)?;
        let select = [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
        let tokens = [select.to_vec(), call::tokens(&self.library, &entry, args)?].concat();
        let selected = self.plan_tokens(tokens.into_iter().map(TokenWithSpan::wrap).collect()).await?;
        // The body becomes the outer query, as only that one's order is sure to hold.
        let mut body = selected.inputs().first().copied().unwrap_or(&selected);
        while let LogicalPlan::SubqueryAlias(alias) = body {
            body = &alias.input;
        }
        Ok(body.clone())
    }

    pub async fn execute(&self, plan: LogicalPlan, work: &Work) -> Result<SendableRecordBatchStream> {
        work.statement.attach(&mut self.context.state_ref().write());
        Ok(datafusion::dataframe::DataFrame::new(self.context.state(), plan).execute_stream().await?)
    }

    async fn plan_tokens(&self, tokens: Vec<TokenWithSpan>) -> Result<LogicalPlan> {
        let statement = statement::parse(tokens)?;
        let planned = self.context.state().statement_to_plan(statement).await;
        planned.map_err(|error| self.explain(error.into()))
    }

    /// The engine takes a table function in the select list, or a broken scalar one, for a misspelt name.
    pub fn explain(&self, error: Error) -> Error {
        let Error::Sql(SqlFault::Unknown(Unknown { name, kind: NameKind::Function, .. }), _) = &error else {
            return error;
        };
        match self.library.get(name) {
            Some(entry) => match entry.definition() {
                Ok(_) => failure!("{0} is a table function. Write SELECT * FROM {0}()", entry.name),
                Err(broken) => broken.into(),
            },
            None if FILE_FUNCTIONS.contains(&name.as_str()) => error,
            None => {
                let state = self.context.state();
                let registered = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
                let registered = registered.chain(state.window_functions().keys()).map(String::as_str);
                let known = registered.chain(habits::AGGREGATES).filter(|known| *known != name.as_str());
                let unknown = Unknown { kind: NameKind::Function, name: name.clone(), hint: did_you_mean(name, known) };
                // The message may go on to say in which saved query the call stands.
                let message = error.to_string();
                let place = message.find(" (in ").map_or("", |start| &message[start..]);
                let message = format!("{unknown}{place}");
                Error::Sql(SqlFault::Unknown(unknown), message)
            }
        }
    }

    fn create_function(&self, sql: &str) -> Result<()> {
        let definition = Definition::parse(sql).map_err(Error::Failed).at("bad function")?;
        let name = definition.name.unwrap_or_default();
        // One made here may shadow a file's without OR REPLACE, as a file may shadow a built-in one.
        let made_here =
            |earlier: &String| Definition::parse(earlier).is_ok_and(|earlier| earlier.name.as_ref() == Some(&name));
        if !definition.replaces && self.library.get(&name).is_some() && self.definitions.iter().any(made_here) {
            fail!("the function {name} exists. Write CREATE OR REPLACE FUNCTION to replace it");
        }
        let replaced = self.library.get(&name);
        self.library.add(Entry::new(&name, None, sql.to_owned()));
        register_defined(&self.context, &self.library);
        let outcome = library::find(&self.library, &name)?.definition().map(drop);
        if outcome.is_err() {
            self.library.remove(&name);
            replaced.inspect(|old| self.library.add(Entry::new(&name, old.path.clone(), old.sql.clone())));
            register_defined(&self.context, &self.library);
        }
        Ok(outcome?)
    }

    fn drop_function(&self, name: &str) {
        self.library.remove(name);
        register_defined(&self.context, &self.library);
    }
}
