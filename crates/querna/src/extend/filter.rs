//! The conditions of a query that a [`TableSource`](crate::TableSource) is told of.

use arrow::array::{Array, ArrayRef};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Schema};
use querna_expr::{Comparison, Expr, Op, Scalar, Symbol};

/// A condition on one column, which every row that the query uses must meet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filter {
    /// The column's position in the source's schema.
    pub column: usize,
    /// What its value must be.
    pub condition: Condition,
}

/// What a [`Filter`] asks of a value.
///
/// Each array has the type that the source's schema gives the column, or for a dictionary that of its values. It holds
/// no NULL, and but for `In` it has one row. Text compares by its bytes. All NaNs are one value, above infinity. A
/// NULL meets only `IsNull`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Condition {
    /// `=`
    Equal(ArrayRef),
    /// `<>`
    NotEqual(ArrayRef),
    /// `<`
    Less(ArrayRef),
    /// `<=`
    LessOrEqual(ArrayRef),
    /// `>`
    Greater(ArrayRef),
    /// `>=`
    GreaterOrEqual(ArrayRef),
    /// Equal to one of these.
    In(ArrayRef),
    /// `IS NULL`
    IsNull,
    /// `IS NOT NULL`
    IsNotNull,
}

impl Filter {
    /// The filter that says what `expr` does, if there is one. `columns` gives each symbol's position in `schema`.
    pub(super) fn of(expr: &Expr, columns: &[(usize, Symbol)], schema: &Schema) -> Option<Self> {
        let symbol = expr.symbols().next()?;
        let &(column, _) = columns.iter().find(|(_, known)| known == symbol)?;
        Some(Self { column, condition: Condition::of(expr, schema.field(column).data_type())? })
    }
}

impl Condition {
    fn of(expr: &Expr, data_type: &DataType) -> Option<Self> {
        let is_column = |expr: &Expr| expr.as_column().is_some();
        match (&expr.op, &expr.args[..]) {
            (Op::IsNull, [column]) if is_column(column) => Some(Self::IsNull),
            (Op::Not, [negated]) => matches!(Self::of(negated, data_type)?, Self::IsNull).then_some(Self::IsNotNull),
            (Op::InList(values), [column]) if is_column(column) => Some(Self::In(exactly_as(data_type, values)?)),
            (Op::Compare(comparison), [column, value]) if is_column(column) => {
                Self::comparing(*comparison, value.as_literal()?, data_type)
            }
            (Op::Compare(comparison), [value, column]) if is_column(column) => {
                Self::comparing(comparison.mirrored(), value.as_literal()?, data_type)
            }
            _ => None,
        }
    }

    fn comparing(comparison: Comparison, value: &Scalar, data_type: &DataType) -> Option<Self> {
        let condition = match comparison {
            Comparison::Equal | Comparison::NotDistinct => Self::Equal,
            Comparison::NotEqual => Self::NotEqual,
            Comparison::Less => Self::Less,
            Comparison::LessOrEqual => Self::LessOrEqual,
            Comparison::Greater => Self::Greater,
            Comparison::GreaterOrEqual => Self::GreaterOrEqual,
            Comparison::Distinct => return None,
        };
        Some(condition(exactly_as(data_type, std::slice::from_ref(value))?))
    }
}

/// The values that are not NULL in the source's own type, if there are any and that type holds them exactly.
fn exactly_as(data_type: &DataType, values: &[Scalar]) -> Option<ArrayRef> {
    if let DataType::Dictionary(_, entries) = data_type {
        return exactly_as(entries, values);
    }
    let present: Vec<&dyn Array> =
        values.iter().filter(|value| !value.is_null()).map(|value| &**value.array()).collect();
    let ours = concat(&present).ok()?;
    let theirs = cast(&ours, data_type).ok()?;
    (*cast(&theirs, ours.data_type()).ok()? == *ours).then_some(theirs)
}
