//! Asks git about the folders that the walk took for outputs: at most two processes for each
//! repository in a tree, in the usual case.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, FileKind};

use super::remaking::{Obstacles, has_no_build};
use super::{Candidate, clones};
use crate::config::Outputs;
use crate::config::manifest::Ecosystem;
use crate::disk::findings::{Example, Findings, Owner};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::model::error::if_present;
use crate::model::{Environment, ItemError, ItemResult, Reason, ShelvedStrays, cannot};
use crate::pattern::Patterns;
use crate::rebuild::notes::{python, read_text};
use crate::rebuild::site::Site;

/// Stands for any file in a folder, to ask whether git ignores all that is in it.
const ANY_FILE: &str = "gleaner-probe";

#[derive(Debug)]
pub(crate) struct OutputFacts {
    pub(crate) candidate: Candidate,
    pub(crate) findings: Findings,
    /// A file in it that git tracks.
    pub(crate) tracked: ItemResult<Option<PathBuf>>,
    /// The repositories in it that are its tool's own clones, and were found untouched.
    pub(crate) spare_clones: HashSet<PathBuf>,
    /// One of those clones with work in it, and what that is.
    pub(crate) worked_clone: Option<(PathBuf, String)>,
    /// Why its rebuild would fail.
    pub(crate) obstacle: Option<Reason>,
    /// Why its strays cannot be shelved, if that has been looked into.
    pub(crate) large_strays: Option<Reason>,
    /// If it may go: the commands that rebuild it, and what its tool would use in its place until then.
    pub(crate) rebuild: Vec<String>,
    pub(crate) fallback: Option<String>,
    /// What this run has put on the shelf from it.
    pub(crate) shelved: Option<ShelvedStrays>,
    /// This run has taken it out of its tree.
    pub(crate) is_in_trash: bool,
}

impl OutputFacts {
    pub(crate) fn site<'a>(&'a self, tree: &'a Path) -> Site<'a> {
        Site::of(self.candidate.rule(), &self.candidate.marks, tree, &self.candidate.path)
    }

    pub(crate) fn new(
        candidate: Candidate,
        findings: Findings,
        tracked: ItemResult<Option<PathBuf>>,
    ) -> Self {
        Self {
            candidate,
            findings,
            tracked,
            spare_clones: HashSet::new(),
            worked_clone: None,
            obstacle: None,
            large_strays: None,
            rebuild: Vec::new(),
            fallback: None,
            shelved: None,
            is_in_trash: false,
        }
    }

    pub(crate) fn probe_locks(&mut self) {
        let is_locked = |path: &Path| {
            let dir = Dir::open_exact(path.parent().unwrap_or(path))?;
            gleaner_fs::is_locked(&dir.open_file(path.file_name().unwrap_or_default())?)
        };
        for path in &self.findings.lock_files {
            match if_present(is_locked(path)) {
                Ok(Some(true)) => self.findings.busy.note(path.clone()),
                Ok(_) => {}
                Err(error) => {
                    self.findings.unreadable.note(cannot("test the lock on", path, &error));
                }
            }
        }
    }

    pub(crate) fn is_clone_place(&self, repository: &Path) -> bool {
        let below_top = self.candidate.relative(repository);
        self.candidate.rules.iter().any(|rule| rule.clones.covers(below_top, FileKind::Folder))
    }

    /// Reads every file of each dependency clone, so it is worth it only where nothing else holds.
    pub(crate) fn examine_clones(&mut self, env: &Environment, settings: &Outputs) {
        let mut repositories = self.findings.repositories.clone();
        // People clone into a virtual environment too.
        let is_its_tools = |repository: &PathBuf| {
            self.is_clone_place(repository)
                && (self.candidate.rule().notes != Some(Ecosystem::Python)
                    || python::is_installed_from(&self.candidate.path, repository))
        };
        if !repositories.iter().all(is_its_tools) {
            return;
        }
        repositories.sort();
        for repository in repositories {
            match clones::own_work(env, &settings.built_in_clones, &repository) {
                Ok(None) => drop(self.spare_clones.insert(repository)),
                Ok(Some(work)) => return self.worked_clone = Some((repository, work)),
                Err(error) => return self.worked_clone = Some((repository, error.into())),
            }
        }
    }
}

/// The facts about a tree to which [`confirm`] adds.
pub(crate) struct InTree<'a> {
    pub(crate) path: &'a Path,
    /// It is a worktree whose repository is gone, so git cannot say what was committed.
    pub(crate) is_stranded: bool,
    pub(crate) body: &'a mut Findings,
    pub(crate) image: &'a mut Example,
    pub(crate) outputs: &'a mut Vec<OutputFacts>,
}

