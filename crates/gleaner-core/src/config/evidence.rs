//! What shows that a tool made a folder. A name and a neighbour only say that it could have, so the
//! proof is always something in the folder. Whatever cannot be read is simply no evidence.

use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, Entry, FileKind, Listing};
use schemars::JsonSchema;
use serde::Deserialize;

use super::builds::{self, Scripts, Share};
use super::patterns::{NameGlob, Patterns};
use super::strings::{deserialize_checked, one_or_many};

/// A path below a folder, with a glob for each level. One that ends in a slash is a folder.
#[derive(Debug)]
struct Clue {
    levels: Vec<NameGlob>,
    is_folder: bool,
}

impl TryFrom<String> for Clue {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let level = |name: &str| match name {
            "" | "." | ".." => Err(format!("{text:?} names nothing inside a folder")),
            "**" => Err(format!("{text:?} has no fixed depth: write * for each level")),
            _ => NameGlob::new(name),
        };
        let levels = text.trim_end_matches('/').split('/').map(level).collect::<Result<_, _>>()?;
        Ok(Self { levels, is_folder: text.ends_with('/') })
    }
}

deserialize_checked!(Clue);

impl Clue {
    /// Hands each match to `is_enough`, and says whether that ended the search.
    fn search(
        &self,
        depth: usize,
        (path, dir, listing): (&Path, &Dir, &Listing),
        is_enough: &mut dyn FnMut(PathBuf) -> bool,
    ) -> bool {
        listing.iter().any(|entry| self.follow(depth, (path, dir, entry), is_enough))
    }

    /// The same for the matches at or below one entry.
    fn follow(
        &self,
        depth: usize,
        (path, dir, entry): (&Path, &Dir, Entry),
        is_enough: &mut dyn FnMut(PathBuf) -> bool,
    ) -> bool {
        match entry.kind {
            _ if !self.levels[depth].matches(entry.name) => false,
            FileKind::Folder if depth + 1 < self.levels.len() => {
                let opened = dir.open_child(entry.name).and_then(|dir| Ok((dir.list()?, dir)));
                opened.is_ok_and(|(listing, dir)| {
                    self.search(depth + 1, (&path.join(entry.name), &dir, &listing), is_enough)
                })
            }
            kind if kind == FileKind::Special || depth + 1 < self.levels.len() => false,
            kind => {
                (kind == FileKind::Folder) == self.is_folder && is_enough(path.join(entry.name))
            }
        }
    }
}

/// Things to look for below a folder. Only the folders on a clue's way are read.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Clues(#[serde(deserialize_with = "one_or_many")] Vec<Clue>);

crate::model::schema_parts::same_schema!(Clues => Patterns);

impl Clues {
    /// One clue, if `text` is one.
    pub(crate) fn of(text: &str) -> Self {
        Self(Vec::from_iter(Clue::try_from(text.to_owned()).ok()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn found_in(&self, dir: &Dir, listing: &Listing) -> bool {
        self.0.iter().any(|clue| clue.search(0, (Path::new(""), dir, listing), &mut |_| true))
    }

    /// Every match below `folder`, except in another repository, whose files are its own business.
    pub(crate) fn all_in(&self, folder: &Path) -> Vec<PathBuf> {
        let mut found = Vec::new();
        if !self.is_empty()
            && let Ok(dir) = Dir::open_exact(folder)
            && let Ok(listing) = dir.list()
        {
            for clue in &self.0 {
                clue.search(0, (folder, &dir, &listing), &mut |path| {
                    let mut between = path.ancestors().skip(1).take_while(|above| *above != folder);
                    if !between.any(|above| above.join(".git").symlink_metadata().is_ok()) {
                        found.push(path);
                    }
                    false
                });
            }
        }
        found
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

    /// What is `precious` may lie there too, since that holds the whole folder.
    pub(super) fn found_in(&self, dir: &Dir, listing: &Listing, precious: &Patterns) -> bool {
        let top = Path::new("");
        let is_empty_folder = |entry: Entry| {
            let inside = dir.open_child(entry.name).and_then(|dir| dir.list());
            inside.is_ok_and(|inside| inside.iter().next().is_none())
        };
        let is_its_own = |entry: Entry| {
            let mut clues = self.marks.0.iter().chain(&self.only.0);
            clues.any(|clue| clue.follow(0, (top, dir, entry), &mut |_| true))
                || (entry.name == ".DS_Store" && entry.kind == FileKind::File)
                || precious.matches_entry(entry)
                || is_empty_folder(entry)
        };
        self.marks.0.iter().all(|mark| mark.search(0, (top, dir, listing), &mut |_| true))
            && listing.iter().all(is_its_own)
    }
}

/// Contents that a build makes, but that a person could have written too. They count only in a
/// folder that the project builds into.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlainContents {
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
        let (text, scripts) = (name.to_string_lossy(), Scripts::of(parent));
        let names_it = |file: &PathBuf| builds::is_destination_in(file, &text, share);
        (self.called.matches_folder(name) && (share == Share::Any || scripts.has_a_build()))
            || (share == Share::Any && scripts.clear(&text))
            || self.named_in.all_in(parent).iter().any(names_it)
    }
}
