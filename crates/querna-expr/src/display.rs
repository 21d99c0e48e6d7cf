//! Writes expressions as SQL, for plans and messages.

use std::fmt::{self, Display, Formatter};

use crate::{Aggregate, Comparison, Expr, Op, Scalar, SortKey, Type};

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_null() {
            return f.write_str("NULL");
        }
        let data_type = self.data_type();
        // A strict cast would show this value in its error, and so call this again.
        let text = self.cast(&Type::Text, true).ok();
        let Some(text) = text.as_ref().and_then(Scalar::as_str) else { return write!(f, "<{data_type}>") };
        match data_type {
            Type::Text => write!(f, "'{}'", text.replace('\'', "''")),
            _ if data_type.is_numeric()
                || data_type.is_nested()
                || matches!(data_type, Type::Boolean | Type::UHugeInt) =>
            {
                f.write_str(text)
            }
            _ => write!(f, "{data_type} '{}'", text.replace('\'', "''")),
        }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        })
    }
}

fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(place, item)| write!(f, "{}{item}", if place == 0 { "" } else { separator }))
    })
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic) || matches!(name, "like" | "ilike")
}

/// An operand, in brackets if it is itself written with an operator.
fn operand(expr: &Expr) -> impl Display {
    let is_closed = match &expr.op {
        Op::Column(_) | Op::Literal(_) | Op::Case | Op::Coalesce | Op::Cast { .. } => true,
        Op::Call(function) => !is_operator(function.name()),
        _ => false,
    };
    fmt::from_fn(move |f| if is_closed { expr.fmt(f) } else { write!(f, "({expr})") })
}

/// A term of AND or OR, which bind more loosely than anything else.
fn term(expr: &Expr) -> impl Display {
    fmt::from_fn(move |f| if matches!(expr.op, Op::And | Op::Or) { write!(f, "({expr})") } else { expr.fmt(f) })
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.op, &self.args[..]) {
            (Op::Column(symbol), _) => f.write_str(symbol.name()),
            (Op::Literal(value), _) => value.fmt(f),
            (Op::Compare(comparison), args) => joined(args.iter().map(operand), &format!(" {comparison} ")).fmt(f),
            (Op::And, terms) => joined(terms.iter().map(term), " AND ").fmt(f),
            (Op::Or, terms) => joined(terms.iter().map(term), " OR ").fmt(f),
            (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => write!(f, "{} IS NOT NULL", operand(&args[0])),
            (Op::Not, args) => write!(f, "NOT {}", operand(&args[0])),
            (Op::IsNull, args) => write!(f, "{} IS NULL", operand(&args[0])),
            (Op::InList(items), args) => write!(f, "{} IN ({})", operand(&args[0]), joined(items.iter(), ", ")),
            (Op::Case, args) => {
                f.write_str("CASE")?;
                for branch in args.chunks(2) {
                    match branch {
                        [when, then] => write!(f, " WHEN {when} THEN {then}")?,
                        otherwise => write!(f, " ELSE {}", otherwise[0])?,
                    }
                }
                f.write_str(" END")
            }
            (Op::Coalesce, args) => write!(f, "coalesce({})", joined(args, ", ")),
            (Op::Cast { lenient }, args) => {
                write!(f, "{}CAST({} AS {})", if *lenient { "TRY_" } else { "" }, args[0], self.data_type)
            }
            (Op::Call(function), [a]) if is_operator(function.name()) => write!(f, "{}{}", function.name(), operand(a)),
            (Op::Call(function), [a, b]) if is_operator(function.name()) => {
                write!(f, "{} {} {}", operand(a), function.name().to_uppercase(), operand(b))
            }
            (Op::Call(function), parts) if function.name() == "||" => {
                write!(f, "{}", parts.iter().map(|part| operand(part).to_string()).collect::<Vec<_>>().join(" || "))
            }
            (Op::Call(function), args) => write!(f, "{}({})", function.name(), joined(args, ", ")),
        }
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " DESC" } else { "" };
        write!(f, "{}{direction}{}", self.expr, if self.nulls_first { " NULLS FIRST" } else { "" })
    }
}

impl Display for Aggregate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}({}", self.function.name(), if self.distinct { "DISTINCT " } else { "" })?;
        if self.args.is_empty() { f.write_str("*") } else { joined(&self.args, ", ").fmt(f) }?;
        if !self.order.is_empty() {
            write!(f, " ORDER BY {}", joined(&self.order, ", "))?;
        }
        f.write_str(")")?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {filter})"))
    }
}
