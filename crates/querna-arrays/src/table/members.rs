//! Finds the arrays that an object stands for, each in the form that its writer meant.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use querna_source::FailureKind;

use super::advice::listing;
use super::request::{Request, names_latin_1};
use crate::element::Element;
use crate::error::{Error, Fault, Result, invalid};
use crate::format::Opened;
use crate::hdf5::displaced_variable;
use crate::libraries::{self, as_strings, dimensions_of_cells, is_characters};
use crate::model::{Array, Attributes, Axis, Node, join, split};

/// The arrays of a group, or one array.
pub(super) struct Members<'a> {
    pub opened: &'a Opened,
    pub object: &'a str,
    pub request: &'a Request,
    pub is_group: bool,
    /// That of the group itself.
    pub identity: String,
    /// Those of the group itself.
    pub attributes: Attributes,
    pub arrays: Vec<Array>,
    /// The name of each member that is no array to us, and why.
    pub unreadable: Vec<(String, Error)>,
    /// Those that have not been entered yet.
    pub subgroups: Vec<Subgroup>,
    pub nested: Vec<Nested>,
    /// The paths, from the group, of the subgroups and their members that are not among `nested`.
    pub left_out: Vec<String>,
    /// The arrays of the group that holds ours, as they are stored. Most reads of one array never need them.
    neighbours: OnceCell<Vec<Array>>,
    dimensions_of_cells: OnceCell<HashSet<String>>,
    /// For the name of each array of bounds, the number of the neighbour that names it.
    owners_of_bounds: OnceCell<HashMap<String, usize>>,
}

pub(super) struct Subgroup {
    pub name: String,
    pub object: String,
    pub identity: String,
    attributes: Attributes,
}

/// An array of a subgroup.
pub(super) struct Nested {
    /// The names that lead to it from the table's group.
    pub path: Vec<String>,
    pub array: Array,
    pub is_data: bool,
    /// The attributes of the array whose bounds these are.
    pub bounded: Option<Attributes>,
}

impl<'a> Members<'a> {
    fn new(opened: &'a Opened, object: &'a str, request: &'a Request) -> Self {
        Self {
            identity: String::new(),
            subgroups: Vec::new(),
            nested: Vec::new(),
            left_out: Vec::new(),
            opened,
            object,
            request,
            is_group: false,
            attributes: Attributes::default(),
            arrays: Vec::new(),
            unreadable: Vec::new(),
            neighbours: OnceCell::new(),
            dimensions_of_cells: OnceCell::new(),
            owners_of_bounds: OnceCell::new(),
        }
    }

    pub fn of_subgroup(opened: &'a Opened, subgroup: &'a Subgroup, request: &'a Request) -> Result<Self> {
        let mut members = Self::new(opened, &subgroup.object, request);
        members.read_group(subgroup.identity.clone(), subgroup.attributes.clone())?;
        Ok(members)
    }

    pub fn of(opened: &'a Opened, object: &'a str, request: &'a Request) -> Result<Self> {
        let mut members = Self::new(opened, object, request);
        let Some(node) = members.variable_at(object)? else {
            return Err(listing(opened, object, "", "there is no such array or group"));
        };
        match members.interpret(object, node)?.map_err(|fault| members.error(fault))? {
            Node::Group { identity, attributes } => members.read_group(identity, attributes)?,
            Node::Array(_) if request.dims.is_some() => {
                return Err(members.error(invalid!("dims picks from a group, and this is an array")));
            }
            Node::Array(array) => members.read_array(*array)?,
            Node::BrokenLink(fault) => return Err(members.error(fault)),
        }
        Ok(members)
    }

    pub fn error(&self, fault: Fault) -> Error {
        fault.in_object(&self.opened.path, self.object)
    }

    /// The array at the path of a dimension's coordinate, if it holds data.
    pub fn scale(&self, path: &str) -> Result<Option<Array>> {
        if let Some(member) = self.arrays.iter().find(|array| array.path == path) {
            return Ok(Some(member.clone()).filter(|member| !member.is_bare_dimension));
        }
        match self.opened.node(path)? {
            Some(Node::Array(scale)) if !scale.is_bare_dimension => self.with_text(*scale).map(Some),
            _ => Ok(None),
        }
    }

