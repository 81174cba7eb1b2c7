//! `restore PATH` and `why PATH`, for a path whose tree or conversation gleaner has removed.

use gleaner_testkit::Folder;
use serde_json::{Value, json};

use crate::support::{Home, Ran};

/// These make the two outputs without a compiler.
pub const QUICK_REBUILDS: &str = "\
    [outputs.rule.node_modules]\n\
    rebuild = ['sh', '-c', 'mkdir -p node_modules/left-pad; cd node_modules; echo {} | tee .package-lock.json > left-pad/package.json']\n\
    [outputs.rule.cargo]\n\
    rebuild = ['sh', '-c', 'mkdir -p target/debug; cd target/debug; : > .cargo-lock; echo built > shop']\n";

const STORE: &str = "[store.app]\nroot = '~/app'\n\
    bucket.talks = { entries = '*.json', companions = '{stem}', class = 'history', ttl = '1d', keep_newest = 0 }\n\
    bucket.logs = { entries = '*.log', ttl = '1d', keep_newest = 0 }";

fn on_a_branch(home: &Home, name: &str) -> Folder {
    let path = format!(".codex/worktrees/{name}/shop");
    home.repository.worktree(path, Some(&format!("codex/{name}"))).with_outputs()
}

#[track_caller]
fn gone(home: &Home, path: impl AsRef<std::ffi::OsStr>) -> Value {
    home.run_on(&["why", "--json"], path).exits(0).json()["gone"].clone()
}

#[test]
fn one_tree_comes_back_with_its_branch_and_outputs_and_the_rest_can_still_be_undone() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let (wanted, other) = (on_a_branch(&home, "a"), on_a_branch(&home, "b"));
    home.repository.git(["config", "branch.codex/a.description", "Mine"]);
    let before = wanted.snapshot().timeless().without(&["node_modules", "target"]);
    home.age(40);
    home.apply(&[]);
    let branches =
        || home.repository.git(["branch", "--list", "codex/*", "--format=%(refname:short)"]);
    assert!(!wanted.parent().unwrap().exists() && branches().is_empty());

    let mut restore = home.gleaner();
    restore
        .current_dir(&home.repository)
        .args(["restore", "../../.codex/worktrees/a/shop/src/main.rs"]);
    Ran::of(&mut restore).exits(0);
    before.assert_same(&wanted.snapshot().timeless().without(&["node_modules", "target"]));
    assert!(wanted.has("node_modules/left-pad") && wanted.has("target/debug/shop"));
    assert_eq!(wanted.git(["symbolic-ref", "--short", "HEAD"]), "codex/a");
    assert_eq!(wanted.git(["config", "branch.codex/a.description"]), "Mine");
    assert!(!other.exists() && branches() == "codex/a");

    wanted.write("src/main.rs", "// New work");
    assert_eq!(
        home.run_on(&["restore", "--json"], &wanted).exits(0).json()["brought_back"],
        Value::Null
    );
    assert_eq!(gone(&home, &wanted), Value::Null);
    home.run(&["undo", "--yes"]).exits(0);
    assert!(other.has("src/main.rs") && home.ordinary.has("src/main.rs"));
    assert_eq!(wanted.read("src/main.rs"), "// New work");
}

#[test]
fn a_branch_that_went_in_a_later_run_comes_back_with_its_settings() {
    let home = Home::new();
    let tree = on_a_branch(&home, "a");
    home.repository.git(["config", "branch.codex/a.description", "Mine"]);
    home.age(40);
    home.apply(&["--only", "tree"]);
    home.apply(&["--older-than", "0"]);
    assert_eq!(home.repository.git(["branch", "--list", "codex/a"]), "");
    home.run_on(&["restore", "--no-rebuild"], tree.parent().unwrap()).exits(0);
    assert_eq!(tree.git(["config", "branch.codex/a.description"]), "Mine");
    assert!(!tree.has("target") && !home.ordinary.exists());
}

