//! Each way in which a file can change, for testing what a comparison notices.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

type Change = fn(&Path) -> io::Result<()>;

/// Only `touch` leaves the file with another mtime.
const CHANGES: [(&str, Change); 7] = [
    ("rewrite", |file| write(file, "TEXT")),
    ("grow", |file| write(file, "longer text")),
    ("touch", |file| File::open(file)?.set_modified(SystemTime::now())),
    ("chmod", |file| fs::set_permissions(file, Permissions::from_mode(0o700))),
    ("link", |file| fs::hard_link(file, file.with_extension("link"))),
    ("move", |file| {
        fs::rename(file, file.with_extension("away"))?;
        fs::rename(file.with_extension("away"), file)
    }),
    ("replace", |file| {
        write(&file.with_extension("copy"), "text")?;
        fs::rename(file.with_extension("copy"), file)
    }),
];

fn write(file: &Path, text: &str) -> io::Result<()> {
    fs::write(file, text)?;
    File::open(file)?.set_modified(SystemTime::UNIX_EPOCH + Duration::new(1_000, 5))
}

/// The names of the changes after which `look` gives another value for a file.
pub fn changes_noticed<T: PartialEq>(look: impl Fn(&Path) -> T) -> String {
    let folder = tempfile::tempdir().unwrap();
    let is_noticed = |(name, change): &&(&str, Change)| {
        let file = folder.path().canonicalize().unwrap().join(name);
        write(&file, "text").unwrap();
        let before = look(&file);
        // The kernel dates files by a clock that ticks only every few milliseconds.
        std::thread::sleep(Duration::from_millis(25));
        change(&file).unwrap();
        look(&file) != before
    };
    CHANGES.iter().filter(is_noticed).map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
}
