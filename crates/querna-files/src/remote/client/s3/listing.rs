//! Lists a bucket's keys, page after page.

use std::io;

use percent_encoding::utf8_percent_encode;
use serde::Deserialize;

use super::{Bucket, IN_QUERY, Request, names_object};
use crate::remote::client::exchange::{Attempt, absent_or_refused, body, retrying};
use crate::remote::server::{Depth, Listing, Version};

/// The most keys that S3 gives in one reply.
const PAGE_KEYS: usize = 1000;
const LARGEST_PAGE: u64 = 64 << 20;

/// The root of the document, so that no other passes for an empty listing.
#[derive(Deserialize)]
enum Document {
    ListBucketResult(Page),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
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

/// Where the next page starts.
enum Position {
    Start,
    Token(String),
    /// After this name, for a server that cuts a listing short and gives no token.
    After(String),
}

pub(super) async fn list(bucket: &Bucket, prefix: &str, depth: Depth, enough: usize) -> io::Result<Listing> {
    let (mut listing, mut next, mut seen) = (Listing::default(), Some(Position::Start), 0);
    while let Some(position) = next.take_if(|_| seen < enough) {
        let query = query(prefix, depth, enough.min(PAGE_KEYS), &position);
        let mut page = retrying(|| fetch(bucket, &query)).await?;
        if let Position::After(last) = &position {
            page.contents.retain(|object| object.key > *last);
            page.common_prefixes.retain(|folder| folder.prefix > *last);
        }
        next = page.next()?;
        // An empty page counts for something, or a server could send them for ever.
        seen += (page.contents.len() + page.common_prefixes.len()).max(PAGE_KEYS / 2);
        let objects = page.contents.into_iter().map(|it| (it.key, Version::new(it.size, it.e_tag.as_deref())));
        listing.objects.extend(objects.filter(|(key, _)| key.starts_with(prefix)));
        let folders = page.common_prefixes.iter().filter_map(|folder| folder.prefix.strip_suffix('/'));
        listing.folders.extend(folders.filter(|key| key.starts_with(prefix)).map(str::to_owned));
    }
    listing.is_complete = next.is_none();
    drop_folder_markers(&mut listing);
    Ok(listing)
}

fn query(prefix: &str, depth: Depth, keys: usize, position: &Position) -> String {
    let escaped = |text| utf8_percent_encode(text, IN_QUERY);
    let delimiter = if depth == Depth::Shallow { "&delimiter=%2F" } else { "" };
    let position = match position {
        Position::Start => String::new(),
        Position::Token(token) => format!("&continuation-token={}", escaped(token)),
        Position::After(name) => format!("&start-after={}", escaped(name)),
    };
    format!("list-type=2&max-keys={keys}&prefix={}{delimiter}{position}", escaped(prefix))
}

async fn fetch(bucket: &Bucket, query: &str) -> Attempt<Page> {
    let (mut response, _permit) = bucket.send(Request::List(query)).await?;
    if !response.status().is_success() {
        let missing = || io::Error::new(io::ErrorKind::NotFound, "the server has no such bucket (404)").into();
        return absent_or_refused(response).await?.ok_or_else(missing);
    }
    let document = body(&mut response, LARGEST_PAGE).await?.and_then(|xml| quick_xml::de::from_reader(&xml[..]).ok());
    let Document::ListBucketResult(page) = document.ok_or_else(|| io::Error::other("the server sent no listing"))?;
    Ok(page)
}

impl Page {
    fn next(&self) -> io::Result<Option<Position>> {
        if !self.next_continuation_token.is_empty() {
            return Ok(Some(Position::Token(self.next_continuation_token.clone())));
        } else if !self.is_truncated {
            return Ok(None);
        }
        let keys = self.contents.iter().map(|object| &object.key);
        let last = keys.chain(self.common_prefixes.iter().map(|folder| &folder.prefix)).max();
        let last =
            last.ok_or_else(|| io::Error::other("the server cut its listing short, and does not go on with it"))?;
        Ok(Some(Position::After(last.clone())))
    }
}

/// Tools mark a folder with an object whose name ends in a slash or in Hadoop's `_$folder$`, or is the folder's own.
fn drop_folder_markers(listing: &mut Listing) {
    let keys = listing.objects.iter().map(|(key, _)| key.clone());
    let mut names: Vec<_> = keys.chain(listing.folders.iter().map(|folder| format!("{folder}/"))).collect();
    names.sort_unstable();
    let is_folder = |key: &str| {
        let inside = format!("{key}/");
        names.get(names.partition_point(|name| *name < inside)).is_some_and(|name| name.starts_with(&inside))
    };
    let is_marker = |key: &str, len| !names_object(key) || len == 0 && (key.ends_with("_$folder$") || is_folder(key));
    listing.objects.retain(|(key, version)| !is_marker(key, version.len));
    listing.objects.sort_by(|a, b| a.0.cmp(&b.0));
}
