//! Ends a test run in which one test waits for ever, and says which.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// No test keeps a sandbox for nearly this long, even on a slow machine.
const LIMIT: Duration = Duration::from_mins(15);

/// Watches until it is dropped.
#[derive(Debug)]
pub(crate) struct Watchdog {
    _alive: Sender<()>,
}

impl Watchdog {
    pub(crate) fn start() -> Self {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        let limit = if crate::is_long_run() { LIMIT * 16 } else { LIMIT };
        let (alive, dropped) = channel();
        std::thread::spawn(move || {
            if dropped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                // Not `eprintln`, whose output the test runner would hold back.
                let _ = writeln!(std::io::stderr(), "{test} has not ended after {limit:?}");
                std::process::exit(101);
            }
        });
        Self { _alive: alive }
    }
}
