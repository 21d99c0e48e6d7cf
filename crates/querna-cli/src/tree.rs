//! `.tree`: the groups and arrays of a file, with their dimensions, units and other attributes.

use std::collections::HashMap;

use querna::arrow::array::{Array, AsArray, RecordBatch};
use querna::{Parameters, Session};

use crate::failure::ShellError;

const ARRAYS: &str = "SELECT name, type || ' (' || coalesce(array_to_string(list_transform(dimensions, \
    lambda name, axis: name || ' = ' || shape[axis]), ', '), '') || ')' || coalesce('  [' || units || ']', '') \
    || coalesce('  ' || long_name, '') FROM arrays($1, count_chunks => false)";
const ATTRIBUTES: &str = "SELECT object, name, value FROM attributes($1)";

/// What the line of an array shows already, and the bookkeeping of HDF5's scales and of NetCDF.
const SHOWN: [&str; 3] = ["units", "long_name", "_ARRAY_DIMENSIONS"];
const HIDDEN: [&str; 5] = ["DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST", "_NCProperties", "_nc3_strict"];

/// In characters. A history can run to pages, and `attributes(path)` has it whole.
const LONGEST_VALUE: usize = 100;

#[derive(Default)]
struct Object {
    name: String,
    /// Present for an array.
    summary: Option<String>,
    attributes: Vec<(String, String)>,
    members: Vec<usize>,
}

struct Tree {
    /// The root comes first.
    objects: Vec<Object>,
    numbers: HashMap<String, usize>,
}

/// The lines that show a file or a store.
pub fn lines(session: &Session, file: &str) -> Result<Vec<String>, ShellError> {
    let rows = |sql| session.sql_with(sql, Parameters::new().with(file))?.collect();
    let root = Object { name: querna::without_secrets(file), ..Object::default() };
    let mut tree = Tree { objects: vec![root], numbers: HashMap::from([(String::new(), 0)]) };
    for [path, summary] in rows(ARRAYS)?.iter().flat_map(texts) {
        tree.object(path).summary = Some(summary.to_owned());
    }
    for [path, name, value] in rows(ATTRIBUTES)?.iter().flat_map(texts) {
        tree.object(path).attributes.push((name.to_owned(), value.to_owned()));
    }
    Ok(tree.draw())
}

fn texts<const COLUMNS: usize>(batch: &RecordBatch) -> impl Iterator<Item = [&str; COLUMNS]> {
    let text = |column: usize, row| {
        batch.column(column).as_string_view_opt().filter(|it| it.is_valid(row)).map(|it| it.value(row))
    };
    (0..batch.num_rows()).map(move |row| std::array::from_fn(|column| text(column, row).unwrap_or_default()))
}

impl Tree {
    /// The object at a path. It and the groups above it are added if they are new.
    fn object(&mut self, path: &str) -> &mut Object {
        let (mut number, mut so_far) = (0, String::new());
        for name in path.split('/').filter(|name| !name.is_empty()) {
            so_far.extend(["/", name]);
            let member = *self.numbers.entry(so_far.clone()).or_insert(self.objects.len());
            if member == self.objects.len() {
                self.objects.push(Object { name: name.to_owned(), ..Object::default() });
                self.objects[number].members.push(member);
            }
            number = member;
        }
        &mut self.objects[number]
    }

    fn draw(&self) -> Vec<String> {
        let mut lines = Vec::new();
        // Each object with what stands before its own line, and before those below it.
        let mut pending = vec![(0, String::new(), String::new())];
        while let Some((number, branch, indent)) = pending.pop() {
            let object @ Object { name, summary, members, .. } = &self.objects[number];
            lines.push(match summary {
                Some(summary) => format!("{branch}{name}  {summary}"),
                None => format!("{branch}{name}{}", if number == 0 { "" } else { "/" }),
            });
            let stem = if members.is_empty() { "  " } else { "│ " };
            lines.extend(object.attribute_lines().map(|line| format!("{indent}{stem}{line}")));
            for (from_last, &member) in members.iter().rev().enumerate() {
                let (branch, below) = if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                pending.push((member, format!("{indent}{branch}"), format!("{indent}{below}")));
            }
        }
        lines
    }
}

impl Object {
    fn attribute_lines(&self) -> impl Iterator<Item = String> {
        let is_scale = self.attributes.iter().any(|(name, value)| name == "CLASS" && value == "DIMENSION_SCALE");
        let is_hidden = move |name: &str| {
            HIDDEN.contains(&name)
                || name.starts_with("_Netcdf4")
                || self.summary.is_some() && SHOWN.contains(&name)
                || is_scale && matches!(name, "CLASS" | "NAME")
        };
        self.attributes.iter().filter(move |(name, _)| !is_hidden(name)).map(|(name, value)| {
            match value.char_indices().nth(LONGEST_VALUE) {
                Some((end, _)) => format!("{name}: {}…", &value[..end]),
                None => format!("{name}: {value}"),
            }
        })
    }
}
