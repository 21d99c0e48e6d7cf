//! One page of a listing of S3's.

use std::io;

use reqwest::Method;
use serde::Deserialize;

use crate::remote::client::call::Call;
use crate::remote::client::listing::{Page, PageRequest, Position, no_listing};
use crate::remote::server::{Depth, Version};

/// The root of the document, so that no other passes for an empty listing.
#[derive(Deserialize)]
enum Document {
    ListBucketResult(Entries),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Entries {
    contents: Vec<Object>,
    common_prefixes: Vec<Folder>,
    is_truncated: bool,
    next_continuation_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Object {
    key: String,
    size: u64,
    e_tag: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Folder {
    prefix: String,
}

pub(super) fn call(request: &PageRequest) -> Call {
    let call = Call::new(Method::GET, String::new()).query("list-type", 2).query("max-keys", request.keys);
    let call = call.query("prefix", &request.prefix);
    let call = if request.depth == Depth::Shallow { call.query("delimiter", "/") } else { call };
    match &request.position {
        Position::Start => call,
        Position::Token(token) => call.query("continuation-token", token),
        Position::After(name) => call.query("start-after", name),
    }
}

pub(super) fn parse(xml: &[u8], position: &Position) -> io::Result<Page> {
    let Document::ListBucketResult(mut entries) = quick_xml::de::from_reader(xml).map_err(|_| no_listing())?;
    if let Position::After(last) = position {
        entries.contents.retain(|object| object.key > *last);
        entries.common_prefixes.retain(|folder| folder.prefix > *last);
    }
    Ok(Page {
        next: entries.next()?,
        objects: entries.contents.into_iter().map(|it| (it.key, Version::new(it.size, it.e_tag.as_deref()))).collect(),
        folders: entries.common_prefixes.into_iter().map(|folder| folder.prefix).collect(),
    })
}

impl Entries {
    fn next(&self) -> io::Result<Option<Position>> {
        if !self.next_continuation_token.is_empty() || !self.is_truncated {
            return Ok(Position::of_token(self.next_continuation_token.clone()));
        }
        let keys = self.contents.iter().map(|object| &object.key);
        let last = keys.chain(self.common_prefixes.iter().map(|folder| &folder.prefix)).max();
        let last =
            last.ok_or_else(|| io::Error::other("the server cut its listing short, and does not go on with it"))?;
        Ok(Some(Position::After(last.clone())))
    }
}
