//! A store with more entries than fit in one batch, while things happen to it.

#![expect(clippy::disallowed_methods, reason = "a test builds the environment, as main does")]

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use gleaner_core::{
    Consent, Environment, Gleaner, Item, Observer, Outcome, Report, Request, Stage,
};
use gleaner_testkit::{Folder, Sandbox};

/// A thousand are items of their own, and the rest take two batches.
const ENTRIES: u32 = 9_500;

fn setup(limit: &str) -> (Sandbox, Folder, Gleaner, Request) {
    let sandbox = Sandbox::new();
    sandbox.write_config(&format!(
        "[store.app]\nroot = '~/app'\n[store.app.bucket.logs]\nentries = '*.log'\n{limit}"
    ));
    let store = sandbox.folder("app").logs("", ENTRIES, 10);
    let env = Environment::new(sandbox.variables(), sandbox.root().into(), SystemTime::now);
    let mut request = Request::default();
    (request.summed, request.brief) = (true, true);
    (sandbox, store, Gleaner::open(env.unwrap(), None).unwrap(), request)
}

fn left(store: &Folder) -> BTreeSet<PathBuf> {
    store.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn with(report: &Report, outcome: Outcome) -> BTreeSet<PathBuf> {
    let items = report.items.iter().filter(|item| item.outcome == Some(outcome));
    let paths: Vec<_> =
        items.flat_map(Item::parts).map(|part| part.unwrap().path.clone()).collect();
    let unique = BTreeSet::from_iter(paths.clone());
    assert_eq!(unique.len(), paths.len());
    unique
}

/// Calls `action` as each round begins to delete, and stops the run after `last` rounds.
struct Rounds<F> {
    done: AtomicUsize,
    last: usize,
    action: F,
}

impl<F: Fn(usize) + Sync> Observer for Rounds<F> {
    fn stage(&self, stage: Stage) {
        if stage == Stage::Deleting {
            (self.action)(self.done.fetch_add(1, Ordering::Relaxed));
        }
    }

    fn should_stop(&self) -> bool {
        self.done.load(Ordering::Relaxed) > self.last
    }
}

#[test]
fn each_batch_has_its_own_last_look_and_the_next_oldest_makes_up_for_what_stays() {
    let (_sandbox, store, gleaner, request) = setup("cap = '400KiB'");
    let (before, plan) = (left(&store), gleaner.scan(&request, &()).unwrap());
    let going: usize = plan.items.iter().filter(|item| item.goes()).map(Item::count).sum();
    assert!(plan.items.len() < 1_100 && going > 9_300, "{going}");
    // Which batch has which entry depends on the disk, so each victim is the oldest that is still there.
    let kept = Mutex::new(BTreeSet::new());
    let victim = || {
        let mut kept = kept.lock().unwrap();
        let oldest = (&left(&store) - &kept).pop_first().unwrap();
        kept.insert(oldest.clone());
        oldest
    };
    let action = |round| match round {
        0 => drop(store.write(victim(), "y")),
        1 => {
            gleaner.pin(&victim()).unwrap();
            let replaced = victim();
            let date = replaced.metadata().unwrap().modified().unwrap();
            store.write("new", "z").date("new", date).rename("new", replaced);
        }
        _ => {}
    };
    let meddle = Rounds { done: 0.into(), last: usize::MAX, action };
    let receipt = gleaner.apply(&request, None, &meddle).unwrap();

    let kept = kept.into_inner().unwrap();
    assert_eq!(kept.len(), 3);
    assert_eq!(with(&receipt, Outcome::Skipped), kept);
    assert!(left(&store).is_superset(&kept));
    assert_eq!(with(&receipt, Outcome::Removed), &before - &left(&store));
    assert_eq!(before.len() - left(&store).len(), going);
    let logged = gleaner.run(receipt.run.as_deref().unwrap()).unwrap();
    assert_eq!(logged.items.iter().map(Item::count).sum::<usize>(), going + kept.len());
    assert_eq!(with(&logged, Outcome::Removed), with(&receipt, Outcome::Removed));
}

#[test]
fn consent_to_a_sum_covers_only_its_entries_as_they_were() {
    let (_sandbox, store, gleaner, request) = setup("ttl = '3d'");
    let plan = gleaner.scan(&request, &()).unwrap();
    let consent = Consent::to(&plan);
    // Which entries are items of their own depends on their inodes.
    let is_summed = |name: &String| plan.items.iter().all(|item| item.path != store.join(name));
    let summed = (0..ENTRIES).map(|number| format!("{number:05}.log")).find(is_summed).unwrap();
    store.logs("later", 2, 20).date(&summed, SystemTime::now() - gleaner_testkit::DAY * 5);
    let receipt = gleaner.apply(&request, Some(&consent), &()).unwrap();
    let names = [&*summed, "later00000.log", "later00001.log"];
    assert_eq!(left(&store), names.map(|name| store.join(name)).into());
    assert_eq!(receipt.warnings, ["1 entry of the plan had changed or gone since, and stayed"]);
}

#[test]
fn a_run_that_is_stopped_between_batches_says_what_became_of_each_entry() {
    let (_sandbox, store, gleaner, request) = setup("ttl = '3d'");
    let before = left(&store);
    let stop = Rounds { done: 0.into(), last: 1, action: |_| {} };
    let receipt = gleaner.apply(&request, None, &stop).unwrap();
    assert!(receipt.interrupted && !left(&store).is_empty());
    assert_eq!(with(&receipt, Outcome::Skipped), left(&store));
    // What was buried is out of the store, and the next run deletes it.
    let taken = |report| &with(report, Outcome::Removed) | &with(report, Outcome::Failed);
    assert_eq!(taken(&receipt), &before - &left(&store));
    assert_eq!(taken(&gleaner.runs().unwrap()[0]), taken(&receipt));
    assert!(!gleaner.apply(&request, None, &()).unwrap().has_failures());
    assert!(left(&store).is_empty());
}

struct Saving<F>(F);

impl<F: Fn() + Sync> Observer for Saving<F> {
    fn stage(&self, stage: Stage) {
        if stage == Stage::Saving {
            self.0();
        }
    }
}

#[test]
fn a_summed_conversation_that_goes_in_the_place_of_another_has_its_way_back() {
    let (_sandbox, store, gleaner, mut request) = setup("cap = '44.75MiB'\nclass = 'history'");
    (request.history, request.brief) = (true, false);
    // The thousand largest are items of their own, so those that are next to go lie in a sum.
    for number in 0..1_000 {
        store.fill(format!("new{number}.log"), 8_000);
    }
    let before = left(&store);
    let plan = gleaner.scan(&request, &()).unwrap();
    let going = plan.items.iter().filter(|item| item.goes()).count();
    assert!((1..100).contains(&going) && plan.items.len() < 1_200, "{going}");
    let meddle = Saving(|| drop(gleaner.pin(&store.join("00000.log"))));
    gleaner.apply(&request, None, &meddle).unwrap();
    assert_eq!((store.has("00000.log"), before.len() - left(&store).len()), (true, going));
    gleaner.undo(None, &()).unwrap();
    assert_eq!(left(&store), before);
}

#[test]
fn a_sum_can_be_picked_from_a_review() {
    let sandbox = gleaner_testkit::Sandbox::new();
    sandbox.write_config(
        "[store.app]\nroot = '~/app'\nbucket.logs = { entries = '*.log', ttl = '3d' }",
    );
    let logs = sandbox.folder("app").logs("old", 1_500, 10).logs("new", 5, 1);
    let env = gleaner_core::Environment::new(
        sandbox.variables(),
        sandbox.root().into(),
        std::time::SystemTime::now,
    );
    let gleaner = gleaner_core::Gleaner::open(env.unwrap(), None).unwrap();
    let mut request = gleaner_core::Request::default();
    request.summed = true;
    let review = gleaner.review(&request, &()).unwrap();
    let sum = review.report().items.iter().position(|it| it.count() > 1 && it.goes()).unwrap();
    let (count, chosen) = (review.report().items[sum].count(), review.only(&[sum]));
    assert!(count >= 500 && review.needs(sum).is_empty() && !review.only_waits(sum));
    gleaner.apply(&request, Some(&gleaner_core::Consent::to(&chosen)), &()).unwrap();
    assert_eq!(logs.read_dir().unwrap().count(), 1_505 - count);
}
