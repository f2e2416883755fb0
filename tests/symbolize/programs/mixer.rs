use std::hint::black_box;

struct Mixer(u64);

impl Mixer {
    #[inline(always)]
    fn stir(&mut self) {
        self.0 = black_box(self.0 ^ self.0 >> 7).wrapping_mul(0x9E37_79B1);
    }

    #[inline(never)]
    fn run(&mut self) {
        for _ in 0..black_box(60_000_000) {
            self.stir();
        }
    }
}

fn main() {
    let mut mixer = Mixer(1);
    mixer.run();
    black_box(mixer.0);
}
