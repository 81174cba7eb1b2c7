//! The profiles of the terminal agents, of Zed and of the MCP servers, laid out as those write them.

use std::path::Path;

use crate::store_profiles::uuid;
use crate::support::Home;

/// A folder, what its tool writes there and can do without, and a look-alike that a person put
/// beside that. `@` stands for a session's id.
const DERIVED: &[(&str, &str, &str)] = &[
    (".continue/logs", "core.log", "core-before.log"),
    (".continue/logs", "cn.log", "cn.log.mine"),
    (".gemini/tmp/background-processes", "background-4242.log", "background-server.log"),
    (".grok/debug", "@.txt", "@-the-hang.txt"),
    (".kimi/logs", "kimi.log", "kimi.mine.log"),
    (".kimi/logs", "kimi.2026-01-02_03-04-05_678901.log", "kimi.2026-01-02_notes.log"),
    (".local/share/junie/versions", ".3659.7.tmp.4242/junie", ".3659.7.old.4242/junie"),
    (".local/share/kilo/log", "2026-01-02T030405.log", "2026-01-02-crash.log"),
    (".local/share/kilo/tool-output", "tool_b7a3c9e1f001Xy9KqLmN0pQrSt", "tool_ideas.md"),
    (".local/share/zed/node/cache/_npx", "0123456789abcdef/package.json", "mine/package.json"),
    (".local/state/goose/logs/cli/2026-01-02", "20260102_030405.log", "20260102_notes.log"),
    (".local/state/goose/logs/server/2026-01-02", "20260102_030405-goosed.log", "goosed.log"),
    (".local/state/goose/logs/cli/2026-01-02", "20260102_030406.log", "20260102_030407.log/mine"),
    (".qwen/debug", "@.txt", "notes.txt"),
    (".serena/logs/2026-01-02", "mcp_20260102-030405_4242.txt", "mcp_20260102-030405_bug.txt"),
    (".serena/logs/2026-01-02", "mcp_20260102-030405.txt", "mcp_notes.txt"),
    (".vibe/logs", "vibe.log", "vibe.log.mine"),
    ("Library/Application Support/Zed/node/cache/_npx", "0123456789abcdef/a", "0123/a"),
    ("../tmp", "pi-bash-0123456789abcdef.log", "pi-bash-results.log"),
];

/// An entry that is shown with a reason, and a file in it.
const EXPLAINED: &[(&str, &str)] = &[
    (".cache/chrome-devtools-mcp/chrome-profile", "/Default/Cookies"),
    (".cache/ms-playwright/mcp-chrome-7bf611f", "/Default/Cookies"),
    (".cache/ms-playwright-mcp/mcp-chrome-7bf611f", "/Default/Cookies"),
    (".continue/index", "/index.sqlite"),
    (".local/share/kilo/kilo.db", ""),
    (".local/share/zed/threads", "/threads.db"),
    (".vibe/logs/session", "/session_20260102_030405/messages.jsonl"),
    ("Library/Caches/ms-playwright/mcp-chrome", "/Default/Cookies"),
];

#[test]
fn each_tool_loses_what_it_can_do_without_and_never_a_look_alike_or_a_conversation() {
    let home = Home::new();
    let root = home.folder("");
    let path = |folder: &str, name: &str| format!("{folder}/{}", name.replace('@', &uuid(1)));
    let going: Vec<_> = DERIVED.iter().map(|(folder, name, _)| path(folder, name)).collect();
    let mut staying: Vec<_> = DERIVED.iter().map(|(folder, _, name)| path(folder, name)).collect();
    staying.extend(EXPLAINED.iter().map(|(entry, file)| format!("{entry}{file}")));
    staying.push(".local/share/goose/sessions/20260102_030405.jsonl".to_owned());
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "{}")));
    let left =
        |files: &[String]| files.iter().filter(|file| root.has(file)).cloned().collect::<Vec<_>>();

    home.apply(&["--history"]);
    assert_eq!(left(&going), going, "what was just written stays");
    home.age(100);
    let receipt = home.apply(&["--history"]);
    assert_eq!((left(&going), left(&staying)), (vec![], staying));
    for (entry, _) in EXPLAINED {
        receipt.assert_reason(root.join(entry), "protected");
    }
}

#[test]
fn a_runaway_log_of_goose_goes_though_it_is_the_newest_but_not_while_it_is_open() {
    let home = Home::new();
    home.write_config("store.goose.bucket.logs.cap = '1MiB'");
    let log = ".local/state/goose/logs/server/2026-01-02/20260102_030405-goosed.log";
    let root = home.folder("").fill(log, 2 << 20);
    root.folder(".local/state/goose").age(1);
    let goose = root.occupy(&format!("exec 3<{log}"));
    home.apply(&[]).assert_reason(root.join(log), "in-use");
    drop(goose);
    home.apply(&[]);
    assert!(!root.has(log));
}

