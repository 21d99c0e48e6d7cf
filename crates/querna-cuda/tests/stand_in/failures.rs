//! A driver that fails must give errors, and leave nothing behind.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, StringArray};
use arrow::datatypes::Int64Type;
use querna_cuda::{Device, DeviceAggregate, DeviceJoinKind, Error, JoinTable, Measure};
use querna_cuda_testkit::{DriverCall, StandIn, StandInSettings};

use crate::assert_nothing_leaked;

/// A join and then a group-by.
fn total(device: &Device) -> Result<i64, Error> {
    let names = device.upload(&[Arc::new(StringArray::from(vec!["a name too long for its view"; 3]))])?;
    let values = device.upload(&[Arc::new(Int64Array::from(vec![Some(5), None, Some(6)]))])?;
    let names = std::slice::from_ref(&names);
    let matches = JoinTable::build(names)?.probe(names, DeviceJoinKind::Inner)?;
    let rows = matches.pieces(usize::MAX).next().expect("there is always a piece")?.probe;
    let measure = Measure::Of(DeviceAggregate::Sum, values.gather(&rows)?);
    let grouped = device.group_by(rows.len(), &[names[0].gather(&rows)?], &[measure])?;
    Ok(grouped.finish()?[0].download()?.as_primitive::<Int64Type>().value(0))
}

#[test]
fn a_failure_at_any_step_is_an_error_and_leaks_nothing() {
    let stand_in = StandIn::take();
    assert_eq!(Device::open().and_then(|device| total(&device)).unwrap(), 33);
    let counts = stand_in.counts();
    for step in [DriverCall::Allocation, DriverCall::Launch, DriverCall::Copy] {
        assert!(counts.of(step) > 0);
        for number in 1..=counts.of(step) {
            stand_in.reset(StandInSettings { failing: Some((step, number)), ..StandInSettings::default() });
            match (step, Device::open().and_then(|device| total(&device))) {
                (DriverCall::Allocation, Err(Error::OutOfMemory))
                | (DriverCall::Launch | DriverCall::Copy, Err(Error::Driver { .. })) => {}
                (_, outcome) => panic!("failing {step:?} {number} gave {outcome:?}"),
            }
            assert_nothing_leaked(&stand_in);
        }
    }
}

#[test]
fn a_device_works_again_after_running_out_of_memory() {
    let stand_in = StandIn::take();
    stand_in.reset(StandInSettings { memory: 1 << 16, ..StandInSettings::default() });
    let device = Device::open().unwrap();
    assert!(matches!(device.sequence(1 << 16), Err(Error::OutOfMemory)));
    assert_eq!(total(&device).unwrap(), 33);
    assert_eq!((device.allocated(), stand_in.counts().contexts_entered), (0, 0));
}

#[test]
fn an_old_driver_is_refused_before_it_starts() {
    let stand_in = StandIn::take();
    stand_in.reset(StandInSettings { driver_version: 11_080, ..StandInSettings::default() });
    let message = Device::open().unwrap_err().to_string();
    assert!(message.contains("CUDA 11.8"), "{message}");
    assert_eq!(stand_in.counts().starts, 0);
}

#[test]
fn a_device_that_miscounts_fails_its_self_check() {
    let stand_in = StandIn::take();
    let planted = querna_cuda_testkit::plant("group", "word = sum.low;", "word = sum.low + 1;");
    stand_in.reset(StandInSettings { planted: Some(planted), ..StandInSettings::default() });
    assert!(matches!(Device::open(), Err(Error::SelfCheck)));
    assert_nothing_leaked(&stand_in);
}

#[test]
fn a_status_that_has_no_name_is_an_error_with_its_number() {
    let stand_in = StandIn::take();
    let failing = Some((DriverCall::Copy, 1));
    stand_in.reset(StandInSettings { failing, copy_failure: 54_321, ..StandInSettings::default() });
    let message = Device::open().unwrap_err().to_string();
    assert_eq!(message, "the CUDA driver reported error 54321 while copying to the device");
}

#[test]
fn available_memory_leaves_out_what_other_programs_hold_but_not_what_we_do() {
    let stand_in = StandIn::take();
    stand_in.reset(StandInSettings { memory: 900_000, memory_of_others: 600_000, ..StandInSettings::default() });
    let device = Device::open().unwrap();
    let held = device.sequence(10_000).unwrap();
    assert_eq!(device.available_memory().unwrap(), 300_000);
    drop(held);
    assert!(stand_in.counts().pool_bytes >= 40_000);
    device.release_unused_memory().unwrap();
    assert_eq!(stand_in.counts().pool_bytes, 0);
}
