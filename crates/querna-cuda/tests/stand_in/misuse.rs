//! Arguments that would send a kernel out of bounds are refused before it is launched.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, BooleanArray, Int32Array, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use querna_cuda::{
    Device, DeviceAggregate, DeviceComparison, DeviceJoinKind, DeviceSet, Error, JoinTable, MAX_KEYS, Measure, Segments,
};
use querna_cuda_testkit::StandIn;

#[test]
fn mismatched_arguments_are_errors() {
    let _stand_in = StandIn::take();
    let device = Device::open().unwrap();
    let (three, five) = (device.sequence(3).unwrap(), device.sequence(5).unwrap());
    let foreign = Device::open().unwrap().sequence(3).unwrap();
    let nullable = device.upload(&[Arc::new(Int32Array::from(vec![Some(1), None, None]))]).unwrap();
    let kept = device.upload(&[Arc::new(BooleanArray::from(vec![false, false, false, true, true]))]).unwrap();
    let table = JoinTable::build(std::slice::from_ref(&three)).unwrap();

    let outcomes = [
        three.gather(&kept.true_rows().unwrap()).err(),
        three.compare(DeviceComparison::Less, &five).err(),
        three.compare(DeviceComparison::Less, &foreign).err(),
        three.compare(DeviceComparison::Less, &nullable).err(),
        three.slice(2, usize::MAX).err(),
        five.to_rows(4).err(),
        three.broadcast(5).err(),
        three.true_rows().err(),
        Segments::new(&device, &[2, 1]).err(),
        three.reduce_segments(DeviceAggregate::Sum, &Segments::new(&device, &[0, 4]).unwrap()).err(),
        device.group_by(3, std::slice::from_ref(&three), &[Measure::Of(DeviceAggregate::Sum, five.clone())]).err(),
        JoinTable::build(&[three.clone(), five]).err(),
        table.probe(std::slice::from_ref(&nullable), DeviceJoinKind::Inner).err(),
        DeviceSet::new(&device, &DataType::Int32, 8).unwrap().insert(&nullable).err(),
        device.upload(&[]).err(),
    ];
    for (index, outcome) in outcomes.iter().enumerate() {
        assert!(matches!(outcome, Some(Error::Invalid(_))), "case {index} gave {outcome:?}");
    }
}

#[test]
fn what_is_unsupported_is_named() {
    let _stand_in = StandIn::take();
    let device = Device::open().unwrap();
    let error = device.upload(&[Arc::new(BinaryArray::from_vec(vec![b"a"]))]).unwrap_err();
    assert_eq!(error.to_string(), "the CUDA backend does not support the type Binary");
    let keys = vec![device.sequence(3).unwrap(); MAX_KEYS + 1];
    assert!(matches!(JoinTable::build(&keys), Err(Error::Unsupported(_))));
}

#[test]
fn a_column_larger_than_the_staging_memory_survives_a_round_trip() {
    let _stand_in = StandIn::take();
    let array: ArrayRef = Arc::new(Int64Array::from_iter_values(0..2_500_001));
    let chunks = [array.slice(0, 700_000), array.slice(700_000, 1_800_001)];
    let copy = Device::open().unwrap().upload(&chunks).unwrap().download().unwrap();
    assert!(copy.as_primitive::<Int64Type>() == array.as_primitive::<Int64Type>());
}
