//! What shows that a tool made a folder. A name and a neighbour only say that it could have, so the
//! proof is always something in the folder. Whatever cannot be read is simply no evidence.

use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, FileKind, Listing};
use schemars::JsonSchema;
use serde::Deserialize;

use super::patterns::{NameGlob, Patterns};
use super::strings::{deserialize_checked, one_or_many};

/// Settings files and build scripts are small. A larger file is something else.
const SETTINGS_LIMIT: u64 = 256 << 10;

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
        let mut matching = listing.iter().filter(|entry| self.levels[depth].matches(entry.name));
        matching.any(|entry| match entry.kind {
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
        })
    }
}

/// Things to look for below a folder. Only the folders on a clue's way are read.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Clues(#[serde(deserialize_with = "one_or_many")] Vec<Clue>);

crate::model::schema_parts::same_schema!(Clues => Patterns);

impl Clues {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn found_in(&self, dir: &Dir, listing: &Listing) -> bool {
        self.0.iter().any(|clue| clue.search(0, (Path::new(""), dir, listing), &mut |_| true))
    }

    /// Every match below `folder`.
    pub(crate) fn all_in(&self, folder: &Path) -> Vec<PathBuf> {
        let mut found = Vec::new();
        if !self.is_empty()
            && let Ok(dir) = Dir::open_exact(folder)
            && let Ok(listing) = dir.list()
        {
            for clue in &self.0 {
                clue.search(0, (folder, &dir, &listing), &mut |path| {
                    found.push(path);
                    false
                });
            }
        }
        found
    }
}

/// Contents that a build makes, but that a person could have written too. They count only in a
/// folder that the project builds into.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlainContents {
    inside: Clues,
    /// The names that the tools use when no setting gives another.
    #[serde(default)]
    called: Patterns,
    /// Files beside the folder, one of which has its name as a path.
    #[serde(default)]
    named_in: Clues,
}

impl PlainContents {
    pub(crate) fn found_in(&self, folder: &Path, dir: &Dir, listing: &Listing) -> bool {
        self.inside.found_in(dir, listing) && self.is_built_into(folder)
    }

    pub(crate) fn is_built_into(&self, folder: &Path) -> bool {
        let Some((parent, name)) = folder.parent().zip(folder.file_name()) else { return false };
        let names_it = |file: &PathBuf| {
            let bytes = gleaner_fs::read_bounded(file, SETTINGS_LIMIT).unwrap_or_default();
            has_path(&String::from_utf8_lossy(&bytes), &name.to_string_lossy())
        };
        self.called.matches_folder(name) || self.named_in.all_in(parent).iter().any(names_it)
    }
}

/// Whether `text` has `name` as a path, and not as a word: `"outDir": "build"`, `./build` or
/// `-d build`, but neither `"build": "vite build"` nor `--out`.
fn has_path(text: &str, name: &str) -> bool {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    text.match_indices(name).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        let is_value = before.ends_with(QUOTES)
            && after.strip_prefix(QUOTES).is_some_and(|rest| !rest.trim_start().starts_with(':'));
        let follows_an_option = before
            .strip_suffix([' ', '='])
            .and_then(|earlier| earlier.rsplit(' ').next())
            .is_some_and(|word| word.starts_with('-'));
        !before.ends_with(is_in_a_name)
            && !after.starts_with(is_in_a_name)
            && (before.ends_with("./") || after.starts_with('/') || is_value || follows_an_option)
    })
}

#[cfg(test)]
mod tests {
    use super::has_path;

    #[test]
    fn a_folder_is_named_as_a_path_and_not_as_a_word() {
        for text in [
            r#""outDir": "build""#,
            "outDir: './build',",
            r#""main": "build/index.js""#,
            "babel src -d build",
            "esbuild --outdir=build a.js",
        ] {
            assert!(has_path(text, "build"), "{text}");
        }
        for text in [
            r#""build": "vite build""#,
            "npm run build",
            "tsc --build",
            "node ./build.js",
            "./prebuild/",
        ] {
            assert!(!has_path(text, "build"), "{text}");
        }
    }
}
