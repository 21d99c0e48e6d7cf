//! Tests against a subquery in which NULL matters, as it does under `NOT`, without trying every pair.

use querna_expr::{Comparison, Expr, Formula, Op, Symbol, Type};

use crate::walk::{compare, null, passed, reads_only, substitute};
use crate::{Join, JoinKey, JoinKind, Plan, SharedId};

pub(crate) fn split(plan: Plan) -> Plan {
    match plan.map_inputs(split) {
        Plan::Join(join) => match keys_of_test(&join) {
            Some((mark, keys)) => by_nulls(*join, mark, &keys),
            None => Plan::Join(Box::new(against_extreme(*join))),
        },
        other => other,
    }
}

/// For `x < ANY (query)`, only the greatest value and a NULL count.
fn against_extreme(mut join: Join) -> Join {
    let (left, right) = (join.left.output_set(), join.right.output_set());
    if let JoinKind::Mark { test: Some(Expr { op: Op::Compare(comparison), args, .. }), .. } = &mut join.kind
        && let Some(name) = match comparison {
            Comparison::Less | Comparison::LessOrEqual => Some("max"),
            Comparison::Greater | Comparison::GreaterOrEqual => Some("min"),
            _ => None,
        }
        && let [own, other] = &mut args[..]
        && join.conditions.is_empty()
        && (reads_only(own, &left) && reads_only(other, &right) && !other.is_volatile() && !other.can_fail())
        && let Ok(Some(mut extreme)) = Formula::call(name, vec![other.clone()])
        && let Some(extreme) = extreme.as_plain().filter(|call| call.data_type == other.data_type).cloned()
    {
        let (symbol, is_null) = (extreme.symbol(name), Symbol::new("is_null", Type::Boolean));
        let keys = vec![(is_null, any_null(std::slice::from_ref(other)))];
        *other = Expr::column(&symbol);
        join.right = join.right.take().aggregate(keys, vec![(symbol, extreme)]);
    }
    join
}

/// The mark and the equalities of a join that has only a test, of several of them.
fn keys_of_test(join: &Join) -> Option<(Symbol, Vec<JoinKey>)> {
    let JoinKind::Mark { mark, test: Some(test) } = &join.kind else { return None };
    let (left, right, terms) = (join.left.output(), join.right.output(), test.clone().into_conjuncts());
    if terms.len() < 2 || !join.conditions.is_empty() || test.is_volatile() {
        return None;
    }
    let key = |term| JoinKey::of(term, &left, &right).filter(|key| !key.nulls_match);
    Some((mark.clone(), terms.iter().map(key).collect::<Option<_>>()?))
}

/// For `(a, b) IN (query)`, a match is found by hashing. Failing that, the answer is unknown only through a pair with a
/// NULL in it, so only the rows that have one are tried against all of the other side.
fn by_nulls(Join { left, right, .. }: Join, mark: Symbol, keys: &[JoinKey]) -> Plan {
    let (id, mut columns) = (SharedId::fresh(), passed(&left.output()));
    let lefts: Vec<_> = keys.iter().map(|key| key.left.clone()).collect();
    let read_right = || {
        let read: Vec<_> = right.output().into_iter().map(|column| (column.fresh(), column)).collect();
        let renamed: Vec<_> = read.iter().map(|(new, old)| (old.clone(), Expr::column(new))).collect();
        let mut values: Vec<_> = keys.iter().map(|key| key.right.clone()).collect();
        values.iter_mut().for_each(|value| substitute(value, &renamed));
        (Plan::Reference { id, columns: read }, values)
    };
    let equalities = |rights: &[Expr]| Vec::from_iter(lefts.iter().zip(rights).map(|(a, b)| equal(a, b)));
    let may_match = |rights: &[Expr]| Vec::from_iter(equalities(rights).into_iter().map(is_not_false));

    let (rows, rights) = read_right();
    let (plan, matches) = exists(left, rows, equalities(&rights));

    let (rows, rights) = read_right();
    let (plan, meets_null) = exists(plan, rows.filter(vec![any_null(&rights)]), may_match(&rights));

    // With this key, a row that has no NULL finds nothing to try.
    let ((rows, rights), always) = (read_right(), Symbol::new("always", Type::Boolean));
    let flagged = rows.extend(vec![(always.clone(), Expr::literal(true))]);
    let conditions = [vec![equal(&any_null(&lefts), &Expr::column(&always))], may_match(&rights)].concat();
    let (plan, brings_null) = exists(plan, flagged, conditions);

    let unknown = Expr::all([Expr::any([meets_null, brings_null]), null(&Type::Boolean)]);
    columns.push((mark, Expr::any([matches, unknown])));
    Plan::With { id, definition: Box::new(right), input: Box::new(plan.project(columns)) }
}

fn exists(left: Plan, right: Plan, conditions: Vec<Expr>) -> (Plan, Expr) {
    let mark = Symbol::new("exists", Type::Boolean);
    let found = Expr::column(&mark);
    (left.join(JoinKind::Mark { mark, test: None }, right, conditions), found)
}

fn equal(a: &Expr, b: &Expr) -> Expr {
    compare(Comparison::Equal, a.clone(), b.clone())
}

fn is_not_false(condition: Expr) -> Expr {
    compare(Comparison::Distinct, condition, Expr::literal(false))
}

fn any_null(values: &[Expr]) -> Expr {
    Expr::any(values.iter().map(|value| Expr::boolean(Op::IsNull, vec![value.clone()])))
}
