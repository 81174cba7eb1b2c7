//! The store engine: units, limits, owners, history and `store boot`.

use std::time::{Duration, SystemTime};

use gleaner_testkit::{DAY, Folder, Mounted};
use serde_json::json;

use crate::support::{Home, PROGRAM, Ran};

const KILOBYTES_64: usize = 64 << 10;

fn store(home: &Home, own: &str, bucket: &str) -> Folder {
    home.write_config(&format!(
        "[store.app]\nroot = \"~/app\"\n{own}\n[store.app.bucket.records]\n{bucket}"
    ));
    home.folder("app")
}

/// Writes `0.json`, `1.json` and so on, the first the oldest and the last two days old.
fn records(root: &Folder, count: u32) {
    for number in 0..count {
        let name = format!("{number}.json");
        root.fill(&name, KILOBYTES_64).date(&name, SystemTime::now() - DAY * (count + 1 - number));
    }
}

fn names(folder: &Folder) -> String {
    folder.shell("echo $(LC_ALL=C ls -A)")
}

#[test]
fn an_entry_and_its_companions_are_one_unit_and_nothing_spreads_by_name() {
    let home = Home::new();
    let root = store(
        &home,
        "",
        "entries = '*.json'\ncompanions = ['{stem}.fb.json', '{stem}', '/undo/{stem}']\nskip = ['tmp-*']\nprotect = ['manual-*']\nttl = '30d'",
    );
    for file in [
        "a.json",
        "a.fb.json",
        "a/big",
        "undo/a/x",
        "ab.json",
        "b.json",
        "b.fb.json",
        "spill.fb.json",
        "tmp-1.json",
        ".tmp.json",
        "manual-1.json",
        "memory/notes.json",
    ] {
        root.fill(file, KILOBYTES_64);
    }
    root.symlink("link.json", home.repository.join("package.json")).age(40);
    root.date("b.fb.json", SystemTime::now() - DAY).date("ab.json", SystemTime::now() - DAY);
    let receipt = home.apply(&[]);
    assert_eq!(
        names(&root),
        ".tmp.json ab.json b.fb.json b.json link.json manual-1.json memory tmp-1.json undo"
    );
    assert!(!root.has("undo/a"));
    let unit = receipt.item(root.join("a.json"));
    assert_eq!(unit["bytes"].as_u64().unwrap() / KILOBYTES_64 as u64, 4);
    assert_eq!([&unit["reason"], &unit["store"], &unit["bucket"]], ["expired", "app", "records"]);
    receipt.assert_reason(root.join("manual-1.json"), "protected");
}

#[test]
fn held_entries_count_toward_a_limit_which_is_reported_if_it_cannot_be_met() {
    let home = Home::new();
    let root = store(&home, "budget = '200 KiB'", "entries = '*.json'");
    records(&root, 6);
    home.run_on(&["pin"], root.join("0.json")).exits(0);
    let _reader = home.folder("").occupy("exec 3< app/1.json");
    root.date("2.json", SystemTime::now() - Duration::from_mins(5)).fill("6.json", KILOBYTES_64);
    let receipt = home.apply(&["--older-than", "0", "--only", "output,entry"]);
    assert_eq!(names(&root), "0.json 1.json 2.json 6.json");
    for (file, reason) in [
        ("0.json", "pinned"),
        ("1.json", "in-use"),
        ("2.json", "recent"),
        ("5.json", "over-budget"),
    ] {
        receipt.assert_reason(root.join(file), reason);
    }
    assert!(
        home.run(&[])
            .stdout
            .contains("over its budget: 131.1 kB recent, 65.5 kB in-use, 65.5 kB pinned")
    );
}

#[test]
fn a_cap_goes_oldest_first_and_no_limit_takes_the_newest() {
    let home = Home::new();
    let root = store(&home, "budget = '1 MiB'", "entries = '*.json'\ncap = '20%'");
    records(&root, 5);
    home.apply(&[]).assert_reason(root.join("1.json"), "over-cap");
    assert_eq!(names(&root), "2.json 3.json 4.json");
    store(&home, "budget = '1 kB'", "entries = '*.json'");
    home.apply(&[]).assert_reason(root.join("4.json"), "newest");
    assert_eq!(names(&root), "4.json");
}

