//! The log file in the state folder, for hooks and passes, which have no terminal to report to.
//!
//! Writing to it never fails and never waits: a line that cannot be written, as on a full disk, is
//! dropped. Each line is appended by a single write, so the lines of several processes do not mix.
//! When the file is full it replaces the one earlier file that is kept. That happens under
//! `gleaner.log.lock`, which is only ever tried, and no other lock is taken while it is held.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use gleaner_core::Environment;
use gleaner_core::internal::StateDir;
use gleaner_core::text::inert;
use gleaner_fs::Lock;
use jiff::Timestamp;

/// The size at which the file is rotated.
const FULL: u64 = 500_000;
/// An error can quote its whole input, which may have megabytes.
const LONGEST_MESSAGE: usize = 2000;

#[derive(Clone)]
pub struct LogFile {
    env: Environment,
    path: PathBuf,
    /// The folder is made for the first line only. If it is deleted later, it stays deleted.
    make_folder: Arc<Once>,
}

impl LogFile {
    /// Touches nothing until the first line is written.
    pub fn new(env: &Environment) -> Self {
        let path = StateDir::of(env).log();
        Self { env: env.clone(), path, make_folder: Arc::new(Once::new()) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds `message` as one line of inert text, after the time and the process id.
    pub fn write(&self, message: &str) {
        let time = Timestamp::try_from(self.env.now()).unwrap_or_default();
        let line = format!("{time:.3} [{}] {}\n", std::process::id(), shortened(&inert(message)));
        let _ = self.append(&line);
    }

    /// From now on a panic in any thread is logged, as well as printed.
    pub fn record_panics(&self) {
        let (log, print) = (self.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            log.write(&panic.to_string());
            print(panic);
        }));
    }

    fn append(&self, line: &str) -> io::Result<()> {
        self.make_folder.call_once(|| {
            let _ = gleaner_fs::create_private_folder(&self.env.state_folder());
        });
        if self.is_full() {
            let _ = self.rotate();
        }
        // Opened for reading too, since a FIFO in its place would otherwise block.
        let mut file = gleaner_fs::options_with_mode(0o600)
            .read(true)
            .append(true)
            .create(true)
            .open(&self.path)?;
        let metadata = file.metadata()?;
        // The margin is for lines that come while another process rotates. It also bounds a file
        // that cannot be rotated at all.
        if metadata.is_file() && metadata.len() < 2 * FULL {
            file.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() >= FULL)
    }

    fn rotate(&self) -> io::Result<()> {
        let lock = Lock::try_acquire(&self.path.with_added_extension("lock"))?;
        // Another process may have rotated it just before the lock was taken.
        if lock.is_some() && self.is_full() {
            let earlier = self.path.with_added_extension("1");
            gleaner_fs::remove_own_file(&earlier)?;
            gleaner_fs::move_to_free_path(&self.path, &earlier)?;
        }
        Ok(())
    }
}

/// `message`, cut to a length that suits one line of the log or one notice.
pub fn shortened(message: &str) -> String {
    let (kept, rest) = message.split_at(message.floor_char_boundary(LONGEST_MESSAGE));
    format!("{kept}{}", if rest.is_empty() { "" } else { "…" })
}
