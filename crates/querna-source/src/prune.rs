//! Decides from minima and maxima whether a part of a table can hold a row that passes the filters.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Float32Type};
use querna_expr::{Comparison, Expr, Op, Scalar, Symbol};

/// A value, in a form that orders as SQL orders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    /// A stored integer, or a [float](Self::float).
    Number(i128),
    /// Text or a blob.
    Bytes(Box<[u8]>),
}

impl Bound {
    /// All NaNs are one value, above infinity, and `-0.0` equals `0.0`.
    pub fn float(value: f64) -> Self {
        let magnitude = i128::from(value.abs().to_bits());
        Self::Number(match value {
            _ if value.is_nan() => i128::MAX,
            ..0.0 => -magnitude,
            _ => magnitude,
        })
    }

    /// The bound for a value, unless it is NULL or of a type that is not pruned by.
    pub fn of(value: &Scalar) -> Option<Self> {
        match value.array().data_type() {
            DataType::Boolean => Some(Self::Number(value.as_bool()?.into())),
            DataType::Float32 => Some(Self::float(value.array().as_primitive::<Float32Type>().iter().next()??.into())),
            DataType::Float64 => value.as_f64().map(Self::float),
            DataType::Utf8View => Some(Self::Bytes(value.as_str()?.as_bytes().into())),
            DataType::BinaryView => Some(Self::Bytes(value.array().as_binary_view().iter().next()??.into())),
            _ => value.stored_integer().map(Self::Number),
        }
    }
}

/// What is certain about one column in one part of a table.
#[derive(Clone, Debug, Default)]
pub struct Zone {
    /// No value lies below the first or above the second.
    pub bounds: Option<(Bound, Bound)>,
    /// No row is NULL.
    pub never_null: bool,
    /// Every row is.
    pub always_null: bool,
}

impl Zone {
    /// The zone of a column that holds one value.
    pub fn constant(value: &Scalar) -> Self {
        let bounds = Bound::of(value).map(|bound| (bound.clone(), bound));
        Self { bounds, never_null: !value.is_null(), always_null: value.is_null() }
    }

    /// The bounds of a column that is stored as integers.
    pub fn numbers(&self) -> Option<(i128, i128)> {
        if let Some((Bound::Number(min), Bound::Number(max))) = self.bounds { Some((min, max)) } else { None }
    }
}

/// The least and greatest number in all of `zones`, if each has bounds or no value.
pub fn overall_numbers<'a>(zones: impl IntoIterator<Item = &'a Zone>) -> Option<(i128, i128)> {
    let each = zones.into_iter().filter(|zone| !zone.always_null).map(Zone::numbers);
    each.reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))))?
}

/// A condition that holds for the zones of every part in which the filters are true for some row.
#[derive(Debug)]
pub enum Pruner {
    /// Each of these holds.
    All(Vec<Pruner>),
    /// One of these holds.
    Any(Vec<Pruner>),
    /// A test of the column at this position in the schema.
    Column(usize, Test),
}

/// What some value of a column must be.
#[derive(Debug)]
pub enum Test {
    /// NULL.
    Null,
    /// Anything else.
    NotNull,
    /// In this relation to a bound.
    Compare(Comparison, Bound),
    /// One of these, which ascend.
    Among(Vec<Bound>),
}

impl Pruner {
    const ALWAYS: Self = Self::All(Vec::new());

    /// For filters over these columns, each of which has its position in the schema.
    pub fn new(columns: &[(usize, Symbol)], filters: &[Expr]) -> Self {
        Self::All(filters.iter().map(|filter| Self::wanting(true, filter, columns)).collect())
    }

    /// The condition under which `expr` can have the value `wanted`.
    fn wanting(wanted: bool, expr: &Expr, columns: &[(usize, Symbol)]) -> Self {
        let each = || expr.args.iter().map(|arg| Self::wanting(wanted, arg, columns)).collect();
        match (&expr.op, wanted) {
            (Op::And, true) | (Op::Or, false) => Self::All(each()),
            (Op::And, false) | (Op::Or, true) => Self::Any(each()),
            (Op::Not, _) => Self::wanting(!wanted, &expr.args[0], columns),
            (Op::Literal(value), _) if value.as_bool() != Some(wanted) => Self::Any(Vec::new()),
            _ => Test::wanting(wanted, expr)
                .and_then(|(tested, test)| Some(Self::Column(position(tested, columns)?, test)))
                .unwrap_or(Self::ALWAYS),
        }
    }