    /// The attributes of the array whose bounds these are, which they share.
    pub fn bounded_by(&self, bounds: &Array) -> Result<Option<&Attributes>> {
        /// The corners of a cell.
        const MOST_VERTICES: u64 = 16;
        let has_vertices = bounds.axes.last().is_some_and(|axis| axis.name.is_some() && axis.len <= MOST_VERTICES);
        if self.request.conventions.raw || !self.is_group && !has_vertices {
            return Ok(None);
        }
        let neighbours = self.neighbours()?;
        let owners = self.owners_of_bounds.get_or_init(|| {
            let named = neighbours.iter().enumerate().flat_map(|(number, array)| {
                ["bounds", "climatology"].map(|name| Some((array.attributes.text(name)?.to_owned(), number)))
            });
            named.flatten().collect()
        });
        Ok(owners.get(&bounds.name).map(|&number| &neighbours[number].attributes))
    }

    /// The object at `path`. NetCDF stores a variable under another name if a mere dimension has its own.
    fn variable_at(&self, path: &str) -> Result<Option<Node>> {
        let node = self.opened.node(path)?;
        let is_dimension = matches!(&node, Some(Node::Array(array)) if array.is_bare_dimension);
        if !is_dimension || self.request.conventions.raw {
            return Ok(node);
        }
        Ok(self.opened.node(&displaced_variable(path))?.or(node))
    }

    fn interpret(&self, path: &str, mut node: Node) -> Result<Result<Node, Fault>> {
        if !self.request.conventions.raw {
            return libraries::interpret(self.opened, path, node);
        }
        if let Node::Array(array) = &mut node
            && let Some(literal) = array.literal_fill.take()
        {
            array.fill = literal;
        }
        Ok(Ok(node))
    }

    fn read_group(&mut self, identity: String, attributes: Attributes) -> Result<()> {
        let listed = match self.request.conventions.raw {
            true => self.opened.children(self.object)?.into_iter().map(|path| (None, path)).collect(),
            false => libraries::members(self.opened, self.object, &attributes)?,
        };
        let mut arrays = Vec::new();
        for (given_name, path) in listed {
            let Some(node) = self.opened.node(&path)? else { continue };
            let name = given_name.clone().unwrap_or_else(|| split(&path).1.to_owned());
            match self.interpret(&path, node)? {
                Ok(Node::Array(array)) if array.is_bare_dimension || array.is_void => {}
                Ok(Node::Array(array)) => arrays.push(Array { name: given_name.unwrap_or(array.name), ..*array }),
                Ok(Node::Group { identity, attributes }) => {
                    self.subgroups.push(Subgroup { name, object: path, identity, attributes })
                }
                Ok(Node::BrokenLink(fault)) | Err(fault) => {
                    self.unreadable.push((name, fault.in_object(&self.opened.path, &path)))
                }
            }
        }
        libraries::order(&attributes, &mut arrays);
        self.neighbours = arrays.clone().into();
        self.arrays = arrays.into_iter().map(|array| self.with_text(array)).collect::<Result<_>>()?;
        (self.is_group, self.identity, self.attributes) = (true, identity, attributes);
        Ok(())
    }

    /// A variable that has the name of one of the array's dimensions, and more dimensions than that, comes along.
    /// So do the array's auxiliary coordinates.
    fn read_array(&mut self, array: Array) -> Result<()> {
        let array = self.with_text(array)?;
        let mut paths: Vec<&String> = array.axes.iter().filter_map(|axis| axis.coordinate.as_ref()).collect();
        paths.dedup();
        let lies_within = |other: &Array| {
            other.axes.len() > 1
                && other.axes.iter().all(|axis| paths.iter().any(|&it| axis.coordinate.as_ref() == Some(it)))
        };
        let mut namesakes = Vec::new();
        for path in paths.iter().filter(|_| paths.len() > 1 && !self.request.conventions.raw) {
            if let Some(Node::Array(other)) = self.variable_at(path)?
                && other.path != array.path
                && lies_within(&other)
            {
                namesakes.push(self.with_text(*other)?);
            }
        }
        let coordinates = self.coordinates_of(&array)?;
        self.arrays = std::iter::once(array).chain(namesakes).collect();
        for coordinate in coordinates {
            if self.arrays.iter().all(|known| known.path != coordinate.path) {
                self.arrays.push(coordinate);
            }
        }
        Ok(())
    }

