//! The operators that are written as symbols.

use querna_expr::{Comparison, Expr};
use querna_parser::tree::{self, ExprKind};

use super::{Binder, literal, not_if};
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
        let (negated, operator) = operator.strip_prefix('!').map_or((false, operator), |positive| (true, positive));
        let mut operands = self.exprs([left, right])?;
        let function = match operator {
            "^" => "**",
            "~~" => "like",
            "~~*" => "ilike",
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

    /// `left operator ANY right`, or `ALL`.
    pub(super) fn quantified(
        &mut self,
        left: &tree::ParsedExpr,
        operator: &str,
        right: &tree::ParsedExpr,
        all: bool,
    ) -> Result<Expr> {
        let comparison =
            comparison(operator).ok_or_else(|| Error::unsupported(format!("{operator} with ANY or ALL")))?;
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
