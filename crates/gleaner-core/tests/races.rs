//! Things that happen while a run is under way. The observer is the test's hand on the clock.

#![expect(clippy::disallowed_methods, reason = "a test builds the environment, as main does")]

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gleaner_core::{Environment, ErrorKind, Gleaner, Observer, Outcome, Report, Request, Stage};
use gleaner_testkit::{Folder, Sandbox};

struct At<F> {
    stage: Stage,
    action: F,
    stop: AtomicBool,
}

/// Runs `action` when `stage` begins, and stops the run if it returns true.
fn at<F: Fn() -> bool + Sync>(stage: Stage, action: F) -> At<F> {
    At { stage, action, stop: AtomicBool::new(false) }
}

impl<F: Fn() -> bool + Sync> Observer for At<F> {
    fn stage(&self, stage: Stage) {
        if stage == self.stage {
            self.stop.store((self.action)(), Ordering::Relaxed);
        }
    }

    fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

fn setup<const N: usize>() -> (Sandbox, Gleaner, [Folder; N]) {
    let sandbox = Sandbox::new();
    let repository = sandbox.repository("code/shop");
    let trees = std::array::from_fn(|number| {
        repository.finished_worktree(format!(".codex/worktrees/{number}/shop"))
    });
    let gleaner = open(&sandbox);
    (sandbox, gleaner, trees)
}

fn open(sandbox: &Sandbox) -> Gleaner {
    let env =
        Environment::new(sandbox.variables(), sandbox.root().into(), std::time::SystemTime::now);
    Gleaner::open(env.unwrap(), None).unwrap()
}

fn outcome(receipt: &Report, tree: &Folder) -> Option<Outcome> {
    receipt.items.iter().find(|item| item.path == tree.join("target")).unwrap().outcome
}

#[test]
fn what_changes_between_the_survey_and_the_burial_is_skipped() {
    let (sandbox, gleaner, [ordinary, changed @ ..]) = setup::<8>();
    let [pinned, entered, locked, written, committed, staged, swapped] = &changed;
    let outside = sandbox.folder("../outside").with_outputs();
    let process = Mutex::new(None);
    let meddle = at(Stage::Checking, || {
        gleaner.pin(pinned).unwrap();
        *process.lock().unwrap() = Some(entered.occupy(""));
        locked.git(["worktree", "lock", "."]);
        written.write("target/x-keypair.json", "");
        committed.commit("More");
        staged.git(["add", "--force", "target"]);
        swapped.rename("target", "../moved").symlink("target", outside.join("target"));
        false
    });
    let mut request = Request::default();
    request.older_than = Some(Duration::ZERO);
    request.only = vec![gleaner_core::Kind::Output];
    let receipt = gleaner.apply(&request, None, &meddle).unwrap();
    assert_eq!(outcome(&receipt, &ordinary), Some(Outcome::Removed));
    for tree in &changed {
        assert_eq!(outcome(&receipt, tree), Some(Outcome::Skipped), "{}", tree.display());
        assert!(tree.has("target/debug/shop") && tree.has("node_modules"));
    }
}

#[test]
fn what_comes_to_point_into_a_tree_after_the_survey_is_seen_by_the_last_look() {
    /// Outputs are deleted between the survey and the removal of the trees.
    const BETWEEN: Stage = Stage::Deleting;
    let (sandbox, gleaner, [ordinary, served, linked]) = setup::<3>();
    sandbox.age(15);
    let meddle = at(BETWEEN, || {
        let unit = format!("ExecStart={}/src/main.rs", served.display());
        let home = sandbox.folder("").write(".config/systemd/user/shop.service", unit);
        if !home.has("code/shop/shared") {
            home.symlink("code/shop/shared", linked.join("src"));
        }
        false
    });
    let receipt = gleaner.apply(&Request::default(), None, &meddle).unwrap();
    for tree in [&served, &linked] {
        let item = receipt.items.iter().find(|item| item.path == **tree).unwrap();
        assert!(item.detail.starts_with("linked: ") && tree.has("src"), "{item:#?}");
    }
    assert!(!ordinary.exists());
}

#[test]
fn a_process_that_enters_during_the_burial_gets_its_outputs_back() {
    /// `should_stop` is asked before each burial, which is after the last look at the processes.
    struct Enter<'a>(&'a [Folder; 2], Mutex<Option<gleaner_testkit::Background>>);
    impl Observer for Enter<'_> {
        fn should_stop(&self) -> bool {
            let [first, second] = self.0;
            if !first.has("target") {
                self.1
                    .lock()
                    .unwrap()
                    .get_or_insert_with(|| second.folder("node_modules").occupy(""));
            }
            false
        }
    }
    let (_sandbox, gleaner, trees) = setup::<2>();
    let before = trees[1].snapshot();
    let receipt =
        gleaner.apply(&Request::default(), None, &Enter(&trees, Mutex::default())).unwrap();
    assert_eq!(
        trees.each_ref().map(|tree| outcome(&receipt, tree)),
        [Some(Outcome::Removed), Some(Outcome::Skipped)]
    );
    before.assert_same(&trees[1].snapshot());
}

