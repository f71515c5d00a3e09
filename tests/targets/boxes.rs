// Rust's default allocator, for heap mode.

// The standard library has this only since Rust 1.66.
fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}

#[inline(never)]
fn leaked() {
    std::mem::forget(black_box(Box::new([1u8; 300])));
}

#[inline(never)]
fn dropped() {
    let mut bytes = black_box(vec![0u8; 1000]);
    bytes.reserve_exact(4000);
    black_box(bytes);
}

fn main() {
    for _ in 0..100 {
        leaked();
        dropped();
    }
}
