//! Between two thorough passes, what is large and has not changed is not read again.

use std::time::{Duration, SystemTime};

use gleaner_testkit::DAY;

use crate::support::{Home, eventually};

const STORE: &str =
    "[store.app]\nroot = '~/app'\nbucket.logs = { entries = 'logs/*.log', ttl = '3d' }";

impl Home {
    /// Makes a pass, and says whether a `sort` of thing was skipped.
    fn pass_skips(&self, sort: &str) -> bool {
        let trace = self.run(&["watch", "--once", "-v"]).exits(0).stderr;
        let is_about = |line: &&str| line.contains(&format!("what={sort} "));
        trace.lines().filter(is_about).any(|line| line.contains("unchanged since the last pass"))
    }

    /// One pass may take something, the next has nothing to do, and the third knows that.
    #[track_caller]
    fn assert_comes_to_be_skipped(&self, sort: &str) {
        assert!((0..3).any(|_| self.pass_skips(sort)));
    }
}

#[test]
fn a_store_is_skipped_until_it_or_the_config_changes_or_the_pass_is_thorough() {
    let home = Home::new();
    home.write_config(STORE);
    let logs = home.folder("app/logs").logs("", 2_000, 2);
    home.assert_comes_to_be_skipped("store");

    logs.logs("old", 1, 10);
    assert!(!home.pass_skips("store") && !logs.has("old00000.log"));
    home.assert_comes_to_be_skipped("store");

    // No folder shows this change. It waits for the thorough pass, but never for `apply`.
    logs.logs("more", 2, 2);
    home.assert_comes_to_be_skipped("store");
    logs.date("more00000.log", SystemTime::now() - DAY * 10);
    assert!(home.pass_skips("store"));
    home.scan(&[]).assert_reason(logs.join("more00000.log"), "expired");
    home.state_folder().remove("last-thorough-pass");
    assert!(!home.pass_skips("store") && !logs.has("more00000.log"));

    home.assert_comes_to_be_skipped("store");
    home.write_config(&STORE.replace("3d", "1d"));
    assert!(!home.pass_skips("store") && !logs.has("00000.log"));
}

#[test]
fn skipping_ends_when_an_entry_comes_due() {
    let home = Home::new();
    home.write_config(STORE);
    home.apply(&[]);
    let logs = home.folder("app/logs").logs("", 2_000, 2);
    logs.date("00007.log", SystemTime::now() - DAY * 3 + Duration::from_secs(4));
    eventually("the entry goes", || !home.pass_skips("store") && !logs.has("00007.log"));
    assert!(logs.has("00008.log"));
}

#[test]
fn a_skipped_store_still_protects_its_entries_from_another_store() {
    let home = Home::new();
    let other =
        "[store.other]\nroot = '~/app/logs'\nbucket.all = { entries = '0000?.log', ttl = '1h' }";
    home.write_config(&format!("{STORE}\n{other}"));
    let logs = home.folder("app/logs").logs("", 2_100, 2);
    home.assert_comes_to_be_skipped("store");
    assert_eq!(logs.read_dir().unwrap().count(), 2_100);
}

#[test]
fn a_large_held_tree_is_skipped_until_its_hold_is_released() {
    let home = Home::new();
    let tree = home.tree("large").write("target/wallet-keypair.json", "");
    tree.folder("data").logs("", 5_000, 40);
    tree.age(40);
    home.assert_comes_to_be_skipped("tree");
    let date = tree.join("target").metadata().unwrap().modified().unwrap();
    tree.remove("target/wallet-keypair.json").date("target", date);
    assert!(!home.pass_skips("tree") && !tree.has("target") && tree.has("data/00000.log"));
}

#[test]
fn a_repository_of_many_branches_is_skipped_until_a_ref_moves() {
    let home = Home::new();
    home.repository.shell(
        "work=$(git commit-tree -p HEAD -m Work HEAD:src)
         for n in $(seq 100); do echo create refs/heads/claude/$n $work; done | git update-ref --stdin",
    );
    home.age(40);
    home.assert_comes_to_be_skipped("repository");
    home.repository.git(["update-ref", "refs/heads/main", "claude/1"]);
    assert!(!home.pass_skips("repository"));
    assert!(!home.branches().contains(&"claude/1".to_owned()));
}

#[test]
fn a_tree_with_unsaved_work_is_compared_again_only_once_that_may_have_changed() {
    let home = Home::new();
    home.repository.folder("data").logs("", 1_000, 40);
    home.repository.commit("Data");
    let [copied, deleted] =
        ["copied", "deleted"].map(|name| home.tree(name).write(format!("data/{name}.txt"), "mine"));
    home.age(40);
    let skipped = || {
        home.state_folder().shell("rm -f last-thorough-pass");
        let trace = home.run(&["watch", "--once", "-v"]).exits(0).stderr;
        trace.matches("what=unsaved work in").count()
    };
    home.apply(&[]);
    assert_eq!([skipped(), skipped()], [0, 2]);
    home.scan(&[]).assert_reason(&*copied, "unsaved");

    home.repository.write("data/copied.txt", "mine");
    assert!(skipped() == 1 && !copied.has("data") && deleted.has("data/deleted.txt"));
    let date = deleted.join("data").metadata().unwrap().modified().unwrap();
    deleted.remove("data/deleted.txt").date("data", date);
    assert!(skipped() == 0 && !deleted.has("data"));
}
