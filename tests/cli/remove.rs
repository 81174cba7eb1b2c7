//! `gleaner remove`: the user is done with a tree.

use crate::support::Home;

#[test]
fn it_takes_a_tree_of_any_age_or_maker_and_nothing_else() {
    let home = Home::new();
    let landed = home.landed_tree("landed");
    let mine = home.repository.worktree("code/hotfix", Some("hotfix")).with_outputs();
    mine.write("fix.js", "fix")
        .commit("Fix")
        .write("NOTES.md", "mine")
        .write("src/main.rs", "edit");
    let before = mine.snapshot().timeless().without(&["node_modules", "target"]);

    home.run_on(&["remove"], &mine).complains(2, "--yes");
    assert!(home.run_on(&["remove", "--dry-run"], &mine).exits(0).stdout.contains("shelved"));
    assert!(mine.has("target"));
    home.run_on(&["rm", "--yes", landed.to_str().unwrap()], &mine).exits(0);
    assert!(!landed.exists() && !mine.exists() && home.ordinary.has("target"));
    assert!(!home.has_branch("worktree-landed") && home.has_branch("hotfix"));

    home.run_on(&["restore", "--no-rebuild"], &mine).exits(0);
    before.assert_same(&mine.snapshot().timeless());
}

#[test]
fn a_landed_branch_goes_with_its_hand_made_tree() {
    let home = Home::new();
    let tree = home
        .repository
        .worktree("code/hotfix", Some("hotfix"))
        .write("fix.js", "fix")
        .commit("Fix");
    home.repository.git(["merge", "-q", "hotfix"]);
    home.run_on(&["remove", "--yes"], &tree).exits(0);
    assert!(!tree.exists() && !home.has_branch("hotfix"));
    home.run(&["undo", "--yes"]).exits(0);
    assert!(tree.has("fix.js") && home.has_branch("hotfix"));
}

#[test]
fn any_other_hold_refuses_with_its_reason_and_leaves_the_tree_whole() {
    let home = Home::new();
    let [used, pinned, locked, linked, precious, free] =
        ["1", "2", "3", "4", "5", "6"].map(|name| home.claudes_tree(name));
    let _user = used.occupy("");
    home.run_on(&["pin"], &pinned).exits(0);
    locked.git(["worktree", "lock", "."]);
    home.folder(".local/bin").symlink("shop", linked.join("target/debug/shop"));
    precious.write("target/deploy/wallet-keypair.json", "[1, 2, 3]");
    for (tree, reason) in [
        (&used, "in-use"),
        (&pinned, "pinned"),
        (&locked, "locked"),
        (&linked, "linked"),
        (&precious, "precious"),
    ] {
        let before = tree.snapshot();
        let ran = home.run_on(&["remove", "--yes"], tree).exits(1);
        assert!(
            format!("{}{}", ran.stdout, ran.stderr).contains(reason),
            "{}{}",
            ran.stdout,
            ran.stderr
        );
        before.assert_same(&tree.snapshot());
    }
    home.run_on(&["remove", "--yes", pinned.to_str().unwrap()], &free).exits(1);
    assert!(!free.exists() && pinned.has("target"));
}

#[test]
fn only_the_top_of_a_worktree_will_do() {
    let home = Home::new();
    let tree = home.claudes_tree("task");
    home.repository.with_outputs();
    let before = home.folder("code").snapshot();
    for path in [
        &*home.repository,
        &tree.join("src"),
        &tree.join("target"),
        tree.parent().unwrap(),
        home.home(),
    ] {
        let ran = home.run_on(&["remove", "--yes"], path);
        assert!(
            ran.code != Some(0) && !ran.stderr.is_empty(),
            "{}: {}",
            path.display(),
            ran.stdout
        );
    }
    home.run_on(&["remove", "--yes"], &home.repository).complains(1, "main checkout");
    before.assert_same(&home.folder("code").snapshot());
    assert!(home.ordinary.has("target"));
}
