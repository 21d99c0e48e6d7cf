//! Lists a bucket's keys, page after page.

use std::io;

use super::cloud::Protocol;
use super::exchange::retrying;
use crate::remote::server::{Depth, Listing, Version};

/// The most keys that every store gives in one reply.
const PAGE_KEYS: usize = 1000;

pub(super) struct PageRequest {
    pub prefix: String,
    pub depth: Depth,
    pub keys: usize,
    pub position: Position,
}

/// Where a page starts.
pub(super) enum Position {
    Start,
    Token(String),
    /// After this name, for a server that cuts a listing short and gives no token.
    After(String),
}

impl Position {
    /// An empty token ends a listing.
    pub fn of_token(token: String) -> Option<Self> {
        (!token.is_empty()).then_some(Self::Token(token))
    }
}

pub(super) struct Page {
    pub objects: Vec<(String, Version)>,
    /// Each with its last slash.
    pub folders: Vec<String>,
    pub next: Option<Position>,
}

pub(super) async fn list(bucket: &impl Protocol, prefix: &str, depth: Depth, enough: usize) -> io::Result<Listing> {
    let (mut listing, mut next, mut seen) = (Listing::default(), Some(Position::Start), 0);
    while let Some(position) = next.take_if(|_| seen < enough) {
        let request = PageRequest { prefix: prefix.to_owned(), depth, keys: enough.min(PAGE_KEYS), position };
        let page = retrying(|| bucket.page(&request)).await?;
        next = page.next;
        // An empty page counts for something, or a server could send them for ever.
        seen += (page.objects.len() + page.folders.len()).max(PAGE_KEYS / 2);
        listing.objects.extend(page.objects.into_iter().filter(|(key, _)| key.starts_with(prefix)));
        let folders = page.folders.iter().filter_map(|folder| folder.strip_suffix('/'));
        listing.folders.extend(folders.filter(|key| key.starts_with(prefix)).map(str::to_owned));
    }
    listing.is_complete = next.is_none();
    drop_folder_markers(&mut listing);
    Ok(listing)
}

pub(super) fn no_listing() -> io::Error {
    io::Error::other("the server sent no listing")
}

/// The others are the bucket and its folders.
pub(super) fn names_object(key: &str) -> bool {
    !key.is_empty() && !key.ends_with('/')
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
