//! Builds expressions from operands of any type, inserting the casts that DuckDB would.

use crate::coerce::{bounds, common_of, digits, widening_factor};
use crate::time::is_infinite;
use crate::types::compared_by_date;
use crate::{Batch, Comparison, Error, Evaluator, Expr, Op, Result, Scalar, Type, cast, collation, functions};

impl Expr {
    /// A call of a function, or of an operator by its SQL spelling.
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Self> {
        functions::bind(name, args)
    }

    /// `CAST(self AS to)`.
    pub fn cast(self, to: impl Into<Type>) -> Result<Self> {
        let to = to.into();
        // Only a comparison may take a number that is too large for a coordinate as infinite.
        if to == Type::Coordinate && self.data_type == Type::Float64 {
            return self.convert(&Type::Float32, false)?.convert(&to, false);
        }
        // A bare INTEGER literal would go on adapting to its neighbours.
        if to == Type::Int32 && self.as_literal().is_some() && self.data_type.is_numeric() {
            return Ok(Self { op: Op::Cast { lenient: false }, args: vec![self], data_type: to });
        }
        self.convert(&to, false)
    }

    /// `TRY_CAST(self AS to)`: NULL where [`Expr::cast`] would fail.
    pub fn try_cast(self, to: impl Into<Type>) -> Result<Self> {
        self.convert(&to.into(), true)
    }

    /// An implicit cast.
    pub(crate) fn coerce(self, to: &Type) -> Result<Self> {
        // A coordinate is a FLOAT already, and a cast would hide the column from filters and joins.
        if self.data_type.computed() == to { Ok(self) } else { self.convert(to, false) }
    }

    /// Clocks are read and set in the session's zone, whichever the instants are labelled with.
    fn convert(self, to: &Type, lenient: bool) -> Result<Self> {
        if self.data_type == *to || self.data_type.is_instant() && to.is_instant() {
            return self.convert_as_labelled(to, lenient);
        }
        let steps = [self.data_type.in_session_zone(), to.in_session_zone()];
        steps.iter().chain([to]).try_fold(self, |value, to| value.convert_as_labelled(to, lenient))
    }

    fn convert_as_labelled(self, to: &Type, lenient: bool) -> Result<Self> {
        if self.data_type == *to {
            return Ok(self);
        }
        if !cast::is_possible(&self.data_type, to) {
            return Err(Error::Type(format!("cannot cast {} to {to}", self.data_type)));
        }
        if cast::changes_nulls(&self.data_type, to) {
            return cast::as_call(self, to, lenient);
        }
        // A literal that does not convert is an error only if a row reaches it.
        if let Some(Ok(value)) = self.as_literal().map(|value| value.cast(to, lenient)) {
            return Ok(Self::literal(value));
        }
        Ok(Self { op: Op::Cast { lenient }, args: vec![self], data_type: to.clone() })
    }

    /// This expression as a BOOLEAN, for `WHERE` and its kin.
    pub fn into_condition(self) -> Result<Self> {
        self.coerce(&Type::Boolean)
    }

    /// Compares two values. Against a constant, the other side keeps its type wherever the answer allows.
    pub fn compare(comparison: Comparison, a: Expr, b: Expr) -> Result<Self> {
        use Comparison::*;
        let [a, b] = Self::collation_keys([a, b])?;
        let data_type =
            comparison_type([&a, &b].into_iter(), matches!(comparison, Equal | NotEqual | Distinct | NotDistinct))?;
        if let Some((comparison, bound)) = narrowed(comparison, &a.data_type, &b, &data_type) {
            return Ok(Self::boolean(Op::Compare(comparison), vec![a, Self::literal(bound)]));
        }
        if let Some((comparison, bound)) = narrowed(comparison.mirrored(), &b.data_type, &a, &data_type) {
            return Ok(Self::boolean(Op::Compare(comparison.mirrored()), vec![Self::literal(bound), b]));
        }
        Ok(Self::boolean(Op::Compare(comparison), vec![a.coerce(&data_type)?, b.coerce(&data_type)?]))
    }

    /// `value IN (list)`.
    pub fn in_list(value: Expr, mut list: Vec<Expr>) -> Result<Self> {
        list.push(value);
        let mut list = collation::keys(list)?;
        let value = list.remove(list.len() - 1);
        let is_coordinate = |expr: &Expr| expr.data_type == Type::Coordinate;
        if !is_coordinate(&value) && list.iter().any(is_coordinate) {
            // Only those items are compared in 32 bits.
            let terms = list.into_iter().map(|item| Self::compare(Comparison::Equal, value.clone(), item));
            return Ok(Self::any(terms.collect::<Result<Vec<_>>>()?));
        }
        let data_type = comparison_type(std::iter::once(&value).chain(&list), true)?;
        let narrow = |item| narrowed(Comparison::Equal, &value.data_type, item, &data_type).map(|(_, item)| item);
        if let Some(items) = list.iter().map(narrow).collect::<Option<_>>() {
            return Ok(Self::boolean(Op::InList(items), vec![value]));
        }
        let value = value.coerce(&data_type)?;
        let (mut constants, mut terms) = (Vec::new(), Vec::new());
        for item in list {
            let item = item.coerce(&data_type)?;
            match item.constant() {
                Some(constant) => constants.push(constant),
                None => terms.push(Self::boolean(Op::Compare(Comparison::Equal), vec![value.clone(), item])),
            }
        }
        if !constants.is_empty() {
            terms.insert(0, Self::boolean(Op::InList(constants.into()), vec![value]));
        }
        Ok(Self::any(terms))
    }

