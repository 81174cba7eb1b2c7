//! Bundles, as `gitformat-bundle(5)` describes them, and what a bundle builds on.
//!
//! `git bundle create` takes only what refs reach, and refuses to make an empty one. So the header is
//! written here, and the pack also gets staged files and the commits that only a reflog names.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use gleaner_fs::Room;

use super::Git;
use super::content::lfs_object;
use super::history::range;
use super::objects::Objects;
use super::pack::{at_offset, prepare_to_lend};
use crate::model::paths::resolved;
use crate::model::{ItemError, ItemResult, OrCannot, cannot};

pub(crate) const LFS_STORE: &str = "lfs/objects";

/// People link it to another disk.
pub(crate) fn lfs_store(common_dir: &Path) -> PathBuf {
    resolved(&common_dir.join(LFS_STORE))
}

pub(super) const PACK: [&str; 3] = ["pack-objects", "--stdout", "--quiet"];

/// Whose objects a bundle is for, beside those that are named.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reach {
    Named,
    /// Also this worktree's index.
    Worktree,
    /// Also every ref, reflog and index of the repository.
    Repository,
}

impl Reach {
    fn roots(self) -> &'static [&'static str] {
        if matches!(self, Self::Repository) { &["--all", "--reflog"] } else { &[] }
    }
}

/// The commits that are to be copied beside a bundle, and those of them whose parents are not.
#[derive(Debug)]
pub(crate) struct BundleBase {
    commits: Vec<String>,
    cut: Vec<String>,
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

/// The id in a line of `rev-list --objects`.
fn id_in(line: &str) -> &str {
    line.split(' ').next().unwrap_or(line)
}

pub(super) fn size_in(output: &[u8]) -> ItemResult<u64> {
    let text = String::from_utf8_lossy(output);
    text.trim().parse().map_err(|_| ItemError::UnknownForm("gave a size"))
}

/// The bundle's file, and where its pack begins.
pub(super) fn open(bundle: &Path) -> ItemResult<(File, u64)> {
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
    open().or_cannot("read", bundle)
}

/// How many bytes of a bundle come before its pack.
pub(crate) fn pack_offset(bundle: &Path) -> ItemResult<u64> {
    open(bundle).map(|(_, start)| start)
}

impl Git<'_> {
    /// The commits that `names` and the options `more` name.
    fn tips(self, names: &[String], more: &[&str]) -> ItemResult<Vec<String>> {
        let call = self.call(["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any"]);
        call.args(more).args(["--stdin"]).revisions(names).lines()
    }

    /// Chooses the bundle for `names`, of which those that name nothing are passed over. It leaves out
    /// the history of the commits `kept`.
    pub(crate) fn plan_bundle(
        self,
        reach: Reach,
        names: Vec<String>,
        kept: &[&str],
    ) -> ItemResult<Bundle> {
        let tips = self.tips(&names, reach.roots())?;
        let tips: Vec<_> = tips.iter().map(String::as_str).collect();
        let own = self.graph(&tips, kept)?;
        let parents = own.parents.values().flatten().map(String::as_str);
        let edge: BTreeSet<_> = parents.chain(tips).filter(|commit| !own.has(commit)).collect();
        // Of those, only the ones that lie behind no other.
        let behind: Vec<_> = edge.iter().map(|commit| format!("{commit}^@")).collect();
        let bases = if edge.len() < 2 {
            edge.into_iter().map(Into::into).collect()
        } else {
            self.call(["rev-list", "--stdin"]).input(range(edge, behind)).lines()?
        };
        Ok(Bundle { reach, names, bases, commits: own.order.len() })
    }

