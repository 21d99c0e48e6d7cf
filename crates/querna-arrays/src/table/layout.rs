//! Decides which dimensions and arrays make the table of an array or a group.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array as _, AsArray, StringViewArray};

use super::Request;
use super::grid::{Content, Dimension, Grid, GridColumn, Variable};
use crate::catalog::{public_path, walk};
use crate::cf::Decoding;
use crate::element::{Element, Padding};
use crate::error::{Error, Result, invalid};
use crate::format::{Format, Opened};
use crate::hdf5::displaced_variable;
use crate::model::{Array, Axis, Node};

pub(super) fn grid(opened: &Opened, object: &str, request: &Request) -> Result<Grid> {
    let layout = Layout { opened, object, request };
    let mut node = opened.node(object)?;
    let is_dimension = matches!(&node, Some(Node::Array(array)) if array.is_bare_dimension);
    if is_dimension && !request.conventions.raw {
        node = opened.node(&displaced_variable(object))?.or(node);
    }
    match node {
        Some(Node::Array(_)) if request.dims.is_some() => {
            Err(layout.error("dims picks from a group, and this is an array"))
        }
        Some(Node::Array(array)) => layout.of_array(layout.with_strings(*array)?),
        Some(Node::Group { .. }) => layout.of_group(),
        Some(Node::BrokenLink(fault)) => Err(fault.in_object(&opened.path, object)),
        None => Err(layout.listing("", "there is no such array or group")),
    }
}

struct Layout<'a> {
    opened: &'a Opened,
    object: &'a str,
    request: &'a Request<'a>,
}

/// An array, with the table's dimension for each of its axes.
type Placed = (Array, Vec<usize>);

