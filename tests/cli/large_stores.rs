//! A store with so many entries that a report holds most of them as sums.

use std::collections::BTreeMap;

use gleaner_testkit::Folder;
use serde_json::Value;

use crate::support::{Home, Json};

const STORE: &str = "[store.app]
root = '~/app'
bucket.logs = { entries = 'log-*.log', ttl = '3d' }
bucket.talks = { entries = 'talk-*.log', ttl = '3d', class = 'history' }";

fn setup() -> (Home, Folder) {
    let home = Home::new();
    home.write_config(STORE);
    let store = home.folder("app").logs("log-old", 1_500, 10).logs("log-new", 1_200, 1);
    (home, store.logs("talk-", 1_300, 10))
}

/// Each entry by its path.
fn entries(report: &Json) -> BTreeMap<String, Value> {
    let own = report.items().iter().filter(|item| item["store"] == "app");
    let own: Vec<_> = own.map(|item| (item["path"].to_string(), item.clone())).collect();
    let by_path = BTreeMap::from_iter(own.clone());
    assert_eq!(by_path.len(), own.len());
    by_path
}

#[test]
fn the_json_and_the_totals_are_those_of_a_report_without_sums() {
    let (home, store) = setup();
    store.hard_link("elsewhere", store.join("log-old01400.log"));
    home.run_on(&["pin"], store.join("log-old01300.log")).exits(0);
    let (summed, whole) = (home.scan(&[]), home.scan(&["--all"]));
    assert_eq!(entries(&summed).len(), 4_000);
    assert_eq!(entries(&summed), entries(&whole));
    assert_eq!((&summed["totals"], &summed["stores"]), (&whole["totals"], &whole["stores"]));

    let ran = home.run(&["-v"]).exits(0);
    let traced = ran.stderr.lines().filter(|line| line.contains("goes kind=entry"));
    assert_eq!(traced.count(), 1_499);
    let screen = ran.stdout;
    assert!(
        screen.contains("1499 expired") && screen.contains("1300 old conversations"),
        "{screen}"
    );
}

#[test]
fn an_entry_that_is_held_since_the_plan_was_saved_is_skipped_for_that_reason() {
    let (home, store) = setup();
    let plan = home.folder("").write("plan.json", home.scan(&[]).to_string()).join("plan.json");
    let pinned = store.join("log-old01400.log");
    home.run_on(&["pin"], &pinned).exits(0);
    let receipt = home.apply(&["--plan", plan.to_str().unwrap()]);
    assert_eq!(entries(&receipt).len(), 4_000);
    receipt.assert_outcome(&pinned, "skipped", "pinned");
}

#[test]
fn the_log_has_each_entry_that_went_and_stays_small() {
    for options in [&[][..], &["--all"]] {
        let (home, store) = setup();
        store.logs("log-more", 3_000, 20);
        let _reader = home.folder("").occupy("exec 3< app/log-more02999.log");
        let receipt = home.apply(options);
        receipt.assert_reason(store.join("log-more02999.log"), "in-use");
        assert_eq!(store.read_dir().unwrap().count(), 2_501);

        let mut went = entries(&receipt);
        went.retain(|_, item| item["outcome"] == "removed");
        assert_eq!(went.len(), 4_499);
        assert_eq!(entries(&home.run(&["log", "1", "--json"]).exits(0).json()), went);
        let total = receipt.items().iter().filter(|item| item["outcome"] == "removed").count();
        assert!(home.run(&["log"]).exits(0).stdout.contains(&format!("{total} removed")));
        assert!(home.run(&["log", "1"]).exits(0).stdout.contains("more like it"));
        assert!(home.run(&["log", "1", "--all"]).exits(0).stdout.contains("log-old01499.log"));
        let why = home.run_on(&["why"], store.join("log-old01499.log"));
        assert!((why.stdout + &why.stderr).contains("no backup"));
        let ledger = home.state_folder().join("ledger.sqlite").metadata().unwrap().len();
        assert!(ledger < 1_200_000, "{ledger}");
    }
}

