//! What the attic keeps, how much room that takes, and how it comes back.

use std::os::unix::fs::MetadataExt;

use gleaner_testkit::{Folder, Mounted};

use crate::git_features::assert_round_trip;
use crate::support::Home;

const MEGABYTE: usize = 1 << 20;
const HISTORY: &str = "[store.app]\nroot = '~/app'\nbucket.talks = { entries = '*.json', companions = '{stem}', class = 'history', ttl = '1d' }";

/// All that is in the attic, in whole megabytes, with each file counted once.
fn attic_megabytes(home: &Home) -> usize {
    home.state_folder().shell("du -sk attic | cut -f1").parse::<usize>().unwrap() >> 10
}

#[test]
fn modes_and_empty_folders_come_back_as_they_were() {
    let home = Home::new();
    home.repository
        .script("bin/tool", "")
        .write("docs/a.md", "")
        .write(".env", "KEY=1")
        .commit("More");
    let private = home.tree("private").write(".env", "KEY=1");
    private.shell("mkdir -p uploads/empty; chmod -R go= .");
    let mixed = home.tree("mixed").write(".env", "KEY=1");
    mixed.shell(
        "chmod 600 src/main.rs; chmod 400 .env; chmod 750 bin/tool; chmod 2775 src; chmod 555 docs",
    );
    home.write_config(HISTORY);
    let app = home.folder("app").write("a.json", "").write("a/closed/b", "");
    app.shell("chmod 600 a.json; chmod 700 a/closed; chmod 500 a");
    let before = app.snapshot().timeless();
    assert_round_trip(&home, &[&private, &mixed]);

    home.drop_privileges();
    home.collect(&["--history"]);
    assert!(!app.has("a"));
    home.undo();
    before.assert_same(&app.snapshot().timeless());
    assert_eq!(mixed.join("docs").metadata().unwrap().mode() & 0o777, 0o555);
}

fn links_and_holes_take_no_room_and_come_back(home: &Home) {
    let main = home.repository.write(".git/info/exclude", "*.bin\n");
    main.fill("linked.bin", 4 * MEGABYTE).fill("copied.bin", 2 * MEGABYTE);
    let hollow = "dd if=/dev/zero of=$file bs=1 count=1 seek=16000000 2>/dev/null";
    main.shell(&format!("for file in hollow.bin committed; do {hollow}; done"));
    main.commit("Holes");
    let trees = ["a", "b", "c"].map(|name| {
        let tree = home.tree(name).hard_link("linked.bin", main.join("linked.bin"));
        tree.shell(&format!("cp ~/code/shop/copied.bin .; for file in hollow.bin committed; do rm -f $file; {hollow}; done"));
        tree
    });
    home.write_config(HISTORY);
    home.folder("app").shell(&format!("file=a.json; {hollow}"));
    home.collect(&["--history"]);
    assert!(trees.iter().all(|tree| !tree.exists()));
    assert_eq!(attic_megabytes(home), 4 + 2);

    home.undo();
    let file = |folder: &Folder, name: &str| folder.join(name).metadata().unwrap();
    for tree in &trees {
        assert_eq!(file(tree, "linked.bin").ino(), file(&main, "linked.bin").ino());
        assert_eq!(file(tree, "copied.bin").nlink(), 1);
        tree.shell("cmp hollow.bin ~/code/shop/hollow.bin; git diff --quiet");
    }
    for hollow in [
        file(&trees[0], "hollow.bin"),
        file(&trees[0], "committed"),
        file(&home.folder("app"), "a.json"),
    ] {
        assert!(hollow.len() == 16_000_001 && hollow.blocks() < 1_000);
    }
}

#[test]
fn the_attic_holds_no_copy_of_a_link_a_twin_or_a_hole() {
    links_and_holes_take_no_room_and_come_back(&Home::new());
}

#[test]
#[ignore = "needs root"]
fn nor_does_an_attic_on_another_filesystem() {
    let home = Home::new();
    let _mounted = Mounted::tmpfs(&home.state_folder(), "400m");
    links_and_holes_take_no_room_and_come_back(&home);
}

