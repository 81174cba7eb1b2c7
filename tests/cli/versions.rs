//! Versions that a launcher or a manifest no longer names.

use serde_json::json;

use crate::support::Home;

#[test]
fn claude_code_keeps_the_version_that_it_starts_and_the_highest() {
    let home = Home::new();
    let (versions, bin) = (home.folder(".local/share/claude/versions"), home.folder(".local/bin"));
    let all = ["2.0.1", "2.1.9", "2.1.10", "2.1.11", "2.1.99", "2.1.100", "2.1.9-patched"];
    for version in all {
        versions.script(version, "");
    }
    bin.script("claude", "exec ~/.local/share/claude/versions/$(cat ~/.version)");
    home.age(5);
    home.assert_takes(&versions, &[], &all).assert_reason(versions.join("2.0.1"), "unknown");
    bin.remove("claude").symlink("claude", "/bin/sh");
    home.assert_takes(&versions, &[], &all);

    bin.remove("claude").symlink("claude", "../share/claude/versions/2.1.9");
    bin.symlink("claude-old", versions.join("2.1.10"));
    let _running = versions.occupy("exec 3<2.1.11");
    let staying = ["2.1.9", "2.1.10", "2.1.11", "2.1.100", "2.1.9-patched"];
    let receipt = home.assert_takes(&versions, &["2.0.1", "2.1.99"], &staying);
    for (version, reason) in [
        ("2.0.1", "superseded"),
        ("2.1.9", "protected"),
        ("2.1.10", "linked"),
        ("2.1.100", "newest"),
    ] {
        receipt.assert_reason(versions.join(version), reason);
    }
}

#[test]
fn codex_keeps_the_release_that_is_current() {
    let home = Home::new();
    let releases = home.folder(".codex/packages/standalone/releases");
    let [old, current, fetched, fresh] = ["0.9.0", "0.10.0", "0.11.0", "0.8.0"]
        .map(|version| format!("{version}-x86_64-unknown-linux-musl"));
    for name in [&old, &current, &fetched, "0.1.0-mine"] {
        releases.write(format!("{name}/codex"), "ELF");
    }
    releases.symlink("../current", releases.join(&current));
    home.age(5);
    releases.write(format!("{fresh}/codex"), "ELF");
    home.assert_takes(&releases, &[&old], &[&current, &fetched, &fresh, "0.1.0-mine"]);
}

#[test]
fn a_plugins_version_goes_once_it_is_orphaned_unnamed_and_unleased() {
    let home = Home::new();
    let cache = home.folder(".claude/plugins/cache/market/lint");
    for version in ["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0"] {
        cache.write(format!("{version}/.orphaned_at"), "1776118948424");
    }
    cache.write("2.0.0/plugin.json", "{}").write("../../../data/lint/notes", "mine");
    cache
        .write("1.0.0/.in_use/4000000", "")
        .write(format!("1.1.0/.in_use/{}", std::process::id()), "");
    let status_line = json!({"statusLine": {"command": cache.join("1.5.0/line.sh")}});
    home.folder(".claude").write("settings.json", status_line.to_string());
    home.age(20);
    home.scan(&[]).assert_reason(cache.join("1.0.0"), "unknown");

    let manifest = json!({"plugins": {
        "lint@market": [
            {"scope": "project", "installPath": cache.join("1.2.0")},
            {"scope": "user", "installPath": "/home/node/.claude/plugins/cache/market/lint/1.3.0"},
        ],
        "older@market": {"installPath": cache.join("1.4.0")},
    }});
    cache.write("../../../installed_plugins.json", manifest.to_string());
    let staying =
        ["1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0", "2.0.0", "../../../data/lint/notes"];
    home.assert_takes(&cache, &["1.0.0"], &staying).assert_reason(cache.join("1.1.0"), "in-use");
}
