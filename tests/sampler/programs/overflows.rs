// Rust reports this from a handler of its own, which it installs only over the default action.
#[allow(unconditional_recursion)]
fn recurse(depth: u64) -> u64 {
    std::hint::black_box(recurse(depth + 1)) + 1
}

fn main() {
    std::thread::spawn(|| recurse(0)).join().unwrap();
}
