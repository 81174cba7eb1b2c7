//! What a person sees.

use std::process::Stdio;

use gleaner_testkit::Sandbox;
use insta::assert_snapshot;

use crate::support::{Home, PROGRAM, Ran};

fn home_with_holds() -> Home {
    let home = Home::new();
    home.tree("keys").fill("target/deploy/x-keypair.json", 900_000).age(5);
    home.tree("demo").git(["worktree", "lock", "--reason", "for Friday", "."]);
    home
}

#[test]
fn the_first_screen() {
    let home = home_with_holds();
    assert_snapshot!(home.redacted(&home.run(&[]).exits(0).stdout), @"
    [size] can be freed in 2 trees.
    The disk is [percent] full: [size] free of [size]

    frees of idle tree what goes
    [size] [size] 5 days ~/.codex/worktrees/0000/shop target, node_modules
    [size] [size] 5 days ~/.codex/worktrees/keys/shop node_modules

    [size] needs a decision, or a flag:
    [size] precious ~/.codex/worktrees/keys/shop
    no rebuild brings back target/deploy/x-keypair.json → move that somewhere safe
    [size] locked ~/.codex/worktrees/demo/shop
    git has it locked: for Friday → git -C ~/.codex/worktrees/demo/shop worktree unlock .

    [size] is only waiting. A later apply takes it, or passes after gleaner setup:
    [size] more in 9 days ~/.codex/worktrees/0000/shop, if it then holds no work of its own

    Nothing was deleted. To free [size] now:
    gleaner apply
    ");
}

#[test]
fn the_receipt() {
    let home = home_with_holds();
    assert_snapshot!(home.redacted(&home.run(&["apply", "--yes"]).exits(0).stdout), @"
    Freed [size] measured on the disk; the forecast was [size]
    The disk is now [percent] full: [size] free of [size]

    freed of idle tree what went
    [size] [size] 5 days ~/.codex/worktrees/0000/shop target, node_modules
    [size] [size] 5 days ~/.codex/worktrees/keys/shop node_modules

    Of the rest, [size] is only waiting; [size] needs a decision.

    To see what went, and how to get it back:
    gleaner log 1
    ");
}

#[test]
fn why_explains_a_tree_and_what_is_no_item() {
    let home = home_with_holds();
    let why = |path: &str| home.redacted(&home.run(&["why", path]).exits(0).stdout);
    assert_snapshot!(why("~/.codex/worktrees/keys/shop"), @"
    ~/.codex/worktrees/keys/shop: a tree of Codex, [size] idle 5 days
    kept (recent): active 5 days ago
    → wait until it has been idle for 14 days, or pass --older-than
    kept (precious): no rebuild brings back target/deploy/x-keypair.json
    → move that somewhere safe

    node_modules: [size]
    can go (regenerable): idle 5 days; npm ci rebuilds it

    target: [size]
    kept (precious), as above
    ");
    assert!(why("~/.codex/worktrees/keys/shop/target/debug/shop").contains("(precious)"));
    assert!(why("~/.codex/worktrees/keys/shop/src/main.rs").contains("no build output"));
    assert!(why("~/code/shop/src").contains("--checkouts"));
    assert!(why("tmp").contains("no linked worktree"));
}

#[test]
fn finding_nothing_says_where_it_looked() {
    let sandbox = Sandbox::new();
    let screen = Ran::of(&mut sandbox.command(PROGRAM)).exits(0).stdout;
    for expected in
        ["Nothing to free.", "Looked under ~ and", "~/.codex/worktrees/*/*", "gleaner PATH"]
    {
        assert!(screen.contains(expected), "{screen}");
    }
    assert_eq!(sandbox.folder("").shell("ls -A"), "");
}

#[test]
fn three_hundred_trees_fit_a_screen_and_all_lists_them() {
    let home = home_with_holds();
    for number in 0..300 {
        let tree = home
            .folder(format!(".cursor/worktrees/shop/t{number}"))
            .write("package.json", "")
            .write("node_modules/.package-lock.json", "");
        match number % 4 {
            0 => tree,
            1 => tree.write("disk.qcow2", "").age(5),
            _ => tree.age(5),
        };
    }
    let screen = home.run(&[]).exits(0).stdout;
    assert!(
        screen.lines().count() <= 36
            && screen.contains("146 more trees")
            && screen.contains("74 others"),
        "{screen}"
    );
    let all = home.run(&["--all"]).stdout;
    let trees = all.split("~/.cursor/worktrees/shop/t").skip(1);
    let trees = trees.map(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next());
    assert_eq!(trees.collect::<std::collections::HashSet<_>>().len(), 300);
}

#[test]
fn colour_only_where_it_is_wanted() {
    let home = Home::new();
    let is_coloured = |variables: &[(&str, &str)]| {
        Ran::of(home.gleaner().envs(variables.iter().copied())).exits(0).stdout.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let home = Home::new();
    for arguments in [&["scan"][..], &["--json"], &["config"], &["apply", "--yes"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            Ran::of(home.gleaner().args(arguments).stdout(Stdio::from(writer))).exits(0).stderr,
            ""
        );
    }
    assert!(!home.ordinary.has("target"));
}

#[test]
fn the_json_has_the_fields_that_scripts_rely_on() {
    let home = Home::new();
    let plan = home.scan(&[]);
    let item = plan.item(home.ordinary.join("node_modules"));
    let expected = serde_json::json!({
        "kind": "output", "tree": *home.ordinary, "session": null, "verdict": "reclaim", "reason": "regenerable",
        "holds": [], "detail": "idle 5 days; npm ci rebuilds it", "shared_bytes": 0,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(item.get(field), Some(value), "{field}");
    }
    assert_eq!((&plan["schema"], &plan["mode"]), (&1.into(), &"plan".into()));

    home.run_on(&["pin"], home.ordinary.write("today", "")).exits(0);
    assert_eq!(
        home.scan(&["--only", "tree"]).items()[0]["holds"],
        serde_json::json!(["pinned", "recent"])
    );
}
