//! What hooks and passes leave in the log file, and the notice that the last pass failed.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use gleaner_testkit::{AllOfSome, Background, succeed};
use serde_json::json;

use crate::hooks::{claude, hook};
use crate::support::{Home, Ran, eventually};

fn log(home: &Home) -> String {
    std::fs::read_to_string(home.state_folder().join("gleaner.log")).unwrap_or_default()
}

/// Why the last pass failed. The JSON, the list of runs and the first screen must agree on that.
#[track_caller]
fn failure(home: &Home) -> Option<String> {
    let json = home.run(&["log", "--json"]).exits(0).json();
    let reason = json.get("last_pass_failure").map(|found| found["reason"].as_str().unwrap());
    for command in ["log", "scan"] {
        let screen = home.run(&[command]).exits(0).stdout;
        assert_eq!(screen.starts_with("The last unattended pass"), reason.is_some(), "{screen}");
        let why = reason.and_then(|reason| reason.rsplit(' ').next());
        assert!(screen.lines().next().unwrap().ends_with(why.unwrap_or("")), "{screen}");
    }
    reason.map(Into::into)
}

/// A pass that has the collector's lock, and cannot get further while the returned file is open.
fn stalled_pass(home: &Home) -> (Background, File) {
    let gate = File::create(home.state_folder().join("gate.lock")).unwrap();
    gate.lock().unwrap();
    let surveys = || log(home).matches("Measuring trees").count();
    let before = surveys();
    let mut command = home.gleaner();
    command.args(["watch", "--once", "-v"]).stdout(Stdio::null()).stderr(Stdio::null());
    let pass = Background::spawn(&mut command);
    eventually("the pass surveys", || surveys() > before);
    (pass, gate)
}

#[test]
fn a_good_pass_logs_its_summary_and_warnings_in_private() {
    let home = Home::new();
    home.state_folder().write("hooks/running/red\x1b[31m", "no lease");
    home.run(&["watch", "--once"]).exits(0);
    let text = log(&home);
    for expected in ["pass began", "warning: ", "Removed 2 items", "gleaner log 1", "pass ended"] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
    assert!(!text.contains("INFO") && !text.contains('\x1b'), "{text}");
    let file = home.state_folder().join("gleaner.log").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    assert_eq!(failure(&home), None);
}

#[test]
fn a_config_that_does_not_load_is_a_failure_until_a_good_pass() {
    let home = Home::new();
    home.write_config("no_such_key = 1");
    hook(&home, "start", claude("s1", &home.repository));
    eventually("the pass fails", || log(&home).contains("pass failed"));
    for command in ["log", "scan"] {
        home.run(&[command]).complains(2, "The last unattended pass");
    }
    home.write_config("");
    assert!(failure(&home).unwrap().contains("no_such_key"));

    home.write_config("another_slip = 1");
    home.run(&["watch"]).complains(2, "another_slip");
    home.write_config("");
    assert!(failure(&home).unwrap().contains("another_slip"));
    home.run(&["watch", "--once"]).exits(0);
    assert_eq!(failure(&home), None);
}

#[test]
fn an_item_that_cannot_be_removed_is_a_failure() {
    let home = Home::new();
    home.age(20);
    home.state_folder().write("attic", "in the way");
    home.run(&["watch", "--once"]).exits(1);
    let json = home.run(&["log", "--json"]).json();
    assert!(json["last_pass_failure"]["reason"].as_str().unwrap().contains("attic"), "{}", *json);
    assert!(log(&home).contains(&format!("error: {}: ", home.ordinary.display())));
}

#[test]
fn a_killed_pass_is_a_failure_but_a_running_one_is_not() {
    let home = Home::new();
    for round in 0..3 {
        let (pass, _gate) = stalled_pass(&home);
        // A pass that gives way says nothing about how the others went.
        home.run(&["watch", "--once"]).exits(0);
        assert_eq!(log(&home).matches("gave way").count(), round + 1);
        assert_eq!(failure(&home).is_some(), round > 0);
        drop(pass);
    }
    assert!(failure(&home).unwrap().contains("killed"));
    assert_eq!(home.state_folder().join("passes").read_dir().unwrap().count(), 2);
    home.run(&["watch", "--once"]).exits(0);
    assert_eq!(failure(&home), None);
}

