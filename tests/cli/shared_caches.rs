//! Shared package caches, with stand-ins for their tools.

use std::path::Path;
use std::process::Command;

use gleaner_testkit::{Folder, Mounted};

use crate::support::{Home, Json, Ran, assert_within};

const MB: usize = 1_000_000;

/// A home whose `PATH` has git, and no package manager but the stand-ins.
struct Machine {
    home: Home,
    tools: Folder,
}

impl Machine {
    fn new() -> Self {
        let home = Home::new();
        let tools = home.folder("../tools");
        tools.shell("for name in git rm sleep; do ln -s $(command -v $name) .; done");
        Self { home, tools }
    }

    /// The stand-in notes where and how it was called, and then runs `body`.
    fn tool(&self, name: &str, body: &str) {
        self.tools
            .script(name, &format!("echo \"$(pwd) {name} $*\" >> \"$HOME/../calls\"\n{body}"));
    }

    fn calls(&self) -> String {
        let calls = std::fs::read_to_string(self.home.root().join("calls")).unwrap_or_default();
        calls.replace(self.home.home().to_str().unwrap(), "~")
    }

    /// A cache of uv's, of which its stand-in drops two of three megabytes.
    fn uv(&self, path: &str) -> Folder {
        self.tool("uv", r#"rm -r "$4/archive-v0/dangling""#);
        let cache = self
            .home
            .folder(path)
            .write("CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
        cache
            .write(".gitignore", "*")
            .write(".lock", "")
            .write("sdists-v9/.git", "")
            .write("interpreter-v4/a", "");
        cache.fill("archive-v0/dangling/a", 2 * MB).fill("archive-v0/used/a", MB)
    }

    fn pip(&self) -> Folder {
        self.tool("pip3", r#"rm -r "$4/http-v2""#);
        self.home.folder(".cache/pip").fill("http-v2/a/body", MB)
    }

    fn gleaner(&self, arguments: &str) -> Command {
        let mut command = self.home.gleaner();
        command.env("PATH", &*self.tools).args(arguments.split(' '));
        command
    }

    fn json(&self, arguments: &str) -> Json {
        Ran::of(self.gleaner(arguments).arg("--json")).exits(0).json()
    }

    fn text(&self, arguments: &str) -> String {
        Ran::of(&mut self.gleaner(arguments)).exits(0).stdout
    }

    /// Checks that `--caches` leaves `cache` whole for `reason`, while pip's is pruned.
    #[track_caller]
    fn assert_held(&self, cache: &Folder, reason: &str) {
        let (pip, before) = (self.pip(), cache.snapshot());
        let receipt = self.json("apply --caches --yes");
        receipt.assert_reason(cache, reason);
        receipt.assert_outcome(&pip, "pruned", "pip3 cache purge");
        before.assert_same(&cache.snapshot());
    }
}

fn size(report: &Json, path: impl AsRef<Path>, field: &str) -> u64 {
    report.item(path)[field].as_u64().unwrap()
}

#[test]
fn every_tools_cache_is_shown_where_it_lies_on_either_platform_or_by_its_variable() {
    let machine = Machine::new();
    let caches = [
        ("npm", "_cacache/a", &[".npm"][..], "NPM_CONFIG_CACHE", ""),
        (
            "pnpm",
            "v10/files/a",
            &[".local/share/pnpm/store", "Library/pnpm/store"],
            "PNPM_HOME",
            "store",
        ),
        (
            "pnpm-metadata",
            "metadata-v1.3/a",
            &[".cache/pnpm", "Library/Caches/pnpm"],
            "npm_config_cache_dir",
            "",
        ),
        ("yarn", "v6/a", &[".cache/yarn", "Library/Caches/Yarn"], "YARN_CACHE_FOLDER", ""),
        ("yarn-berry", "cache/a.zip", &[".yarn/berry"], "YARN_GLOBAL_FOLDER", ""),
        ("bun", "ms@2.1.3@@@1/a", &[".bun/install/cache"], "BUN_INSTALL_CACHE_DIR", ""),
        ("uv", "archive-v0/a", &[".cache/uv", "Library/Caches/uv"], "UV_CACHE_DIR", ""),
        ("pip", "http-v2/a", &[".cache/pip", "Library/Caches/pip"], "PIP_CACHE_DIR", ""),
        ("go-build", "README", &[".cache/go-build", "Library/Caches/go-build"], "GOCACHE", ""),
        ("go-modules", "cache/download/a", &["go/pkg/mod"], "GOPATH", "pkg/mod"),
        ("cargo", "src/a", &[".cargo/registry", ".cargo/git"], "CARGO_HOME", "registry"),
        (
            "gradle",
            "a/b",
            &[".gradle/caches", ".gradle/wrapper/dists"],
            "GRADLE_USER_HOME",
            "caches",
        ),
        (
            "playwright",
            "chromium-1200/a",
            &[".cache/ms-playwright", "Library/Caches/ms-playwright"],
            "PLAYWRIGHT_BROWSERS_PATH",
            "",
        ),
    ];
    let (mut apply, mut expected) = (machine.gleaner("apply --caches --yes --json"), Vec::new());
    for (name, file, usual, variable, below) in caches {
        let moved = machine.home.folder(format!("../moved/{name}"));
        apply.env(variable, &*moved);
        let moved = if below.is_empty() { moved } else { moved.folder(below) };
        let folders = usual.iter().map(|path| machine.home.folder(path)).chain([moved]);
        expected.extend(folders.map(|folder| (name, file, folder.fill(file, MB))));
    }
    let profile = machine.home.folder(".cache/ms-playwright/mcp-chrome-1a2b").fill("Cookies", MB);

    // None of the tools is installed, which is no failure.
    let receipt = Ran::of(&mut apply).exits(0).json();
    for (name, file, folder) in &expected {
        receipt.assert_reason(folder, "unsupported");
        let item = receipt.item(folder);
        assert_eq!((&item["kind"], &item["cache"]), (&"cache".into(), &(*name).into()));
        assert_within(size(&receipt, folder, "bytes"), MB as u64, 5);
        assert!(folder.has(file));
    }
    assert_eq!(
        receipt.items().iter().filter(|item| item["kind"] == "cache").count(),
        expected.len()
    );
    let detail = receipt.item(machine.home.home().join(".cache/uv"))["detail"].to_string();
    assert!(detail.contains("uv is not installed"), "{detail}");
    assert!(profile.has("Cookies") && !machine.home.ordinary.has("target"));
}

#[test]
fn the_command_is_shown_first_and_only_apply_with_the_flag_runs_it() {
    let machine = Machine::new();
    let (cache, line) = (machine.uv(".cache/uv"), "uv cache prune --cache-dir ~/.cache/uv");
    assert!(machine.text("scan --caches").contains(line));
    assert!(machine.text("scan --caches").contains("gleaner apply --caches"));
    assert!(machine.text("why ~/.cache/uv").contains(line));
    let plan = machine.json("scan --caches --only caches");
    plan.assert_reason(&cache, "prunable");
    assert_eq!(plan.total("reclaimable_bytes"), 0);
    assert_within(size(&plan, &cache, "cache_bytes"), 3 * MB as u64, 5);
    machine.json("apply --yes").assert_reason(&cache, "shared-cache");
    assert_eq!(machine.calls(), "");

    let mut apply = machine.gleaner("apply --caches --yes --json");
    let ran = Ran::of(apply.current_dir(&machine.home.repository)).exits(0);
    assert!(ran.stderr.contains("Running uv cache prune"), "{}", ran.stderr);
    assert_eq!(machine.calls(), format!("/ {line}\n"));
    let receipt = ran.json();
    receipt.assert_outcome(&cache, "pruned", "has left 1.0 MB");
    assert_within(size(&receipt, &cache, "bytes"), 2 * MB as u64, 2);
    assert!(cache.has("archive-v0/used/a"));
    assert!(machine.text("log").contains("1 pruned"));
    assert!(machine.text(&format!("log {}", receipt["run"].as_str().unwrap())).contains(line));
}

#[test]
fn a_pass_neither_sizes_nor_prunes() {
    let machine = Machine::new();
    machine.uv(".cache/uv");
    let ran = Ran::of(&mut machine.gleaner("watch --once -vv")).exits(0);
    let log = machine.home.state_folder().read("gleaner.log") + &ran.stderr;
    assert!(log.contains("worktrees/0000") && !log.contains(".cache/uv"), "{log}");
    assert!(machine.calls().is_empty() && !machine.home.ordinary.has("target"));
}

#[test]
fn pins_patterns_and_processes_hold_a_cache() {
    let machine = Machine::new();
    let cache = machine.uv(".cache/uv");
    for pinned in ["~/.cache/uv", "~/.cache/uv/archive-v0/dangling"] {
        machine.text(&format!("pin {pinned}"));
        machine.assert_held(&cache, "pinned");
        machine.text(&format!("unpin {pinned}"));
    }
    for pattern in ["~/.cache/u*", "~/**/dangling"] {
        machine.home.write_config(&format!("keep = ['{pattern}']"));
        machine.assert_held(&cache, "pinned");
    }
    machine.home.write_config("");
    let _user = machine.home.folder("").occupy("exec 3<.cache/uv/.lock");
    machine.assert_held(&cache, "in-use");
}

#[test]
fn what_the_tool_did_not_write_or_projects_run_from_holds_a_cache() {
    let machine = Machine::new();
    let shared = machine.uv(".cache/uv").fill("notes-v2/thesis.tex", 5 * MB);
    machine.assert_held(&shared, "precious");
    assert_within(size(&machine.json("scan"), &shared, "bytes"), 3 * MB as u64, 5);

    machine.tool("bun", r#"test -s "$5/package.json" && rm -r "$BUN_INSTALL_CACHE_DIR""#);
    let bun = machine
        .home
        .folder(".bun/install/cache")
        .write("ms@2.1.3@@@1/a", "")
        .write("links/ms/a", "");
    bun.symlink("ms/2.1.3@@@1", bun.join("ms@2.1.3@@@1"));
    machine.assert_held(&bun, "linked");
    bun.remove("links");
    machine.json("apply --caches --yes").assert_outcome(&bun, "pruned", "has left 0 B");
}

#[test]
fn a_cache_that_a_variable_puts_in_a_tree_or_the_temp_folder_is_no_output() {
    let machine = Machine::new();
    let tree = machine.home.tree("1");
    let [in_tree, in_temp, nameless] =
        [".codex/worktrees/1/shop/.uv", "../tmp/uv", "../tmp/left"].map(|path| machine.uv(path));
    let npm = machine.home.folder("../tmp/npm").fill("_cacache/content-v2/a", MB);
    npm.write("_cacache/index-v5/a", "").fill("_prebuilds/a", 2 * MB);
    let modules = tree.folder("node_modules/go/pkg/mod").fill("cache/download/a", MB);
    machine.home.age(60);
    let gleaner = |arguments, uv: &Folder| {
        let mut command = machine.gleaner(arguments);
        command.env("UV_CACHE_DIR", &**uv).env("npm_config_cache", &*npm);
        command.env("GOPATH", format!("{}/node_modules/go:/elsewhere", tree.display()));
        Ran::of(&mut command).exits(0)
    };
    let bytes = |plan: &Json| plan.items().iter().map(|it| it["bytes"].as_u64().unwrap()).sum();
    let everything: u64 = bytes(&machine.json("scan"));
    for cache in [&in_tree, &in_temp] {
        let plan = gleaner("scan --json", cache).json();
        assert!([cache, &modules].iter().all(|cache| plan.item(cache)["kind"] == "cache"));
        plan.assert_reason(tree.join("node_modules"), "linked");
        plan.assert_reason(&nameless, "regenerable");
        assert_within(bytes(&plan), everything, 1);
    }
    gleaner("watch --once", &in_tree);
    assert!(in_tree.has("archive-v0") && npm.has("_cacache") && modules.has("cache"));
    assert!(!tree.has("target") && !nameless.exists());

    // The watcher must know it too.
    gleaner("setup --yes", &in_tree);
    let service = machine.home.folder("").shell("cat $(find . -type f -name 'gleaner.[sw]*')");
    assert!(service.contains("UV_CACHE_DIR"), "{service}");
}

#[test]
fn a_pin_that_comes_during_the_run_counts() {
    let machine = Machine::new();
    let (pip, uv) = (machine.pip(), machine.uv(".cache/uv"));
    machine.tool("pip3", &format!("{} pin ~/.cache/uv", crate::support::PROGRAM));
    let receipt = machine.json("apply --caches --yes");
    receipt.assert_outcome(&pip, "pruned", "");
    receipt.assert_outcome(&uv, "skipped", "pinned");
    assert!(uv.has("archive-v0/dangling"));
}

#[test]
fn paths_goals_and_saved_plans_narrow_the_run() {
    let machine = Machine::new();
    let (pip, uv) = (machine.pip(), machine.uv(".cache/uv"));
    machine.json("apply --caches --yes --free 1kB").assert_reason(&uv, "within-limits");
    assert!(machine.json("apply --caches --yes ~/code").find(&uv).is_none());
    machine.json("apply --caches --yes ~/.cache/uv/archive-v0").assert_reason(&uv, "within-limits");
    let save = |name, arguments| {
        machine.home.folder("..").write(name, machine.json(arguments).to_string())
    };
    save("without", "scan");
    save("with", "scan --caches ~/.cache/pip");
    machine.json("apply --caches --yes --plan without");
    machine.json("apply --yes --plan with").assert_outcome(&pip, "skipped", "pass --caches");
    machine.home.write_config("cache.pip.prune = 'pip3 other {path}'");
    machine.json("apply --caches --yes --plan with").assert_outcome(&pip, "skipped", "its command");
    assert_eq!(machine.calls(), "");
    machine.home.write_config("");
    machine.json("apply --caches --yes --plan with ~");
    assert_eq!(machine.calls(), "/ pip3 cache purge --cache-dir ~/.cache/pip\n");
}

#[test]
fn a_command_that_fails_asks_or_hangs_does_not_stop_the_others() {
    let machine = Machine::new();
    let (pip, uv) = (machine.pip(), machine.uv(".cache/uv"));
    let npm = machine.home.folder(".npm").write("_cacache/a", "");
    let yarn = machine.home.folder(".cache/yarn").write("v6/a", "");
    machine.tool("pip3", r"read answer || printf 'no \033[2Janswer' >&2; exit 3");
    machine.tool("npm", "sleep 600");
    machine.tool("yarn", "echo 'Unknown Syntax Error: Unsupported option name'; exit 1");
    machine.home.write_config("cache.npm.timeout = '200ms'");
    let receipt = Ran::of(&mut machine.gleaner("apply --caches --yes --json")).exits(1).json();
    receipt.assert_outcome(&pip, "failed", r"(exit status: 3): no \x1b[2Janswer");
    receipt.assert_outcome(&npm, "failed", "had not finished");
    receipt.assert_outcome(&yarn, "skipped", "not installed");
    receipt.assert_outcome(&uv, "pruned", "");
}

#[test]
fn a_user_adds_a_tool_and_its_path_stays_one_word() {
    let machine = Machine::new();
    let cache = machine.home.folder("a b $(c) {scratch}'").write("old", "").write("new", "");
    machine.tool("acme", r#"rm "${2#--dir=}/old""#);
    machine.home.write_config("[cache.acme]\nat = '$ACME'\nprune = 'acme gc --dir={path}'");
    let ran = Ran::of(machine.gleaner("apply --caches --yes --json").env("ACME", &*cache));
    let receipt = ran.exits(0).json();
    assert!(!cache.has("old") && cache.has("new"));
    // What was shown does the same when it is pasted.
    let shown = receipt.item(&cache)["command"].as_str().unwrap();
    cache.write("old", "").shell(&format!("PATH={}; {shown}", machine.tools.display()));
    assert!(!cache.has("old"));

    for (prune, cause) in [
        ("acme gc", "put {path} in it"),
        ("A={path}", "no program"),
        ("./x {path}", "absolute"),
        ("a '{path}", "quote"),
    ] {
        machine.home.write_config(&format!("[cache.acme]\nat = '$ACME'\nprune = \"{prune}\""));
        Ran::of(&mut machine.gleaner("scan")).complains(2, cause);
    }
}

#[test]
#[ignore = "needs root"]
fn the_receipt_says_what_the_disk_gave() {
    let machine = Machine::new();
    let disk = Mounted::tmpfs(&machine.home.folder(".cache"), "16m");
    let cache = machine.uv(".cache/uv");
    // An environment still has this file, so dropping it gives nothing.
    machine.home.folder(".cache/env").fill("a", 4 * MB);
    cache.hard_link("archive-v0/dangling/b", "../env/a");
    let before = disk.used();
    let receipt = machine.json("apply --caches --only cache --yes");
    assert_eq!(receipt.total("freed_bytes"), before - disk.used());
    assert_within(receipt.total("freed_bytes"), 2 * MB as u64, 1);
    assert_eq!(size(&receipt, &cache, "bytes"), receipt.total("freed_bytes"));
}

#[test]
fn a_folder_that_a_variable_names_is_pruned_only_if_it_has_the_tools_marks_and_nothing_else() {
    let machine = Machine::new();
    machine.tool("pip", "");
    let folder = machine.home.folder("work").write("wheels/vendor.whl", "mine");
    let is_pruned = || {
        let mut apply = machine.gleaner("apply --caches --yes");
        Ran::of(apply.env("PIP_CACHE_DIR", &*folder)).exits(0);
        !machine.calls().is_empty()
    };
    assert!(!is_pruned());
    folder.write("http-v2/a/b/body", "").write("setup.py", "mine");
    assert!(!is_pruned());
    folder.remove("setup.py");
    assert!(is_pruned());
}

#[test]
fn a_cache_that_something_runs_from_is_held_but_not_one_that_is_merely_named() {
    let machine = Machine::new();
    let uv = machine.uv(".cache/uv");
    machine.home.folder("").write(".bashrc", "export PIP_CACHE_DIR=~/.cache/pip");
    machine.home.repository.symlink(".venv/lib/a.py", uv.join("archive-v0/dangling/a"));
    machine.assert_held(&uv, "linked");
}
