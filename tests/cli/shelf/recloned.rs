//! The repository at the old path is not as it was, or the entry has been through a backup.

use gleaner_testkit::{Folder, Sandbox};

use super::State;
use crate::support::Home;

const WORK: &str = "git switch -q --detach; echo one > done.rs; git add .; git commit -qm Work
    echo notes > NOTES.md";
const MOVE_ON: &str = "cd ~/code/origin; echo later > changing.rs; git commit -qam Later";

fn clone(options: &str) -> String {
    format!("cd ~/code; rm -rf shop; git clone -q {options} file://$PWD/origin shop")
}

fn home_cloned_with(options: &str) -> Home {
    let sandbox = Sandbox::new();
    let origin = sandbox.repository("code/origin").with_projects();
    origin.write("changing.rs", "first").commit("First").git([
        "config",
        "uploadpack.allowFilter",
        "1",
    ]);
    sandbox.folder("code").shell(&clone(options));
    Home::within_repository(sandbox)
}

/// Shelves `tree`, and brings it back after `fate`. A `git gc` must then work, and take nothing of it.
#[track_caller]
fn assert_outlasts(home: &Home, tree: &Folder, fate: &str) {
    let (before, log) = (State::of(tree), tree.git(["log", "--format=%H"]));
    home.shelve().assert_outcome(tree, "removed", "on the shelf");
    home.folder("code").shell(fate);
    home.bring_back(tree).exits(0);
    for repository in [&home.repository, tree] {
        repository.shell("git gc -q --prune=now; git fsck --no-dangling");
    }
    let now = State::of(tree);
    before.files.without(&[".git"]).assert_same(&now.files.without(&[".git"]));
    assert_eq!((before.git, log), (now.git, tree.git(["log", "--format=%H"])));
    assert!(home.shelf().is_empty());
}

#[test]
fn a_clone_with_another_ref_format_costs_no_commit() {
    let (files, reftable) = ("--ref-format=files", "--ref-format=reftable");
    for (then, now) in [(files, reftable), (reftable, files)] {
        let home = home_cloned_with(then);
        assert_outlasts(&home, &home.untidy_tree("a", WORK), &clone(now));
    }
}

#[test]
fn a_tree_from_the_attic_waits_for_a_clone_with_its_ref_format() {
    let home = home_cloned_with("--ref-format=files");
    let tree = home.repository.worktree(".codex/worktrees/a/shop", None);
    let before = State::of(&tree);
    home.age(40);
    home.apply(&[]).assert_outcome(&tree, "removed", "");
    home.folder("code").shell(&clone("--ref-format=reftable"));
    home.bring_back(&tree).complains(1, "--ref-format=files");
    assert!(!tree.exists());
    home.folder("code").shell(&clone("--ref-format=files"));
    home.bring_back(&tree).exits(0);
    assert_eq!(before.git, State::of(&tree).git);
}

#[test]
fn a_shallower_clone_gets_no_commit_without_its_parents() {
    for catch_up in ["merge -q --no-edit", "rebase -q"] {
        let home = home_cloned_with("");
        let tree = home.untidy_tree("a", WORK);
        home.repository.shell(&format!("({MOVE_ON}); git pull -q"));
        tree.shell(&format!("git {catch_up} main"));
        assert_outlasts(&home, &tree, &clone("--depth 1"));
    }
}

#[test]
fn a_partial_clone_gets_the_files_that_it_never_fetched() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let home = home_cloned_with(filter);
        let tree = home.untidy_tree("a", WORK);
        assert_outlasts(&home, &tree, &format!("{MOVE_ON}; {}", clone(filter)));
        assert!(tree.join(".git").is_file());
    }
}

#[test]
fn a_worktree_of_the_former_clone_does_not_get_to_share_its_git_folder() {
    let home = home_cloned_with("");
    let clean = home.repository.worktree(".codex/worktrees/clean/shop", None);
    let trees = [home.untidy_tree("a", WORK), clean];
    let pointers = trees.each_ref().map(|tree| tree.read(".git"));
    home.shelve();
    // They take the names that have become free.
    let others = ["b", "c", "d"].map(|name| home.untidy_tree(name, "").read(".git"));
    assert!(pointers.iter().all(|pointer| others.contains(pointer)));
    home.folder("code").shell(&clone(""));
    for tree in &trees {
        home.bring_back(tree).exits(0);
        assert!(!others.contains(&tree.read(".git")));
    }
}

#[test]
fn a_repository_whose_head_is_unborn_is_told_from_a_stranger() {
    let home = home_cloned_with("");
    let tree = home.untidy_tree("a", WORK);
    home.repository.git(["symbolic-ref", "HEAD", "refs/heads/unborn"]);
    let other = "rm -rf shop; git init -q shop; git -C shop commit -q --allow-empty -m Other";
    assert_outlasts(&home, &tree, other);
    assert_eq!(home.repository.git(["log", "--all", "--format=%s"]), "Other");
}

#[test]
fn the_repository_makes_up_for_objects_that_a_backup_left_out() {
    let home = home_cloned_with("");
    let tree = home.folder("../tmp/review");
    tree.shell(&format!("git clone -q ~/code/shop .; {WORK}"));
    assert_outlasts(&home, &tree, "rm ~/.local/share/gleaner/shelf/*/*.history/objects/pack/*");
}
