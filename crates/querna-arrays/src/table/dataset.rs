//! The dimensions and columns of all the files of a table, united by name.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use arrow::datatypes::Fields;
use querna_expr::Type;
use querna_source::fileset::unite;

use super::dimensions::has_names;
use super::layout::{Layout, Role};
use crate::error::{Error, Fault, Result, invalid, quoted_list};
use crate::grid::Content;
use crate::model::Attributes;
use crate::variable::Variable;

/// Dimensions and columns are numbered alike in all files.
pub(super) struct Dataset {
    /// At least one.
    pub files: Vec<File>,
    /// Their names.
    pub dimensions: Vec<String>,
    pub columns: Vec<Column>,
    /// The dimensions of the main table, in order.
    pub main: Vec<usize>,
    /// Why only a query that names its arrays can read it.
    pub no_main_table: Option<Error>,
    /// The paths of the subgroups and their members that are in no struct.
    pub left_out: BTreeSet<String>,
}

/// A file, or one of its groups that a pattern has matched.
#[derive(Clone)]
pub(super) struct File {
    pub path: PathBuf,
    /// The length of each dimension that it has.
    pub lens: HashMap<usize, u64>,
    pub columns: HashMap<usize, Content>,
    pub attributes: Attributes,
}

#[derive(Clone)]
pub(super) struct Column {
    /// As the files have it. Others may have the same, or differ only in case.
    pub name: String,
    pub role: Role,
    pub dimensions: Vec<usize>,
    /// One that holds the values of every file.
    pub data_type: Type,
    /// Whether it is a data variable: an array that is no coordinate, bounds or mesh topology.
    pub is_data: bool,
    /// For a subgroup or one of its arrays, the names that lead to it.
    pub path: Vec<String>,
    /// Whether it is one of those, or a dimension that only those have.
    pub is_nested: bool,
    /// For a subgroup, the column of each field of its struct.
    pub fields: Vec<usize>,
    /// Why no table can have it.
    pub fault: Option<Error>,
    /// The first file that has it.
    origin: usize,
}

impl File {
    pub fn has_all(&self, dimensions: &[usize]) -> bool {
        dimensions.iter().all(|dimension| self.lens.contains_key(dimension))
    }
}

impl Column {
    pub fn of_group(path: Vec<String>, dimensions: Vec<usize>, data_type: Type, fields: Vec<usize>) -> Self {
        let (name, role) = (path.join("."), Role::Array);
        Self {
            name,
            role,
            dimensions,
            data_type,
            is_data: false,
            path,
            is_nested: true,
            fields,
            fault: None,
            origin: 0,
        }
    }

    /// Whether it is a field of a struct, which `*` does not show beside that.
    pub fn is_field(&self) -> bool {
        self.path.len() > 1
    }

    pub fn lies_on(&self, dimensions: &[usize]) -> bool {
        is_subset(&self.dimensions, dimensions)
    }
}

pub(super) fn is_subset(some: &[usize], all: &[usize]) -> bool {
    some.iter().all(|item| all.contains(item))
}

impl Dataset {
    /// `layouts` is not empty.
    pub fn unite(layouts: Vec<Layout>) -> Self {
        let no_main_table = layouts.iter().find_map(|layout| layout.no_main_table.clone());
        let (files, dimensions, columns, main) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut dataset = Self { files, dimensions, columns, main, no_main_table, left_out: BTreeSet::new() };
        let mut numbers = Numbers::default();
        layouts.into_iter().for_each(|layout| dataset.add(layout, &mut numbers));
        for (number, content) in dataset.files.iter_mut().flat_map(|file| &mut file.columns) {
            if let Some(variable) = content.variable_mut() {
                variable.data_type = dataset.columns[*number].data_type.clone();
            }
        }
        dataset.main = dataset.largest().map(|column| column.dimensions.clone()).unwrap_or_default();
        dataset
    }

    fn add(&mut self, layout: Layout, numbers: &mut Numbers) {
        let (path, attributes) = (layout.path, layout.attributes);
        let mut file = File { path, attributes, lens: HashMap::new(), columns: HashMap::new() };
        let mut own_dimensions = Vec::new();
        for (name, len) in layout.dimensions {
            let number = *numbers.dimensions.entry(name.clone()).or_insert(self.dimensions.len());
            self.dimensions.extend((number == self.dimensions.len()).then_some(name));
            file.lens.insert(number, len);
            own_dimensions.push(number);
        }
        for mut own in layout.columns {
            own.content.dimensions_mut().iter_mut().for_each(|dimension| *dimension = own_dimensions[*dimension]);
            let namesakes = numbers.columns.entry((own.name.clone(), own.role)).or_default();
            let number = namesakes.iter().copied().find(|number| !file.columns.contains_key(number));
            let number = number.unwrap_or(self.columns.len());
            if number == self.columns.len() {
                namesakes.push(number);
                self.columns.push(Column {
                    is_data: true,
                    is_nested: true,
                    path: own.path,
                    fields: Vec::new(),
                    name: own.name,
                    role: own.role,
                    dimensions: own.content.dimensions().to_vec(),
                    data_type: own.content.data_type(),
                    fault: None,
                    origin: self.files.len(),
                });
            } else if let Err(fault) = self.widen(number, &file.path, &own.content) {
                own.fault.get_or_insert(fault.in_file(&file.path));
            }
            let column = &mut self.columns[number];
            column.is_data &= own.is_data;
            column.is_nested &= own.is_nested;
            column.fault = column.fault.take().or(own.fault);
            file.columns.insert(number, own.content);
        }
        self.files.push(file);
        self.left_out.extend(layout.left_out);
    }

