//! Parses a query file: a plain query, or `CREATE FUNCTION ... RETURNS TABLE | type RETURN body`.

use std::fmt;

use datafusion::sql::sqlparser::ast::Expr as SqlExpr;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::columns::{Column, parse_column, parse_name, parse_value_type, parse_word};
use super::expand::{Substitution, Substitutions, expand, is_keyword, parse_query};
use super::help::Help;
use super::library::KnownTables;
use crate::values::ValueType;

#[derive(Debug)]
pub struct Definition {
    /// As `CREATE FUNCTION` gives it. A plain query has none.
    pub name: Option<String>,
    pub replaces: bool,
    pub help: Help,
    pub parameters: Vec<Parameter>,
    /// The type of a scalar function. All else gives a table.
    pub returns: Option<ValueType>,
    /// Kept as tokens, since a list of columns can't be put into a parsed query.
    pub(super) body: Vec<TokenWithSpan>,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub parameter_type: ParameterType,
    pub default: Option<SqlExpr>,
    pub check: Option<SqlExpr>,
}

#[derive(Debug, PartialEq)]
pub enum ParameterType {
    Table(Vec<Column>),
    Columns,
    Value(ValueType),
}

impl fmt::Display for ParameterType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(_) => out.write_str("TABLE"),
            Self::Columns => out.write_str("COLUMNS"),
            Self::Value(value_type) => value_type.fmt(out),
        }
    }
}

impl Definition {
    /// A table parameter that is named after a known table takes that by default.
    pub(super) fn with_defaults_for(mut self, tables: KnownTables) -> Self {
        for Parameter { name, parameter_type, default, .. } in &mut self.parameters {
            if matches!(parameter_type, ParameterType::Table(_)) && tables.0.iter().any(|(known, _)| known == name) {
                default.get_or_insert_with(|| SqlExpr::Identifier(name.as_str().into()));
            }
        }
        self
    }

    /// The error says where and what, without naming the file.
    pub fn parse(sql: &str) -> Result<Self, String> {
        Self::parse_sql(sql).map_err(|error| match error {
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => message,
            ParserError::RecursionLimitExceeded => "it is nested too deeply: split it into CTEs".to_owned(),
        })
    }

    fn parse_sql(sql: &str) -> Result<Self, ParserError> {
        let mut tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location()?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        if tokens.is_empty() {
            return Err(ParserError::ParserError("it holds no query".to_owned()));
        }

        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens.clone());
        let (mut name, mut replaces, mut parameters, mut returns) = (None, false, Vec::new(), None);
        if parser.parse_keyword(Keyword::CREATE) {
            replaces = parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
            parser.expect_keyword(Keyword::FUNCTION)?;
            name = Some(parse_name(&mut parser)?);
            parser.expect_token(&Token::LParen)?;
            parameters = parser.parse_comma_separated0(parse_parameter, Token::RParen)?;
            parser.expect_token(&Token::RParen)?;
            parser.expect_keyword(Keyword::RETURNS)?;
            if !parser.parse_keyword(Keyword::TABLE) {
                returns = Some(parse_value_type(&mut parser)?);
            }
            parser.expect_keyword(Keyword::RETURN)?;
        }
        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        if let Some((_, repeated)) = names.iter().enumerate().find(|(place, name)| names[..*place].contains(name)) {
            return Err(ParserError::ParserError(format!("the parameter {repeated} is declared twice")));
        }
        let body = tokens.split_off(parser.index());
        let definition = Self { name, replaces, help: Help::read(sql, &names), parameters, returns, body };
        match definition.returns {
            Some(_) => drop(definition.expression()?),
            None => {
                parse_query(expand(&definition.body, &dummy_arguments(&definition.parameters))?)?;
                definition.refuse_bare_parameters()?;
            }
        }
        Ok(definition)
    }

    /// `WHERE project = project` would compare a column with itself, and silently ignore the argument.
    fn refuse_bare_parameters(&self) -> Result<(), ParserError> {
        // A report's blocks go by such a name. They share their parameters, so each leaves some unused.
        if self.name.as_ref().is_some_and(|name| name.starts_with("report ")) {
            return Ok(());
        }
        let find_token = |text: &str| self.body.iter().find(|token| token.token.to_string().eq_ignore_ascii_case(text));
        for Parameter { name, parameter_type, .. } in &self.parameters {
            if matches!(parameter_type, ParameterType::Value(_))
                && find_token(&format!("${name}")).is_none()
                && let Some(bare) = find_token(name)
            {
                let place = bare.span.start;
                let message =
                    format!("{name}{place} means a column. For the parameter, which is unused, write ${name}");
                return Err(ParserError::ParserError(message));
            }
        }
        Ok(())
    }

    /// A scalar function's body, in which each parameter is a column.
    pub(crate) fn expression(&self) -> Result<SqlExpr, ParserError> {
        let columns = self.parameters.iter().map(|parameter| (parameter.name.clone(), Substitution::Column));
        let tokens = expand(&self.body, &columns.collect())?;
        if tokens.iter().any(|token| is_keyword(&token.token, Keyword::SELECT)) {
            let advice =
                "a scalar function's body is an expression, with no SELECT. To read tables, write RETURNS TABLE";
            return Err(ParserError::ParserError(advice.to_owned()));
        }
        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
        let expression = parser.parse_expr()?;
        parser.expect_token(&Token::EOF)?;
        Ok(expression)
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }
}

impl Parameter {
    /// An argument from outside SQL, as one token that can't become SQL.
    pub fn token_for(&self, text: &str) -> Token {
        let is_text = self.parameter_type == ParameterType::Value(ValueType::Text);
        let is_null = text.eq_ignore_ascii_case("null") || (text.is_empty() && !is_text);
        if is_null { Token::make_keyword("NULL") } else { Token::SingleQuotedString(text.to_owned()) }
    }
}

/// `name TYPE [DEFAULT value] [CHECK (condition)]`.
fn parse_parameter(parser: &mut Parser) -> Result<Parameter, ParserError> {
    let name = parse_name(parser)?;
    let parameter_type = if parser.parse_keyword(Keyword::TABLE) {
        let mut columns = Vec::new();
        if parser.consume_token(&Token::LParen) {
            columns = parser.parse_comma_separated(parse_column)?;
            parser.expect_token(&Token::RParen)?;
        }
        ParameterType::Table(columns)
    } else if parse_word(parser, "COLUMNS") {
        ParameterType::Columns
    } else {
        ParameterType::Value(parse_value_type(parser)?)
    };
    let default = parser.parse_keyword(Keyword::DEFAULT).then(|| parser.parse_expr()).transpose()?;
    let mut check = None;
    if parser.parse_keyword(Keyword::CHECK) {
        parser.expect_token(&Token::LParen)?;
        check = Some(parser.parse_expr()?);
        parser.expect_token(&Token::RParen)?;
    }
    Ok(Parameter { name, parameter_type, default, check })
}

/// Arguments that let the body's syntax be checked before any call.
fn dummy_arguments(parameters: &[Parameter]) -> Substitutions {
    let dummy = |parameter: &Parameter| match parameter.parameter_type {
        ParameterType::Table(_) => None,
        ParameterType::Columns => Some((parameter.name.clone(), Substitution::Columns(vec![parameter.name.clone()]))),
        ParameterType::Value(_) => Some((parameter.name.clone(), Substitution::Deferred)),
    };
    parameters.iter().filter_map(dummy).collect()
}