    /// Keeps the parts that must be read, given each column's zones. Going test by test costs far less for each part.
    pub fn retain<'a>(&self, parts: &mut Vec<usize>, zones: &dyn Fn(usize) -> &'a [Zone]) {
        match self {
            Self::All(terms) => terms.iter().for_each(|term| term.retain(parts, zones)),
            Self::Any(_) => parts.retain(|&part| self.may_match(&|column| zones(column).get(part))),
            Self::Column(column, test) => {
                let zones = zones(*column);
                parts.retain(|&part| zones.get(part).is_none_or(|zone| test.may_pass(zone)));
            }
        }
    }

    /// Values of which a column must have one, if the condition gives any.
    pub fn values(&self, column: usize) -> Option<Vec<&Bound>> {
        match self {
            Self::All(terms) => terms.iter().filter_map(|term| term.values(column)).min_by_key(Vec::len),
            Self::Any(terms) => {
                Some(terms.iter().map(|term| term.values(column)).collect::<Option<Vec<_>>>()?.concat())
            }
            Self::Column(tested, Test::Compare(Comparison::Equal, value)) if *tested == column => Some(vec![value]),
            Self::Column(tested, Test::Among(values)) if *tested == column => Some(values.iter().collect()),
            Self::Column(..) => None,
        }
    }

    /// Whether a part must be read, given the zones that it has.
    pub fn may_match<'a>(&self, zone: &dyn Fn(usize) -> Option<&'a Zone>) -> bool {
        match self {
            Self::All(terms) => terms.iter().all(|term| term.may_match(zone)),
            Self::Any(terms) => terms.iter().any(|term| term.may_match(zone)),
            Self::Column(column, test) => zone(*column).is_none_or(|zone| test.may_pass(zone)),
        }
    }
}

/// The column that `expr` reads, seen through casts between integers, which keep every value.
fn position(expr: &Expr, columns: &[(usize, Symbol)]) -> Option<usize> {
    match (&expr.op, expr.args.as_slice()) {
        (Op::Column(symbol), _) => columns.iter().find(|(_, known)| known == symbol).map(|(column, _)| *column),
        (Op::Cast { lenient: false }, [from]) if expr.data_type.is_integer() && from.data_type.is_integer() => {
            position(from, columns)
        }
        _ => None,
    }
}

impl Test {
    /// An argument of `expr`, and a test that it passes wherever `expr` is `wanted`.
    fn wanting(wanted: bool, expr: &Expr) -> Option<(&Expr, Self)> {
        match (&expr.op, expr.args.as_slice()) {
            (Op::Column(_), _) => Some((expr, Self::Compare(Comparison::Equal, Bound::Number(wanted.into())))),
            (Op::IsNull, [tested]) => Some((tested, if wanted { Self::Null } else { Self::NotNull })),
            (Op::InList(values), [tested]) if wanted => {
                let values = values.iter().filter(|value| !value.is_null());
                let mut values = values.map(Bound::of).collect::<Option<Vec<_>>>()?;
                values.sort_unstable();
                Some((tested, Self::Among(values)))
            }
            (Op::Compare(comparison), [left, right]) => {
                let comparison = if wanted { *comparison } else { comparison.negated() };
                match right.as_literal() {
                    Some(value) => Some((left, Self::Compare(comparison, Bound::of(value)?))),
                    None => Some((right, Self::Compare(comparison.mirrored(), Bound::of(left.as_literal()?)?))),
                }
            }
            _ => None,
        }
    }

    #[inline]
    fn may_pass(&self, zone: &Zone) -> bool {
        match (self, &zone.bounds) {
            (Self::Null, _) => !zone.never_null,
            (Self::Compare(Comparison::Distinct, _), _) if !zone.never_null => true,
            _ if zone.always_null => false,
            (Self::NotNull, _) | (_, None) => true,
            (Self::Among(values), Some((min, max))) => {
                values.get(values.partition_point(|value| value < min)).is_some_and(|value| value <= max)
            }
            (Self::Compare(comparison, value), Some((min, max))) => match comparison {
                Comparison::Equal | Comparison::NotDistinct => min <= value && value <= max,
                Comparison::NotEqual | Comparison::Distinct => min != value || max != value,
                Comparison::Less => min < value,
                Comparison::LessOrEqual => min <= value,
                Comparison::Greater => max > value,
                Comparison::GreaterOrEqual => max >= value,
            },
        }
    }
}
