//! What is on the shelf, and each way of getting it back.

use std::os::unix::fs::MetadataExt;

use gleaner_testkit::Sandbox;

use super::{QUICK_REBUILDS, State};
use crate::support::{Home, Ran};

const WORK: &str = "echo one > done.rs; git add .; git commit -qm Work
    echo staged > src/main.rs; git add .; echo edited >> src/main.rs; rm Cargo.toml
    echo notes > NOTES.md; echo KEY=secret > .env; chmod 600 .env; mkdir empty; ln -s nowhere link";

#[test]
fn a_tree_is_listed_and_comes_back_with_its_branch_and_then_its_outputs() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let tree = home.untidy_tree("a", &WORK.replace("rm Cargo.toml", "rm done.rs")).with_outputs();
    tree.git(["config", "branch.codex/a.description", "Mine"]);
    let before = State::of(&tree);
    home.age(40);
    let kept = home.scan(&[]);
    kept.assert_reason(&tree, "unsaved");
    assert!(
        kept.item(&tree)["hold_details"][0]["release"].as_str().unwrap().contains("gleaner remove")
    );
    home.scan(&["--shelve"]).assert_reason(&tree, "shelved");
    assert!(!home.shelf_folder().exists());

    home.apply(&["--shelve"]).assert_outcome(&tree, "removed", "on the shelf as shop-");
    assert!(!home.repository.git(["worktree", "list"]).contains("codex"));
    let entry = &home.shelf()[0];
    assert_eq!((&entry["path"], &entry["branch"]), (&tree.to_str().into(), &"codex/a".into()));
    let summary =
        "1 changed file, 1 deleted file, 2 new files, 1 ignored file, staged changes, 1 commit";
    assert_eq!(entry["summary"], summary);
    let listing = home.run(&["shelf"]).exits(0).stdout;
    assert!(
        listing.contains("~/.codex/worktrees/a/shop, on codex/a") && listing.contains(summary),
        "{listing}"
    );

    home.repository.shell(
        "git branch -qD codex/a; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    home.bring_back(tree.join("src")).exits(0);
    before.assert_is_that_of(&tree);
    assert!(tree.has("node_modules/left-pad") && tree.has("target/debug/shop"));
    assert_eq!(tree.git(["config", "branch.codex/a.description"]), "Mine");
    assert!(home.shelf().is_empty());
}

#[test]
fn it_outlives_its_base_branch_a_rewritten_main_and_the_state_folder() {
    let home = Home::new();
    home.repository
        .shell("git switch -qc topic; echo base > base.rs; git add .; git commit -qm Base");
    let on_a_topic = home.untidy_tree("a", WORK);
    home.repository
        .shell("git switch -q main; echo later > later.rs; git add .; git commit -qm Later");
    let on_main = home.untidy_tree("b", "echo notes > NOTES.md");
    let before = [&on_a_topic, &on_main].map(State::of);
    home.shelve();
    home.repository.shell(
        "git switch -q --orphan new; git commit -q --allow-empty -m New; git branch -qM main",
    );
    home.lose_all_but_the_shelf();
    home.run(&["undo", "--yes"]).exits(0);
    for (tree, before) in [on_a_topic, on_main].iter().zip(before) {
        before.assert_is_that_of(tree);
    }
    home.repository.git(["fsck", "--full"]);
}

#[test]
fn an_operation_that_was_under_way_can_be_finished() {
    let home = Home::new();
    let diverge = "own=$(git branch --show-current); git switch -q --detach; echo theirs > src/main.rs; git commit -qam Theirs
        theirs=$(git rev-parse HEAD); git switch -q $own; echo ours > src/main.rs; git commit -qam Ours
        echo more > more.rs; git add .; git commit -qm More";
    let forget =
        "log=$(git rev-parse --git-path logs/HEAD); last=$(tail -n 1 $log); echo \"$last\" > $log";
    let merge = home.untidy_tree("merge", &format!("{diverge}\n! git merge $theirs; {forget}"));
    let rebase = home.untidy_tree("rebase", &format!("{diverge}\n! git rebase $theirs; {forget}"));
    let loose =
        home.untidy_tree("loose", "git switch -q --detach; git commit -q --allow-empty -m Loose");
    home.assert_round_trip(&[&merge, &rebase, &loose]);
    merge.shell("git checkout -q --theirs .; git commit -qam Merged; git rev-parse HEAD^2");
    assert_eq!(merge.read("src/main.rs"), "theirs\n");
    rebase.shell("git add .; GIT_EDITOR=true git rebase --continue");
    assert!(rebase.has("more.rs") && rebase.git(["branch", "--show-current"]) == "codex/rebase");
}

#[test]
fn other_forms_of_repository_come_back_too() {
    let makers = [
        "git init -q -b main --ref-format=reftable shop",
        "git init -q -b main --object-format=sha256 shop",
        "git init -q -b main shop; git -C shop config core.splitIndex true; git -C shop config core.autocrlf true",
        "git clone -q --depth 1 file://$PWD/origin shop",
        "git -C origin config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD/origin shop",
    ];
    for maker in makers {
        println!("{maker}");
        let sandbox = Sandbox::new();
        sandbox
            .repository("code/origin")
            .write("old.rs", "old")
            .commit("Old")
            .remove("old.rs")
            .commit("New");
        sandbox.folder("code").shell(maker);
        sandbox.folder("code/shop").with_projects().write("own.rs", "own").commit("Own");
        let home = Home::within_repository(sandbox);
        home.assert_round_trip(&[&home.untidy_tree("a", WORK)]);
    }
}

