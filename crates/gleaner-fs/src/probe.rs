//! Folders that may never answer.
//!
//! macOS guards `Desktop`, `Documents` and `Downloads`. The first open in one of them waits until the
//! user has answered a dialog, which for the watcher can take hours. So another thread probes it first.
//! For as long as that waits, this crate opens nothing in the folder.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

/// The folders whose probe has timed out, and is still waiting.
static SILENT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Spares each open the lock.
static ANY_WAS_SILENT: AtomicBool = AtomicBool::new(false);

/// Finds out whether `folder` answers within `limit`. A refusal is an answer too.
pub fn probe(folder: &Path, limit: Duration) -> io::Result<()> {
    probe_with(folder, limit, |folder| drop(folder.read_dir()))
}

fn probe_with(
    folder: &Path,
    limit: Duration,
    open: impl FnOnce(&Path) + Send + 'static,
) -> io::Result<()> {
    refuse_if_silent(folder)?;
    let ((sender, answer), own) = (mpsc::channel(), folder.to_owned());
    let wait = move || {
        open(&own);
        let mut silent = SILENT.lock().unwrap();
        silent.retain(|other| *other != own);
        let _ = sender.send(());
    };
    // With no thread to be had, the caller has to take the risk of waiting.
    if std::thread::Builder::new().spawn(wait).is_err() || answer.recv_timeout(limit).is_ok() {
        return Ok(());
    }
    let mut silent = SILENT.lock().unwrap();
    // Asked again under the lock, or an answer just now would leave it listed for ever.
    if answer.try_recv().is_ok() {
        return Ok(());
    }
    silent.push(folder.to_owned());
    ANY_WAS_SILENT.store(true, Ordering::Release);
    Err(no_answer())
}

/// Fails if `path` lies in a folder that has not answered its probe yet.
pub fn refuse_if_silent(path: &Path) -> io::Result<()> {
    let is_silent = ANY_WAS_SILENT.load(Ordering::Acquire)
        && SILENT.lock().unwrap().iter().any(|folder| path.starts_with(folder));
    if is_silent { Err(no_answer()) } else { Ok(()) }
}

fn no_answer() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "the folder does not answer")
}

/// From now on, neither this process nor its children download a file that is only in the cloud by
/// reading it. The read fails instead.
pub fn leave_cloud_files_alone() {
    crate::sys::leave_cloud_files_alone();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_opened_in_a_folder_until_it_has_answered() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, file) = (folder.path(), folder.path().join("notes"));
        std::fs::write(&file, "").unwrap();
        let (click, dialog) = mpsc::channel::<()>();
        let waiting = probe_with(folder, Duration::ZERO, move |_| dialog.recv().unwrap());
        assert_eq!(waiting.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert!(crate::open_regular(&file).is_err() && crate::Dir::open(folder).is_err());
        assert!(probe(folder, Duration::MAX).is_err());

        click.send(()).unwrap();
        while probe(folder, Duration::MAX).is_err() {
            std::thread::yield_now();
        }
        crate::open_regular(&file).unwrap();
    }
}
