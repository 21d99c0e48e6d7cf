//! A scalar function, bound to the types of its arguments.

/// A scalar function or operator, bound to the types of its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    name: &'static str,
}

impl Function {
    /// The function's main name, or the operator as SQL spells it, such as `+`.
    pub fn name(&self) -> &str {
        self.name
    }
}
