//! `-v` and `-vv`: shows the `tracing` events of the library and of this program, one line each.
//!
//! Without `-v` no subscriber is installed, so an event costs one comparison. Events never go to
//! stdout. The subscriber is global because the library emits from its own worker threads.

use std::io::{self, Write};

use gleaner_core::Environment;
use gleaner_core::text::{inert, quote};
use tracing::Level;

use crate::console;
use crate::log_file::LogFile;

#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Stderr,
    StderrAndLogFile,
    LogFile,
}

/// `count` is the number of `-v` flags. Without an `env` there is no log file.
pub fn start(count: u8, destination: Destination, env: Option<&Environment>) {
    let level = match count {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let log = env.filter(|_| destination != Destination::Stderr).map(LogFile::new);
    let to_stderr = destination != Destination::LogFile;
    if let Some(log) = log.as_ref().filter(|_| !to_stderr) {
        console::tell(&format!("The lines of -v go to {}.\n", quote(log.path())));
    }
    let writer = move || EventWriter { to_stderr, log: log.clone() };
    let format = tracing_subscriber::fmt().without_time().with_target(false);
    format.with_max_level(level).with_writer(writer).init();
    if let Some(env) = env {
        tracing::info!(version = %env!("CARGO_PKG_VERSION"), home = %inert(env.home()), "started");
        tracing::debug!(path = %inert(env.state_folder()), "state folder");
    }
}

struct EventWriter {
    to_stderr: bool,
    log: Option<LogFile>,
}

impl Write for EventWriter {
    /// The subscriber passes one whole event to each call.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = inert(String::from_utf8_lossy(event).trim());
        if self.to_stderr {
            console::tell(&format!("{line}\n"));
        }
        if let Some(log) = &self.log {
            log.write(&line);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
