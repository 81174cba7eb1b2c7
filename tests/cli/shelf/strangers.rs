//! Clones, and folders that git no longer knows.

use gleaner_testkit::Folder;

use super::State;
use crate::support::Home;

const WORK: &str = "git switch -qc work; echo one > done.rs; git add .; git commit -qm Work; git tag -am Tag v1
    echo stashed > src/main.rs; git stash -q; echo staged > src/main.rs; git add .; echo KEY=1 > .env";

/// Its history is too large for the shelf.
fn large_home() -> Home {
    let home = Home::new();
    home.write_config("[trees]\nshelve_limit = '500kB'");
    home.repository.fill("large", 1_000_000).commit("Large");
    home
}

fn clone(home: &Home, path: &str, options: &str, script: &str) -> Folder {
    let clone = home.folder(path);
    clone.shell(
        &format!("git clone -q {options} .\n{script}")
            .replace("SHOP", home.repository.to_str().unwrap()),
    );
    clone
}

#[test]
fn a_clone_is_stored_without_what_its_repository_here_has() {
    let home = large_home();
    let clones = [
        clone(&home, "../tmp/review", "SHOP", WORK),
        clone(&home, "../tmp/shared", "--shared SHOP", "git remote remove origin"),
        clone(&home, ".codex/worktrees/c/shop", "--depth 1 file://SHOP", WORK),
    ];
    let mine = clone(&home, "code/second", "SHOP", WORK);
    let refs = || {
        clones
            .each_ref()
            .map(|clone| clone.shell("git for-each-ref; git stash list; git config --local -l"))
    };
    let before = refs();
    home.age(40);
    assert!(
        home.scan(&[]).item(&clones[1])["hold_details"][0]["release"]
            .as_str()
            .unwrap()
            .contains("gleaner remove")
    );
    home.assert_round_trip(&clones.each_ref());
    assert_eq!(refs(), before);
    assert!(mine.has(".env"));
    home.folder("code").remove("shop");
    for clone in &clones {
        clone.git(["fsck", "--full"]);
    }
}

#[test]
fn a_partial_clone_is_stored_with_all_its_objects() {
    let home = Home::new();
    home.repository.git(["config", "uploadpack.allowFilter", "true"]);
    let partial = clone(&home, "../tmp/partial", "--filter=blob:none file://SHOP", WORK);
    let before = State::of(&partial);
    home.shelve().assert_outcome(&partial, "removed", "on the shelf");
    home.open_by_hand(home.only_entry(), "opened");
    before.files.assert_same(&home.folder("opened").snapshot().timeless().without(&[".git"]));
    home.bring_back(&partial).exits(0);
    before.assert_is_that_of(&partial);
}

#[test]
fn a_clone_stays_if_no_repository_here_has_its_history_or_another_needs_it() {
    let home = large_home();
    let stranger = home.folder("../tmp/stranger").write("a", "a");
    stranger.shell("git init -q; git add .; git commit -qm A");
    let twin = clone(&home, "../tmp/twin", "../stranger", "");
    let lender = clone(&home, "../tmp/lender", "SHOP", WORK);
    clone(&home, "code/borrower", &format!("--shared {}", lender.display()), "");
    let host = clone(&home, "../tmp/host", "SHOP", "git worktree add -q ~/code/guest");
    let receipt = home.shelve();
    for (tree, why) in [
        (stranger, "no repository here"),
        (twin, "no repository here"),
        (lender, "borrows"),
        (host, "worktrees"),
    ] {
        assert!(
            tree.exists() && receipt.item(&tree)["detail"].as_str().unwrap().contains(why),
            "{:#}",
            receipt.item(&tree)
        );
    }
}

#[test]
fn a_forgotten_worktree_is_stored_without_what_its_repository_has() {
    let home = large_home();
    let tree =
        home.untidy_tree("a", "echo edited > src/main.rs; rm Cargo.toml; echo notes > NOTES.md");
    tree.remove(tree.git(["rev-parse", "--git-dir"]));
    let before = tree.snapshot().timeless();
    home.shelve().assert_outcome(&tree, "removed", "1 changed file, 1 deleted file, 1 new file");
    home.repository.shell("git rm -q large; git commit -q --amend --allow-empty -m Small");
    home.lose_all_but_the_shelf();
    home.bring_back(&tree).exits(0);
    before.assert_same(&tree.snapshot().timeless());
}

#[test]
fn a_registration_without_its_folder_is_reported_with_a_remedy_that_works() {
    let home = Home::new();
    let gone = home.untidy_tree("a", "").remove("");
    home.untidy_tree("away", "git worktree lock .").remove("");
    let warning = home.run(&["scan"]).exits(0).stderr;
    assert!(warning.contains(gone.to_str().unwrap()) && !warning.contains("away/"), "{warning}");
    home.folder("").shell(&warning[warning.find("git -C").unwrap()..]);
    assert_eq!(home.run(&["scan"]).exits(0).stderr, "");
}

#[test]
fn a_clone_with_a_ref_that_git_cannot_read_stays() {
    let home = Home::new();
    let conflict = "git switch -q main; mv .git/refs/heads/work '.git/refs/heads/work 2'; git tag -d v1; rm -r .git/logs";
    let work =
        "git switch -qc work; echo one > done.rs; git add .; git commit -qm Work; git tag v1";
    let damaged = clone(&home, "../tmp/damaged", "SHOP", &format!("{work}; {conflict}"));
    let whole = clone(&home, "../tmp/whole", "SHOP", WORK);
    home.shelve().assert_reason(&damaged, "unknown");
    assert!(damaged.has("src") && !whole.exists());
}

#[test]
fn a_clone_rests_on_its_origin_and_opening_it_by_hand_adds_nothing_there() {
    let home = Home::new();
    let experiment = clone(&home, "code/experiment", "SHOP", "");
    let review = clone(&home, "../tmp/review", "SHOP", "echo KEY=1 > .env; git stash -qa");
    let secret = review.git(["rev-parse", "stash^3:.env"]);
    home.shelve();
    experiment.remove("");
    home.open_by_hand(home.only_entry(), "opened");
    assert_eq!(home.folder("opened").git(["show", "stash^3:.env"]), "KEY=1");
    assert_eq!(
        home.repository.shell(&format!("git cat-file -e {secret} || echo absent")),
        "absent"
    );
    home.bring_back(&review).exits(0);
}

#[test]
fn a_shallow_repository_whose_only_worktree_is_unsaved_is_scanned() {
    let home = Home::new();
    let shallow = clone(&home, "code/shallow", "--depth 1 file://SHOP", "");
    let tree = shallow.worktree(".codex/worktrees/a/shallow", Some("a")).write("notes", "mine");
    home.age(40);
    home.scan(&[]).assert_reason(&tree, "unsaved");
}
