//! Dates that mislead, and folders that only a variable calls temporary.

use std::time::SystemTime;

use gleaner_core::{Environment, Gleaner, Request};
use gleaner_testkit::{DAY, Sandbox};

use crate::store_profiles::uuid;
use crate::support::{Home, Ran};

#[test]
fn what_is_copied_or_moved_between_two_passes_is_no_older_than_its_arrival() {
    let home = Home::new();
    Sandbox::repository(&home, "../old/clone").with_outputs();
    home.folder("../old/plain").with_projects().with_outputs();
    let temp = home.temp();
    temp.folder("there").with_projects().with_outputs().write("target/.rustc_info.json", "{}");
    home.age(40);
    home.apply(&["--only", "output"]);
    assert!(!temp.has("there/target"));

    temp.shell("cp -Rp ../old/clone ../old/plain .; mv ../old/clone moved");
    temp.shell("rm -r there; cp -Rp ../old/plain there");
    let arrived = ["clone/target", "plain/target", "moved/target", "there/target"];
    for _ in 0..2 {
        let receipt = home.assert_takes(&temp, &[], &arrived);
        receipt.assert_reason(temp.join("moved/target"), "recent");
    }
    home.age(4);
    home.assert_takes(&temp, &arrived, &[]);
}

#[test]
fn a_jump_of_the_clock_makes_nothing_older() {
    let home = Home::new();
    let today = home.repository.worktree(".codex/worktrees/1111/shop", None).with_outputs();
    home.repository.git(["branch", "claude/today"]);
    let log = format!("debug/{}.txt", uuid(1));
    let claude = home.folder(".claude").write(&log, "");
    home.apply(&[]);

    let idle = home.tree("idle");
    home.repository.folder(".git/logs/refs").date_all(SystemTime::now());
    for _ in 0..2 {
        let clock = || SystemTime::now() + DAY * 400;
        let env = Environment::new(home.variables(), home.root().into(), clock).unwrap();
        Gleaner::open(env, None).unwrap().apply(&Request::default(), None, &()).unwrap();
        assert!(today.has("target") && claude.has(&log));
        assert!(home.branches().contains(&"claude/today".into()));
        assert!(idle.has("src") && !idle.has("target"));
    }
}

#[test]
fn projects_on_a_disk_that_only_tmpdir_calls_temporary_are_ordinary_ones() {
    let home = Home::new();
    let workspace = home.folder("../workspace");
    let project = Sandbox::repository(&home, "../workspace/app").with_outputs();
    let plain = workspace.folder("plain").with_projects().with_outputs();
    workspace.folder("t190-target").as_cargo_target();
    home.age(4);
    let apply = || {
        let mut gleaner = home.gleaner();
        Ran::of(gleaner.env("TMPDIR", &workspace).args(["apply", "--yes"])).exits(0)
    };
    apply();
    assert!(project.has("target") && project.has("node_modules") && plain.has("node_modules"));
    assert!(!workspace.has("t190-target") && !home.ordinary.has("target"));

    home.write_config(&format!("temp = ['{}']", workspace.display()));
    apply();
    assert!(!project.has("target"));
}

#[test]
fn a_date_in_the_future_counts_from_when_it_was_set() {
    let home = Home::new();
    let far = SystemTime::now() + DAY * 9_000;
    let tree =
        home.tree("future").date("node_modules/left-pad/index.js", far).date("src/main.rs", far);
    let log = format!("debug/{}.txt", uuid(1));
    let claude = home.folder(".claude").write(&log, "").date(&log, far);
    home.assert_tree_held(&tree, "recent", &[]).assert_reason(claude.join(&log), "recent");

    home.write_config("[store.claude-code]\ngrace = '1s'\nbucket.debug.ttl = '1s'");
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    home.apply(&["--older-than", "1s"]);
    assert!(!tree.has("target") && !tree.has("node_modules") && !claude.has(&log));
}
