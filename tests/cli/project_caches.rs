//! The caches that build tools keep outside a project, with a marker that names it.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use gleaner_testkit::Folder;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::Home;
use crate::workshop::Workshop;

/// As Poetry and Pipenv compute it.
pub fn hash(path: &Path) -> String {
    BASE64_URL_SAFE.encode(&Sha256::digest(path.to_str().unwrap())[..6])
}

fn output_base(root: &Folder, digit: &str, workspace: &Path) -> String {
    let base =
        root.folder(digit.repeat(32)).write("DO_NOT_BUILD_HERE", workspace.to_str().unwrap());
    base.fill("execroot/_main/bazel-out/bin/app", 50_000)
        .chmod("execroot/_main/bazel-out/bin", 0o555);
    for name in ["src", ".git"] {
        base.symlink(format!("execroot/_main/{name}"), workspace.join(name));
    }
    digit.repeat(32)
}

#[test]
fn bazels_output_base_goes_with_its_workspace() {
    let home = Home::new();
    let (root, tree, idle) =
        (home.folder(".cache/bazel/_bazel_me"), home.tree("a"), home.tree("b"));
    let gone = output_base(&root, "0", &home.home().join("code/gone"));
    let going = output_base(&root, "1", &tree);
    let live = output_base(&root, "2", &home.repository);
    let away = output_base(&root, "3", Path::new("/media/stick/app"));
    root.write(format!("install/{gone}/A-server.jar"), "")
        .write("cache/repos/a", "")
        .folder("4".repeat(32));
    home.repository.write(".git/info/exclude", "/bazel-*");
    tree.symlink("bazel-out", root.join(&going).join("execroot/_main/bazel-out"));
    idle.write("bazel-notes", "mine");
    home.age(20);
    home.drop_privileges();
    let receipt = home.assert_takes(
        &root,
        &[&gone, &going],
        &[&live, &away, "install", "cache", &"4".repeat(32)],
    );
    receipt.assert_reason(root.join(&away), "unmounted");
    assert!(!tree.exists() && idle.has("bazel-notes") && home.repository.has("src/main.rs"));
}

#[test]
fn xcodes_derived_data_goes_by_its_property_list_in_either_form() {
    let home = Home::new();
    let root = home.folder("Library/Developer/Xcode/DerivedData");
    let write = |name: &str, is_binary: bool, workspace: &Path| {
        let list = plist::Dictionary::from_iter([("WorkspacePath", workspace.to_str().unwrap())]);
        let (list, file) = (plist::Value::from(list), root.folder(name).join("info.plist"));
        if is_binary { list.to_file_binary(file) } else { list.to_file_xml(file) }.unwrap();
    };
    write("Text-a", false, &home.home().join("code/gone/App.xcodeproj"));
    write("Binary-b", true, &home.home().join("code/gone/App.xcodeproj"));
    write("Live-c", false, &home.folder("code/R&D/App.xcodeproj"));
    root.write("Unmarked-d/Build/a", "")
        .write("Damaged-e/info.plist", "<plist><dict>")
        .write("ModuleCache.noindex/a", "");
    home.folder("Library/Developer/XcodeBuildMCP").fill("workspaces/a/build", 2_000_000);
    home.age(5);
    let staying = [
        "Live-c",
        "Unmarked-d",
        "Damaged-e",
        "ModuleCache.noindex",
        "../../XcodeBuildMCP/workspaces/a/build",
    ];
    let receipt = home.assert_takes(&root, &["Text-a", "Binary-b"], &staying);
    receipt.assert_reason(root.join("Unmarked-d"), "unowned");
    receipt.assert_reason(
        home.home().join("Library/Developer/XcodeBuildMCP/workspaces/a/build"),
        "unclaimed",
    );
}

#[test]
fn a_python_environment_goes_only_if_its_name_has_the_hash_of_a_project_that_is_gone() {
    let home = Home::new();
    let (gone, live) = (home.home().join("code/my app"), home.folder("code/live"));
    let poetry = |project: &Path, installed: &[&Path]| {
        let name =
            format!(".cache/pypoetry/virtualenvs/app-{}-py3.1{}", hash(project), installed.len());
        for (number, folder) in installed.iter().enumerate() {
            let url = format!("file://{}", folder.display()).replace(' ', "%20");
            let file =
                format!("lib/python3.12/site-packages/p{number}-1.dist-info/direct_url.json");
            home.folder(&name)
                .write(file, json!({"url": url, "dir_info": {"editable": true}}).to_string());
        }
        home.folder(&name).write("pyvenv.cfg", "");
        name
    };
    let pipenv = |project: &Path, suffix: &str| {
        let name = format!(".local/share/virtualenvs/app-{suffix}");
        home.folder(&name).write(".project", project.to_str().unwrap());
        name
    };
    let served = poetry(&gone, &[&gone]);
    let unit = format!("ExecStart={}/bin/app", home.home().join(&served).display());
    home.folder(".config/systemd/user").write("app.service", unit);
    let [linked, launched, worked_in] = ["linked", "named", "worked-in"].map(|name| {
        let project = home.home().join(name);
        poetry(&project, &[&project])
    });
    let daemon =
        json!({"mcpServers": {"a": {"command": home.home().join(&launched).join("bin/python")}}});
    home.repository
        .symlink(".venv", home.home().join(&linked))
        .write(".mcp.json", daemon.to_string());
    home.folder(&worked_in).write("train.py", "mine");
    let going = [&*poetry(&gone, &[&live, &gone]), &pipenv(&gone, &hash(&gone.join("Pipfile")))];
    let staying = [
        &*served,
        &linked,
        &launched,
        &worked_in,
        // Only a dependency of this one is gone.
        &poetry(&live, &[&gone]),
        &poetry(&gone, &[]),
        &pipenv(&live, &hash(&live.join("Pipfile"))),
        &pipenv(&gone, "analysis"),
    ];
    home.age(5);
    home.assert_takes(&home.folder(""), &going, &staying);
}

#[test]
#[ignore = "needs the build tools that .ci/run installs"]
fn the_real_poetrys_environment_goes_with_its_project() {
    let shop = Workshop::new();
    for name in ["gone", "live"] {
        let project =
            format!("[project]\nname = '{name}'\nversion = '1'\nrequires-python = '>=3.9'\n");
        shop.home
            .folder(name)
            .write("pyproject.toml", project)
            .write(format!("{name}/__init__.py"), "");
        shop.shell(&format!("cd ~/{name}; poetry install"));
    }
    shop.home.folder("").remove("gone").age(5);
    shop.home.apply(&[]);
    let left = shop.home.folder(".cache/pypoetry/virtualenvs").shell("echo *-py*");
    assert!(left.starts_with("live-") && !left.contains("gone-"), "{left}");
}
