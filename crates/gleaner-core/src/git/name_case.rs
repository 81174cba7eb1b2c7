//! Whether two names of a branch that differ in case are one branch.
//!
//! A ref is a file, so where the filesystem ignores case, `git switch Claude/x` finds `claude/x`. HEAD
//! then has the name as it was typed, while git lists the branch as its file is spelled.

use std::path::Path;

use super::settings::Setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NameCase {
    Matters,
    Ignored,
}

impl NameCase {
    /// Git sets `core.ignoreCase` only when it makes a repository, which may have been moved since.
    pub(crate) fn of(common_dir: &Path, settings: &[Setting]) -> Self {
        let is_false =
            |value: &String| ["", "0", "false", "no", "off"].contains(&&*value.to_lowercase());
        let stated = settings.iter().rfind(|(key, _)| key == "core.ignorecase");
        let is_stated = stated.is_some_and(|(_, value)| !value.as_ref().is_some_and(is_false));
        if is_stated || gleaner_fs::ignores_case(&common_dir.join("HEAD")) {
            Self::Ignored
        } else {
            Self::Matters
        }
    }

    pub(crate) fn same(self, one: &str, other: &str) -> bool {
        let folded = |name| str::chars(name).flat_map(char::to_lowercase);
        one == other || (self == Self::Ignored && folded(one).eq(folded(other)))
    }
}