    /// Fails if any object that the bundle needs is missing.
    fn list(self, bundle: &Bundle, options: &[&str]) -> ItemResult<Vec<u8>> {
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
    pub(crate) fn bundle_size(self, bundle: &Bundle) -> ItemResult<u64> {
        size_in(&self.list(bundle, &["--disk-usage"])?)
    }

    /// The files in the Git LFS store of `common_dir` that its blobs point to, relative to that store.
    pub(crate) fn lfs_objects(
        self,
        bundle: &Bundle,
        common_dir: &Path,
    ) -> ItemResult<Vec<PathBuf>> {
        let store = lfs_store(common_dir);
        if !store.exists() {
            return Ok(Vec::new());
        }
        // A pointer is shorter than this, by its specification.
        let listed = lines(&self.list(bundle, &["--filter=blob:limit=1024"])?);
        let (mut objects, mut named) = (Objects::new(self), BTreeSet::new());
        objects.expect(listed.iter().map(|line| id_in(line)));
        for line in &listed {
            named.extend(lfs_object(Path::new(""), &objects.read(id_in(line))?));
        }
        let below = named.iter().filter_map(|name| name.strip_prefix(LFS_STORE).ok());
        Ok(below.filter(|name| store.join(name).is_file()).map(Into::into).collect())
    }

    /// Writes it to the empty `file` at `path`, with these `refs` as (id, full name). Then git reads
    /// it back, in the empty folder `scratch`, and must find every object in it.
    pub(crate) fn write_bundle(
        self,
        bundle: &Bundle,
        refs: &[(&str, String)],
        (mut file, path): (File, &Path),
        scratch: &Path,
    ) -> ItemResult<()> {
        let (objects, unwritten) = (self.list(bundle, &[])?, |error| cannot("write", path, &error));
        file.write_all(bundle.header(refs).as_bytes()).map_err(unwritten)?;
        self.call(PACK).input(objects.clone()).append_to(&file, path)?;

        let pack = scratch.join("read.pack");
        let (file, start) = open(path)?;
        let fits = || Room::at(scratch)?.check(file.metadata()?.len());
        fits().map_err(unwritten)?;
        let file = at_offset(file, start).or_cannot("read", path)?;
        self.call(["index-pack", "--stdin"]).args([&pack]).stdin(file).output()?;
        self.check_index(&pack, &objects)
    }

    /// Fails unless the index of `pack` has each of the `listed` objects.
    fn check_index(self, pack: &Path, listed: &[u8]) -> ItemResult<()> {
        let (index, wanted) = (pack.with_extension("idx"), lines(listed));
        let index = File::open(&index).or_cannot("read", &index)?;
        let is_sha256 = wanted.iter().any(|line| id_in(line).len() == 64);
        if wanted.is_empty() {
            return Ok(());
        }
        let call = self.call(["show-index"]).args(is_sha256.then_some("--object-format=sha256"));
        let shown: Vec<_> = call.stdin(index).lines()?;
        let held: HashSet<_> = shown.iter().filter_map(|line| line.split(' ').nth(1)).collect();
        let lost = wanted.iter().map(|line| id_in(line)).find(|id| !held.contains(id));
        lost.map_or(Ok(()), |lost| Err(ItemError::MissingObject(lost.into())))
    }

    /// Chooses the least that makes a bundle's commits whole without the repository: the commits that
    /// they build on, each with all its files, back to the first that `published` reach.
    pub(crate) fn plan_base(self, bundle: &Bundle, published: &[String]) -> ItemResult<BundleBase> {
        let is_repository = matches!(bundle.reach, Reach::Repository);
        let tips = self.tips(&bundle.names, bundle.reach.roots())?;
        let [tips, bases, published] = [&tips[..], &bundle.bases, published]
            .map(|ids| ids.iter().map(String::as_str).collect::<Vec<_>>());
        let mut own = self.graph(&tips, &bases)?;
        if !published.is_empty() {
            own.parents.extend(self.graph(&bases, &published)?.parents);
        }
        let named = self.tips(&bundle.names, if is_repository { &["--branches"] } else { &[] })?;
        let edge = own.parents.values().flatten().chain(&named).filter(|commit| !own.has(commit));
        let mut cut: BTreeSet<_> = edge.cloned().collect();
        let commits = cut.iter().chain(own.parents.keys()).cloned().collect();
        cut.extend(self.cut()?.into_iter().filter(|commit| own.has(commit)));
        Ok(BundleBase { commits, cut: cut.into_iter().collect() })
    }

    fn list_base(
        self,
        bundle: &Bundle,
        base: &BundleBase,
        options: &[&str],
    ) -> ItemResult<Vec<u8>> {
        let call = self.call(["rev-list", "--objects", "--no-walk", "--missing=allow-promisor"]);
        let index = (!matches!(bundle.reach, Reach::Named)).then_some("--indexed-objects");
        let call = call.args(options).args(["--single-worktree"]).args(index).args(["--stdin"]);
        call.revisions(&base.commits).output()
    }

    /// About how large the bundle and its base would be together.
    pub(crate) fn size_with_base(self, bundle: &Bundle, base: &BundleBase) -> ItemResult<u64> {
        size_in(&self.list_base(bundle, base, &["--disk-usage"])?)
    }

    /// Makes the empty `folder` one that git can borrow the base from, out of the one pack `name`.
    pub(crate) fn write_base(
        self,
        (bundle, base): (&Bundle, &BundleBase),
        folder: &Path,
        name: &str,
    ) -> ItemResult<()> {
        let (bundled, all) = (self.list(bundle, &[])?, self.list_base(bundle, base, &[])?);
        let (bundled, mut objects) = (lines(&bundled), lines(&all));
        let bundled: HashSet<_> = bundled.iter().map(|line| id_in(line)).collect();
        objects.retain(|line| !bundled.contains(id_in(line)));
        let (objects, pack) = (range(objects, [""; 0]), prepare_to_lend(folder, name, &base.cut)?);
        self.call(PACK).input(objects.clone()).write_to(&pack)?;
        self.call(["index-pack"]).args([&pack]).output()?;
        self.check_index(&pack, &objects)
    }

    /// Copies in these commits, which it has only borrowed, with their history back to `cut` or to the
    /// commits that it `has`. From a base repository that `is_partial`, it takes what there is.
    pub(crate) fn copy_in(
        self,
        (commits, cut): (&[String], &[String]),
        has: &[String],
        is_partial: bool,
    ) -> ItemResult<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let options: &[_] =
            if is_partial { &["--revs", "--missing=allow-any"] } else { &["--revs"] };
        let cut = cut.iter().map(|commit| format!("--shallow {commit}"));
        self.add_pack(options, range(cut.chain(commits.iter().cloned()), has), is_partial)
    }

