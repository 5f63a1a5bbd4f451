// Blocks that other threads free, a panic, a child, and a child that overflows its stack.
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc;
use std::{env, panic, thread};

fn descend(depth: usize) -> usize {
    let frame = [depth; 64];
    match depth {
        usize::MAX => 0,
        _ => descend(depth + 1) + unsafe { std::ptr::read_volatile(&frame)[1] },
    }
}

fn main() {
    if env::args().len() > 1 {
        println!("{:?}", thread::spawn(|| descend(0)).join());
    }
    let (sender, receiver) = mpsc::sync_channel(1000);
    for _ in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || (0..100_000).try_for_each(|id| sender.send(format!("item-{id}"))));
    }
    drop(sender);
    println!("workers {}", receiver.iter().map(|name| name.len()).sum::<usize>());
    panic::set_hook(Box::new(|_| println!("panicking")));
    println!("panic {}", thread::spawn(|| panic!()).join().is_err());
    let child = Command::new("/usr/bin/env").env_clear().env("ONLY", "this").status();
    println!("child {}", child.unwrap());
    let victim = Command::new(env::current_exe().unwrap()).arg("descend").output().unwrap();
    let has_noticed = String::from_utf8_lossy(&victim.stderr).contains("overflowed its stack");
    println!("overflow {:?} {has_noticed}", victim.status.signal());
}