#[test]
fn what_has_taken_the_path_is_not_overwritten() {
    let home = Home::new();
    let tree = on_a_branch(&home, "a");
    home.age(40);
    home.apply(&[]);
    tree.write("mine", "new");
    home.run_on(&["restore"], &tree).complains(1, "something is at that path");
    assert_eq!(tree.shell("ls -A"), "mine");
    assert_eq!(gone(&home, &tree)[0]["blocked"], true);
    tree.shell("mv ../shop ../moved");
    home.run_on(&["restore", "--no-rebuild"], &tree).exits(0);
    assert!(tree.has("src/main.rs"));
}

#[test]
fn one_conversation_comes_back_by_any_of_its_paths() {
    let home = Home::new();
    home.write_config(STORE);
    let app = home.folder("app").write("a.json", "A").write("a/tool", "T").write("b.json", "B");
    app.write("c.log", "C");
    home.age(40);
    home.apply(&["--history"]);
    assert_eq!(app.shell("ls"), "");
    let said = gone(&home, app.join("a/tool"));
    assert_eq!([&said[0]["kind"], &said[0]["way_back"]], ["entry", "attic"]);
    assert_eq!(gone(&home, app.join("c.log"))[0]["way_back"], "none");

    for path in ["a/tool", "a.json"] {
        home.run_on(&["restore"], app.join(path)).exits(0);
        assert_eq!(app.shell("ls; cat a.json a/tool"), "a\na.json\nAT");
    }
    app.write("b.json", "Another");
    home.run_on(&["restore"], app.join("b.json")).complains(1, "something is at that path");
    assert_eq!(app.read("b.json"), "Another");
    home.run_on(&["restore"], app.join("c.log")).complains(2, "no backup");
}

#[test]
fn why_says_what_went_and_its_command_works_until_that_expires() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let tree = on_a_branch(&home, "it's");
    home.age(5);
    home.apply(&[]);
    let output = &gone(&home, tree.join("target/debug/shop"))[0];
    assert_eq!([&output["kind"], &output["way_back"]], ["output", "rebuild"]);
    home.run_on(&["restore"], tree.join("target/debug/shop")).exits(0);
    assert!(tree.has("target") && !tree.has("node_modules"));

    let run = home.apply(&["--older-than", "0"])["run"].clone();
    let said = gone(&home, tree.join("src"));
    let facts = ["kind", "path", "branch", "run", "way_back"].map(|key| &said[0][key]);
    assert_eq!(json!(facts), json!(["tree", tree.to_str(), "codex/it's", run, "attic"]));
    let screen = home.run_on(&["why"], &tree).exits(0).stdout;
    let command = said[0]["command"].as_str().unwrap();
    assert!(screen.contains("in the attic until") && screen.contains(command), "{screen}");
    home.repository.shell(&command.replacen("gleaner", crate::support::PROGRAM, 1));
    assert!(tree.has("node_modules"));

    expire_the_attic(&home);
    assert_eq!(gone(&home, &home.ordinary)[0]["way_back"], "expired");
    assert!(home.run_on(&["why"], &home.ordinary).exits(0).stdout.contains("expired"));
    home.run_on(&["restore"], &home.ordinary).complains(2, "expired");
    home.run_on(&["why"], home.home().join("never")).complains(2, "no record");
}

/// Dates each parcel back to 2001, and lets a run delete them.
pub fn expire_the_attic(home: &Home) {
    let rename = "for parcel in *; do mv $parcel ${parcel%%-*}-1000000000000-${parcel##*-}; done";
    home.state_folder().folder("attic").shell(rename);
    home.apply(&[]);
}

