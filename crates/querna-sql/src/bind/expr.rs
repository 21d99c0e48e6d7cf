//! Expressions. Their typing is `querna-expr`'s; this only says which of its operations each form of SQL means.

use querna_expr::{Comparison, Expr, Op};
use sqlparser::ast::{self, BinaryOperator, CastKind, CeilFloorKind, InTarget, TrimWhereField, UnaryOperator, Value};

use super::{Binder, data_type, literal, not, not_if};
use crate::error::At;
use crate::syntax::place;
use crate::{Error, Result, limits};

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.deeper(|binder| binder.form(expr)).map_err(|error| error.or_at(|| place::of_expr(expr)))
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

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.expr(expr)?.into_condition().map_err(|error| Error::from(error).at(place::of_expr(expr)))
    }

    pub(super) fn call<'e>(&mut self, name: &str, args: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Expr> {
        Ok(Expr::call(name, self.exprs(args)?)?)
    }

    fn form(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Sql;
        match expr {
            Sql::Identifier(name) => self.column(std::slice::from_ref(name)),
            Sql::CompoundIdentifier(names) => self.column(names),
            Sql::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Sql::Value(value) => self.value(&value.value),
            Sql::TypedString(typed) => match typed.value.value.clone().into_string() {
                Some(text) => literal::typed(&text, &data_type(&typed.data_type)?),
                None => Ok(self.value(&typed.value.value)?.cast(&data_type(&typed.data_type)?)?),
            },
            Sql::Interval(interval) => self.interval(interval),
            Sql::Nested(inner) => self.expr(inner),
            Sql::Function(function) => self.function(function),
            Sql::UnaryOp { op, expr } => self.unary(*op, expr),
            Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.connective(op, expr),
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right),
            Sql::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type: ast::DataType::JSON, ..
            } => self.call("json", [&**expr]),
            Sql::Cast { kind, expr, data_type: to, format: None } => {
                let (value, to) = (self.expr(expr)?, data_type(to)?);
                Ok(if *kind == CastKind::TryCast { value.try_cast(&to)? } else { value.cast(&to)? })
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Sql::Subquery(query) => self.scalar_subquery(query),
            Sql::Exists { subquery, negated } => Ok(not_if(*negated, self.exists(subquery)?)),
            Sql::Array(array) => self.call("list_value", &array.elem),
            Sql::Dictionary(fields) => self.structure(fields.iter().map(|field| (&field.key, &*field.value))),
            _ => self.test(expr),
        }
    }

    /// The forms that give a boolean.
    fn test(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Sql;
        let negated = matches!(expr, Sql::IsNotNull(_) | Sql::IsNotUnknown(_) | Sql::IsNotTrue(_) | Sql::IsNotFalse(_));
        match expr {
            Sql::IsNull(value) | Sql::IsNotNull(value) | Sql::IsUnknown(value) | Sql::IsNotUnknown(value) => {
                Ok(not_if(negated, Expr::boolean(Op::IsNull, vec![self.expr(value)?])))
            }
            Sql::IsTrue(value) | Sql::IsNotTrue(value) | Sql::IsFalse(value) | Sql::IsNotFalse(value) => {
                let comparison = if negated { Comparison::Distinct } else { Comparison::NotDistinct };
                let truth = Expr::literal(matches!(expr, Sql::IsTrue(_) | Sql::IsNotTrue(_)));
                Ok(Expr::compare(comparison, self.condition(value)?, truth)?)
            }
            Sql::IsDistinctFrom(a, b) => self.compare(Comparison::Distinct, a, b),
            Sql::IsNotDistinctFrom(a, b) => self.compare(Comparison::NotDistinct, a, b),
            Sql::In { expr, target, negated, .. } => Ok(not_if(*negated, self.is_in(expr, target)?)),
            Sql::Between { expr, negated, low, high } => {
                let (value, low, high) = (self.expr(expr)?, self.expr(low)?, self.expr(high)?);
                Ok(not_if(*negated, self.between(value, low, high)?))
            }
            Sql::Like { negated, any: false, expr: text, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr: text, pattern, escape_char } => {
                let name = if matches!(expr, Sql::Like { .. }) { "like" } else { "ilike" };
                let name = if escape_char.is_some() { &format!("{name}_escape") } else { name };
                Ok(not_if(*negated, self.call(name, [&**text, pattern].into_iter().chain(escape_char.as_deref()))?))
            }
            Sql::SimilarTo { negated, expr, pattern, escape_char: None } => {
                Ok(not_if(*negated, self.call("regexp_full_match", [&**expr, pattern])?))
            }
            Sql::AnyOp { left, compare_op, right, .. } => self.quantified(left, compare_op, right, false),
            Sql::AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            _ => self.keyword_function(expr),
        }
    }

    /// Functions whose calls have words in them, such as `extract(year FROM day)`.
    fn keyword_function(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Sql;
        match expr {
            Sql::Extract { field, expr, .. } => {
                let field = field.to_string().trim_matches(['\'', '"']).to_ascii_lowercase();
                Ok(Expr::call("date_part", vec![Expr::literal(field.as_str()), self.expr(expr)?])?)
            }
            Sql::Ceil { expr, field: CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                self.call("ceil", [&**expr])
            }
            Sql::Floor { expr, field: CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                self.call("floor", [&**expr])
            }
            Sql::Position { expr, r#in } => self.call("strpos", [&**r#in, expr]),
            Sql::Substring { expr, substring_from, substring_for, .. } => {
                let text = self.expr(expr)?;
                let start = substring_from.as_ref().map_or_else(|| literal::number("1"), |start| self.expr(start))?;
                Ok(Expr::call("substring", [vec![text, start], self.exprs(substring_for.as_deref())?].concat())?)
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                self.call(
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()),
                )
            }
            Sql::AtTimeZone { timestamp, time_zone } => self.call("timezone", [&**time_zone, timestamp]),
            Sql::Collate { .. } => Err(Error::unsupported("COLLATE")),
            Sql::Tuple(values) => self.call("row", values),
            other => Err(Error::unsupported(format!("the expression `{other}`"))),
        }
    }

    fn unary(&mut self, op: UnaryOperator, operand: &ast::Expr) -> Result<Expr> {
        match (op, operand) {
            (UnaryOperator::Not, _) => Ok(not(self.condition(operand)?)),
            (UnaryOperator::Minus, ast::Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), .. })) => {
                literal::number(&format!("-{digits}"))
            }
            _ => self.call(&op.to_string(), [operand]),
        }
    }

    /// Loops down the left side, since generated SQL has long chains of `AND` and `OR`.
    fn connective(&mut self, connective: &BinaryOperator, mut chain: &ast::Expr) -> Result<Expr> {
        let mut terms = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = chain
            && op == connective
        {
            terms.push(&**right);
            chain = left;
        }
        let terms =
            terms.into_iter().chain([chain]).rev().map(|term| self.condition(term)).collect::<Result<Vec<_>>>()?;
        Ok(if *connective == BinaryOperator::And { Expr::all(terms) } else { Expr::any(terms) })
    }

    fn binary(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        use BinaryOperator::*;
        if let Some(comparison) = comparison(op) {
            return self.compare(comparison, left, right);
        }
        let spelling = op.to_string();
        let name = match op {
            Custom(name) if name.ends_with("IN") => {
                let (item, whole) = (self.expr(left)?, self.expr(right)?);
                let function = if whole.data_type.is_list() { "list_contains" } else { "contains" };
                return Ok(not_if(name != "IN", Expr::call(function, vec![whole, item])?));
            }
            PGRegexIMatch | PGRegexNotIMatch => {
                let arguments = [self.exprs([left, right])?, vec![Expr::literal("i")]].concat();
                return Ok(not_if(*op == PGRegexNotIMatch, Expr::call("regexp_matches", arguments)?));
            }
            BitwiseXor => "**",
            PGLikeMatch | PGNotLikeMatch => "like",
            PGILikeMatch | PGNotILikeMatch => "ilike",
            PGRegexMatch | PGRegexNotMatch => "regexp_matches",
            Arrow => "json_extract",
            LongArrow => "json_extract_string",
            PGStartsWith => "starts_with",
            Plus | Minus | Multiply | Divide | DuckIntegerDivide | Modulo | StringConcat | BitwiseAnd | BitwiseOr
            | PGBitwiseShiftLeft | PGBitwiseShiftRight | Custom(_) => &spelling,
            _ => return Err(Error::unsupported(format!("the operator {op}"))),
        };
        let negated = matches!(op, PGNotLikeMatch | PGNotILikeMatch | PGRegexNotMatch);
        Ok(not_if(negated, self.call(name, [left, right])?))
    }

    fn compare(&mut self, comparison: Comparison, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        match (left, right) {
            (ast::Expr::Tuple(left), ast::Expr::Tuple(right)) => {
                let (left, right) = (self.stable_row(left)?, self.stable_row(right)?);
                self.compare_rows(comparison, &left, &right)
            }
            _ => Ok(Expr::compare(comparison, self.expr(left)?, self.expr(right)?)?),
        }
    }

    fn stable_row(&mut self, row: &[ast::Expr]) -> Result<Vec<Expr>> {
        row.iter().map(|value| self.expr(value).and_then(|value| self.stable(value))).collect()
    }

    /// Rows compare as in the SQL standard: by their first difference, with NULL unknown.
    fn compare_rows(&self, comparison: Comparison, left: &[Expr], right: &[Expr]) -> Result<Expr> {
        use Comparison::*;
        if left.len() != right.len() || left.is_empty() {
            return Err(Error::invalid(format!("cannot compare rows of {} and {} values", left.len(), right.len())));
        }
        let at = |comparison, position: usize| -> Result<Expr> {
            Ok(Expr::compare(comparison, self.context.copy(&left[position])?, self.context.copy(&right[position])?)?)
        };
        let first = |comparison, count| (0..count).map(|position| at(comparison, position)).collect::<Result<Vec<_>>>();
        let strict = match comparison {
            Equal | NotDistinct => return Ok(Expr::all(first(comparison, left.len())?)),
            NotEqual | Distinct => return Ok(Expr::any(first(comparison, left.len())?)),
            Less | LessOrEqual => Less,
            Greater | GreaterOrEqual => Greater,
        };
        let decided_at = |position: usize| {
            let last = at(if position + 1 == left.len() { comparison } else { strict }, position)?;
            Ok(Expr::all(first(Equal, position)?.into_iter().chain([last])))
        };
        Ok(Expr::any((0..left.len()).map(decided_at).collect::<Result<Vec<_>>>()?))
    }

    fn between(&mut self, value: Expr, low: Expr, high: Expr) -> Result<Expr> {
        let value = self.stable(value)?;
        let above = Expr::compare(Comparison::GreaterOrEqual, self.context.copy(&value)?, low)?;
        Ok(Expr::all([above, Expr::compare(Comparison::LessOrEqual, value, high)?]))
    }

    fn is_in(&mut self, value: &ast::Expr, target: &InTarget) -> Result<Expr> {
        match (value, target) {
            (_, InTarget::Subquery(query)) => self.any(value, Comparison::Equal, query),
            (ast::Expr::Tuple(row), InTarget::List(items)) => {
                let row = self.stable_row(row)?;
                let mut matches = Vec::new();
                for item in items {
                    let item = if let ast::Expr::Tuple(item) = item { &item[..] } else { std::slice::from_ref(item) };
                    let item = self.exprs(item)?;
                    matches.push(self.compare_rows(Comparison::Equal, &row, &item)?);
                }
                Ok(Expr::any(matches))
            }
            (_, InTarget::List(items)) => {
                let (value, items) = (self.expr(value)?, self.exprs(items)?);
                self.in_list(value, items)
            }
            _ => Err(Error::unsupported("this form of IN")),
        }
    }

    pub(super) fn in_list(&mut self, value: Expr, items: Vec<Expr>) -> Result<Expr> {
        if items.is_empty() {
            return Ok(Expr::literal(false));
        }
        let value = self.stable(value)?;
        // The value is copied for each item that is not a constant.
        for _ in items.iter().filter(|item| item.as_literal().is_none()) {
            self.context.copy(&value)?;
        }
        Ok(Expr::in_list(value, items)?)
    }

    fn quantified(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr, all: bool) -> Result<Expr> {
        let comparison = comparison(op).ok_or_else(|| Error::unsupported(format!("{op} with ANY or ALL")))?;
        let comparison = if all { comparison.negated() } else { comparison };
        let any = match right {
            ast::Expr::Subquery(query) => self.any(left, comparison, query)?,
            ast::Expr::Array(array) => {
                let value = self.stable_row(std::slice::from_ref(left))?;
                let items = self.exprs(&array.elem)?;
                let tests = items.into_iter().map(|item| self.compare_rows(comparison, &value, &[item]));
                Expr::any(tests.collect::<Result<Vec<_>>>()?)
            }
            list => {
                let items = self.unnested(list, false)?;
                self.any_row(left, comparison, |_| Ok(items))?
            }
        };
        Ok(not_if(all, any))
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        cases: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.expr(operand).and_then(|value| self.stable(value))).transpose()?;
        let mut branches = Vec::new();
        for ast::CaseWhen { condition, result } in cases {
            let when = match &operand {
                Some(operand) => Expr::compare(Comparison::Equal, self.context.copy(operand)?, self.expr(condition)?)
                    .at(place::of_expr(condition))?,
                None => self.condition(condition)?,
            };
            branches.push((when, self.expr(result)?));
        }
        Ok(Expr::case(branches, otherwise.map(|otherwise| self.expr(otherwise)).transpose()?)?)
    }
}

fn comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::LessOrEqual,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}
