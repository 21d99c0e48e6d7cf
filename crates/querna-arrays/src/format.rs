//! The formats of arrays, and an open file of any of them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use querna_files::{Location, guarded};

use crate::error::{Fault, Result, invalid};
use crate::hdf5::Hdf5;
use crate::model::{Attributes, Hierarchy, Node, join};
use crate::netcdf3::Classic;
use crate::zarr::{self, Zarr};

/// A format of files that hold arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArrayFormat {
    /// HDF5, and so NetCDF-4. Classic NetCDF is read too.
    Hdf5,
    /// Zarr of version 2 or 3, in a folder or a zip file.
    Zarr,
}

impl ArrayFormat {
    /// The format with this name or extension, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "hdf5" | "h5" | "he5" | "h5ad" | "nxs" | "netcdf" | "nc" | "nc4" => Some(Self::Hdf5),
            "zarr" => Some(Self::Zarr),
            _ => None,
        }
    }

    /// The format that a path's extension stands for. A folder with Zarr metadata is Zarr under any name.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        if name.ends_with(".zarr.zip") || !querna_files::is_url(path) && zarr::is_store(path) {
            return Some(Self::Zarr);
        }
        Self::from_name(name.rsplit_once('.')?.1)
    }

    /// Whether a folder, on a disk or a server, has Zarr metadata or is an Icechunk repository.
    pub fn is_zarr_store(folder: &Location) -> querna_source::Result<bool> {
        Ok(zarr::is_store_at(folder).map_err(|fault| fault.in_file(folder.path()))?)
    }

    /// The format's name, as in `FORMAT zarr` and `read_zarr`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hdf5 => "hdf5",
            Self::Zarr => "zarr",
        }
    }

    pub(crate) fn open(self, file: &Location) -> Result<Opened> {
        self.open_version(file, None)
    }

    /// `version` chooses among those of an Icechunk repository.
    pub(crate) fn open_version(self, file: &Location, version: Option<&str>) -> Result<Opened> {
        let path: &Path = file.path();
        let hierarchy: Result<Box<dyn Hierarchy>, Fault> = guarded(|| match self {
            Self::Hdf5 if !file.is_remote() && path.is_dir() => {
                Err(invalid!("it is a folder; give a glob of files, or call read_zarr for a store"))
            }
            Self::Hdf5 => Classic::open(file).and_then(|classic| match classic {
                Some(file) => Ok(Box::new(file) as _),
                None => Hdf5::open(file).map(|file| Box::new(file) as _),
            }),
            Self::Zarr => Zarr::open(file, version).map(|store| Box::new(store) as _),
        });
        Ok(Opened::new(self, path, hierarchy.map_err(|fault| fault.in_file(path))?))
    }
}

/// An open file or store, whose errors name their place.
pub(crate) struct Opened {
    pub format: ArrayFormat,
    pub path: PathBuf,
    hierarchy: Box<dyn Hierarchy>,
    root_attributes: OnceCell<Attributes>,
}

impl Opened {
    pub fn new(format: ArrayFormat, path: &Path, hierarchy: Box<dyn Hierarchy>) -> Self {
        Self { format, path: path.to_owned(), hierarchy, root_attributes: OnceCell::new() }
    }

    pub fn node(&self, object: &str) -> Result<Option<Node>> {
        guarded(|| self.hierarchy.node(object)).map_err(|fault| fault.in_object(&self.path, object))
    }

    /// The attributes of the group at `object`, and none if it is no group.
    pub fn group_attributes(&self, object: &str) -> Result<Attributes> {
        Ok(if let Some(Node::Group { attributes, .. }) = self.node(object)? {
            attributes
        } else {
            Attributes::default()
        })
    }

    /// Where a file declares its conventions.
    pub fn root_attributes(&self) -> Result<&Attributes> {
        match self.root_attributes.get() {
            Some(attributes) => Ok(attributes),
            None => self.group_attributes("").map(|read| self.root_attributes.get_or_init(|| read)),
        }
    }

    /// The length of the longest array along the unlimited dimension that has its coordinate at `path`.
    pub fn longest_along(&self, path: &str) -> Result<u64> {
        guarded(|| self.hierarchy.longest_along(path)).map_err(|fault| fault.in_object(&self.path, path))
    }

    /// The paths of a group's members.
    pub fn children(&self, group: &str) -> Result<Vec<String>> {
        let names = guarded(|| self.hierarchy.children(group)).map_err(|fault| fault.in_object(&self.path, group))?;
        Ok(names.iter().map(|name| join(group, name)).collect())
    }
}
