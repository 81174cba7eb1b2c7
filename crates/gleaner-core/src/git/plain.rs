//! Reads a repository's config and refs, where they have the plainest form that `git-config(1)` and
//! `gitrepository-layout(5)` allow. With many repositories, starting git takes far longer than the reading.
//!
//! Only a survey or a listing does this, once git has answered the same command in it, so that a git
//! which is missing or broken still keeps everything. Anything unusual is left to git. So is the last word: before anything
//! goes from a repository, git must [accept](Git::check_refs) it.

use std::path::Path;

use gleaner_fs::{FileKind, Listing, read_bounded};

use super::Git;
use super::history::is_object_id;
use super::refs::{Ref, Refs};
use super::settings::Setting;
use crate::model::error::if_present;

const SIZE_LIMIT: u64 = 256 << 20;
/// The folders of refs that all worktrees share.
pub(super) const SHARED: [&str; 3] = ["refs/heads", "refs/remotes", "refs/tags"];

impl Git<'_> {
    pub(super) fn has_answered(self, command: &str) -> bool {
        self.env.answered_by_git.as_ref().is_some_and(|all| all.lock().unwrap().contains(command))
    }

    /// The repository's settings, if its files may be read in the place of running `command`.
    pub(super) fn plain_settings(self, command: &str) -> Option<Vec<Setting>> {
        (self.has_answered(command) && self.unknown_extension().is_none()).then_some(())?;
        let has_more = self.folder.join("config.worktree").metadata().is_ok_and(|it| it.len() > 0);
        (!has_more).then_some(())?;
        let settings = settings_in(&text_of(&self.common_dir()?.join("config"))?)?;
        let is_newer = |(key, value): &Setting| {
            key == "core.repositoryformatversion" && !matches!(value.as_deref(), Some("0" | "1"))
        };
        (!settings.iter().any(is_newer)).then_some(settings)
    }

    pub(super) fn plain_refs(self, prefixes: &[&str]) -> Option<Refs> {
        self.plain_settings("for-each-ref")?;
        (self.has_plain_refs() && prefixes.iter().all(|it| SHARED.contains(it))).then_some(())?;
        refs_in(&self.common_dir()?, prefixes)
    }
}

fn text_of(file: &Path) -> Option<String> {
    String::from_utf8(read_bounded(file, SIZE_LIMIT).ok()?).ok()
}

fn settings_in(text: &str) -> Option<Vec<Setting>> {
    let word = |text: &str| {
        let is_plain = text.starts_with(|it: char| it.is_ascii_alphabetic())
            && text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        is_plain.then(|| text.to_ascii_lowercase())
    };
    let is_literal =
        |text: &&str| !text.contains(|it: char| it.is_control() || "\"\\#;".contains(it));
    let (mut settings, mut section) = (Vec::new(), None);
    for line in text.lines().map(|line| line.trim_matches([' ', '\t'])) {
        if let Some(header) = line.strip_prefix('[') {
            let header = header.strip_suffix(']')?;
            let (name, inner) = header.split_once(" \"").unzip();
            let name = word(name.unwrap_or(header)).filter(|it| !it.starts_with("include"))?;
            section = Some(match inner {
                Some(inner) => format!("{name}.{}", inner.strip_suffix('"').filter(is_literal)?),
                None => name,
            });
        } else if !line.is_empty() && !line.starts_with(['#', ';']) {
            let (key, value) = line.split_once('=').unzip();
            let key = word(key.unwrap_or(line).trim_end_matches(' '))?;
            let value = value.map(|value| value.trim_start_matches(' '));
            value.iter().all(is_literal).then_some(())?;
            settings.push((format!("{}.{key}", section.as_ref()?), value.map(Into::into)));
        }
    }
    Some(settings)
}

/// Stricter than `git-check-ref-format(1)`.
fn is_plain_name(name: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.ends_with('.')
            && part.strip_suffix(".lock").is_none()
            && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.+@#=,".contains(&it))
    };
    !name.contains("..") && name.split('/').all(is_plain)
}

