// Threads that allocate, panic, share a lock, wait on a channel and start programs.
use std::sync::{mpsc, Arc, Mutex};
use std::time::Duration;
use std::{panic, process, thread};

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let total = Arc::new(Mutex::new(0usize));
    let workers: Vec<_> = (0..8)
        .map(|_| {
            let total = Arc::clone(&total);
            thread::spawn(move || {
                let (_sender, receiver) = mpsc::channel::<()>();
                for turn in 0..200usize {
                    let mut texts: Vec<_> = (0..turn * 10).map(|n| n.to_string()).collect();
                    texts.sort();
                    let bytes = vec![1u8; turn << 12];
                    assert!(panic::catch_unwind(|| bytes[bytes.len()]).is_err());
                    assert!(receiver.recv_timeout(Duration::from_micros(200)).is_err());
                    *total.lock().unwrap() += texts.len() + bytes.len();
                }
                process::Command::new("true").status().unwrap().success()
            })
        })
        .collect();
    let successes = workers.into_iter().map(|each| each.join().unwrap()).filter(|&ok| ok).count();
    println!("{} {}", successes, total.lock().unwrap());
}
