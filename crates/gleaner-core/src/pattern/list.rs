//! Patterns for what lies in a folder, written like those of `.gitignore`: a name matches at any
//! depth, a pattern with a slash in it only from the top, and one that ends in a slash only folders.

use std::ffi::OsStr;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use gleaner_fs::{Entry, FileKind, Listing, as_name, bytes_of};
use globset::{Glob, GlobBuilder, GlobSet};
use serde::{Deserialize, Deserializer};

use super::name::{LONGEST_PATTERN, check};
use super::strings::{deserialize_from_str, one_or_many};
use super::{PathPattern, PatternError, glob};
use crate::model::schema_parts::{OneOrMany, same_schema};

#[derive(Debug)]
struct Pattern {
    /// It has been checked, and is parsed when it is needed.
    text: String,
    /// The deepest level at which it can match, if it is tied to the top.
    reach: Option<usize>,
    folders_only: bool,
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let path = text.trim_end_matches('/');
        let from_top = path.strip_prefix("./").unwrap_or(path).trim_start_matches('/');
        if !PathPattern::stays_inside(from_top) {
            return Err(PatternError::NotInside(text.into()));
        }
        let depth = if from_top.contains("**") { usize::MAX } else { from_top.split('/').count() };
        check(from_top)?;
        Ok(Self {
            text: from_top.into(),
            reach: path.contains('/').then_some(depth),
            folders_only: text.ends_with('/'),
        })
    }
}

deserialize_from_str!(Pattern);

impl Pattern {
    fn glob(&self) -> Glob {
        glob(&self.text).expect("it was checked when it was read")
    }
}

/// The bytes with which each name that a glob matches begins and ends, where it has no wildcard there.
/// That rules out most names in a fraction of the time that matching takes.
#[derive(Debug)]
struct FirstAndLast([Option<u8>; 2]);

impl FirstAndLast {
    fn of(glob: &str) -> Self {
        let text = glob.as_bytes();
        let is_literal = |byte: &u8| !b"*?[]{}\\".contains(byte);
        Self([text.first(), text.last()].map(|end| end.copied().filter(is_literal)))
    }

    fn fits(&self, name: &OsStr) -> bool {
        let (Self([first, last]), name) = (self, name.as_encoded_bytes());
        (first.is_none() || first.as_ref() == name.first())
            && (last.is_none() || last.as_ref() == name.last())
    }
}

#[derive(Debug)]
struct Compiled {
    names: GlobSet,
    paths: GlobSet,
}

/// A list of patterns, compiled when first used. One pattern may be written without the list.
#[derive(Debug, Default)]
pub(crate) struct Patterns {
    list: Vec<Pattern>,
    reach: usize,
    /// Of the patterns that are not tied to the top.
    ends_of_names: Vec<FirstAndLast>,
    for_folders: OnceLock<Compiled>,
    for_files: OnceLock<Compiled>,
}

impl Patterns {
    fn new(patterns: Vec<Pattern>) -> Self {
        let reach = patterns.iter().filter_map(|pattern| pattern.reach).max().unwrap_or(0);
        let names = patterns.iter().filter(|pattern| pattern.reach.is_none());
        let ends_of_names = names.map(|pattern| FirstAndLast::of(&pattern.text)).collect();
        Self { list: patterns, reach, ends_of_names, ..Self::default() }
    }

    /// `None` if `text` is no pattern.
    pub(crate) fn one(text: &str) -> Option<Self> {
        Some(Self::new(vec![text.parse().ok()?]))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn globs(&self) -> impl Iterator<Item = Glob> {
        self.list.iter().map(Pattern::glob)
    }

    /// Whether each pattern is for a single name.
    pub(crate) fn are_names(&self) -> bool {
        self.reach == 0
    }

    fn compiled(&self, kind: FileKind) -> &Compiled {
        let is_folder = kind == FileKind::Folder;
        let cell = if is_folder { &self.for_folders } else { &self.for_files };
        cell.get_or_init(|| {
            let set = |anchored: bool| {
                let applies = |pattern: &&Pattern| {
                    pattern.reach.is_some() == anchored && (is_folder || !pattern.folders_only)
                };
                GlobSet::new(self.list.iter().filter(applies).map(Pattern::glob))
                    .expect("the list was checked when it was read")
            };
            Compiled { names: set(false), paths: set(true) }
        })
    }

    fn may_match(&self, name: &OsStr) -> bool {
        self.ends_of_names.iter().any(|ends| ends.fits(name))
    }

    /// Whether `entry` matches, lying in `folder`, which is `depth` levels below the top.
    pub(crate) fn matches(&self, folder: &Path, depth: usize, entry: Entry) -> bool {
        let compiled = || self.compiled(entry.kind);
        (self.may_match(entry.name) && compiled().names.is_match(entry.name))
            || (depth < self.reach && compiled().paths.is_match(folder.join(entry.name)))
    }

    pub(crate) fn matches_entry(&self, entry: Entry) -> bool {
        self.matches(Path::new(""), 0, entry)
    }

    pub(crate) fn matches_file(&self, name: &OsStr) -> bool {
        self.matches_entry(Entry { name, kind: FileKind::File })
    }

    pub(crate) fn matches_folder(&self, name: &OsStr) -> bool {
        self.matches_entry(Entry { name, kind: FileKind::Folder })
    }

    /// Whether `path`, taken from the top, or a folder on the way to it matches.
    pub(crate) fn covers(&self, path: &Path, kind: FileKind) -> bool {
        let mut names = bytes_of(path).split(|&byte| byte == b'/').map(as_name);
        (!self.are_names() || names.any(|name| self.may_match(name)))
            && (self.matches_path(path, kind)
                || path.ancestors().skip(1).any(|above| self.matches_path(above, FileKind::Folder)))
    }

    /// Whether `path` lies in a folder that a pattern for folders only matches.
    pub(crate) fn encloses(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|above| {
            self.matches_path(above, FileKind::Folder) && !self.matches_path(above, FileKind::File)
        })
    }

