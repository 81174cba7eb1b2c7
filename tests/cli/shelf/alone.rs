//! An entry needs nothing of its repository, leaves nothing in it, and takes little room.

use gleaner_testkit::Folder;

use super::{QUICK_REBUILDS, State};
use crate::support::Home;

const WORK: &str = "echo one > done.rs; git add .; git commit -qm Work
    echo staged > src/main.rs; git add .; echo edited >> src/main.rs; echo KEY=1 > .env";
const FORGET: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

/// A worktree and a clone, which both build on a commit that was never pushed.
fn scene(home: &Home) -> [Folder; 2] {
    home.write_config(QUICK_REBUILDS);
    home.repository.write("old.rs", "old").commit("Old").remove("old.rs").commit("Pushed").shell(
        "git clone -q --bare . ~/../origin.git; git remote add origin ~/../origin.git; git fetch -q
         echo mine > unpushed.rs; git add .; git commit -qm Unpushed",
    );
    let clone = home.folder("../tmp/review");
    clone.shell(&format!(
        "git clone -q ~/code/shop .; {WORK}; git stash -q; git stash apply -q --index"
    ));
    [home.untidy_tree("a", WORK).with_outputs(), clone]
}

/// What may become of a repository, and whether it can then have a worktree with the old history.
fn fates() -> [(String, bool); 4] {
    let rewrite =
        "git remote remove origin; git switch -q --orphan new; git commit -q --allow-empty -m New
        git branch -qM main; git branch -qD codex/a";
    let other = "git init -q shop; git -C shop commit -q --allow-empty -m Other";
    [
        ("rm -rf shop".to_owned(), false),
        ("rm -rf shop; git clone -q ~/../origin.git shop".to_owned(), true),
        (format!("cd shop; {rewrite}; {FORGET}"), true),
        (format!("rm -rf shop; {other}"), false),
    ]
}

fn comes_back_whatever_became_of_the_repository(home: &Home, (fate, joins): (String, bool)) {
    println!("{fate}");
    let trees = scene(home);
    let before = trees.each_ref().map(State::of);
    home.shelve();
    assert!(trees.iter().all(|tree| !tree.exists()));
    home.folder("code").shell(&fate);
    let repository = home.folder("code").snapshot();

    for (number, entry) in home.shelf().iter().enumerate() {
        let opened =
            home.open_by_hand(entry["name"].as_str().unwrap(), &format!("opened-{number}"));
        assert_eq!(opened.shell("cat .env src/main.rs unpushed.rs"), "KEY=1\nstaged\nedited\nmine");
        assert_eq!(opened.git(["log", "-3", "--format=%s"]), "Work\nUnpushed\nPushed");
    }
    repository.assert_same(&home.folder("code").snapshot());
    for (tree, before) in trees.iter().zip(before) {
        home.bring_back(tree).exits(0);
        let now = State::of(tree);
        before.files.without(&[".git"]).assert_same(&now.files.without(&[".git"]));
        assert_eq!(before.git, now.git);
        assert_eq!(tree.git(["log", "-3", "--format=%s"]), "Work\nUnpushed\nPushed");
        tree.git(["fsck", "--full", "--no-dangling"]);
    }
    assert!(home.shelf().is_empty() && trees[0].has("target/debug/shop"));
    assert_eq!(trees[1].git(["show", "stash:src/main.rs"]), "staged\nedited");
    assert_eq!(trees[0].join(".git").is_file(), joins);
    if !joins {
        repository.assert_same(&home.folder("code").snapshot());
        assert!(trees[0].git(["remote", "get-url", "origin"]).ends_with("origin.git"));
    }
}

