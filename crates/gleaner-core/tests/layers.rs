//! Each folder of the core uses only the folders below it.

use std::path::{Path, PathBuf};

/// From the bottom up. Folders in one row do not know of each other.
const LAYERS: [&[&str]; 12] = [
    &["model"],
    &["pattern"],
    &["config"],
    &["disk", "git"],
    &["forge"],
    &["state"],
    &["holds"],
    &["backup"],
    &["rebuild"],
    &["kinds"],
    &["run"],
    &["ops"],
];

fn height(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&folder))
}

/// Each source file, relative to `src`, with its text.
fn sources() -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut found, mut pending) = (Vec::new(), vec![top.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|its| its == "rs") && path != top.join("lib.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            found.push((path.strip_prefix(&top).unwrap().to_owned(), text));
        }
    }
    assert!(found.len() > 100);
    found
}

fn code(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let mut crossings = Vec::new();
    for (file, text) in sources() {
        let own = file.iter().next().unwrap().to_str().unwrap();
        let own_height = height(own).unwrap_or_else(|| panic!("{own} is in no layer"));
        // So many steps up lead to the crate's root, and from there anywhere.
        let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
        let to_the_root = "super::".repeat(depth);
        for line in code(&text) {
            let is_above = |rest: &str| {
                let used = rest.split("::").next().unwrap().trim_end_matches(';');
                used != own && height(used).is_none_or(|its| its >= own_height)
            };
            if line.split("crate::").skip(1).any(is_above)
                || (line.contains(&to_the_root) && !line.contains("super::*"))
            {
                crossings.push(format!("{}: {}", file.display(), line.trim()));
            }
        }
    }
    assert!(crossings.is_empty(), "{crossings:#?}");
}

#[test]
fn readers_make_no_holds_and_one_file_words_them() {
    let readers = [
        "backup",
        "config",
        "disk",
        "forge",
        "git",
        "state",
        "holds/agents",
        "holds/leases",
        "holds/references",
    ];
    for (file, text) in sources() {
        let is_reader =
            readers.iter().any(|folder| file.starts_with(folder)) || file.ends_with("survey.rs");
        let words_a_hold = |line: &str| line.contains(" Hold { kind");
        assert!(
            !is_reader || !code(&text).any(|line| line.contains(".hold()")),
            "{}",
            file.display()
        );
        assert_eq!(
            code(&text).any(words_a_hold),
            file.ends_with("wording.rs"),
            "{}",
            file.display()
        );
    }
}
