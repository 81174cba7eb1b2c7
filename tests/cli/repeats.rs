//! `store boot` setting repeated members to null.

use std::os::unix::fs::MetadataExt;

use gleaner_testkit::Folder;

use crate::support::{Home, Ran};

const VIEW: &str = r#"{"text": "the same long text", "count": 4}"#;

fn record(one: &str) -> String {
    format!(
        r#"{{"version": 3, "savedAt": 1.50, "payload": {{"blockContents": {{"b1": {{"one": {one}, "full": {VIEW}}},
           "b2": {{"one": {{"text": "short"}}, "full": {VIEW}}}}}}}}}"#
    )
}

fn store(home: &Home) -> Folder {
    // Any name is a record here, so that each can say what it stands for.
    home.write_config(
        "[store.billion-context]\ndrop_repeats = true\nbucket.records.entries = '*/*.json'",
    );
    // This makes the ledger, whose own rename would otherwise be among those that are counted below.
    home.run(&["session", "start"]).exits(0);
    home.folder(".local/share/billion-context/sessions/anthropic")
}

fn boot(home: &Home) -> Ran {
    home.run(&["store", "boot", "billion-context", "--json"]).exits(0)
}

#[test]
fn on_opt_in_repeats_become_null_and_all_else_stays() {
    let home = Home::new();
    let records = store(&home);
    for name in ["a.json", "a.fb.json", "open.json", "pinned.json", "linked.json"] {
        records.write(name, record(VIEW)).chmod(name, 0o640);
    }
    rustix::fs::setxattr(records.join("a.json"), "user.tag", b"x", rustix::fs::XattrFlags::empty())
        .unwrap();
    records.write("secret.json", "BILIENC1\u{0}").write("cut.json", &record(VIEW)[..150]);
    home.folder("").hard_link("backup.json", records.join("linked.json"));
    records.age(3);
    home.run_on(&["pin"], records.join("pinned.json")).exits(0);
    let reader = home.folder("").occupy(&format!("exec 3< {}/open.json", records.display()));
    let before = records.snapshot();
    let stamp = || {
        assert_eq!(
            rustix::fs::getxattr(records.join("a.json"), "user.tag", &mut [0; 1][..]),
            Ok(1)
        );
        records
            .join("a.json")
            .metadata()
            .map(|file| (file.modified().unwrap(), file.mode()))
            .unwrap()
    };
    let original = stamp();

    home.write_config("store.billion-context.bucket.records.entries = '*/*.json'");
    boot(&home);
    store(&home);
    home.apply(&[]);
    before.assert_same(&records.snapshot());

    let first = boot(&home);
    assert!(first.stderr.contains("Rewrote 2 records"), "{}", first.stderr);
    assert_eq!(first.json()["rewritten"]["saved_bytes"], 2 * (VIEW.len() - 4));
    assert_eq!(
        [records.read("a.json"), records.read("a.fb.json")],
        [record("null"), record("null")]
    );
    assert_eq!(stamp(), original);
    let changed = ["a.json", "a.fb.json"];
    before.without(&changed).assert_same(&records.snapshot().without(&changed));
    assert_eq!(records.shell("ls -A .."), "anthropic");
    assert_eq!(boot(&home).stderr, "");

    drop(reader);
    records.write("a.json", record(VIEW));
    assert_eq!(boot(&home).json()["rewritten"]["records"], 2);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn each_record_is_examined_once() {
    let home = Home::new();
    store(&home)
        .write("repeats.json", record(VIEW))
        .write("plain.json", record("1"))
        .write("secret.json", "BILIENC1")
        .age(3);
    let opened = || {
        let arguments = [
            "-fe",
            "open,openat",
            "-o",
            "trace",
            crate::support::PROGRAM,
            "store",
            "boot",
            "billion-context",
        ];
        gleaner_testkit::succeed(home.command("strace").args(arguments));
        home.folder("..")
            .read("trace")
            .lines()
            .filter(|line| line.contains("anthropic/") && line.contains(".json"))
            .count()
    };
    assert_eq!([opened(), opened()], [3, 0]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn what_the_host_writes_at_the_last_moment_is_kept() {
    let home = Home::new();
    let records = store(&home).write("a.json", record(VIEW)).age(3);
    // Three `renameat2` are the self-check's, two name the folder of drafts, and the sixth is the exchange.
    let mut command = home.command("strace");
    command.args([
        "-e",
        "renameat2",
        "-e",
        "inject=renameat2:delay_enter=2s:when=6",
        "-o",
        "trace",
        crate::support::PROGRAM,
    ]);
    let mut boot = gleaner_testkit::Background::spawn(
        command.args(["store", "boot", "billion-context"]).stdout(std::process::Stdio::null()),
    );
    let trace = home.root().join("trace");
    crate::support::eventually("the exchange", || {
        std::fs::read_to_string(&trace).is_ok_and(|text| text.contains("EXCHANGE"))
    });
    records.write(".tmp-1", "newer").rename(".tmp-1", "a.json");
    assert!(boot.child().wait().unwrap().success());
    assert_eq!(records.read("a.json"), "newer");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn what_the_host_writes_over_the_draft_stays_in_place_while_the_old_version_is_being_read() {
    let home = Home::new();
    let records = store(&home).write("a.json", record(VIEW)).age(3);
    let mut command = home.command("strace");
    let slow = "inject=renameat2:delay_enter=1s:delay_exit=2s:when=6";
    command.args(["-e", "renameat2", "-e", slow, "-o", "trace", crate::support::PROGRAM]);
    let mut boot = gleaner_testkit::Background::spawn(
        command.args(["store", "boot", "billion-context"]).stdout(std::process::Stdio::null()),
    );
    let trace = || std::fs::read_to_string(home.root().join("trace")).unwrap_or_default();
    crate::support::eventually("the exchange begins", || trace().contains("EXCHANGE"));
    let _reader = std::fs::File::open(records.join("a.json")).unwrap();
    crate::support::eventually("the draft is in place", || {
        records.read("a.json") == record("null")
    });
    records.write(".tmp-1", "newer").rename(".tmp-1", "a.json");
    assert!(boot.child().wait().unwrap().success());
    assert_eq!(records.read("a.json"), "newer");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn what_the_host_wrote_outlasts_a_kill_after_the_exchange_and_every_later_run() {
    let home = Home::new();
    let records = store(&home).write("a.json", record(VIEW)).age(3);
    // The exchange waits for the host's write, and gleaner is killed before it can take that back.
    records.shell(&format!(
        "strace -e renameat2 -e inject=renameat2:delay_enter=2s:delay_exit=2s:when=6 -o ~/trace \
             sh -c 'echo $$ > ~/pid; exec {} store boot billion-context' >/dev/null 2>&1 &
         until grep -qs EXCHANGE ~/trace; do kill -0 $!; sleep 0.01; done
         printf newer > .tmp-1; mv .tmp-1 a.json
         while grep -q newer a.json; do kill -0 $!; sleep 0.01; done
         kill -KILL $(cat ~/pid); wait",
        crate::support::PROGRAM
    ));
    assert_eq!(records.read("a.json"), record("null"));

    home.write_config(
        "[store.billion-context]
         drop_repeats = true
         bucket.records.entries = '*/*.json'
         bucket.hidden = { entries = '.*', ttl = '1ms' }
         grace = 'off'",
    );
    home.apply(&[]);
    let later = boot(&home).complains(0, "a.json was written while it was rewritten");
    let root = records.folder("..");
    let other_version = root.join(root.shell("grep -rlx newer . | cut -c3-"));
    assert!(later.stderr.contains(other_version.to_str().unwrap()) && other_version.is_file());

    root.remove(other_version);
    assert_eq!((boot(&home).stderr, root.shell("ls -A")), (String::new(), "anthropic".into()));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn a_failing_rename_or_a_kill_at_any_step_loses_no_record_and_leaves_no_draft() {
    for fault in ["error=EIO", "signal=KILL"] {
        for step in 1..=8 {
            let home = Home::new();
            let records = store(&home).write("a.json", record(VIEW)).write("b.json", record(VIEW));
            records.age(3);
            let inject = format!("inject=renameat2:{fault}:when={step}+");
            let mut faulty = home.command("strace");
            faulty.args(["-e", "renameat2", "-e", &inject, "-o", "trace", crate::support::PROGRAM]);
            Ran::of(faulty.args(["store", "boot", "billion-context"]));
            // Until the folder has stopped being a grave, nothing may be exchanged into it.
            let rewritten = ["a.json", "b.json"].map(|name| records.read(name) == record("null"));
            assert_eq!(rewritten, [step > 6, step > 7], "{inject}");

            boot(&home);
            assert_eq!(records.shell("cat a.json b.json"), record("null").repeat(2), "{inject}");
            assert_eq!(records.shell("ls -A .."), "anthropic", "{inject}");
        }
    }
}