#[test]
fn files_and_commits_come_back_whatever_became_of_the_repository() {
    for fate in fates() {
        comes_back_whatever_became_of_the_repository(&Home::new(), fate);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn also_from_a_shelf_on_another_filesystem() {
    for (fate, _) in fates() {
        let home = Home::new();
        let _mounted = gleaner_testkit::Mounted::tmpfs(&home.folder(".local/share"), "16m");
        comes_back_whatever_became_of_the_repository(&home, (fate, false));
    }
}

#[test]
fn other_forms_of_tree_outlast_their_repository_too() {
    let submodule = "git -c protocol.file.allow=always submodule -q";
    let forms = [
        ("git clone -q --ref-format=reftable origin shop".to_owned(), String::new()),
        ("git init -q -b main --object-format=sha256 shop".to_owned(), String::new()),
        ("git clone -q --depth 1 file://$PWD/origin shop".to_owned(), String::new()),
        ("git clone -q --shared origin shop".to_owned(), String::new()),
        (
            "git -C origin config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD/origin shop".to_owned(),
            String::new(),
        ),
        (
            format!("git clone -q origin shop; cd shop; {submodule} add ~/code/origin lib"),
            format!("{submodule} update --init; git -C lib commit -q --allow-empty -m Inner"),
        ),
    ];
    for (maker, more) in forms {
        println!("{maker}");
        let sandbox = gleaner_testkit::Sandbox::new();
        sandbox
            .repository("code/origin")
            .write("old.rs", "old")
            .commit("Old")
            .remove("old.rs")
            .commit("New");
        sandbox.folder("code").shell(&maker);
        sandbox.folder("code/shop").with_projects().write("own.rs", "own").commit("Own");
        let home = Home::within_repository(sandbox);
        let tree = home.untidy_tree("a", &format!("{more}\n{WORK}"));
        let before = State::of(&tree);
        home.shelve().assert_outcome(&tree, "removed", "on the shelf");
        home.folder("").remove("code");
        assert!(home.bring_back(&tree).exits(0).stdout.contains("a repository of its own"));
        let (now, pointers) = (State::of(&tree), [".git", "lib/.git"]);
        before.files.without(&pointers).assert_same(&now.files.without(&pointers));
        assert_eq!(before.git, now.git);
        tree.git(["fsck", "--no-dangling"]);
    }
}

#[test]
fn what_its_commits_and_index_have_in_lfs_outlasts_the_store() {
    let add = "add() {
        id=$(echo $1 | (sha256sum || shasum -a 256) | cut -c1-64)
        store=~/code/shop/.git/lfs/objects/$(echo $id | cut -c1-2)/$(echo $id | cut -c3-4)
        mkdir -p $store; echo $1 > $store/$id
        printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 4\\n' $id > art
        git add art
    }";
    let stored = "cat $(git rev-parse --git-common-dir)/lfs/objects/*/*/* | sort";
    for fate in ["shop/.git/lfs", "shop", "store/objects"] {
        let home = Home::new();
        if fate == "store/objects" {
            home.repository.symlink(".git/lfs", home.folder("code/store"));
        }
        home.repository.shell(&format!("{add}; add old; git commit -qm Old"));
        let work =
            "add one; git commit -qm One; add two; git commit -qm Two; add mid; echo new > art";
        let tree = home.untidy_tree("a", &format!("{add}; {work}"));
        home.shelve().assert_outcome(&tree, "removed", "on the shelf");
        home.folder("code").remove(fate);
        let opened = home.open_by_hand(home.only_entry(), "opened");
        home.bring_back(&tree).exits(0);
        for folder in [&opened, &tree] {
            assert_eq!(folder.shell(&format!("{stored}; cat art")), "mid\none\ntwo\nnew");
        }
        assert!(home.shelf().is_empty());
    }
}

#[test]
fn a_mirror_push_publishes_nothing_that_the_shelf_keeps() {
    let home = Home::new();
    home.repository.shell("echo KEY=secret > .env; git add -f .env; git commit -qm Oops");
    let secret = home.repository.git(["rev-parse", "HEAD:.env"]);
    let tree = home.repository.worktree(".codex/worktrees/a/shop", None).write("NOTES.md", "notes");
    home.shelve();
    let mirror = home.folder("../mirror.git");
    mirror.git(["init", "-q", "--bare"]);
    home.repository.shell(&format!(
        "git reset -q --hard HEAD^; git push -q --mirror ~/../mirror.git; {FORGET}"
    ));
    assert_eq!(mirror.shell(&format!("git cat-file -e {secret} || echo absent")), "absent");
    home.bring_back(&tree).exits(0);
    assert_eq!(tree.shell("cat .env NOTES.md"), "KEY=secret\nnotes");
}

#[test]
fn an_entry_is_compressed_and_shares_its_history_even_after_a_repack() {
    let home = Home::new();
    home.repository.fill("large", 1_000_000).commit("Large");
    home.repository.write("amended", "first").commit("To be amended");
    let tree = home.untidy_tree("a", "").write("NOTES.md", "a line of notes\n".repeat(200_000));
    let before = State::of(&tree);
    home.shelve();
    let bytes = || home.shelf()[0]["bytes"].as_u64().unwrap();
    assert!(bytes() < 50_000, "{}", bytes());
    let amend = "git branch -qD codex/a 2>&- || :; echo second > amended; git commit -qa --amend -m Amended";
    for change in [amend, "git commit -q --allow-empty -m Later"] {
        home.repository.shell(&format!("{change}; {FORGET}"));
        assert!(bytes() > 1_000_000);
        home.apply(&[]);
        assert!(bytes() < 50_000, "{}", bytes());
    }

    // What the repository has lost is not given up.
    home.repository.shell(
        "git switch -q --orphan new; git commit -q --allow-empty -m New; git branch -qM main",
    );
    home.lose_all_but_the_shelf();
    home.apply(&[]);
    home.bring_back(&tree).exits(0);
    before.assert_is_that_of(&tree);
}

#[test]
fn old_links_are_not_exchanged_for_those_of_a_damaged_repository() {
    let home = Home::new();
    home.repository.fill("large", 1_000_000).commit("Large");
    let blob = home.repository.git(["rev-parse", "HEAD:large"]);
    let tree = home.untidy_tree("a", "echo notes > NOTES.md");
    let before = State::of(&tree);
    home.shelve();
    home.repository.remove(format!(".git/objects/{}/{}", &blob[..2], &blob[2..]));
    home.apply(&[]);
    home.folder("").remove("code");
    home.bring_back(&tree).exits(0);
    assert_eq!(State::of(&tree).git, before.git);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn with_little_room_a_large_tree_goes_and_the_last_of_the_disk_is_left() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    let (_mounted, home) = crate::filesystems::home_on("ext4", 256);
    home.repository.fill("large", 12 << 20).commit("Large");
    let commit = "head -c 7000000 /dev/urandom > big; git add .; git commit -qm Big";
    let note = home.untidy_tree("note", "echo notes > NOTES.md");
    let too_large = [
        home.untidy_tree("files", "").fill(".env", 7 << 20),
        home.untidy_tree("commits", &format!("{commit}; echo notes > NOTES.md")),
        home.untidy_tree("clean", commit),
    ];
    home.age(40);
    home.drop_privileges();
    let top = home.home();
    let free = || {
        let disk = rustix::fs::statvfs(top).unwrap();
        disk.f_bavail * disk.f_frsize
    };
    home.folder("").shell("sync -f .");
    home.folder("").fill("filler", usize::try_from(free()).unwrap() - (6 << 20)).shell("sync -f .");

    let (at_first, is_over) = (free(), AtomicBool::new(false));
    let (receipt, least) = std::thread::scope(|scope| {
        let watch = scope.spawn(|| {
            let pause = || std::thread::sleep(std::time::Duration::from_millis(1));
            let readings = std::iter::repeat_with(|| (pause(), free()).1);
            readings.take_while(|_| !is_over.load(Relaxed)).min().unwrap()
        });
        let ran = home.run(&["apply", "--yes", "--json", "--shelve"]);
        is_over.store(true, Relaxed);
        (ran.json(), watch.join().unwrap())
    });
    receipt.assert_outcome(&note, "removed", "on the shelf");
    receipt.assert_outcome(&home.ordinary, "removed", "");
    for tree in &too_large {
        receipt.assert_outcome(tree, "failed", "too little space");
    }
    assert!(least > at_first / 3, "{least} of {at_first}");
    // Each run makes room for the next.
    home.run(&["apply", "--yes", "--shelve"]);
    home.apply(&["--shelve"]);
    assert!(too_large.iter().all(|tree| !tree.exists()));
}

#[test]
fn a_shelf_in_a_temp_folder_is_warned_of() {
    let home = Home::new();
    for command in ["scan", "shelf"] {
        assert_eq!(home.run(&[command]).exits(0).stderr, "");
        let mut gleaner = home.gleaner();
        gleaner.env("XDG_DATA_HOME", home.temp().join("data")).arg(command);
        crate::support::Ran::of(&mut gleaner).complains(0, "is in a temp folder");
    }
}
