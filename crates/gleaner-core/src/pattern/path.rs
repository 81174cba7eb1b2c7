//! Patterns for the paths below a folder, and the one way to find them on the disk.
//!
//! What a pattern matches decides what is kept or deleted, so each use states its own rules. A search
//! for what protects looks widely, and a search for what may go looks narrowly:
//!
//! | Use | Hidden names | Links | A folder that cannot be read |
//! |---|---|---|---|
//! | `keep`, `references` | matched | followed | `references` warns, or holds every tree |
//! | a file that a script sources | not by a leading `*` or `?` | followed | the same |
//! | a workspace's members, a conversation's record, ssh's `Include` | only by a leading dot | followed | is empty |
//! | evidence of an output, a cache's marker | matched | not followed | is empty |
//! | a place of trees, a store's entries | only by a leading dot | not followed | a warning |

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, FileKind, Listing};

use super::{NameGlob, PatternError};

/// A glob for each level below some folder.
#[derive(Debug)]
pub(crate) struct PathPattern {
    pub(crate) levels: Vec<NameGlob>,
    /// It ends in a slash.
    pub(crate) folders_only: bool,
}

impl PathPattern {
    pub(crate) fn new(text: &str) -> Result<Self, PatternError> {
        Self::with(text, NameGlob::new)
    }

    /// The same, with `level` to read each name.
    pub(crate) fn with(
        text: &str,
        level: impl Fn(&str) -> Result<NameGlob, PatternError>,
    ) -> Result<Self, PatternError> {
        let levels = text.split('/').filter(|name| !name.is_empty()).map(level);
        Ok(Self { levels: levels.collect::<Result<_, _>>()?, folders_only: text.ends_with('/') })
    }

    /// Whether each name in `text` leads further down, so that it cannot name or leave its folder.
    pub(crate) fn stays_inside(text: &str) -> bool {
        text.trim_end_matches('/').split('/').all(|name| !["", ".", ".."].contains(&name))
    }
}

/// Which globs match a name that starts with a dot.
#[derive(Clone, Copy)]
pub(crate) enum Hidden {
    Matched,
    /// All but those that start with `*` or `?`.
    NotByWildcard,
    /// Those that start with a dot.
    OnlyByDot,
}

impl Hidden {
    /// Whether `glob` matches `name` under this rule.
    pub(crate) fn matches(self, glob: &NameGlob, name: &OsStr) -> bool {
        let allows_hidden = || match self {
            Self::Matched => true,
            Self::NotByWildcard => !glob.text().starts_with(['*', '?']),
            Self::OnlyByDot => glob.text().starts_with('.'),
        };
        (!name.as_encoded_bytes().starts_with(b".") || allows_hidden()) && glob.matches(name)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Links {
    /// A link to a folder is entered, though a `**` goes no deeper through it. A name without a wildcard
    /// is taken as it is written: it may be `..`, and nothing need be there.
    Followed,
    /// A link can be a match, but is never entered. Every name comes from its folder's listing.
    NotFollowed,
}

/// A path that matches the first levels of a pattern.
pub(crate) struct Match<'p> {
    pub(crate) path: PathBuf,
    /// `None` if no listing has shown it.
    pub(crate) kind: Option<FileKind>,
    /// The levels that are left. With none, it matches the whole pattern.
    pub(crate) rest: &'p [NameGlob],
}

impl<'p> Match<'p> {
    /// The folder at which an expansion of `levels` starts.
    pub(crate) fn start(folder: impl Into<PathBuf>, levels: &'p [NameGlob]) -> Self {
        Self { path: folder.into(), kind: Some(FileKind::Folder), rest: levels }
    }
}

/// Finds what a [`PathPattern`] matches.
#[derive(Clone, Copy)]
pub(crate) struct Expander(pub(crate) Hidden, pub(crate) Links);

impl Expander {
    /// The matches of `levels` below `folder`, where it does not matter that a folder cannot be read.
    pub(crate) fn paths(
        self,
        folder: &Path,
        levels: &[NameGlob],
        admits: impl FnMut(&Match) -> bool,
    ) -> Vec<PathBuf> {
        let open = if self.1 == Links::Followed { Dir::open } else { Dir::open_exact };
        let list = |folder: &Path| open(folder).and_then(|dir| dir.list()).unwrap_or_default();
        self.expand(Match::start(folder, levels), list, admits).map(|found| found.path).collect()
    }

