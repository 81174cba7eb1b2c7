//! Killed at every step, by a signal.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Instant;

use gleaner_testkit::{Background, is_long_run};

use crate::fail_points::{APPLY, Scene, fail_points, kill_at, signal_at};
use crate::support::Home;

#[test]
#[ignore = "needs strace"]
fn apply_at_each_fail_point() {
    for (number, point) in fail_points(&Scene::new().home, &APPLY, false).iter().enumerate() {
        for undo_first in
            [false, true].into_iter().filter(|&first| is_long_run() || first == (number % 2 == 0))
        {
            let scene = Scene::new();
            kill_at(&scene.home, &APPLY, point);
            scene.assert_recovers_from_killed_apply(undo_first);
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn undo_at_each_fail_point() {
    let applied = || {
        let scene = Scene::new();
        scene.home.run(&APPLY).exits(0);
        scene
    };
    for point in fail_points(&applied().home, &["undo", "--yes"], false) {
        let scene = applied();
        kill_at(&scene.home, &["undo", "--yes"], &point);
        scene.assert_recovers_from_killed_apply(true);
    }
}

#[test]
fn apply_and_undo_at_random_moments() {
    let timed = |home: &Home, arguments: &[&str]| {
        let began = Instant::now();
        home.run(arguments).exits(0);
        began.elapsed()
    };
    let first = Scene::new();
    let durations = [timed(&first.home, &APPLY), timed(&first.home, &["undo", "--yes"])];
    let mut random = fastrand::Rng::with_seed(8);
    for round in 0..if is_long_run() { 200 } else { 6 } {
        let is_undo = round % 3 == 2;
        let mut delay = durations[usize::from(is_undo)].mul_f64(random.f64());
        // A run that has ended by then was not killed, so that round is played again, sooner.
        let scene = loop {
            let scene = Scene::new();
            if is_undo {
                scene.home.run(&APPLY).exits(0);
            }
            let arguments: &[_] = if is_undo { &["undo", "--yes"] } else { &APPLY };
            let mut running =
                Background::spawn(scene.home.gleaner().args(arguments).stdout(Stdio::null()));
            std::thread::sleep(delay);
            running.child().kill().unwrap();
            if running.child().wait().unwrap().signal() == Some(9) {
                break scene;
            }
            delay /= 2;
        };
        scene.assert_recovers_from_killed_apply(round % 3 > 0);
    }
}

#[test]
#[ignore = "needs strace"]
fn restore_at_each_fail_point() {
    let reclaimed = || {
        let home = Home::new();
        home.write_config(
            "[outputs.rule.node_modules]\nrebuild = ['sh', '-c', 'mkdir -p node_modules; echo > node_modules/first']\n\
             then = ['sh', '-c', 'echo > node_modules/last']\n[outputs.rule.cargo]\nrebuild = ['sh', '-c', 'mkdir -p target; echo > target/last']",
        );
        home.apply(&[]);
        home
    };
    let restore = ["restore", "~/.codex/worktrees/0000/shop"];
    for point in fail_points(&reclaimed(), &restore, false) {
        let home = reclaimed();
        kill_at(&home, &restore, &point);
        home.run(&restore).exits(0);
        assert!(home.ordinary.has("node_modules/last") && home.ordinary.has("target/last"));
        assert!(home.run(&restore).exits(0).stdout.starts_with("Nothing to restore"));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root and strace"]
fn compact_at_each_fail_point() {
    let (_mounted, home) = crate::filesystems::home_on("btrfs", 500);
    let other = home.tree("other");
    let unshare = || other.with_outputs().fill("target/debug/large", 17 << 20).age(5);
    home.ordinary.fill("target/debug/large", 17 << 20).age(5);
    unshare();
    // The first run makes the ledger, which no later one does.
    home.run(&["compact", "--yes"]).exits(0);
    unshare();
    for mut point in fail_points(&home, &["compact", "--yes"], true) {
        let mut before = unshare().folder("../..").snapshot();
        // Calls are counted for each thread, and threads share the work differently each time.
        while signal_at(&home, &["compact", "--yes"], &point, ("KILL", true)).is_none() {
            assert!(point.1 > 1, "it was never killed");
            (point.1, before) = (point.1 / 2, unshare().folder("../..").snapshot());
        }
        home.run(&["compact", "--yes"]).exits(0);
        before.assert_same(&home.folder(".codex/worktrees").snapshot());
        assert_eq!(
            home.run(&["compact", "--dry-run", "--json"]).json().total("reclaimable_bytes"),
            0
        );
    }
}

#[test]
#[ignore = "needs strace"]
fn ctrl_c_at_each_fail_point_gives_a_true_receipt() {
    for point in fail_points(&Scene::new().home, &APPLY, false) {
        let scene = Scene::new();
        let ran =
            signal_at(&scene.home, &[&["--json"], &APPLY[..]].concat(), &point, ("INT", false))
                .expect("it was interrupted");
        let receipt = if ran.stdout.is_empty() {
            ran.complains(1, "nothing was changed");
            Vec::new()
        } else {
            ran.json().items().to_vec()
        };
        for unit in &scene.items {
            let item = receipt.iter().find(|item| item["path"].as_str() == unit[0].0.to_str());
            let stays = item.is_none_or(|item| item["outcome"] == "skipped");
            assert!(unit.iter().all(|(path, _)| path.exists() == stays), "{item:#?}");
            assert!(
                stays
                    || item.is_some_and(|item| item["outcome"] == "removed"
                        || item["detail"].to_string().contains("the next deletes the rest"))
            );
        }
        scene.assert_recovers_from_killed_apply(false);
    }
}

#[test]
#[ignore = "needs strace"]
fn ctrl_c_at_each_fail_point_of_undo_gives_a_true_result() {
    const UNDO: [&str; 3] = ["undo", "--yes", "--json"];
    let applied = || {
        let scene = Scene::new();
        scene.home.run(&APPLY).exits(0);
        scene
    };
    for point in fail_points(&applied().home, &UNDO, false) {
        let scene = applied();
        let ran = signal_at(&scene.home, &UNDO, &point, ("INT", false));
        let ran = ran.expect("it was interrupted");
        let is_whole = !ran.stdout.contains("stopped");
        let result = ran.exits(i32::from(!is_whole)).json();
        assert!(is_whole || result["error"]["kind"] == "interrupted");
        let items = result["items"].as_array().into_iter().flatten();
        for item in items.filter(|item| item["kind"] != "branch") {
            let is_back = std::path::Path::new(item["path"].as_str().unwrap()).exists();
            assert_eq!(item["outcome"], if is_back { "restored" } else { "skipped" });
        }
        scene.assert_recovers_from_killed_apply(true);
    }
}

#[test]
#[ignore = "needs strace"]
fn a_tree_whose_branch_has_moved_comes_back_after_a_kill_or_ctrl_c() {
    const RESTORE: [&str; 3] = ["restore", "--json", "~/.codex/worktrees/moved/shop"];
    for (is_shelved, signal) in [(false, "KILL"), (true, "KILL"), (true, "INT")] {
        let home = Home::new();
        let tree = home.repository.worktree(".codex/worktrees/moved/shop", Some("moved"));
        if is_shelved {
            tree.write("notes.txt", "mine");
        }
        home.age(40);
        home.apply(&["--shelve"]);
        home.repository.shell("git branch -f moved $(git commit-tree -p HEAD -m On HEAD^{tree})");
        let is_listed = || home.repository.git(["worktree", "list"]).contains("moved/shop");
        // Each try gets further than the last, and finds what that one left.
        let mut flush = 0;
        while !tree.has(".git") {
            flush += 1;
            assert!(flush < 10, "it does not come back");
            let ran = signal_at(&home, &RESTORE, &("syncfs".into(), flush), (signal, false));
            if let Some(ran) = ran.filter(|_| signal == "INT") {
                assert_eq!(ran.exits(1).json()["error"]["kind"], "interrupted");
                assert_eq!(is_listed(), tree.has(".git"));
            }
        }
        assert!(flush > 1 && tree.has("notes.txt") == is_shelved);
        assert_eq!(tree.git(["status", "-sb", "-uno"]), "## HEAD (no branch)");
        assert!(!home.repository.git(["worktree", "list"]).contains("locked"));
    }
}

#[test]
fn a_signal_in_the_middle_of_a_rebuild_ends_restore_at_once() {
    let home = Home::new();
    home.write_config("[outputs.rule.node_modules]\nrebuild = ['sh', '-c', 'kill $PPID']");
    home.apply(&[]);
    let restore = home.run(&["restore", "~/.codex/worktrees/0000/shop/node_modules"]);
    assert_eq!(restore.code, None);
}
