//! What a package's scripts may do. A script can do anything, so its words only ever widen what is
//! assumed of it, unless the whole line is a known one.

use std::collections::BTreeSet;
use std::path::Path;

use super::packages::Package;

/// Installers run these of their own accord, each with its `pre` and `post`.
const ON_INSTALL: [&str; 4] = ["install", "prepublish", "prepare", "dependencies"];

/// These write to no build folder and start no installer.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "", "true", "exit 0", "husky", "husky install", "is-ci", "lefthook install", "simple-git-hooks",
    "patch-package", "only-allow npm", "only-allow pnpm", "only-allow yarn", "only-allow bun",
];

const INSTALLS: [&str; 3] = ["install", "ci", "i"];

/// With one of these, a script can reach packages that do not lie below its own.
const LEAVES: [&str; 7] =
    ["--filter", "--workspace", "--workspaces", "workspace", "turbo", "lerna", "nx"];

const COPYING: [&str; 5] = ["cp", "cpy", "copyfiles", "ncp", "cat"];
const DELETING: [&str; 6] = ["rm", "rimraf", "del", "del-cli", "trash", "clean"];

/// The lines that run, with those of the package's other scripts that they name.
pub(crate) struct PackageScripts(Vec<String>);

impl PackageScripts {
    pub(crate) fn on_install(folder: &Path) -> Self {
        Self::named(folder, &ON_INSTALL)
    }

    pub(crate) fn named(folder: &Path, names: &[&str]) -> Self {
        let package = Package::at(folder);
        let (mut lines, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), names.to_vec());
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                let found =
                    ["pre", "", "post"].map(|when| package.script(&format!("{when}{name}")));
                for line in found.into_iter().flatten().filter(|line| !is_harmless(line)) {
                    pending.extend(words(line));
                    lines.push(line.to_owned());
                }
            }
        }
        Self(lines)
    }

    pub(crate) fn are_harmless(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn may_install(&self) -> bool {
        let is_bare_yarn =
            |command| words(command).filter(|word| !word.starts_with('-')).eq(["yarn"]);
        self.words().any(|word| INSTALLS.contains(&word))
            || self.0.iter().flat_map(|line| line.split(['&', '|', ';'])).any(is_bare_yarn)
    }

    pub(crate) fn may_leave_their_package(&self) -> bool {
        self.words().any(|word| LEAVES.contains(&word) || word.split('/').any(|part| part == ".."))
    }

    /// Whether a command does more than copy from the package at `path`, or deletes what it finds.
    pub(crate) fn may_touch(&self, path: &Path) -> bool {
        self.0.iter().flat_map(|line| line.split(['&', '|', ';'])).any(|command| {
            let has = |known: &[&str]| words(command).any(|word| known.contains(&word));
            let mut names = words(command).flat_map(|word| word.split('/'));
            let copies = words(command).next().is_some_and(|first| COPYING.contains(&first));
            (names.any(|name| path.iter().any(|its| its == name)) && !copies)
                || has(&["find"])
                || (has(&DELETING) && (command.contains("*/") || has(&["git"])))
        })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|line| words(line))
    }
}

fn is_harmless(line: &str) -> bool {
    let mut commands = line.split(['&', '|', ';']).map(str::trim);
    commands.all(|command| HARMLESS.contains(&command.trim_start_matches("npx ")))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let parts = line.split(|letter: char| letter.is_whitespace() || "&|;()=\"'".contains(letter));
    parts.filter(|word| !word.is_empty())
}
