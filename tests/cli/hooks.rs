//! `gleaner hook`, and the passes that it launches.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use gleaner_testkit::{AllOfSome, Background, Folder};
use serde_json::{Value, json};

use crate::support::{Home, PROGRAM, Ran, eventually};

pub fn claude(id: &str, folder: &Folder) -> Value {
    json!({"session_id": id, "cwd": folder.to_str(), "hook_event_name": "SessionStart", "source": "startup"})
}

/// Runs a hook as agents do, through a shell. This process is then the agent.
pub fn hook(home: &Home, event: &str, input: impl std::fmt::Display) -> Ran {
    let mut command = home.command("sh");
    command.args(["-c", "\"$0\" hook $1; exit $?", PROGRAM, event]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.to_string().as_bytes());
    let ran = Ran::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(ran.stderr, "");
    ran
}

/// An agent that is no shell, whose hook has run in two, and which does not work in the tree.
fn agent(home: &Home, id: &str, tree: &Folder) -> Background {
    home.folder("..").write("input.json", claude(id, tree).to_string());
    let hook = format!("sh -c 'cat input.json | {PROGRAM} hook start; :'; echo ready");
    Background::start(home.command("awk").args([
        "-v",
        &format!("hook={hook}"),
        "BEGIN { system(hook); getline }",
    ]))
}

fn sessions(home: &Home) -> Vec<Value> {
    home.run(&["session", "list", "--json"]).exits(0).json()["sessions"].as_array().unwrap().clone()
}

#[test]
fn a_lease_holds_from_start_to_end_and_the_wait_counts_from_there() {
    let home = Home::new();
    let tree = home.tree("work");
    home.put_off_passes();
    assert_eq!(hook(&home, "start", claude("s1", &tree.folder("src"))).stdout, "");
    assert_eq!(sessions(&home)[0]["pid"], std::process::id());
    home.assert_tree_held(&tree, "running", &["--older-than", "0"]);

    hook(&home, "end", claude("another", &tree));
    assert_eq!(sessions(&home)[0]["state"], "running");
    assert_eq!(hook(&home, "end", claude("s1", &home.repository)).stdout, "");
    assert_eq!(sessions(&home)[0]["state"], "ended");
    home.assert_tree_held(&tree, "recent", &[]);
    home.apply(&["--older-than", "0"]);
    assert!(!tree.exists());
    home.apply(&[]);
    assert_eq!(sessions(&home).len(), 0);
}

#[test]
fn a_lease_is_the_agents_and_ends_when_that_dies() {
    let home = Home::new();
    let tree = home.tree("work");
    home.put_off_passes();
    let (first, second) = (agent(&home, "s1", &tree), agent(&home, "s1", &tree));
    let mut pids: Vec<_> =
        sessions(&home).iter().map(|session| session["pid"].as_u64().unwrap()).collect();
    pids.sort_unstable();
    assert_eq!(pids, [first.pid(), second.pid()].map(u64::from));
    drop(first);
    home.assert_tree_held(&tree, "running", &["--older-than", "0"]);
    drop(second);
    home.assert_tree_held(&tree, "recent", &[]);
    assert!(sessions(&home).iter().all_of_some(|session| session["state"] == "ended"));
}

#[test]
fn a_lease_makes_nothing_eligible_and_holds_nothing_below_it() {
    let home = Home::new();
    let own = home.repository.finished_worktree("code/mine");
    let plain = home.folder("notes").with_projects().with_outputs().age(40);
    home.put_off_passes();
    hook(&home, "start", claude("at-home", &home.folder("")));
    for folder in [&own, &plain] {
        hook(&home, "start", claude("s1", folder));
        home.run(&["session", "end", "s1"]).exits(0);
    }
    home.apply(&["--older-than", "0"]);
    assert!(own.has("src") && !own.has("target") && plain.has("target"));
}

