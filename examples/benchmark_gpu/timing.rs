//! Times several ways to do the same work.

use std::time::Instant;
use support::Gpu;

const ROUNDS: usize = 201;

pub type Way<'a> = (&'a str, &'a dyn Fn());

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Runs the ways in turn, round after round, so that drift hits all alike. Each is compared with the
/// first in the same round.
pub fn compare(title: &str, gpu: &Gpu, repeats: usize, calls_each: usize, ways: &[Way<'_>]) {
    let mut times = vec![Vec::new(); ways.len()];
    for round in 0..ROUNDS {
        for index in (0..ways.len()).map(|index| (index + round) % ways.len()) {
            let start = Instant::now();
            (0..repeats).for_each(|_| ways[index].1());
            gpu.context.synchronize().unwrap();
            times[index].push(start.elapsed().as_secs_f64() * 1e9 / (repeats * calls_each) as f64);
        }
    }
    println!("{title}");
    for ((name, _), own) in ways.iter().zip(&times) {
        let ratio = median(own.iter().zip(&times[0]).map(|(own, first)| own / first).collect());
        let more = median(own.iter().zip(&times[0]).map(|(own, first)| own - first).collect());
        println!("  {name:<34}{:>10.1} ns {ratio:>8.3}× {more:>+9.1} ns", median(own.clone()));
    }
}
