//! Paths in the config. None of them can be empty or relative, so none can mean "here".

use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use super::patterns::{BranchPatterns, NameGlob, Patterns, glob};
use super::strings::deserialize_checked;
use crate::model::Environment;
use crate::model::paths::resolved;
use crate::model::schema_parts::{OneOrMany, same_schema};

fn has_wildcard(name: &str) -> bool {
    name.contains(['*', '?', '[', '{'])
}

/// An absolute path or pattern, in which a leading `~` is the home.
#[derive(Clone, Debug)]
pub(crate) struct UserPath(String);

impl TryFrom<String> for UserPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("the path is empty".to_owned());
        }
        if !(text.starts_with('/') || text.starts_with("~/") || text == "~") {
            return Err(format!("{text:?} is a relative path: start it with / or ~/"));
        }
        if text.trim_end() != text {
            return Err(format!("{text:?} ends in a space"));
        }
        glob(&text)?;
        Ok(Self(text))
    }
}

impl UserPath {
    /// The folder that the rest of the text starts from, and that rest.
    pub(crate) fn split(&self, env: &Environment) -> (PathBuf, &str) {
        let base = if self.0.starts_with('~') { env.home() } else { Path::new("/") };
        (base.to_owned(), self.0[1..].trim_matches('/'))
    }

    pub(crate) fn resolve(&self, env: &Environment) -> PathBuf {
        let (base, rest) = self.split(env);
        resolved(&base.join(rest))
    }
}

/// A pattern each match of which is a tree, so that it has a fixed number of levels.
#[derive(Clone, Debug)]
pub(crate) struct PlacePattern<Text>(pub(crate) Text);

impl<Text: TryFrom<String, Error: ToString>> TryFrom<String> for PlacePattern<Text> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains("**") {
            return Err(format!(
                "{text:?} would make every folder below it a tree: write * for each level"
            ));
        }
        if text.trim().is_empty() {
            return Err("the path is empty".to_owned());
        }
        text.split('/').try_for_each(|name| glob(name).map(drop))?;
        Text::try_from(text).map(Self).map_err(|error| error.to_string())
    }
}

deserialize_checked!(UserPath, PlacePattern<UserPath>, PlacePattern<String>);

/// A `keep` pattern. It covers what it matches and everything below that.
#[derive(Debug)]
pub(crate) struct KeepPattern {
    pub(crate) text: String,
    /// The whole text as a path, for a folder whose name really has brackets in it.
    pub(crate) literal: PathBuf,
    /// The folders before the first wildcard, with links resolved, and the rest.
    wild: Option<(PathBuf, GlobMatcher)>,
}

impl KeepPattern {
    /// The pattern, and what is left of it behind each link that it leads through or matches. Items are
    /// known by their real paths, which the pattern as it is written would miss.
    pub(crate) fn through_links(pattern: &UserPath, env: &Environment) -> Vec<Self> {
        let (base, rest) = pattern.split(env);
        let names: Vec<_> = rest.split('/').filter(|name| !name.is_empty()).collect();
        let mut patterns = vec![Self::new(&pattern.0, &base, &names)];
        let first = names.iter().position(|name| has_wildcard(name)).unwrap_or(names.len());
        let mut level = vec![base.join(names[..first].join("/"))];
        for (number, name) in names.iter().enumerate().skip(first) {
            // A `**` could lead through the whole disk, so only the links at its top are looked for.
            let is_deep = *name == "**";
            let Ok(wanted) = NameGlob::new(if is_deep { "*" } else { name }) else { break };
            level = level.iter().flat_map(|folder| matches_in(folder, &wanted)).collect();
            let rest = &names[number + usize::from(!is_deep)..];
            let links = level.iter().filter(|path| path.is_symlink());
            patterns.extend(links.map(|link| Self::new(&pattern.0, link, rest)));
            if is_deep {
                break;
            }
        }
        patterns
    }

    fn new(text: &str, base: &Path, mut names: &[&str]) -> Self {
        // `demo/**` is meant to keep `demo` itself too.
        while let [above @ .., "**"] = names {
            names = above;
        }
        let below = |names: &[&str]| resolved(&base.join(names.join("/")));
        let wild = names.iter().position(|name| has_wildcard(name)).and_then(|first| {
            Some((below(&names[..first]), glob(&names[first..].join("/")).ok()?.compile_matcher()))
        });
        Self { text: text.to_owned(), literal: below(names), wild }
    }

    pub(crate) fn matches(&self, path: &Path) -> bool {
        path == self.literal
            || self.wild.as_ref().is_some_and(|(base, glob)| {
                path.strip_prefix(base)
                    .is_ok_and(|rest| !rest.as_os_str().is_empty() && glob.is_match(rest))
            })
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.matches(above))
    }

    /// Whether a wildcard could match something below `folder`, which only a look at each file tells.
    pub(crate) fn may_match_below(&self, folder: &Path) -> bool {
        self.wild
            .as_ref()
            .is_some_and(|(base, _)| base.starts_with(folder) || folder.starts_with(base))
    }
}

fn matches_in(folder: &Path, name: &NameGlob) -> Vec<PathBuf> {
    if let Some(name) = name.literal() {
        return vec![folder.join(name)];
    }
    let listed = gleaner_fs::refuse_if_silent(folder).and_then(|()| folder.read_dir());
    let entries = listed.into_iter().flatten().flatten();
    entries.filter(|entry| name.matches(&entry.file_name())).map(|entry| entry.path()).collect()
}

same_schema!(UserPath, PlacePattern<UserPath>, PlacePattern<String> => String);

same_schema!(Patterns, BranchPatterns => OneOrMany);