    /// Makes a column hold the content of one more file.
    fn widen(&mut self, number: usize, path: &Path, content: &Content) -> Result<(), Fault> {
        let Column { name, dimensions, data_type, origin, .. } = &self.columns[number];
        let first = &self.files[*origin];
        let (own_type, first_path) = (content.data_type(), first.path.display());
        if content.variable().is_some() != first.columns[&number].variable().is_some() {
            return Err(invalid!("the dimension '{name}' has a coordinate in only one of this file and {first_path}"));
        }
        if let [Some(own), Some(other)] =
            [content, &first.columns[&number]].map(|it| it.variable()?.unread_time_units())
            && own != other
        {
            return Err(invalid!(
                "its '{name}' counts '{own}', and that of {first_path} '{other}', which are not times that can be \
                 compared; raw => true gives the numbers"
            ));
        }
        let dimensions = match content.dimensions() {
            own if is_subset(own, dimensions) => dimensions.clone(),
            own if is_subset(dimensions, own) => own.to_vec(),
            own => {
                let (own, others) = (self.named(own), self.named(dimensions));
                return Err(invalid!("its array '{name}' lies on {own}, but in {first_path} on {others}"));
            }
        };
        let data_type = if own_type == *data_type {
            own_type
        } else {
            let fields = [data_type, &own_type].map(|data_type| Fields::from(vec![data_type.field(name)]));
            Type::of(&unite([first.path.as_path(), path].into_iter().zip(&fields))?[0])
        };
        (self.columns[number].dimensions, self.columns[number].data_type) = (dimensions, data_type);
        Ok(())
    }

    /// The data variable with the most cells in a file, and the first of equals. Any other array will do if there is none.
    /// Those of subgroups count only in a group that has no arrays of its own.
    fn largest(&self) -> Option<&Column> {
        let mut cells = vec![0u64; self.columns.len()];
        let mut names_axes = vec![false; self.columns.len()];
        for file in &self.files {
            for (&number, content) in &file.columns {
                // An unlimited dimension with no records yet must not hand the table to a mask.
                let sides = content.dimensions().iter().map(|dimension| file.lens[dimension].max(1));
                cells[number] = cells[number].max(sides.fold(1, u64::saturating_mul));
                names_axes[number] |= content.variable().is_some_and(|variable| has_names(&variable.array));
            }
        }
        let rank = |&(number, column): &(usize, &Column)| {
            let axes = column.dimensions.len();
            (axes > 0, column.is_data, names_axes[number], cells[number], axes, Reverse(number))
        };
        let has_own = self.columns.iter().any(|column| !column.is_nested && column.role <= Role::Array);
        let candidates = || self.columns.iter().enumerate().filter(|(_, column)| !(has_own && column.is_nested));
        let (_, largest) = candidates().max_by_key(rank)?;
        // Data that is cut into many files may have fewer cells in each than a mask on some of its dimensions.
        let is_wider = |(_, column): &(usize, &Column)| {
            column.is_data && column.dimensions.len() > largest.dimensions.len() && largest.lies_on(&column.dimensions)
        };
        Some(candidates().filter(is_wider).max_by_key(rank).map_or(largest, |(_, column)| column))
    }

    /// The dimensions that the option `dims` names.
    pub fn resolve(&self, asked: &[String]) -> Result<Vec<usize>, Fault> {
        let known = &self.dimensions;
        let find = |name: &String| {
            let exact = known.iter().position(|known| known == name);
            let found = exact.or_else(|| known.iter().position(|known| known.eq_ignore_ascii_case(name)));
            found.ok_or_else(|| invalid!("it has no dimension '{name}', only {}", quoted_list(known)))
        };
        let dimensions = asked.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        if (1..dimensions.len()).any(|at| dimensions[..at].contains(&dimensions[at])) {
            return Err(invalid!("dims names a dimension twice"));
        }
        if !self.files.iter().any(|file| file.has_all(&dimensions)) {
            return Err(invalid!("no file has all of the dimensions {}", self.named(&dimensions)));
        }
        Ok(dimensions)
    }