/// Adds one walk's results to the `tree`, and returns the candidates that are no outputs.
pub(crate) fn confirm(
    env: &Environment,
    settings: &Outputs,
    tree: &mut InTree,
    mut body: Findings,
    candidates: Vec<(Candidate, Findings)>,
) -> Vec<Candidate> {
    let images = std::mem::take(&mut body.images);
    tree.body.absorb(body);
    let owners: BTreeSet<&Owner> = (candidates.iter().map(|(candidate, _)| &candidate.owner))
        .chain(images.iter().map(|(_, owner)| owner))
        .collect();
    let ask = |owner: &Owner| {
        let own = candidates.iter().map(|(it, _)| it).filter(|it| it.owner == *owner);
        let own_images =
            images.iter().filter(|(_, its)| its == owner).map(|(image, _)| image.as_path());
        let question =
            GitQuestion { settings, candidates: own.collect(), images: own_images.collect() };
        (owner.clone(), question.ask(env, tree.path, owner.as_deref()))
    };
    let answers: HashMap<Owner, ItemResult<GitAnswer>> = owners.into_iter().map(ask).collect();

    for (image, owner) in images {
        if !answers[&owner].as_ref().is_ok_and(|answer| answer.tracked.contains_key(&image)) {
            tree.image.note(image);
        }
    }
    let (mut rejected, known) = (Vec::new(), tree.outputs.len());
    for (mut candidate, findings) in candidates {
        let answer = answers[&candidate.owner].as_ref();
        // What a repository has committed under some name is a fixture, whatever marks it has.
        let is_fixture = |answer: &GitAnswer| {
            candidate.rule().is_for_any_name() && answer.tracked.contains_key(&candidate.path)
        };
        let may_have_been_committed = tree.is_stranded
            && candidate.owner.is_none()
            && !candidate.rule().is_for_any_name()
            && !is_ignored(env, tree.path, &candidate.path);
        if answer
            .is_ok_and(|answer| answer.not_outputs.contains(&candidate.path) || is_fixture(answer))
            || may_have_been_committed
            || has_no_build(&candidate, tree.path, &settings.rule)
        {
            rejected.push(candidate);
        } else {
            candidate
                .stamps
                .retain(|stamp| answer.is_ok_and(|answer| !answer.tracked.contains_key(stamp)));
            let tracked = answer.map(|answer| answer.tracked.get(&candidate.path).cloned());
            tree.outputs.push(OutputFacts::new(candidate, findings, tracked.map_err(Clone::clone)));
        }
    }
    let untracked = tree.outputs.iter().filter(|output| output.tracked == Ok(None));
    let going = untracked.map(|output| output.candidate.path.clone()).collect();
    let mut obstacles = Obstacles::new(tree.path, going);
    for output in &mut tree.outputs[known..] {
        output.obstacle = obstacles.of(&output.candidate);
    }
    rejected
}

/// What one repository says, by absolute path.
#[derive(Default)]
struct GitAnswer {
    tracked: HashMap<PathBuf, PathBuf>,
    not_outputs: HashSet<PathBuf>,
}

struct GitQuestion<'a> {
    settings: &'a Outputs,
    candidates: Vec<&'a Candidate>,
    images: Vec<&'a Path>,
}

