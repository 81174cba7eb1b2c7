//! The built-in stores, laid out as their tools write them.

use std::time::SystemTime;

use gleaner_testkit::DAY;
use serde_json::json;

use crate::stores::cache;
use crate::support::Home;

/// A session's id, as the agents write it.
pub fn uuid(number: u32) -> String {
    format!("5fcd821d-883e-4449-b814-{number:012x}")
}

const MOMENT: &str = "2026-01-02T03-04-05";

#[test]
fn agent_codes_buckets_expire_but_manual_bundles_and_open_recordings_stay() {
    let home = Home::new();
    let root = home.folder(".config/agent-code");
    let legacy = |name: &str| format!("debug-bundles/2026-01-02T03-04-05-678-{name}");
    let incident = |pid: u32| format!("incidents/runs/{MOMENT}-678Z-main-{pid}-a1b2c3");
    let recording = |name: &str| format!("session-recordings/{MOMENT}-678Z-g00000001-{name}");
    let going = [
        &format!("feed-debug/{}.jsonl", uuid(1)),
        &format!("debug-bundles/autosave/{}/x", uuid(1)),
        &format!("{}/x", legacy("auto")),
        "proxy/a/b/c/proxy-events.jsonl",
        &format!("performance/runs/{MOMENT}-main-4242/x"),
        &format!("heap-snapshots/manual-{MOMENT}-678Z-4242.heapsnapshot"),
        &format!("{}/x", incident(99)),
        &format!("{}/x", recording("ended")),
    ];
    let staying = [
        "debug-bundles/manual/a/x",
        &format!("{}/x", legacy("mine")),
        "proxy/_shared-conf/proxy-events.jsonl",
        &format!("{}/x", recording("open")),
        "settings.json",
        "feed-debug/worth-a-look.jsonl",
        "debug-bundles/autosave/kept/x",
        "debug-bundles/2026-01-02Tto-do-it-now-notes/x",
        "proxy/notes/x",
        "performance/runs/baseline/x",
        "heap-snapshots/the-leak.heapsnapshot",
        "incidents/runs/post-mortem/x",
        "session-recordings/demo/meta.json",
    ];
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "")));
    let line = |name: &str, reason: &str| json!({"event": "saved", "bundlePath": root.join(legacy(name)), "reason": reason});
    let ledger =
        format!("{}\nnull\n\n{}\n", line("auto", "autosave-crash"), line("mine", "bug report"));
    for ended in [&recording("ended"), "session-recordings/demo"] {
        root.folder(ended).write("meta.json", r#"{"endedAtWall": 1}"#);
    }
    root.write("agent-code.process-lock.json", json!({"pid": std::process::id()}).to_string())
        .age(9);
    (0..50).for_each(|number| drop(root.folder(incident(number)).age(3)));

    let plan = home.scan(&[]);
    assert!((10 << 30..=15 << 30).contains(&plan["stores"][0]["budget_bytes"].as_u64().unwrap()));
    root.write("debug-bundles/saved-debug-bundles.jsonl", ledger);
    home.apply(&[]);
    assert_eq!(going.map(|file| root.has(file)), [false; 8]);
    assert_eq!(staying.map(|file| root.has(file)), [true; 13]);
    assert_eq!(root.folder("incidents/runs").read_dir().unwrap().count(), 51);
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

/// What the agents write and can do without. `@` stands for a session's id.
const DERIVED: &[&str] = &[
    ".claude/debug/@.txt",
    ".claude/session-env/@/sessionstart-hook-0.sh",
    ".claude/image-cache/@/1.png",
    ".claude/shell-snapshots/snapshot-zsh-1715731234567-a1z2c3.sh",
    ".claude/telemetry/1p_failed_events.@.@.json",
    ".claude/todos/@-agent-@.json",
    ".claude/statsig/statsig.cached.evaluations.3ab63d3fa2",
    ".claude/statsig/statsig.stable_id.2656274335",
    ".codex/log/codex-tui.log",
    ".codex/shell_snapshots/@.1798276494847254946.sh",
    ".codex/shell_snapshots/@.sh",
    ".codex/logs_2.sqlite",
    ".gemini/tmp/shop/logs/session-@.jsonl",
    ".local/share/opencode/log/2026-01-02T030405.log",
    ".local/share/opencode/log/opencode.log",
    ".local/share/opencode/tool-output/tool_b7a3c9e1f001Xy9KqLmN0pQrSt",
    ".local/share/opencode/snapshot/a/b/objects/pack/tmp_pack_Xk3Zq9",
    ".copilot/logs/process-1798276505969-321.log",
    ".cache/copilot/pkg/linux-x64/1.0.102/index.js",
    ".cache/copilot/pkg/linux-x64/1.0.103-1/index.js",
];

const HISTORY: &[&str] = &[
    ".claude/projects/shop/@.jsonl",
    ".claude/projects/shop/@/subagents/b.jsonl",
    ".claude/projects/shop/agent-a1b2c3d.jsonl",
    ".claude/file-history/@/1",
    ".local/share/billion-context/sessions/0123456789abcdef01234567.json",
    ".local/share/billion-context/sessions/_unknown/1123456789abcdef01234567.fb.json",
    ".local/share/billion-context/sessions/openai/api.example.com_2123456789abcdef01234567.json",
];

/// What the agents write and cannot do without.
const PRECIOUS: &[&str] = &[
    ".claude/projects/shop/memory/MEMORY.md",
    ".claude/.credentials.json",
    ".claude/settings.json",
    ".codex/auth.json",
    ".codex/sessions/2026/01/02/rollout-a.jsonl",
    ".gemini/tmp/shop/memory/a.md",
    ".gemini/tmp/shop/chats/session-a.jsonl",
    ".local/share/opencode/opencode.db",
    ".local/share/opencode/snapshot/a/b/objects/pack/pack-a.pack",
    ".copilot/session-state/a/events.jsonl",
];

/// What a person has put among the agents' files.
const STRAYS: &[&str] = &[
    ".claude/todos/my-plan.md",
    ".claude/todos/plan.json",
    ".claude/debug/notes.txt",
    ".claude/debug/@ (the crash).txt",
    ".claude/session-env/staging/env.sh",
    ".claude/image-cache/logo.png",
    ".claude/shell-snapshots/snapshot-of-my-aliases.sh",
    ".claude/telemetry/my_failed_events.old.json",
    ".claude/statsig/statsig.notes.md",
    ".claude/projects/shop/training-set.jsonl",
    ".claude/projects/shop/training-set/labels.csv",
    ".claude/projects/shop/agent-ideas.jsonl",
    ".codex/log/codex-bug-report.log",
    ".codex/shell_snapshots/setup.sh",
    ".codex/shell_snapshots/@.mine.sh",
    ".codex/logs_2-before-the-upgrade.sqlite",
    ".gemini/tmp/shop/logs/session-notes.jsonl",
    ".local/share/opencode/log/for-the-issue.log",
    ".local/share/opencode/tool-output/tool_ideas.md",
    ".local/share/opencode/snapshot/a/b/objects/pack/tmp_pack_rescued.pack",
    ".copilot/logs/process-notes.log",
    ".cache/copilot/pkg/linux-x64/1.0.102-patched/index.js",
    ".local/share/billion-context/sessions/export.json",
    ".local/share/billion-context/sessions/openai/best_answers.json",
    ".local/share/billion-context/sessions/openai/notes.fb.json",
];

#[test]
fn the_agents_lose_what_they_wrote_and_never_memory_credentials_or_a_persons_files() {
    let home = Home::new();
    // These two buckets have no time limit, so only a cap can show what they would take.
    home.write_config(
        "store.codex.bucket.log-database.cap = '1B'
         store.copilot-cache.bucket.versions = { cap = '1B', keep_newest = 0 }",
    );
    let root = home.folder("");
    let write = |files: &[&str]| {
        let files: Vec<_> = files.iter().map(|file| file.replace('@', &uuid(1))).collect();
        for file in &files {
            root.write(file, "{}");
        }
        files
    };
    let scratch =
        format!("../tmp/claude-{}/shop/a/scratchpad/work.rs", rustix::process::geteuid().as_raw());
    let running = format!(".claude/debug/{}.txt", uuid(2));
    let (derived, history) = (write(DERIVED), write(HISTORY));
    let never = write(&[PRECIOUS, STRAYS, &[&scratch, &running]].concat());
    root.write(
        ".claude/sessions/1.json",
        json!({"pid": std::process::id(), "cwd": *root, "sessionId": uuid(2)}).to_string(),
    );
    home.age(100);
    let left =
        |files: &[String]| files.iter().filter(|file| root.has(file)).cloned().collect::<Vec<_>>();

    let receipt = home.apply(&[]);
    receipt.assert_reason(root.join(".codex/sessions/2026/01/02/rollout-a.jsonl"), "protected");
    receipt.assert_reason(root.join(&history[0]), "history");
    assert_eq!((left(&derived), left(&history)), (vec![], history.clone()));
    home.apply(&["--history"]);
    assert_eq!((left(&history), left(&never)), (vec![], never));
}

#[test]
fn a_pattern_that_the_user_wrote_is_taken_at_its_word() {
    let home = Home::new();
    home.write_config("store.claude-code.bucket.debug.entries = ['debug/*.txt', 'debug/{number}']");
    let debug = home.folder(".claude/debug").write("notes.txt", "").write("number", "");
    debug.write("7", "").age(100);
    home.apply(&[]);
    assert_eq!(debug.shell("ls"), "7");
}
