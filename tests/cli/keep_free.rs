//! Passes on a disk that is below `keep_free`, and setup's offer of that setting.

use std::time::{Duration, SystemTime};

use gleaner_testkit::{Folder, Mounted};

use crate::support::Home;
#[cfg(target_os = "linux")]
use crate::support::{PROGRAM, Ran};

const MB: usize = 1_000_000;

/// No disk has this much.
const UNREACHABLE: &str = "keep_free = '100%'\n";

fn idle_for(hours: u64, tree: Folder) -> Folder {
    let then = SystemTime::now() - Duration::from_hours(hours);
    tree.folder(tree.git(["rev-parse", "--absolute-git-dir"])).date_all(then);
    tree.date_all(then);
    tree
}

fn log_file(home: &Home) -> String {
    home.state_folder().read("gleaner.log")
}

#[test]
fn passes_shorten_their_waits_to_the_floors_and_say_so() {
    let home = Home::new();
    let [fresh, today, earlier] =
        [0, 2, 30].map(|hours| idle_for(hours, home.tree(&format!("idle-{hours}"))));
    for off in ["", "keep_free = 'off'", "keep_free = 0", "keep_free = '1kB'"] {
        home.write_config(off);
        home.run(&["watch", "--once"]).exits(0);
        assert!(today.has("target") && earlier.has("target") && !home.ordinary.has("target"));
    }
    assert!(!log_file(&home).contains("keep_free"));
    home.write_config(UNREACHABLE);
    home.apply(&[]).assert_reason(today.join("target"), "recent");

    let receipt = home.run(&["watch", "--once", "--json"]).exits(0).json();
    receipt.assert_outcome(today.join("target"), "removed", "keep_free cut its wait to 1 hour");
    receipt.assert_outcome(&earlier, "removed", "keep_free cut its wait to 1 day");
    assert!(fresh.has("target") && today.has("package.json") && !earlier.exists());
    let run = receipt["run"].as_str().unwrap();
    assert!(home.run(&["log"]).stdout.contains("below keep_free"));
    assert!(home.run(&["log", run]).stdout.contains("The pass shortened its waits"));
    assert!(log_file(&home).contains("The pass shortened its waits"));
    home.run(&["undo", run, "--yes"]).exits(0);
    assert!(earlier.has("package.json"));
}

#[test]
fn what_snapshots_still_have_counts_as_free_for_a_day() {
    let home = Home::new();
    let today = idle_for(2, home.tree("today"));
    home.apply(&[]);
    home.write_config(UNREACHABLE);
    let ledger = rusqlite::Connection::open(home.state_folder().join("ledger.sqlite")).unwrap();
    // The receipt as APFS would have it, with a snapshot that is larger than the disk.
    let in_a_snapshot = "UPDATE runs SET receipt =
        json_set(receipt, '$.totals.snapshot_bytes', 1 << 60, '$.items[0].snapshot_bytes', 1 << 60)";
    for (change, stays) in
        [(in_a_snapshot, true), ("UPDATE runs SET created = created - 25 * 3600000", false)]
    {
        ledger.execute(change, []).unwrap();
        home.run(&["watch", "--once"]).exits(0);
        assert_eq!(today.has("target"), stays);
    }
}

#[test]
fn no_other_hold_is_lifted() {
    let home = Home::new();
    let [pinned, used, unsaved, free] = ["1", "2", "3", "4"].map(|name| home.tree(name));
    unsaved.write("notes.txt", "mine");
    let [pinned, used, unsaved, free] = [pinned, used, unsaved, free].map(|it| idle_for(30, it));
    let checkout = idle_for(900, home.repository.with_outputs());
    home.run_on(&["pin"], &pinned).exits(0);
    let _user = used.occupy("");
    let log = home.folder(".codex/log").write("codex-tui.log", "").age(5);
    home.write_config(UNREACHABLE);
    home.run(&["watch", "--once"]).exits(0);
    assert!([&pinned, &used, &checkout].iter().all(|tree| tree.has("target")));
    assert!(unsaved.has("notes.txt") && !unsaved.has("target") && log.has("codex-tui.log"));
    assert!(!free.exists());
}

#[test]
fn a_rule_that_is_off_and_a_tools_own_setting_stand() {
    for (config, codex, keeps_outputs) in [
        ("outputs.after = 'off'", "", true),
        ("trees.after = 0", "", false),
        ("", "desktop.worktree-auto-cleanup-enabled = false", false),
    ] {
        let home = Home::new();
        let tree = idle_for(30, home.tree("1"));
        home.write_config(&format!("{UNREACHABLE}{config}"));
        home.folder(".codex").write("config.toml", codex);
        home.run(&["watch", "--once"]).exits(0);
        assert!(tree.has("package.json") && tree.has("target") == keeps_outputs, "{config}{codex}");
    }
}