#[test]
fn each_agent_is_told_in_its_own_format_while_outputs_are_missing() {
    let home = Home::new();
    let tree = home.repository.finished_worktree(".codex/worktrees/a b/shop");
    home.apply(&[]);
    home.put_off_passes();
    let path = tree.to_str();
    for (input, pointer) in [
        (claude("s1", &tree.folder("src")), "/hookSpecificOutput/additionalContext"),
        (
            json!({"conversation_id": "c1", "session_id": "c1", "workspace_roots": ["/nowhere", path], "transcript_path": null}),
            "/additional_context",
        ),
        (json!({"sessionId": "p1", "cwd": path, "timestamp": 1}), "/additionalContext"),
    ] {
        let answer = hook(&home, "start", input).json();
        let text = answer.pointer(pointer).unwrap().as_str().unwrap();
        assert!(
            text.contains("node_modules, target")
                && text.ends_with(&format!("gleaner restore '{}'", tree.display())),
            "{text}"
        );
    }
    for elsewhere in [home.folder(""), home.repository.clone()] {
        assert_eq!(hook(&home, "start", claude("s2", &elsewhere)).stdout, "");
    }
    tree.with_outputs();
    assert_eq!(hook(&home, "start", claude("s3", &tree)).stdout, "");
}

#[test]
fn no_input_config_or_state_fails_the_agent() {
    let home = Home::new();
    home.put_off_passes();
    let huge = format!(r#"{{"cwd": "/", "session_id": "{}"}}"#, "x".repeat(5 << 20));
    for input in [
        "",
        "null",
        "[]",
        "{",
        "\u{0}",
        r#"{"cwd": 7}"#,
        r#"{"cwd": "relative"}"#,
        &huge,
        &"[".repeat(100_000),
    ] {
        for event in ["start", "end"] {
            assert_eq!(hook(&home, event, input).stdout, "");
        }
    }
    assert_eq!(sessions(&home).len(), 0);
    Ran::of(home.gleaner().args(["hook", "start"]).env_remove("HOME")).exits(0);

    home.write_config("no such = key");
    home.state_folder().write("ledger.sqlite", "damaged");
    hook(&home, "start", claude("s1", &home.ordinary));
    home.write_config("");
    home.state_folder().remove("ledger.sqlite");
    home.scan(&[]).assert_reason(&home.ordinary, "running");
}

#[test]
fn a_hook_waits_neither_for_its_input_to_close_nor_for_a_collector() {
    let home = Home::new();
    home.put_off_passes();
    let locks = ["gate.lock", "collector.lock"]
        .map(|name| std::fs::File::create(home.state_folder().join(name)).unwrap());
    for lock in &locks {
        lock.lock().unwrap();
    }
    for input in [String::new(), claude("s1", &home.ordinary).to_string()] {
        let mut child =
            home.gleaner().args(["hook", "start"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut open = child.stdin.take().unwrap();
        open.write_all(input.as_bytes()).unwrap();
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(sessions(&home).len(), 1);
    home.run(&["watch", "--once"]).exits(0);
}

#[test]
fn a_folder_too_long_to_open_takes_no_lease_and_the_others_do() {
    let home = Home::new();
    let tree = home.tree("work");
    home.put_off_passes();
    for long in ["x".repeat(70_000), "x/".repeat(35_000), "\u{1}".repeat(20_000)] {
        let cwd = home.ordinary.join(long);
        hook(&home, "start", json!({"session_id": "s1", "cwd": cwd, "workspace_roots": [*tree]}));
    }
    assert_eq!(home.state_folder().shell("ls hooks/running | wc -l").trim(), "1");
    assert_eq!(home.assert_tree_held(&tree, "running", &[])["warnings"], json!([]));
}

#[test]
fn a_damaged_lease_holds_the_tree_around_its_folder_while_its_agent_lives() {
    for damage in [
        ": > $lease",
        "echo '{\"id\":' > $lease",
        "echo null > $lease",
        "head -c 70000 /dev/zero | tr '\\0' ' ' >> $lease",
        "rm $lease; mkfifo $lease",
        "rm $lease; ln -s $PWD/$lease $lease",
    ] {
        let home = Home::new();
        let tree = home.tree("work");
        let inside = tree.folder("node_modules/left-pad");
        home.put_off_passes();
        let agent = agent(&home, "s1", &inside);
        let running = home.state_folder().folder("hooks/running");
        running.shell(&format!("lease=$(ls); {damage}"));
        running.write("notes.txt", "no lease");
        let receipt = home.assert_tree_held(&tree, "unknown", &[]);
        assert_eq!(receipt["warnings"].as_array().unwrap().len(), 2, "{damage}");
        assert_eq!(sessions(&home).len(), 0);

        drop(agent);
        home.apply(&[]);
        assert_eq!((tree.has("target"), running.shell("ls")), (false, "notes.txt".into()));
    }
}

#[test]
fn a_damaged_end_still_starts_the_wait_of_its_own_tree_and_is_then_forgotten() {
    let home = Home::new();
    let tree = home.tree("work");
    home.put_off_passes();
    for event in ["start", "end"] {
        hook(&home, event, claude("s1", &tree.folder("src")));
    }
    let ended = home.state_folder().folder("hooks/ended");
    ended.shell("echo '{' > $(ls)");
    let receipt = home.assert_tree_held(&tree, "recent", &[]);
    assert!(receipt["warnings"].to_string().contains("hooks/ended"));
    ended.age(40);
    home.apply(&[]);
    assert_eq!((tree.has("target"), ended.shell("ls")), (false, String::new()));
}

#[test]
fn start_launches_one_detached_pass_in_five_minutes_whatever_its_input() {
    let home = Home::new();
    let pinned = home.tree("pinned");
    home.run_on(&["pin"], &pinned).exits(0);
    // The pass cannot end before this is released, so the hook's pipes close while it still runs.
    let gate = std::fs::File::create(home.state_folder().join("gate.lock")).unwrap();
    gate.lock().unwrap();
    hook(&home, "start", "not JSON");
    assert!(home.ordinary.has("target"));
    gate.unlock().unwrap();
    let stamp = || home.state_folder().join("last-thorough-pass");
    eventually("the pass ends", || stamp().exists());
    assert!(!home.ordinary.has("target") && pinned.has("target"));
    assert_eq!(home.run(&["log", "--json"]).json()["runs"][0]["action"], "unattended");

    let tree = home.tree("later");
    let last_pass =
        || home.state_folder().join("last-pass").metadata().unwrap().modified().unwrap();
    let before = last_pass();
    hook(&home, "start", "{}");
    assert_eq!(last_pass(), before);
    home.state_folder()
        .date("last-pass", SystemTime::now() - Duration::from_mins(6))
        .remove("last-thorough-pass");
    hook(&home, "start", "{}");
    eventually("the second pass ends", || stamp().exists());
    assert!(!tree.has("target"));
}

#[test]
fn ending_twice_leaves_the_lease_of_another_agent_with_that_conversation() {
    let home = Home::new();
    home.put_off_passes();
    let _other = agent(&home, "s1", &home.ordinary);
    for event in ["start", "end", "end"] {
        hook(&home, event, claude("s1", &home.ordinary));
    }
    home.scan(&[]).assert_reason(&home.ordinary, "running");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_lease_from_a_container_is_given_up_in_time() {
    let home = Home::new();
    home.put_off_passes();
    home.folder("..").write("input.json", claude("s1", &home.ordinary).to_string());
    home.folder("..")
        .shell(&format!("unshare -pf --mount-proc {PROGRAM} hook start --pid 1 < input.json"));
    home.run(&["apply", "--yes"]).exits(0);
    assert_eq!(sessions(&home)[0]["state"], "running");
    home.write_config("sessions.abandon_after = '1ms'");
    home.run(&["apply", "--yes"]).exits(0);
    assert_eq!(sessions(&home)[0]["state"], "ended");
}

#[test]
fn the_pass_keeps_the_sessions_tree_though_no_lease_could_be_written() {
    let home = Home::new();
    let tree = home.tree("resumed");
    home.state_folder().symlink("hooks", "nowhere");
    hook(&home, "start", claude("a", &tree));
    eventually("the pass ends", || home.state_folder().has("last-thorough-pass"));
    assert!(tree.has("target") && !home.ordinary.has("target"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_lease_from_a_container_is_not_given_up_while_its_agent_runs_there() {
    let home = Home::new();
    let tree = home.tree("work");
    home.put_off_passes();
    home.folder("..").write("input.json", claude("s1", &tree).to_string());
    let script = format!("{PROGRAM} hook start --pid 1 < input.json; echo ready; read line");
    let arguments = ["-pf", "--mount-proc", "--kill-child", "sh", "-c", &script];
    let _container = Background::start(home.command("unshare").args(arguments));
    home.write_config("sessions.abandon_after = '1ms'");
    home.apply(&[]);
    home.assert_tree_held(&tree, "running", &[]);
}
