//! Finds a file's deletion vector.

use std::sync::Arc;

use querna_files::Location;
use querna_source::fileset::Deletions;
use querna_source::{Cause, Failure, InFile, Result};

use super::actions::DeletionVector;
use super::resolve;
use crate::vector;

/// The length of a UUID in Z85.
const UUID_LEN: usize = 20;

#[derive(Debug)]
pub(super) struct DeletedRows {
    pub table: Location,
    pub vector: DeletionVector,
}

impl DeletedRows {
    fn file(&self) -> Result<Location, Cause> {
        let text = &self.vector.path_or_inline_dv;
        match self.vector.storage_type.as_str() {
            "p" => Ok(resolve(&self.table, text)?),
            "u" => {
                let (folder, id) = text.split_at_checked(text.len().saturating_sub(UUID_LEN)).unwrap_or_default();
                let id = z85::decode(id)?.try_into().map_err(|_| "a deletion vector has no UUID")?;
                let hex = format!("{:032x}", u128::from_be_bytes(id));
                let id = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
                let folder = if folder.is_empty() { self.table.clone() } else { self.table.join(folder) };
                Ok(folder.join(&format!("deletion_vector_{id}.bin")))
            }
            other => {
                Err(Failure::unsupported(format!("deletion vectors of the kind {other:?} are not supported")).into())
            }
        }
    }
}

impl Deletions for DeletedRows {
    fn rows(&self) -> Result<Arc<[u64]>> {
        let (DeletionVector { offset, size_in_bytes, cardinality, .. }, table) = (&self.vector, self.table.path());
        let rows = if self.vector.storage_type == "i" {
            vector::decode(&z85::decode(&self.vector.path_or_inline_dv).reading(table)?, *cardinality).reading(table)
        } else {
            // The file's first byte is its version.
            vector::read(&self.file().reading(table)?, offset.unwrap_or(1), *size_in_bytes, *cardinality)
        };
        rows.map(Arc::from)
    }
}
