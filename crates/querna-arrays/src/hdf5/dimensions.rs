//! Names a dataset's axes from its dimension scales and labels, and by NetCDF-4's conventions on top of those.

use arrow::datatypes::DataType;
use std::collections::{HashSet, VecDeque};

use rust_hdf5::format::messages::link::LinkTarget;

use super::attributes::StoredAttributes;
use super::object::Object;
use super::{Destination, Hdf5, Place, dataset, links};
use crate::cf::default_fill;
use crate::error::Fault;
use crate::model::{Array, join, split};
use crate::values;

/// NetCDF puts this before the name of a variable that is named as a dimension but is not its coordinate.
pub(super) const NOT_A_COORDINATE: &str = "_nc4_non_coord_";
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";

/// Tells whether the object at an address is the one that is sought.
type Matches<'a> = &'a dyn Fn(u64) -> Result<bool, Fault>;

impl Hdf5 {
    pub(super) fn name_axes(&self, place: &Place, array: &mut Array, stored: &StoredAttributes) -> Result<(), Fault> {
        if let Some(name) = array.name.strip_prefix(NOT_A_COORDINATE) {
            array.name = name.to_owned();
        }
        for (axis, label) in array.axes.iter_mut().zip(stored.texts("DIMENSION_LABELS")?) {
            axis.name = Some(label).filter(|label| !label.is_empty());
        }
        // Older versions of NetCDF leave no mark on a variable but their fill value. For these two types that is the
        // greatest, which anyone may choose.
        let is_telling = !matches!(array.fill.data_type(), DataType::UInt16 | DataType::UInt32);
        let has_default_fill =
            || is_telling && default_fill(array.fill.data_type()) == values::numbers(&array.fill).pop();
        array.is_netcdf = stored.has("_Netcdf4Coordinates")
            || stored.has("_Netcdf4Dimid")
            || (array.axes.is_empty() || stored.has("DIMENSION_LIST")) && has_default_fill();
        let group = split(&array.path).0;
        let mut scales = Vec::new();
        if array.attributes.text("CLASS") == Some("DIMENSION_SCALE") {
            array.is_bare_dimension =
                array.attributes.text("NAME").is_some_and(|name| name.starts_with(BARE_DIMENSION));
            scales.push(Some(array.path.clone()));
            // A scale cannot have scales, so NetCDF lists the further dimensions of a coordinate by number.
            for &id in stored.integers("_Netcdf4Coordinates")?.iter().skip(1) {
                scales.push(self.find_scale(place, group, &|address| is_dimension(place, address, id))?);
            }
        } else {
            for scale in stored.scales()? {
                let found = scale.map(|scale| self.find_scale(place, group, &|address| Ok(address == scale)));
                scales.push(found.transpose()?.flatten());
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

    /// The length of the longest dataset along the scale at `path`. NetCDF stores no other length for an unlimited
    /// dimension, and each variable ends at the last record that was written to it.
    pub(super) fn longest_user(&self, path: &str) -> Result<u64, Fault> {
        let Some(Place { file, address }) = self.resolve(path)? else { return Ok(0) };
        let users = StoredAttributes::read(&file, &Object::read(&file, address)?)?.attached()?;
        let length = |(address, axis): (u64, usize)| {
            Ok(dataset::shape(&file, &Object::read(&file, address)?)?.get(axis).copied().unwrap_or(0))
        };
        // The list of users is not kept up when one is deleted.
        let of_live_user =
            |user| length(user).or_else(|fault: Fault| if fault.is_damage() { Ok(0) } else { Err(fault) });
        users.into_iter().map(of_live_user).try_fold(length((address, 0))?, |most, len| Ok(most.max(len?)))
    }

    /// A path to a scale of the dataset at `user`, which is a member of `group`. Addresses count in the dataset's file.
    fn find_scale(&self, user: &Place, group: &str, matches: Matches) -> Result<Option<String>, Fault> {
        if let Some(near) = self.find_near(user, group, matches)? {
            return Ok(Some(near));
        }
        let is_linked = !user.shares_file_with(&self.root);
        if is_linked && let Some(linked) = self.find_behind_links(user, group, matches)? {
            return Ok(Some(linked));
        }
        let Some((path, scale)) = self.find_anywhere(user, matches)? else { return Ok(None) };
        if !is_linked {
            return Ok(Some(path));
        }
        // No path from our root leads there, so it gets one that no link can have.
        let alias = format!("{}//{path}", scale.file.superblock.file.path().display());
        self.aliases.borrow_mut().insert(alias.clone(), (scale.file.superblock.clone(), scale.address));
        Ok(Some(alias))
    }

    /// Looks in `group` and the groups above it, which is where NetCDF keeps dimensions.
    fn find_near(&self, user: &Place, mut group: &str, matches: Matches) -> Result<Option<String>, Fault> {
        loop {
            if let Some(place) = self.resolve(group)?.filter(|place| place.shares_file_with(user)) {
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

    /// A group that links to an array in another file often links to its scales too.
    fn find_behind_links(&self, user: &Place, group: &str, matches: Matches) -> Result<Option<String>, Fault> {
        let Some(place) = self.resolve(group)? else { return Ok(None) };
        for link in self.links(&place)?.iter() {
            // A broken link fails those who read it, and no one else.
            if let Ok(Destination::Found(target)) = self.follow(place.clone(), &link.name, &mut 0)
                && target.shares_file_with(user)
                && matches(target.address)?
            {
                return Ok(Some(join(group, &link.name)));
            }
        }
        Ok(None)
    }

    /// Searches the whole file of `user`, and gives a path from that file's root.
    fn find_anywhere(&self, user: &Place, matches: Matches) -> Result<Option<(String, Place)>, Fault> {
        let (file, root) = (&user.file, user.file.superblock.root);
        let (mut pending, mut seen) = (VecDeque::from([(String::new(), root)]), HashSet::new());
        while let Some((path, address)) = pending.pop_front() {
            if !seen.insert(address) || !links::is_group(&Object::read(file, address)?) {
                continue;
            }
            for link in self.links(&Place { file: file.clone(), address })?.iter() {
                let LinkTarget::Hard { address } = link.target else { continue };
                if matches(address)? {
                    return Ok(Some((join(&path, &link.name), Place { file: file.clone(), address })));
                }
                pending.push_back((join(&path, &link.name), address));
            }
        }
        Ok(None)
    }
}

/// Whether the object at `address` in the file of `user` is NetCDF's dimension with this number.
fn is_dimension(user: &Place, address: u64, id: i128) -> Result<bool, Fault> {
    let object = Object::read(&user.file, address)?;
    let stored = StoredAttributes::read(&user.file, &object)?;
    Ok(dataset::is_dataset(&object)
        && stored.texts("CLASS")? == ["DIMENSION_SCALE"]
        && stored.integers("_Netcdf4Dimid")? == [id])
}
