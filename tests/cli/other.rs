//! What no rule claims, which is shown and never removed.

use std::path::Path;

use gleaner_testkit::{Folder, Sandbox};
use serde_json::Value;

use crate::store_profiles::uuid;
use crate::support::{Home, Json, Ran};

pub fn du(folders: &[&Folder]) -> u64 {
    let mut du = folders[0].command("du");
    let text = gleaner_testkit::succeed(du.args(["-s", "-c", "-k"]).args(folders));
    text.lines().last().unwrap().split('\t').next().unwrap().parse::<u64>().unwrap() * 1024
}

fn bytes_under(plan: &Json, folder: &Path) -> u64 {
    let is_in_it = |item: &&Value| Path::new(item["path"].as_str().unwrap()).starts_with(folder);
    plan.items().iter().filter(is_in_it).map(|item| item["bytes"].as_u64().unwrap()).sum()
}

fn cluttered() -> Home {
    let home = Home::new();
    let codex = home.folder(".codex").write("config.toml", "").fill("log/codex-tui.log", 300_000);
    for number in 0..12 {
        codex
            .fill(format!("leak/run-{number}/dump"), 1_100_000 + number)
            .write(format!("small/{number}"), "a");
    }
    for number in 0..1_000 {
        let snapshot = format!("shell_snapshots/{}.sh", uuid(number));
        codex.write(&snapshot, "a").write(format!("../.claude/debug/{}.txt", uuid(number)), "a");
    }
    codex.write("../.claude/debug/notes", "a");
    codex
        .hard_link("leak/twin", "leak/run-0/dump")
        .symlink("leak/outside", home.folder("data").fill("large", 9_000_000));
    let temp = home.temp().fill("download.iso", 4_000_000).write("socket-note", "a");
    Sandbox::repository(&home, "../tmp/clone")
        .with_outputs()
        .fill(".git/objects/pack/tmp_pack_Xk3Zq9", 700_000);
    temp.folder("noted").as_cargo_target().fill("findings.md", 50_000);
    let scratch = format!(
        "../tmp/claude-{}/-shop/{}/scratchpad",
        rustix::process::geteuid().as_raw(),
        uuid(1)
    );
    home.folder(&scratch).fill("results.csv", 60_000);
    home.repository.worktree(format!("{scratch}/tree"), None).with_outputs();
    home.age(5);
    home
}

#[test]
fn every_byte_is_in_exactly_one_item() {
    let home = cluttered();
    let plan = home.scan(&[]);
    for folder in [home.folder(".codex"), home.folder(".claude"), home.temp()] {
        assert_eq!(bytes_under(&plan, &folder), du(&[&folder]), "{:#}", plan["items"]);
        assert_eq!(bytes_under(&home.scan(&[folder.to_str().unwrap()]), &folder), du(&[&folder]));
    }
    let others = |plan: &Json| -> Vec<_> {
        plan.items().iter().filter(|item| item["kind"] == "other").cloned().collect()
    };
    assert_eq!(others(&home.scan(&["--only", "other"])), others(&plan));
    assert!(others(&home.scan(&["--only", "output"])).is_empty());
}

#[test]
fn a_leak_that_no_profile_knows_is_named_and_kept() {
    let home = cluttered();
    let (leak, before) = (home.home().join(".codex/leak"), home.folder(".codex/leak").snapshot());
    let receipt = home.apply(&["--older-than", "0", "--free", "1TB"]);
    before.assert_same(&home.folder(".codex/leak").snapshot());
    let largest = receipt.items().iter().max_by_key(|item| item["bytes"].as_u64()).unwrap();
    assert_eq!((&largest["kind"], largest["path"].as_str()), (&"other".into(), leak.to_str()));
    assert!(largest["detail"].as_str().unwrap().contains("12 with names like run-0"), "{largest}");
    receipt.assert_reason(home.temp().join("download.iso"), "unclaimed");
    assert!(receipt.find(home.home().join(".codex/small")).is_none());
}

#[test]
#[ignore = "needs strace"]
fn a_pass_does_not_size_what_it_could_never_take() {
    let home = cluttered();
    let base = home.folder(".cache/bazel/_bazel_me").folder("0".repeat(32));
    base.write("DO_NOT_BUILD_HERE", home.repository.to_str().unwrap())
        .write("execroot/never-1", "");
    home.folder(".codex")
        .write("leak/never-2", "")
        .write("sessions/2026/01/02/rollout-never-3", "");
    home.folder(".claude/projects/shop")
        .write(format!("{}.jsonl", uuid(1)), "")
        .write(format!("{}/never-4", uuid(1)), "");
    home.temp().write("never-5", "");
    let files_read = |arguments: &[&str]| {
        let log = home.root().join("trace");
        let mut traced = home.command("strace");
        Ran::of(
            traced
                .args(["-f", "-e", "trace=%file", "-o"])
                .arg(&log)
                .arg(crate::support::PROGRAM)
                .args(arguments),
        )
        .exits(0);
        let trace = std::fs::read_to_string(log).unwrap();
        (1..=5).filter(|number| trace.contains(&format!("never-{number}"))).count()
    };
    assert_eq!((files_read(&["scan"]), files_read(&["watch", "--once"])), (5, 0));
    assert!(!home.ordinary.has("target"));
}
