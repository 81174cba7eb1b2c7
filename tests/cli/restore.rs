//! `restore`, and the contract of `session resume`.

use gleaner_testkit::{Background, Folder};

use crate::support::{Home, Ran};

/// Stand-ins for the package managers, which write down how they were called.
pub fn with_tools(home: &Home, arguments: &[&str]) -> std::process::Command {
    let tools = home.folder("../tools");
    let javascript = "if [ $1 = run ]; then mkdir -p dist/made; touch dist/x.js; else mkdir -p node_modules/made; fi";
    for (tool, work) in
        [("npm", javascript), ("pnpm", javascript), ("cargo", "mkdir -p target/made")]
    {
        if !tools.has(tool) {
            tools.script(
                tool,
                &format!("echo \"${{PWD##*/}}: {tool} $*\" | tee -a ~/calls; {work}"),
            );
        }
    }
    let mut gleaner = home.gleaner();
    gleaner.env("PATH", format!("{}:/usr/bin:/bin", tools.display())).args(arguments);
    gleaner
}

pub fn restore(home: &Home, path: &std::path::Path) -> Ran {
    Ran::of(with_tools(home, &["restore"]).arg(path))
}

pub fn calls(home: &Home) -> Vec<String> {
    let calls = home.folder("").shell("cat calls 2>/dev/null || true; rm -f calls");
    calls.lines().map(Into::into).collect()
}

fn workspace(home: &Home) -> Folder {
    let tree = home
        .tree("mono")
        .remove("package-lock.json")
        .write("pnpm-lock.yaml", "")
        .write(".gitignore", "node_modules\ndist\n");
    let package = r#"{"scripts": {"build": "tsc"}}"#;
    tree.folder("apps/web")
        .write("package.json", package)
        .write("node_modules/.bin/x", "")
        .write("dist/x.js", "");
    tree.folder("tools/apart")
        .write("package.json", "{}")
        .write("node_modules/.package-lock.json", "");
    tree.folder("never-built").write("package.json", "{}").write("package-lock.json", "");
    tree.write("a.py", "").write("__pycache__/a.pyc", "").age(5)
}

#[test]
fn exactly_what_was_reclaimed_is_rebuilt_once_and_dependencies_first() {
    let home = Home::new();
    let tree = workspace(&home);
    Ran::of(&mut with_tools(&home, &["apply", "--yes"])).exits(0);
    assert!(calls(&home).is_empty());
    let shown =
        Ran::of(with_tools(&home, &["restore"]).current_dir(tree.join("src"))).exits(0).stdout;
    let expected = [
        "shop: pnpm install --frozen-lockfile",
        "apart: npm install --no-package-lock",
        "shop: cargo build",
        "web: pnpm run --if-present build",
    ];
    assert_eq!(calls(&home), expected);
    assert!(shown.contains("/mono/shop $ cargo build\nshop: cargo build\n"), "{shown}");
    assert!(restore(&home, &tree).exits(0).stdout.contains("Nothing to restore"));
    assert!(calls(&home).is_empty() && !home.ordinary.has("target"));
}

#[test]
fn a_path_names_one_output_or_a_folder_of_trees_and_the_default_never_does() {
    let home = Home::new();
    let inner = home.repository.finished_worktree("code/shop/.claude/worktrees/inner");
    home.apply(&[]);
    let listed = Ran::of(with_tools(&home, &["restore"]).current_dir(home.home())).exits(0).stdout;
    assert!(listed.contains("inner/target"), "{listed}");
    restore(&home, &home.repository).exits(0);
    restore(&home, &home.home().join("absent")).complains(2, "No such file");
    assert!(calls(&home).is_empty());
    restore(&home, &inner.join("target")).exits(0);
    assert_eq!(calls(&home), ["inner: cargo build"]);
    let json =
        Ran::of(&mut with_tools(&home, &["restore", "--json", "home/.codex"])).exits(0).json();
    assert_eq!(json["outputs"][0]["outcome"], "rebuilt");
    assert_eq!(calls(&home), ["shop: npm ci", "shop: cargo build"]);
}

#[test]
fn what_the_user_made_again_is_left_alone_but_a_stray_cache_is_not_that() {
    let home = Home::new();
    home.apply(&[]);
    home.ordinary.write("target/debug/mine", "").write("node_modules/.cache/x", "");
    restore(&home, &home.ordinary).exits(0);
    assert_eq!(calls(&home), ["shop: npm ci"]);
}

#[test]
fn a_failed_or_killed_rebuild_is_repeated() {
    let home = Home::new();
    home.apply(&[]);
    let tools = home.folder("../tools").script("npm", "mkdir -p node_modules/half; exit 3");
    let failed = restore(&home, &home.ordinary).complains(1, "npm ci failed");
    assert!(failed.stdout.contains("skipped") && calls(&home).is_empty());

    tools.script("npm", "echo ready; read line");
    drop(Background::start(with_tools(&home, &["restore"]).arg(&home.ordinary)));

    tools.remove("npm");
    restore(&home, &home.ordinary).exits(0);
    assert_eq!(calls(&home), ["shop: npm ci", "shop: cargo build"]);
}

#[test]
fn a_missing_tool_is_named() {
    let home = Home::new();
    home.write_config("outputs.rule.cargo.rebuild = [\"cargo-of-mine\", \"build\"]");
    home.apply(&[]);
    restore(&home, &home.ordinary).complains(1, "cargo-of-mine is not installed");
    assert!(home.ordinary.has("node_modules"));
}

#[test]
fn resume_takes_the_lease_then_restores_then_checks() {
    let home = Home::new();
    let check = "test -d node_modules && test -d target && test ! -e broken";
    let id = home.start(&home.ordinary, &["--check", check]);
    home.session("end", &id).exits(0);
    home.apply(&["--older-than", "0", "--only", "output"]);
    let resume = || Ran::of(&mut with_tools(&home, &["session", "resume", &id]));

    let tools = home
        .folder("../tools")
        .script("npm", &format!("{} session list; exit 1", crate::support::PROGRAM));
    let failed = resume().exits(1).stdout;
    assert!(failed.contains(" running ") && !failed.contains("the check"), "{failed}");
    tools.remove("npm");
    assert!(resume().exits(0).stdout.contains("passed"));
    home.ordinary.write("broken", "");
    resume().complains(1, "check did not pass");
    assert_eq!(home.state(&id), "running");
}

#[test]
fn a_link_that_leads_nowhere_does_not_stand_in_for_an_output() {
    let home = Home::new();
    home.apply(&[]);
    home.ordinary.symlink("node_modules", "absent");
    home.run(&["apply", "--yes"]).exits(0);
    restore(&home, &home.ordinary).complains(1, "a link that leads nowhere");
    home.ordinary.shell("rm node_modules");
    restore(&home, &home.ordinary).exits(0);
    assert!(home.ordinary.has("node_modules/made"));
}
