//! Worktrees whose record in their repository is gone.

use crate::support::Home;

#[test]
fn a_tree_whose_repository_was_deleted_loses_its_marked_outputs_and_keeps_the_rest() {
    let home = Home::new();
    let other = home.repository("code/other");
    // Another repository has a sound worktree with the same name.
    home.repository.worktree("code/namesake/other", None);
    let trees = [".codex/worktrees/a/other", "code/by-hand"].map(|it| other.finished_worktree(it));
    let pruned = home.repository.finished_worktree("code/pruned");
    home.folder("code").remove("other").remove("shop/.git/worktrees/pruned");
    let trees = [&trees[0], &trees[1], &pruned];
    for tree in trees {
        tree.write("web/package.json", r#"{"scripts": {"build": "tsc"}}"#);
        tree.write("web/index.ts", "").write("web/dist/index.js", "").write("notes.md", "mine");
    }

    home.age(5);
    let receipt = home.apply(&[]);
    for tree in trees {
        receipt.assert_reason(tree.join("node_modules"), "recent");
    }

    home.age(200);
    let receipt = home.apply(&["--shelve", "--all-trees"]);
    for tree in trees {
        assert_eq!(receipt.going_under(tree), ["node_modules", "target"]);
        receipt.assert_reason(tree, "unmanaged");
        assert!(tree.has("src/main.rs") && tree.has("web/dist/index.js") && tree.has("notes.md"));
    }
}

#[test]
fn packages_that_the_deleted_repository_may_have_tracked_stay() {
    let home = Home::new();
    let other = home.repository("code/other");
    let tree = |name: &str, ignores: &str| {
        other
            .finished_worktree(format!(".codex/worktrees/{name}/other"))
            .write(".gitignore", ignores)
    };
    let kept = [
        tree("committed", "/target\n# node_modules\n/web/node_modules\n"),
        tree("in-part", "/target\nnode_modules/*\n!node_modules/left-pad\n"),
        tree("by-wildcard", "/target\nnode_modules\n!/node_*/\n"),
    ];
    let going = [
        tree("anchored", "/node_modules/\r\n!.env.example\r\n"),
        tree("anywhere", "**/node_modules/**\n"),
    ];
    home.folder("code").remove("other");
    home.age(200);
    home.apply(&[]);
    assert!(
        kept.iter().all(|tree| tree.has("node_modules/left-pad/index.js") && !tree.has("target"))
    );
    assert!(going.iter().all(|tree| !tree.has("node_modules")));
}

#[test]
fn an_ignore_file_that_cannot_be_read_may_make_an_exception() {
    let home = Home::new();
    let other = home.repository("code/other");
    let [unread, absent] = ["unread", "absent"].map(|name| {
        other.finished_worktree(format!(".codex/worktrees/{name}/other")).remove(".gitignore")
    });
    unread.shell("mkfifo .gitignore");
    home.folder(".config/git").write("ignore", "node_modules\n");
    home.folder("code").remove("other");
    home.age(200);
    home.apply(&[]);
    assert!(unread.has("node_modules/left-pad/index.js") && !absent.has("node_modules"));
}

#[test]
fn a_repository_that_was_moved_or_is_away_is_not_deleted() {
    let home = Home::new();
    let tree_of = |name: &str| {
        let repository = home.repository(format!("code/{name}"));
        repository.finished_worktree(format!(".codex/worktrees/{name}/{name}"))
    };
    let [moved, away, contained] = ["moved", "away", "contained"].map(tree_of);
    home.folder("code").rename("moved", "elsewhere").remove("away");
    away.write(".git", "gitdir: /Volumes/gleaner-test-disk/away/.git/worktrees/away\n");
    // As a container leaves it, which sees both under other paths.
    let inside = home.root().join("workspaces");
    let inside = inside.display();
    contained.write(".git", format!("gitdir: {inside}/repo/.git/worktrees/contained\n"));
    home.folder("code/contained/.git/worktrees/contained")
        .write("gitdir", format!("{inside}/tree/.git\n"));
    home.age(200);
    for tree in [moved, away, contained] {
        home.assert_tree_held(&tree, "unknown", &[]);
    }
}
