//! Makes the grids of a table from the files of its dataset.
//!
//! A tile is one segment along each dimension, so a file has all of its cells or none. Files with different arrays on
//! a tile are merged into one grid. Files with the same array on it give a grid each, which are its layers: the members
//! of an ensemble if every tile has as many, and otherwise an overlap. An array that they merely repeat is held once.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use arrow::array::ArrayRef;
use querna_expr::Scalar;

use super::align::Alignment;
use super::compare::are_equal;
use super::dataset::Dataset;
use super::layout::Role;
use crate::error::{Error, Result, too_large};
use crate::grid::{Content, Grid, Labels};
use crate::model::for_each_position;
use crate::variable::Variable;

/// Files whose coordinates interleave along several dimensions would give a grid for nearly every cell.
const MAX_TILES: usize = 1 << 20;

/// The rows and columns of one table.
pub(super) struct Combination<'a> {
    pub dataset: &'a Dataset,
    pub dimensions: &'a [usize],
    pub columns: &'a [usize],
}

struct Tile {
    segments: Vec<usize>,
    /// Those that have its cells along each of its dimensions that they have at all. The first has them all.
    files: Vec<usize>,
}

/// One grid for each file, as it is.
pub(super) fn stacked(table: &Combination) -> Vec<Grid> {
    let has_rows = |&file: &usize| {
        let own = &table.dataset.files[file];
        own.has_all(table.dimensions) || table.arrays().any(|column| own.columns.contains_key(&column))
    };
    (0..table.dataset.files.len()).filter(has_rows).map(|file| table.whole_file(file)).collect()
}

/// Merges the files of each of the `parts`, which share no cells with each other.
pub(super) fn merged_within(table: &Combination, parts: &[Vec<usize>]) -> Result<Vec<Grid>> {
    if parts.len() == 1 {
        return merged(table);
    }
    let mut grids = Vec::new();
    for part in parts.iter().filter(|part| part.iter().any(|&file| table.dataset.files[file].has_all(table.dimensions)))
    {
        grids.extend(match part[..] {
            [file] => vec![table.whole_file(file)],
            _ => merged(&Combination { dataset: &table.dataset.of_files(part), ..*table })?,
        });
    }
    Ok(grids)
}

fn merged(table: &Combination) -> Result<Vec<Grid>> {
    let files = &table.dataset.files;
    if files.len() == 1 {
        return Ok(vec![table.whole_file(0)]);
    }
    // The coordinates of other dimensions need not be read if the first, as is usual, keeps all files apart.
    let has_indices = table.columns.iter().any(|&column| table.counts_through_files(column));
    let mut alignments = Vec::new();
    for &dimension in table.dimensions {
        let alignment = Alignment::of(table.dataset, dimension)?;
        if alignment.separates_all_files() && !has_indices {
            let with_rows = (0..files.len()).filter(|&file| files[file].has_all(table.dimensions));
            return Ok(with_rows.map(|file| table.whole_file(file)).collect());
        }
        alignments.push(alignment);
    }
    if table.runs_along_list(&alignments)? {
        return Ok(stacked(table));
    }
    Merger { table, alignments }.grids()
}

impl Combination<'_> {
    fn arrays(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().copied().filter(|&column| self.dataset.columns[column].role == Role::Array)
    }

    /// Whether a column holds indices, along a dimension on which the files can be put in order.
    fn counts_through_files(&self, column: usize) -> bool {
        let column = &self.dataset.columns[column];
        column.role == Role::Index
            || column.role == Role::Dimension && self.dataset.clock_of(column.dimensions[0]).is_some()
    }

    /// Whether the files are parts of a list that the table runs along, so that values which agree are still other
    /// cells. They are if they hold the same data, and only an open-ended dimension with no coordinate can part them.
    fn runs_along_list(&self, alignments: &[Alignment]) -> Result<bool> {
        let dataset = self.dataset;
        let is_list = |(&dimension, alignment): (&usize, &Alignment)| {
            !alignment.has_coordinate && dataset.main.contains(&dimension) && dataset.is_open_ended(dimension)
        };
        let is_in_all = |column: usize| dataset.files.iter().all(|file| file.columns.contains_key(&column));
        if !self.dimensions.iter().zip(alignments).any(is_list)
            || !dataset.files.iter().all(|file| file.has_all(self.dimensions))
            || !(0..dataset.columns.len()).any(|column| dataset.is_primary(column) && is_in_all(column))
        {
            return Ok(false);
        }
        for &dimension in &dataset.main {
            let alignment = Alignment::of(dataset, dimension)?;
            if alignment.has_coordinate && !alignment.is_shared() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A file's content for a column, on the table's dimensions. It is NULL if the file lacks it.
    fn content(&self, file: Option<usize>, column: usize) -> Content {
        let Some(mut content) = file.and_then(|file| self.dataset.files[file].columns.get(&column)).cloned() else {
            return Content::Constant(Scalar::null(&self.dataset.columns[column].data_type));
        };
        for dimension in content.dimensions_mut() {
            *dimension = self.dimensions.iter().take_while(|&own| own != dimension).count();
        }
        content
    }

    fn whole_file(&self, file: usize) -> Grid {
        let own = &self.dataset.files[file];
        let shape: Vec<u64> = self.dimensions.iter().map(|dimension| *own.lens.get(dimension).unwrap_or(&1)).collect();
        let columns: Vec<_> = self.columns.iter().map(|&column| self.content(Some(file), column)).collect();
        Grid {
            path: own.path.clone(),
            windows: shape.iter().map(|&len| 0..len).collect(),
            is_void: columns.iter().filter_map(Content::variable).any(|variable| variable.array.is_void),
            shape,
            columns,
        }
    }
}

struct Merger<'a> {
    table: &'a Combination<'a>,
    /// One for each of the table's dimensions.
    alignments: Vec<Alignment>,
}