#[test]
fn a_stopped_survey_changes_nothing() {
    let (_sandbox, gleaner, [tree]) = setup();
    let error =
        gleaner.apply(&Request::default(), None, &at(Stage::Measuring, || true)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
    assert!(tree.has("target"));
}

#[test]
fn a_stopped_deletion_says_so_and_the_next_run_finishes_it() {
    let (sandbox, gleaner, [tree]) = setup();
    let forecast = gleaner.scan(&Request::default(), &()).unwrap().totals.reclaimable_bytes;
    let receipt = gleaner.apply(&Request::default(), None, &at(Stage::Deleting, || true)).unwrap();
    assert!(receipt.interrupted && receipt.totals.reclaimable_bytes == 0 && !tree.has("target"));
    assert_eq!(tree.git(["status", "--porcelain", "--ignored"]), "");

    assert_eq!(gleaner.scan(&Request::default(), &()).unwrap().totals.unfinished_bytes, forecast);
    assert!(!gleaner.apply(&Request::default(), None, &()).unwrap().has_failures());
    assert_eq!(sandbox.folder("").shell("find . -name '.gleaner-grave-*'"), "");
}

#[test]
fn resume_raced_against_apply_never_leaves_a_running_session_without_its_outputs() {
    let sandbox = Sandbox::new();
    sandbox.write_config("[outputs.rule.gen]\nfolder = 'made'\nbeside = 'recipe'\nrebuild = ['mkdir', '-p', 'made/whole']");
    let tree = sandbox.folder("job").write("recipe", "").write("made/whole/file", "");
    let gleaner = open(&sandbox);
    let mut new = gleaner_core::NewSession::default();
    (new.tree, new.pid) = (Some(tree.to_path_buf()), Some(std::process::id()));
    let id = gleaner.start_session(&new).unwrap().id;
    let mut request = Request::default();
    request.older_than = Some(Duration::ZERO);

    // The head start follows whoever lost, so that the two keep meeting at the burial.
    let mut head_start = Duration::ZERO;
    let mut removals = 0;
    for round in 0..300 {
        gleaner.end_session(&id).unwrap();
        let receipt = std::thread::scope(|scope| {
            let apply = scope.spawn(|| gleaner.apply(&request, None, &()).unwrap());
            std::thread::sleep(head_start);
            assert!(gleaner.resume_session(&id, new.pid, &mut ()).unwrap().succeeded());
            assert!(tree.has("made/whole"), "round {round}");
            apply.join().unwrap()
        });
        assert!(tree.has("made/whole") && !receipt.has_failures(), "round {round}");
        if receipt.items.iter().any(gleaner_core::Item::goes) {
            removals += 1;
            head_start = head_start.mul_f64(0.8);
        } else {
            head_start = head_start.mul_f64(1.25) + Duration::from_micros(100);
        }
    }
    assert!((30..270).contains(&removals), "the race was one-sided: {removals} removals");
}

#[test]
fn a_deep_edit_during_a_long_survey_is_seen() {
    let (_sandbox, gleaner, [ordinary, edited]) = setup();
    let meddle = at(Stage::Checking, || {
        edited.write("node_modules/left-pad/index.js", "patched");
        std::thread::sleep(Duration::from_secs(1));
        false
    });
    let receipt = gleaner.apply(&Request::default(), None, &meddle).unwrap();
    assert_eq!(
        [&ordinary, &edited].map(|tree| outcome(&receipt, tree)),
        [Some(Outcome::Removed), Some(Outcome::Skipped)]
    );
}

#[test]
fn what_cannot_be_moved_back_is_never_finished_off_later() {
    struct Rebuild<'a>(&'a Folder, Mutex<Option<gleaner_testkit::Background>>);
    impl Observer for Rebuild<'_> {
        fn should_stop(&self) -> bool {
            if !self.0.has("node_modules") {
                *self.1.lock().unwrap() = Some(self.0.occupy("mkdir node_modules"));
            }
            false
        }
    }
    let (sandbox, gleaner, [tree]) = setup();
    assert!(
        gleaner
            .apply(&Request::default(), None, &Rebuild(&tree, Mutex::default()))
            .unwrap()
            .has_failures()
    );
    gleaner.apply(&Request::default(), None, &()).unwrap();
    assert!(
        sandbox.folder("code/shop/.git").shell("ls -d .gleaner-kept-*/*").ends_with("left-pad")
    );
}

