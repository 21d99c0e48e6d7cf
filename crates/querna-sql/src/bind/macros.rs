//! Calls of macros. The arguments are bound where the call stands, and the body is bound around them.

use querna_expr::Expr;
use querna_parser::Text;
use querna_parser::tree::{self, Argument, Ident, Macro, MacroBody, Name, Object, ObjectDefinition, StatementKind};
use querna_plan::Plan;

use super::scope::Scope;
use super::{Binder, Clause, refuse, syntax};
use crate::names::StoredSql;
use crate::{Defined, Error, Result, limits};

/// The innermost macro whose body is being bound.
#[derive(Default)]
pub(super) struct MacroCall {
    arguments: Vec<(Ident, Expr)>,
    /// How many lambda parameters were in sight at the call. The body sees none of those.
    pub outer_lambda_parameters: usize,
}

/// An argument's name, if it has one, and its value.
type Given<'a> = (Option<&'a Ident>, Expr);

impl<'a> Binder<'a> {
    pub(super) fn macro_named(&self, name: &Name) -> Option<&'a StoredSql> {
        match self.environment().find(Object::Macro, name, self.home.as_deref())? {
            (_, Defined::Macro(stored)) => Some(stored),
            _ => None,
        }
    }

    pub(super) fn macro_argument(&self, name: &Ident) -> Option<Result<Expr>> {
        let (_, value) = self.macro_call.arguments.iter().find(|(parameter, _)| parameter.is(&name.value))?;
        Some(self.block.check_clause(value).and_then(|()| self.context.copy(value)))
    }

    /// `first` is what stands before the dot in `value.name(...)`.
    pub(super) fn scalar_macro(&mut self, stored: &StoredSql, first: Option<Expr>, call: &tree::Call) -> Result<Expr> {
        refuse(&[(!call.is_plain(), "DISTINCT, FILTER, ORDER BY or OVER with a macro")])?;
        let mut given: Vec<Given> = first.map(|value| (None, value)).into_iter().collect();
        for Argument { name, value } in &call.arguments {
            given.extend(self.arguments([value])?.into_iter().map(|value| (name.as_ref(), value)));
        }
        self.expand_macro(&call.name, stored, given, |binder, body| match body {
            MacroBody::Value(value) => binder.expr(value).and_then(|value| binder.context.copy(&value)),
            MacroBody::Table(_) => Err(Error::invalid(format!("{} gives a table, so belongs in FROM", call.name))),
        })
    }

    pub(super) fn table_macro(&mut self, name: &Name, stored: &StoredSql, arguments: &[Argument]) -> Result<Plan> {
        let given = arguments.iter().map(|Argument { name, value }| Ok((name.as_ref(), self.row_argument(value)?)));
        let given = given.collect::<Result<_>>()?;
        self.expand_macro(name, stored, given, |binder, body| match body {
            MacroBody::Table(query) => binder.query(query),
            MacroBody::Value(_) => Err(Error::invalid(format!("{name} gives a value, and no table"))),
        })
    }

    /// The argument of a table function that may read the columns to its left. Any other bare name is text.
    pub(super) fn row_argument(&mut self, value: &tree::ParsedExpr) -> Result<Expr> {
        if let Some(name) = value.as_name()
            && self.macro_argument(name).is_none()
            && self.find_column(None, name)?.is_none()
        {
            return Ok(Expr::literal(name.value.as_str()));
        }
        let clause = "a table function's argument";
        let bind = |binder: &mut Self| binder.in_clause(Clause::Plain(clause), |binder| binder.expr(value));
        match self.in_block(Scope::default(), bind)? {
            (bound, block) if block.steps.is_empty() => Ok(bound),
            (bound, block) => self.value_now(bound, block.steps, clause).map(Expr::literal),
        }
    }

    fn expand_macro<T>(
        &mut self,
        name: &Name,
        stored: &StoredSql,
        given: Vec<Given>,
        bind: impl FnOnce(&mut Self, &MacroBody) -> Result<T>,
    ) -> Result<T> {
        let no_macro = || Error::from(querna_source::Error::internal("a macro's text defines none"));
        let (statement, text) = querna_parser::parse_statement(&stored.text, syntax(0))?;
        let Some(StatementKind::Create(create)) = statement.map(|statement| statement.kind) else {
            return Err(no_macro());
        };
        let ObjectDefinition::Macro(overloads) = create.definition else { return Err(no_macro()) };
        let home = self.home.replace(stored.home.clone());
        let result = self.in_text(text, |binder| {
            let (overload, arguments) = binder.overload(name, &overloads, &given)?;
            binder.macro_call.arguments = arguments;
            bind(binder, &overload.body)
        });
        self.home = home;
        result
    }

    /// Binds a part of another text as if it stood here, though with no parameter of a macro or a lambda in sight.
    pub(super) fn in_text<T>(&mut self, text: Text, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.context.macro_depth.get();
        if depth >= limits::NESTING {
            return Err(Error::too_large("macros are nested too deeply, or one calls itself", limits::NESTING));
        }
        self.context.count_relation()?;
        self.context.macro_depth.set(depth + 1);
        let call = MacroCall { arguments: Vec::new(), outer_lambda_parameters: self.lambda_parameters.len() };
        let outer = (std::mem::replace(&mut self.text, text.into()), std::mem::replace(&mut self.macro_call, call));
        let result = crate::with_deep_stack(|| bind(self));
        (self.text, self.macro_call) = outer;
        self.context.macro_depth.set(depth);
        result?.map_err(Error::elsewhere)
    }

    /// The overload that takes these arguments with the fewest casts, and a value for each of its parameters.
    fn overload<'m>(
        &mut self,
        name: &Name,
        all: &'m [Macro],
        given: &[Given],
    ) -> Result<(&'m Macro, Vec<(Ident, Expr)>)> {
        let mut fitting = Vec::new();
        for overload in all {
            fitting.extend(self.fitted(overload, given)?.map(|(cost, arguments)| (cost, overload, arguments)));
        }
        let (_, overload, arguments) = fitting.into_iter().min_by_key(|(cost, ..)| *cost).ok_or_else(|| {
            let names =
                |it: &Macro| it.parameters.iter().map(|it| it.name.value.clone()).collect::<Vec<_>>().join(", ");
            let forms: Vec<_> = all.iter().map(|overload| format!("{name}({})", names(overload))).collect();
            let types: Vec<_> = given.iter().map(|(_, value)| value.data_type.to_string()).collect();
            Error::invalid(format!("{} cannot take ({})", forms.join(" or "), types.join(", ")))
        })?;
        Ok((overload, arguments))
    }

    /// How badly an overload fits, and its arguments, unless it does not fit at all.
    #[expect(clippy::type_complexity)]
    fn fitted(
        &mut self,
        Macro { parameters, .. }: &Macro,
        given: &[Given],
    ) -> Result<Option<(usize, Vec<(Ident, Expr)>)>> {
        let mut values = vec![None; parameters.len()];
        for (position, (name, value)) in given.iter().enumerate() {
            let named = |name: &Ident| parameters.iter().position(|parameter| parameter.name.is(&name.value));
            match name.map_or(Some(position), named).and_then(|position| values.get_mut(position)) {
                Some(slot @ None) => *slot = Some(value.clone()),
                _ => return Ok(None),
            }
        }
        let (mut cost, mut arguments) = (0, Vec::new());
        for (parameter, value) in parameters.iter().zip(values) {
            let mut value = match (value, &parameter.default) {
                (Some(value), _) => value,
                (None, Some(default)) => self.expr(default)?,
                (None, None) => return Ok(None),
            };
            match parameter.data_type.as_ref().map(|written| self.data_type(written)).transpose()? {
                Some(to) if to == value.data_type => {}
                Some(to) => {
                    let widens = value.data_type.common(&to).as_ref() == Some(&to);
                    let Some(cast) = value.clone().cast(&to).ok().filter(|_| widens || value.as_literal().is_some())
                    else {
                        return Ok(None);
                    };
                    (value, cost) = (cast, cost + if widens { 2 } else { 100 });
                }
                None => cost += 3,
            }
            arguments.push((parameter.name.clone(), value));
        }
        Ok(Some((cost, arguments)))
    }
}
