//! agent-code: `src/main/storage/debugRetention.ts`.

use gleaner_testkit::Folder;
use serde_json::{Value, json};

use super::{hours_ago, minutes_ago, run_with};
use crate::store_profiles::uuid;
use crate::support::Home;

const HOURS: &str = "AGENT_CODE_DEBUG_TTL_HOURS";
const GIBIBYTES: &str = "AGENT_CODE_DEBUG_MAX_GB";
/// A budget of 10 MiB, in which each percent of a share is about 100 KiB.
const SMALL: (&str, &str) = (GIBIBYTES, "0.009765625");
const APPLY: [&str; 2] = ["apply", "--yes"];

fn root(home: &Home) -> Folder {
    home.folder(".config/agent-code")
}

/// A folder of so many KiB that was last written so many hours ago.
fn entry(home: &Home, path: &str, kibibytes: usize, hours: u64) -> Folder {
    let file = if path.starts_with("proxy") { "proxy-events.jsonl" } else { "data" };
    root(home).folder(path).fill(file, kibibytes << 10).date_all(hours_ago(hours))
}

fn legacy(home: &Home, name: &str, kibibytes: usize, hours: u64) -> Folder {
    entry(home, &format!("debug-bundles/2026-01-02T03-04-05-678-{name}"), kibibytes, hours)
}

fn saved(bundle: &Folder, reason: impl Into<Value>) -> String {
    format!(
        r#"{{"schemaVersion":1,"event":"saved","bundlePath":{},"reason":{}}}"#,
        json!(**bundle),
        reason.into()
    )
}

fn write_ledger(home: &Home, lines: &[&str]) {
    root(home).write("debug-bundles/saved-debug-bundles.jsonl", lines.join("\n"));
}

#[test]
fn the_whole_lines_of_a_damaged_ledger_still_count() {
    let home = Home::new();
    let [before, after, unlabelled, automatic, unlisted] =
        ["before", "after", "unlabelled", "automatic", "unlisted"]
            .map(|name| legacy(&home, name, 1, 72));
    write_ledger(
        &home,
        &[
            &saved(&before, "manual"),
            "null",
            "42",
            r#"{"event":"saved","reason":"manual"}"#,
            r#"{"event":"saved","bundlePath":42}"#,
            r#"{"schemaVersion":1,"event":"sav"#,
            &saved(&unlabelled, 7),
            &saved(&automatic, "autosave-crash"),
            &format!("{}\r", saved(&after, Value::Null)),
        ],
    );
    home.apply(&[]);
    assert_eq!(
        [before, after, unlabelled, automatic, unlisted].map(|it| it.exists()),
        [true, true, true, false, false]
    );
}

#[test]
fn a_bundle_stays_if_a_torn_line_may_have_saved_it_by_hand() {
    let home = Home::new();
    let [cut, glued, in_name, automatic, in_name_too, other] =
        ["cut", "glued", "half-one", "automatic", "half-two", "other"]
            .map(|name| legacy(&home, name, 1, 72));
    let up_to = |line: String, end: &str| line[..line.rfind(end).unwrap() + end.len()].to_owned();
    write_ledger(
        &home,
        &[
            &up_to(saved(&cut, "manual"), "\"reas"),
            &format!(
                "{}{}",
                up_to(saved(&automatic, "autosave-crash"), "autosave-cr"),
                saved(&glued, "manual")
            ),
            &saved(&in_name_too, "autosave-crash"),
            &up_to(saved(&in_name, "manual"), "-half"),
        ],
    );
    let receipt = home.apply(&[]);
    for kept in [cut, glued, in_name] {
        receipt.assert_reason(&kept, "protected");
        assert!(receipt.item(&kept)["detail"].as_str().unwrap().contains("damaged line"));
    }
    assert_eq!([automatic, in_name_too, other].map(|it| it.exists()), [false; 3]);
}

#[test]
fn a_ledger_that_cannot_be_read_keeps_every_legacy_bundle_until_it_can() {
    let home = Home::new();
    let bundle = legacy(&home, "a", 1, 72);
    let ledger = "debug-bundles/saved-debug-bundles.jsonl";
    root(&home).symlink(ledger, "away");
    home.apply(&[]).assert_reason(&bundle, "unknown");
    root(&home).remove(ledger);
    home.apply(&[]).assert_reason(&bundle, "expired");
}

