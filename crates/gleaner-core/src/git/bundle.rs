//! Bundles, as `gitformat-bundle(5)` describes them, and the refs that keep what a bundle builds on.
//!
//! `git bundle create` takes only what refs reach, and refuses to make an empty one. So the header is
//! written here, and the pack also gets staged files and the commits that only a reflog names.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use super::Git;
use super::history::range;
use crate::model::{Answer, Fault, cannot};

/// Whose objects a bundle is for, beside those that are named.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reach {
    Named,
    /// Also this worktree's index.
    Worktree,
    /// Also every ref, reflog and index of the repository.
    Repository,
}

/// What is to go into a bundle.
#[derive(Debug)]
pub(crate) struct Bundle {
    reach: Reach,
    names: Vec<String>,
    /// The commits that it builds on, and leaves out with all their history.
    pub(crate) bases: Vec<String>,
    /// How many commits it has.
    pub(crate) commits: usize,
}

impl Bundle {
    fn revisions(&self) -> Vec<u8> {
        // Git leaves out a base's files only where some commit in the bundle follows it.
        let trees = self.bases.iter().map(|base| format!("{base}^{{tree}}"));
        range(&self.names, self.bases.iter().cloned().chain(trees))
    }

    fn header(&self, refs: &[(&str, String)]) -> String {
        let is_sha256 = refs.iter().any(|(id, _)| id.len() == 64);
        let start = if is_sha256 {
            "# v3 git bundle\n@object-format=sha256\n"
        } else {
            "# v2 git bundle\n"
        };
        let bases = self.bases.iter().map(|base| format!("-{base} base\n"));
        let refs = refs.iter().map(|(id, name)| format!("{id} {name}\n"));
        [start.to_owned()].into_iter().chain(bases).chain(refs).chain(["\n".into()]).collect()
    }
}

fn lines(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).lines().map(Into::into).collect()
}

/// The bundle's file, and where its pack begins.
fn open(bundle: &Path) -> Answer<(File, u64)> {
    let open = || {
        let mut reader = BufReader::new(gleaner_fs::open_regular(bundle)?);
        let mut start = 0;
        loop {
            match reader.skip_until(b'\n')? as u64 {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                1 => return Ok((reader.into_inner(), start + 1)),
                length => start += length,
            }
        }
    };
    open().map_err(|error: io::Error| cannot("read", bundle, &error))
}

