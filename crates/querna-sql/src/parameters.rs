//! The values of the parameters in a text of one or more statements.

use querna_expr::Scalar;
use querna_parser::lexer::{Kind, lexemes};

use crate::{Error, Result};

/// Values by name. `?` and `$1` have the names `1`, `2` and so on, and `?` is numbered through the whole text.
#[derive(Clone, Debug)]
pub struct ParameterValues {
    /// In the order of their names, which are in lower case.
    values: Vec<(String, Scalar)>,
    /// How many `?` the statements so far have held.
    question_marks: u32,
}

impl ParameterValues {
    /// For a text that holds no parameter.
    pub const NONE: &Self = &Self { values: Vec::new(), question_marks: 0 };

    /// Checks that each value has a place in `sql` and each place a value, so that none of its statements runs if
    /// the values are out of step with them.
    pub fn new(sql: &str, mut values: Vec<(String, Scalar)>) -> Result<Self> {
        values.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
        values.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(name, _), _]) = values.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Error::invalid(format!("two values are given for the parameter ${name}")));
        }
        let parameters = Self { values, question_marks: 0 };
        // With no values, the binder finds what is missing, and can point at it.
        if !parameters.values.is_empty() {
            parameters.check_against(sql)?;
        }
        Ok(parameters)
    }

    /// The name of each parameter in a text, as often as it stands there.
    pub fn names_in(sql: &str) -> impl Iterator<Item = String> {
        let mut question_marks = 0;
        lexemes(sql).filter(|lexeme| lexeme.kind == Kind::Parameter).map(move |lexeme| {
            question_marks += u32::from(lexeme.text == "?");
            if lexeme.text == "?" { question_marks.to_string() } else { lexeme.text[1..].to_ascii_lowercase() }
        })
    }

    fn check_against(&self, sql: &str) -> Result<()> {
        let mut is_used = vec![false; self.values.len()];
        for name in Self::names_in(sql) {
            is_used[self.position(&name)?] = true;
        }
        match self.values.iter().zip(is_used).find(|(_, is_used)| !is_used) {
            Some(((name, _), _)) => {
                Err(Error::invalid(format!("a value is given for the parameter ${name}, which the SQL does not hold")))
            }
            None => Ok(()),
        }
    }

    /// Moves on to the statement after this one.
    pub fn pass(&mut self, statement: &str) {
        if !self.values.is_empty() {
            self.question_marks += lexemes(statement).filter(|lexeme| lexeme.text == "?").count() as u32;
        }
    }

    pub(crate) fn question_marks(&self) -> u32 {
        self.question_marks
    }

    pub(crate) fn value(&self, name: &str) -> Result<&Scalar> {
        Ok(&self.values[self.position(name)?].1)
    }

    fn position(&self, name: &str) -> Result<usize> {
        let wanted = name.to_ascii_lowercase();
        let found = self.values.binary_search_by(|(name, _)| name.cmp(&wanted));
        found.map_err(|_| Error::invalid(format!("no value is given for the parameter ${name}")))
    }
}