#[test]
fn manual_legacy_bundles_count_toward_the_budget_but_not_toward_the_cap() {
    let home = Home::new();
    let (manual, automatic) = (legacy(&home, "manual", 2_000, 6), legacy(&home, "auto", 100, 5));
    write_ledger(&home, &[&saved(&manual, "manual")]);
    run_with(&home, &[SMALL], &APPLY).assert_reason(&automatic, "within-limits");
    legacy(&home, "manual", 11_000, 6);
    run_with(&home, &[SMALL], &APPLY).assert_reason(&automatic, "over-budget");
    assert!(manual.exists() && !automatic.exists());
}

#[test]
fn a_cap_takes_the_oldest_of_its_own_bucket_and_spares_what_is_being_written() {
    let home = Home::new();
    let [oldest, older] =
        [5, 3].map(|hours| entry(&home, &format!("proxy/shop/s/{hours}"), 100, hours));
    let active = entry(&home, "proxy/shop/s/now", 3_000, 0).date_all(minutes_ago(1));
    let other = entry(&home, "performance/runs/2026-01-02T03-04-05-main-1", 500, 9);
    let receipt = run_with(&home, &[SMALL], &APPLY);
    assert_eq!([oldest, older, active, other].map(|it| it.exists()), [false, false, true, true]);
    assert!(receipt["stores"][0]["unmet"].to_string().contains("the cap of proxy"));
}

#[test]
fn no_bucket_has_a_floor_under_its_cap_or_the_budget() {
    let home = Home::new();
    let manual = entry(&home, "debug-bundles/manual/mine", 9_500, 72);
    let alone_over_its_cap = entry(&home, &format!("debug-bundles/autosave/{}", uuid(1)), 2_500, 1);
    let oldest = entry(&home, "proxy/shop/s/1", 500, 4);
    let older = entry(&home, "performance/runs/2026-01-02T03-04-05-main-1", 500, 3);
    let newest = entry(&home, "session-recordings/2026-01-02T03-04-05-678Z-a", 500, 2);
    let receipt = run_with(&home, &[SMALL], &APPLY);
    receipt.assert_reason(&alone_over_its_cap, "over-cap");
    assert_eq!([manual, oldest, older, newest].map(|it| it.exists()), [true, false, false, true]);
}

#[test]
fn a_recording_is_dated_and_removed_as_one_folder() {
    let home = Home::new();
    let [stale, appended] = ["a", "b"].map(|name| {
        let folder =
            entry(&home, &format!("session-recordings/2026-01-02T03-04-05-678Z-{name}"), 1, 72);
        folder.write("meta.json", "{}").date_all(hours_ago(72))
    });
    appended.date("data", hours_ago(1));
    home.apply(&[]);
    assert!(!stale.exists() && appended.has("meta.json"));
}

#[test]
fn its_variables_replace_the_limits_in_either_direction_and_a_slip_lowers_nothing() {
    let home = Home::new();
    let [young, old] =
        [5, 72].map(|hours| entry(&home, &format!("proxy/shop/s/{hours}"), 1, hours));
    for (value, goes) in [
        ("2", [true, true]),
        (" 1.5 ", [true, true]),
        ("100", [false, false]),
        ("0", [false, true]),
        ("", [false, true]),
        ("-1", [false, false]),
        ("2h", [false, false]),
    ] {
        let plan = run_with(&home, &[(HOURS, value)], &["scan"]);
        assert_eq!(
            [&young, &old].map(|it| plan.item(it)["verdict"] == "reclaim"),
            goes,
            "{value:?}"
        );
    }
    let budget = |value| {
        run_with(&home, &[(GIBIBYTES, value)], &["scan"])["stores"][0]["budget_bytes"].as_u64()
    };
    assert_eq!([budget("1"), budget("40")], [Some(1 << 30), Some(40 << 30)]);
    assert_eq!(budget("0"), budget(""));

    for config in ["setting.ttl.lowers = false", "bucket.proxy.ttl = 'off'"] {
        home.write_config(&format!("store.agent-code.{config}"));
        run_with(&home, &[(HOURS, "2")], &["scan"]).assert_reason(&young, "within-limits");
    }
}
