//! Every command that a screen offers frees what it promised, in homes that are made at random.
//!
//! `GLEANER_TEST_LONG=1` tries 40 homes instead of 2.

use std::collections::BTreeSet;

use gleaner_testkit::{Folder, is_long_run};
use serde_json::Value;

use crate::scale::log;
use crate::store_profiles::uuid;
use crate::support::{HOUR, Home};

const HOURS: [u64; 8] = [0, 2, 30, 100, 15 * 24, 20 * 24, 35 * 24, 120 * 24];

/// The same seed makes the same home. Returns its trees too.
fn random_home(seed: u64) -> (Home, Vec<Folder>) {
    let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(seed));
    home.repository.fill("data.bin", 200_000).commit("Add data");
    let mut idle_times = Vec::new();
    for number in 0..6 {
        let name = format!("task-{number}");
        let tree = match random.u8(..4) {
            0 => {
                home.repository.worktree(format!("code/{name} of mine"), Some(&name)).with_outputs()
            }
            1 => home.landed_tree(&name),
            2 => home.claudes_tree(&name).write(&name, "unlanded").commit("Work"),
            _ => home.tree(&name),
        };
        tree.fill("target/debug/app", random.usize(300_000..900_000));
        match random.u8(..8) {
            0..3 => drop(tree.write("NOTES.md", "mine")),
            3 => drop(tree.write(".env", "KEY=mine")),
            4 => drop(tree.git(["worktree", "lock", "."])),
            _ => {}
        }
        idle_times.push((tree, random.choice(HOURS).unwrap()));
    }
    home.repository.with_outputs().fill("target/debug/app", 400_000);
    home.folder("..").idle_for(120 * 24 * HOUR);
    for number in 0..3 {
        log(&home, number, random.usize(200_000..600_000), random.choice(HOURS).unwrap() * HOUR);
        let talks = home.folder(format!(".claude/projects/shop-{number}"));
        talks.write(
            format!("{}.jsonl", uuid(10 + number)),
            "{}\n".repeat(random.usize(90_000..200_000)),
        );
        talks.idle_for(random.choice(HOURS).unwrap() * HOUR);
    }
    (home, idle_times.into_iter().map(|(tree, hours)| tree.idle_for(hours * HOUR)).collect())
}

/// What `du` says of the home, apart from the ledger, the attic and the shelf's folders of hard links.
fn used(home: &Home) -> u64 {
    let said =
        home.folder("").shell("du -sB1 --exclude=.local/state --exclude='*.history' . | cut -f1");
    said.parse().unwrap()
}

/// The offers of the first screen, of a `--free` that falls short, and of `why`.
fn offers(home: &Home, trees: &[Folder]) -> BTreeSet<(String, u64)> {
    let whys = trees.iter().map(|tree| vec!["why", tree.to_str().unwrap()]);
    let mut offers = BTreeSet::new();
    for arguments in [vec!["scan"], vec!["scan", "--free", "1TB"]].into_iter().chain(whys) {
        let report = home.run(&[&arguments[..], &["--json"]].concat()).exits(0).json();
        let found = report["offers"].as_array().map(Vec::as_slice).unwrap_or_default();
        let bytes = |offer: &Value| offer["bytes"].as_u64().unwrap();
        assert!(found.is_sorted_by_key(|offer| std::cmp::Reverse(bytes(offer))), "{found:?}");
        offers.extend(found.iter().map(|it| {
            (
                it["command"].as_str().unwrap().replace(home.root().to_str().unwrap(), "[root]"),
                bytes(it),
            )
        }));
    }
    offers
}

#[test]
fn each_offer_frees_what_it_promised() {
    let mut tried = 0;
    for seed in 0..if is_long_run() { 40 } else { 2 } {
        let (home, trees) = random_home(seed);
        let (promises, top) = (offers(&home, &trees), home.folder(".."));
        // What is due anyway is no part of a promise.
        home.run(&["apply", "--yes"]).exits(0);
        top.shell("cp -a home pristine");
        for (command, promised) in promises {
            let command = command.replace("[root]", home.root().to_str().unwrap());
            let before = used(&home);
            home.paste(&format!("{command} --yes")).exits(0);
            let freed = before.saturating_sub(used(&home));
            assert!(
                promised > 0 && freed >= promised * 95 / 100,
                "{seed}: {command} freed {freed} of {promised}"
            );
            top.shell("rm -rf home; cp -a pristine home");
            tried += 1;
        }
    }
    println!("{tried} commands were pasted");
    assert!(tried > 10);
}

#[test]
fn an_untidy_tree_has_a_way_out_at_every_age() {
    for days in [1, 15, 29, 31] {
        let home = Home::new();
        let tree = home.tree("untidy").write("NOTES.md", "mine").idle_for(days * 24 * HOUR + 1);
        let why = home.run_on(&["why"], &tree).exits(0).stdout;
        let mut commands =
            why.lines().filter_map(|line| line.find("gleaner ").map(|at| &line[at..]));
        let is_a_way_out = |it: &&str| it.contains("--shelve") || it.starts_with("gleaner remove");
        let command = commands.rfind(is_a_way_out).unwrap_or_else(|| panic!("{why}"));
        home.paste(&format!("{} --yes", command.split('#').next().unwrap())).exits(0);
        assert!(!tree.exists(), "{why}");
    }
}

#[test]
fn nothing_goes_by_itself_until_passes_are_made() {
    let home = Home::new();
    home.claudes_tree("today");
    let says_so = || home.run(&[]).exits(0).stdout.contains("by itself");
    assert!(!says_so());
    home.run(&["setup", "--yes", "--no-watch"]).exits(0);
    assert!(!says_so(), "the agent may not trust its hook");
    home.run(&["watch", "--once"]).exits(0);
    assert!(says_so());
}

#[test]
fn an_offer_names_the_wait_that_its_command_really_has() {
    let home = Home::new();
    home.repository.with_outputs();
    let plan = home.scan(&["--free", "1GB", "--only", "output", "--older-than", "0"]);
    let offer = plan["offers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["command"].as_str().unwrap().contains("--checkouts"));
    assert!(
        offer.unwrap()["cost"].as_str().unwrap().ends_with("even if used a moment ago"),
        "{offer:?}"
    );
}
