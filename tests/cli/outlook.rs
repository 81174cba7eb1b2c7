//! What the first screen says of the things that stay: when they go, what would free them, and its
//! totals.

use std::time::{Duration, SystemTime};

use gleaner_testkit::DAY;
use jiff::Timestamp;
use serde_json::Value;

use crate::store_profiles::uuid;
use crate::support::{Home, Json};

/// In whole days from the report's own moment, to the nearest.
fn days_until_due(plan: &Json, item: &Value) -> Option<i64> {
    let moment = |value: &Value| value.as_str().map(|text| text.parse::<Timestamp>().unwrap());
    let wait = moment(&item["due"])?.duration_since(moment(&plan["created"]).unwrap());
    Some((wait.as_hours() + 12) / 24)
}

fn log(number: u32) -> String {
    format!(".claude/debug/{}.txt", uuid(number))
}

fn talk(number: u32) -> String {
    format!(".claude/projects/shop/{}.jsonl", uuid(number))
}

fn put(home: &Home, path: &str, bytes: usize, idle: Duration) {
    home.folder("").fill(path, bytes);
    let file = std::fs::File::open(home.home().join(path)).unwrap();
    file.set_modified(SystemTime::now() - idle).unwrap();
}

/// The headings, which are the lines that begin with a size.
fn totals(screen: &str) -> Vec<&str> {
    screen.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_digit())).collect()
}

#[test]
fn only_what_merely_waits_is_due() {
    let home = Home::new();
    let (young, pinned) = (home.tree("young").age(1), home.tree("pinned").age(1));
    home.run_on(&["pin"], &pinned).exits(0);
    let ahead = home.tree("ahead").date_all(SystemTime::now() + DAY);
    put(&home, &log(1), 10, 4 * DAY);
    put(&home, &log(2), 10, Duration::from_secs(1));
    put(&home, &talk(3), 10, 4 * DAY);

    let plan = home.scan(&[]);
    for (path, days) in [
        (young.join("target"), Some(2)),
        (young.to_path_buf(), Some(13)),
        (home.home().join(log(1)), Some(10)),
        (home.home().join(log(2)), Some(14)),
        (home.home().join(talk(3)), None),
        (pinned.join("target"), None),
        (ahead.join("target"), None),
        (home.ordinary.join("target"), None),
    ] {
        assert_eq!(days_until_due(&plan, plan.item(&path)), days, "{}", path.display());
    }
    let why = home.run_on(&["why"], &young).stdout;
    assert!(why.contains("can go in 2 days, if it stays idle\n"), "{why}");
    assert!(
        why.contains("in 13 days, if it stays idle and then holds no work of its own"),
        "{why}"
    );

    // The promise holds: that much later, they go.
    young.age(3);
    put(&home, &log(1), 10, 14 * DAY + Duration::from_secs(1));
    home.apply(&[]);
    assert!(!young.has("target") && !home.folder("").has(log(1)) && pinned.has("target"));
}

