//! Conversions between types.
use crate::Result;
use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
pub(crate) fn is_possible(from: &DataType, to: &DataType) -> bool {
    arrow::compute::can_cast_types(from, to)
}
pub(crate) fn can_fail(_: &DataType, _: &DataType) -> bool {
    true
}
pub(crate) fn cast(array: &ArrayRef, to: &DataType, lenient: bool) -> Result<ArrayRef> {
    Ok(arrow::compute::cast_with_options(
        array,
        to,
        &arrow::compute::CastOptions { safe: lenient, ..Default::default() },
    )?)
}
pub(crate) fn widen<T: arrow::datatypes::ArrowNativeType>(array: &ArrayRef) -> Result<Vec<T>> {
    Ok(crate::types::values(&cast(array, &DataType::Int64, false)?).to_vec())
}
