//! One page of a listing of Azure's.

use std::io;

use reqwest::Method;
use serde::Deserialize;

use crate::remote::client::call::Call;
use crate::remote::client::listing::{Page, PageRequest, Position, no_listing};
use crate::remote::server::{Depth, Version};

/// The root of the document, so that no other passes for an empty listing.
#[derive(Deserialize)]
enum Document {
    #[serde(rename_all = "PascalCase")]
    EnumerationResults {
        #[serde(default)]
        blobs: Entries,
        #[serde(default)]
        next_marker: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Entries {
    blob: Vec<Blob>,
    blob_prefix: Vec<Folder>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Blob {
    name: String,
    properties: Properties,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Properties {
    #[serde(rename = "Content-Length")]
    len: u64,
    etag: Option<String>,
    /// An account with a hierarchical namespace lists its folders as blobs too.
    resource_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Folder {
    name: String,
}

pub(super) fn call(request: &PageRequest) -> Call {
    let mut call = Call::new(Method::GET, String::new()).query("restype", "container").query("comp", "list");
    if !request.prefix.is_empty() {
        call = call.query("prefix", &request.prefix);
    }
    if request.depth == Depth::Shallow {
        call = call.query("delimiter", "/");
    }
    if let Position::Token(token) = &request.position {
        call = call.query("marker", token);
    }
    call.query("maxresults", request.keys)
}

pub(super) fn parse(xml: &[u8]) -> io::Result<Page> {
    let Document::EnumerationResults { blobs, next_marker } =
        quick_xml::de::from_reader(xml).map_err(|_| no_listing())?;
    let files = blobs.blob.into_iter().filter(|blob| blob.properties.resource_type.as_deref() != Some("directory"));
    Ok(Page {
        objects: files.map(|it| (it.name, Version::new(it.properties.len, it.properties.etag.as_deref()))).collect(),
        folders: blobs.blob_prefix.into_iter().map(|folder| folder.name).collect(),
        next: Position::of_token(next_marker),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_folders_of_a_hierarchical_namespace_are_no_objects() {
        let blob = |name, kind| {
            let properties = format!("<Content-Length>0</Content-Length><ResourceType>{kind}</ResourceType>");
            format!("<Blob><Name>{name}</Name><Properties>{properties}</Properties></Blob>")
        };
        let entries = [blob("a", "directory"), "<BlobPrefix><Name>b/</Name></BlobPrefix>".into(), blob("c", "file")];
        let xml = format!(
            "\u{feff}<EnumerationResults><Blobs>{}</Blobs><NextMarker /></EnumerationResults>",
            entries.concat()
        );
        let page = super::parse(xml.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(page.objects.iter().map(|(key, _)| key)), ["c"]);
        assert!(page.folders == ["b/"] && page.next.is_none());
        assert!(super::parse(b"<Error><Code>X</Code></Error>").is_err());
    }
}
