//! HDF5 and NetCDF-4 files as a [`Hierarchy`].
//!
//! Only the objects on the way to an array are read, and its chunk index only when a query needs its cells.

mod attributes;
mod dataset;
mod datatype;
mod dimensions;
mod elsewhere;
mod file;
mod index;
mod links;
mod object;
mod selection;
mod virtual_dataset;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use querna_files::Location;
use rust_hdf5::format::messages::link::LinkTarget;

use self::attributes::StoredAttributes;
use self::dimensions::NOT_A_COORDINATE;
use self::elsewhere::Role;
use self::file::{File, Superblock};
use self::links::Links;
use self::object::Object;
use crate::error::{Fault, ensure, unsupported};
use crate::model::{Hierarchy, Node, join, split};

/// How many soft and external links one path may follow, as in libhdf5.
const MAX_LINKS: usize = 16;

const MAX_OPEN_FILES: usize = 16;

pub(crate) struct Hdf5 {
    root: Place,
    links: RefCell<HashMap<String, Rc<Links>>>,
    /// The roots of the files that external links have led to, by the path under which each was found.
    linked_files: RefCell<HashMap<PathBuf, Place>>,
    /// The file and address of each scale in those files to which no link leads.
    aliases: RefCell<HashMap<String, (Superblock, u64)>>,
}

/// An object, in this file or in one that an external link leads to.
#[derive(Clone)]
struct Place {
    file: Rc<File>,
    address: u64,
}

enum Destination {
    Found(Place),
    Nothing,
    /// A link that leads out of the file, and then nowhere.
    Broken(Fault),
}

impl Place {
    fn root(file: Rc<File>) -> Self {
        Self { address: file.superblock.root, file }
    }

    fn shares_file_with(&self, other: &Self) -> bool {
        self.file.superblock.file.path() == other.file.superblock.file.path()
    }

    fn identity(&self) -> String {
        format!("{}@{}", self.file.superblock.file.path().display(), self.address)
    }
}

impl Hdf5 {
    pub fn open(file: &Location) -> Result<Self, Fault> {
        let root = Place::root(Rc::new(File::open(file)?));
        Ok(Self { root, links: RefCell::default(), linked_files: RefCell::default(), aliases: RefCell::default() })
    }

    fn links(&self, group: &Place) -> Result<Rc<Links>, Fault> {
        let identity = group.identity();
        if let Some(links) = self.links.borrow().get(&identity) {
            return Ok(links.clone());
        }
        let links = Rc::new(Links::new(links::read(&group.file, &Object::read(&group.file, group.address)?)?));
        self.links.borrow_mut().insert(identity, links.clone());
        Ok(links)
    }

    fn resolve(&self, path: &str) -> Result<Option<Place>, Fault> {
        Ok(match self.destination(path)? {
            Destination::Found(place) => Some(place),
            _ => None,
        })
    }

    fn destination(&self, path: &str) -> Result<Destination, Fault> {
        if let Some((superblock, address)) = self.aliases.borrow().get(path) {
            return Ok(Destination::Found(Place { file: Rc::new(superblock.reopen()?), address: *address }));
        }
        self.follow(self.root.clone(), path, &mut 0)
    }

    /// Where `path` leads from `place`.
    fn follow(&self, mut place: Place, path: &str, followed: &mut usize) -> Result<Destination, Fault> {
        if path.starts_with('/') {
            place = Place::root(place.file);
        }
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let links = self.links(&place)?;
            let Some(link) = links.named(name) else { return Ok(Destination::Nothing) };
            if !matches!(link.target, LinkTarget::Hard { .. }) {
                *followed += 1;
                ensure!(*followed <= MAX_LINKS, "the link '{name}' leads through more than {MAX_LINKS} others");
            }
            let destination = match &link.target {
                LinkTarget::Hard { address } => Destination::Found(Place { address: *address, ..place }),
                LinkTarget::Soft { target } => self.follow(place, target, followed)?,
                LinkTarget::External { file, path } => self.follow_external(&place, file, path, followed)?,
                LinkTarget::UserDefined { .. } => {
                    Destination::Broken(unsupported!("links of a user-defined class are not supported"))
                }
            };
            let Destination::Found(target) = destination else { return Ok(destination) };
            place = target;
        }
        Ok(Destination::Found(place))
    }

    fn follow_external(
        &self,
        from: &Place,
        file: &str,
        path: &str,
        followed: &mut usize,
    ) -> Result<Destination, Fault> {
        let target = elsewhere::find(&from.file.superblock.file, file, Role::LinkTarget);
        let shown = target.path().display();
        let missing = |what: &str| {
            let message = format!("it links to '{path}' in {shown}, and there is no such {what}");
            Destination::Broken(io::Error::new(io::ErrorKind::NotFound, message).into())
        };
        let Some(root) = self.linked_root(&target).map_err(|fault| fault.within(&shown))? else {
            return Ok(missing("file"));
        };
        Ok(match self.follow(root, path, followed)? {
            Destination::Nothing => missing("object"),
            destination => destination,
        })
    }

    /// A linked file goes by its real path, which tells a cycle of links.
    fn linked_root(&self, target: &Location) -> Result<Option<Place>, Fault> {
        if let Some(root) = self.linked_files.borrow().get(&**target.path()) {
            return Ok(Some(root.clone()));
        }
        let Some(real) = target.real()? else { return Ok(None) };
        let root = Place::root(Rc::new(File::open(&real)?));
        let mut linked_files = self.linked_files.borrow_mut();
        // Each holds a descriptor, and an index file may link to thousands.
        if linked_files.len() == MAX_OPEN_FILES {
            linked_files.clear();
        }
        linked_files.insert(target.path().to_path_buf(), root.clone());
        Ok(Some(root))
    }
}

impl Hierarchy for Hdf5 {
    fn node(&self, path: &str) -> Result<Option<Node>, Fault> {
        let place = match self.destination(path)? {
            Destination::Found(place) => place,
            Destination::Nothing => return Ok(None),
            Destination::Broken(fault) => return Ok(Some(Node::BrokenLink(fault))),
        };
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

    fn longest_along(&self, path: &str) -> Result<u64, Fault> {
        self.longest_user(path)
    }
}

/// The path under which NetCDF stores the variable `path` when a dimension has its name.
pub(crate) fn displaced_variable(path: &str) -> String {
    let (group, name) = split(path);
    join(group, &format!("{NOT_A_COORDINATE}{name}"))
}
