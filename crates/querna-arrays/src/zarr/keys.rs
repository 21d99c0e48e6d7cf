//! How a position in an array's grid of chunks is spelled as a key.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Keys {
    /// Whether keys begin with `c`.
    pub prefixed: bool,
    pub separator: &'static str,
}

impl Keys {
    pub fn spell(&self, position: &[u64]) -> String {
        let parts: Vec<_> =
            self.prefixed.then(|| "c".to_owned()).into_iter().chain(position.iter().map(u64::to_string)).collect();
        if parts.is_empty() { "0".to_owned() } else { parts.join(self.separator) }
    }

    /// The indices in a key, or in the start of one.
    pub fn parse(&self, key: &str) -> Option<Vec<u64>> {
        let indices = key.split(self.separator).skip(self.prefixed.into());
        let position: Vec<u64> = indices.map(|index| index.parse().ok()).collect::<Option<_>>()?;
        (self.spell(&position) == key).then_some(position)
    }

    /// The spelling with the other separator, if the keys of an array of this rank have one.
    pub fn with_other_separator(self, rank: usize) -> Option<Self> {
        let separator = if self.separator == "/" { "." } else { "/" };
        (rank + usize::from(self.prefixed) > 1).then_some(Self { separator, ..self })
    }
}