#[test]
fn a_pass_that_is_asked_to_stop_has_not_failed() {
    let home = Home::new();
    let (mut pass, gate) = stalled_pass(&home);
    succeed(home.command("kill").arg(pass.pid().to_string()));
    gate.unlock().unwrap();
    pass.child().wait().unwrap();
    assert!(log(&home).contains("pass was stopped"), "{}", log(&home));
    assert_eq!(failure(&home), None);
}

#[test]
fn a_hook_logs_each_failure_on_one_short_line_and_nothing_else() {
    let home = Home::new();
    home.put_off_passes();
    for event in ["start", "end"] {
        hook(&home, event, claude("s1", &home.ordinary));
    }
    assert_eq!(log(&home), "");

    hook(&home, "end", "{");
    hook(&home, "start", json!({"workspace_roots": "x\n".repeat(5000)}));
    hook(&home, "start", json!({"cwd": "relative"}));
    home.state_folder().remove("hooks").symlink("hooks", "nowhere");
    hook(&home, "start", claude("s1", &home.ordinary));
    let (never_written, _open) = std::io::pipe().unwrap();
    Ran::of(home.gleaner().args(["hook", "start"]).stdin(never_written)).exits(0);
    let expected = [
        "hook end failed: the hook's input",
        "hook start failed: the hook's input",
        "no lease was written: the input names no",
        "no lease was written: cannot",
        "timed out",
    ];
    let text = log(&home);
    assert_eq!(text.lines().count(), expected.len(), "{text}");
    for (line, expected) in text.lines().zip(expected) {
        assert!(line.contains(expected) && line.len() < 2100, "{line}");
    }
}

#[test]
fn a_verbose_hook_keeps_stdout_empty_and_makes_its_pass_verbose() {
    let home = Home::new();
    let input = home.folder("..").write("input", claude("s1", &home.repository).to_string());
    let input = File::open(input.join("input")).unwrap();
    let ran = Ran::of(home.gleaner().args(["hook", "start", "-v"]).stdin(input));
    assert_eq!(ran.complains(0, "INFO leased").stdout, "");
    eventually("the pass ends", || log(&home).contains("pass ended"));
    assert!(log(&home).contains("INFO leased") && log(&home).contains("INFO Measuring trees"));
}

#[test]
fn writers_that_find_the_log_full_at_once_rotate_it_once_and_lose_no_line() {
    let home = Home::new();
    let state = home.state_folder().write("gleaner.log.1", "oldest\n");
    state.write("gleaner.log", "older\n".repeat(100_000));
    let start = |_| Background::spawn(home.gleaner().args(["hook", "end"]));
    for mut writer in (0..16).map(start).collect::<Vec<_>>() {
        assert!(writer.child().wait().unwrap().success());
    }
    let earlier = state.read("gleaner.log.1");
    assert!(earlier.starts_with("older\n") && !log(&home).contains("older"));
    let all = earlier + &log(&home);
    let new: Vec<_> = all.lines().filter(|line| *line != "older").collect();
    assert_eq!(new.len(), 16);
    assert!(new.iter().all_of_some(|line| line.matches("hook end failed").count() == 1), "{new:?}");
}

#[test]
fn a_log_that_cannot_be_written_or_rotated_neither_stops_a_pass_nor_grows() {
    for obstacle in [
        "mkfifo gleaner.log; touch passes",
        "mkdir gleaner.log",
        "mkdir gleaner.log.1; head -c 1000000 /dev/zero > gleaner.log",
    ] {
        let home = Home::new();
        home.state_folder().shell(obstacle);
        assert_eq!(home.run(&["watch", "--once"]).exits(0).stderr, "");
        assert!(!home.ordinary.has("target"));
        assert!(home.state_folder().join("gleaner.log").metadata().unwrap().len() <= 1_000_000);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn on_a_full_disk_a_hook_stays_silent_and_a_pass_still_collects() {
    let (_mounted, home) = crate::filesystems::home_on("ext4", 40);
    home.ordinary.fill("target/debug/big", 4 << 20).age(5);
    home.put_off_passes();
    crate::filesystems::fill_up(&home.folder("full"));
    assert_eq!(hook(&home, "start", claude("s1", &home.repository)).stdout, "");
    home.run(&["watch", "--once"]).exits(0);
    assert!(!home.ordinary.has("target"));
    assert_eq!(failure(&home), None);
}
