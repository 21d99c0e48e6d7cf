//! Takes paths apart and joins them, as text.

use super::lists::text_lists;
use super::substring::parts;
use crate::Type::{self, Boolean, Text};
use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result, Scalar};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "parse_path",
        "path[, separator]",
        "The folders and the file. Either slash separates them, unless `'forward_slash'`, `'backslash'` or `'system'` is given.",
        |call| {
            with_separator(call, 1)?.returns(Type::list(&Text), |args| {
                text_lists(args, |row, items| {
                    let (path, separators) = (args.text(0)(row), separators(args, row));
                    let root = path.starts_with(separators).then(|| &path[..1]);
                    let parts = path.split(separators).filter(|part| !part.is_empty());
                    root.into_iter().chain(parts).try_for_each(|part| items.push(part))
                })
            })
        },
    ),
    define("parse_dirname", "path[, separator]", "The topmost folder.", |call| {
        part(call, |path, separators| &path[..path.find(separators).map_or(0, |end| end.max(1))])
    }),
    define("parse_dirpath", "path[, separator]", "What comes before the last separator.", |call| {
        part(call, |path, separators| {
            &path[..path.rfind(separators).map_or(0, |end| if path.len() == 1 { 1 } else { end })]
        })
    }),
    define(
        "parse_filename",
        "path[, drops_extension][, separator]",
        "What follows the last separator.",
        parse_filename,
    ),
    define("path_join", "path, ...", "Joins paths with slashes, and resolves `.` and `..`.", |call| {
        let types = vec![Text; call.args.len().max(1)];
        call.takes(&types)?.fallible().returns(Text, |args| {
            args.each_text(|row, out| {
                let mut whole = Path::default();
                (0..args.len()).try_for_each(|position| whole.join(args.text(position)(row)))?;
                whole.write(out);
                Ok(())
            })
        })
    }),
];

/// Makes the last argument the name of the separator, whether it was left out or is NULL.
fn with_separator(mut call: Call, position: usize) -> Result<Call> {
    call = call.arity(position..=position + 1)?.expect(0, &Text)?;
    let given = call.args.drain(position..).next().unwrap_or_else(|| Expr::literal(Scalar::null(Text)));
    call.args.push(Expr::coalesce(vec![given, Expr::literal("both_slash")])?);
    call.expect(position, &Text)
}

fn separators(args: &Args, row: usize) -> [char; 2] {
    match args.text(args.len() - 1)(row) {
        "system" => [std::path::MAIN_SEPARATOR; 2],
        "forward_slash" => ['/'; 2],
        "backslash" => ['\\'; 2],
        _ => ['/', '\\'],
    }
}

fn part(call: Call, cut: fn(&str, [char; 2]) -> &str) -> Result<Expr> {
    with_separator(call, 1)?.returns(Text, move |args| parts(args, |row, path| cut(path, separators(args, row))))
}

fn parse_filename(mut call: Call) -> Result<Expr> {
    if call.args.len() == 1 || call.args.len() == 2 && call.type_of(1) == Text {
        call.args.insert(1, Expr::literal(false));
    }
    let mut call = with_separator(call, 2)?.expect(1, &Boolean)?;
    call.args[1] = Expr::coalesce(vec![call.args[1].clone(), Expr::literal(false)])?;
    call.returns(Text, |args| {
        let drops_extension = args.expanded(1)?;
        let drops_extension = arrow::array::as_boolean_array(&drops_extension);
        parts(args, |row, path| {
            let name = path.rsplit(separators(args, row)).next().unwrap_or(path);
            name.rsplit_once('.').filter(|_| drops_extension.value(row)).map_or(name, |(stem, _)| stem)
        })
    })
}

#[derive(Default)]
struct Path<'a> {
    /// What `..` cannot leave, with no slash at its end: nothing but that slash, `file:` or `s3://bucket`.
    root: Option<&'a str>,
    names: Vec<&'a str>,
    is_folder: bool,
}

impl<'a> Path<'a> {
    fn join(&mut self, path: &'a str) -> Result<()> {
        let root_length = match (path.find("://"), path.find(":/")) {
            _ if path.starts_with('/') => Some(0),
            (Some(scheme), _) => Some(path[scheme + 3..].find('/').map_or(path.len(), |host| scheme + 3 + host)),
            (None, Some(4)) if path.starts_with("file") => Some(5),
            _ => None,
        };
        let Some(length) = root_length else {
            self.descend(path);
            return Ok(());
        };
        let mut absolute = Self { root: Some(&path[..length]), ..Self::default() };
        absolute.descend(&path[length..]);
        let is_empty = self.root.is_none() && self.names.is_empty();
        if !is_empty && (absolute.root != self.root || !absolute.names.starts_with(&self.names)) {
            return Err(Error::Value(format!("path_join cannot put the absolute path '{path}' after another")));
        }
        *self = absolute;
        Ok(())
    }

    fn descend(&mut self, path: &'a str) {
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            match (name, self.names.last()) {
                ("..", Some(&last)) if last != ".." => _ = self.names.pop(),
                ("..", None) if self.root.is_some() => {}
                _ => self.names.push(name),
            }
        }
        self.is_folder = if path.is_empty() { self.is_folder } else { path.ends_with('/') };
    }

    fn write(&self, out: &mut String) {
        out.extend(self.root.into_iter().flat_map(|root| [root, "/"]));
        out.push_str(&self.names.join("/"));
        if out.is_empty() {
            out.push('.');
        } else if self.is_folder && !self.names.is_empty() {
            out.push('/');
        }
    }
}
