//! Reads a linked worktree's index as `gitformat-index(5)` has it, on the terms of [`super::plain`].
//!
//! Git is still asked unless the file's checksum is right, and it has no conflict, nor an extension that a
//! reader must know.

use std::borrow::Cow;

use gleaner_fs::{Metadata, unix_time};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::Git;
use super::content::Mode;
use crate::model::ItemResult;

const SIZE_LIMIT: u64 = 1 << 30;

pub(super) struct Indexed<'a> {
    pub(super) path: Cow<'a, [u8]>,
    pub(super) mode: Mode,
    pub(super) id: &'a [u8],
    /// A sparse checkout leaves it out.
    pub(super) is_skipped: bool,
    pub(super) seen: Seen,
}

/// A file's two dates and its length when git last found it unchanged, each cut to 32 bits. It shows no more
/// than `git status` does, so nothing may go on it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Seen([u32; 5]);

impl Seen {
    pub(crate) fn length(self) -> u64 {
        self.0[4].into()
    }

    /// Adds this file to the `sum` of a folder's, in any order.
    pub(crate) fn add_to(self, sum: &mut u64) {
        let mix = |hash: u64, &number: &u32| {
            (hash ^ u64::from(number)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        *sum = sum.wrapping_add(self.0.iter().fold(1, mix));
    }
}

impl From<&Metadata> for Seen {
    #[expect(clippy::cast_possible_truncation, reason = "git cuts them too")]
    fn from(file: &Metadata) -> Self {
        let [changed, modified] = [file.changed, file.modified].map(unix_time);
        let numbers = [changed.0, changed.1, modified.0, modified.1, file.length.cast_signed()];
        Self(numbers.map(|it| it.cast_unsigned() as u32))
    }
}

impl Git<'_> {
    /// Fails if git cannot read it. This lists nothing, so it is quick however large the index is.
    pub(crate) fn try_the_index(self) -> ItemResult<()> {
        self.call(["ls-files", "--", ".git"]).output().map(drop)
    }

    /// What `answer` makes of the index. `None` if git has to be asked.
    pub(super) fn with_index<T>(self, answer: impl FnOnce(&[Indexed]) -> T) -> Option<T> {
        self.folder.parent().filter(|above| above.ends_with("worktrees"))?;
        if self.env.answered_by_git.is_some() && !self.has_answered("ls-files") {
            self.try_the_index().ok()?;
        }
        self.plain_settings("ls-files")?;
        let bytes = gleaner_fs::read_bounded(&self.folder.join("index"), SIZE_LIMIT).ok()?;
        Some(answer(&parse(&bytes)?))
    }
}

/// The file without its checksum, and how long ids are.
fn verified<Hash: Digest>(file: &[u8]) -> Option<(&[u8], usize)> {
    let (content, checksum) =
        file.split_at_checked(file.len().checked_sub(<Hash as Digest>::output_size())?)?;
    (Hash::digest(content)[..] == *checksum).then_some((content, checksum.len()))
}

fn number<const BYTES: usize>(rest: &mut &[u8]) -> Option<usize> {
    Some(rest.split_off(..BYTES)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}

fn parse(file: &[u8]) -> Option<Vec<Indexed<'_>>> {
    const HAS_MORE_FLAGS: usize = 0x4000;
    const STAGE: usize = 0x3000;
    const SKIP_WORKTREE: usize = 0x4000;
    const INTENT_TO_ADD: usize = 0x2000;
    let (content, id_bytes) = verified::<Sha1>(file).or_else(|| verified::<Sha256>(file))?;
    let mut rest = content.strip_prefix(b"DIRC")?;
    let version = number::<4>(&mut rest).filter(|version| (2..=4).contains(version))?;
    let mut entries: Vec<Indexed> = Vec::new();
    for _ in 0..number::<4>(&mut rest)? {
        let start = rest.len();
        // Two times, the device and the inode; and after the mode, the owner, the group and the size.
        let (status, _) = rest.get(..40)?.as_chunks();
        let seen = Seen([0, 1, 2, 3, 9].map(|at| u32::from_be_bytes(status[at])));
        rest.split_off(..24)?;
        let mode = match number::<4>(&mut rest)? {
            0o100_644 => Mode::File,
            0o100_755 => Mode::Executable,
            0o120_000 => Mode::Symlink,
            0o160_000 => Mode::Submodule,
            _ => return None,
        };
        rest.split_off(..12)?;
        let id = rest.split_off(..id_bytes)?;
        let flags = number::<2>(&mut rest).filter(|flags| flags & STAGE == 0)?;
        let extended = if flags & HAS_MORE_FLAGS != 0 { number::<2>(&mut rest)? } else { 0 };
        (extended & !(SKIP_WORKTREE | INTENT_TO_ADD) == 0).then_some(())?;
        let dropped = if version == 4 { Some(offset(&mut rest)?) } else { None };
        let name = rest.split_off(..memchr::memchr(0, rest)?)?;
        let path = if let Some(dropped) = dropped {
            rest.split_off(..1)?;
            let previous = entries.last().map_or(&[][..], |entry| &entry.path);
            [&previous[..previous.len().checked_sub(dropped)?], name].concat().into()
        } else {
            rest.split_off(..8 - (start - rest.len()) % 8)?;
            name.into()
        };
        // Git relies on that order too.
        entries.last().is_none_or(|previous| previous.path < path).then_some(())?;
        entries.push(Indexed { path, mode, id, is_skipped: extended & SKIP_WORKTREE != 0, seen });
    }
    while !rest.is_empty() {
        // One in lower case changes what the entries mean, as with a split or a sparse index.
        rest.split_off(..4)?[0].is_ascii_uppercase().then_some(())?;
        let length = number::<4>(&mut rest)?;
        rest.split_off(..length)?;
    }
    Some(entries)
}

/// A number in the form that a pack has for an offset.
fn offset(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = number::<1>(rest)?;
        value = value.checked_mul(128)? + (byte & 127);
        if byte < 128 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use gleaner_testkit::Sandbox;

    use super::*;

    /// As `git ls-files -t --stage` has it, without the modes and the stages.
    fn listed(file: &Path) -> Option<Vec<String>> {
        let line = |entry: &Indexed| {
            let (tag, path) =
                (if entry.is_skipped { 'S' } else { 'H' }, String::from_utf8_lossy(&entry.path));
            format!("{tag} {:?} {} {path}", entry.mode, hex::encode(entry.id))
        };
        Some(parse(&std::fs::read(file).unwrap())?.iter().map(line).collect())
    }

    #[test]
    fn it_reads_what_git_lists_or_nothing() {
        for format in ["sha1", "sha256"] {
            let sandbox = Sandbox::new();
            let shop = sandbox.folder("shop");
            shop.git(["init", "--quiet", &format!("--object-format={format}")]);
            let long = "long/".repeat(60) + "name";
            for name in
                ["a", "ab", "abc/d", "abc/de f", "\u{e9}", "1234567", "12345678", &long, "z"]
            {
                shop.write(name, name);
            }
            gleaner_fs::symlink("a", shop.join("link")).unwrap();
            shop.git(["add", "."]);
            shop.git(["update-index", "--chmod=+x", "z"]);
            shop.git(["commit", "--quiet", "-m", "Start"]);
            shop.write("planned", "");
            let index = shop.join(".git/index");
            for change in [
                &["status"][..],
                &["add", "--intent-to-add", "planned"],
                &["update-index", "--skip-worktree", "ab"],
                &["update-index", "--index-version", "4"],
            ] {
                shop.git(change);
                let by_git = shop.git(["ls-files", "-z", "-t", "--stage"]);
                let line = |line: &str| {
                    let (fields, path) = line.split_once('\t').unwrap();
                    let fields: Vec<_> = fields.split(' ').collect();
                    let mode = Mode::parse(fields[1].as_bytes()).unwrap();
                    format!("{} {mode:?} {} {path}", fields[0], fields[2])
                };
                assert_eq!(listed(&index), Some(by_git.split_terminator('\0').map(line).collect()));
            }
            let whole = std::fs::read(&index).unwrap();
            assert!((0..whole.len()).all(|length| parse(&whole[..length]).is_none()));
            shop.git(["update-index", "--split-index"]);
            assert_eq!(listed(&index), None);
        }
    }
}