#[test]
fn zero_is_off_empty_is_an_error_and_a_missing_root_is_an_empty_store() {
    let home = Home::new();
    let root =
        store(&home, "budget = 0", "entries = '*.json'\nttl = 0\ncap = '0%'\nkeep_newest = 0");
    records(&root, 2);
    home.apply(&[]).assert_reason(root.join("0.json"), "within-limits");
    for (text, cause) in [
        ("[store.app]\nroot = ''", "line 2: the path is empty"),
        ("[store.app]\nroot = '~/app'\nbudget = '120%'", "line 3"),
        ("[store.app]\nroot = '~/app'\nbudget = 10", "no unit"),
        ("[store.app]\nroot = '~/app'\nbucket.a.entries = '../*'", "not a path inside"),
        (
            "[store.app]\nroot = '~/app'\nbucket.a = { entries = '*', companions = '{stem}*' }",
            "no wildcard",
        ),
    ] {
        home.write_config(text);
        home.run(&["apply", "--yes"]).complains(2, cause);
    }
    home.write_config(
        "[store.app]\nroot = ['$APP', '~/absent']\nbucket.a = { entries = '*', ttl = '1s' }",
    );
    let boot =
        Ran::of(home.gleaner().env("APP", "").current_dir(&root).args(["store", "boot", "app"]))
            .exits(0);
    assert_eq!((&*boot.stdout, &*names(&root)), ("", "0.json 1.json"));
    home.run(&["store", "boot", "nothing"]).complains(2, "no store nothing");
}

#[test]
fn a_folder_is_kept_for_what_is_in_it() {
    let home = Home::new();
    let root = store(
        &home,
        "",
        "entries = '*/'\nttl = '1d'\n[store.app.bucket.inner]\nentries = 'nest/*'",
    );
    for file in ["old/x", "edited/deep/x", "unreadable/secret/x", "clone/.git/HEAD", "nest/x"] {
        root.write(file, "");
    }
    root.age(5).date("edited/deep/x", SystemTime::now()).chmod("unreadable/secret", 0);
    home.drop_privileges();
    let receipt = home.apply(&[]);
    for (folder, reason) in [
        ("old", "expired"),
        ("edited", "recent"),
        ("unreadable", "unknown"),
        ("clone", "nested-repo"),
        ("nest", "protected"),
    ] {
        receipt.assert_reason(root.join(folder), reason);
        assert_eq!(root.has(folder), reason != "expired");
    }
}

#[test]
fn after_a_failure_the_next_oldest_goes_unless_a_plan_was_agreed() {
    for has_plan in [false, true] {
        let home = Home::new();
        let root = store(
            &home,
            "",
            "entries = ['*.json']\ncompanions = ['/sealed/{name}']\ncap = '200 KiB'",
        );
        root.write("sealed/0.json", "").age(9).chmod("sealed", 0o555);
        records(&root, 4);
        home.folder("..").write("plan.json", home.scan(&[]).to_string());
        home.drop_privileges();
        let options = if has_plan { &["--plan", "plan.json"][..] } else { &[] };
        let receipt = home
            .run(&[&["apply", "--yes", "--json", "--only", "entry"], options].concat())
            .exits(1)
            .json();
        receipt.assert_outcome(root.join("0.json"), "failed", "Permission denied");
        assert_eq!(
            names(&root),
            if has_plan {
                "0.json 1.json 2.json 3.json sealed"
            } else {
                "0.json 2.json 3.json sealed"
            }
        );
        assert_eq!(
            receipt.total("reclaimable_bytes"),
            if has_plan { 0 } else { KILOBYTES_64 as u64 }
        );
    }
}

#[test]
fn a_unit_that_a_crash_split_is_put_together_again() {
    let home = Home::new();
    let root = store(&home, "", "entries = '*.json'\ncompanions = '{stem}.log'\nttl = '1d'");
    let identity = |file: &str| {
        root.write(file, file).age(5);
        home.scan(&[]).item(root.join("a.json"))["identity"].as_str().unwrap().to_owned()
    };
    let companion = identity("a.json");
    root.rename("a.json", "a.log");
    let entry = identity("a.json");
    // As a run leaves things that is killed between the two renames.
    let state = home.folder(".local/state/gleaner");
    let split = |origin: &str| {
        root.rename("a.json", state.join(format!(".gleaner-grave-{entry}")));
        let members = json!([[root.join(origin), entry], [root.join("a.log"), companion]]);
        state.write("burying.json", json!({"yards": [*state], "units": [members]}).to_string());
    };
    split("a.json");
    home.apply(&["--only", "output"]);
    assert_eq!(names(&root), "a.json a.log");

    // What has no place to go back to is kept, and blocks no later run.
    split("gone/a.json");
    home.run(&["apply", "--yes", "--only", "output"]).complains(1, "it is kept as");
    home.apply(&["--only", "output"]);
    assert_eq!(state.read(format!(".gleaner-kept-{entry}")), "a.json");
}

pub fn cache(root: &Folder, name: &str, marker: &str, project: &std::path::Path) {
    let key = if marker == "meta.json" { "root" } else { "project_root" };
    root.folder(name).write("graph", name).write(marker, json!({key: project}).to_string());
}

