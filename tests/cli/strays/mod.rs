//! Files in an output that its tool did not make: which are shelved, and how they come back.

mod accounting;
mod faults;
mod layouts;
mod plantings;
mod projects;
mod real_javascript;
mod real_tools;
mod way_back;

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use gleaner_testkit::{Folder, Sandbox};

use crate::support::Json;
use crate::workshop::Workshop;

const SHELF: &str = ".local/share/gleaner/shelf";

/// Each file and link below `top`, by its path from there.
fn files_in(top: &Path) -> Vec<(PathBuf, Metadata)> {
    let (mut files, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        for entry in top.join(&folder).read_dir().into_iter().flatten().map(Result::unwrap) {
            let (name, metadata) = (folder.join(entry.file_name()), entry.metadata().unwrap());
            if metadata.is_dir() { pending.push(name) } else { files.push((name, metadata)) }
        }
    }
    files.sort_by(|first, second| first.0.cmp(&second.0));
    files
}

/// The name and content of each file in all the entries on the shelf, as plain `tar` unpacks them.
fn unpacked(sandbox: &Sandbox) -> Vec<(String, Vec<u8>)> {
    let into = sandbox.folder("../unpacked");
    into.shell(&format!(
        "for it in ~/{SHELF}/*/files.tar*; do
             [ ! -f $it ] || {{ n=$((n + 1)); mkdir $n; tar -xf $it -C $n; }}
         done"
    ));
    let read = |(path, _): (PathBuf, _)| {
        let name = path.to_str().unwrap().split_once('/').unwrap().1.to_owned();
        (name, std::fs::read(into.join(path)).unwrap_or_default())
    };
    let mut files: Vec<_> = files_in(&into).into_iter().map(read).collect();
    sandbox.folder("..").remove("unpacked");
    files.sort();
    files
}

pub fn shelved(sandbox: &Sandbox) -> Vec<String> {
    unpacked(sandbox).into_iter().map(|(name, _)| name).collect()
}

/// The ways in which a tree's dates get lost, as scripts for its folder.
const REDATINGS: [&str; 3] = [
    "find . -depth -exec touch -h -t 202601010000 {} +",
    "find . -exec touch -h {} +",
    "for it in $OUTPUTS; do cp -R $it $it.copy; rm -r $it; mv $it.copy $it; done",
];

impl Workshop {
    /// Collects `outputs` as `build` leaves them, and again after each way of losing their dates.
    #[track_caller]
    fn assert_nothing_is_shelved(&self, build: &str, outputs: &[&str]) {
        self.shell(build);
        let names = outputs.join(" ");
        // The others are tried on copies, in which each file is dated as it was.
        self.shell(&format!("tar -cf ~/../outputs.tar --format=posix {names}"));
        for redating in [":"].iter().chain(&REDATINGS) {
            self.shell(&format!("OUTPUTS='{names}'; {redating}"));
            self.collect(outputs);
            assert_eq!(shelved(&self.home), [""; 0], "after {redating}");
            self.shell("tar -xf ~/../outputs.tar");
        }
        self.collect(outputs);
        assert_eq!(shelved(&self.home), [""; 0], "after unpacking");
        self.shell("rm -r ~/.local/state/gleaner");
    }

    /// Collects `outputs`, of which just `strays` must be shelved, and restores the tree.
    #[track_caller]
    fn assert_strays_come_back(&self, outputs: &[&str], strays: &[&str]) {
        let read = || strays.iter().map(|file| self.tree.read(file)).collect::<Vec<_>>();
        let before = read();
        // What has been put back must be found again.
        for round in 1..=2 {
            self.collect(outputs);
            let found = shelved(&self.home);
            assert_eq!(found.len(), strays.len(), "round {round}: {found:?}");
            let shown = self.restore().exits(0).stdout;
            assert!(shown.contains("put back"), "{shown}");
            assert_eq!(read(), before);
            assert_eq!(shelved(&self.home), [""; 0]);
        }
    }
}

fn summary(receipt: &Json, item: &Folder, below: &str) -> String {
    let path = if below.is_empty() { item.to_path_buf() } else { item.join(below) };
    receipt.item(path)["strays"][0]["summary"].as_str().unwrap_or_default().to_owned()
}