#[test]
fn a_tree_that_cannot_be_moved_back_keeps_its_way_back() {
    struct MoveIn<'a>(&'a [Folder], Mutex<Option<(usize, gleaner_testkit::Background)>>);
    impl Observer for MoveIn<'_> {
        fn should_stop(&self) -> bool {
            let mut tenant = self.1.lock().unwrap();
            if let (None, Some(gone)) = (&*tenant, self.0.iter().position(|tree| !tree.exists())) {
                std::fs::create_dir(&*self.0[gone]).unwrap();
                *tenant = Some((gone, self.0[gone].occupy(":")));
            }
            false
        }
    }
    let (sandbox, gleaner, trees) = setup::<2>();
    let common_dir = trees[0].git(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
    for (number, tree) in trees.iter().enumerate() {
        tree.git(["switch", "-qc", &format!("mine-{number}")]);
    }
    let mut request = Request::default();
    request.older_than = Some(Duration::ZERO);
    let move_in = MoveIn(&trees, Mutex::default());
    let receipt = gleaner.apply(&request, None, &move_in).unwrap();
    let (gone, tenant) = move_in.1.into_inner().unwrap().unwrap();
    drop(tenant);
    let item = receipt.items.iter().find(|item| item.path == *trees[gone]).unwrap();
    assert!(item.detail.contains("cannot move back"), "{item:#?}");

    std::fs::remove_dir(&*trees[gone]).unwrap();
    // Without its branch, all its files would show as new.
    sandbox.folder(common_dir).git(["update-ref", "-d", &format!("refs/heads/mine-{gone}")]);
    gleaner.undo(None, &()).unwrap();
    assert!(trees[gone].has("package.json"));
    assert_eq!(trees[gone].git(["status", "--porcelain"]), "");
}

/// Runs its action each time that the run asks whether to stop.
struct Whenever<F>(F);

impl<F: Fn() + Sync> Observer for Whenever<F> {
    fn should_stop(&self) -> bool {
        self.0();
        false
    }
}

#[test]
fn a_stray_that_appears_after_the_shelving_keeps_its_output() {
    let (sandbox, gleaner, [calm, changed]) = setup::<2>();
    let then = std::time::SystemTime::now() - gleaner_testkit::DAY * 5;
    for tree in [&calm, &changed] {
        tree.write("target/findings.md", "found").date_all(then);
    }
    let shelf = sandbox.folder(".local/share/gleaner/shelf");
    let entries = || {
        let names = shelf.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("target-")).count()
    };
    let once = std::sync::Once::new();
    let meddle = Whenever(|| {
        if entries() == 2 {
            // No date gives it away.
            once.call_once(|| drop(changed.write("target/debug/late.md", "").date_all(then)));
        }
    });
    let receipt = gleaner.apply(&Request::default(), None, &meddle).unwrap();
    assert_eq!(outcome(&receipt, &calm), Some(Outcome::Removed));
    assert_eq!(outcome(&receipt, &changed), Some(Outcome::Skipped));
    assert!(changed.has("target/debug/late.md") && changed.has("target/findings.md"));
    assert_eq!(entries(), 1);
}

/// Runs its action once, while the files of the trees are read for the last look.
struct DuringTheLastLook<F>(Folder, F, std::sync::Once);

impl<F: Fn() + Sync> Observer for DuringTheLastLook<F> {
    fn advanced(&self, _: u64) {
        let mut records = self.0.join("attic").read_dir().into_iter().flatten().flatten();
        if records.any(|record| record.path().join("record.json").exists()) {
            self.2.call_once(&self.1);
        }
    }
}

/// Removes two old trees, and returns whether each is still there.
fn during_the_last_look(action: impl Fn(&Gleaner, &Folder, &Path) + Sync) -> [bool; 2] {
    let (sandbox, gleaner, trees) = setup::<2>();
    sandbox.age(15);
    let state = sandbox.folder(".local/state/gleaner");
    let act = || action(&gleaner, &trees[1], &state.join("gate.lock"));
    let meddle = DuringTheLastLook(state.clone(), act, std::sync::Once::new());
    assert!(!gleaner.apply(&Request::default(), None, &meddle).unwrap().has_failures());
    trees.each_ref().map(|tree| tree.exists())
}

#[test]
fn a_pin_does_not_wait_while_the_files_of_trees_are_read_and_still_counts() {
    let left = during_the_last_look(|gleaner, tree, lock| {
        assert!(gleaner_fs::Lock::try_acquire(lock).unwrap().is_some());
        gleaner.pin(tree).unwrap();
    });
    assert_eq!(left, [false, true]);
}

#[test]
fn an_edit_while_the_run_waits_for_the_holds_lock_is_seen() {
    let left = during_the_last_look(|_, tree, lock| {
        let (lock, tree) = (gleaner_fs::Lock::acquire(lock).unwrap(), tree.clone());
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_secs(1));
            tree.write("src/main.rs", "edited");
            std::thread::sleep(Duration::from_secs(1));
            drop(lock);
        });
    });
    assert_eq!(left, [false, true]);
}