impl Git<'_> {
    /// Chooses the bundle for `names`, of which those that name nothing are passed over. It leaves out
    /// the history of the commits `kept`.
    pub(crate) fn plan_bundle(
        self,
        reach: Reach,
        names: Vec<String>,
        kept: &[&str],
    ) -> Answer<Bundle> {
        let call = self.call(["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any"]);
        let all: &[_] =
            if matches!(reach, Reach::Repository) { &["--all", "--reflog"] } else { &[] };
        let tips = lines(&call.args(all).args(["--stdin"]).input(range(&names, [""; 0])).output()?);
        let tips: Vec<_> = tips.iter().map(String::as_str).collect();
        let own = self.graph(&tips, kept)?;
        let parents = own.parents.values().flatten().map(String::as_str);
        let edge: BTreeSet<_> = parents.chain(tips).filter(|commit| !own.has(commit)).collect();
        // Of those, only the ones that lie behind no other.
        let behind: Vec<_> = edge.iter().map(|commit| format!("{commit}^@")).collect();
        let bases = if edge.len() < 2 {
            edge.into_iter().map(Into::into).collect()
        } else {
            lines(&self.call(["rev-list", "--stdin"]).input(range(edge, behind)).output()?)
        };
        Ok(Bundle { reach, names, bases, commits: own.order.len() })
    }

    /// Fails if any object that the bundle needs is missing.
    fn list(self, bundle: &Bundle, options: &[&str]) -> Answer<Vec<u8>> {
        let more: &[_] = match bundle.reach {
            Reach::Named => &[],
            Reach::Worktree => &["--single-worktree", "--indexed-objects"],
            Reach::Repository => &["--all", "--reflog", "--indexed-objects"],
        };
        let call =
            self.call(["rev-list", "--objects", "--ignore-missing", "--missing=allow-promisor"]);
        call.args(options).args(more).args(["--stdin"]).input(bundle.revisions()).output()
    }

    /// About how large it would be.
    pub(crate) fn bundle_size(self, bundle: &Bundle) -> Answer<u64> {
        let size = String::from_utf8_lossy(&self.list(bundle, &["--disk-usage"])?).trim().parse();
        size.map_err(|_| Fault::UnknownForm("gave a size"))
    }

    /// Writes it to the empty `file` at `path`, with these `refs` as (id, full name). Then git reads
    /// it back, in the empty folder `scratch`, and must find every object in it.
    pub(crate) fn write_bundle(
        self,
        bundle: &Bundle,
        refs: &[(&str, String)],
        (mut file, path): (File, &Path),
        scratch: &Path,
    ) -> Answer<()> {
        let objects = self.list(bundle, &[])?;
        let wanted = lines(&objects);
        file.write_all(bundle.header(refs).as_bytes())
            .map_err(|error| cannot("write", path, &error))?;
        self.call(["pack-objects", "--stdout", "--quiet"]).input(objects).stdout(file).output()?;

        let (pack, index) = (scratch.join("read.pack"), scratch.join("read.idx"));
        let (file, start) = open(path)?;
        let file =
            super::pack::at_offset(file, start).map_err(|error| cannot("read", path, &error))?;
        self.call(["index-pack", "--stdin"]).args([&pack]).stdin(file).output()?;
        let index = File::open(&index).map_err(|error| cannot("read", &index, &error))?;
        let format = refs.iter().any(|(id, _)| id.len() == 64).then_some("--object-format=sha256");
        let listed = lines(&self.call(["show-index"]).args(format).stdin(index).output()?);
        let held: HashSet<_> = listed.iter().filter_map(|line| line.split(' ').nth(1)).collect();
        match wanted.iter().filter_map(|line| line.split(' ').next()).find(|id| !held.contains(id))
        {
            Some(lost) => Err(Fault::MissingObject(lost.into())),
            None => Ok(()),
        }
    }

    /// Adds a bundle's objects, and no ref.
    pub(crate) fn unbundle(self, bundle: &Path) -> Answer<()> {
        let (file, start) = open(bundle)?;
        self.unpack_from(file, start, bundle)
    }

    /// Copies in these commits and their history, which it has only borrowed.
    pub(crate) fn copy_in(self, commits: &[String]) -> Answer<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let call = self.call(["pack-objects", "--revs", "--quiet"]);
        let call = call.args([self.folder.join("objects/pack/pack")]);
        call.input(range(commits, [""; 0])).writing().output().map(drop)
    }

    /// Keeps `commits` from `git gc`, with a ref for each below `prefix`.
    pub(crate) fn anchor(self, prefix: &str, commits: &[String]) -> Answer<()> {
        self.change_refs(commits.iter().map(|id| format!("update {prefix}/{id} {id}")))
    }

    /// Deletes what [`Self::anchor`] made, if it is there.
    pub(crate) fn drop_anchors(self, prefix: &str, commits: &[String]) -> Answer<()> {
        self.change_refs(commits.iter().map(|id| format!("delete {prefix}/{id}")))
    }

    fn change_refs(self, commands: impl Iterator<Item = String>) -> Answer<()> {
        let commands = range(commands, [""; 0]);
        if commands.is_empty() {
            return Ok(());
        }
        self.call(["update-ref", "--no-deref", "--stdin"]).input(commands).writing().output()?;
        gleaner_fs::flush_filesystem(self.folder)
            .map_err(|error| cannot("write to", self.folder, &error))
    }
}
