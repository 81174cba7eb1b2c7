//! The profiles of VS Code, its forks, their remote servers and the agents that run in them.

use gleaner_testkit::Folder;

use crate::store_profiles::uuid;
use crate::support::Home;

const DESKTOPS: &[&str] = &[
    "Code",
    "Code - Insiders",
    "VSCodium",
    "Cursor",
    "Kiro",
    "Windsurf",
    "Windsurf - Next",
    "Devin",
    "Trae",
    "Trae CN",
    "Antigravity",
    "Antigravity IDE",
];

const SERVERS: &[&str] = &[
    ".vscode-server",
    ".vscode-server-insiders",
    ".cursor-server",
    ".kiro-server",
    ".windsurf-server",
    ".devin-server",
    ".antigravity-ide-server",
];

/// The id of a commit, by which the editors name their versions.
fn commit(digit: char) -> String {
    digit.to_string().repeat(40)
}

#[test]
fn every_editor_loses_logs_dumps_and_downloads_and_keeps_chats_and_checkpoints() {
    let (dump, meta) = (format!("{}.dmp", uuid(1)), format!("{}.meta", uuid(1)));
    let going = [
        "logs/20260102T030405/window1/exthost/exthost.log",
        &format!("Crashpad/completed/{dump}"),
        &format!("Crashpad/completed/{meta}"),
        &format!("Crashpad/pending/{dump}"),
        "CachedExtensionVSIXs/saoudrizwan.claude-dev-3.17.5",
        "CachedExtensionVSIXs/anthropic.claude-code-2.1.9-linux-x64",
    ];
    let explained = [
        ("User/workspaceStorage/0a1b", "/chatSessions/a.json"),
        ("User/globalStorage/state.vscdb", ""),
        ("User/globalStorage/saoudrizwan.claude-dev/checkpoints/1234", "/a"),
        ("User/globalStorage/rooveterinaryinc.roo-cline/tasks/a", "/checkpoints/a"),
        ("User/globalStorage/kiro.kiroagent", "/a/b.chat"),
    ];
    let staying = [
        "logs/20260102T030405-the-hang/main.log",
        "Crashpad/completed/for-the-issue.dmp",
        "Crashpad/settings.dat",
        "CachedExtensionVSIXs/me.my-tool-1.0.0.vsix",
        "CachedExtensionVSIXs/me.my-tool-1.0.0-patched",
        "Backups/1/untitled/1",
        "User/History/1/a.rs",
        "User/settings.json",
    ];
    let home = Home::new();
    let desktops = DESKTOPS.iter().flat_map(|name| {
        [format!(".config/{name}"), format!("Library/Application Support/{name}")]
    });
    let servers = SERVERS.iter().map(|server| format!("{server}/data"));
    let roots: Vec<_> = desktops.chain(servers).map(|root| home.folder(root)).collect();
    for root in &roots {
        going.iter().chain(&staying).for_each(|file| drop(root.write(file, "{}")));
        for (entry, file) in &explained {
            root.write(format!("{entry}{file}"), "{}");
        }
    }
    home.age(100);

    let receipt = home.apply(&["--history"]);
    for root in &roots {
        assert_eq!(going.map(|file| root.has(file)), [false; 6], "{}", root.display());
        assert_eq!(staying.map(|file| root.has(file)), [true; 8], "{}", root.display());
        for (entry, file) in explained {
            receipt.assert_reason(root.join(entry), "protected");
            assert!(root.has(format!("{entry}{file}")));
        }
    }
}

#[test]
fn an_editor_keeps_its_newest_compiled_code_and_the_log_that_it_has_open() {
    let home = Home::new();
    let code = home.folder(".config/Code");
    let [old, newest, mine] = [commit('a'), commit('b'), format!("{}-mine", commit('c'))]
        .map(|name| code.folder("CachedData").folder(name).write("chrome/js/index", ""));
    let [ended, open] = ["20260101T000000", "20260102T000000"]
        .map(|name| code.folder("logs").folder(name).write("main.log", ""));
    let _editor = home.folder("").occupy("exec 3<.config/Code/logs/20260102T000000/main.log");
    code.age(100);
    newest.age(60);
    home.apply(&[]).assert_reason(&open, "in-use");
    let left = [old, newest, mine, ended, open].map(|folder| folder.exists());
    assert_eq!(left, [false, true, true, false, true]);
}

#[test]
fn a_server_loses_only_downloads_that_never_finished() {
    let home = Home::new();
    let versions = [
        format!("cli/servers/Stable-{}", commit('a')),
        format!("cli/servers/Insiders-{}", commit('b')),
        format!("bin/{}", commit('c')),
        format!("bin/linux-x64/{}", commit('d')),
    ];
    let unfinished = format!("cli/servers/Stable-{}.staging", commit('e'));
    let staying = ["cli/servers/lru.json", "cli/servers/mine.staging/a", "extensions/a.b-1.0.0/a"];
    let roots: Vec<_> = SERVERS.iter().map(|server| home.folder(server)).collect();
    for root in &roots {
        versions
            .iter()
            .chain([&unfinished])
            .for_each(|name| drop(root.folder(name).write("node", "")));
        for file in &staying {
            root.write(file, "[]");
        }
    }
    home.age(100);

    let receipt = home.apply(&["--history"]);
    for root in &roots {
        assert!(!root.has(&unfinished) && staying.iter().all(|file| root.has(file)));
        for version in &versions {
            receipt.assert_reason(root.join(version), "protected");
            assert!(root.has(format!("{version}/node")));
        }
    }
}

/// A checkpoint is a repository whose `core.worktree` is the user's own folder.
#[test]
fn checkpoints_stay_whole_and_never_lead_to_the_project_that_they_are_of() {
    let home = Home::new();
    let code = home.folder(".config/Code").write("logs/20260102T030405/main.log", "");
    let [present, gone] = ["present", "gone"].map(|name| home.folder(name).with_projects());
    for (checkpoints, project) in [
        ("saoudrizwan.claude-dev/checkpoints/1", &present),
        ("saoudrizwan.claude-dev/checkpoints/2", &gone),
        ("rooveterinaryinc.roo-cline/tasks/a/checkpoints", &present),
    ] {
        let shadow = code.folder("User/globalStorage").folder(checkpoints);
        shadow.git(["init", "--quiet"]);
        shadow.git(["config", "core.worktree", project.to_str().unwrap()]);
        shadow.commit("checkpoint");
    }
    home.folder("").remove("gone");
    present.with_outputs();
    home.age(100);
    let kept = [code.folder("User"), present];
    let before = kept.each_ref().map(Folder::snapshot);

    home.apply(&["--history"]);
    assert!(!code.has("logs/20260102T030405"));
    kept.iter().zip(&before).for_each(|(folder, before)| folder.snapshot().assert_same(before));
}
