//! The `keep` patterns. One covers what it matches and everything below that.
//!
//! Items are known by their real paths, which a pattern that leads through a link would miss. So a
//! pattern is first written out once more for each such link.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use globset::GlobMatcher;

use super::strings::deserialize_from_str;
use super::{Expander, Hidden, Links, Location, NameGlob, PatternError, glob, has_wildcard};
use crate::model::paths::resolved;
use crate::model::schema_parts::same_schema;
use crate::model::{Environment, ItemResult, cannot};

/// One value of `keep`.
#[derive(Debug)]
pub(crate) struct KeepSetting(Location);

impl FromStr for KeepSetting {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let location = text.parse()?;
        glob(text).map(|_| Self(location))
    }
}

deserialize_from_str!(KeepSetting);
same_schema!(KeepSetting => String);

impl KeepSetting {
    /// What it stands for in any of these environments. If none has its variable, it may mean anything.
    pub(crate) fn patterns(&self, views: &[Environment]) -> ItemResult<Vec<KeepPattern>> {
        let starts: BTreeSet<_> = views.iter().flat_map(|env| self.0.starts(env)).collect();
        if starts.is_empty() {
            return Err(cannot("apply the keep pattern", self.0.text.as_ref(), &Location::UNSET));
        }
        Ok(starts.iter().flat_map(|start| KeepPattern::through_links(&self.0, start)).collect())
    }
}

#[derive(Debug)]
pub(crate) struct KeepPattern {
    /// As the config has it.
    pub(crate) text: String,
    /// The whole pattern as a path, for a folder whose name really has brackets in it.
    pub(crate) literal: PathBuf,
    /// The real path of the folder before the first wildcard, and the rest.
    wild: Option<(PathBuf, GlobMatcher)>,
}

impl KeepPattern {
    /// The pattern `written`, from one of its starts, and what is left of it behind each link that it
    /// leads through or matches.
    fn through_links(written: &Location, start: &Path) -> Vec<Self> {
        let names: Vec<_> = written.below.split('/').filter(|name| !name.is_empty()).collect();
        let mut patterns = vec![Self::new(&written.text, start, &names)];
        let (plain, wild) = names.split_at(names.iter().take_while(|it| !has_wildcard(it)).count());
        // A `**` could lead through the whole disk, so only the links at its top are looked for.
        let fixed = wild.iter().take_while(|name| **name != "**").count();
        let levels =
            wild.iter().take(fixed + 1).map(|name| NameGlob::new(&name.replace("**", "*")));
        let levels: Vec<_> = levels.map_while(Result::ok).collect();
        let top = start.join(plain.join("/"));
        Expander(Hidden::Matched, Links::Followed).paths(&top, &levels, |found| {
            if found.path.is_symlink() {
                let matched = levels.len() - found.rest.len();
                patterns.push(Self::new(&written.text, &found.path, &wild[matched.min(fixed)..]));
            }
            true
        });
        patterns
    }

    fn new(text: &str, start: &Path, mut names: &[&str]) -> Self {
        // `demo/**` is meant to keep `demo` itself too.
        while let [above @ .., "**"] = names {
            names = above;
        }
        let below = |names: &[&str]| resolved(&start.join(names.join("/")));
        let wild = names.iter().position(|name| has_wildcard(name)).and_then(|first| {
            Some((below(&names[..first]), glob(&names[first..].join("/")).ok()?.compile_matcher()))
        });
        Self { text: text.to_owned(), literal: below(names), wild }
    }

    pub(crate) fn matches(&self, path: &Path) -> bool {
        path == self.literal
            || self.wild.as_ref().is_some_and(|(top, glob)| {
                path.strip_prefix(top)
                    .is_ok_and(|rest| !rest.as_os_str().is_empty() && glob.is_match(rest))
            })
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.matches(above))
    }

    /// Whether a wildcard could match something below `folder`, which only a look at each file tells.
    pub(crate) fn may_match_below(&self, folder: &Path) -> bool {
        let top = self.wild.as_ref().map(|(top, _)| top);
        top.is_some_and(|top| top.starts_with(folder) || folder.starts_with(top))
    }
}
