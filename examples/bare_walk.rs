//! Lists each folder and asks for the size of each name, and checks nothing: the least that any dry run
//! must do. The benchmarks time it as a floor.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use gleaner_fs::{Descent, Dir, FileKind, Visitor};

struct Total(AtomicU64);

impl Total {
    fn read(&self, dir: &Dir) -> io::Result<Descent<()>> {
        let (mut bytes, mut descent) = (dir.metadata()?.allocated, Vec::new());
        for entry in dir.list()?.iter() {
            match entry.kind {
                FileKind::Folder => descent.push((entry.name.to_owned(), ())),
                _ => bytes += dir.metadata_of(entry.name)?.allocated,
            }
        }
        self.0.fetch_add(bytes, Ordering::Relaxed);
        Ok(descent)
    }
}

impl Visitor for Total {
    type Position = ();

    fn visit(&self, (): (), folder: io::Result<&Dir>) -> Descent<()> {
        folder.and_then(|dir| self.read(dir)).expect("every folder can be read")
    }
}

fn main() -> io::Result<()> {
    let root = PathBuf::from(std::env::args_os().nth(1).expect("usage: bare_walk FOLDER"));
    let total = Total(0.into());
    gleaner_fs::walk(&total, vec![(gleaner_fs::real_path(&root)?, ())]);
    println!("{}", total.0.into_inner());
    Ok(())
}
