//! Measures the set and the sums against their targets, and checks every answer that it times.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float32Array, UInt64Array};
use arrow::datatypes::Float64Type;
use querna_cuda::{BaselineSet, Device, DeviceAggregate, DeviceColumn, DeviceSet, Segments};
use querna_cuda_testkit::Outcome;

use crate::timing::{time, time_after};

/// The targets hold for this many keys on an H100.
const TARGET_ROWS: usize = 100_000_000;
const CONTAINS_MS: f64 = 3.6;
const INSERT_MS: f64 = 7.6;
const SHARE_OF_COPY: f64 = 90.0;

pub fn measure(device: &Device, rows: usize) -> Outcome {
    // Both maps are one to one, so the keys are unique. The second half are never inserted.
    let narrow = device.sequence(2 * rows)?.murmur3(7)?;
    set(device, &narrow, rows == TARGET_ROWS)?;
    baseline(device, &narrow.slice(0, rows)?)?;
    let wide = (0..2 * rows as u64).map(|key| key.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    set(device, &device.upload(&[Arc::new(UInt64Array::from_iter_values(wide))])?, false)?;
    sums(device, 10 * rows)
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

fn set(device: &Device, all: &DeviceColumn, has_targets: bool) -> Outcome {
    let rows = all.len() / 2;
    let (keys, absent) = (all.slice(0, rows)?, all.slice(rows, rows)?);
    let report = |operation: &str, ms: f64, target: Option<f64>, is_right: bool| -> Outcome {
        let target =
            target.filter(|_| has_targets).map(|target| format!("target {target} ms: {}", verdict(ms <= target)));
        println!("{operation:<24}{:<8}{ms:>8.2} ms   {}", all.data_type().to_string(), target.unwrap_or_default());
        if is_right { Ok(()) } else { Err(format!("{operation} gave a wrong answer").into()) }
    };
    println!("{rows} unique keys, half full");

    let empty = || Ok(DeviceSet::new(device, all.data_type(), 2 * rows)?);
    let (ms, mut set) = time_after(device, empty, |mut set| Ok(set.insert(&keys).map(|_| set)?))?;
    report("insert", ms, Some(INSERT_MS), set.len() == rows)?;
    let (ms, found) = time(device, || Ok(set.contains(&keys)?))?;
    report("contains", ms, Some(CONTAINS_MS), found.true_rows()?.len() == rows)?;
    let (ms, found) = time(device, || Ok(set.contains(&absent)?))?;
    report("contains, all absent", ms, None, found.true_rows()?.is_empty())?;
    let (ms, slots) = time(device, || Ok(set.find(&keys)?))?;
    report("find", ms, None, slots.to_column()?.is_valid()?.true_rows()?.len() == rows)?;
    let (ms, held) = time(device, || Ok(set.retrieve_all()?))?;
    report("retrieve_all", ms, None, held.len() == rows)?;
    let (ms, ()) = time(device, || Ok(set.rehash(2 * rows)?))?;
    report("rehash", ms, None, set.len() == rows)?;
    set.rehash(rows * 10 / 9)?;
    let (ms, found) = time(device, || Ok(set.contains(&keys)?))?;
    report("contains, 90% full", ms, None, found.true_rows()?.len() == rows)
}

fn baseline(device: &Device, keys: &DeviceColumn) -> Outcome {
    let empty = || Ok(BaselineSet::new(device, 2 * keys.len())?);
    let (insert_ms, set) = time_after(device, empty, |mut set| Ok(set.insert(keys).map(|_| set)?))?;
    let (contains_ms, found) = time(device, || Ok(set.contains(keys)?))?;
    println!("baseline, a slot for each thread: insert {insert_ms:.2} ms, contains {contains_ms:.2} ms");
    if found.true_rows()?.len() == keys.len() { Ok(()) } else { Err("the baseline gave a wrong answer".into()) }
}

fn sums(device: &Device, rows: usize) -> Outcome {
    // Multiples of 1/1024 below 1024 add up exactly in 64 bits, in any order.
    let mut random = fastrand::Rng::with_seed(1);
    let hundredth = Float32Array::from_iter_values((0..rows / 100).map(|_| random.u32(..1 << 20) as f32 / 1024.0));
    let total = 100.0 * hundredth.values().iter().map(|&value| f64::from(value)).sum::<f64>();
    let values = device.upload(&vec![Arc::new(hundredth) as ArrayRef; 100])?;
    let rows = values.len();

    let (copy_ms, _) = time(device, || Ok(values.copy()?))?;
    let rate = |bytes: usize, ms: f64| bytes as f64 / ms / 1e6;
    let copy_rate = rate(2 * values.bytes(), copy_ms);
    println!("{rows} floats, against a copy that reads and writes {copy_rate:.0} GB/s");
    let report = |what: &str, ms: f64, sums: DeviceColumn, has_target: bool| -> Outcome {
        let share = 100.0 * rate(values.bytes(), ms) / copy_rate;
        let target = if has_target {
            format!("target {SHARE_OF_COPY}%: {}", verdict(share >= SHARE_OF_COPY))
        } else {
            String::new()
        };
        println!("{what:<32}{ms:>8.2} ms   {share:>3.0}%   {target}");
        let sum = sums.reduce(DeviceAggregate::Sum)?.download()?.as_primitive::<Float64Type>().value(0);
        if sum == total { Ok(()) } else { Err(format!("{what} gave {sum}, not {total}").into()) }
    };

    let (ms, sum) = time(device, || Ok(values.reduce(DeviceAggregate::Sum)?))?;
    report("sum", ms, sum, true)?;
    // Short segments have no target, since their offsets and results outweigh their values.
    type Length = fn(&mut fastrand::Rng) -> usize;
    let shapes: [(_, Length, _); 5] = [
        ("segments of a million", |_| 1_000_000, true),
        ("segments of 1,000", |_| 1_000, true),
        ("skewed segments, 1 to a million", |random| 1e6f64.powf(random.f64()) as usize, true),
        ("segments of 100", |_| 100, false),
        ("segments of 10", |_| 10, false),
    ];
    for (what, length, has_target) in shapes {
        let next = |&end: &usize| (end < rows).then(|| (end + length(&mut random)).min(rows));
        let offsets: Vec<_> = std::iter::successors(Some(0), next).map(|offset| offset as u32).collect();
        let segments = Segments::new(device, &offsets)?;
        let (ms, sums) = time(device, || Ok(values.reduce_segments(DeviceAggregate::Sum, &segments)?))?;
        report(what, ms, sums, has_target)?;
    }
    Ok(())
}
