//! `gleaner compact`, on real filesystems.
#![cfg(target_os = "linux")]

use std::os::unix::fs::MetadataExt;

use gleaner_testkit::{Folder, succeed};

use crate::filesystems::home_on;
use crate::store_profiles::uuid;
use crate::support::assert_within;

const MEGABYTE: usize = 1 << 20;

fn identical_files_are_stored_once(kind: &str) {
    let (mounted, home) = home_on(kind, 1_000);
    let trees = ["a", "recent", "pinned", "used", "running"]
        .map(|name| home.tree(name).fill("node_modules/big", 20 * MEGABYTE + 7));
    trees[0].fill("target/alike", MEGABYTE).shell("cp target/alike target/unlike; printf x | dd of=target/unlike conv=notrunc seek=900 status=none");
    trees[0].fill("own.bin", 20 * MEGABYTE + 7).hard_link("node_modules/link", "node_modules/big");
    home.folder(".claude/debug").fill(uuid(1) + ".txt", 20 * MEGABYTE + 7);
    home.age(5);
    trees[1].write("today.txt", "");
    home.run_on(&["pin"], &trees[2]).exits(0);
    let _process = trees[3].occupy("");
    home.run_on(&["session", "start", "--tree"], &trees[4]).exits(0);
    let snapshot = || home.folder("").snapshot().without(&[".local"]);
    let (before, used) = (snapshot(), mounted.used());

    home.run(&["compact"]).complains(2, "--yes");
    let plan = home.run(&["compact", "--dry-run", "--json"]).exits(0).json();
    assert_eq!(mounted.used(), used);
    home.folder("..").write("plan.json", plan.to_string());
    home.run(&["apply", "--yes", "--plan", "plan.json"]).complains(2, "deletes nothing");

    let receipt = home.run(&["compact", "--yes", "--json"]).exits(0).json();
    assert_eq!(plan.total("reclaimable_bytes") >> 20, 40);
    assert_within(receipt.total("freed_bytes"), plan.total("reclaimable_bytes"), 2);
    receipt.assert_outcome(trees[1].join("node_modules"), "compacted", "stored once");
    for (tree, hold) in trees[2..].iter().zip(["pinned", "in-use", "running"]) {
        receipt.assert_reason(tree.join("node_modules"), hold);
    }
    before.assert_same(&snapshot());
    assert_eq!(trees[1].join("node_modules/big").metadata().unwrap().nlink(), 1);
    assert_eq!(home.run(&["compact", "--dry-run", "--json"]).json().total("reclaimable_bytes"), 0);
    assert!(home.run(&["log"]).stdout.contains("compacted"));
    home.run(&["undo", "--yes"]).complains(1, "no run has removed anything");
}

#[test]
#[ignore = "needs root"]
fn identical_files_are_stored_once_on_btrfs() {
    identical_files_are_stored_once("btrfs");
}

#[test]
#[ignore = "needs root"]
fn identical_files_are_stored_once_on_xfs() {
    identical_files_are_stored_once("xfs");
}

#[test]
#[ignore = "needs root"]
fn elsewhere_it_says_so_and_makes_no_hard_link() {
    let (_mounted, home) = home_on("ext4", 100);
    let tree = home.tree("twin");
    assert!(home.run(&["compact", "--yes"]).exits(0).stdout.contains("not on this filesystem"));
    assert_eq!(tree.join("target/debug/shop").metadata().unwrap().nlink(), 1);
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn five_trees_with_the_same_real_packages_take_little_more_than_one() {
    let (mounted, home) = home_on("btrfs", 3_000);
    let real = crate::live::installed().join("@google/gemini-cli");
    let npm =
        home.folder("").shell("dirname \"$(dirname \"$(readlink -f \"$(command -v npm)\")\")\"");
    let install = |tree: Folder| {
        succeed(
            tree.command("cp").args(["-R", "--reflink=never", &npm]).arg(&real).arg("node_modules"),
        );
        tree.age(1)
    };
    let trees = ["1", "2", "3", "4", "5"].map(|name| home.tree(name));
    let empty = mounted.used();
    install(trees[0].clone());
    let one = mounted.used() - empty;
    trees[1..].iter().cloned().for_each(|tree| drop(install(tree)));
    let (before, five) = (home.folder(".codex").snapshot(), mounted.used() - empty);
    home.run(&["compact", "--yes"]).exits(0);
    let after = mounted.used() - empty;
    println!("one: {one}, five: {five}, compacted: {after}");
    assert!(after < one * 3 / 2, "{one} {after}");
    before.assert_same(&home.folder(".codex").snapshot());
}
