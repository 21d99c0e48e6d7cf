//! Checks of the set and the map.

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::DataType::*;
use querna_cuda::{BaselineSet, DeviceMap, DeviceSet, Error};

use crate::model::ModelValue;
use crate::trial::{Spread, ensure, expect, read, same};
use crate::{Outcome, Trial};

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

pub fn set(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    for (data_type, capacity) in [(UInt32, 2 * rows), (Int32, rows * 6 / 10), (Int64, 2 * rows), (UInt64, 20 * rows)] {
        let pool = trial.pool(&data_type, Spread::Wide, rows);
        let (first, probes) = (trial.draw(&pool[..rows / 2], rows / 4, false), trial.draw(&pool, rows, false));
        // The front of the pool holds the extremes, and so the key that marks an empty slot.
        let second = [&pool[..4], &trial.draw(&pool[..rows / 2], rows, false)].concat();
        let (first, second) = (trial.upload(&data_type, first)?, trial.upload(&data_type, second)?);
        let probes = trial.upload(&data_type, [&probes, &pool[..4]].concat())?;

        let mut set = DeviceSet::new(&trial.device, &data_type, capacity)?;
        let mut held = BTreeSet::new();
        let membership =
            |held: &BTreeSet<_>| Some(probes.values.iter().map(|key| ModelValue::flag(held.contains(key))).collect());
        expect("contains of an empty set", set.contains(&probes.column), membership(&held))?;
        held.extend(first.values);
        ensure(set.insert(&first.column)? == held.len(), "the number of keys inserted")?;

        let placed = set.insert_and_find(&second.column)?;
        let new_keys = read(&second.column.gather(&placed.is_new.true_rows()?)?)?;
        let unseen = second.values.iter().filter(|key| held.insert((*key).clone())).cloned().collect();
        same("the new keys", &sorted(new_keys), &sorted(unseen))?;
        let slots = read(&placed.slots.to_column()?)?;
        expect("find", set.find(&second.column)?.to_column(), Some(slots.clone()))?;
        let distinct_keys = BTreeSet::from_iter(&second.values).len();
        ensure(BTreeSet::from_iter(slots).len() == distinct_keys, "each key has a slot of its own")?;

        for capacity in [3 * rows, held.len() * 10 / 9] {
            ensure(set.len() == held.len(), "the size of a set")?;
            expect("contains", set.contains(&probes.column), membership(&held))?;
            expect("find", set.find(&probes.column)?.to_column()?.is_valid(), membership(&held))?;
            set.rehash(capacity)?;
            same("retrieve_all", &sorted(read(&set.retrieve_all()?)?), &Vec::from_iter(held.clone()))?;
        }
    }
    Ok(())
}

pub fn full_set(trial: &mut Trial) -> Outcome {
    let keys = trial.upload(&Int64, (-1..200).map(ModelValue::Integer).collect())?;
    let mut set = DeviceSet::new(&trial.device, &Int64, 64)?;
    ensure(set.insert(&keys.column.slice(0, 65)?)? == 65, "every slot can be used")?;
    same("a full set", &sorted(read(&set.retrieve_all()?)?), &keys.values[..65])?;
    let refusal = set.insert(&keys.column);
    ensure(
        matches!(refusal, Err(Error::TableFull { keys: 65, capacity: 64 })),
        format_args!("a full set gave {refusal:?}"),
    )?;
    ensure(matches!(set.rehash(8), Err(Error::TableFull { .. })), "a rehash into too few slots fails")?;
    expect(
        "contains of a full set",
        set.contains(&keys.column),
        Some((0..201).map(|row| ModelValue::flag(row < 65)).collect()),
    )
}

pub fn map(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    for (key_type, value_type) in [(Int32, Float64), (UInt64, Int16)] {
        let pool = trial.pool(&key_type, Spread::Wide, rows);
        let mut map = DeviceMap::new(&trial.device, &key_type, &value_type, 2 * rows)?;
        let mut held = BTreeMap::new();
        for _ in 0..2 {
            let keys = Vec::from_iter(BTreeSet::from_iter([&pool[..4], &trial.draw(&pool, rows / 2, false)].concat()));
            let values = trial.pool(&value_type, Spread::Wide, 1000);
            let values = trial.draw(&values, keys.len(), false);
            let (keys, values) = (trial.upload(&key_type, keys)?, trial.upload(&value_type, values)?);
            map = map.insert(&keys.column, &values.column)?;
            keys.values.into_iter().zip(values.values).for_each(|(key, value)| _ = held.entry(key).or_insert(value));
            ensure(map.keys().len() == held.len(), "the size of a map")?;
            map.rehash(3 * rows)?;
        }
        let expected = pool.iter().map(|key| held.get(key).cloned().unwrap_or(ModelValue::Null)).collect();
        expect("a map's find", map.find(&trial.upload(&key_type, pool)?.column), Some(expected))?;
        let (keys, values) = map.retrieve_all()?;
        let entries = read(&keys)?.into_iter().zip(read(&values)?).collect();
        same("a map's entries", &sorted(entries), &Vec::from_iter(held))?;
    }
    Ok(())
}

pub fn baseline(trial: &mut Trial) -> Outcome {
    let (rows, keys) = (trial.rows, trial.device.sequence(trial.rows)?);
    let mut set = BaselineSet::new(&trial.device, rows)?;
    set.insert(&keys.slice(0, rows / 2)?)?;
    expect("contains", set.contains(&keys), Some((0..rows).map(|key| ModelValue::flag(key < rows / 2)).collect()))
}
