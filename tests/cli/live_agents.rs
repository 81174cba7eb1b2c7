//! Real agents, each in a network namespace that has only a stand-in for its model on loopback.
#![cfg(target_os = "linux")]

use std::path::PathBuf;

use gleaner_testkit::succeed;
use serde_json::Value;

use crate::support::{Home, PROGRAM};

/// The `node_modules` into which `.ci/run` has installed them.
pub fn installed() -> PathBuf {
    std::env::var_os("GLEANER_TEST_AGENTS")
        .expect("GLEANER_TEST_AGENTS names a node_modules with the agents")
        .into()
}

const URL: &str = "http://127.0.0.1:8099";

/// `command` asks the agent one question. `sign_of_life` is what gleaner sees of it without the hook.
/// It leaves files in each of `buckets`, whose patterns must know their names.
fn fires_the_hooks(home: &Home, command: &str, sign_of_life: &str, buckets: &[&str]) {
    let tree = &home.ordinary;
    home.apply(&[]);
    home.run(&["setup", "--yes", "--no-watch"]).exits(0);
    home.put_off_passes();
    let top = home.folder("..").write("model.js", include_str!("stand_in_model.js"));
    let script = format!(
        "ip link set lo up; mkfifo ~/../ready
         (cd ~/..; exec node model.js 8099 requests '{PROGRAM} session list --json > during.json; {PROGRAM} --json > plan.json' > ready) &
         read line < ~/../ready; PATH=$0/.bin:$PATH
         {command}"
    );
    // The namespace of processes ends all that the agent has started.
    let mut unshare = tree.command("timeout");
    unshare.args([
        "120",
        "unshare",
        "--net",
        "--pid",
        "--mount-proc",
        "--kill-child",
        "sh",
        "-ec",
        &script,
    ]);
    assert!(succeed(unshare.arg(installed())).contains("Done."));

    let during: Value = serde_json::from_str(&top.read("during.json")).unwrap();
    let during = &during["sessions"][0];
    assert_eq!((&during["state"], during["tree"].as_str()), (&"running".into(), tree.to_str()));
    let plan = top.read("plan.json");
    assert!(plan.contains(sign_of_life) && !plan.contains("\"unknown\""), "{plan}");
    // From out here its process cannot be seen, so only its hook can have ended the lease.
    let after = home.run(&["session", "list", "--json"]).json();
    assert_eq!(
        (&after["sessions"][0]["state"], &after["sessions"][0]["id"]),
        (&"ended".into(), &during["id"])
    );
    assert!(top.read("requests").contains(&format!("gleaner restore {}", tree.display())));

    // What it has really left on the disk is understood.
    let plan = home.scan(&["--older-than", "0"]);
    plan.assert_reason(tree, "reproducible");
    for bucket in buckets {
        assert!(plan.items().iter().any(|item| item["bucket"] == *bucket), "nothing in {bucket}");
    }
    assert!(
        plan.items().iter().all(|item| item["holds"]
            .as_array()
            .unwrap()
            .iter()
            .all(|hold| hold != "unknown"))
    );
    assert!(
        plan["stores"].as_array().unwrap().iter().any(|store| store["history_bytes"] != 0),
        "{}",
        plan["stores"]
    );
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn codex() {
    let home = Home::new();
    let provider = format!("name = 'stand-in'\nbase_url = '{URL}/v1'\nwire_api = 'responses'");
    home.folder(".codex").write(
        "config.toml",
        format!("model_provider = 'local'\n[model_providers.local]\n{provider}"),
    );
    // Trusting a hook takes a person at a terminal.
    fires_the_hooks(
        &home,
        "codex exec --dangerously-bypass-hook-trust Hello",
        "the Codex thread",
        &["log-database"],
    );
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn gemini() {
    let home = Home::new();
    home.folder(".gemini")
        .write("settings.json", r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#);
    fires_the_hooks(
        &home,
        &format!(
            "GEMINI_API_KEY=none GOOGLE_GEMINI_BASE_URL={URL} gemini --skip-trust -m gemini-2.5-flash -p Hello"
        ),
        "is working in it",
        &["chats"],
    );
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn claude_code() {
    let home = Home::new();
    home.folder(".claude");
    fires_the_hooks(
        &home,
        &format!("ANTHROPIC_API_KEY=none ANTHROPIC_BASE_URL={URL} claude --debug -p Hello"),
        "has a session in it",
        &["debug", "leftovers", "transcripts"],
    );
}

#[test]
#[ignore = "needs root, and the agents that .ci/run installs"]
fn copilot() {
    let home = Home::new();
    home.folder(".copilot");
    fires_the_hooks(
        &home,
        &format!(
            "COPILOT_OFFLINE=true COPILOT_MODEL=stand-in COPILOT_PROVIDER_BASE_URL={URL}/v1 copilot -p Hello"
        ),
        ".hold open",
        &["logs", "versions"],
    );
}
