//! HDF5 and NetCDF-4 files as a [`Hierarchy`].
//!
//! Only the objects on the way to an array are read, and its chunk index only when a query needs its cells.

mod attributes;
mod dataset;
mod datatype;
mod dimensions;
mod file;
mod index;
mod links;
mod object;
mod virtual_dataset;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use querna_files::Location;
use rust_hdf5::format::messages::link::{LinkMessage, LinkTarget};

use self::attributes::StoredAttributes;
use self::dimensions::NOT_A_COORDINATE;
use self::file::File;
use self::object::Object;
use crate::error::{Fault, ensure};
use crate::model::{Hierarchy, Node, join, split};

/// How many soft and external links one path may follow, as in libhdf5.
const MAX_LINKS: usize = 16;

pub(crate) struct Hdf5 {
    root: Place,
    links: RefCell<HashMap<String, Rc<[LinkMessage]>>>,
}

/// An object, in this file or in one that an external link leads to.
#[derive(Clone)]
struct Place {
    file: Rc<File>,
    address: u64,
}

impl Place {
    fn root(file: Rc<File>) -> Self {
        Self { address: file.superblock.root, file }
    }

    fn identity(&self) -> String {
        format!("{}@{}", self.file.superblock.file.path().display(), self.address)
    }
}

impl Hdf5 {
    pub fn open(file: &Location) -> Result<Self, Fault> {
        Ok(Self { root: Place::root(Rc::new(File::open(file)?)), links: RefCell::default() })
    }

    fn links(&self, group: &Place) -> Result<Rc<[LinkMessage]>, Fault> {
        let identity = group.identity();
        if let Some(links) = self.links.borrow().get(&identity) {
            return Ok(links.clone());
        }
        let links: Rc<[_]> = links::read(&group.file, &Object::read(&group.file, group.address)?)?.into();
        self.links.borrow_mut().insert(identity, links.clone());
        Ok(links)
    }

    fn resolve(&self, path: &str) -> Result<Option<Place>, Fault> {
        self.follow(self.root.clone(), path, &mut 0)
    }

    /// Where `path` leads from `place`. A link to nothing leads nowhere.
    fn follow(&self, mut place: Place, path: &str, followed: &mut usize) -> Result<Option<Place>, Fault> {
        if path.starts_with('/') {
            place = Place::root(place.file);
        }
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let links = self.links(&place)?;
            let Some(link) = links.iter().find(|link| link.name == name) else { return Ok(None) };
            let (start, path) = match &link.target {
                LinkTarget::Hard { address } => {
                    place.address = *address;
                    continue;
                }
                LinkTarget::Soft { target } => (place, target),
                LinkTarget::External { file, path } => {
                    let Some(other) = linked_file(&place.file.superblock.file.beside(file))? else { return Ok(None) };
                    (Place::root(Rc::new(other)), path)
                }
                LinkTarget::UserDefined { .. } => return Ok(None),
            };
            *followed += 1;
            ensure!(*followed <= MAX_LINKS, "the link '{name}' leads through more than {MAX_LINKS} others");
            let Some(target) = self.follow(start, path, followed)? else { return Ok(None) };
            place = target;
        }
        Ok(Some(place))
    }
}

impl Hierarchy for Hdf5 {
    fn node(&self, path: &str) -> Result<Option<Node>, Fault> {
        let Some(place) = self.resolve(path)? else { return Ok(None) };
        let object = Object::read(&place.file, place.address)?;
        let stored = StoredAttributes::read(&place.file, &object)?;
        if !dataset::is_dataset(&object) {
            return Ok(links::is_group(&object)
                .then(|| Node::Group { identity: place.identity(), attributes: stored.decode() }));
        }
        let mut array = dataset::describe(&place.file, &object, path)?;
        array.attributes = stored.decode();
        self.name_axes(&place, &mut array, &stored)?;
        Ok(Some(Node::Array(Box::new(array))))
    }

    fn children(&self, path: &str) -> Result<Vec<String>, Fault> {
        let Some(group) = self.resolve(path)? else { return Ok(Vec::new()) };
        Ok(self
            .links(&group)?
            .iter()
            .map(|link| link.name.clone())
            .filter(|name| !matches!(name.as_str(), "" | "."))
            .collect())
    }
}

/// The path under which NetCDF stores the variable `path` when a dimension has its name.
pub(crate) fn displaced_variable(path: &str) -> String {
    let (group, name) = split(path);
    join(group, &format!("{NOT_A_COORDINATE}{name}"))
}

/// The target of an external link, if it exists. It goes by its real path, which tells a cycle of links.
fn linked_file(target: &Location) -> Result<Option<File>, Fault> {
    let open = || target.real()?.as_ref().map(File::open).transpose();
    open().map_err(|fault: Fault| fault.within(target.path().display()))
}
