//! Checks of joins.

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::DataType::{self, *};
use querna_cuda::{DeviceColumn, DeviceJoinKind, JoinTable};

use super::{MONEY, WIDE};
use crate::model::ModelValue;
use crate::trial::{Spread, ensure, read, same, transpose};
use crate::{Outcome, Trial};

type Key = Vec<ModelValue>;

pub fn joins(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    let shapes: [(&[DataType], _, _); 8] = [
        (&[Int32], Spread::Narrow, rows / 2),
        (&[Int16, Boolean, Date32], Spread::Narrow, 20.max(rows.isqrt() / 2)),
        (&[Int64], Spread::Wide, rows / 2),
        (&[Float64], Spread::Wide, rows / 4),
        (&[Utf8View], Spread::Wide, rows / 2),
        (&[Utf8View, Float32], Spread::Wide, rows.isqrt() / 2),
        (&[UInt64, MONEY], Spread::Wide, rows.isqrt() / 2),
        (&[WIDE], Spread::Wide, rows / 2),
    ];
    for (types, spread, distinct) in shapes {
        let pools: Vec<_> = types.iter().map(|data_type| trial.pool(data_type, spread, distinct)).collect();
        // The build side lacks the last values, so that some probes lie outside its range.
        let mut draw = |rows, share: usize| {
            let draw = |pool: &Vec<_>| trial.draw(&pool[..pool.len() * share / 4], rows, true);
            let columns: Vec<_> = pools.iter().map(draw).collect();
            transpose(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), rows)
        };
        let (build, probe) = (draw(rows / 2, 3), draw(rows, 4));
        let unique = Vec::from_iter(BTreeSet::from_iter(build.clone()));
        join(trial, types, &build, &probe)?;
        join(trial, types, &unique, &probe)?;
    }
    let same_key = |rows| vec![vec![ModelValue::Integer(7)]; rows];
    for (build, probe) in [(0, 5), (5, 0), (1, 1), (rows, 2)] {
        join(trial, &[Int64], &same_key(build), &same_key(probe))?;
    }
    Ok(())
}

fn upload(trial: &mut Trial, types: &[DataType], keys: &[Key]) -> Outcome<Vec<DeviceColumn>> {
    let part = |(index, data_type): (usize, _)| {
        Ok(trial.upload(data_type, keys.iter().map(|key| key[index].clone()).collect())?.column)
    };
    types.iter().enumerate().map(part).collect()
}

fn join(trial: &mut Trial, types: &[DataType], build: &[Key], probe: &[Key]) -> Outcome {
    let mut partners = BTreeMap::<_, Vec<_>>::new();
    for (row, key) in build.iter().enumerate().filter(|(_, key)| !key.contains(&ModelValue::Null)) {
        partners.entry(key).or_default().push(ModelValue::Integer(row as i128));
    }
    let table = JoinTable::build(&upload(trial, types, build)?)?;
    let (probe_keys, build_rows) = (upload(trial, types, probe)?, trial.device.sequence(build.len())?);

    for kind in [DeviceJoinKind::Inner, DeviceJoinKind::Left, DeviceJoinKind::Semi, DeviceJoinKind::Anti] {
        let mut expected = Vec::new();
        for (row, key) in probe.iter().enumerate() {
            let beside = match (kind, partners.get(key)) {
                (DeviceJoinKind::Inner | DeviceJoinKind::Left, Some(rows)) => rows.as_slice(),
                (DeviceJoinKind::Left | DeviceJoinKind::Anti, None) | (DeviceJoinKind::Semi, Some(_)) => {
                    &[ModelValue::Null]
                }
                _ => &[],
            };
            expected.extend(beside.iter().map(|partner| (ModelValue::Integer(row as i128), partner.clone())));
        }

        let (mut found, limit) = (Vec::new(), expected.len() * 2 / 3 + 1);
        for pairs in table.probe(&probe_keys, kind)?.pieces(limit) {
            let pairs = pairs?;
            ensure(pairs.probe.len() <= limit, "a piece is within its bound")?;
            let beside = match &pairs.build {
                Some(rows) => read(&build_rows.gather(rows)?)?,
                None => vec![ModelValue::Null; pairs.probe.len()],
            };
            found.extend(read(&pairs.probe.to_column()?)?.into_iter().zip(beside));
        }
        ensure(found.is_sorted_by_key(|(row, _)| row), "probe rows are in order")?;
        found.sort();
        same(format_args!("{kind:?} join on {types:?}"), &found, &expected)?;
    }
    Ok(())
}