    /// `CASE WHEN .. THEN .. ELSE .. END`.
    pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Result<Self> {
        let otherwise = otherwise.unwrap_or_else(|| Self::literal(Scalar::null(Type::Null)));
        let data_type = common_of(branches.iter().map(|(_, then)| then).chain([&otherwise]), "CASE")?;
        let mut args = Vec::with_capacity(2 * branches.len() + 1);
        for (when, then) in branches {
            args.extend([when.into_condition()?, then.coerce(&data_type)?]);
        }
        args.push(otherwise.coerce(&data_type)?);
        Ok(Self { op: Op::Case, args, data_type })
    }

    /// The first of `args` that is not NULL.
    pub fn coalesce(args: Vec<Expr>) -> Result<Self> {
        if args.is_empty() {
            return Err(Error::Type("coalesce needs at least one argument".into()));
        }
        let data_type = common_of(args.iter(), "coalesce")?;
        let args = args.into_iter().map(|arg| arg.coerce(&data_type)).collect::<Result<_>>()?;
        Ok(Self { op: Op::Coalesce, args, data_type })
    }

    /// Whether two evaluations on the same row may differ.
    pub fn is_volatile(&self) -> bool {
        self.nodes().any(|node| matches!(&node.op, Op::Call(function) if function.is_volatile()))
    }

    /// Whether some row could make the evaluation fail.
    pub fn can_fail(&self) -> bool {
        self.nodes().any(|node| match &node.op {
            Op::Call(function) => function.can_fail(),
            Op::Cast { lenient } => !lenient && cast::can_fail(&node.args[0].data_type, &node.data_type),
            _ => false,
        })
    }

    /// The value of an expression that reads no column.
    pub fn evaluate_constant(&self) -> Result<Scalar> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        if let Some(symbol) = self.symbols().next() {
            return Err(Error::Type(format!("expected a constant, found the column {}", symbol.name())));
        }
        let columns = Evaluator::new(std::slice::from_ref(self), &[])?.evaluate(&Batch::new(Vec::new(), 1))?;
        Ok(Scalar::typed(&columns[0].to_array()?, 0, &self.data_type))
    }

    /// The value, if every row gives the same one.
    pub(crate) fn constant(&self) -> Option<Scalar> {
        if self.symbols().next().is_some() || self.is_volatile() { None } else { self.evaluate_constant().ok() }
    }
}

/// The type in which values are compared. A test for equality also reads text columns as the other side's type,
/// and a coordinate draws other numbers to its 32 bits.
fn comparison_type<'a>(exprs: impl Iterator<Item = &'a Expr> + Clone, for_equality: bool) -> Result<Type> {
    if let Some(Expr { data_type: own @ Type::Enum(labels), .. }) =
        exprs.clone().find(|expr| matches!(expr.data_type, Type::Enum(_)))
    {
        // An ENUM and a literal are compared as text. For equality, the codes give the same answer.
        let is_label =
            |expr: &Expr| expr.as_literal().and_then(Scalar::as_str).and_then(|it| labels.code(it)).is_some();
        if exprs
            .clone()
            .all(|expr| expr.data_type == *own || expr.data_type.is_null() || for_equality && is_label(expr))
        {
            return Ok(own.clone());
        }
    }
    let typed = exprs.clone().filter(|expr| !expr.data_type.is_textual());
    let has_json = exprs.clone().any(|expr| expr.data_type == Type::Json);
    let reads_text = (for_equality || has_json) && typed.clone().any(|expr| !expr.data_type.is_null());
    let common = if reads_text { common_of(typed, "a comparison") } else { common_of(exprs.clone(), "a comparison") }?;
    if let Type::Decimal(precision, scale) = common {
        // Rounding either side would change the answer.
        let scales = exprs.filter_map(|expr| digits(&expr.data_type)).map(|(_, scale)| scale as i8);
        return Ok(Type::Decimal(precision, scales.fold(scale, i8::max)));
    }
    let has_coordinate = exprs.into_iter().any(|expr| expr.data_type == Type::Coordinate);
    Ok(if has_coordinate && common.is_floating() { Type::Coordinate } else { common })
}

/// Restates `CAST(x AS wide) comparison constant` as a comparison of `x` itself, whose type is `narrow`.
fn narrowed(comparison: Comparison, narrow: &Type, constant: &Expr, wide: &Type) -> Option<(Comparison, Scalar)> {
    use Comparison::*;
    use Type::{Float32, Float64, Int8, Int16, Int32, UInt8, UInt16, UInt32};
    if constant.symbols().next().is_some() || narrow.is_null() {
        return None;
    }
    if let Type::CalendarTime(calendar) = narrow
        && let Some(restated) = compared_by_date(comparison, *calendar, constant)
    {
        return Some(restated);
    }
    let value = constant.clone().coerce(wide).ok()?.constant()?;
    if narrow == wide {
        return Some((comparison, value));
    }
    if is_infinite(&value) {
        return Some((comparison, value.cast(narrow, false).ok()?));
    }
    if value.is_null() {
        return Some((comparison, Scalar::null(narrow)));
    }
    let Some(factor) = widening_factor(narrow, &wide.in_session_zone()) else {
        // Every value of these types is a DOUBLE, so a constant that survives the round trip is one of them.
        let is_exact = matches!(narrow, Float32 | Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32);
        let candidate = value.cast(narrow, false).ok().filter(|_| is_exact && *wide == Float64)?;
        return (candidate.cast(wide, false).ok()? == value).then_some((comparison, candidate));
    };
    let stored = value.stored_integer()?;
    let floor = stored.div_euclid(factor);
    let comparison = match comparison {
        exact if stored % factor == 0 => exact,
        Less | LessOrEqual => LessOrEqual,
        Greater | GreaterOrEqual => Greater,
        _ => return None,
    };
    bounds(narrow).filter(|(low, high)| (low..=high).contains(&&floor))?;
    Some((comparison, Scalar::from_stored_integer(narrow, floor)?))
}