#[test]
fn cursors_cli_keeps_its_highest_version_and_those_that_its_launchers_name() {
    let home = Home::new();
    let versions = home.folder(".local/share/cursor-agent/versions");
    let [linked, other_link, highest, mine] =
        ["2025.12.17-996666f", "2026.01.09-aaaaaaa", "2026.10.01-0373342", "2026.01.02-patched"];
    for name in
        [linked, other_link, highest, mine, "2026.02.13-41ac335", "2026.06.12-01-15-52-7244546"]
    {
        versions.folder(name).write("cursor-agent", "");
    }
    let launchers = home.folder(".local/bin");
    launchers.symlink("cursor-agent", versions.join(linked).join("cursor-agent"));
    // Grok's installer takes this name too.
    launchers.symlink("agent", home.folder(".grok/bin").write("agent", "").join("agent"));
    home.age(100);
    home.apply(&[]);
    assert_eq!(versions.read_dir().unwrap().count(), 6);

    launchers.remove("agent").symlink("agent", versions.join(other_link).join("cursor-agent"));
    home.apply(&[]);
    assert_eq!(versions.shell("echo *"), [linked, mine, other_link, highest].join(" "));
}

#[test]
fn trees_lose_their_outputs_and_only_qwens_go_whole() {
    let home = Home::new();
    let places = [
        (".cline/worktrees/a1b2c/shop", "Cline"),
        (".factory/worktrees/shop/fix", "Factory Droid"),
        (".grok/worktrees/shop/fix", "Grok Build"),
        (".roo/worktrees/shop-a1b2c", "Roo Code"),
        (".superset/worktrees/shop/me/fix", "Superset"),
        (".windsurf/worktrees/shop/fix-0a1b2c3d", "Windsurf"),
        ("code/shop/.kilo/worktrees/snow-moose", "Kilo Code"),
        ("emdash/worktrees/shop-0a1b2c3d/me/fix", "Emdash"),
    ];
    let trees = places.map(|(place, title)| (home.repository.finished_worktree(place), title));
    let qwens = home.repository.finished_worktree("code/shop/.qwen/worktrees/agent-3f2a1b9");
    home.age(100);
    let plan = home.scan(&[]);
    home.apply(&[]);
    let summaries = plan["trees"].as_array().unwrap();
    for (tree, title) in trees {
        assert!(tree.has("src/main.rs") && !tree.has("target"), "{title}");
        let summary = summaries.iter().find(|summary| summary["path"] == tree.to_str().unwrap());
        assert_eq!(summary.unwrap()["agent"], title);
    }
    assert!(!qwens.exists());
}

/// One folder of each tool that no bucket claims. `%` stands for the folder of settings and data.
const UNCLAIMED: &str = "
    .aider .amp .cache/amp .local/share/amp .augment .aws/amazonq %/amazon-q .cline/data .codeium
    .antigravity .gemini/antigravity .cache/crush .local/share/crush .cursor/chats %/Cursor/User
    .factory .local/share/goose .grok .junie .cache/JetBrains Library/Caches/JetBrains
    Library/Logs/JetBrains .cache/kilo .kimi .kimi-code .kiro %/kiro-cli .openhands .pi .qoder .qwen
    .roo .serena .superset .trae .vibe .vscode/extensions .vscode-server/extensions .warp
    .local/state/warp-terminal .windsurf .cache/zed Library/Caches/Zed %/Zed/languages
    Library/Caches/com.microsoft.VSCode.ShipIt %/com.conductor.app .local/share/vibe-kanban";

#[test]
fn what_no_bucket_claims_in_a_tools_folders_is_shown_once_and_stays() {
    const SIZE: usize = 1 << 20;
    let home = Home::new();
    let names = UNCLAIMED.split_whitespace();
    let folders: Vec<_> =
        names.map(|name| home.folder(name.replace('%', "Library/Application Support"))).collect();
    for folder in &folders {
        folder.fill("unknown", SIZE);
    }
    let log = home.folder(".vibe/logs").write("vibe.log", "");
    home.age(100);

    let plan = home.scan(&["--all"]);
    let others: Vec<_> = plan.items().iter().filter(|item| item["kind"] == "other").collect();
    for folder in &folders {
        let covers = |path: &str| folder.join("unknown").starts_with(Path::new(path));
        let is_shown = others.iter().any(|item| covers(item["path"].as_str().unwrap()));
        assert!(is_shown, "{}", folder.display());
    }
    let shown: u64 = others.iter().map(|item| item["bytes"].as_u64().unwrap()).sum();
    assert_eq!(shown / SIZE as u64, folders.len() as u64);
    home.apply(&["--history"]);
    assert!(folders.iter().all(|folder| folder.has("unknown")) && !log.has("vibe.log"));
}