#[test]
fn of_sixty_caches_the_nine_orphans_go_and_the_unmarked_are_reported() {
    let home = Home::new();
    let root = home.folder(".cache/cortex/code-graphs");
    cache(&root, "app", "cortex-root.json", &home.home().join("code/app"));
    cache(&root, "app-viz", "meta.json", &home.folder("code/app-viz"));
    cache(&root, "worktree", "meta.json", &home.ordinary);
    cache(&root, "away", "meta.json", "/Volumes/Backup/project".as_ref());
    cache(
        &root,
        "linked",
        "meta.json",
        &home.folder("").symlink("disk", "/absent/disk").join("disk/project"),
    );
    (0..7).for_each(|number| {
        cache(
            &root,
            &format!("gone-{number}"),
            "meta.json",
            &home.home().join(format!("code/{number}")),
        );
    });
    (0..5).for_each(|number| {
        cache(&root, &format!("live-{number}"), "cortex-root.json", &home.repository);
    });
    for number in 0..43 {
        root.write(
            format!("gone-{number}-unmarked/meta.json"),
            ["", "{}", r#"{"root": "code/app"}"#][number % 3],
        );
    }
    let receipt = home.collect(&[]);
    let tally = |reason: &str| {
        receipt
            .items()
            .iter()
            .filter(|item| item["store"] == "cortex" && item["reason"] == reason)
            .count()
    };
    assert_eq!(["orphaned", "unowned", "unmounted", "within-limits"].map(tally), [9, 43, 2, 6]);
    assert!(root.has("app-viz") && !root.has("app") && !root.has("worktree"));
    assert_eq!(root.read_dir().unwrap().count(), 51);
}

#[test]
#[ignore = "needs root"]
fn a_project_on_a_volume_that_was_seen_and_is_away_is_not_gone() {
    let home = Home::new();
    let (root, disk) = (home.folder(".cache/cortex/code-graphs"), home.folder("disks/work"));
    let mounted = Mounted::tmpfs(&disk, "1m");
    cache(&root, "project", "meta.json", &disk.folder("project"));
    root.age(5);
    home.scan(&[]).assert_reason(root.join("project"), "within-limits");
    drop(mounted);
    home.apply(&[]).assert_reason(root.join("project"), "unmounted");
    let _mounted = Mounted::tmpfs(&disk, "1m");
    home.apply(&[]).assert_reason(root.join("project"), "orphaned");
}

#[test]
fn history_goes_only_when_asked_for_is_compressed_and_comes_back() {
    let home = Home::new();
    let root = store(
        &home,
        "",
        "entries = '*.json'\ncompanions = '{stem}'\nclass = 'history'\nttl = '30d'",
    );
    root.write("old.json", "hello ".repeat(100_000))
        .write("old/result.txt", "output")
        .age(40)
        .write("new.json", "{}")
        .age(40);
    root.date("new.json", SystemTime::now() - DAY);
    let before = root.snapshot().timeless();
    let kept = home.apply(&[]);
    kept.assert_reason(root.join("old.json"), "history");
    assert_eq!(kept.item(root.join("new.json"))["holds"], json!(["within-limits", "history"]));
    assert!(home.run(&[]).stdout.contains("gleaner apply --history"));
    assert_eq!(home.scan(&["--history"]).total("reclaimable_bytes"), 0);

    let receipt = home.apply(&["--history"]);
    let item = receipt.item(root.join("old.json"));
    assert_eq!(names(&root), "new.json");
    assert_eq!(
        item["bytes"].as_u64().unwrap() + item["attic_bytes"].as_u64().unwrap(),
        kept.item(root.join("old.json"))["bytes"]
    );
    assert!(receipt["attic"]["bytes"].as_u64().unwrap() < 100_000);
    home.undo();
    before.assert_same(&root.snapshot().timeless());
    store(&home, "history = true", "entries = '*.json'\nclass = 'history'\nttl = '30d'");
    home.scan(&[]).assert_reason(root.join("old.json"), "expired");
}

fn expired_and_fresh_records(home: &Home) -> Folder {
    let root = home.folder(".local/share/billion-context/sessions");
    (0..300).for_each(|number| drop(root.write(format!("openai/host_{number:024x}.json"), "{}")));
    root.write(format!("openai/host_{:024x}.fb.json", 0), "{}").write("openai/.tmp-1", "").age(100);
    for number in 1..=5 {
        let name = format!("f{number:023x}.json");
        root.write(&name, "{}").date(&name, SystemTime::now() - DAY * number);
    }
    root
}

#[test]
fn one_boot_leaves_the_fresh_records_and_a_second_changes_nothing() {
    let home = Home::new();
    let root = expired_and_fresh_records(&home);
    let boot = home.run(&["store", "boot", "billion-context", "--json"]).exits(0).json();
    let survivors: Vec<_> = boot["survivors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|survivor| survivor["path"].clone())
        .collect();
    assert_eq!(
        survivors,
        [1, 2, 3, 4, 5].map(|number| json!(root.join(format!("f{number:023x}.json"))))
    );
    assert_eq!(names(&root.folder("openai")), ".tmp-1");
    assert!(home.ordinary.has("target"));

    let before = home.folder("").snapshot();
    let again = home.run(&["store", "boot", "billion-context", "--newest", "1"]).exits(0);
    assert_eq!((again.stdout.trim(), &*again.stderr), (survivors[0].as_str().unwrap(), ""));
    before.assert_same(&home.folder("").snapshot());
    assert_eq!(home.undo().items().len(), 300);
    assert!(root.has(format!("openai/host_{:024x}.fb.json", 0)));
}

#[test]
#[ignore = "needs strace"]
fn a_boot_opens_no_record() {
    let home = Home::new();
    expired_and_fresh_records(&home);
    let trace = home.folder("..").shell(&format!("strace -f -e open,openat,openat2 -o trace {PROGRAM} store boot billion-context >/dev/null; cat trace"));
    let opened: Vec<_> = trace.lines().filter(|line| line.contains(&"0".repeat(20))).collect();
    assert!(trace.contains("openai") && opened.is_empty(), "{opened:#?}");
}

#[test]
fn no_rule_takes_what_another_bucket_or_store_or_a_pattern_inside_keeps() {
    let home = Home::new();
    let root = store(
        &home,
        "",
        "entries = ['**/*.log', 'runs/*/']\nttl = '1d'\nprotect = ['manual-*']\nskip = ['.tmp-*']
        [store.chats]\nroot = '~/app/chats'\nbucket.all = { entries = '*', class = 'history' }",
    );
    let staying = ["chats/a.log", "chats/b/inner.log", "runs/a/manual-1", "runs/b/.tmp-1"];
    for file in staying.iter().chain(&["old.log"]) {
        root.write(file, "");
    }
    root.age(5);
    home.run(&["store", "boot", "app"]).exits(0);
    assert_eq!((staying.map(|file| root.has(file)), root.has("old.log")), ([true; 4], false));
}

#[test]
fn a_companion_is_never_parted_from_an_entry_that_cannot_be_reached() {
    let home = Home::new();
    let root = store(
        &home,
        "",
        "entries = '*.json'\ncompanions = ['{stem}.fb.json', '/undo/{stem}']\nttl = '1d'",
    );
    root.symlink("a.json", "elsewhere").write("a.fb.json", "").write("lone.fb.json", "").age(5);
    home.apply(&[]);
    assert_eq!(names(&root), "a.fb.json a.json");
    root.write("b.json", "").symlink("undo", home.folder("moved").write("b", "")).age(5);
    home.apply(&[]).assert_reason(root.join("b.json"), "unknown");
}

#[test]
fn undo_fills_a_companions_folder_that_was_made_again_and_names_what_is_in_the_way() {
    let home = Home::new();
    let root = store(
        &home,
        "history = true",
        "entries = '*.json'\ncompanions = '{stem}'\nclass = 'history'\nttl = '1d'",
    );
    root.write("a.json", "").write("a/kept", "old").write("a/clash", "old").age(5);
    home.apply(&[]);
    root.write("a/clash", "new");
    home.undo().assert_outcome(root.join("a.json"), "restored", "a/clash");
    assert_eq!([root.read("a/kept"), root.read("a/clash")], ["old", "new"]);
}

#[test]
fn a_damaged_marker_is_no_marker_and_unowned_caches_evict_nothing() {
    let home = Home::new();
    let root = home.folder(".cache/cortex/code-graphs");
    home.write_config("store.cortex.bucket.graphs = { cap = '1MiB', keep_newest = 0 }");
    cache(&root, "live", "meta.json", &home.repository);
    cache(&root, "damaged", "meta.json", &home.home().join("gone"));
    cache(&root, "nas", "meta.json", &home.folder("mnt/nas").join("project"));
    root.write("damaged/cortex-root.json", "{\"proj").fill("damaged/graph", 2 << 20).age(5);
    let receipt = home.apply(&[]);
    for (name, reason) in [("live", "within-limits"), ("damaged", "unowned"), ("nas", "unmounted")]
    {
        receipt.assert_reason(root.join(name), reason);
    }
}

#[test]
fn an_entry_that_a_session_works_in_is_held_by_its_lease() {
    let home = Home::new();
    let root = store(&home, "", "entries = '*/'\nttl = '1d'");
    root.write("leased/work/x", "").write("old/x", "").age(5);
    home.start(&root.folder("leased/work"), &[]);
    home.apply(&[]).assert_reason(root.join("leased"), "running");
    assert_eq!(names(&root), "leased");
}