#[test]
fn a_goal_picks_among_the_summed_entries_as_among_any() {
    let (home, store) = setup();
    store.logs("log-older", 1_000, 20).hard_link("elsewhere", store.join("log-older00500.log"));
    for goal in ["100KB", "7MB", "1GB"] {
        let [summed, whole] =
            [&[][..], &["--all"]].map(|all| home.scan(&[&["--free", goal], all].concat()));
        assert_eq!(entries(&summed), entries(&whole), "{goal}");
        assert_eq!(summed["totals"], whole["totals"]);
        assert_eq!(summed["shortfall"], whole["shortfall"]);
    }
    let receipt = home.run(&["apply", "--yes", "--json", "--free", "7MB"]).exits(0).json();
    assert!((7_000_000..7_100_000).contains(&receipt.total("reclaimable_bytes")));
    assert!(!store.has("log-older00999.log") && !store.has("log-old00000.log"));
    assert!(store.has("log-old01499.log"));
    for item in entries(&receipt).values() {
        let is_there = std::path::Path::new(item["path"].as_str().unwrap()).exists();
        assert_eq!(is_there, item["outcome"] != "removed", "{item}");
    }
}

#[test]
fn a_boot_lists_the_newest_of_all_that_is_left() {
    let (home, store) = setup();
    store.logs("talk-new", 1_100, 2);
    let boot = |options: &[&str]| {
        let boot = [&["store", "boot", "app", "--json"], options].concat();
        let boot = home.run(&boot).exits(0).json();
        let survivors = boot["survivors"].as_array().unwrap().iter();
        let name = |it: &Value| it["path"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
        (survivors.map(name).collect::<Vec<_>>(), entries(&boot))
    };
    let (left, listed) = boot(&["--timeout", "1ms"]);
    assert_eq!((left.len(), listed.len()), (5_100, 5_100));
    assert_eq!(listed.values().filter(|item| item["outcome"] == "skipped").count(), 2_800);

    let names = |prefix, count| (0..count).rev().map(move |it| format!("{prefix}{it:05}.log"));
    let expected: Vec<_> = names("log-new", 1_200).chain(names("talk-new", 1_100)).collect();
    assert_eq!(boot(&["--dry-run", "--newest", "3"]).0, expected[..3]);
    assert_eq!(boot(&[]).0, expected);
    assert_eq!(store.read_dir().unwrap().count(), expected.len());
}

#[test]
fn the_entries_of_a_wide_folder_are_held_where_another_rule_names_them_too() {
    let home = Home::new();
    let logs = home.folder("app/logs").logs("", 1_000, 10).age(10);
    let going = |other: &str| {
        home.write_config(&format!(
            "[store.app]\nroot = '~/app'\nbucket.logs = {{ entries = 'logs/*.log', ttl = '3d' }}\n\
             [store.other]\nroot = '~/app'\nbucket.all = {{ entries = '{other}', ttl = '90d' }}"
        ));
        home.scan(&[]).going_under(&logs).len()
    };
    let others = ["nothing", "logs/0000?.log", "logs/0*", "logs/"];
    assert_eq!(others.map(going), [1_000, 990, 0, 0]);
}

#[test]
fn of_entries_with_one_date_the_last_names_are_the_newest_in_a_folder_of_any_width() {
    for (count, limit) in [20, 1_000].into_iter().flat_map(|count| {
        ["cap = '1B', keep_newest = 2", "ttl = '1d', protect_newest = 2"].map(|it| (count, it))
    }) {
        let home = Home::new();
        home.write_config(&format!(
            "[store.app]\nroot = '~/app'\nbucket.logs = {{ entries = '*.log', {limit} }}"
        ));
        let (store, name) = (home.folder("app"), |number: u32| format!("{number:04}.log"));
        for number in (0..count).rev() {
            store.write(name(number), "x");
        }
        store.age(10);
        home.apply(&[]);
        assert_eq!(store.shell("echo *"), format!("{} {}", name(count - 2), name(count - 1)));
    }
}
