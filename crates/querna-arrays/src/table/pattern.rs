//! An object's path with `{name}` in it, which stands for every group there: `data/{iteration}/particles`.

use querna_source::Failure;

use crate::error::Result;
use crate::format::Opened;
use crate::model::{Node, join, split};

pub(super) struct PathPattern(Vec<Step>);

enum Step {
    Name(String),
    /// Any group whose name is the prefix, a value of the key, and the suffix.
    Any {
        prefix: String,
        key: String,
        suffix: String,
    },
}

/// An object, and the value of each key that led to it.
pub(super) struct Match {
    pub object: String,
    pub values: Vec<String>,
}

impl PathPattern {
    pub fn new(object: &str) -> Result<Self> {
        let pattern = Self(object.split('/').filter(|name| !name.is_empty()).map(Step::new).collect());
        let keys: Vec<&str> = pattern.keys().collect();
        if let Some(at) = (1..keys.len()).find(|&at| keys[..at].contains(&keys[at])) {
            return Err(Failure::invalid(format!(
                "'{object}' has {{{}}} twice; give each a name of its own",
                keys[at]
            )));
        }
        Ok(pattern)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match step {
            Step::Any { key, .. } => Some(key.as_str()),
            Step::Name(_) => None,
        })
    }

    /// The objects under `root` that match, with numbers in ascending order.
    pub fn find(&self, opened: &Opened, root: &str) -> Result<Vec<Match>> {
        let mut matches = vec![Match { object: root.to_owned(), values: Vec::new() }];
        for step in &self.0 {
            let mut longer = Vec::new();
            for known in matches {
                longer.extend(step.follow(opened, known)?);
            }
            matches = longer;
        }
        Ok(matches)
    }
}

impl Step {
    fn new(name: &str) -> Self {
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|it| it.is_alphanumeric() || it == '_');
        let parts = name.split_once('{').and_then(|(prefix, rest)| Some((prefix, rest.split_once('}')?)));
        match parts {
            Some((prefix, (key, suffix))) if is_key(key) => {
                Self::Any { prefix: prefix.into(), key: key.into(), suffix: suffix.into() }
            }
            _ => Self::Name(name.into()),
        }
    }

    fn follow(&self, opened: &Opened, from: Match) -> Result<Vec<Match>> {
        let (prefix, suffix) = match self {
            Self::Any { prefix, suffix, .. } => (prefix, suffix),
            Self::Name(name) => {
                let object = join(&from.object, name);
                return Ok(Vec::from_iter(node_at(opened, &object)?.map(|_| Match { object, ..from })));
            }
        };
        let mut groups = Vec::new();
        for object in opened.children(&from.object)? {
            let value = split(&object).1.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            if let Some(value) = value.filter(|value| !value.is_empty())
                && let Some(Node::Group { .. }) = node_at(opened, &object)?
            {
                let values = from.values.iter().cloned().chain([value.to_owned()]).collect();
                groups.push(Match { object, values });
            }
        }
        groups.sort_by_cached_key(|group| group.values.last().and_then(|value| value.parse::<i64>().ok()));
        Ok(groups)
    }
}

/// A link that leads nowhere might have led to rows, so it is not passed over.
fn node_at(opened: &Opened, object: &str) -> Result<Option<Node>> {
    match opened.node(object)? {
        Some(Node::BrokenLink(fault)) => Err(fault.in_object(&opened.path, object)),
        node => Ok(node),
    }
}
