//! The mean of integers or decimals, from their exact total.

use crate::cast::{long_quotient, widen};
use crate::coerce::digits;
use crate::function::{Call, cost};
use crate::{Expr, Result, Type};

/// The double nearest to the mean, for a total that a double may not hold. `None` where one division does as well, or
/// the divisor has over 72 bits.
pub fn exact_mean(total: i128, count: u64, scale: i8) -> Option<f64> {
    if total.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
        return None;
    }
    let divisor = 5_u128.checked_pow(scale.try_into().ok()?)?.checked_mul(count.into())?;
    (1..1 << 72).contains(&divisor).then(|| long_quotient(total, divisor, scale))
}

impl Expr {
    /// What `avg` gives, to the last digit, from the `sum` and the `count` of its values.
    pub fn mean(total: Expr, count: Expr) -> Result<Self> {
        let Some((_, scale)) = digits(&total.data_type) else {
            return Self::call("/", vec![total.cast(Type::Float64)?, count.cast(Type::Float64)?]);
        };
        let call = Call::new("mean", "total, count", vec![total, count.coerce(&Type::Int64)?]);
        call.costs(cost::SCALAR).returns(Type::Float64, move |args| {
            let (totals, count, unit) = (args.expanded(0)?, args.get::<i64>(1), 10_f64.powi(scale));
            let totals = widen::<i128>(&totals)?;
            let plain = |row: usize| {
                let total = i64::try_from(totals[row]).map_or_else(|_| totals[row] as f64, |total| total as f64);
                total / (count(row) as f64 * unit)
            };
            args.each(|row| Ok(exact_mean(totals[row], count(row) as u64, scale as i8).unwrap_or_else(|| plain(row))))
        })
    }
}
