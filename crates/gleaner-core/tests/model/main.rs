//! Random homes against an oracle that knows nothing of gleaner's rules.
//!
//! Every piece of work is a line that occurs nowhere else. After a run, each must still be in a file
//! or reachable in git; the ordinary residue must be gone; and undo must give back the rest.
//!
//! 24 fixed homes run by default, and 10,000 with `GLEANER_TEST_LONG=1`; then a few fresh ones, whose seeds
//! are printed. `GLEANER_TEST_SEEDS=7..9` names the homes to run.

#![expect(clippy::disallowed_methods, reason = "a test builds the environment, as main does")]

mod generate;
mod leavings;
mod oracle;

use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use gleaner_core::{Environment, Gleaner, Hook, Kind, NewSession, Request, RestoreOutcome};
use gleaner_testkit::{DAY, Sandbox, is_long_run};

use generate::{Claim, World};

const SEEDS: &str = "GLEANER_TEST_SEEDS";

fn open(sandbox: &Sandbox, days_ahead: u32) -> Gleaner {
    let env = Environment::new(sandbox.variables(), sandbox.root().into(), move || {
        SystemTime::now() + DAY * days_ahead
    });
    Gleaner::open(env.unwrap(), None).unwrap()
}

fn with_a_failing_installer(sandbox: &Sandbox) -> Gleaner {
    let tools = sandbox.folder("../tools").script("npm", "exit 1");
    let mut variables = sandbox.variables();
    for (_, path) in variables.iter_mut().filter(|(name, _)| name == "PATH") {
        *path = [tools.as_os_str(), path].join(":".as_ref());
    }
    let env = Environment::new(variables, sandbox.root().into(), SystemTime::now);
    Gleaner::open(env.unwrap(), None).unwrap()
}

fn stake(gleaner: &Gleaner, tree: &std::path::Path, claim: Claim) {
    let pid = Some(std::process::id());
    let start = || {
        let mut new = NewSession::default();
        (new.tree, new.pid) = (Some(tree.into()), pid);
        gleaner.start_session(&new).unwrap().id
    };
    match claim {
        Claim::Pin => drop(gleaner.pin(tree).unwrap()),
        Claim::Running => drop(start()),
        Claim::Paused => drop(gleaner.pause_session(&start()).unwrap()),
        Claim::Ended => drop(gleaner.end_session(&start()).unwrap()),
        Claim::Hook => {
            let input = serde_json::json!({"session_id": "hooked", "cwd": tree}).to_string();
            Hook::read(input.as_bytes()).unwrap().start(gleaner.environment(), pid).unwrap();
        }
    }
}

/// Returns how many items went.
fn check(seed: u64) -> usize {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
    let world = World::generate(&sandbox, &mut random);
    for (tree, claim) in &world.claims {
        stake(&open(&sandbox, 0), tree, *claim);
    }
    let home = sandbox.folder("");
    let (files, refs) = (oracle::files(&home, &world), oracle::refs(&home));
    let held: Vec<_> =
        world.untouched.iter().map(|path| (path, gleaner_testkit::Snapshot::of(path))).collect();

    let gleaner = open(&sandbox, generate::DAYS_LATER);
    let mut request = Request::default();
    request.history = world.takes_history;
    let receipt = if world.takes_history || random.bool() {
        gleaner.apply(&request, None, &()).unwrap()
    } else {
        gleaner.collect_unattended(&[], &()).unwrap().unwrap()
    };
    assert!(!receipt.has_failures(), "{receipt:#?}");

    let lost: Vec<_> = world.work.difference(&oracle::work(&home)).cloned().collect();
    assert!(lost.is_empty(), "lost: {lost:?}\n{}", world.script);
    for strays in receipt.items.iter().flat_map(|item| &item.strays) {
        assert!(world.has_strays.contains(&strays.output), "{strays:?}\n{}", world.script);
    }
    for (path, before) in held {
        before.assert_same(&gleaner_testkit::Snapshot::of(path));
    }
    let (refs_now, why) =
        (oracle::refs(&home), || format!("{}\n{:#?}", world.script, receipt.items));
    for path in &world.residue {
        assert!(!path.exists(), "{} stayed\n{}", path.display(), why());
    }
    for branch in &world.landed_branches {
        assert!(
            !refs_now.contains(&format!("refs/heads/{branch}\n")),
            "{branch} stayed\n{}",
            why()
        );
    }

    if random.u8(..4) == 0 {
        // A pass while the date is wrong, which must leave the backup alone.
        request.only = vec![Kind::Output];
        request.paths = vec![sandbox.folder("../empty").to_path_buf()];
        open(&sandbox, 400).apply(&request, None, &()).unwrap();
    }
    if random.u8(..4) == 0 {
        oracle::forget_the_unreachable(&home);
    }
    if let Some(run) = &receipt.run {
        let undo = gleaner.undo(Some(run), &()).unwrap();
        assert!(!undo.has(RestoreOutcome::Failed), "{undo:#?}\n{}", world.script);
    }
    files.assert_same(&oracle::files(&home, &world));
    // The installer fails, and the strays come back whatever becomes of a rebuild.
    for output in &world.has_strays {
        with_a_failing_installer(&sandbox).restore(output.parent(), &mut (), &()).unwrap();
    }
    let work = oracle::work_off_the_shelf(&home);
    assert!(world.work.is_subset(&work), "{:?}\n{}", world.work.difference(&work), world.script);
    assert_eq!(oracle::refs(&home), refs, "{}", world.script);
    receipt.items.iter().filter(|item| item.goes()).count()
}

/// Processes, not threads: a child that one thread starts shares the folders that another has open
/// until it runs its program, and so holds them as in use.
fn check_in_processes(first: u64, homes: u64) {
    const PROCESSES: u64 = 3;
    let start = |share| {
        let [from, to] = [share, share + 1].map(|share| first + homes * share / PROCESSES);
        let mut own = Command::new(std::env::current_exe().unwrap());
        own.args(["--quiet", "--nocapture"]).env(SEEDS, format!("{from}..{to}")).spawn().unwrap()
    };
    let children: Vec<_> = (0..PROCESSES).map(start).collect();
    let ends: Vec<_> = children.into_iter().map(|mut child| child.wait().unwrap()).collect();
    assert!(ends.iter().all(ExitStatus::success));
}

#[test]
fn no_work_is_lost_and_the_residue_goes() {
    let Ok(named) = std::env::var(SEEDS) else {
        check_in_processes(0, if is_long_run() { 10_000 } else { 24 });
        return check_in_processes(fastrand::u64(10_000..1 << 40), 6);
    };
    let (from, to) = named.split_once("..").unwrap();
    let (mut went, mut failed) = (0, Vec::new());
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        match std::panic::catch_unwind(|| check(seed)) {
            Ok(items) => went += items,
            Err(_) => failed.push(seed),
        }
    }
    println!("{went} items went from the homes {named}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(went > 0 || from != "0", "the first homes have residue");
}
