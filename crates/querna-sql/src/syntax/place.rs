//! Where to point for an error about a piece of the tree.
//!
//! sqlparser's own spans cost a recursive walk of the whole subtree, so these take its first word or value instead.

use sqlparser::ast::{Expr, ObjectName, Query, SetExpr, TableFactor};
use sqlparser::tokenizer::Span;

pub(crate) fn of_expr(mut expr: &Expr) -> Span {
    loop {
        expr = match expr {
            Expr::Identifier(name) => return name.span,
            Expr::CompoundIdentifier(names) => return Span::union_iter(names.iter().map(|name| name.span)),
            Expr::Value(value) => return value.span,
            Expr::TypedString(typed) => return typed.value.span,
            Expr::Function(function) => return of_name(&function.name),
            Expr::Case { case_token, .. } => return case_token.0.span,
            Expr::Subquery(query) | Expr::Exists { subquery: query, .. } => return of_query(query),
            Expr::Interval(interval) => &interval.value,
            Expr::Tuple(items) if !items.is_empty() => &items[0],
            Expr::Array(array) if !array.elem.is_empty() => &array.elem[0],
            Expr::BinaryOp { left: first, .. }
            | Expr::AnyOp { left: first, .. }
            | Expr::AllOp { left: first, .. }
            | Expr::CompoundFieldAccess { root: first, .. }
            | Expr::AtTimeZone { timestamp: first, .. }
            | Expr::UnaryOp { expr: first, .. }
            | Expr::Cast { expr: first, .. }
            | Expr::Collate { expr: first, .. }
            | Expr::In { expr: first, .. }
            | Expr::Between { expr: first, .. }
            | Expr::Like { expr: first, .. }
            | Expr::ILike { expr: first, .. }
            | Expr::SimilarTo { expr: first, .. }
            | Expr::Extract { expr: first, .. }
            | Expr::Ceil { expr: first, .. }
            | Expr::Floor { expr: first, .. }
            | Expr::Position { expr: first, .. }
            | Expr::Substring { expr: first, .. }
            | Expr::Trim { expr: first, .. }
            | Expr::IsDistinctFrom(first, _)
            | Expr::IsNotDistinctFrom(first, _)
            | Expr::IsNull(first)
            | Expr::IsNotNull(first)
            | Expr::IsTrue(first)
            | Expr::IsFalse(first)
            | Expr::Nested(first) => first,
            _ => return Span::empty(),
        };
    }
}

pub(crate) fn of_name(name: &ObjectName) -> Span {
    Span::union_iter(name.0.iter().filter_map(|part| Some(part.as_ident()?.span)))
}

pub(crate) fn of_factor(factor: &TableFactor) -> Span {
    match factor {
        TableFactor::Table { name, .. } => of_name(name),
        TableFactor::Derived { subquery, .. } => of_query(subquery),
        _ => Span::empty(),
    }
}

pub(crate) fn of_query(query: &Query) -> Span {
    of_body(&query.body)
}

pub(crate) fn of_body(mut body: &SetExpr) -> Span {
    loop {
        body = match body {
            SetExpr::Select(select) => return select.select_token.0.span,
            SetExpr::Values(values) if !values.rows.is_empty() => return values.rows[0].opening_token.0.span,
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return Span::empty(),
        };
    }
}
