//! The identity of a column within a plan.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::DataType;

/// Names one column of a plan. Two symbols are equal only if one is a clone of the other, so rewrites can move
/// expressions about with no renaming. The name is for people.
#[derive(Clone)]
pub struct Symbol(Arc<Definition>);

struct Definition {
    id: u64,
    name: String,
    data_type: DataType,
}

impl Symbol {
    /// Makes a symbol unlike any other.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(Definition { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), name: name.into(), data_type }))
    }

    /// A new symbol with this one's name and type.
    pub fn fresh(&self) -> Self {
        Self::new(self.name(), self.data_type().clone())
    }

    /// The name to show.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The type of the column's values.
    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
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
