//! A repository's own config file, and the `[branch]` sections in it.
//!
//! Git edits one section per process. So the text is edited here, git is asked whether the new
//! text means exactly what was intended, and that is put in place under git's own lock.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use gleaner_fs::Replacement;

use super::{Git, records};
use crate::model::{ItemError, ItemResult, cannot};

/// A key such as `branch.main.remote`, and its value unless it stands alone.
pub(crate) type Setting = (String, Option<String>);

/// The branch that a key belongs to, and the rest of the key.
pub(crate) fn branch_of(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix("branch.")?.rsplit_once('.')
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

fn header(branch: &str) -> String {
    format!("[branch \"{}\"]", escaped(branch))
}

impl Git<'_> {
    pub(crate) fn settings(self) -> ItemResult<Vec<Setting>> {
        let plain =
            self.plain_settings("config").filter(|_| !self.folder.join("commondir").exists());
        plain.map_or_else(|| self.settings_in(&self.folder.join("config"), "--includes"), Ok)
    }

    fn settings_in(self, file: &Path, includes: &str) -> ItemResult<Vec<Setting>> {
        let output =
            self.call(["config", "--list", "-z", includes, "--file"]).args([file]).output()?;
        let parse = |record| {
            let record = String::from_utf8_lossy(record);
            let (key, value) = record.split_once('\n').unzip();
            (key.unwrap_or(&record).into(), value.map(Into::into))
        };
        Ok(records(&output).map(parse).collect())
    }

    pub(crate) fn remove_sections(self, branches: &[&str]) -> ItemResult<()> {
        let headers: HashSet<_> =
            branches.iter().map(|branch| header(branch).into_bytes()).collect();
        let is_gone =
            |key: &str| branch_of(key).is_some_and(|(branch, _)| branches.contains(&branch));
        let mut left = HashSet::new();
        let edited = self.edit_settings(|text, settings| {
            let gone = settings.extract_if(.., |(key, _)| is_gone(key));
            left = gone.filter_map(|(key, _)| Some(branch_of(&key)?.0.to_owned())).collect();
            let mut is_dropped = false;
            let kept = text.split_inclusive(|&byte| byte == b'\n').filter(|line| {
                if line.trim_ascii().starts_with(b"[") {
                    is_dropped = headers.contains(line.trim_ascii());
                }
                !is_dropped
            });
            kept.flatten().copied().collect()
        })?;
        // The file was written by hand in some other way, which is git's to understand.
        for branch in left.into_iter().filter(|_| !edited) {
            let section = format!("branch.{branch}");
            self.call(["config", "--local", "--remove-section", &section]).writing().output()?;
        }
        Ok(())
    }

    /// Adds these settings, except those of a branch that has some already.
    pub(crate) fn add_sections(self, wanted: &[&Setting]) -> ItemResult<()> {
        let edited = self.edit_settings(|text, settings| {
            let present: HashSet<_> =
                settings.iter().filter_map(|(key, _)| Some(branch_of(key)?.0.to_owned())).collect();
            let mut added = String::from(if text.ends_with(b"\n") { "" } else { "\n" });
            let mut section = None;
            for setting @ (key, value) in wanted {
                let Some((branch, name)) =
                    branch_of(key).filter(|(branch, _)| !present.contains(*branch))
                else {
                    continue;
                };
                if section.replace(branch) != Some(branch) {
                    let _ = writeln!(added, "{}", header(branch));
                }
                let value = value.as_ref().map(|value| format!(" = \"{}\"", escaped(value)));
                let _ = writeln!(added, "\t{name}{}", value.unwrap_or_default());
                settings.push((*setting).clone());
            }
            [text, added.as_bytes()].concat()
        })?;
        if edited { Ok(()) } else { Err(ItemError::SettingsMisread) }
    }

    /// `edit` returns the new text, and turns the list into what that must mean. Says whether it does.
    fn edit_settings(
        self,
        edit: impl FnOnce(&[u8], &mut Vec<Setting>) -> Vec<u8>,
    ) -> ItemResult<bool> {
        let file = crate::model::paths::resolved(&self.folder.join("config"));
        let failure = |error: std::io::Error| cannot("rewrite", &file, &error);
        let mut replacement = Replacement::of(&file, 64 << 20).map_err(failure)?;
        let before = self.settings_in(&file, "--no-includes")?;
        let mut intended = before.clone();
        let text = edit(replacement.original(), &mut intended);
        if intended == before {
            return Ok(true);
        }
        replacement.write(&text).map_err(failure)?;
        if self.settings_in(replacement.path(), "--no-includes").ok() != Some(intended) {
            return Ok(false);
        }
        replacement.commit().map(|()| true).map_err(failure)
    }
}

/// Whether two names of a branch that differ in case are one branch.
///
/// A ref is a file, so where the filesystem ignores case, `git switch Claude/x` finds `claude/x`. HEAD
/// then has the name as it was typed, while git lists the branch as its file is spelled.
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
