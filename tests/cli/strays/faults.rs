//! Strays under kills, and with no room for them.

use gleaner_testkit::Folder;

use super::way_back::{assert_all_are_back, with_strays};
use super::{SHELF, shelved};
use crate::fail_points::{fail_points, kill_at};
use crate::restore::restore;
use crate::support::{Home, eventually};

const APPLY: [&str; 2] = ["apply", "--yes"];

fn scene() -> (Home, Folder) {
    let home = Home::new();
    let tree = with_strays(&home);
    let tools =
        home.folder("../tools").script("cargo", "mkdir -p target/debug; touch target/debug/shop");
    let rebuild =
        |rule, tool| format!("outputs.rule.{rule}.rebuild = ['{}/{tool}']\n", tools.display());
    home.write_config(&(rebuild("cargo", "cargo") + &rebuild("node_modules", "npm")));
    (home, tree)
}

#[test]
#[ignore = "needs strace"]
fn a_kill_while_shelving_loses_nothing_and_shelves_nothing_twice() {
    for point in fail_points(&scene().0, &APPLY, false) {
        let (home, tree) = scene();
        kill_at(&home, &APPLY, &point);
        let on_shelf = shelved(&home);
        for (output, stray) in [("target", "findings.md"), ("node_modules", "why.md")] {
            assert!(tree.has(format!("{output}/{stray}")) || on_shelf.contains(&stray.into()));
        }
        home.apply(&[]);
        assert_eq!(shelved(&home), ["findings.md", "left-pad/index.js", "why.md"]);
        assert_eq!(home.folder(SHELF).read_dir().unwrap().count(), 2);
        restore(&home, &tree).exits(0);
        assert_all_are_back(&tree);
    }
}

#[test]
#[ignore = "needs strace"]
fn a_kill_while_putting_back_is_mended_by_the_next_restore() {
    let applied = || {
        let (home, tree) = scene();
        home.apply(&[]);
        (home, tree)
    };
    let arguments = ["restore", "home/.codex/worktrees/strays/shop"];
    for point in fail_points(&applied().0, &arguments, false) {
        let (home, tree) = applied();
        kill_at(&home, &arguments, &point);
        eventually("the rebuild ends", || !crate::fail_points::is_anyone_in(&tree));
        restore(&home, &tree).exits(0);
        assert_all_are_back(&tree);
        assert_eq!(shelved(&home), [""; 0]);
    }
}

#[test]
fn with_no_shelf_to_write_to_only_the_outputs_with_strays_stay() {
    let (home, tree) = scene();
    home.folder(".local/share").write("gleaner", "not a folder");
    let receipt = home.run(&["apply", "--yes", "--json"]).exits(1).json();
    receipt.assert_outcome(tree.join("target"), "failed", "no backup");
    assert_all_are_back(&tree);
    assert!(!home.ordinary.has("target"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn on_a_full_disk_the_other_outputs_make_room_for_the_strays() {
    let (_mounted, home) = crate::filesystems::home_on("ext4", 64);
    let tree = home.tree("strays").fill("target/dump.bin", 2 << 20).age(5);
    home.ordinary.fill("target/debug/shop", 20 << 20).age(5);
    home.folder("")
        .shell("cat /dev/zero > filler 2>&- || sync -f .; cat /dev/zero >> filler 2>&- || :");
    home.apply(&[]).assert_outcome(tree.join("target"), "removed", "");
    assert_eq!(shelved(&home), ["dump.bin"]);
}
