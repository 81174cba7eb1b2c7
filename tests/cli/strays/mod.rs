//! Files in an output that its tool did not make: which are shelved, and how they come back.

mod faults;
mod layouts;
mod real_javascript;
mod real_tools;
mod way_back;

use gleaner_testkit::{Folder, Sandbox};

use crate::support::Json;
use crate::workshop::Workshop;

const SHELF: &str = ".local/share/gleaner/shelf";

/// The files in all the entries on the shelf, as plain `tar` lists them.
fn shelved(sandbox: &Sandbox) -> Vec<String> {
    let script = format!("for it in {SHELF}/*/files.tar; do [ ! -f $it ] || tar -tvf $it; done");
    let listed = sandbox.folder("").shell(&script);
    let files = listed.lines().filter(|line| !line.starts_with('d'));
    let mut names: Vec<_> =
        files.map(|line| line.split_whitespace().nth(5).unwrap().into()).collect();
    names.sort();
    names
}

/// The ways in which a tree's dates get lost, as scripts for its folder.
const REDATINGS: [&str; 3] = [
    "find . -depth -exec touch -h -d '5 days ago' {} +",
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