    /// The whole matches at or below `start`, depth first. Folders are read by `list`, and only as the
    /// matches are asked for. Each path on the way is offered to `admits`, which can rule it out with
    /// all that is below it.
    pub(crate) fn expand<L: Borrow<Listing>>(
        self,
        start: Match<'_>,
        mut list: impl FnMut(&Path) -> L,
        mut admits: impl FnMut(&Match) -> bool,
    ) -> impl Iterator<Item = Match<'_>> {
        let Self(hidden, links) = self;
        let mut pending = vec![start];
        std::iter::from_fn(move || {
            loop {
                let Match { path, kind, rest: levels } = pending.pop()?;
                let Some((glob, deeper)) = levels.split_first() else {
                    return Some(Match { path, kind, rest: levels });
                };
                match (kind, links) {
                    (Some(FileKind::Folder), _)
                    | (Some(FileKind::Symlink) | None, Links::Followed) => {}
                    _ => continue,
                }
                if let Some(name) = glob.literal().filter(|_| links == Links::Followed) {
                    let below = Match { path: path.join(name), kind: None, rest: deeper };
                    pending.extend(Some(below).filter(&mut admits));
                    continue;
                }
                let (listing, first) = (list(&path), pending.len());
                let named = listing.borrow().iter().filter(|it| hidden.matches(glob, it.name));
                let children = named.map(|entry| {
                    let goes_on = glob.is_any_depth() && entry.kind == FileKind::Folder;
                    let rest = if goes_on { levels } else { deeper };
                    Match { path: path.join(entry.name), kind: Some(entry.kind), rest }
                });
                pending.extend(children.filter(&mut admits));
                // The stack is to give them back in the listing's order.
                pending[first..].reverse();
                if glob.is_any_depth() {
                    pending.push(Match { path, kind, rest: deeper });
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Hidden::{Matched, NotByWildcard, OnlyByDot};
    use super::Links::{Followed, NotFollowed};
    use super::*;

    #[test]
    fn each_rule_changes_only_what_it_is_about() {
        let sandbox = gleaner_testkit::Sandbox::new();
        let top = sandbox.folder("top").write("a/f", "").write("a/b/f", "").write(".h/f", "");
        top.symlink("link", "a").write("[x]/g", "").write("x/g", "").write("skipped/f", "");
        for (hidden, links, pattern, expected) in [
            (Matched, NotFollowed, "*/f", ".h/f a/f"),
            (OnlyByDot, NotFollowed, "*/f", "a/f"),
            (OnlyByDot, NotFollowed, ".*/f", ".h/f"),
            (OnlyByDot, NotFollowed, "{.h,a}/f", "a/f"),
            (NotByWildcard, NotFollowed, "{.h,a}/f", ".h/f a/f"),
            (NotByWildcard, NotFollowed, "?h/f", ""),
            (OnlyByDot, Followed, "*/f*", "a/f link/f"),
            (OnlyByDot, NotFollowed, "l*", "link"),
            (OnlyByDot, NotFollowed, "link/f", ""),
            (OnlyByDot, NotFollowed, "**/f", "a/b/f a/f"),
            (OnlyByDot, Followed, "**/f*", "a/b/f a/f link/f"),
            (OnlyByDot, NotFollowed, "**/a", "a"),
            (OnlyByDot, Followed, "x/../absent", "x/../absent"),
            (OnlyByDot, NotFollowed, "x/../a", ""),
            (OnlyByDot, NotFollowed, "A", ""),
            (OnlyByDot, NotFollowed, "[x]/g", "[x]/g x/g"),
        ] {
            let levels = PathPattern::new(pattern).unwrap().levels;
            let found =
                Expander(hidden, links).paths(&top, &levels, |it| !it.path.ends_with("skipped"));
            let mut found: Vec<_> =
                found.iter().map(|it| it.strip_prefix(&*top).unwrap().to_str().unwrap()).collect();
            found.sort_unstable();
            assert_eq!(found.join(" "), expected, "{pattern}");
        }
    }
}
