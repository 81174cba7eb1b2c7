//! What tools leave half done or never rotate: staging clones, logs, crash dumps and leaked packs.

use gleaner_testkit::{Folder, Sandbox};
use serde_json::json;

use crate::store_profiles::uuid;
use crate::support::Home;

fn clone(home: &Home, into: &Folder, name: &str) -> Folder {
    into.git(["clone".as_ref(), "--quiet".as_ref(), home.repository.as_os_str(), name.as_ref()]);
    into.folder(name)
}

#[test]
fn codexs_staging_clones_go_but_not_a_backup_or_one_that_was_worked_in() {
    let home = Home::new();
    let root = home.folder(".codex/.tmp/marketplaces");
    let [old, worked, lending, half, fresh] = ["Xk3Zq9", "worked", "lender", "halfway", "recent"]
        .map(|end| format!(".staging/marketplace-upgrade-{end}"));
    for name in [&old, "official", "marketplace-backup-Xk3Zq9", ".staging/mine"] {
        clone(&home, &root, name);
    }
    clone(&home, &root, &worked).commit("Mine");
    clone(&home, &root, &lending).worktree("borrower", None);
    root.write(format!("{half}/.git/objects/pack/tmp_pack_Xk3Zq9"), "");
    home.age(5);
    clone(&home, &root, &fresh);
    let staying =
        [&worked, &lending, &fresh, "official", "marketplace-backup-Xk3Zq9", ".staging/mine"];
    home.assert_takes(&root, &[&old, &half], &staying)
        .assert_reason(root.join(&worked), "nested-repo");
}

#[test]
fn claude_codes_plugin_clones_go_unless_its_manifest_names_them() {
    let home = Home::new();
    let cache = home.folder(".claude/plugins/cache");
    let going = [
        "temp_git_1776118948424_yi6h5o",
        "temp_github_1776118948424_a",
        "temp_subdir_1776118948424_b.clone",
    ];
    let staying = ["temp_git_1776118948425_in0use", "temp_tools", "temp_git_notes"];
    going.iter().chain(&staying).for_each(|name| drop(clone(&home, &cache, name)));
    cache
        .write(format!("{}/src/a/.orphaned_at", going[0]), "1")
        .write("../installed_plugins.json", "{\"plugins\": {");
    home.age(5);
    home.scan(&[]).assert_reason(cache.join(going[0]), "unknown");
    let manifest =
        json!({"plugins": {"a@b": [{"installPath": cache.join(staying[0]).join("src")}]}});
    cache.write("../installed_plugins.json", manifest.to_string());
    home.assert_takes(&cache, &going, &staying);
}

#[test]
fn logs_and_dumps_go_from_the_folders_of_either_platform() {
    let home = Home::new();
    let dump =
        format!("Library/Application Support/com.openai.codex/web/Crashpad/pending/{}", uuid(1));
    let going = [
        ".cache/claude-cli-nodejs/-code-shop/mcp-logs-db/2026-07-27T04-07-56-875Z.jsonl",
        "Library/Caches/claude-cli-nodejs/-code-shop/mcp-logs-db/2026-07-27T04-07-56-875Z.txt",
        "Library/Caches/copilot/pkg/darwin-arm64/1.0.1/index.js",
        &format!("{dump}.dmp"),
        &format!("{dump}_sidecar.json"),
    ];
    let staying = [
        ".cache/claude-cli-nodejs/-code-shop/mcp-logs-db/notes.txt",
        "Library/Application Support/com.openai.codex/web/Crashpad/settings.dat",
        "Library/Application Support/com.openai.codex/web/Cookies",
        &format!("{dump}-mine.dmp"),
    ];
    let root = home.folder("");
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "text")));
    home.write_config("store.copilot-cache.bucket.versions = { cap = '1B', keep_newest = 0 }");
    home.age(20);
    home.assert_takes(&root, &going, &staying);
}

#[test]
fn leaked_packs_go_from_any_repository_when_git_would_take_them() {
    let home = Home::new();
    let root = home.folder("");
    root.git(["init", "--quiet"]);
    home.repository.git(["repack", "-qad"]);
    Sandbox::repository(&home, "code/careful").git(["config", "gc.pruneExpire", "never"]);
    Sandbox::repository(&home, "../tmp/clone");
    let leak = |repository: &str| format!("{repository}/.git/objects/pack/tmp_pack_Xk3Zq9");
    let going = [&*leak("."), &leak("code/shop"), &leak("../tmp/clone")];
    let (mine, young) =
        (".git/objects/pack/tmp_pack_rescued.pack", ".git/objects/pack/tmp_pack_000000");
    let staying = [&leak("code/careful"), &leak("code/no-repository"), mine, young];
    going.iter().chain(&staying).for_each(|file| drop(root.write(file, "PACK")));
    home.age(20);
    root.date(young, std::time::SystemTime::now() - gleaner_testkit::DAY * 13);
    home.assert_takes(&root, &going, &staying);
    home.repository.git(["fsck", "--full"]);
}
