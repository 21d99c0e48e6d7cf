//! Simplifies expressions and folds constants.

use crate::{Comparison, Expr, Op, Scalar, Type};

/// Tells whether an expression is known to have a value in every row.
type NeverNull<'a> = &'a dyn Fn(&Expr) -> bool;

/// Simplifies an expression.
pub fn simplify(expr: &mut Expr, never_null: NeverNull) {
    if expr.args.is_empty() && !matches!(expr.op, Op::Call(_)) {
        return;
    }
    expr.args.iter_mut().for_each(|arg| simplify(arg, never_null));
    let whole = std::mem::replace(expr, Expr::boolean(Op::And, Vec::new()));
    *expr = outermost(whole, never_null);
}

/// Drops repeated terms of an AND or an OR.
pub fn distinct(mut terms: Vec<Expr>) -> Vec<Expr> {
    if terms.len() > 1 {
        let mut seen = hashbrown::HashSet::new();
        let mut keep = terms.iter().map(|term| seen.insert(term) || term.is_volatile()).collect::<Vec<_>>().into_iter();
        drop(seen);
        terms.retain(|_| keep.next().unwrap_or(true));
    }
    terms
}

fn truth(expr: &Expr) -> Option<bool> {
    expr.as_literal()?.as_bool()
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Scalar::is_null)
}

/// Simplifies an expression whose arguments are simple already.
fn outermost(mut expr: Expr, never_null: NeverNull) -> Expr {
    if expr.args.iter().all(|arg| arg.as_literal().is_some()) && !expr.is_volatile() {
        // A constant that fails is an error only if a row reaches it.
        return match expr.evaluate_constant() {
            Ok(value) if *value.data_type() == expr.data_type => Expr::literal(value),
            _ => expr,
        };
    }
    match &expr.op {
        Op::Not => negate(expr.args.swap_remove(0)),
        Op::And => connect(expr.args, true),
        Op::Or => disjunction(expr.args),
        Op::IsNull if never_null(&expr.args[0]) && !expr.can_fail() => Expr::literal(false),
        Op::Compare(comparison) => self::comparison(*comparison, expr, never_null),
        Op::InList(values) if values.len() == 1 => {
            let sides = vec![expr.args.swap_remove(0), Expr::literal(values[0].clone())];
            Expr::boolean(Op::Compare(Comparison::Equal), sides)
        }
        Op::Case => case(expr.args, expr.data_type),
        Op::Coalesce => {
            expr.args.retain(|arg| !is_null(arg));
            let certain = expr.args.iter().position(|arg| arg.as_literal().is_some() || never_null(arg));
            expr.args.truncate(certain.map_or(usize::MAX, |index| index + 1));
            if expr.args.len() == 1 { expr.args.swap_remove(0) } else { expr }
        }
        Op::Call(function) if function.is_strict() && expr.args.iter().any(is_null) => {
            Expr::literal(Scalar::null(expr.data_type))
        }
        _ => expr,
    }
}

fn comparison(comparison: Comparison, mut expr: Expr, never_null: NeverNull) -> Expr {
    use Comparison::*;
    let nulls_compare = matches!(comparison, Distinct | NotDistinct);
    if !nulls_compare && expr.args.iter().any(is_null) {
        return Expr::literal(Scalar::null(Type::Boolean));
    }
    if expr.args[0].as_literal().is_some() {
        expr.args.swap(0, 1);
        expr.op = Op::Compare(comparison.mirrored());
    }
    if nulls_compare && expr.args.iter().all(never_null) && !expr.args[0].data_type.is_nested() {
        expr.op = Op::Compare(if comparison == Distinct { NotEqual } else { Equal });
    }
    expr
}

fn negate(mut expr: Expr) -> Expr {
    match expr.op {
        Op::Not => expr.args.swap_remove(0),
        Op::Compare(comparison) => Expr { op: Op::Compare(comparison.negated()), ..expr },
        Op::And => Expr::any(expr.args.into_iter().map(negate)),
        Op::Or => Expr::all(expr.args.into_iter().map(negate)),
        _ => Expr::boolean(Op::Not, vec![expr]),
    }
}

/// The AND of terms if `neutral` is true, else their OR.
fn connect(terms: Vec<Expr>, neutral: bool) -> Expr {
    if terms.iter().any(|term| truth(term) == Some(!neutral)) {
        return Expr::literal(!neutral);
    }
    let terms = distinct(terms).into_iter().filter(|term| truth(term).is_none());
    if neutral { Expr::all(terms) } else { Expr::any(terms) }
}

fn disjunction(terms: Vec<Expr>) -> Expr {
    let expr = connect(terms, false);
    if expr.op != Op::Or {
        return expr;
    }
    if let Some(list) = as_in_list(&expr.args) {
        return list;
    }
    // (a AND b) OR (a AND c) is a AND (b OR c), in which `a` may be a join key or a scan's filter.
    let is_common = |term: &&Expr| {
        expr.args[1..].iter().all(|branch| terms_of(branch).contains(term))
            && !term.is_volatile()
            && !term.needs_guard()
    };
    let common: Vec<_> = terms_of(&expr.args[0]).iter().filter(is_common).cloned().collect();
    if common.is_empty() {
        return expr;
    }
    let rest = |branch: Expr| Expr::all(branch.into_conjuncts().into_iter().filter(|term| !common.contains(term)));
    let rest = disjunction(expr.args.into_iter().map(rest).collect());
    connect([common, vec![rest]].concat(), true)
}

/// The conjuncts of a simplified expression.
pub fn terms_of(expr: &Expr) -> &[Expr] {
    if expr.op == Op::And { &expr.args } else { std::slice::from_ref(expr) }
}

/// `x = 1 OR x IN (2, 3)` as one list.
fn as_in_list(terms: &[Expr]) -> Option<Expr> {
    let value = terms[0].args.first().filter(|value| !value.is_volatile() && !value.data_type.is_nested())?;
    let mut list = Vec::new();
    for term in terms {
        match (&term.op, &term.args[..]) {
            (Op::Compare(Comparison::Equal), [a, b]) if a == value => list.push(b.as_literal()?.clone()),
            (Op::InList(values), [a]) if a == value => list.extend(values.iter().cloned()),
            _ => return None,
        }
    }
    Some(Expr::boolean(Op::InList(list.into()), vec![value.clone()]))
}

fn case(args: Vec<Expr>, data_type: Type) -> Expr {
    let (mut kept, mut args) = (Vec::new(), args.into_iter());
    while let Some(first) = args.next() {
        match args.next() {
            None => kept.push(first),
            Some(then) if truth(&first) == Some(true) => {
                kept.push(then);
                break;
            }
            Some(_) if first.as_literal().is_some() => {}
            Some(then) => kept.extend([first, then]),
        }
    }
    if kept.len() == 1 { kept.swap_remove(0) } else { Expr { op: Op::Case, args: kept, data_type } }
}
