//! Things that happen while a run is under way. The observer is the test's hand on the clock.

#![expect(clippy::disallowed_methods, reason = "a test builds the environment, as main does")]

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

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
    let env =
        Environment::new(sandbox.variables(), sandbox.root().into(), std::time::SystemTime::now)
            .unwrap();
    (sandbox, Gleaner::open(env, None).unwrap(), trees)
}

fn outcome(receipt: &Report, tree: &Folder) -> Option<Outcome> {
    receipt.items.iter().find(|item| item.path == tree.join("target")).unwrap().outcome
}

#[test]
fn what_changes_between_the_survey_and_the_burial_is_skipped() {
    let (sandbox, gleaner, [ordinary, changed @ ..]) = setup::<7>();
    let [pinned, entered, locked, written, committed, swapped] = &changed;
    let outside = sandbox.folder("../outside").with_outputs();
    let process = Mutex::new(None);
    let meddle = at(Stage::Checking, || {
        gleaner.pin(pinned).unwrap();
        *process.lock().unwrap() = Some(entered.occupy(""));
        locked.git(["worktree", "lock", "."]);
        written.write("target/x-keypair.json", "");
        committed.commit("More");
        swapped.rename("target", "../moved").symlink("target", outside.join("target"));
        false
    });
    let mut request = Request::default();
    request.older_than = Some(std::time::Duration::ZERO);
    request.only = vec![gleaner_core::Kind::Output];
    let receipt = gleaner.apply(&request, None, &meddle).unwrap();
    assert_eq!(outcome(&receipt, &ordinary), Some(Outcome::Removed));
    for tree in &changed {
        assert_eq!(outcome(&receipt, tree), Some(Outcome::Skipped), "{}", tree.display());
        assert!(tree.has("target/debug/shop") && tree.has("node_modules"));
    }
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
