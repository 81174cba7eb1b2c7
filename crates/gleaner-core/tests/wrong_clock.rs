//! The attic and the log expire by time that has really passed.

#![expect(clippy::disallowed_methods, reason = "a test builds the environment, as main does")]

use std::time::SystemTime;

use gleaner_core::{Environment, Gleaner, Report, Request, RestoreOutcome};
use gleaner_testkit::{DAY, Folder, Sandbox};

fn on_day(sandbox: &Sandbox, day: i32) -> Gleaner {
    let offset = DAY * day.unsigned_abs();
    let clock =
        move || if day < 0 { SystemTime::now() - offset } else { SystemTime::now() + offset };
    Gleaner::open(
        Environment::new(sandbox.variables(), sandbox.root().into(), clock).unwrap(),
        None,
    )
    .unwrap()
}

fn apply(sandbox: &Sandbox, day: i32) -> Report {
    on_day(sandbox, day).apply(&Request::default(), None, &()).unwrap()
}

fn old_tree(sandbox: &Sandbox, name: &str) -> Folder {
    let tree = sandbox.repository(name).finished_worktree(format!(".codex/worktrees/{name}/shop"));
    sandbox.folder(name).age(500);
    tree.age(500)
}

#[test]
fn passes_under_a_date_far_ahead_leave_the_attic_the_log_and_restores_notes_whole() {
    for has_a_note in [true, false] {
        let sandbox = Sandbox::new();
        let tree = old_tree(&sandbox, "first");
        let run = apply(&sandbox, 0).run.unwrap();
        if !has_a_note {
            sandbox.folder(".local/state/gleaner").remove("clock.json");
        }
        let other = old_tree(&sandbox, "second");
        for day in [400, 400, 401] {
            assert_eq!(apply(&sandbox, day).totals.expired_bytes, 0);
        }
        assert!(!other.exists());

        let gleaner = on_day(&sandbox, 0);
        assert!(gleaner.run(&run).unwrap().has_work());
        assert!(
            gleaner.undo(Some(&run), &()).unwrap().has(RestoreOutcome::Restored) && tree.has("src")
        );
        assert_eq!(gleaner.why(&tree, &Request::default(), &()).unwrap().reclaimed.len(), 2);
    }
}

#[test]
fn what_went_under_a_wrong_date_stays_for_its_thirty_days_and_no_longer() {
    for wrong in [400, -400] {
        let sandbox = Sandbox::new();
        apply(&sandbox, 0);
        let tree = old_tree(&sandbox, "shop");
        apply(&sandbox, wrong);
        assert!(!tree.exists());
        let runs_on = |day| apply(&sandbox, day).attic.runs;
        assert!((0..30).all(|day| runs_on(day) == 1), "{wrong}");
        runs_on(30);
        assert_eq!(runs_on(31), 0, "{wrong}");
    }
}
