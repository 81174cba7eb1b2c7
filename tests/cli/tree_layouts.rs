//! The places in which trees lie, and the trees that never go whole.

use gleaner_testkit::Sandbox;

use crate::support::{Home, assert_within};

#[test]
fn every_tree_is_an_item_with_its_size_and_its_reason() {
    let home = Home::new();
    let by_hand = home.repository.worktree("code/mine", None).with_outputs();
    let indexed = home.repository.worktree("conductor/workspaces/shop/oslo", None);
    let clone = Sandbox::repository(&home, "code/shop/.claude/worktrees/clone").with_outputs();
    clone.fill("large", 3_000_000).commit("Large").git([
        "update-ref",
        "refs/remotes/origin/main",
        "HEAD",
    ]);
    home.age(40);
    let receipt = home.apply(&["--checkouts"]);
    for (tree, reason) in [
        (&by_hand, "hand-made"),
        (&indexed, "unmanaged"),
        (&clone, "unmanaged"),
        (&home.repository, "unmanaged"),
    ] {
        receipt.assert_reason(tree, reason);
        assert!(tree.has("src") && !tree.has("target"));
    }
    assert_within(receipt.item(&clone)["bytes"].as_u64().unwrap(), crate::other::du(&[&clone]), 1);
    assert!(
        home.run_on(&["why"], &by_hand).exits(0).stdout.contains("no agent made this worktree")
    );
}

#[test]
fn a_place_in_a_subfolder_is_an_agents_all_the_same() {
    let home = Home::new();
    let outer = home.repository.worktree("code/mine", None);
    let trees = [
        "shop/src/.claude/worktrees/a",
        "mine/src/.claude/worktrees/b",
        "shop/src/claude/worktrees/c",
        ".claude/worktrees/d",
    ];
    for tree in trees {
        home.repository.worktree(format!("code/{tree}"), None);
    }
    home.age(20);
    home.assert_takes(&home.folder("code"), &trees[..2], &trees[2..]);
    assert!(outer.has("src/main.rs"));
}

#[test]
fn codexs_trees_go_from_a_root_that_the_user_chose_and_the_users_own_do_not() {
    let home = Home::new();
    let root = home.folder("trees");
    home.folder(".codex")
        .write("config.toml", format!("desktop.git-worktree-root = {:?}", root.to_str().unwrap()));
    for tree in ["a1b2/shop", "c3d4/shop", "2024/release", "mine/shop", "cafe"] {
        home.repository.worktree(root.join(tree), None);
    }
    home.repository.worktree(root.join("4208/shop"), Some("ticket-4208"));
    home.repository.worktree(root.join("4209/shop"), Some("codex/fix"));
    Sandbox::repository(&home, "trees/beef/app").with_outputs();
    root.write("c3d4/notes", "mine");
    home.age(20);
    let staying =
        ["4208/shop", "2024/release", "mine/shop", "cafe/src", "beef/app/target", "c3d4/notes"];
    home.assert_takes(&root, &["a1b2", "c3d4/shop", "4209"], &staying);
}

#[test]
fn the_empty_parents_of_a_removed_tree_go_with_it_and_come_back_with_it() {
    let home = Home::new();
    let entered = home.tree("b");
    home.age(20);
    let _shell = entered.folder("..").occupy("");
    let root = home.folder(".codex/worktrees");
    home.assert_takes(&root, &["0000", "b/shop"], &["b", "."]);
    home.run(&["undo", "--yes"]).exits(0);
    assert!(home.ordinary.has("src/main.rs"));
}

#[test]
fn a_folder_that_git_no_longer_knows_loses_only_marked_outputs() {
    let home = Home::new();
    let (forgotten, moved) = (home.tree("a"), home.tree("b"));
    forgotten
        .write("src/main.rs", "// edited")
        .write("fixture/package.json", "{}")
        .write("fixture/node_modules/a/package.json", "{}");
    home.repository.remove(forgotten.git(["rev-parse", "--absolute-git-dir"]));
    let root = home.folder(".codex/worktrees");
    root.shell("cp -a 0000 copy; mv b moved");
    home.age(20);
    let staying =
        ["a/shop/src", "a/shop/fixture/node_modules", "copy/shop/src", "moved/shop/target"];
    let receipt = home.assert_takes(
        &root,
        &["a/shop/target", "a/shop/node_modules", "copy/shop/target"],
        &staying,
    );
    receipt.assert_reason(root.join("moved/shop"), "unknown");
    receipt.assert_reason(&forgotten, "unmanaged");
    let next_step = receipt.item(&forgotten)["hold_details"][0]["release"].as_str().unwrap();
    let [to_look, to_shelve] =
        [0, 1].map(|it| next_step.split("; or ").nth(it).unwrap().split_once(": ").unwrap().1);
    assert!(root.shell(to_look).contains("src/main.rs") && !moved.exists());
    home.paste(&format!("{to_shelve} --yes")).exits(0);
    assert!(!forgotten.exists());
}

#[test]
fn work_that_has_landed_on_a_protected_branch_of_the_remote_has_landed() {
    let home = Home::new();
    home.repository.shell(
        "git remote add origin /nowhere; git update-ref refs/remotes/origin/main main
         git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
         for name in merged squashed pushed; do
             git switch -qc claude/$name main; echo $name > $name; git add $name; git commit -qm $name
         done
         git switch -q --detach claude/merged; git merge -q --squash claude/squashed; git commit -qm Squash
         git update-ref refs/remotes/origin/develop HEAD; git update-ref refs/remotes/origin/spike claude/pushed
         git switch -q main",
    );
    home.age(5);
    home.apply(&["--older-than", "0"]);
    assert_eq!(home.repository.git(["branch", "--format=%(refname:short)"]), "claude/pushed\nmain");
}
