//! A record of billion-context's that `drop_repeats` rewrote can be had back.

use gleaner_testkit::{AllOfSome, Folder};
use serde_json::{Value, json};

use crate::support::{Home, Json};

const OPT_IN: &str = "store.billion-context.drop_repeats = true";

fn name(number: u32) -> String {
    format!("openai/host_{number:024x}.json")
}

/// Its text is noise, which compresses only so far.
fn record(length: usize) -> String {
    let digit =
        |at: u64| at.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17).wrapping_mul(at | 1) >> 60;
    let digits =
        (0..length as u64).filter_map(|at| char::from_digit(digit(at).try_into().ok()?, 16));
    let text: String = digits.collect();
    let view = json!({"text": text, "count": 1});
    json!({"version": 3, "payload": {"blockContents": {"b1": {"one": view, "full": view}}}})
        .to_string()
}

fn records(home: &Home, count: u32, length: usize) -> Folder {
    home.write_config(OPT_IN);
    let root = home.folder(".local/share/billion-context/sessions");
    for number in 0..count {
        root.write(name(number), record(length)).chmod(name(number), 0o640);
    }
    root.age(3)
}

fn boot(home: &Home) -> Json {
    home.run(&["store", "boot", "billion-context", "--json"]).exits(0).json()
}

#[test]
fn undo_gives_every_record_back_as_it_was_together_with_what_the_boot_removed() {
    let home = Home::new();
    let root = records(&home, 70, 100);
    root.write(name(99), "{}").date(name(99), super::hours_ago(100 * 24));
    let stamps = || {
        let stamp = |number| {
            root.join(name(number)).metadata().map(|it| (it.modified().unwrap(), it.permissions()))
        };
        [0, 69].map(|number| stamp(number).unwrap())
    };
    let (before, dated) = (root.snapshot().timeless(), stamps());
    let booted = boot(&home);
    assert_eq!(booted["rewritten"]["records"], 70);
    let run = booted["run"].as_str().unwrap();
    assert!(home.run(&["log", run]).exits(0).stdout.contains(&format!("gleaner undo {run}")));

    let rewritten = root.snapshot();
    let preview = home.run(&["undo", run]).stdout;
    assert!(preview.contains("brings back 71 entries"), "{preview}");
    rewritten.assert_same(&root.snapshot());

    assert_eq!(home.undo().items().len(), 71);
    before.assert_same(&root.snapshot().timeless());
    assert_eq!(stamps(), dated);
    assert!(home.undo().items().iter().all_of_some(|item| item["outcome"] == "skipped"));
}

#[test]
fn undo_never_overwrites_what_the_tool_has_written_since_or_has_open() {
    let home = Home::new();
    let root = records(&home, 4, 100);
    boot(&home);
    // Neither a later run nor the loss of the ledger takes the way back.
    home.apply(&[]);
    home.state_folder().remove("ledger.sqlite");
    root.write(name(0), "later").remove(name(1));
    let reader = home.folder("").occupy(&format!("exec 3< {}", root.join(name(2)).display()));
    let undo = || home.run(&["undo", "1", "--yes", "--json"]);
    let first = undo().exits(1).json();
    first.assert_outcome(root.join(name(0)), "skipped", "written since");
    first.assert_outcome(root.join(name(1)), "skipped", "original-1.gz");
    first.assert_outcome(root.join(name(2)), "failed", "in use");
    first.assert_outcome(root.join(name(3)), "restored", "drop_repeats");
    drop(reader);
    undo().exits(0);
    assert_eq!(
        [0, 2, 3].map(|number| root.read(name(number))),
        ["later".into(), record(100), record(100)]
    );
    assert_eq!(home.state_folder().shell("gunzip -c attic/1-*/original-1.gz"), record(100));
}

#[test]
fn a_record_whose_original_does_not_fit_into_the_attic_waits() {
    let home = Home::new();
    let root = records(&home, 6, 100_000);
    home.write_config(&format!("{OPT_IN}\nattic.cap = '400KiB'"));
    let first = boot(&home);
    let rewritten = first["rewritten"]["records"].as_u64().unwrap();
    assert!((1..6).contains(&rewritten), "{rewritten}");
    assert!(first["warnings"].to_string().contains("attic.cap"));
    assert!((1..=400 << 10).contains(&first["attic"]["bytes"].as_u64().unwrap()));
    assert_eq!(root.read(name(5)), record(100_000));
    home.write_config(OPT_IN);
    assert_eq!(boot(&home)["rewritten"]["records"], 6 - rewritten);
    assert_eq!(boot(&home)["run"], Value::Null);
}

#[test]
fn with_no_way_back_nothing_is_rewritten() {
    let home = Home::new();
    let root = records(&home, 1, 100);
    let state = home.state_folder().write("attic", "in the way");
    assert!(boot(&home)["warnings"].to_string().contains("cannot rewrite"));
    assert_eq!(root.read(name(0)), record(100));
    state.remove("attic");
    assert_eq!(boot(&home)["rewritten"]["records"], 1);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn after_a_kill_at_any_flush_or_exchange_each_record_is_as_it_was_or_can_be_had_back() {
    let points =
        (1..=14).map(|step| ("fsync", step)).chain((1..=8).map(|step| ("renameat2", step)));
    let mut were_rewritten = 0;
    for (call, step) in points {
        let home = Home::new();
        let root = records(&home, 2, 100);
        let inject = format!("inject={call}:signal=KILL:when={step}");
        let mut faulty = home.command("strace");
        faulty.args(["-e", call, "-e", &inject, "-o", "trace", crate::support::PROGRAM]);
        crate::support::Ran::of(faulty.args(["store", "boot", "billion-context"]));
        were_rewritten += u32::from(root.read(name(0)) != record(100));
        home.write_config("");
        boot(&home);
        home.run(&["undo", "--yes"]);
        assert_eq!(
            [0, 1].map(|number| root.read(name(number))),
            [record(100), record(100)],
            "{inject}"
        );
    }
    assert!(were_rewritten > 0);
}
