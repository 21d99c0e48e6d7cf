//! The metadata of a store whose arrays are to grow.

use querna_files::{Location, Part};
use serde_json::Value;

use super::{Encoder, Zarr, json};
use crate::error::{Fault, ensure, fault, unsupported};
use crate::model::join;

pub(crate) struct GrowingStore(Zarr);

impl GrowingStore {
    pub fn open(root: &Location) -> Result<Self, Fault> {
        Zarr::open(root, None).map(Self)
    }

    /// The key and the bytes of an array's own document.
    fn document(&self, path: &str) -> Result<(String, Vec<u8>), Fault> {
        for key in ["zarr.json", ".zarray"].map(|name| join(path, name)) {
            if let Some(bytes) = self.0.store.read(&key, Part::Whole)? {
                return Ok((key, bytes));
            }
        }
        Err(fault!("it has no metadata of its own"))
    }

    pub fn encoder(&self, path: &str) -> Result<Encoder, Fault> {
        let encoder = Encoder::new(path, &json::parse(&self.document(path)?.1)?)?;
        // A reader seeks chunks under the other separator only while it finds none under this one.
        if let Some(other) = encoder.keys.with_other_separator(encoder.value_shape.len()) {
            let is_stray = |name: &String| match other.separator {
                "/" => name == "c" || name.parse::<u64>().is_ok(),
                _ => name.contains('.') && other.parse(name).is_some(),
            };
            let has_strays = self.0.store.names(path)?.iter().flatten().any(is_stray);
            ensure!(!has_strays, unsupported!("its chunks are not under the key separator that it declares"));
        }
        Ok(encoder)
    }

    /// The documents that change when the arrays at these paths get these shapes. Consolidated metadata comes last.
    pub fn resized(&self, arrays: &[(&str, &[u64])]) -> Result<Vec<(String, Vec<u8>)>, Fault> {
        let resize = |document: Option<&mut Value>, shape: &[u64]| {
            document.and_then(|it| it.get_mut("shape")).into_iter().for_each(|old| *old = shape.into());
        };
        let mut documents = Vec::new();
        for (path, shape) in arrays {
            let (key, bytes) = self.document(path)?;
            documents.push((key, json::edited(&bytes, |document| resize(Some(document), shape))?));
        }
        for (key, holder, suffix) in
            [("zarr.json", "/consolidated_metadata/metadata", ""), (".zmetadata", "/metadata", "/.zarray")]
        {
            let Some(bytes) = self.0.store.read(key, Part::Whole)? else { continue };
            let edit = |document: &mut Value| {
                let Some(nodes) = document.pointer_mut(holder) else { return };
                arrays.iter().for_each(|(path, shape)| resize(nodes.get_mut(format!("{path}{suffix}")), shape));
            };
            documents.push((key.to_owned(), json::edited(&bytes, edit)?));
        }
        Ok(documents)
    }
}
