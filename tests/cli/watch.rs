//! Unattended passes, and the watcher that makes them.

use std::process::Stdio;

use gleaner_testkit::{Background, Folder, succeed};
use serde_json::json;

use crate::support::{Home, eventually};

#[test]
fn a_pass_honours_every_hold_that_apply_does() {
    let home = Home::new();
    let [pinned, used, deep, linked, precious, unsaved, whole] =
        ["pinned", "used", "deep", "linked", "precious", "unsaved", "whole"]
            .map(|name| home.tree(name));
    let (outer, fresh) = (home.tree("outer"), home.tree("fresh"));
    let inner = home.repository.finished_worktree(".codex/worktrees/outer/shop/inner");
    // The link lies in a tree that the pass has no other reason to read.
    pinned.symlink("node_modules/deep/down", linked.join("node_modules/left-pad"));
    let tool = home.tree("tool");
    home.folder(".local/bin").symlink("tool", tool.join("target/debug/shop"));
    let linked_from_fresh = home.tree("linked-from-fresh");
    fresh.symlink("target/a/b/c", linked_from_fresh.join("target"));
    precious.write("target/deploy/a-keypair.json", "[]");
    unsaved.write("notes.txt", "mine");
    home.age(20);
    deep.write("node_modules/left-pad/index.js", "edited");
    inner.write("src/main.rs", "edited");
    fresh.write("new.txt", "");
    for tree in [&pinned, &inner] {
        home.run_on(&["pin"], tree).exits(0);
    }
    let _process = used.occupy("");

    let expected = home.scan(&[]).going_under(home.home());
    let receipt = home.run(&["watch", "--once", "--json"]).exits(0).json();
    assert_eq!(receipt.going_under(home.home()), expected);
    for tree in [
        &tool,
        &pinned,
        &used,
        &deep,
        &linked,
        &precious,
        &outer,
        &inner,
        &fresh,
        &linked_from_fresh,
    ] {
        assert!(tree.has("target"), "{}", tree.display());
    }
    assert!(unsaved.has("notes.txt") && !unsaved.has("target") && !whole.exists());

    assert_eq!(home.run(&["watch", "--once"]).exits(0).stdout, "");
    assert_eq!(home.run(&["log", "--json"]).json()["runs"].as_array().unwrap().len(), 1);
    home.run(&["undo", "--yes"]).exits(0);
    assert!(whole.has("src/main.rs"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn an_idle_pass_does_not_read_the_trees_that_are_held() {
    let home = Home::new();
    home.apply(&[]);
    let (pinned, recent) = (home.tree("pinned"), home.tree("recent").write("new.txt", ""));
    home.run_on(&["pin"], &pinned).exits(0);
    let read_by = |command: &[&str]| {
        succeed(
            home.command("strace")
                .args(["-fy", "-e", "getdents64", "-o", "trace", crate::support::PROGRAM])
                .args(command),
        );
        [&pinned, &recent].map(|tree| {
            home.folder("..").read("trace").contains(tree.join("node_modules").to_str().unwrap())
        })
    };
    assert_eq!(read_by(&["watch", "--once"]), [false, false]);
    assert_eq!(read_by(&["scan"]), [true, true]);
}

fn cache_of(home: &Home, name: &str, project: &Folder) -> Folder {
    let cache = home.folder(".cache/cortex/code-graphs").folder(name);
    cache.write("cortex-root.json", json!({"project_root": project.to_str()}).to_string()).age(1)
}

#[test]
fn caches_follow_their_worktree_however_it_is_removed() {
    let home = Home::new();
    let bare_of_trees = home.repository("code/other");
    let [by_git, by_hand, kept] =
        ["a", "b", "kept"].map(|name| home.repository.worktree(format!("work/{name}"), None));
    let caches = [("a", &by_git), ("b", &by_hand), ("kept", &kept)]
        .map(|(name, tree)| cache_of(&home, name, tree));
    let started_in = home.tree("started-in");
    let mut watcher = Background::spawn(
        home.gleaner().arg("watch").current_dir(&started_in).stdout(Stdio::null()),
    );
    eventually("the first pass", || home.state_folder().has("last-pass"));
    assert!(!home.ordinary.has("target") && !started_in.has("target"));

    home.repository.git(["worktree", "remove", by_git.to_str().unwrap()]);
    eventually("git's removal is followed", || !caches[0].exists());
    home.write_config("keep = ['~/.cache/cortex/code-graphs/kept']");
    home.folder("work").remove("kept").remove("b");
    eventually("a removal by hand is followed", || !caches[1].exists());
    assert!(caches[2].exists());

    // The repository's first worktree, and so also the end of its `worktrees` folder.
    let later = bare_of_trees.worktree("later/tree", None);
    let cache = cache_of(&home, "later", &later);
    bare_of_trees.git(["worktree", "remove", later.to_str().unwrap()]);
    eventually("a later worktree is followed", || !cache.exists());

    succeed(home.command("kill").arg(watcher.pid().to_string()));
    assert!(watcher.child().wait().unwrap().success());
}

#[test]
#[cfg(target_os = "linux")]
fn the_watcher_takes_more_descriptors_than_launchd_gives() {
    let home = Home::new();
    let script = "ulimit -Sn 256; ulimit -Hn 1000; exec \"$0\" watch >/dev/null";
    let watcher =
        Background::spawn(home.command("sh").args(["-c", script, crate::support::PROGRAM]));
    eventually("the first pass", || home.state_folder().has("last-pass"));
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", watcher.pid())).unwrap();
    let files = limits.lines().find(|line| line.starts_with("Max open files")).unwrap();
    assert_eq!(files.matches("1000").count(), 2, "{files}");
}
