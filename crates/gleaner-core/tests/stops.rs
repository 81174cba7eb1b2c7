//! Saving and bringing back take long for large items, so a stop or git can come in the middle of one.

#![expect(clippy::disallowed_methods, reason = "a test builds the environment, as main does")]

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use gleaner_core::{
    Environment, Gleaner, Observer, Outcome, Request, RestoreOutcome, Stage, Undo, internal,
};
use gleaner_testkit::{AllOfSome, Folder, Sandbox, Snapshot};

/// Stops the run once so many files have been dealt with, counted from the start of a stage.
struct After {
    stage: Stage,
    files: u64,
    has_begun: AtomicBool,
    seen: AtomicU64,
}

fn after(stage: Stage, files: u64) -> After {
    After { stage, files, has_begun: false.into(), seen: 0.into() }
}

impl Observer for After {
    fn stage(&self, stage: Stage) {
        self.has_begun.fetch_or(stage == self.stage, Ordering::Relaxed);
    }

    fn advanced(&self, files: u64) {
        if self.has_begun.load(Ordering::Relaxed) {
            self.seen.fetch_add(files, Ordering::Relaxed);
        }
    }

    fn should_stop(&self) -> bool {
        self.seen.load(Ordering::Relaxed) >= self.files
    }
}

/// One folder with something to remove, which has 120 files.
struct Scene {
    sandbox: Sandbox,
    folder: Folder,
    before: Snapshot,
    gleaner: Gleaner,
    request: Request,
}

impl Scene {
    fn of(sandbox: Sandbox, folder: Folder) -> Self {
        sandbox.age(40);
        let env = Environment::new(
            sandbox.variables(),
            sandbox.root().into(),
            std::time::SystemTime::now,
        );
        let mut request = Request::default();
        (request.shelve, request.history) = (true, true);
        let (before, gleaner) = (folder.snapshot(), Gleaner::open(env.unwrap(), None).unwrap());
        Self { sandbox, folder, before: before.timeless(), gleaner, request }
    }

    fn tree(is_tidy: bool) -> Self {
        let sandbox = Sandbox::new();
        let repository = sandbox.repository("code/shop").logs("", 120, 40).commit("Files");
        let tree = repository.worktree(".codex/worktrees/a/shop", None);
        if !is_tidy {
            tree.write("notes.txt", "mine");
        }
        Self::of(sandbox, tree)
    }

    fn history() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_config(
            "[store.app]\nroot = '~/app'\nbucket.talks = { entries = '*.log', ttl = '1d', class = 'history' }",
        );
        let store = sandbox.folder("app").logs("", 120, 40);
        Self::of(sandbox, store)
    }

    #[track_caller]
    fn assert_is_as_it_was(&self) {
        self.before.assert_same(&self.folder.snapshot().timeless());
        self.gleaner.apply(&Request::default(), None, &()).unwrap();
        assert_eq!(self.sandbox.folder("").shell("find . -name '.gleaner-*'"), "");
    }
}

#[test]
fn a_tree_whose_undo_is_stopped_is_absent_until_the_next_undo() {
    for (is_tidy, files) in [(true, 1), (true, 60), (false, 60), (false, 200)] {
        let scene = Scene::tree(is_tidy);
        scene.gleaner.apply(&scene.request, None, &()).unwrap();
        let stop = after(Stage::Restoring, files);
        let undo = scene.gleaner.undo(None, &stop).unwrap();
        assert!(undo.interrupted && !scene.folder.has("00000.log"), "{undo:#?}");
        assert!(undo.items.iter().map(|it| it.outcome).eq([RestoreOutcome::Skipped]));
        assert!(stop.seen.into_inner() <= files + 1);
        assert!(!scene.sandbox.folder("code/shop").has(".git/worktrees/shop"));

        let undo = scene.gleaner.undo(None, &()).unwrap();
        assert!(!undo.interrupted && undo.has(RestoreOutcome::Restored), "{undo:#?}");
        scene.assert_is_as_it_was();
    }
}