#[test]
fn it_is_private_opens_without_gleaner_and_adds_no_object() {
    let home = Home::new();
    let tree = home.untidy_tree("a", WORK);
    let objects = || home.repository.git(["cat-file", "--batch-all-objects", "--batch-check"]);
    let (before, objects_before) =
        (tree.snapshot().timeless().without(&[".git", "Cargo.toml"]), objects());
    home.shelve();
    assert_eq!(objects(), objects_before);
    let entry = home.only_entry();
    for file in entry
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .chain([home.shelf_folder(), entry.to_path_buf()])
    {
        assert_eq!(file.metadata().unwrap().mode() & 0o77, 0, "{}", file.display());
    }

    home.lose_all_but_the_shelf();
    home.open_by_hand(&entry, "opened");
    before
        .assert_same(&home.folder("opened").snapshot().timeless().without(&[".git", "Cargo.toml"]));
    home.repository
        .shell(&format!("git fetch -q {}/commits.bundle codex/a:saved", entry.display()));
    assert_eq!(home.repository.git(["show", "saved:done.rs"]), "one");
}

#[test]
fn nothing_is_overwritten_and_a_branch_that_has_moved_is_left_alone() {
    let home = Home::new();
    let tree = home.untidy_tree("a", WORK);
    let head = tree.git(["rev-parse", "HEAD"]);
    home.shelve();
    home.folder(&tree).write("NOTES.md", "new");
    home.bring_back(&tree).complains(1, "something is at that path");
    assert_eq!((tree.read("NOTES.md").as_str(), home.shelf().len()), ("new", 1));

    tree.remove("");
    home.repository.git(["branch", "-f", "codex/a", "main"]);
    // These take the name of its admin folder.
    let others = ["x", "y"].map(|name| home.repository.worktree(format!("{name}/shop"), None));
    assert!(home.bring_back(&tree).exits(0).stdout.contains("detached, since codex/a has moved"));
    assert_eq!(
        (tree.git(["rev-parse", "HEAD"]), tree.git(["show", ":src/main.rs"])),
        (head, "staged".into())
    );
    assert_eq!(
        home.repository.git(["rev-parse", "codex/a"]),
        home.repository.git(["rev-parse", "main"])
    );
    assert!(others.iter().all(|other| other.git(["status", "--short"]).is_empty()));
}

#[test]
fn undo_brings_back_only_its_own_run_although_numbers_start_again() {
    let home = Home::new();
    let first = home.untidy_tree("a", WORK);
    home.shelve();
    home.folder("").remove(".local/state");
    let second = home.untidy_tree("b", "echo notes > NOTES.md");
    let (before, refs) = (State::of(&second), home.repository.git(["for-each-ref"]));
    assert_eq!(home.shelve()["run"], "1");
    assert!(
        !home.repository.git(["branch"]).contains("codex/b"),
        "a landed branch goes with its tree"
    );
    home.run(&["undo", "--yes"]).exits(0);
    before.assert_is_that_of(&second);
    assert_eq!((home.repository.git(["for-each-ref"]), first.exists()), (refs, false));
    assert!(home.run(&["undo", "--yes"]).exits(0).stdout.contains("no longer on the shelf"));
}

#[test]
fn a_damaged_entry_is_named_and_stays() {
    let home = Home::new();
    let tree = home.untidy_tree("a", WORK);
    home.shelve();
    home.only_entry().shell("printf X | dd of=files.tar.gz bs=1 seek=1 conv=notrunc 2> /dev/null");
    home.bring_back(&tree).complains(1, "files.tar.gz is not as it was written");
    home.only_entry().write("entry.json", "{");
    home.apply(&["--shelve", "--older-than", "0"]);
    assert!(
        !tree.exists()
            && home.shelf()[0]["summary"].as_str().unwrap().contains("cannot understand")
    );
}

#[test]
fn drop_asks_first_and_takes_nothing_of_the_repository() {
    let home = Home::new();
    home.untidy_tree("a", WORK);
    home.untidy_tree("b", WORK);
    home.shelve();
    let entries = home.shelf();
    let [name, other] = [0, 1].map(|position| entries[position]["name"].as_str().unwrap());
    home.run(&["shelf", "drop", name]).complains(2, "--yes");
    for wrong in ["..", "", "shop"] {
        home.run(&["shelf", "drop", "--yes", wrong]).complains(2, "nothing on the shelf is called");
    }
    home.run(&["shelf", "drop", "--yes", name]).exits(0);
    assert!(home.only_entry().ends_with(other));
    home.repository.git(["fsck", "--full", "--no-dangling"]);
}

#[test]
fn the_shelf_follows_its_variable_and_is_never_collected() {
    let home = Home::new();
    let (tree, host) = (home.untidy_tree("a", WORK), home.tree("host"));
    let data = host.join("node_modules/data");
    let run = |arguments: &[&str]| {
        Ran::of(home.gleaner().env("XDG_DATA_HOME", &data).args(arguments)).exits(0)
    };
    for _ in 0..2 {
        home.age(40);
        run(&["apply", "--yes", "--shelve", "--json"])
            .json()
            .assert_reason(host.join("node_modules"), "protected");
    }
    assert!(!tree.exists() && !host.has("target") && !home.shelf_folder().exists());
    run(&["restore", tree.to_str().unwrap()]);
    assert_eq!(tree.read("NOTES.md"), "notes\n");
}
