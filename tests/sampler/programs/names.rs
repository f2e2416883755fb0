mod shop {
    #[inline(never)]
    pub fn weigh(turns: u64) {
        for turn in 0..turns {
            std::hint::black_box(turn);
        }
    }
}

fn main() {
    let worker = std::thread::Builder::new().name("scales".into());
    worker.spawn(|| shop::weigh(std::hint::black_box(1_000_000_000))).unwrap().join().unwrap();
}
