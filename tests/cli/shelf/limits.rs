//! What `--shelve` and `--all-trees` leave alone.

use super::State;
use crate::support::{Home, Ran};

const NOTES: &str = "echo notes > NOTES.md";

#[test]
fn it_waits_has_a_limit_and_leaves_every_other_hold() {
    let home = Home::new();
    home.write_config("[trees]\nshelve = true\nshelve_limit = '1MB'");
    let committed =
        "head -c 2000000 /dev/urandom > big; git add .; git commit -qm Big; git rm -q big";
    let held = [
        ("unsaved", home.untidy_tree("large", NOTES).fill(".env", 2_000_000)),
        ("unsaved", home.untidy_tree("history", committed)),
        ("nested-repo", home.untidy_tree("nested", "echo > new; git add .; git init -q inner")),
        ("locked", home.untidy_tree("locked", "echo > new; git worktree lock .")),
        ("pinned", home.untidy_tree("pinned", NOTES)),
        ("in-use", home.untidy_tree("used", NOTES)),
        ("recent", home.untidy_tree("young", NOTES)),
    ];
    let goes = home.untidy_tree("goes", NOTES).with_outputs().fill("target/debug/large", 2_000_000);
    home.run_on(&["pin"], held[4].1.join("NOTES.md")).exits(0);
    let _user = held[5].1.occupy("");
    home.age(40);
    held[6].1.age(20);
    let before = held.each_ref().map(|(_, tree)| tree.snapshot());
    let receipt = home.apply(&[]);
    for ((reason, tree), before) in held.iter().zip(before) {
        receipt.assert_reason(tree, reason);
        before.assert_same(&tree.snapshot());
    }
    assert!(
        receipt.item(&held[0].1)["hold_details"][0]["release"]
            .as_str()
            .unwrap()
            .contains("shelve_limit")
    );
    assert!(!goes.exists() && home.shelf().len() == 1);
}

#[test]
fn a_tree_stays_if_it_cannot_be_read_or_the_shelf_cannot_be_written() {
    let home = Home::new();
    let unreadable = home.untidy_tree("a", "echo secret > secret; chmod 0 secret");
    let tree = home.untidy_tree("b", NOTES);
    let data = home.folder(".local/share").chmod("", 0o500);
    home.age(40);
    home.drop_privileges();
    let apply = || home.run(&["apply", "--yes", "--json", "--shelve"]).exits(1).json();
    apply().assert_outcome(&tree, "failed", "no backup");
    assert!(tree.has("NOTES.md") && !home.ordinary.exists());
    data.chmod("", 0o700);
    apply().assert_outcome(&unreadable, "failed", "secret");
    assert!(unreadable.has("secret") && !tree.exists());
    assert_eq!(home.shelf_folder().read_dir().unwrap().count(), 1);
}

#[test]
fn a_tree_stays_if_git_cannot_give_its_files_back() {
    let home = Home::new();
    let tree = home.untidy_tree("a", NOTES);
    let blob = tree.git(["rev-parse", "HEAD:src/main.rs"]);
    home.repository.remove(format!(".git/objects/{}/{}", &blob[..2], &blob[2..]));
    home.age(40);
    home.run(&["apply", "--yes", "--shelve"]);
    assert!(tree.has("src/main.rs") && !home.ordinary.has("target") && home.shelf().is_empty());
}

#[test]
fn an_edit_during_the_shelving_keeps_the_tree_even_with_its_date_put_back() {
    let home = Home::new();
    let tree = home.untidy_tree("a", NOTES);
    home.age(40);
    // Its files are in the entry by the time that git reads the bundle back.
    let (git, notes) = (tree.shell("command -v git"), tree.join("NOTES.md"));
    let edit = format!(
        "touch -r {0} $TMPDIR/date; echo NOTES > {0}; touch -r $TMPDIR/date {0}",
        notes.display()
    );
    let bin = home.folder("../bin");
    bin.script(
        "git",
        &format!("case \"$*\" in *'index-pack --stdin'*) {edit};; esac\nexec {git} \"$@\""),
    );
    let path = format!("{}:/usr/bin:/bin", bin.display());
    let receipt =
        Ran::of(home.gleaner().env("PATH", path).args(["apply", "--yes", "--json", "--shelve"]))
            .json();
    receipt.assert_outcome(&tree, "skipped", "changed while it was shelved");
    assert_eq!(tree.read("NOTES.md"), "NOTES\n");
    assert!(home.shelf().is_empty() && !home.ordinary.exists());
}