impl Merger<'_> {
    fn grids(&self) -> Result<Vec<Grid>> {
        let (tiles, columns) = (self.tiles()?, self.leading_columns());
        let are_masks = self.has_only_masks(&columns, &tiles)?;
        let lead = |column| Ok((column, are_masks || self.is_held_once(column, &tiles)?));
        let leads = columns.into_iter().map(lead).collect::<Result<Vec<_>>>()?;
        let layers = tiles.iter().map(|tile| self.layers(tile, &leads)).collect::<Result<Vec<_>>>()?;
        self.check_even(&tiles, &layers)?;

        let joint_indices = self.joint_indices();
        let mut grids = Vec::new();
        for (tile, layers) in tiles.iter().zip(&layers) {
            for &layer in if layers.is_empty() { &tile.files[..1] } else { layers } {
                let (mut grid, base) = self.grid(tile, layer, layers)?;
                for (position, at, indices) in &joint_indices {
                    let labels = indices[base].clone().map(Labels::listed);
                    labels.into_iter().for_each(|labels| grid.columns[*position] = Content::Dimension(*at, labels));
                }
                grids.push(grid);
            }
        }
        Ok(grids)
    }

    /// For each column of indices that differ from the files' own: its position, its dimension, and each file's.
    fn joint_indices(&self) -> Vec<(usize, usize, Vec<Option<ArrayRef>>)> {
        let columns = self.table.columns.iter().copied().enumerate();
        let joint =
            columns.filter(|&(_, column)| self.table.counts_through_files(column)).filter_map(|(position, column)| {
                let column = &self.table.dataset.columns[column];
                let at = self.table.dimensions.iter().position(|dimension| column.dimensions == [*dimension])?;
                Some((position, at, self.alignments[at].joint_indices()?))
            });
        joint.collect()
    }

    /// In the order of the files.
    fn tiles(&self) -> Result<Vec<Tile>> {
        let (mut tiles, mut numbers, mut partial) = (Vec::<Tile>::new(), HashMap::new(), Vec::new());
        for (file, own) in self.table.dataset.files.iter().enumerate() {
            let Some(sides) = self.alignments.iter().map(|it| it.segments(file)).collect::<Option<Vec<_>>>() else {
                partial.push(file);
                continue;
            };
            if sides.iter().map(|side| side.len()).fold(1, usize::saturating_mul).max(tiles.len()) > MAX_TILES {
                let fault =
                    too_large!("its cells interleave too finely with the other files'; filename => true stacks them");
                return Err(fault.in_file(&own.path));
            }
            for_each_position(&sides.iter().map(|side| 0..side.len() as u64).collect::<Vec<_>>(), |position| {
                let segments: Vec<usize> = sides.iter().zip(position).map(|(side, &at)| side[at as usize].0).collect();
                let number = *numbers.entry(segments.clone()).or_insert(tiles.len());
                tiles.extend((number == tiles.len()).then(|| Tile { segments, files: Vec::new() }));
                tiles[number].files.push(file);
            });
        }
        tiles.retain(|tile| self.sides(tile).all(|(alignment, segment)| alignment.lens[segment] > 0));
        // A file that lacks a dimension, as one of terrain lacks time, serves every tile along it.
        partial.retain(|&file| self.table.arrays().any(|column| self.has(file, column)));
        for tile in &mut tiles {
            let covers = |&file: &usize| {
                self.sides(tile).all(|(it, segment)| it.segments(file).is_none() || it.start(file, segment).is_some())
            };
            let covering: Vec<usize> = partial.iter().copied().filter(covers).collect();
            tile.files.extend(covering);
        }
        Ok(tiles)
    }

    fn sides(&self, tile: &Tile) -> impl Iterator<Item = (&Alignment, usize)> {
        self.alignments.iter().zip(tile.segments.iter().copied())
    }

    fn has(&self, file: usize, column: usize) -> bool {
        self.table.dataset.files[file].columns.contains_key(&column)
    }

    fn holders(&self, tile: &Tile, column: usize) -> Vec<usize> {
        tile.files.iter().copied().filter(|&file| self.has(file, column)).collect()
    }

    /// The columns that decide how many layers there are. Others go with those of their file.
    fn leading_columns(&self) -> Vec<usize> {
        let (dataset, named) = (self.table.dataset, self.table.arrays().collect::<Vec<_>>());
        if named.is_empty() {
            return self.spanned_primary_columns().collect();
        }
        let primary: Vec<usize> = named.iter().copied().filter(|&column| dataset.is_primary(column)).collect();
        if primary.is_empty() { named } else { primary }
    }

    fn primary_columns(&self, file: usize) -> BTreeSet<usize> {
        let dataset = self.table.dataset;
        dataset.files[file].columns.keys().copied().filter(|&column| dataset.is_primary(column)).collect()
    }

    /// Whether the files that share a tile all repeat the same values of a column. Members of an ensemble have the
    /// same variables, and their data is stacked even where it agrees.
    fn is_held_once(&self, column: usize, tiles: &[Tile]) -> Result<bool> {
        let has_ensemble = |tile: &Tile| {
            let holders = self.holders(tile, column);
            holders.iter().skip(1).any(|&other| self.primary_columns(other) == self.primary_columns(holders[0]))
        };
        let is_stacked = self.table.dataset.is_primary(column) && tiles.iter().any(has_ensemble);
        Ok(!is_stacked && self.all_agree([column], tiles)?)
    }

    /// Whether the table has only what an ensemble repeats beside its data, as a mask on all of the data's dimensions.
    /// Files that agree in everything are copies, and those with no coordinates may be parts of one list.
    fn has_only_masks(&self, leads: &[usize], tiles: &[Tile]) -> Result<bool> {
        let data: Vec<usize> = self.spanned_primary_columns().filter(|column| !leads.contains(column)).collect();
        Ok(!data.is_empty()
            && self.alignments.iter().all(|alignment| alignment.has_coordinate)
            && self.all_agree(self.table.arrays(), tiles)?
            && !self.all_agree(data, tiles)?)
    }

    fn spanned_primary_columns(&self) -> impl Iterator<Item = usize> {
        let Combination { dataset, dimensions, .. } = *self.table;
        let is_spanned =
            move |&column: &usize| dataset.is_primary(column) && dataset.columns[column].lies_on(dimensions);
        (0..dataset.columns.len()).filter(is_spanned)
    }

    fn all_agree(&self, columns: impl IntoIterator<Item = usize>, tiles: &[Tile]) -> Result<bool> {
        for column in columns {
            for tile in tiles {
                if !self.agree(tile, column, &self.holders(tile, column))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether these files have the same values of a column on a tile.
    fn agree(&self, tile: &Tile, column: usize, files: &[usize]) -> Result<bool> {
        let [first, _, ..] = *files else { return Ok(true) };
        let Some(base) = tile.files.first() else { return Ok(true) };
        let (expected, windows) = (self.placed(tile, *base, first, column), self.windows(tile, *base));
        let others = files[1..].iter().filter_map(|&file| self.placed(tile, *base, file, column));
        expected.map_or(Ok(true), |expected| are_equal(expected, others, &windows))
    }

    /// The files that each give a grid on a tile. None do if all leading columns are NULL there.
    fn layers(&self, tile: &Tile, leads: &[(usize, bool)]) -> Result<Vec<usize>> {
        let dataset = self.table.dataset;
        let layers_of = |&(column, is_held_once): &(usize, bool)| {
            let mut holders = self.holders(tile, column);
            holders.truncate(if is_held_once { 1 } else { usize::MAX });
            (column, holders)
        };
        let rank = |(column, holders): &(usize, Vec<usize>)| (holders.len(), dataset.columns[*column].dimensions.len());
        let Some((lead, mut layers)) = leads.iter().rev().map(layers_of).max_by_key(rank) else {
            return Ok(Vec::new());
        };
        let Some(&first) = layers.first().filter(|_| dataset.is_primary(lead)) else { return Ok(layers) };
        // A member of an ensemble that lacks the leading column shows itself by its values of another.
        let spanned = |column: &usize| dataset.columns[*column].lies_on(self.table.dimensions);
        for &file in tile.files.iter().filter(|&&file| !self.has(file, lead)) {
            for &shared in
                self.primary_columns(file).intersection(&self.primary_columns(first)).filter(|it| spanned(it))
            {
                if !self.agree(tile, shared, &[first, file])? {
                    layers.push(file);
                    break;
                }
            }
        }
        layers.sort_unstable();
        Ok(layers)
    }

    /// Fails if some cells are held more often than others. Without a coordinate, files of different lengths cannot
    /// be said to have the same cells or others, so they are not compared.
    fn check_even(&self, tiles: &[Tile], layers: &[Vec<usize>]) -> Result<()> {
        let mut seen: HashMap<Vec<usize>, &Vec<usize>> = HashMap::new();
        for (tile, layers) in tiles.iter().zip(layers).filter(|(_, layers)| !layers.is_empty()) {
            let unplaced = self.sides(tile).filter(|(alignment, _)| !alignment.has_coordinate);
            let other = *seen.entry(unplaced.map(|(_, segment)| segment).collect()).or_insert(layers);
            if other.len() != layers.len() {
                let (fewer, more) = if other.len() < layers.len() { (other, layers) } else { (layers, other) };
                // In an ensemble, two files of the fuller tile may belong together; one that the other lacks does not.
                let extra = more.iter().rposition(|file| !fewer.contains(file)).unwrap_or(1).max(1);
                return Err(self.overlap(more[0], more[extra], "so some cells are held more often than others"));
            }
        }
        Ok(())
    }

    fn overlap(&self, a: usize, b: usize, consequence: &str) -> Error {
        let [a, b] = [a, b].map(|file| self.table.dataset.files[file].path.display());
        Error::invalid(format!("{a} and {b} overlap, {consequence}; filename => true stacks the files as they are"))
    }

    /// The grid of one layer, and the file in whose indices it counts.
    fn grid(&self, tile: &Tile, layer: usize, layers: &[usize]) -> Result<(Grid, usize)> {
        let Combination { dataset, dimensions, columns } = self.table;
        let base = if dataset.files[layer].has_all(dimensions) { layer } else { tile.files[0] };
        let mut grid = Grid { windows: self.windows(tile, base), ..self.table.whole_file(base) };
        for (content, &column) in grid.columns.iter_mut().zip(*columns) {
            if dataset.columns[column].role == Role::Array {
                let source = self.source(tile, layer, layers, column)?;
                let variable = source.and_then(|file| self.placed(tile, base, file, column));
                *content = variable.map_or_else(|| self.table.content(None, column), |it| Content::Variable(it.into()));
            }
        }
        Ok((grid, base))
    }

    /// The file that gives a layer its values of a column: its own, or else one that is no layer itself.
    fn source(&self, tile: &Tile, layer: usize, layers: &[usize], column: usize) -> Result<Option<usize>> {
        if self.has(layer, column) {
            return Ok(Some(layer));
        }
        let mut others = self.holders(tile, column);
        others.retain(|file| !layers.contains(file));
        let Some(&first) = others.first() else { return Ok(None) };
        let name = &self.table.dataset.columns[column].name;
        if layers.len() > 1 && self.table.dataset.is_primary(column) {
            return Err(self.overlap(
                layers[0],
                layers[1],
                &format!("and nothing says which of them '{name}' goes with"),
            ));
        }
        if !self.agree(tile, column, &others)? {
            return Err(self.overlap(first, others[others.len() - 1], &format!("and differ in '{name}'")));
        }
        Ok(Some(first))
    }

    /// A tile's cells, in the indices of a file that has all its dimensions.
    fn windows(&self, tile: &Tile, base: usize) -> Vec<Range<u64>> {
        let window = |(alignment, segment): (&Alignment, usize)| {
            let start = alignment.start(base, segment).unwrap_or(0);
            start..start + alignment.lens[segment]
        };
        self.sides(tile).map(window).collect()
    }

    /// A file's array, shifted so that the indices of `base` find its cells on a tile.
    fn placed(&self, tile: &Tile, base: usize, file: usize, column: usize) -> Option<Variable> {
        let Content::Variable(mut variable) = self.table.content(Some(file), column) else { return None };
        let start = |file, at: usize| self.alignments[at].start(file, tile.segments[at]).unwrap_or(0) as i64;
        variable.shifts = variable.dimensions.iter().map(|&at| start(file, at) - start(base, at)).collect();
        Some(*variable)
    }
}
