//! The identity of a column within a plan.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::Field;

use crate::types::{attributes_of, with_attributes};
use crate::{Attributes, Expr, Op, Type};

/// Names one column of a plan. Two symbols are equal only if one is a clone of the other, so rewrites can move
/// expressions about with no renaming. The name is for people.
#[derive(Clone)]
pub struct Symbol(Arc<Definition>);

struct Definition {
    id: u64,
    name: String,
    data_type: Type,
    attributes: Attributes,
}

impl Symbol {
    /// Makes a symbol unlike any other.
    pub fn new(name: impl Into<String>, data_type: impl Into<Type>) -> Self {
        Self::define(name.into(), data_type.into(), Attributes::default())
    }

    /// A new symbol with a field's name, type and attributes.
    pub fn of(field: &Field) -> Self {
        Self::define(field.name().clone(), Type::of(field), attributes_of(field))
    }

    /// A new symbol for the result of an expression. A column that passes unchanged keeps its attributes.
    pub fn computed(name: impl Into<String>, value: &Expr) -> Self {
        let attributes = value.as_column().map(|column| column.attributes().clone());
        Self::define(
            name.into(),
            value.data_type.clone(),
            attributes.unwrap_or_else(|| value.collation().among(Attributes::default())),
        )
    }

    /// A new symbol for values that are like those of `model`, and so have its `units` if it is a column.
    pub fn measured_as(name: impl Into<String>, data_type: Type, model: Option<&Expr>) -> Self {
        const UNITS: &str = "units";
        let units = model.and_then(measured_column).and_then(|column| column.attributes().get(UNITS));
        let attributes = units.map_or_else(Attributes::default, |units| Attributes::default().with(UNITS, units));
        Self::define(name.into(), data_type, attributes)
    }

    /// A new symbol with this one's name, type and attributes.
    pub fn fresh(&self) -> Self {
        Self::define(self.name().into(), self.data_type().clone(), self.attributes().clone())
    }

    /// A new symbol for a column of which these attributes are known.
    pub fn with_attributes(name: impl Into<String>, data_type: Type, attributes: Attributes) -> Self {
        Self::define(name.into(), data_type, attributes)
    }

    fn define(name: String, data_type: Type, attributes: Attributes) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(Definition { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), name, data_type, attributes }))
    }

    /// The column as an Arrow field, in its physical form: the inverse of [`Symbol::of`].
    pub fn field(&self) -> Field {
        with_attributes(self.data_type().field(self.name()), self.attributes())
    }

    /// What is known of the column besides its type.
    pub fn attributes(&self) -> &Attributes {
        &self.0.attributes
    }

    /// The name to show.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The type of the column's values.
    pub fn data_type(&self) -> &Type {
        &self.0.data_type
    }
}

/// The column that `value` is, apart from the cast that a function puts on a number.
fn measured_column(value: &Expr) -> Option<&Symbol> {
    match (&value.op, &value.args[..]) {
        (Op::Cast { .. }, [number]) if number.data_type.is_numeric() && value.data_type.is_numeric() => {
            number.as_column()
        }
        _ => value.as_column(),
    }
}

impl PartialEq for Symbol {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.0.name, self.0.id)
    }
}
