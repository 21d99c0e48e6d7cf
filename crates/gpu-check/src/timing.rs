//! Times work on the device by the host's clock, so that launches, allocation and waits all count.

use std::time::Instant;

use querna_cuda::Device;
use querna_cuda_testkit::Outcome;

const RUNS: usize = 5;

/// The median time in milliseconds after one run to warm up, and the last result.
pub fn time<T>(device: &Device, mut work: impl FnMut() -> Outcome<T>) -> Outcome<(f64, T)> {
    time_after(device, || Ok(()), |()| work())
}

/// As [`time`], with a fresh input for each run that is prepared off the clock.
pub fn time_after<I, T>(
    device: &Device,
    mut prepare: impl FnMut() -> Outcome<I>,
    mut work: impl FnMut(I) -> Outcome<T>,
) -> Outcome<(f64, T)> {
    let mut result = work(prepare()?)?;
    let mut times = [0.0; RUNS];
    for time in &mut times {
        drop(result);
        let input = prepare()?;
        device.synchronize()?;
        let started = Instant::now();
        result = work(input)?;
        device.synchronize()?;
        *time = started.elapsed().as_secs_f64() * 1e3;
    }
    times.sort_by(f64::total_cmp);
    Ok((times[RUNS / 2], result))
}
