//! Tells how an expression can fail, for rewrites that would move it.

use crate::{Expr, Op, Symbol, Type, ranges};

impl Expr {
    /// Whether this can fail on ordinary values, as a cast from text can, and not just by overflowing.
    ///
    /// Queries guard such expressions with filters and joins, so they must not be moved onto other rows.
    pub fn needs_guard(&self) -> bool {
        let can_only_overflow = |node: &Expr| match &node.op {
            Op::Call(function) => function.only_overflows(),
            Op::Cast { .. } => {
                let (from, to) = (&node.args[0].data_type, &node.data_type);
                (ranges::scale(from).is_some() && matches!(to, Type::Decimal(..)))
                    || (from.is_temporal() && to.is_temporal() && from.calendar() == to.calendar())
            }
            _ => true,
        };
        self.can_fail() && self.nodes().any(|node| !can_only_overflow(node) && node.fails_by_itself())
    }

    /// Whether the outermost operation of this can fail, whatever its arguments do.
    pub fn fails_by_itself(&self) -> bool {
        let stand_in = |arg: &Expr| match arg.op {
            Op::Column(_) | Op::Literal(_) => arg.clone(),
            _ => Expr::column(&Symbol::computed("", arg)),
        };
        Expr { op: self.op.clone(), args: self.args.iter().map(stand_in).collect(), data_type: self.data_type.clone() }
            .can_fail()
    }
}
