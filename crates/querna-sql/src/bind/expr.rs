//! Expressions. Their typing is `querna-expr`'s; this only says which of its operations each form of SQL means.

use querna_expr::{Comparison, Expr};
use querna_parser::tree::{self, ExprKind};

use super::{Binder, access, collation, literal, not};
use crate::error::At;
use crate::{Error, Result, limits};

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &tree::ParsedExpr) -> Result<Expr> {
        let place = if let ExprKind::Call(call) = &expr.kind { call.name.span() } else { expr.span };
        self.deeper(|binder| binder.form(expr)).at(place)
    }

    /// Runs `work` one level further down in an expression.
    pub(super) fn deeper(&mut self, work: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.depth >= limits::EXPRESSION_DEPTH {
            return Err(limits::too_deep());
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        // Aliases and casts add levels that the text does not show.
        result.and_then(|value| if self.depth == 0 { limits::check_expr(value) } else { Ok(value) })
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e tree::ParsedExpr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &tree::ParsedExpr) -> Result<Expr> {
        self.expr(expr)?.into_condition().at(expr.span)
    }

    pub(super) fn call<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e tree::ParsedExpr>,
    ) -> Result<Expr> {
        Ok(Expr::call(name, self.exprs(args)?)?)
    }

    fn form(&mut self, expr: &tree::ParsedExpr) -> Result<Expr> {
        use ExprKind::*;
        match &expr.kind {
            Column(name) => self.column(&name.qualifiers, &name.last),
            Position(number) => self.column_at(number),
            Literal(value) => literal::literal(value),
            Typed(to, text, place) => literal::typed(text, &self.data_type(to)?).at(*place),
            Interval(count, units) => self.interval(count, units),
            Parameter(name) => self.parameter(name),
            Columns(choice) => self.expanded_column(choice),
            Nested(inner) => self.expr(inner),
            Row(values) => Ok(Expr::call("row", self.arguments(values)?)?),
            List(items) => Ok(Expr::call("list_value", self.arguments(items)?)?),
            Struct(fields) => self.structure(fields.iter().map(|(name, value)| (name, value))),
            Comprehension(comprehension) => self.comprehension(comprehension),
            Call(call) => self.function(call),
            Method(value, call) => self.expr(value).and_then(|value| self.method(value, call)),
            Extract(field, value) => self.extract(field, value),
            Field(value, name) => access::field(self.expr(value)?, name),
            Index(whole, index) => self.index(whole, index),
            Slice(whole, bounds) => self.slice(whole, bounds),
            Cast { value, to, is_try } => self.cast(value, to, *is_try),
            AtTimeZone(time, zone) => self.call("timezone", [&**zone, time]),
            Prefix(operator, operand) => self.prefix(operator, operand),
            Binary(left, operator, right) => self.binary(left, operator, right),
            Quantified { left, operator, is_all, right } => self.quantified(left, operator, right, *is_all),
            Not(condition) => self.condition(condition).map(not),
            And(terms) => self.each_condition(terms).map(Expr::all),
            Or(terms) => self.each_condition(terms).map(Expr::any),
            Test { value, negated, test } => self.test(value, *negated, test),
            Case(case) => self.case(case),
            Subquery(query) => self.scalar_subquery(query),
            Exists(query) => self.exists(query),
            Default => Err(Error::invalid("DEFAULT can only be a whole value in INSERT or UPDATE")),
            Lambda(_) => Err(Error::invalid("a lambda can only be an argument of a function such as list_transform")),
            Star(star) => self.star_as_names(star),
            Unpack(_) => Err(Error::unsupported("*COLUMNS(...) outside a call or a list")),
            ListOfRows(query) => self.list_of_rows(query),
            Map(entries) => self.map(entries),
            Collate(value, name) => Ok(self.expr(value)?.collate(collation::named(name)?)?),
        }
    }

    fn each_condition(&mut self, terms: &[tree::ParsedExpr]) -> Result<Vec<Expr>> {
        terms.iter().map(|term| self.condition(term)).collect()
    }

    fn extract(&mut self, field: &tree::Ident, value: &tree::ParsedExpr) -> Result<Expr> {
        let field = Expr::literal(field.value.to_ascii_lowercase().as_str());
        Ok(Expr::call("date_part", vec![field, self.expr(value)?])?)
    }

    fn cast(&mut self, value: &tree::ParsedExpr, to: &tree::TypeName, is_try: bool) -> Result<Expr> {
        let (value, to) = (self.expr(value)?, self.data_type(to)?);
        Ok(if is_try { value.try_cast(&to)? } else { value.cast(&to)? })
    }

    fn case(&mut self, tree::Case { operand, branches, otherwise }: &tree::Case) -> Result<Expr> {
        let operand = operand.as_ref().map(|operand| self.expr(operand).and_then(|value| self.stable(value)));
        let (operand, mut bound) = (operand.transpose()?, Vec::new());
        for (condition, result) in branches {
            let when = match &operand {
                Some(operand) => Expr::compare(Comparison::Equal, self.context.copy(operand)?, self.expr(condition)?)
                    .at(condition.span)?,
                None => self.condition(condition)?,
            };
            bound.push((when, self.expr(result)?));
        }
        Ok(Expr::case(bound, otherwise.as_ref().map(|otherwise| self.expr(otherwise)).transpose()?)?)
    }
}