    fn matches_path(&self, path: &Path, kind: FileKind) -> bool {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return false };
        self.matches(folder, folder.iter().count(), Entry { name, kind })
    }

    /// Whether something in `listing` matches. A folder counts only for a pattern that ends in a slash.
    pub(crate) fn found_in(&self, listing: &Listing) -> bool {
        listing.iter().any(|entry| {
            let as_file = || self.matches_file(entry.name);
            match entry.kind {
                FileKind::File | FileKind::Symlink => as_file(),
                FileKind::Folder => self.matches_entry(entry) && !as_file(),
                FileKind::Special => false,
            }
        })
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patterns = Self::new(one_or_many(deserializer)?);
        let length: usize = patterns.list.iter().map(|pattern| pattern.text.len()).sum();
        if length > LONGEST_PATTERN && GlobSet::new(patterns.globs()).is_err() {
            return Err(serde::de::Error::custom("the list has too many patterns"));
        }
        Ok(patterns)
    }
}

/// Patterns for the short names of branches, each matched against the whole name.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct BranchPatterns(Patterns, #[serde(skip)] OnceLock<Option<GlobSet>>);

same_schema!(Patterns, BranchPatterns => OneOrMany);

impl BranchPatterns {
    pub(crate) fn matches(&self, branch: &str) -> bool {
        let Compiled { names, paths } = self.0.compiled(FileKind::Folder);
        paths.is_match(branch) || (!branch.contains('/') && names.is_match(branch))
    }

    /// The same whatever the case. A pattern that cannot be compiled like that is taken to match.
    pub(crate) fn matches_in_any_case(&self, branch: &str) -> bool {
        let compile = || {
            let blind = |glob: Glob| {
                GlobBuilder::new(glob.glob()).literal_separator(true).case_insensitive(true).build()
            };
            self.0.globs().map(blind).collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).ok()
        };
        self.1.get_or_init(compile).as_ref().is_none_or(|set| set.is_match(branch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_like_gitignore() {
        let list = toml::Value::from(vec!["*.key", "/.env", "deploy/*.json", "notes/"]);
        let patterns = Patterns::deserialize(list).unwrap();
        let covers = |path: &str| patterns.covers(Path::new(path), FileKind::File);
        for path in ["a.key", "x/y/a.key", ".env", "deploy/a.json", "x/notes/a"] {
            assert!(covers(path), "{path}");
        }
        for path in ["x/.env", "x/deploy/a.json", "deploy/x/a.json", "notes"] {
            assert!(!covers(path), "{path}");
        }
    }

    #[test]
    fn the_first_and_last_byte_fit_every_name_that_the_glob_matches() {
        let words = |letters: &'static [&str]| {
            let pairs = letters.iter().flat_map(move |a| letters.iter().map(move |b| [*a, *b]));
            pairs.flat_map(move |[a, b]| letters.iter().map(move |c| [a, b, c].concat()))
        };
        let parts =
            &["", "a", "é", "*", "?", "[ab]", "[!a]", "{a,b}", "{,b}", r"\*", r"\a", "]", ","];
        let mut ruled_out = 0;
        for text in words(parts) {
            let glob = glob(&text).unwrap();
            let (ends, set) = (FirstAndLast::of(&text), GlobSet::new([&glob]).unwrap());
            for name in words(&["", "a", "b", "é", "*", "]", ","]) {
                let fits = ends.fits(name.as_ref());
                assert!(fits || !set.is_match(&name), "{text} {name}");
                ruled_out += usize::from(!fits);
            }
        }
        assert!(ruled_out > 0);
    }
}
