//! The operators that are written as symbols.

use querna_expr::{Comparison, Expr, Lambda, Symbol, Type};
use querna_parser::tree::{self, ExprKind};

use super::{Binder, literal, not_if, refuse};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn prefix(&mut self, operator: &str, operand: &tree::ParsedExpr) -> Result<Expr> {
        match (operator, &operand.kind) {
            // The least value of a type has no positive twin.
            ("-", ExprKind::Literal(tree::Literal::Number(digits))) => literal::number(&format!("-{digits}")),
            ("@", _) => self.call("abs", [operand]),
            _ => self.call(operator, [operand]),
        }
    }

    pub(super) fn binary(&mut self, left: &tree::ParsedExpr, operator: &str, right: &tree::ParsedExpr) -> Result<Expr> {
        if let Some(comparison) = comparison(operator) {
            return self.compare(comparison, left, right);
        }
        apply(operator, self.exprs([left, right])?)
    }

    /// `left operator ANY right`, or `ALL`.
    pub(super) fn quantified(
        &mut self,
        left: &tree::ParsedExpr,
        operator: &str,
        right: &tree::ParsedExpr,
        all: bool,
    ) -> Result<Expr> {
        let Some(comparison) = comparison(operator) else { return self.for_items(left, operator, right, all) };
        let comparison = if all { comparison.negated() } else { comparison };
        let any = match &right.bare().kind {
            ExprKind::Subquery(query) => self.any(left, comparison, query)?,
            ExprKind::List(items) => {
                let (value, items) = (self.stable_row(std::slice::from_ref(left))?, self.exprs(items)?);
                let tests =
                    items.into_iter().map(|item| Ok(Expr::compare(comparison, self.context.copy(&value[0])?, item)?));
                Expr::any(tests.collect::<Result<Vec<_>>>()?)
            }
            _ => {
                let items = self.unnested(right, false)?;
                self.any_row(left, comparison, |_| Ok(items))?
            }
        };
        Ok(not_if(all, any))
    }

    /// `ANY` or `ALL` of a list, with an operator such as `~`.
    fn for_items(
        &mut self,
        left: &tree::ParsedExpr,
        operator: &str,
        right: &tree::ParsedExpr,
        all: bool,
    ) -> Result<Expr> {
        refuse(&[(
            matches!(right.bare().kind, ExprKind::Subquery(_)),
            &format!("{operator} with ANY or ALL of a subquery"),
        )])?;
        let (value, list) = (self.expr(left)?, vec![self.expr(right)?]);
        let types = Lambda::parameter_types("list_apply", &list)?;
        let parameters: Vec<_> = types.into_iter().map(|data_type| Symbol::new("item", data_type)).collect();
        let test = apply(operator, vec![self.stable(value)?, Expr::column(&parameters[0])])?.into_condition()?;
        // False, unknown and true rank as 0, 1 and 2, so the greatest is their OR.
        let body = Expr::coalesce(vec![
            Expr::call("*", vec![not_if(all, test).cast(Type::Int32)?, Expr::literal(2)])?,
            Expr::literal(1),
        ])?;
        let ranks = Lambda { parameters, body }.pass_to("list_apply", list)?;
        let greatest = Expr::coalesce(vec![Expr::call("list_max", vec![ranks])?, Expr::literal(0)])?;
        Ok(not_if(all, Expr::call("nullif", vec![greatest, Expr::literal(1)])?.into_condition()?))
    }
}

/// An operator that is no comparison.
fn apply(operator: &str, mut operands: Vec<Expr>) -> Result<Expr> {
    let (negated, operator) = operator.strip_prefix('!').map_or((false, operator), |positive| (true, positive));
    let function = match operator {
        "^" => "**",
        "~~" => "like",
        "~~*" => "ilike",
        "~~~" => "glob_match",
        "&&" => "list_has_any",
        "@>" => "list_has_all",
        "<@" => {
            operands.reverse();
            "list_has_all"
        }
        "<->" => "list_distance",
        "<=>" => "list_cosine_distance",
        "~" => "regexp_matches",
        "~*" => {
            operands.push(Expr::literal("i"));
            "regexp_matches"
        }
        "->" => "json_extract",
        "->>" => "json_extract_string",
        "^@" => "starts_with",
        "+" | "-" | "*" | "/" | "//" | "%" | "**" | "||" | "&" | "|" | "<<" | ">>" => operator,
        _ => return Err(Error::unsupported(format!("the operator {operator}"))),
    };
    Ok(not_if(negated, Expr::call(function, operands)?))
}

fn comparison(operator: &str) -> Option<Comparison> {
    Some(match operator {
        "=" => Comparison::Equal,
        "!=" => Comparison::NotEqual,
        "<" => Comparison::Less,
        "<=" => Comparison::LessOrEqual,
        ">" => Comparison::Greater,
        ">=" => Comparison::GreaterOrEqual,
        _ => return None,
    })
}
