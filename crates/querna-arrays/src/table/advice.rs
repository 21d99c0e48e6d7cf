//! Errors that show what to write instead.

use crate::catalog::{public_path, walk};
use crate::error::{Error, invalid, quoted};
use crate::format::{ArrayFormat, Opened};
use crate::model::{Array, Node};

const MOST_SHOWN: usize = 20;

/// An error about `object` that shows the call which reads each array under `group`.
pub(super) fn listing(opened: &Opened, object: &str, group: &str, cause: &str) -> Error {
    let nodes = match walk(opened, group, MOST_SHOWN + 1) {
        Ok(nodes) => nodes,
        Err(error) => return error,
    };
    let file = quoted(&opened.path.display().to_string());
    let call = |array: &Array| {
        let (format, path) = (opened.format.name(), quoted(&public_path(array)));
        format!("\n  read_{format}({file}, {path})  -- {} {:?}", array.element, array.shape())
    };
    let calls =
        nodes.iter().filter_map(|(_, node)| if let Node::Array(array) = node { Some(call(array)) } else { None });
    let fault = match &calls.collect::<Vec<_>>()[..] {
        [] if opened.format == ArrayFormat::Zarr && group.is_empty() => invalid!("no Zarr arrays were found here"),
        [] => invalid!("{cause}"),
        calls if calls.len() <= MOST_SHOWN => invalid!("{cause}. Read an array by name:{}", calls.concat()),
        calls => {
            invalid!("{cause}. Read an array by name; arrays({file}) lists them all:{}", calls[..MOST_SHOWN].concat())
        }
    };
    fault.in_object(&opened.path, object)
}