/// The loose ones come first, as in git, so that none is missed while they are being packed.
fn refs_in(common_dir: &Path, prefixes: &[&str]) -> Option<Refs> {
    let (mut refs, mut symbolic) = (Refs::new(), Vec::new());
    let direct = |id: &str| {
        (is_object_id(id) && id.bytes().any(|it| it != b'0'))
            .then(|| Ref { id: id.into(), target: None })
    };
    let mut pending: Vec<String> = prefixes.iter().map(|&it| it.into()).collect();
    while let Some(folder) = pending.pop() {
        let listing = if_present(Listing::of(&common_dir.join(&folder))).ok()?;
        for entry in listing.unwrap_or_default().iter() {
            let name = format!("{folder}/{}", entry.name.to_str().filter(|it| is_plain_name(it))?);
            if entry.kind == FileKind::Folder {
                pending.push(name);
                continue;
            }
            (entry.kind == FileKind::File).then_some(())?;
            let text = text_of(&common_dir.join(&name))?;
            match text.trim_ascii_end().strip_prefix("ref: ") {
                Some(target) => symbolic.push((name, target.to_owned())),
                None => drop(refs.insert(name, direct(text.trim_ascii_end())?)),
            }
        }
    }
    let packed = if_present(read_bounded(&common_dir.join("packed-refs"), SIZE_LIMIT)).ok()?;
    let packed = String::from_utf8(packed.unwrap_or_default()).ok()?;
    let lines = packed.split_inclusive('\n').skip(packed.starts_with("# pack-refs with:").into());
    for line in lines.filter(|line| !line.starts_with('^')) {
        let (id, name) = line.strip_suffix('\n')?.split_once(' ')?;
        if prefixes.iter().any(|it| name.strip_prefix(it).is_some_and(|it| it.starts_with('/'))) {
            refs.entry(is_plain_name(name).then_some(name)?.into()).or_insert(direct(id)?);
        }
    }
    for (name, target) in &symbolic {
        let is_a_chain = symbolic.iter().any(|(other, _)| other == target);
        let id = refs.get(target).filter(|_| !is_a_chain)?.id.clone();
        refs.insert(name.clone(), Ref { id, target: Some(target.clone()) });
    }
    Some(refs)
}

#[cfg(test)]
mod tests {
    use gleaner_testkit::Sandbox;

    use super::*;

    #[test]
    fn settings_are_read_as_git_lists_them_or_not_at_all() {
        let sandbox = Sandbox::new();
        let folder = sandbox.folder("any");
        for (text, is_plain) in [
            ("[Core]\n\tBare = false\r\n; a note\n\tflag\n\tempty =\n", true),
            ("[branch \"A/b.c\"]\n merge=refs/heads/x  y \n[branch \"\"]\nx=a=b", true),
            ("[remote \"o\"]\nurl = a\nurl = é\nfetch = +refs/*:refs/*\n", true),
            ("[a]\nb = c # d\n", false),
            ("[a]\nb = \"c\"\n", false),
            ("[a]\nb = c\\\nd\n", false),
            ("[a]\nb = c\td\n", false),
            ("[a] b = c\n", false),
            ("[a.B]\nc = d\n", false),
            ("[a \"b\\\"c\"]\nd = e\n", false),
            ("[includeIf \"gitdir:/\"]\npath = other\n", false),
            ("\u{feff}[a]\nb = c\n", false),
        ] {
            folder.write("config", text);
            let listed = folder.git(["config", "--list", "-z", "--file", "config"]);
            let line = |(key, value): Setting| {
                format!("{key}{}\0", value.map(|it| format!("\n{it}")).unwrap_or_default())
            };
            let read = settings_in(text).map(|all| all.into_iter().map(line).collect::<String>());
            assert_eq!(read, is_plain.then_some(listed), "{text:?}");
        }
    }

    #[test]
    fn refs_are_read_as_git_lists_them_or_not_at_all() {
        let sandbox = Sandbox::new();
        let shop = sandbox.repository("shop");
        let read = || {
            let line = |(name, it): (String, Ref)| {
                format!("{name} {} {}.", it.id, it.target.unwrap_or_default())
            };
            Some(refs_in(&shop.join(".git"), &SHARED)?.into_iter().map(line).collect::<Vec<_>>())
        };
        for step in [
            "git branch claude/one; git branch claude-two; git tag -am v1 v1.0",
            "git update-ref refs/remotes/origin/main HEAD; git update-ref refs/headsup/x HEAD",
            "git pack-refs --all",
            "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main",
            "git commit -q --allow-empty -m More; git branch -f claude/one; git branch -D claude-two",
        ] {
            shop.shell(step);
            let format = "--format=%(refname) %(objectname) %(symref).";
            let listed = shop.git([&["for-each-ref", format][..], &SHARED].concat());
            assert_eq!(read(), Some(listed.lines().map(Into::into).collect()), "{step}");
        }
        for (name, text) in [
            ("x.lock", ""),
            ("empty", ""),
            ("zero", &*"0".repeat(40)),
            ("dangling", "ref: refs/heads/none"),
        ] {
            let file = format!(".git/refs/heads/{name}");
            shop.write(&file, text);
            assert_eq!(read(), None, "{name}");
            shop.shell(&format!("rm {file}"));
        }
    }
}