#[test]
fn hand_made_worktrees_go_only_when_asked_for_and_on_the_same_proof() {
    let home = Home::new();
    let clean = home.repository.worktree("code/clean", Some("mine"));
    let untidy = home.repository.worktree("code/untidy", None).write("NOTES.md", "notes");
    let before = [&clean, &untidy].map(State::of);
    let receipt = home.shelve();
    receipt.assert_reason(&clean, "hand-made");
    receipt.assert_reason(&untidy, "hand-made");
    assert!(home.run_on(&["why"], &clean).exits(0).stdout.contains("--all-trees"));

    let receipt = home.apply(&["--all-trees"]);
    receipt.assert_reason(&clean, "reproducible");
    receipt.assert_reason(&untidy, "unsaved");
    home.run(&["undo", "--yes"]).exits(0);
    home.write_config("[trees]\nall = true");
    home.apply(&["--shelve", "--checkouts"]).assert_outcome(&untidy, "removed", "on the shelf");
    home.bring_back(&untidy).exits(0);
    before.iter().zip([&clean, &untidy]).for_each(|(before, tree)| before.assert_is_that_of(tree));
    assert!(home.repository.has("src/main.rs"));
}

#[test]
fn a_dry_run_offers_each_option_only_for_the_trees_that_it_would_take() {
    let home = Home::new();
    home.write_config("[trees]\nshelve_limit = '1MB'");
    let clone = home.folder("../tmp/review");
    clone.shell("git clone -q ~/code/shop .");
    let small = home.untidy_tree("small", NOTES);
    home.repository.fill("assets", 3_000_000).commit("Assets");
    let committed =
        "head -c 2000000 /dev/urandom > big; git add .; git commit -qm Big; git rm -q big";
    let trees = [
        (Some("--shelve"), small),
        (Some("--shelve"), clone),
        (Some("--shelve"), home.untidy_tree("wide", NOTES)),
        (Some("--all-trees"), home.repository.worktree("code/mine", None)),
        (None, home.untidy_tree("large", NOTES).fill(".env", 2_000_000)),
        (None, home.untidy_tree("edited", "echo more >> assets")),
        (None, home.untidy_tree("history", committed)),
        (Some("--shelve --older-than 14d"), home.untidy_tree("young", NOTES)),
        (None, home.repository.worktree("code/young", None)),
    ];
    home.age(40);
    trees[7].1.age(20);
    trees[8].1.age(5);
    let (plan, with_both) = (home.scan(&[]), home.scan(&["--shelve", "--all-trees"]));
    for (option, tree) in &trees {
        assert_eq!(plan.item(tree)["goes_with"].as_str(), *option, "{:#}", plan.item(tree));
        assert_eq!(
            with_both.item(tree)["verdict"] == "reclaim",
            option.is_some_and(|it| !it.contains("14d")),
            "{:#}",
            with_both.item(tree)
        );
    }
    let screen = home.run(&[]).exits(0).stdout;
    for words in [
        "removing 3 trees, with unsaved work",
        "gleaner apply --shelve",
        "removing 1 tree, hand-made",
        "gleaner apply --all-trees",
    ] {
        assert!(screen.contains(words), "{screen}");
    }
}

#[test]
fn setup_offers_it_for_passes_and_tells_the_hooks_where_the_shelf_is() {
    let home = Home::new();
    let (tree, data) = (home.untidy_tree("a", NOTES), home.home().join("data"));
    let run = |arguments: &[&str]| {
        Ran::of(home.gleaner().env("XDG_DATA_HOME", &data).args(arguments)).exits(0)
    };
    assert!(run(&["setup", "--no-watch", "--yes"]).stdout.contains("--shelve"));
    assert!(
        home.folder(".codex")
            .read("hooks.json")
            .contains(&format!("XDG_DATA_HOME={}", data.display()))
    );
    home.age(40);
    run(&["watch", "--once"]);
    assert!(tree.exists() && !home.ordinary.exists());

    run(&["setup", "--no-watch", "--yes", "--shelve"]);
    home.age(40);
    run(&["watch", "--once"]);
    assert!(!tree.exists() && run(&["shelf"]).stdout.contains("codex/a"));
}
