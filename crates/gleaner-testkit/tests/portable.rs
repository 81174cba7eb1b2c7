//! The tests that run on a Mac use nothing that only GNU's tools have. One that does would fail only
//! in the release workflow, and there stop every platform's release.

use std::path::{Path, PathBuf};

const GNU_ONLY: [&str; 22] = [
    "sed -i ",
    "sed -z",
    "timeout 1",
    "timeout 6",
    "command(\"timeout\")",
    "touch -d",
    "touch -h -d",
    "date -d",
    "B1\"",
    "du -B",
    "du -sb",
    "stat -c",
    "tar -tv",
    "truncate -s",
    "--reflink",
    "cp -T",
    "mv -T",
    "ln -sr",
    " -printf ",
    "grep -P",
    "head -n -",
    "setfattr",
];

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|its| its == "rs")).collect()
}

/// The items of a file that a plain `cargo test` runs on a Mac. If that is none of its tests, it is
/// taken to be none of their helpers.
fn run_on_a_mac(source: &str) -> Vec<&str> {
    let is_exempt = |item: &&str| item.contains("#[ignore") || item.contains("target_os");
    let (exempt, run): (Vec<_>, Vec<_>) = source.split("\n}\n").partition(is_exempt);
    let has_tests = |items: &[&str]| items.iter().any(|item| item.contains("#[test]"));
    let is_left_out =
        source.contains("#![cfg(target_os") || (has_tests(&exempt) && !has_tests(&run));
    if is_left_out { Vec::new() } else { run }
}

#[test]
fn no_test_that_runs_on_a_mac_needs_gnus_tools() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders = ["tests", "crates/gleaner-core/tests"];
    let mut found = Vec::new();
    for file in folders.iter().flat_map(|folder| sources_in(&top.join(folder))) {
        let source = std::fs::read_to_string(&file).unwrap();
        let run = run_on_a_mac(&source).concat().replace("--timeout", "");
        let used = GNU_ONLY.iter().filter(|words| run.contains(*words));
        found.extend(used.map(|words| format!("{}: {words}", file.display())));
    }
    assert!(found.is_empty(), "{found:#?}");
}
