//! How a program names a type.

use arrow::datatypes::DataType;
use querna_expr::{Type, types};

use crate::Result;
use crate::error::Public;

/// A type, made with `From` from its name in SQL or from an Arrow [`DataType`].
///
/// Only a name can give the types that Arrow lacks, such as `UUID` and `HUGEINT`. A wrong name is reported where the
/// type is used.
///
/// ```
/// use querna::arrow::datatypes::DataType;
/// use querna::col;
///
/// let typed = [col("id").cast("UUID"), col("price").cast("DECIMAL(12, 2)"), col("n").cast(DataType::Int32)];
/// ```
#[derive(Clone, Debug)]
pub struct SqlType {
    logical: Result<Type>,
    /// The layout that the program asked for, if it gave one.
    layout: Option<DataType>,
}

impl SqlType {
    pub(crate) fn logical(&self) -> Result<Type> {
        self.logical.clone()
    }

    /// The type of the arrays that the program gets such values in.
    pub(crate) fn layout(&self) -> Result<DataType> {
        let logical = self.logical()?;
        let of_results = types::external(&logical.physical());
        if *types::external_field(&logical.field("")).data_type() != of_results {
            return Err(crate::Error::invalid(format!(
                "a function cannot take {logical}; declare VARCHAR in its place"
            )));
        }
        Ok(self.layout.clone().unwrap_or(of_results))
    }
}

impl From<DataType> for SqlType {
    fn from(data_type: DataType) -> Self {
        Self { logical: Ok(Type::from(&data_type)), layout: Some(data_type) }
    }
}

impl From<&str> for SqlType {
    fn from(name: &str) -> Self {
        Self { logical: name.parse().public(), layout: None }
    }
}

impl From<String> for SqlType {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}