    /// Copies in those files of `commit` that a partial clone has left to its remote, and `source` has.
    pub(crate) fn copy_promised(self, commit: &str, source: &Path) -> ItemResult<()> {
        let found = |git: Git| -> ItemResult<BTreeSet<String>> {
            let call = git.call(["rev-list", "--objects", "--no-walk", "--missing=allow-any"]);
            let listed: Vec<_> = call.args([commit, "--"]).lines()?;
            Ok(listed.iter().map(|line| id_in(line).to_owned()).collect())
        };
        let with_both = self.borrowing_from(source);
        let lacking = &found(with_both)? - &found(self)?;
        if lacking.is_empty() {
            return Ok(());
        }
        with_both.add_pack(&[], range(lacking, [""; 0]), true)
    }

    /// Whether it ends somewhere in the history of `commits` that is not part of the `former` cut.
    pub(crate) fn is_cut_above(self, commits: &[String], former: &[String]) -> ItemResult<bool> {
        let cut = self.cut()?;
        if commits.is_empty() || cut.iter().all(|commit| former.contains(commit)) {
            return Ok(false);
        }
        let call = self.call(["rev-list", "--max-parents=0", "--stdin"]);
        let ends: Vec<_> = call.revisions(commits).lines()?;
        Ok(ends.iter().any(|end| cut.contains(end) && !former.contains(end)))
    }

    /// Has `pack-objects` write among its own packs. One that `is_partial` may name objects that it lacks.
    fn add_pack(self, options: &[&str], input: Vec<u8>, is_partial: bool) -> ItemResult<()> {
        let start = self.folder.join("objects/pack/pack");
        let call = self.call(["pack-objects", "--quiet"]).args(options);
        let names: Vec<_> = call.args([&start]).input(input).writing().lines()?;
        names.iter().filter(|_| is_partial).try_for_each(|name| {
            let mark = start.with_file_name(format!("pack-{name}.promisor"));
            std::fs::write(&mark, "").or_cannot("write", &mark)
        })
    }

    /// Deletes the ref `<prefix>/<id>` of each of `commits`, if it is there.
    pub(crate) fn delete_refs(self, prefix: &str, commits: &[String]) -> ItemResult<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let commands = range(commits.iter().map(|id| format!("delete {prefix}/{id}")), [""; 0]);
        self.call(["update-ref", "--no-deref", "--stdin"]).input(commands).writing().output()?;
        self.flush()
    }
}