impl Layout<'_> {
    fn of_array(&self, array: Array) -> Result<Grid> {
        let names = (0..array.axes.len()).map(|axis| array.axis_name(axis)).collect();
        let dimensions = (0..array.axes.len()).collect();
        self.assemble(names, vec![(array, dimensions)])
    }

    fn of_group(&self) -> Result<Grid> {
        let mut arrays = Vec::new();
        for path in self.opened.children(self.object)? {
            match self.opened.node(&path)? {
                Some(Node::Array(array)) if !array.is_bare_dimension && !array.is_void => {
                    arrays.push(self.with_strings(*array)?)
                }
                _ => {}
            }
        }
        let has_names = |array: &Array| array.axes.iter().any(|axis| axis.name.is_some());
        let names_of = |array: &Array| (0..array.axes.len()).map(|axis| array.axis_name(axis)).collect::<Vec<_>>();
        if arrays.iter().any(has_names) {
            arrays.retain(|array| (array.axes.is_empty() || has_names(array)) && are_distinct(&names_of(array)));
        } else if arrays.iter().any(|array| array.shape() != arrays[0].shape()) {
            return Err(self.listing(self.object, "its arrays differ in shape and name no dimensions"));
        }
        let cells = |array: &Array| array.axes.iter().fold(1u64, |cells, axis| cells.saturating_mul(axis.len));
        // Reversed, so that the first of equals wins.
        let Some(largest) = arrays.iter().rev().max_by_key(|array| (array.axes.len(), cells(array))) else {
            return Err(self.listing(self.object, "it holds no arrays that make a table"));
        };
        let names = match &self.request.dims {
            None => names_of(largest),
            Some(asked) => self.resolve(asked, arrays.iter().flat_map(names_of).collect())?,
        };
        // Even a dimension that no array of the table has gets its length and coordinate from those that do.
        let unplaced = arrays.clone();
        let place = |array: Array| {
            let dimensions = names_of(&array).into_iter().map(|name| names.iter().position(|known| *known == name));
            Some((array, dimensions.collect::<Option<_>>()?))
        };
        let placed: Vec<Placed> = arrays.into_iter().filter_map(place).collect();
        if let Some(lone) = (0..names.len()).find(|dimension| !placed.iter().any(|(_, used)| used.contains(dimension)))
        {
            let user = unplaced.iter().map(names_of).find(|others| others.contains(&names[lone])).unwrap_or_default();
            return Err(self.error(&format!(
                "no array lies on only the dimensions {names:?}; try dims => {}",
                quoted_list(&user)
            )));
        }
        self.assemble(names, placed)
    }

    /// The file's spelling of the dimensions that the user asked for.
    fn resolve(&self, asked: &[String], mut known: Vec<String>) -> Result<Vec<String>> {
        known.sort_unstable();
        known.dedup();
        let find = |name: &String| {
            let found = known
                .iter()
                .find(|known| *known == name)
                .or(known.iter().find(|known| known.eq_ignore_ascii_case(name)));
            found
                .cloned()
                .ok_or_else(|| self.error(&format!("it has no dimension '{name}', only {}", quoted_list(&known))))
        };
        let names = asked.iter().map(find).collect::<Result<Vec<_>>>()?;
        if are_distinct(&names) { Ok(names) } else { Err(self.error("dims names a dimension twice")) }
    }

    fn assemble(&self, names: Vec<String>, arrays: Vec<Placed>) -> Result<Grid> {
        let raw = self.request.conventions.raw;
        let (mut dimensions, mut coordinates) = (Vec::new(), Vec::new());
        for (number, name) in names.into_iter().enumerate() {
            let (len, coordinate) = self.measure(&name, number, &arrays)?;
            dimensions.push(Dimension::new(name, len));
            coordinates.push(coordinate);
        }

        let mut values = Vec::new();
        let is_alone = arrays.len() == 1;
        let is_void = arrays.iter().any(|(array, _)| array.is_void);
        for (array, placed) in arrays {
            let is_coordinate = coordinates.iter().flatten().any(|coordinate| coordinate.path == array.path);
            // A raw table shows a coordinate only if it was asked for alone.
            let is_hidden = raw && !is_alone && matches!(placed[..], [at] if dimensions[at].name == array.name);
            if !is_coordinate && !is_hidden {
                values.extend(self.variables(array, placed, &coordinates)?);
            }
        }
        let mut columns = Vec::new();
        for (number, (dimension, coordinate)) in dimensions.iter_mut().zip(coordinates).enumerate() {
            let coordinate = coordinate.map(|array| self.variables(array, vec![number], &[])).transpose()?;
            let content = match coordinate.and_then(|mut variables| variables.pop()) {
                Some(column) if dimension.len > Dimension::MAX_HELD => column.content,
                Some(GridColumn { content: Content::Variable(variable), .. }) => {
                    dimension.coordinate = Some(*variable);
                    Content::Dimension(number)
                }
                _ => Content::Dimension(number),
            };
            // A raw coordinate array keeps its name, so its index needs another.
            let is_taken =
                raw && values.iter().any(|value: &GridColumn| value.name.eq_ignore_ascii_case(&dimension.name));
            columns.push(GridColumn {
                name: if is_taken { format!("dim_{number}") } else { dimension.name.clone() },
                content,
            });
        }
        columns.extend(values);
        Ok(Grid { path: self.opened.path.clone(), dimensions, columns, is_void })
    }

    /// A dimension's length, and its coordinate array if it has one.
    fn measure(&self, name: &str, dimension: usize, arrays: &[Placed]) -> Result<(u64, Option<Array>)> {
        let axes = arrays.iter().flat_map(|(array, placed)| array.axes.iter().zip(placed));
        let axes: Vec<_> = axes.filter(|(_, placed)| **placed == dimension).map(|(axis, _)| axis).collect();
        let mut len = axes.iter().map(|axis| axis.len).max().unwrap_or(0);
        // NetCDF lets a variable end before its unlimited dimension does.
        let may_be_short = |axis: &Axis| axis.unlimited && axis.coordinate.is_some();
        if axes.iter().any(|axis| axis.len != len && !may_be_short(axis)) {
            return Err(
                self.listing(self.object, &format!("its arrays differ in the length of the dimension '{name}'"))
            );
        }
        let is_netcdf = arrays.iter().any(|(array, _)| array.is_netcdf) && !self.request.conventions.raw;
        if let Some(path) =
            axes.iter().find_map(|axis| axis.coordinate.as_deref().filter(|_| axis.unlimited && is_netcdf))
        {
            len = len.max(self.opened.longest_along(path)?);
        }
        let path = axes.iter().find_map(|axis| axis.coordinate.as_deref()).filter(|_| !self.request.conventions.raw);
        let Some(Node::Array(scale)) = path.map(|path| self.opened.node(path)).transpose()?.flatten() else {
            return Ok((len, None));
        };
        let scale = self.with_strings(*scale)?;
        let [axis] = &scale.axes[..] else { return Ok((len, None)) };
        if axes.iter().all(|axis| may_be_short(axis)) && axis.unlimited {
            len = len.max(axis.len);
        }
        let is_coordinate = !scale.is_bare_dimension
            && (axis.len == len || axis.len < len && may_be_short(axis))
            && axis.name.as_ref().is_none_or(|own| own == name)
            && !scale.element.data_type().is_nested();
        Ok((len, is_coordinate.then_some(scale)))
    }

    /// An array's column, or one for each member of a compound.
    fn variables(
        &self,
        array: Array,
        dimensions: Vec<usize>,
        coordinates: &[Option<Array>],
    ) -> Result<Vec<GridColumn>> {
        let (array, conventions) = (Arc::new(array), self.request.conventions);
        let column = |name: &str, member, decoding: Decoding| {
            let (array, dimensions, data_type) = (array.clone(), dimensions.clone(), decoding.data_type.clone());
            GridColumn {
                name: name.to_owned(),
                content: Content::Variable(Box::new(Variable { array, dimensions, member, decoding, data_type })),
            }
        };
        if let Element::Compound { members, .. } = &array.element {
            let members = members.iter().enumerate();
            return Ok(members
                .map(|(at, it)| column(&it.name, Some(at), Decoding::of_element(&it.element, conventions)))
                .collect());
        }
        let attributes = coordinates.iter().flatten().map(|coordinate| &coordinate.attributes);
        let bounded = attributes.into_iter().find(|attributes| attributes.text("bounds") == Some(&array.name));
        let decoding = Decoding::of_array(&array, bounded, conventions)
            .unwrap_or_else(|fault| Decoding::failed(&array.element, conventions, fault));
        Ok(vec![column(&array.name, None, decoding)])
    }

    /// NetCDF stores strings as characters along a last dimension that has no coordinate.
    fn with_strings(&self, mut array: Array) -> Result<Array> {
        let (Element::Text { size: 1, .. }, Some(last)) = (&array.element, array.axes.last()) else { return Ok(array) };
        let applies = self.opened.format == Format::Hdf5 && !self.request.conventions.raw;
        let Some(scale) = last.coordinate.as_deref().filter(|_| applies) else { return Ok(array) };
        let has_coordinate = matches!(self.opened.node(scale)?, Some(Node::Array(scale)) if !scale.is_bare_dimension);
        let is_whole = last.len > 0 && last.chunk_len == last.len && last.stride == 1;
        if has_coordinate || !is_whole || array.fill.is_null(0) {
            return Ok(array);
        }
        let size = last.len as usize;
        array.element = Element::Text { size, padding: Padding::Zeros };
        array.fill = Arc::new(StringViewArray::from(vec![array.fill.as_string_view().value(0).repeat(size)]));
        array.axes.pop();
        array.axes.iter_mut().for_each(|axis| axis.stride /= size);
        Ok(array)
    }

    fn error(&self, cause: &str) -> Error {
        invalid!("{cause}").in_object(&self.opened.path, self.object)
    }

    /// An error that shows the call which reads each array under `group`.
    fn listing(&self, group: &str, cause: &str) -> Error {
        const MOST_SHOWN: usize = 20;
        let nodes = match walk(self.opened, group, MOST_SHOWN + 1) {
            Ok(nodes) => nodes,
            Err(error) => return error,
        };
        let file = quoted(&self.opened.path.display().to_string());
        let call = |array: &Array| {
            let (format, path) = (self.opened.format.name(), quoted(&public_path(array)));
            format!("\n  read_{format}({file}, {path})  -- {} {:?}", array.element, array.shape())
        };
        let arrays =
            nodes.iter().filter_map(|(_, node)| if let Node::Array(array) = node { Some(call(array)) } else { None });
        self.error(&match &arrays.collect::<Vec<_>>()[..] {
            [] if self.opened.format == Format::Zarr && group.is_empty() => "no Zarr arrays were found here".to_owned(),
            [] => cause.to_owned(),
            calls if calls.len() <= MOST_SHOWN => format!("{cause}. Read an array by name:{}", calls.concat()),
            calls => format!(
                "{cause}. Read an array by name; arrays({file}) lists them all:{}",
                calls[..MOST_SHOWN].concat()
            ),
        })
    }
}

fn are_distinct(names: &[String]) -> bool {
    names.iter().collect::<HashSet<_>>().len() == names.len()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(crate) fn quoted_list(names: &[impl AsRef<str>]) -> String {
    format!("[{}]", names.iter().map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", "))
}
