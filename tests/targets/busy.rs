// Sorts and hashes on two threads.
use std::collections::HashMap;

extern "C" {
    fn clock() -> std::os::raw::c_long; // The process's CPU time, in microseconds.
}

#[inline(never)]
fn tally(values: &[u64]) -> usize {
    let mut counts = HashMap::new();
    for value in values {
        *counts.entry(value % 5003).or_insert(0u32) += 1;
    }
    counts.len()
}

#[inline(never)]
fn churn() {
    while unsafe { clock() } < 800_000 {
        let mut values: Vec<u64> = (0..50_000u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        values.sort();
        assert!(tally(&values) > 0);
    }
}

fn main() {
    let other = std::thread::spawn(churn);
    churn();
    other.join().unwrap();
}