#[test]
fn of_the_attic_and_the_shelf_the_later_counts() {
    let home = Home::new();
    let tree = on_a_branch(&home, "a");
    let take = || {
        home.age(40);
        home.apply(&["--shelve"]);
        assert!(!tree.exists());
        let said = gone(&home, &tree);
        said.as_array().unwrap().iter().map(|its| its["way_back"].clone()).collect::<Vec<_>>()
    };
    let restore = || home.run_on(&["restore", "--no-rebuild"], &tree).exits(0);
    take();
    restore();
    tree.write("NOTES.md", "Mine");
    assert_eq!(take(), ["shelf", "attic"]);
    // A new tree at the path, while the earlier one is still on the shelf.
    home.repository.worktree(&tree, None);
    assert_eq!(take(), ["attic", "shelf", "attic"]);
    restore();
    assert!(tree.has("src") && !tree.has("NOTES.md"));
    home.repository.git(["worktree", "remove", tree.to_str().unwrap()]);
    let earlier =
        gone(&home, &tree)[1]["command"].as_str().unwrap().replacen("gleaner restore", "", 1);
    home.run_on(&["restore", "--no-rebuild"], earlier.trim()).exits(0);
    assert_eq!(tree.read("NOTES.md"), "Mine");
    take();
    restore();
    assert_eq!(tree.read("NOTES.md"), "Mine");
}

#[test]
fn a_session_is_remembered_while_its_tree_can_come_back_and_resumes_in_it() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let tree = home.repository.finished_worktree("work/harness");
    let start =
        ["session", "start", "--id", "job", "--check", "test -f target/debug/shop", "--tree"];
    home.run_on(&start, &tree).exits(0);
    home.run(&["session", "end", "job"]).exits(0);
    for _ in 0..2 {
        home.apply(&["--older-than", "0"]);
        assert!(!tree.exists());
    }
    let resumed = home.run(&["session", "resume", "job", "--json"]).exits(0).json();
    assert_eq!(resumed["brought_back"][0]["path"], tree.to_str().unwrap());
    assert!(resumed["check"]["passed"] == true && !home.ordinary.exists());

    // It is still the session's own, and so not taken for a hand-made tree.
    home.run(&["session", "end", "job"]).exits(0);
    home.apply(&["--older-than", "0"]);
    assert!(!tree.exists());
}

#[test]
fn a_tree_does_not_come_back_while_git_has_another_on_record_at_its_path() {
    for is_shelved in [false, true] {
        let home = Home::new();
        let tree = home.tree("twice");
        if is_shelved {
            tree.write("notes.txt", "mine");
        }
        home.age(40);
        let (head, index) =
            (tree.git(["rev-parse", "HEAD"]), tree.git(["rev-parse", "--git-path", "index"]));
        let index = std::fs::read(index).unwrap();
        home.apply(&["--shelve"]);

        // Its index is the same to the byte, and only its HEAD is another.
        home.repository.worktree(&*tree, None);
        tree.shell("git reset -q --soft $(git commit-tree -p HEAD -m Other HEAD^{tree})");
        std::fs::write(tree.git(["rev-parse", "--git-path", "index"]), index).unwrap();
        home.folder("").remove(&*tree);
        let records = home.repository.git(["worktree", "list", "--porcelain"]);
        home.run_on(&["restore", "--no-rebuild"], &*tree).complains(1, "git worktree remove");
        assert_eq!(home.repository.git(["worktree", "list", "--porcelain"]), records);

        home.repository.git(["worktree", "remove", tree.to_str().unwrap()]);
        home.run_on(&["restore", "--no-rebuild"], &*tree).exits(0);
        assert_eq!((tree.git(["rev-parse", "HEAD"]), tree.has("notes.txt")), (head, is_shelved));
    }
}

#[test]
fn a_companion_that_is_there_already_counts_as_back_and_is_no_more_open_than_it_was() {
    let home = Home::new();
    home.write_config(STORE);
    let app = home.folder("app").write("a.json", "A").write("a/same", "S").write("a/other", "O");
    app.shell("chmod 700 a");
    home.age(40);
    home.apply(&["--history"]);
    app.write("a/same", "S").write("a/other", "Mine").shell("chmod 755 a");
    let back = home.run_on(&["restore", "--json"], app.join("a.json")).exits(0).json();
    let detail = back["brought_back"][0]["detail"].as_str().unwrap();
    let is_private = app.shell("ls -ld a").starts_with("drwx------");
    assert!(is_private && detail.contains("a/other") && !detail.contains("a/same"), "{detail}");
    assert_eq!(app.read("a/other"), "Mine");
}