    /// The arrays that CF's attribute `coordinates` names, if they can be read and lie on the array's dimensions.
    fn coordinates_of(&self, array: &Array) -> Result<Vec<Array>> {
        let names = array.attributes.text("coordinates").filter(|_| !self.request.conventions.raw).unwrap_or_default();
        let is_shared = |axis: &Axis| {
            let is_same = |own: &Axis| (&own.name, &own.coordinate) == (&axis.name, &axis.coordinate);
            axis.name.is_some() && array.axes.iter().any(|own| is_same(own) && (own.len == axis.len || axis.unlimited))
        };
        let is_unnamed = |array: &Array| array.axes.iter().all(|axis| axis.name.is_none());
        let lies_within = |other: &Array| {
            other.axes.iter().all(is_shared) || is_unnamed(array) && is_unnamed(other) && other.shape() == array.shape()
        };
        let mut coordinates = Vec::new();
        for name in names.split_whitespace() {
            let found = unless_unreadable(self.referred_to(split(&array.path).0, name))?;
            coordinates.extend(found.filter(|other| lies_within(other) && other.element.unsupported().is_none()));
        }
        Ok(coordinates)
    }

    /// The array that an attribute in `group` names. As in CF, a bare name is sought there and then in each group above.
    fn referred_to(&self, mut group: &str, reference: &str) -> Result<Option<Array>> {
        loop {
            let step = |path: String, name| match name {
                "" | "." => path,
                ".." => split(&path).0.to_owned(),
                _ => join(&path, name),
            };
            let start = if reference.starts_with('/') { "" } else { group };
            match self.variable_at(&reference.split('/').fold(start.to_owned(), step))? {
                Some(Node::Array(array)) if !array.is_bare_dimension && !array.is_void => {
                    return self.with_text(*array).map(Some);
                }
                _ if group.is_empty() || reference.contains('/') => return Ok(None),
                _ => group = split(group).0,
            }
        }
    }

    fn with_text(&self, mut array: Array) -> Result<Array> {
        let is_latin_1 = self.request.is_latin_1 || array.attributes.text("_Encoding").is_some_and(names_latin_1);
        let in_encoding = |element: Element| if is_latin_1 { element.in_latin_1() } else { element };
        if is_characters(&array) && !self.request.conventions.raw && !self.has_cells_along_last_axis(&array)? {
            return as_strings(array.clone(), in_encoding).map_err(|fault| array.error(fault));
        }
        array.element = in_encoding(array.element);
        Ok(array)
    }

    fn has_cells_along_last_axis(&self, array: &Array) -> Result<bool> {
        let Some(last) = array.axes.last().and_then(|axis| axis.coordinate.as_ref()) else { return Ok(true) };
        let neighbours = self.neighbours()?;
        let is_used = self.dimensions_of_cells.get_or_init(|| dimensions_of_cells(neighbours.iter())).contains(last);
        Ok(is_used || matches!(self.opened.node(last)?, Some(Node::Array(scale)) if !scale.is_bare_dimension))
    }

    fn neighbours(&self) -> Result<&[Array]> {
        if let Some(neighbours) = self.neighbours.get() {
            return Ok(neighbours);
        }
        let mut neighbours = Vec::new();
        for path in unless_unreadable(self.opened.children(split(self.object).0))? {
            if let Some(Node::Array(array)) = unless_unreadable(self.opened.node(&path))? {
                neighbours.extend((!array.is_bare_dimension).then_some(*array));
            }
        }
        Ok(self.neighbours.get_or_init(|| neighbours))
    }
}

/// A neighbour that cannot be read spoils no other array, but a failing disk must not change an answer.
fn unless_unreadable<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|error| if error.kind() == FailureKind::Io { Err(error) } else { Ok(T::default()) })
}