impl GitQuestion<'_> {
    fn must_be_ignored(&self, candidate: &Candidate) -> bool {
        let generic_name = self.settings.generic.matches_folder(candidate.name());
        !candidate.signed && candidate.rules.iter().all(|rule| rule.generic.unwrap_or(generic_name))
    }

    fn ask(&self, env: &Environment, tree: &Path, owner: Option<&Path>) -> ItemResult<GitAnswer> {
        let generic = self.candidates.iter().filter(|candidate| self.must_be_ignored(candidate));
        let mut answer = GitAnswer {
            not_outputs: generic.map(|candidate| candidate.path.clone()).collect(),
            ..GitAnswer::default()
        };
        let Some(root) = owner else { return Ok(answer) };
        let checkout = checkout_at(root)?;
        // A repository around a plain copy may well ignore all of it, which says nothing.
        if root.starts_with(tree) {
            answer.not_outputs = self.not_outputs(Git::in_checkout(env, &checkout), root)?;
        }
        let paths: Vec<_> = (self.candidates.iter())
            .filter(|candidate| !answer.not_outputs.contains(&candidate.path))
            .flat_map(|candidate| candidate.stamps.iter().chain([&candidate.path]))
            .map(PathBuf::as_path)
            .chain(self.images.iter().copied())
            .collect();
        // A folder can be made a repository after the one around it began to track it.
        let is_outer = |above: &&Path| above.starts_with(tree) && above.join(".git").exists();
        let outer = root.ancestors().skip(1).filter(is_outer).map(checkout_at);
        for checkout in [Ok(checkout)].into_iter().chain(outer).filter(|_| !paths.is_empty()) {
            let checkout = checkout?;
            let relative: Vec<_> = paths.iter().map(|path| below(&checkout.root, path)).collect();
            let tracked = Git::in_checkout(env, &checkout).tracked_within(&relative)?.into_iter();
            answer.tracked.extend(
                tracked.map(|(path, file)| (checkout.root.join(path), checkout.root.join(file))),
            );
        }
        Ok(answer)
    }

    /// A generic name is an output only if git ignores it. And nothing is one in a folder that is
    /// itself ignored: that is something unpacked or installed, and no project of this repository.
    /// Neither bears on a folder that is known by its marks.
    fn not_outputs(&self, git: Git, root: &Path) -> ItemResult<HashSet<PathBuf>> {
        let parent = |path: &'_ Path| {
            path.parent().filter(|parent| *parent != Path::new("")).map(Path::to_owned)
        };
        let by_name = self.candidates.iter().filter(|it| !it.rule().is_for_any_name());
        let paths: Vec<_> =
            by_name.map(|it| (below(root, &it.path), self.must_be_ignored(it))).collect();
        let mut questions: Vec<_> = paths.iter().filter_map(|(path, _)| parent(path)).collect();
        for (path, _) in paths.iter().filter(|(_, generic)| *generic) {
            questions.extend([path.to_path_buf(), path.join(ANY_FILE)]);
        }
        let ignored = git.ignored(&questions)?;

        let mut rejected = Vec::new();
        let mut ignored_by_contents = Vec::new();
        for (path, generic) in paths {
            if parent(path).is_some_and(|parent| ignored.contains(&parent)) {
                rejected.push(path);
            } else if generic && !ignored.contains(path) {
                // As with `build/*`, to which a later line can make exceptions.
                let contents = ignored.contains(&path.join(ANY_FILE));
                if contents { &mut ignored_by_contents } else { &mut rejected }.push(path);
            }
        }
        rejected.extend(git.untracked_within(&ignored_by_contents)?.keys());
        Ok(rejected.into_iter().map(|path| root.join(path)).collect())
    }
}

fn below<'p>(root: &Path, path: &'p Path) -> &'p Path {
    path.strip_prefix(root).expect("an owner lies above what it owns")
}

fn checkout_at(root: &Path) -> ItemResult<Checkout> {
    let checkout = Checkout::at(root)
        .map_err(|reason| ItemError::InRepository { root: root.into(), cause: reason.into() })?;
    checkout.ok_or_else(|| ItemError::VanishedDotGit(root.into()))
}

/// For a tree whose repository is gone, so that git cannot be asked: whether a line of a `.gitignore` ignores
/// all that is in `folder`, and none makes an exception that names or covers it. Some projects commit
/// `node_modules` or `Pods`, and nothing else tells such a folder from an output.
fn is_ignored(env: &Environment, tree: &Path, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let inner = folder.join("any-file");
    let settings = env.folder_variable("XDG_CONFIG_HOME").map(Path::to_owned);
    let global = settings.unwrap_or_else(|| env.home().join(".config")).join("git/ignore");
    let bases = folder.ancestors().take_while(|above| above.starts_with(tree));
    let mut is_ignored = false;
    for (base, file) in bases.map(|base| (base, base.join(".gitignore"))).chain([(tree, global)]) {
        let below = inner.strip_prefix(base).unwrap_or(&inner);
        // What cannot be read may make an exception.
        let Ok(text) = if_present(read_text(&file)) else { return false };
        for line in text.unwrap_or_default().lines().map(str::trim_end) {
            let covers =
                |pattern| Patterns::one(pattern).map(|its| its.covers(below, FileKind::File));
            match line.strip_prefix('!') {
                Some(it) if it.split('/').any(|part| part == name) || covers(it) != Some(false) => {
                    return false;
                }
                None if !line.starts_with('#') => is_ignored |= covers(line) == Some(true),
                _ => {}
            }
        }
    }
    is_ignored
}
