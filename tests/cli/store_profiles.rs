//! The built-in stores, laid out as their tools write them.

use std::time::SystemTime;

use gleaner_testkit::DAY;
use serde_json::json;

use crate::stores::cache;
use crate::support::Home;

#[test]
fn agent_codes_buckets_expire_but_manual_bundles_and_open_recordings_stay() {
    let home = Home::new();
    let root = home.folder(".config/agent-code");
    let legacy = |name: &str| format!("debug-bundles/2026-01-02T03-04-05-678-{name}");
    let going = [
        "feed-debug/a.jsonl",
        "debug-bundles/autosave/a/x",
        &format!("{}/x", legacy("auto")),
        "proxy/a/b/c/proxy-events.jsonl",
        "performance/runs/a/x",
        "heap-snapshots/a.heapsnapshot",
        "incidents/runs/oldest/x",
        "session-recordings/ended/x",
    ];
    let staying = [
        "debug-bundles/manual/a/x",
        &format!("{}/x", legacy("mine")),
        "proxy/_shared-conf/proxy-events.jsonl",
        "session-recordings/open/x",
        "settings.json",
    ];
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "")));
    let line = |name: &str, reason: &str| json!({"event": "saved", "bundlePath": root.join(legacy(name)), "reason": reason});
    let ledger =
        format!("{}\nnull\n\n{}\n", line("auto", "autosave-crash"), line("mine", "bug report"));
    root.write("session-recordings/ended/meta.json", r#"{"endedAtWall": 1}"#);
    root.write("agent-code.process-lock.json", json!({"pid": std::process::id()}).to_string())
        .age(9);
    (0..50).for_each(|number| drop(root.folder(format!("incidents/runs/{number}")).age(3)));

    root.write("debug-bundles/saved-debug-bundles.jsonl", format!("{ledger}{{\"event\": \"sav"));
    let plan = home.scan(&[]);
    plan.assert_reason(root.join(legacy("auto")), "unknown");
    assert!((10 << 30..=15 << 30).contains(&plan["stores"][0]["budget_bytes"].as_u64().unwrap()));
    root.write("debug-bundles/saved-debug-bundles.jsonl", ledger);
    home.apply(&[]);
    assert_eq!(going.map(|file| root.has(file)), [false; 8]);
    assert_eq!(staying.map(|file| root.has(file)), [true; 5]);
    assert_eq!(root.folder("incidents/runs").read_dir().unwrap().count(), 50);
}

#[test]
fn cortex_evicts_by_last_use_and_never_a_graph_in_use() {
    let home = Home::new();
    let root = home.folder(".cache/cortex/code-graphs");
    for (days, name) in [(9, "live"), (8, "used"), (7, "idle"), (6, "newer")] {
        cache(&root, name, "cortex-root.json", &home.folder(name));
        root.folder(name).fill("graph", 1 << 20).age(days);
    }
    home.write_config("store.cortex.bucket.graphs.cap = '3.5 MiB'");
    let registry = home.folder(".cache/cortex/session-registry");
    let register = |pid: u32, project: &str| {
        json!({"claude_pid": pid, "project_root": home.home().join(project)}).to_string()
    };
    registry
        .write("1.json", register(std::process::id(), "live"))
        .write("2.json", register(4_000_000, "used"));
    registry
        .date("2.json", SystemTime::now() - DAY)
        .write("3.json", json!({"claude_pid": std::process::id()}).to_string());
    home.scan(&[]).assert_reason(root.join("idle"), "in-use");
    registry.remove("3.json");
    home.apply(&[]).assert_reason(root.join("live"), "in-use");
    assert_eq!(root.shell("echo *"), "live newer used");
}

#[test]
fn the_agents_lose_logs_and_leftovers_and_never_memory_credentials_or_indexed_history() {
    let home = Home::new();
    let derived = [
        ".claude/debug/a.txt",
        ".claude/shell-snapshots/a.sh",
        ".claude/todos/a.json",
        ".codex/log/codex-tui.log",
        ".gemini/tmp/shop/logs/session-a.jsonl",
        ".local/share/opencode/log/a.log",
        ".local/share/opencode/tool-output/tool_a",
        ".local/share/opencode/snapshot/a/b/objects/pack/tmp_pack_x",
        ".copilot/logs/process-1-2.log",
    ];
    let history = [
        ".claude/projects/shop/a.jsonl",
        ".claude/projects/shop/a/subagents/b.jsonl",
        ".claude/file-history/a/1",
        ".claude/projects/shop/memory.jsonl",
    ];
    let scratch =
        format!("../tmp/claude-{}/shop/a/scratchpad/work.rs", rustix::process::geteuid().as_raw());
    let never = [
        ".claude/projects/shop/memory/MEMORY.md",
        ".claude/.credentials.json",
        ".claude/settings.json",
        ".claude/debug/running-session.txt",
        ".codex/auth.json",
        ".codex/sessions/2026/01/02/rollout-a.jsonl",
        ".gemini/tmp/shop/memory/a.md",
        ".gemini/tmp/shop/chats/session-a.jsonl",
        ".local/share/opencode/opencode.db",
        ".local/share/opencode/snapshot/a/b/objects/pack/pack-a.pack",
        ".copilot/session-state/a/events.jsonl",
        &scratch,
    ];
    let root = home.folder("");
    derived.iter().chain(&history).chain(&never).for_each(|file| drop(root.write(file, "x")));
    root.write(
        ".claude/sessions/1.json",
        json!({"pid": std::process::id(), "cwd": *root, "sessionId": "running-session"})
            .to_string(),
    );
    home.age(100);
    let receipt = home.apply(&[]);
    receipt.assert_reason(root.join(never[5]), "protected");
    receipt.assert_reason(root.join(history[0]), "history");
    assert_eq!(
        (derived.map(|file| root.has(file)), history.map(|file| root.has(file))),
        ([false; 9], [true; 4])
    );
    home.apply(&["--history"]);
    assert_eq!(
        (history.map(|file| root.has(file)), never.map(|file| root.has(file))),
        ([false; 4], [true; 12])
    );
}
