//! billion-context: `src/session-gc.ts`.

use gleaner_testkit::Folder;
use serde_json::json;

use super::hours_ago;
use crate::support::{Home, Json};

const ID: &str = "0123456789abcdef01234567";

/// Writes files that are so many days old. `@` stands for the session's hash.
fn sessions(home: &Home, files: &[(&str, u64)]) -> Folder {
    let root = home.folder(".local/share/billion-context/sessions");
    for (name, days) in files {
        let name = name.replace('@', ID);
        root.write(&name, &name).date(&name, hours_ago(days * 24));
    }
    root
}

fn boot(home: &Home) -> Json {
    home.run(&["store", "boot", "billion-context", "--json"]).exits(0).json()
}

fn left(root: &Folder) -> String {
    root.shell("find . -type f | cut -c3- | LC_ALL=C sort").replace(ID, "@").replace('\n', " ")
}

#[test]
fn a_live_record_keeps_its_content_store_wherever_that_was_left() {
    let record = "openai/api.example.com_@.json";
    for older in [
        &["openai/api.example.com_@.content-store.json"][..],
        &["_unknown/@.content-store.json"],
        &["@.content-store.json"],
        &["_unknown/@.content-store.json", "_unknown/@.json"],
    ] {
        let home = Home::new();
        let orphan = "_unknown/ffffffffffffffffffffffff.content-store.json";
        let files: Vec<_> = older.iter().chain([&orphan]).map(|name| (*name, 200)).collect();
        sessions(&home, &files);
        let root = sessions(&home, &[(record, 1)]);
        let survivors = boot(&home)["survivors"].clone();
        assert_eq!(left(&root), format!("{} {record}", older.join(" ")));
        assert_eq!(survivors.as_array().unwrap().len(), 1);
        assert_eq!(survivors[0]["path"], json!(root.join(record.replace('@', ID))));
    }
}

#[test]
fn an_expired_record_goes_with_all_that_it_left_behind_and_comes_back_with_it() {
    let home = Home::new();
    let root = sessions(
        &home,
        &[
            ("openai/host_@.json", 100),
            ("openai/host_@.fb.json", 100),
            ("_unknown/@.json", 200),
            ("_unknown/@.content-store.json", 200),
            ("openai/.hidden.json", 200),
            ("openai/host_@.json.tmp-1-2", 200),
        ],
    );
    let before = left(&root);
    home.apply(&[]);
    assert_eq!(left(&root), before, "history waits for the user's word");
    boot(&home);
    assert_eq!(left(&root), "openai/.hidden.json openai/host_@.json.tmp-1-2");
    home.undo();
    assert_eq!(left(&root), before);
}

#[test]
fn a_fresh_content_store_or_spill_keeps_its_record() {
    for fresh in ["_unknown/@.content-store.json", "openai/host_@.fb.json"] {
        let home = Home::new();
        let other = "openai/host_ffffffffffffffffffffffff.json";
        let root = sessions(&home, &[(fresh, 1), ("openai/host_@.json", 200), (other, 200)]);
        boot(&home);
        assert_eq!(left(&root), format!("{fresh} openai/host_@.json"));
    }
}

#[test]
fn a_budget_takes_no_content_store_from_under_a_record_that_stays() {
    let home = Home::new();
    let other = "openai/host_ffffffffffffffffffffffff.json";
    let root = sessions(
        &home,
        &[("_unknown/@.content-store.json", 50), (other, 9), ("openai/host_@.json", 1)],
    );
    home.write_config("store.billion-context.budget = '1B'");
    boot(&home);
    assert_eq!(left(&root), "_unknown/@.content-store.json openai/host_@.json");
}