#[test]
fn a_back_off_lasts_an_hour_unless_the_setting_changes() {
    let home = Home::new();
    idle_for(0, home.tree("1"));
    let tries = || {
        home.run(&["watch", "--once"]).exits(0);
        log_file(&home).matches("shortened its waits").count()
    };
    home.write_config(UNREACHABLE);
    assert_eq!([tries(), tries()], [1, 1]);
    assert!(log_file(&home).contains("nothing more may go there"));
    home.write_config("keep_free = '1000 PB'");
    assert_eq!([tries(), tries()], [2, 2]);
    home.state_folder().age(1);
    assert_eq!(tries(), 3);
}

#[test]
#[ignore = "needs root"]
fn on_a_small_disk_the_cheapest_go_until_there_is_room_and_other_disks_lose_nothing() {
    let home = Home::new();
    let place = home.folder(".codex/worktrees/small");
    let _disk = Mounted::image("ext4", 64, &home.root().join("image"), &place);
    let available = || {
        let stat = rustix::fs::statvfs(&*place).unwrap();
        stat.f_bavail * stat.f_frsize
    };
    let [two_days, half_a_day, two_hours] = [48, 12, 2].map(|hours| {
        let tree = home.repository.finished_worktree(format!(".codex/worktrees/small/{hours}"));
        idle_for(hours, tree.fill("target/debug/app", 8 * MB))
    });
    let elsewhere = idle_for(60, home.tree("1").fill("target/debug/app", 8 * MB));
    let pass = |more: u64| {
        place.shell("sync --file-system .");
        let wanted = available() + more;
        home.write_config(&format!("keep_free = '{wanted} B'"));
        home.run(&["watch", "--once"]).exits(0);
        assert!(available() >= wanted);
        home.run(&["watch", "--once"]).exits(0);
    };

    pass(12 * MB as u64);
    assert!(!two_days.has("target") && !half_a_day.has("target") && two_hours.has("target"));
    // Every output goes before any tree does.
    pass(4 * MB as u64);
    assert!(!two_hours.has("target") && two_days.has("package.json") && elsewhere.has("target"));
    assert_eq!(log_file(&home).matches("shortened its waits").count(), 2);
}

#[test]
fn setup_offers_it_and_sets_it_only_when_asked() {
    let home = Home::new();
    let config = home.folder(".config/gleaner");
    let setup = |options: &[&str]| home.run(&[&["setup", "--no-watch"], options].concat());
    assert!(setup(&["--yes"]).exits(0).stdout.contains("--keep-free 10%"));
    assert!(setup(&["--dry-run", "--keep-free", "20GB"]).stdout.contains("keep_free = \"20GB\""));
    setup(&["--yes", "--keep-free", "20"]).complains(2, "has no unit");
    setup(&["--yes", "--keep-free", "120%"]).complains(2, "from 0% to 100%");
    assert!(!config.has("config.toml"));

    for (before, after) in [
        ("", "keep_free = \"5%\"\n"),
        (
            "# Mine\nkeep = [] # none\n\n[outputs] # builds\nafter = '7d'\n",
            "# Mine\nkeep = [] # none\nkeep_free = \"5%\"\n\n[outputs] # builds\nafter = '7d'\n",
        ),
        ("# Why\nkeep_free  = '1GB' # enough\n", "# Why\nkeep_free  = \"5%\" # enough\n"),
        (
            "\u{feff}#:schema s.json\r\n# Builds\r\n[outputs]\r\n",
            "\u{feff}#:schema s.json\r\nkeep_free = \"5%\"\r\n# Builds\r\n[outputs]\r\n",
        ),
    ] {
        config.write("config.toml", before);
        setup(&["--yes", "--keep-free", "5%"]).exits(0);
        assert_eq!(config.read("config.toml"), after);
        assert!(!setup(&["--yes"]).exits(0).stdout.contains("--keep-free"));
    }
    setup(&["--yes", "--remove"]).exits(0);
    assert!(config.read("config.toml").contains("keep_free"));
}

#[test]
#[cfg(target_os = "linux")]
fn at_a_terminal_setup_asks() {
    for (answers, is_set) in [(r"y\ny\nn\n", true), (r"y\nn\nn\n", false), (r"y\n\n\n", false)] {
        let home = Home::new();
        let script =
            format!("printf '{answers}' | script -qec '{PROGRAM} setup --no-watch' /dev/null");
        let ran = Ran::of(home.command("sh").args(["-c", &script])).exits(0);
        assert!(ran.stdout.contains("Set keep_free = \"10%\" in the config?"), "{}", ran.stdout);
        assert!(home.folder(".codex").has("hooks.json"));
        assert_eq!(home.run(&["config"]).exits(0).stdout.contains("keep_free = \"10%\""), is_set);
    }
}
