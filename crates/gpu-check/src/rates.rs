//! Measures the time that copies and operators take for each row.

use std::slice::from_ref;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array, Int64Array, StringViewArray};
use arrow::compute::take;
use arrow::datatypes::DataType;
use querna_cuda::{
    Device, DeviceAggregate, DeviceColumn, DeviceComparison, DeviceJoinKind, JoinTable, Measure, Operator,
};
use querna_cuda_testkit::Outcome;

use crate::timing::time;

pub fn measure(device: &Device, rows: usize) -> Outcome {
    let mut random = fastrand::Rng::with_seed(2);
    let rate = |what: &str, work: &dyn Fn() -> Outcome| -> Outcome {
        let (ms, ()) = time(device, work)?;
        println!("{what:<44}{ms:>9.2} ms {:>8.4} ns a row", ms * 1e6 / rows as f64);
        Ok(())
    };
    let host: ArrayRef = Arc::new(Float64Array::from_iter_values((0..rows).map(|_| random.f64())));
    let floats = device.upload(from_ref(&host))?;
    rate("upload 8 bytes", &|| Ok(device.upload(from_ref(&host)).map(drop)?))?;
    rate("download 8 bytes", &|| Ok(floats.download().map(drop)?))?;

    let first = floats.slice(0, 1)?;
    let (ms, _) = time(device, || Ok(device.group_by(1, from_ref(&first), &[Measure::Rows])?.keys()[0].download()?))?;
    println!("{:<44}{ms:>9.2} ms", "group one row");

    let half = device.upload(&[Arc::new(Float64Array::from(vec![0.5]))])?;
    let kept = floats.compare(DeviceComparison::Less, &half)?.true_rows()?;
    rate("multiply", &|| Ok(floats.arithmetic(Operator::Multiply, &floats, &DataType::Float64).map(drop)?))?;
    rate("filter", &|| Ok(floats.compare(DeviceComparison::Less, &half)?.true_rows().map(drop)?))?;
    rate("gather the half that a filter keeps", &|| Ok(floats.gather(&kept).map(drop)?))?;

    let mut draw = |below: usize| Int32Array::from_iter_values((0..rows).map(|_| random.i32(0..below as i32)));
    let spread =
        |keys: &Int32Array| -> Int64Array { keys.unary(|key| i64::from(key).wrapping_mul(0x1e37_79b9_7f4a_7c15)) };
    let small = device.upload(&[Arc::new(draw(15))])?;
    for groups in [100, 10_000.min(rows), rows / 100, rows] {
        let numbers = draw(groups);
        let mut kinds = vec![("dense", Arc::new(numbers.clone()) as ArrayRef), ("sparse", Arc::new(spread(&numbers)))];
        if groups < rows {
            let names = StringViewArray::from_iter_values((0..groups).map(|number| format!("id{number:010}")));
            kinds.push(("text", take(&names, &numbers, None)?));
        }
        for (kind, keys) in kinds {
            let keys = [device.upload(&[keys])?];
            let group = |measures: &[Measure]| Ok(device.group_by(rows, &keys, measures)?.finish().map(drop)?);
            rate(&format!("group by {groups} {kind} keys"), &|| group(&[]))?;
            if kind == "dense" {
                rate("  with a sum of integers", &|| group(&[Measure::Of(DeviceAggregate::Sum, small.clone())]))?;
                rate("  with a sum of floats", &|| group(&[Measure::Of(DeviceAggregate::Sum, floats.clone())]))?;
            }
        }
    }

    for build_rows in [rows / 1000, rows] {
        let (build, probe) = (Int32Array::from_iter_values(0..build_rows as i32), draw(build_rows * 10 / 9));
        let sparse: [ArrayRef; 2] = [Arc::new(spread(&build)), Arc::new(spread(&probe))];
        for (kind, [build, probe]) in [("dense", [Arc::new(build) as ArrayRef, Arc::new(probe)]), ("sparse", sparse)] {
            let (build, probe) = ([device.upload(&[build])?], [device.upload(&[probe])?]);
            if build_rows == rows {
                rate(&format!("build from {build_rows} {kind} keys"), &|| Ok(JoinTable::build(&build).map(drop)?))?;
            }
            let (table, payload) = (JoinTable::build(&build)?, floats.slice(0, build_rows)?);
            rate(&format!("probe {build_rows} {kind} keys, and gather"), &|| join(&table, &probe, &payload))?;
        }
    }
    Ok(())
}

fn join(table: &JoinTable, probe: &[DeviceColumn], payload: &DeviceColumn) -> Outcome {
    for pairs in table.probe(probe, DeviceJoinKind::Inner)?.pieces(usize::MAX) {
        payload.gather(&pairs?.build.ok_or("an inner join has build rows")?)?;
    }
    Ok(())
}