/// Runs a script in the repository, once the tree's admin folder is in place and before the tree is.
struct Meanwhile(Folder, &'static str, Once);

impl Observer for Meanwhile {
    fn advanced(&self, _: u64) {
        if self.0.has(".git/worktrees/shop") {
            self.2.call_once(|| drop(self.0.shell(self.1)));
        }
    }
}

fn undo_during(is_tidy: bool, script: &'static str) -> (Scene, Undo) {
    let scene = Scene::tree(is_tidy);
    scene.gleaner.apply(&scene.request, None, &()).unwrap();
    let meanwhile = Meanwhile(scene.sandbox.folder("code/shop"), script, Once::new());
    let undo = scene.gleaner.undo(None, &meanwhile).unwrap();
    assert!(meanwhile.2.is_completed());
    (scene, undo)
}

#[test]
fn git_does_not_prune_a_tree_that_is_on_its_way_back() {
    for is_tidy in [true, false] {
        let (scene, undo) = undo_during(is_tidy, "git worktree prune");
        assert!(undo.has(RestoreOutcome::Restored), "{undo:#?}");
        assert!(!scene.folder.git(["worktree", "list"]).contains("locked"));
        scene.assert_is_as_it_was();
    }
}

#[test]
fn a_worktree_that_takes_the_admin_folders_name_meanwhile_keeps_it() {
    const TAKE: &str = "rm -r .git/worktrees/shop; git worktree add -q -b mine ~/mine/shop";
    for is_tidy in [true, false] {
        let (scene, undo) = undo_during(is_tidy, TAKE);
        assert!(undo.has(RestoreOutcome::Failed) && !scene.folder.has("00000.log"), "{undo:#?}");
        assert_eq!(scene.sandbox.folder("mine/shop").git(["status", "-sb"]), "## mine");
        assert!(scene.gleaner.undo(None, &()).unwrap().has(RestoreOutcome::Restored));
        assert_eq!(scene.folder.has("notes.txt"), !is_tidy);
    }
}

#[test]
fn a_killed_runs_admin_folder_is_replaced_unless_someone_has_worked_with_it() {
    for has_worked in [false, true] {
        let (scene, _) = undo_during(true, "cp -R .git/worktrees/shop ~/left");
        let home = scene.sandbox.folder("");
        home.shell("rm -r code/shop/.git/worktrees/shop; mv left code/shop/.git/worktrees/shop");
        if has_worked {
            scene.folder.write("notes.txt", "mine").commit("Mine");
        }
        let head = scene.folder.git(["rev-parse", "HEAD"]);
        home.remove(&*scene.folder);
        let undo = scene.gleaner.undo(None, &()).unwrap();
        assert_eq!(undo.has(RestoreOutcome::Failed), has_worked, "{undo:#?}");
        assert_eq!(home.read("code/shop/.git/worktrees/shop/HEAD").trim(), head);
        assert_eq!(home.has("code/shop/.git/worktrees/shop/locked"), has_worked);
    }
}

#[test]
fn a_restore_that_is_stopped_says_so_and_leaves_nothing_with_git() {
    let scene = Scene::tree(false);
    scene.gleaner.apply(&scene.request, None, &()).unwrap();
    let stop = after(Stage::Restoring, 60);
    let bring_back = |observer: &dyn gleaner_core::Observer| {
        let (name, rebuilding) = (Some(&*scene.folder), internal::Rebuilding::Nothing);
        let order = internal::RestoreOrder { name, rebuilding, dry_run: false };
        internal::restore_by_name(&scene.gleaner, order, &mut (), observer)
    };
    let restoration = bring_back(&stop).unwrap();
    assert!(restoration.interrupted && !restoration.succeeded());
    assert!(!scene.sandbox.folder("code/shop").has(".git/worktrees/shop"));
    assert!(bring_back(&()).unwrap().succeeded());
    scene.assert_is_as_it_was();
}

#[test]
fn a_stopped_undo_says_of_each_conversation_whether_it_is_back() {
    let scene = Scene::history();
    scene.gleaner.apply(&scene.request, None, &()).unwrap();
    let undo = scene.gleaner.undo(None, &after(Stage::Restoring, 60)).unwrap();
    assert!(
        undo.items.len() == 120
            && undo.has(RestoreOutcome::Restored)
            && undo.has(RestoreOutcome::Skipped)
    );
    assert!(
        undo.items
            .iter()
            .all_of_some(|it| it.path.exists() == (it.outcome == RestoreOutcome::Restored))
    );
    scene.gleaner.undo(None, &()).unwrap();
    scene.assert_is_as_it_was();
}

#[test]
fn what_is_stopped_on_its_way_to_the_shelf_or_the_attic_stays() {
    // A tree's files are listed, compared, hashed, and worked out from their blobs.
    let trees = [60, 180, 300, 420].map(|files| (Scene::tree(false), files));
    for (scene, files) in trees.into_iter().chain([(Scene::history(), 60)]) {
        let stop = after(Stage::Saving, files);
        let receipt = scene.gleaner.apply(&scene.request, None, &stop).unwrap();
        let outcomes: Vec<_> = receipt.items.iter().filter_map(|item| item.outcome).collect();
        assert!(!outcomes.is_empty() && outcomes.iter().all(|&it| it == Outcome::Skipped));
        assert!(receipt.interrupted && stop.seen.into_inner() <= files + 1);
        scene.assert_is_as_it_was();
    }
}

#[test]
fn conversations_whose_compressing_is_stopped_still_come_back() {
    let scene = Scene::history();
    let stop = after(Stage::Compressing, 60);
    let receipt = scene.gleaner.apply(&scene.request, None, &stop).unwrap();
    assert!(receipt.interrupted && receipt.warnings.is_empty() && !scene.folder.has("00000.log"));
    // Each thread may have begun one more.
    let threads = std::thread::available_parallelism().unwrap().get() as u64;
    assert!((60..60 + threads).contains(&stop.seen.into_inner()));
    scene.gleaner.undo(None, &()).unwrap();
    scene.assert_is_as_it_was();
}

#[test]
fn a_boot_that_is_stopped_while_it_deletes_has_no_failed_entry() {
    let sandbox = Sandbox::new();
    sandbox.write_config(
        "[store.app]\nroot = '~/app'\nbucket.logs = { entries = '*.log', ttl = '1d' }",
    );
    let store = sandbox.folder("app").logs("", 900, 40);
    let scene = Scene::of(sandbox, store);
    let receipt =
        scene.gleaner.boot_store("app", None, &after(Stage::Deleting, 1)).unwrap().receipt;
    let graves = || scene.sandbox.folder("").shell("find . -name '.gleaner-*'");
    assert!(receipt.interrupted && !graves().is_empty() && receipt.errors.is_empty());
    assert!(receipt.items.iter().all_of_some(|item| item.outcome == Some(Outcome::Removed)));
    scene.gleaner.boot_store("app", None, &()).unwrap();
    assert_eq!(graves(), "");
}
