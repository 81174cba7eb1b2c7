//! Shelving in each way that an output can go, and what `restore` makes of it.

use std::time::SystemTime;

use gleaner_testkit::{DAY, Folder};

use super::{SHELF, shelved, summary};
use crate::restore::restore;
use crate::support::Home;

pub const INSTALL: &str = "rm -rf node_modules; mkdir -p node_modules/left-pad; cd node_modules
echo {} > left-pad/package.json; echo published > left-pad/index.js; echo {} > .package-lock.json";

/// A tree with an edit and a note in `node_modules`, and a note in `target`.
pub fn with_strays(home: &Home) -> Folder {
    home.folder("../tools").script("npm", INSTALL);
    let tree = home.tree("strays").write("target/findings.md", "found");
    tree.write("node_modules/left-pad/index.js", "edited").write("node_modules/why.md", "why");
    tree.chmod("target/findings.md", 0o640).age(6);
    tree.date("node_modules/left-pad/index.js", SystemTime::now() - DAY * 5)
}

#[track_caller]
pub fn assert_all_are_back(tree: &Folder) {
    let files = ["target/findings.md", "node_modules/why.md", "node_modules/left-pad/index.js"];
    assert_eq!(files.map(|file| tree.read(file)), ["found", "why", "edited"]);
}

#[test]
fn strays_are_shelved_named_and_put_back() {
    let home = Home::new();
    let tree = with_strays(&home);
    let before = gleaner_testkit::Snapshot::of(&tree.join("target/findings.md"));
    assert!(home.scan(&[]).item(tree.join("target"))["strays"].is_null());
    assert!(!home.folder("").has(SHELF));
    let shown = home.run(&["apply", "--yes"]).exits(0).stdout;
    assert!(
        shown.contains("findings.md") && shown.contains("left-pad/index.js, why.md"),
        "{shown}"
    );
    assert!(home.run(&["log", "1"]).exits(0).stdout.contains("findings.md"));
    assert!(!tree.has("target") && !tree.has("node_modules"));

    restore(&home, &tree.join("target")).exits(0);
    assert_eq!(shelved(&home), ["left-pad/index.js", "why.md"]);
    restore(&home, &tree).exits(0);
    assert_all_are_back(&tree);
    before.assert_same(&gleaner_testkit::Snapshot::of(&tree.join("target/findings.md")));
    assert_eq!(shelved(&home), [""; 0]);
}

#[test]
fn strays_are_shelved_when_their_tree_goes_and_in_a_pass() {
    for arguments in
        [&["apply", "--yes"][..], &["apply", "--yes", "--only", "tree"], &["watch", "--once"]]
    {
        let home = Home::new();
        let tree = with_strays(&home);
        home.age(21);
        tree.date("node_modules/left-pad/index.js", SystemTime::now() - DAY * 20);
        home.run(arguments).exits(0);
        assert!(!tree.exists(), "{arguments:?}");
        assert_eq!(shelved(&home), ["findings.md", "left-pad/index.js", "why.md"]);
        home.run(&["undo", "--yes"]).exits(0);
        restore(&home, &tree).exits(0);
        assert_all_are_back(&tree);
    }
}

#[test]
fn strays_over_the_limit_keep_their_output_and_its_tree() {
    for only in ["output", "tree"] {
        let home = Home::new();
        home.write_config("trees.shelve_limit = '50kB'");
        let tree = home.tree("large").fill("target/dump.bin", 60_000);
        home.age(20);
        let item = if only == "tree" { tree.to_path_buf() } else { tree.join("target") };
        home.apply(&["--only", only]).assert_outcome(&item, "skipped", "raise trees.shelve_limit");
        assert!(tree.has("target/dump.bin") && shelved(&home).is_empty());
        let plan = home.scan(&[]);
        plan.assert_reason(tree.join("target"), "precious");
        plan.assert_reason(&tree, "precious");

        tree.fill("target/dump.bin", 40_000).age(20);
        let receipt = home.apply(&["--only", only]);
        assert_eq!(
            summary(&receipt, &tree, if only == "tree" { "" } else { "target" }),
            "dump.bin"
        );
        assert!(!tree.has("target"));
    }
}

#[test]
fn what_is_precious_still_holds_its_output() {
    let home = Home::new();
    let tree = home.tree("keys").write("target/notes.md", "").write("target/a-keypair.json", "");
    home.assert_output_held(&tree.age(5), "target", "precious");
    assert_eq!(shelved(&home), [""; 0]);
}