#[test]
fn the_longest_wait_counts_whoever_sets_it() {
    let home = Home::new();
    home.folder(".claude").write("settings.json", r#"{"cleanupPeriodDays": 40}"#);
    let claude = home.repository.finished_worktree("code/shop/.claude/worktrees/a").age(5);
    let young = home.tree("young").age(1);
    put(&home, &log(1), 10, 20 * DAY);
    home.folder(".config/gleaner").write("config.toml", "trees.after = '2d'\noutputs.after = '4d'");

    let plan = home.scan(&[]);
    let days = |path: &std::path::Path| days_until_due(&plan, plan.item(path));
    assert_eq!(days(&claude), Some(35));
    assert_eq!(days(&home.home().join(log(1))), Some(20));
    assert_eq!(days(&young), Some(3));

    home.folder(".claude").write("settings.json", r#"{"cleanupPeriodDays": "soon"}"#);
    let plan = home.apply(&[]);
    assert!(plan.item(&claude)["due"].is_null());
    assert!(plan.item(home.home().join(log(1)))["due"].is_null());
}

#[test]
fn the_totals_are_the_same_with_all_and_add_up_to_the_items() {
    let home = Home::new();
    let young = home.tree("young").fill("target/debug/big", 2_000_000);
    for number in 0..12 {
        put(&home, &log(number), 300_000, number * DAY + DAY / 2);
    }
    put(&home, &talk(20), 500_000, 200 * DAY);
    put(&home, &talk(21), 700_000, 20 * DAY);
    put(&home, ".codex/logs_2.sqlite", 900_000, 20 * DAY);
    put(&home, ".codex/sessions/2026/01/01/rollout-a.jsonl", 1_100_000, 20 * DAY);
    // Whether these bytes count could depend on whether the entry is among the items.
    std::fs::hard_link(home.home().join(log(5)), young.join("target/debug/log")).unwrap();

    for narrowing in [&[][..], &["~/.claude/debug"]] {
        let brief = home.run(narrowing).exits(0).stdout;
        let all = home.run(&[narrowing, &["--all"]].concat()).exits(0).stdout;
        assert_eq!(totals(&brief), totals(&all));
        assert!(!brief.contains(&uuid(7)) && all.contains(&uuid(7)), "{brief}\n{all}");

        let size = |line: &&str| {
            let words: Vec<_> = line.split(' ').take(2).collect();
            gleaner_core::internal::units::parse_size(&words.join(" ")).unwrap()
        };
        let items = home.scan(narrowing);
        let items = items.items().iter().map(|item| item["bytes"].as_u64().unwrap());
        crate::support::assert_within(totals(&brief).iter().map(size).sum(), items.sum(), 3);
    }
    let screen = home.run(&[]).stdout;
    let headings = totals(&screen);
    let order = ["can be freed", "is only waiting", "needs a decision", "not gleaner's to judge"];
    assert_eq!(headings.len(), order.len(), "{screen}");
    assert!(headings.iter().zip(order).all(|(line, words)| line.contains(words)), "{screen}");
    assert_eq!(screen.matches(" more in ").count(), 3, "{screen}");
}

#[test]
fn a_flags_command_works_when_pasted_and_frees_what_it_counts() {
    let home = Home::new();
    put(&home, &talk(1), 2_000_000, 200 * DAY);
    put(&home, &talk(2), 500_000, 20 * DAY);
    put(&home, &talk(3), 500_000, 200 * DAY);
    home.run_on(&["pin"], home.home().join(talk(3))).exits(0);
    home.folder("it's here").write("my.toml", "");

    let options = ["--config", "home/it's here/my.toml", "--offline", "~/.claude", "~/it's here"];
    let screen = home.run(&options).exits(0).stdout;
    let mut rows =
        screen.lines().map(str::trim).skip_while(|line| !line.contains("1 old conversation"));
    let (row, command) = (rows.next().expect(&screen), rows.next().unwrap());
    assert!(row.starts_with("up to 2.0 MB") && command.contains("--offline"), "{screen}");

    home.paste(&format!("{command} --yes")).exits(0);
    let has = |number| home.folder("").has(talk(number));
    assert!(!has(1) && has(2) && has(3) && home.ordinary.has("target"));
}

#[test]
fn an_unknown_leak_heads_its_part_and_why_names_only_the_item_that_has_a_file() {
    let home = Home::new();
    home.folder(".claude").fill("spool/blob", 9_000_000).fill("odd", 300_000);
    for number in 0..8 {
        put(&home, &format!(".codex/sessions/2026/01/01/rollout-{number}.jsonl"), 400_000, DAY);
    }
    home.repository.worktree("code/hotfix", Some("hotfix")).fill("orders.sql", 2_000_000).age(40);

    let screen = home.run(&[]).exits(0).stdout;
    let (_, rest) = screen.split_once("is not gleaner's to judge:\n").expect(&screen);
    let rows: Vec<_> = rest.lines().collect();
    assert!(rows[0].contains("9.0 MB  unclaimed  ~/.claude/spool"), "{screen}");
    assert!(rows[1].contains("protected") && rows[1].contains("and 7 others"), "{screen}");
    assert!(rest.contains("hand-made  ~/code/hotfix"), "{screen}");

    let why = home.run(&["why", "~/.claude/spool/blob"]).exits(0).stdout;
    assert!(why.starts_with("~/.claude/spool") && why.contains("9.0 MB"), "{why}");
    assert_eq!(why.matches("kept (unclaimed)").count(), 1, "{why}");

    let receipt = home.run(&["apply", "--yes"]).exits(0).stdout;
    assert!(receipt.contains("MB is not gleaner's to judge"), "{receipt}");
    assert!(!home.ordinary.has("target"));
}