#[test]
fn the_attic_holds_no_copy_of_history_that_stays() {
    let never_fetched = "git remote add origin ~/../nowhere";
    let long_ago = &format!("{never_fetched}; git update-ref refs/remotes/origin/main main~");
    let on_develop = &format!("{long_ago}; git update-ref refs/remotes/origin/develop main");
    for script in [never_fetched, long_ago, on_develop, "git branch -m main own"] {
        let home = Home::new();
        home.repository.fill("large", 2 * MEGABYTE).commit("Large");
        home.repository.shell("git worktree remove --force ~/.codex/worktrees/0000/shop");
        home.tree("0000").shell("git switch -qc codex/done; git commit -q --allow-empty -m Work");
        home.play(&format!("{script}; git merge -q codex/done"));
        assert_round_trip(&home, &[&home.ordinary]);
        assert_eq!(attic_megabytes(&home), 0, "{script}");
    }
}

#[test]
fn at_the_cap_trees_and_history_wait_and_every_promised_undo_still_works() {
    let home = Home::new();
    home.write_config(&format!("attic.cap = '3MiB'\n{HISTORY}"));
    home.repository.fill(".env", 2 * MEGABYTE);
    let first = home.tree("first").fill(".env", 2 * MEGABYTE);
    let run = home.collect(&[])["run"].as_str().unwrap().to_owned();

    let by_file = home.tree("file").fill(".env", 2 * MEGABYTE);
    let by_commit = home.tree("commit").fill("large", 2 * MEGABYTE).commit("Large");
    by_commit.git(["switch", "-qc", "codex/large"]);
    let small = home.tree("small");
    let app = home.folder("app").fill("large.json", 2 * MEGABYTE).write("small.json", "");
    home.age(15);
    assert!(home.run(&["--history"]).stdout.contains("attic.cap"));
    let receipt = home.apply(&["--history"]);
    for path in [by_file.to_path_buf(), by_commit.to_path_buf(), app.join("large.json")] {
        receipt.assert_reason(&path, "attic-full");
        assert!(path.exists());
    }
    assert!(!by_file.has("target") && !small.exists() && !app.has("small.json"));
    assert_eq!(attic_megabytes(&home), 2);
    home.run(&["undo", "--yes", &run]).exits(0);
    assert!(first.has(".env"));

    home.write_config(&format!("attic.cap = 'off'\n{HISTORY}"));
    home.apply(&["--history"]);
    assert!(!by_file.exists() && !by_commit.exists() && !app.has("large.json"));
}

#[test]
fn a_tree_of_a_shallow_clone_comes_back_after_the_clone_has_moved_on() {
    let home = Home::new();
    let origin = home.repository("../origin").commit("Second");
    home.folder("code").shell("git clone -q --depth 1 file://$HOME/../origin thin");
    let clone = home.folder("code/thin");
    let tree = clone.worktree(".codex/worktrees/thin/thin", Some("codex/done"));
    home.collect(&[]);
    assert!(!tree.exists());
    origin.commit("Third");
    clone.shell(
        "git fetch -q --depth 1; git reset -q --hard origin/main
         git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    home.undo();
    assert_eq!(tree.shell("git status --short; git log --format=%s codex/done"), "Second");
    assert_eq!(clone.shell("git fsck --strict; git gc -q; git log --format=%s"), "Third");
}

#[test]
fn a_tree_of_a_shallow_clone_comes_back_after_the_clone_was_made_whole() {
    let home = Home::new();
    let origin = home.repository("../origin");
    origin.shell("git switch -qc pr; for n in 1 2; do git commit -q --allow-empty -m $n; done; git switch -q main");
    home.folder("code").shell("git clone -q --depth 1 file://$HOME/../origin thin");
    let (clone, tree) =
        (home.folder("code/thin"), home.folder("").join(".codex/worktrees/thin/thin"));
    clone.shell(
        "git fetch -q --depth 1 origin pr:refs/remotes/origin/pr
         git worktree add -q --detach ~/.codex/worktrees/thin/thin origin/pr",
    );
    home.collect(&[]);
    assert!(!tree.exists());
    clone.shell(
        "git update-ref -d refs/remotes/origin/pr; git reflog expire --expire=now --all
         git gc -q --prune=now; git fetch -q --unshallow",
    );
    home.undo();
    assert_eq!(
        clone.shell("git fsck --strict; git -C ~/.codex/worktrees/thin/thin log --format=%s"),
        "2"
    );
}