#[test]
fn strays_come_back_after_a_failed_rebuild_and_outlast_the_next_try() {
    let home = Home::new();
    let tree = with_strays(&home);
    home.apply(&[]);
    home.folder("../tools").script("npm", "mkdir -p node_modules/half; exit 1");
    restore(&home, &tree).exits(1);
    assert_all_are_back(&tree);
    home.folder("../tools").script("npm", INSTALL);
    restore(&home, &tree).exits(0);
    assert_all_are_back(&tree);
    assert!(tree.has("node_modules/left-pad/package.json") && shelved(&home).is_empty());
}

#[test]
fn no_rebuild_wipes_strays_that_the_shelf_no_longer_has() {
    let home = Home::new();
    let tree = with_strays(&home);
    home.apply(&[]);
    home.folder("../tools").script("npm", "exit 1");
    restore(&home, &tree).exits(1);
    home.folder("").remove(SHELF);
    home.folder("../tools").script("npm", INSTALL);
    restore(&home, &tree).complains(1, "is left alone");
    assert_all_are_back(&tree);
}

#[test]
fn nothing_of_the_users_is_overwritten_and_the_rest_stays_on_the_shelf() {
    let home = Home::new();
    let tree = with_strays(&home);
    home.apply(&[]);
    tree.shell(INSTALL);
    tree.write("node_modules/left-pad/index.js", "edited anew");
    // The shelf needs nothing from the state folder.
    home.folder("").remove(".local/state");
    restore(&home, &tree).complains(1, "the shelf keeps left-pad/index.js");
    assert_eq!(tree.read("node_modules/left-pad/index.js"), "edited anew");
    assert_eq!(
        [tree.read("node_modules/why.md"), tree.read("target/findings.md")],
        ["why", "found"]
    );

    tree.remove("node_modules/left-pad/index.js");
    restore(&home, &tree.join("node_modules/left-pad/index.js")).exits(0);
    assert_all_are_back(&tree);
    assert_eq!(shelved(&home), [""; 0]);
}

#[test]
fn an_edit_is_not_laid_over_the_packages_of_another_lockfile() {
    let home = Home::new();
    let tree = with_strays(&home);
    home.apply(&[]);
    tree.write("package-lock.json", "{}");
    restore(&home, &tree).complains(1, "the shelf keeps left-pad/index.js");
    assert_eq!(tree.read("node_modules/left-pad/index.js"), "published\n");
    assert_eq!(tree.read("node_modules/why.md"), "why");
}

#[test]
fn nothing_is_put_back_through_a_link() {
    let home = Home::new();
    let tree = with_strays(&home);
    home.apply(&[]);
    let elsewhere = home.folder("elsewhere").write("CACHEDIR.TAG", "");
    tree.symlink("target", &elsewhere);
    restore(&home, &tree).complains(1, "the shelf keeps findings.md");
    assert!(!elsewhere.has("findings.md") && tree.has("node_modules/why.md"));
}

#[test]
fn a_workspaces_install_does_not_wipe_the_strays_of_a_folder_that_stayed() {
    let home = Home::new();
    let tree = home.tree("mono").write("package.json", r#"{"workspaces": ["ui"]}"#);
    tree.write("ui/package.json", "{}").write("ui/node_modules/a/package.json", "{}");
    tree.write("ui/node_modules/why.md", "why").age(5);
    home.run_on(&["apply", "--yes"], tree.join("node_modules")).exits(0);
    assert!(!tree.has("node_modules"));
    restore(&home, &tree).complains(1, "ui/node_modules");
    assert!(!tree.has("node_modules") && tree.has("ui/node_modules/why.md"));
}

#[test]
fn the_strays_of_a_target_in_the_temp_folder_are_listed_and_come_back() {
    let home = Home::new();
    let target =
        home.folder("../tmp/t190").write(".rustc_info.json", "").write("debug/.cargo-lock", "");
    target
        .write("debug/.fingerprint/a-1/bin-a", "")
        .write("debug/deps/a-1", "")
        .write("debug/a", "");
    target.write("debug/timings.md", "slow");
    home.age(20);
    home.apply(&[]).assert_outcome(&target, "removed", "");
    assert!(home.run(&["shelf"]).exits(0).stdout.contains("debug/timings.md"));
    restore(&home, &target).exits(0);
    assert_eq!(target.read("debug/timings.md"), "slow");
    assert!(!target.has("debug/a") && shelved(&home).is_empty());
}

#[test]
fn an_edit_from_an_earlier_removal_is_not_laid_over_what_was_installed_since() {
    let home = Home::new();
    let tree = with_strays(&home);
    home.apply(&[]);
    tree.write("package-lock.json", "{}").with_outputs().age(5);
    home.apply(&[]);
    restore(&home, &tree).complains(1, "the shelf keeps left-pad/index.js");
    assert_eq!(tree.read("node_modules/left-pad/index.js"), "published\n");
}
