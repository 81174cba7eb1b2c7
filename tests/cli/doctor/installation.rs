use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::Report;
use crate::fail_points::{APPLY, Scene};
use crate::support::{Home, PROGRAM, Ran};

/// Changes one byte in the middle of a file, and returns what it held.
fn damage(file: &Path) -> Vec<u8> {
    let whole = std::fs::read(file).unwrap();
    let mut bytes = whole.clone();
    bytes[whole.len() / 2] ^= 0xff;
    std::fs::write(file, bytes).unwrap();
    whole
}

#[test]
fn a_config_with_a_slip() {
    let home = Home::new();
    home.write_config("kep = []");
    let report = home.doctor();
    report.assert_fails("config", "line 1", "fix that file");
    report.assert_says("undo", "passed", "");
    report.assert_says("places", "skipped", "config");
}

#[test]
fn a_ledger_with_a_damaged_page_that_a_scan_never_reads() {
    let home = Home::new();
    home.apply(&[]);
    let file = home.state_folder().join("ledger.sqlite");
    let query = "SELECT (rootpage - 1) * (SELECT page_size FROM pragma_page_size) FROM sqlite_schema WHERE name = 'forge_memory'";
    let page: u32 =
        rusqlite::Connection::open(&file).unwrap().query_one(query, [], |row| row.get(0)).unwrap();
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[page as usize] = 0xff;
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(home.scan(&[])["warnings"], json!([]));
    home.doctor().assert_fails("ledger", "is damaged", "restore it from a backup");
}

#[test]
fn each_damaged_part_of_the_attic() {
    let home = Scene::new().home;
    home.run(&APPLY).exits(0);
    home.doctor().assert_well().assert_says("attic", "passed", "2 records");
    let attic = home.state_folder().folder("attic");
    for part in ["objects.pack", "packed/0/0", "record.json"] {
        let file = attic.join(attic.shell(&format!("ls -d */{part} | head -n 1")));
        let whole = damage(&file);
        home.doctor().assert_fails("attic", part, "cannot be undone in full");
        std::fs::write(file, whole).unwrap();
    }
    attic.shell("mv */trees/0/admin ~/../admin");
    home.doctor().assert_fails("attic", "admin", "cannot be undone in full");
    attic.shell("mv ~/../admin */trees/0/");
    home.run(&["undo", "--yes"]).exits(0);
    home.doctor().assert_well();
}

#[test]
fn a_damaged_entry_on_the_shelf() {
    let home = Home::new();
    home.tree("own").write("notes.txt", "only here").age(100);
    home.apply(&["--shelve", "--older-than", "0"]);
    home.doctor().assert_well().assert_says("shelf", "passed", "1 entry");
    let shelf = home.folder(".local/share/gleaner/shelf");
    damage(&shelf.join(shelf.shell("ls */files.tar.gz")));
    home.doctor().assert_fails("shelf", "files.tar.gz is not as it was written", "NOTE.txt");
}

#[test]
fn each_sort_of_place_that_cannot_be_read() {
    let home = Home::new();
    home.write_config("[store.app]\nroot = '~/.app'\nbucket.logs = { entries = '*', ttl = '1d' }");
    let top = home.folder("").write(".app/log", "").write("database/data", "");
    home.drop_privileges();
    top.chmod("database", 0);
    home.doctor().assert_well().assert_says("places", "note", "database: Permission denied");
    for place in [".codex/worktrees", ".app"] {
        top.chmod(place, 0);
        home.doctor().assert_fails("places", place, "make that folder readable");
        top.chmod(place, 0o755);
    }
}

/// Gleaner, with a stand-in for the service manager whose job runs while `../job` has a line.
fn managed(home: &Home, program: &Path) -> Command {
    let manager = "case $* in
        *start* | bootstrap*) echo > ~/../job ;;
        *stop* | bootout*) : > ~/../job ;;
        *is-active* | print*) test -s ~/../job && echo 'state = running' ;;
    esac";
    let bin = home.folder("../bin").script("systemctl", manager).script("launchctl", manager);
    bin.shell("ln -sf \"$(command -v git)\" git");
    let mut command = home.command(program);
    command.env("PATH", &*bin);
    command
}

#[test]
fn hooks_and_a_watcher_that_have_gone_until_setup_is_run_as_it_says() {
    let home = Home::new();
    let (top, program) = (home.folder(""), Path::new(PROGRAM));
    top.write(".claude/settings.json", "{}");
    let doctor = || Report::of(&mut managed(&home, program), &[]);
    let set_up =
        |program: &Path| Ran::of(managed(&home, program).args(["setup", "--yes"])).exits(0);
    doctor().assert_well().assert_says("hook", "note", "Claude Code has no hook");
    set_up(program);
    doctor().assert_well().assert_says("hook", "note", "Claude Code's are in place, but no run");

    home.put_off_passes();
    let input = json!({"session_id": "a", "cwd": *home.repository, "transcript_path": "/a.jsonl"});
    crate::hooks::hook(&home, "start", input);
    let report = doctor();
    report.assert_well().assert_says("hook", "passed", "Claude Code's are in place, and last ran");
    report.assert_says("hook", "note", "Codex's are in place, but no run");
    report.assert_says("watcher", "passed", "running");

    for (breakage, check, detail) in [
        ("echo {} > .claude/settings.json", "hook", "no hook for SessionStart"),
        (": > ../job", "watcher", "not running"),
        ("rm -f .config/systemd/user/*.service Library/LaunchAgents/*", "watcher", "is gone"),
    ] {
        top.shell(breakage);
        doctor().assert_fails(check, detail, "run gleaner setup");
        set_up(program);
        doctor().assert_well();
    }

    top.shell(&format!("cp {PROGRAM} ../gleaner"));
    set_up(&home.root().join("gleaner"));
    top.remove("../gleaner");
    let report = doctor();
    for check in ["hook", "watcher"] {
        report.assert_fails(check, "which is not there", "run gleaner setup");
    }
    top.write(".claude/settings.json", "{");
    doctor().assert_fails("hook", "cannot parse it", "fix that file");
}

#[test]
fn a_pass_that_failed_until_one_succeeds() {
    let home = Home::new();
    home.write_config("kep = []");
    home.run(&["watch", "--once"]).exits(2);
    home.write_config("");
    home.doctor().assert_fails("passes", "line 1", "gleaner watch --once");
    home.run(&["watch", "--once"]).exits(0);
    home.doctor().assert_well().assert_says("passes", "passed", "the last one was");
}