    /// The columns, with the arrays of each subgroup in its place.
    pub fn arrays_of(&self, columns: &[usize]) -> Vec<usize> {
        let arrays = |&column: &usize| match &self.columns[column].fields[..] {
            [] => vec![column],
            fields => self.arrays_of(fields),
        };
        columns.iter().flat_map(arrays).collect()
    }

    /// The dataset of just some of the files.
    pub fn of_files(&self, files: &[usize]) -> Self {
        Self {
            files: files.iter().map(|&file| self.files[file].clone()).collect(),
            dimensions: self.dimensions.clone(),
            columns: self.columns.clone(),
            main: self.main.clone(),
            no_main_table: None,
            left_out: BTreeSet::new(),
        }
    }

    /// The dimensions that these columns span, in the order of an array that has them all.
    pub fn span(&self, columns: &[usize]) -> Result<Vec<usize>, Fault> {
        let columns = self.arrays_of(columns);
        let named = || columns.iter().map(|&column| &self.columns[column]);
        let mut spanned: Vec<usize> = named().flat_map(|column| column.dimensions.iter().copied()).collect();
        spanned.sort_unstable();
        spanned.dedup();
        // A named array comes first, so that a scan follows its chunks.
        let arrays = self.columns.iter().filter(|column| column.fields.is_empty());
        let Some(holder) = named().chain(arrays).find(|column| is_subset(&spanned, &column.dimensions)) else {
            let placed = named().filter(|column| column.role == Role::Array && !column.dimensions.is_empty());
            let placed = placed.map(|column| format!("; '{}' lies on {}", column.name, self.named(&column.dimensions)));
            let (spanned, placed) = (self.named(&spanned), placed.collect::<String>());
            return Err(invalid!("no one array has all of the dimensions {spanned} that the query names{placed}"));
        };
        Ok(holder.dimensions.iter().copied().filter(|dimension| spanned.contains(dimension)).collect())
    }

    /// Whether a column is data on every dimension of the main table. Files that share cells never repeat such a
    /// column as they do a mask: they are members of an ensemble, or they overlap.
    pub fn is_primary(&self, column: usize) -> bool {
        self.columns[column].is_data && is_subset(&self.main, &self.columns[column].dimensions)
    }

    /// The number of the column with a dimension's coordinate or indices.
    pub fn labels_of(&self, file: &File, dimension: usize) -> Option<usize> {
        let is_it = |column: &Column| column.role == Role::Dimension && column.dimensions == [dimension];
        (0..self.columns.len()).find(|number| is_it(&self.columns[*number]) && file.columns.contains_key(number))
    }

    /// The column of times that places the steps of a grid whose first dimension has no coordinate, as WRF's `XTIME`
    /// does. Times along a list of observations or profiles place nothing, since two of those may be of one moment.
    pub fn clock_of(&self, dimension: usize) -> Option<usize> {
        if self.main.len() < 3 || self.main[0] != dimension {
            return None;
        }
        let is_placed =
            |file: &File| self.labels_of(file, dimension).and_then(|it| file.columns[&it].variable()).is_some();
        let is_time = |column: &Column| column.data_type.has_date() && !column.is_data && column.fault.is_none();
        if self.columns.iter().any(|column| column.role == Role::Dimension && is_time(column)) {
            return None;
        }
        let files = || self.files.iter().filter(|file| file.has_all(&[dimension]));
        let is_clock = |number: &usize| {
            let is_along_it = |file: &File| file.columns.get(number).is_some_and(|it| it.dimensions() == [dimension]);
            is_time(&self.columns[*number]) && files().all(is_along_it)
        };
        (0..self.columns.len()).find(is_clock).filter(|_| !files().any(is_placed))
    }

    /// Whether a dimension has no one length: files differ in it, or it is unlimited.
    pub fn is_open_ended(&self, dimension: usize) -> bool {
        let is_unlimited = |variable: &Variable| {
            variable.dimensions.iter().zip(&variable.array.axes).any(|(&own, axis)| own == dimension && axis.unlimited)
        };
        let first = &self.files[0];
        self.files.iter().any(|file| file.lens.get(&dimension) != first.lens.get(&dimension))
            || first.columns.values().filter_map(Content::variable).any(|it| it.array.is_netcdf && is_unlimited(it))
    }

    /// Dimensions as the option `dims` takes them.
    pub fn named(&self, dimensions: &[usize]) -> String {
        quoted_list(&dimensions.iter().map(|&dimension| &self.dimensions[dimension]).collect::<Vec<_>>())
    }
}

/// Finds dimensions and columns by name. The members of two compounds may give one file two columns of one name.
#[derive(Default)]
struct Numbers {
    dimensions: HashMap<String, usize>,
    columns: HashMap<(String, Role), Vec<usize>>,
}
