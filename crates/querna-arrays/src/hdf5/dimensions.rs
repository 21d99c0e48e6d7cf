//! Names a dataset's axes from its dimension scales and labels, and by NetCDF-4's conventions on top of those.

use std::collections::{HashSet, VecDeque};

use rust_hdf5::format::messages::link::LinkTarget;

use super::attributes::StoredAttributes;
use super::object::Object;
use super::{Hdf5, Place, dataset, links};
use crate::cf::default_fill;
use crate::error::Fault;
use crate::model::{Array, join, split};
use crate::values;

/// NetCDF puts this before the name of a variable that is named as a dimension but is not its coordinate.
pub(super) const NOT_A_COORDINATE: &str = "_nc4_non_coord_";
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";

impl Hdf5 {
    pub(super) fn name_axes(&self, place: &Place, array: &mut Array, stored: &StoredAttributes) -> Result<(), Fault> {
        if let Some(name) = array.name.strip_prefix(NOT_A_COORDINATE) {
            array.name = name.to_owned();
        }
        for (axis, label) in array.axes.iter_mut().zip(stored.texts("DIMENSION_LABELS")?) {
            axis.name = Some(label).filter(|label| !label.is_empty());
        }
        // Older versions of NetCDF leave no mark on a variable but their fill value.
        let has_default_fill = || default_fill(array.fill.data_type()) == values::numbers(&array.fill).pop();
        array.is_netcdf = stored.has("_Netcdf4Coordinates")
            || stored.has("_Netcdf4Dimid")
            || (array.axes.is_empty() || stored.has("DIMENSION_LIST")) && has_default_fill();
        // Addresses mean nothing in the file that holds only an external link to the dataset.
        let is_local = place.file.superblock.file.path() == self.root.file.superblock.file.path();
        let group = split(&array.path).0;
        let mut scales = Vec::new();
        if array.attributes.text("CLASS") == Some("DIMENSION_SCALE") {
            array.is_bare_dimension =
                array.attributes.text("NAME").is_some_and(|name| name.starts_with(BARE_DIMENSION));
            scales.push(Some(array.path.clone()));
            // A scale cannot have scales, so NetCDF lists the further dimensions of a coordinate by number.
            for &id in stored.integers("_Netcdf4Coordinates")?.iter().skip(1) {
                scales.push(self.find_near(group, &|address| self.is_dimension(address, id))?);
            }
        } else if is_local {
            for scale in stored.scales()? {
                let Some(scale) = scale else {
                    scales.push(None);
                    continue;
                };
                let near = self.find_near(group, &|address| Ok(address == scale))?;
                scales.push(if near.is_some() { near } else { self.find_anywhere(scale)? });
            }
        }
        for (axis, scale) in array.axes.iter_mut().zip(scales) {
            if let Some(scale) = scale {
                axis.name = Some(split(&scale).1.to_owned());
                axis.coordinate = Some(scale);
            }
        }
        Ok(())
    }

    fn is_dimension(&self, address: u64, id: i128) -> Result<bool, Fault> {
        let object = Object::read(&self.root.file, address)?;
        let stored = StoredAttributes::read(&self.root.file, &object)?;
        Ok(dataset::is_dataset(&object)
            && stored.texts("CLASS")? == ["DIMENSION_SCALE"]
            && stored.integers("_Netcdf4Dimid")? == [id])
    }

    /// The path of a matching object in `group` or a group above it, which is where NetCDF keeps dimensions.
    fn find_near(
        &self,
        mut group: &str,
        matches: &dyn Fn(u64) -> Result<bool, Fault>,
    ) -> Result<Option<String>, Fault> {
        loop {
            if let Some(place) = self.resolve(group)? {
                for link in self.links(&place)?.iter() {
                    if let LinkTarget::Hard { address } = link.target
                        && matches(address)?
                    {
                        return Ok(Some(join(group, &link.name)));
                    }
                }
            }
            if group.is_empty() {
                return Ok(None);
            }
            group = split(group).0;
        }
    }

    fn find_anywhere(&self, wanted: u64) -> Result<Option<String>, Fault> {
        let file = &self.root.file;
        let (mut pending, mut seen) = (VecDeque::from([(String::new(), self.root.address)]), HashSet::new());
        while let Some((path, address)) = pending.pop_front() {
            if !seen.insert(address) || !links::is_group(&Object::read(file, address)?) {
                continue;
            }
            for link in self.links(&Place { file: file.clone(), address })?.iter() {
                match link.target {
                    LinkTarget::Hard { address } if address == wanted => return Ok(Some(join(&path, &link.name))),
                    LinkTarget::Hard { address } => pending.push_back((join(&path, &link.name), address)),
                    _ => {}
                }
            }
        }
        Ok(None)
    }
}
