//! What shows that a tool made a folder. A name and a neighbour only say that it could have, so the
//! proof is always something in the folder. Whatever cannot be read is simply no evidence.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use gleaner_fs::{Dir, Entry, FileKind, Listing};
use schemars::JsonSchema;
use serde::Deserialize;

use super::builds::{self, PackageScripts, Share};
use crate::pattern::strings::{deserialize_from_str, one_or_many};
use crate::pattern::{
    Expander, Hidden, Links, Match, NameGlob, PathPattern, PatternError, Patterns,
};

/// A path below a folder. It matches folders if it ends in a slash, and otherwise files and links.
#[derive(Debug)]
struct Clue(PathPattern);

impl FromStr for Clue {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        if !PathPattern::stays_inside(text) {
            return Err(PatternError::NotInside(text.into()));
        }
        let pattern = PathPattern::new(text)?;
        if pattern.levels.iter().any(NameGlob::is_any_depth) {
            return Err(PatternError::NoFixedDepth(text.into()));
        }
        Ok(Self(pattern))
    }
}

deserialize_from_str!(Clue);

impl Clue {
    /// The matches at or below one entry of `dir`, as paths from there.
    fn matches(&self, dir: &Dir, entry: Entry) -> impl Iterator<Item = PathBuf> {
        let (first, rest) = self.0.levels.split_first().expect("a clue has a name");
        let list = move |below: &Path| {
            dir.open_child(below.as_os_str()).and_then(|dir| dir.list()).unwrap_or_default()
        };
        let start = (first.matches(entry.name)).then(|| Match {
            path: entry.name.into(),
            kind: Some(entry.kind),
            rest,
        });
        let expand =
            move |it| Expander(Hidden::Matched, Links::NotFollowed).expand(it, list, |_| true);
        let is_of_its_kind = |found: &Match| match found.kind {
            Some(FileKind::Special) => false,
            kind => (kind == Some(FileKind::Folder)) == self.0.folders_only,
        };
        start.into_iter().flat_map(expand).filter(is_of_its_kind).map(|found| found.path)
    }

    fn found_in(&self, dir: &Dir, listing: &Listing) -> bool {
        listing.iter().any(|entry| self.matches(dir, entry).next().is_some())
    }
}

/// Things to look for below a folder. Only the folders on a clue's way are read.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Clues(#[serde(deserialize_with = "one_or_many")] Vec<Clue>);

crate::model::schema_parts::same_schema!(Clues => Patterns);

impl Clues {
    /// One clue, if `text` is one.
    pub(crate) fn of(text: &str) -> Self {
        Self(Vec::from_iter(text.parse().ok()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn found_in(&self, dir: &Dir, listing: &Listing) -> bool {
        self.0.iter().any(|clue| clue.found_in(dir, listing))
    }

    /// Every match below `folder`, except in another repository, whose files are its own business.
    pub(crate) fn all_in(&self, folder: &Path) -> Vec<PathBuf> {
        if self.is_empty() {
            return Vec::new();
        }
        let Ok(dir) = Dir::open_exact(folder) else { return Vec::new() };
        let listing = dir.list().unwrap_or_default();
        let is_in_no_other = |path: &PathBuf| {
            let mut between = path.ancestors().skip(1).take_while(|above| *above != folder);
            !between.any(|above| above.join(".git").symlink_metadata().is_ok())
        };
        let of_clues = self.0.iter().flat_map(|clue| listing.iter().map(move |it| (clue, it)));
        let found = of_clues.flat_map(|(clue, entry)| clue.matches(&dir, entry));
        found.map(|below| folder.join(below)).filter(is_in_no_other).collect()
    }
}

/// What shows a folder to be a tool's, whatever it is called and whatever lies beside it. A tool marks
/// any folder that it is pointed at, so the marks say nothing about the rest of what is there.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AnyName {
    /// Every one of these is in it.
    marks: Clues,
    /// Whatever else lies at its top is the start of one of these.
    only: Clues,
}

impl AnyName {
    pub(super) fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// A `precious` file may lie there too: it will keep the whole folder anyway.
    pub(super) fn found_in(&self, dir: &Dir, listing: &Listing, precious: &Patterns) -> bool {
        let is_empty_folder = |entry: Entry| {
            let inside = dir.open_child(entry.name).and_then(|dir| dir.list());
            inside.is_ok_and(|inside| inside.iter().next().is_none())
        };
        let is_its_own = |entry: Entry| {
            let mut clues = self.marks.0.iter().chain(&self.only.0);
            clues.any(|clue| clue.matches(dir, entry).next().is_some())
                || (entry.name == ".DS_Store" && entry.kind == FileKind::File)
                || precious.matches_entry(entry)
                || is_empty_folder(entry)
        };
        self.marks.0.iter().all(|mark| mark.found_in(dir, listing))
            && listing.iter().all(is_its_own)
    }
}

/// Contents that a build makes, but that a person could have written too. They count only in a
/// folder that the project builds into.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlainContents {
    /// Contents that a person could have written too.
    inside: Clues,
    /// The names that the tools use when no setting gives another. They count if a script builds.
    #[serde(default)]
    called: Patterns,
    /// Files beside the folder, one of which gives it as a build's destination.
    #[serde(default)]
    named_in: Clues,
}

impl PlainContents {
    pub(crate) fn found_in(&self, folder: &Path, dir: &Dir, listing: &Listing) -> bool {
        self.inside.found_in(dir, listing) && self.is_built_into(folder, Share::Whole)
    }

    pub(super) fn is_built_into(&self, folder: &Path, share: Share) -> bool {
        let Some((parent, name)) = folder.parent().zip(folder.file_name()) else { return false };
        let (text, scripts) = (name.to_string_lossy(), PackageScripts::of(parent));
        let names_it = |file: &PathBuf| builds::is_destination_in(file, &text, share);
        (self.called.matches_folder(name) && (share == Share::Any || scripts.has_a_build()))
            || (share == Share::Any && scripts.clear(&text))
            || self.named_in.all_in(parent).iter().any(names_it)
    }
}
