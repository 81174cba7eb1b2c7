use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use gleaner_testkit::{Folder, NOBODY, Sandbox, is_root, succeed};
use serde_json::Value;

/// Set `GLEANER_TEST_PROGRAM` to test a program that was built otherwise, such as the static one.
pub const PROGRAM: &str = match option_env!("GLEANER_TEST_PROGRAM") {
    Some(program) => program,
    None => env!("CARGO_BIN_EXE_gleaner"),
};

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub const MB: usize = 1_000_000;
/// In minutes, as `idle_for` takes them.
pub const HOUR: u64 = 60;

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("gleaner prints only UTF-8");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn complains(self, code: i32, cause: &str) -> Self {
        assert!(self.stderr.contains(cause), "{cause:?} is not in:\n{}", self.stderr);
        self.exits(code)
    }

    #[track_caller]
    pub fn json(self) -> Json {
        Json(
            serde_json::from_str(&self.stdout)
                .unwrap_or_else(|_| panic!("no JSON:\n{}", self.stderr)),
        )
    }
}

pub struct Json(pub Value);

impl std::ops::Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Json {
    pub fn items(&self) -> &[Value] {
        self["items"].as_array().unwrap()
    }

    pub fn find(&self, path: impl AsRef<Path>) -> Option<&Value> {
        let path = path.as_ref().to_string_lossy();
        self.items().iter().find(|item| item["path"] == *path && item["kind"] != "branch")
    }

    #[track_caller]
    pub fn item(&self, path: impl AsRef<Path>) -> &Value {
        let found = self.find(&path);
        found.unwrap_or_else(|| panic!("no item {} in {}", path.as_ref().display(), self["items"]))
    }

    #[track_caller]
    pub fn assert_reason(&self, path: impl AsRef<Path>, reason: &str) {
        let item = self.item(path);
        assert_eq!(item["reason"], reason, "{item:#}");
    }

    #[track_caller]
    pub fn assert_outcome(&self, path: impl AsRef<Path>, outcome: &str, detail: &str) {
        let item = self.item(path);
        assert_eq!(item["outcome"], outcome, "{item:#}");
        assert!(item["detail"].as_str().unwrap().contains(detail), "{item:#}");
    }

    pub fn total(&self, name: &str) -> u64 {
        self["totals"][name].as_u64().unwrap()
    }

    /// The paths that go, or went, relative to `base` and sorted.
    pub fn going_under(&self, base: &Path) -> Vec<String> {
        let going = self
            .items()
            .iter()
            .filter(|item| item["verdict"] == "reclaim" && item["kind"] != "branch");
        let below = |item: &Value| {
            Some(Path::new(item["path"].as_str()?).strip_prefix(base).ok()?.to_str()?.to_owned())
        };
        let mut paths: Vec<_> = going.filter_map(below).collect();
        paths.sort();
        paths
    }
}

/// A home with a repository and one ordinary finished tree, whose outputs must go in every test of
/// a hold, so that none can pass by keeping everything.
pub struct Home {
    sandbox: Sandbox,
    pub repository: Folder,
    pub ordinary: Folder,
    unprivileged_program: OnceLock<PathBuf>,
}

impl std::ops::Deref for Home {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Home {
    pub fn new() -> Self {
        Self::within(Sandbox::new())
    }

    pub fn within(sandbox: Sandbox) -> Self {
        sandbox.repository("code/shop");
        Self::within_repository(sandbox)
    }

    /// For a sandbox that has its `code/shop` already.
    pub fn within_repository(sandbox: Sandbox) -> Self {
        let repository = sandbox.folder("code/shop");
        let ordinary = repository.finished_worktree(".codex/worktrees/0000/shop");
        Self { sandbox, repository, ordinary, unprivileged_program: OnceLock::new() }
    }

    /// Another finished tree of the same repository.
    pub fn tree(&self, name: &str) -> Folder {
        self.repository.finished_worktree(format!(".codex/worktrees/{name}/shop"))
    }

    /// A tree with outputs, as Claude Code makes them.
    pub fn claudes_tree(&self, name: &str) -> Folder {
        let tree = format!("code/shop/.claude/worktrees/{name}");
        self.repository.write(".git/info/exclude", ".claude/\n");
        self.repository.worktree(tree, Some(&format!("worktree-{name}"))).with_outputs()
    }

    /// The same with a commit of its own, which main has gained by a squash.
    pub fn landed_tree(&self, name: &str) -> Folder {
        let tree = self.claudes_tree(name).write(format!("{name}.js"), name).commit("Work");
        self.repository
            .shell(&format!("git merge -q --squash worktree-{name}; git commit -qm Squash"));
        tree
    }

    pub fn has_branch(&self, name: &str) -> bool {
        !self.repository.git(["branch", "--list", name]).is_empty()
    }

    /// Runs a command that a screen has printed.
    pub fn paste(&self, command: &str) -> Ran {
        let script = format!("gleaner() {{ \"$0\" \"$@\"; }}; {command}");
        Ran::of(self.command("sh").args(["-ec", &script, PROGRAM]))
    }

    /// From here on gleaner runs without root's powers, and owns the sandbox.
    pub fn drop_privileges(&self) {
        if is_root() {
            let copy = self.root().join("gleaner");
            succeed(self.command("cp").arg(PROGRAM).arg(&copy));
            succeed(
                self.command("chown").args(["-Rh", &format!("{NOBODY}:{NOBODY}")]).arg(self.root()),
            );
            self.unprivileged_program.set(copy).unwrap();
        }
    }

    pub fn gleaner(&self) -> Command {
        let Some(copy) = self.unprivileged_program.get() else { return self.command(PROGRAM) };
        let mut command = self.command(copy);
        command.uid(NOBODY).gid(NOBODY);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.gleaner().args(arguments))
    }

    pub fn run_on(&self, arguments: &[&str], path: impl AsRef<OsStr>) -> Ran {
        Ran::of(self.gleaner().args(arguments).arg(path))
    }

    #[track_caller]
    pub fn scan(&self, options: &[&str]) -> Json {
        self.run(&[&["scan", "--json"], options].concat()).exits(0).json()
    }

    /// Applies, and checks that the ordinary tree lost its outputs.
    #[track_caller]
    pub fn apply(&self, options: &[&str]) -> Json {
        let receipt = self.run(&[&["apply", "--yes", "--json"], options].concat()).exits(0).json();
        assert!(
            !self.ordinary.has("node_modules") && !self.ordinary.has("target"),
            "{:#}",
            receipt.0
        );
        receipt
    }

    /// Applies, and checks that `tree` is kept whole for `reason`.
    #[track_caller]
    pub fn assert_tree_held(&self, tree: &Folder, reason: &str, options: &[&str]) -> Json {
        let before = tree.snapshot();
        let receipt = self.apply(options);
        receipt.assert_reason(tree, reason);
        receipt.assert_reason(tree.join("node_modules"), reason);
        before.assert_same(&tree.snapshot());
        receipt
    }

    /// Applies, and checks that this one output of `tree` is kept whole for `reason`.
    #[track_caller]
    pub fn assert_output_held(&self, tree: &Folder, output: &str, reason: &str) -> Json {
        let before = tree.folder(output).snapshot();
        let receipt = self.apply(&[]);
        receipt.assert_reason(tree.join(output), reason);
        before.assert_same(&tree.folder(output).snapshot());
        assert!(!tree.has(if output == "target" { "node_modules" } else { "target" }));
        receipt
    }

    pub fn temp(&self) -> Folder {
        self.folder("../tmp")
    }

    /// Applies, and checks which of `files` below `folder` are left.
    #[track_caller]
    pub fn assert_takes(&self, folder: &Folder, going: &[&str], staying: &[&str]) -> Json {
        assert!(going.iter().all(|file| folder.has(file)));
        let receipt = self.apply(&[]);
        let wrong = going.iter().filter(|file| folder.has(file));
        let wrong: Vec<_> = wrong.chain(staying.iter().filter(|file| !folder.has(file))).collect();
        assert!(wrong.is_empty(), "{wrong:?} in {:#}", receipt["items"]);
        receipt
    }

    pub fn state_folder(&self) -> Folder {
        self.folder(".local/state/gleaner")
    }

    /// No hook launches a pass for the next five minutes.
    pub fn put_off_passes(&self) {
        self.state_folder().write("last-pass", "");
    }

    /// `text` without the sandbox's path, and with a mark for each size.
    pub fn redacted(&self, text: &str) -> String {
        let text = text.replace(self.root().to_str().unwrap(), "[root]");
        let redact = |line: &str| {
            let mut words: Vec<&str> = Vec::new();
            for word in line.split_whitespace() {
                let unit = word.trim_end_matches([',', '.', ':', ';']);
                if ["B", "kB", "MB", "GB", "TB"].contains(&unit) {
                    words.pop();
                    words.push("[size]");
                } else {
                    words.push(if word.ends_with('%') { "[percent]" } else { word });
                }
            }
            words.join(" ")
        };
        text.lines().map(redact).collect::<Vec<_>>().join("\n")
    }
}

#[track_caller]
pub fn assert_within(actual: u64, expected: u64, percent: u64) {
    assert!(
        actual.abs_diff(expected) * 100 <= expected * percent,
        "{actual} is not within {percent}% of {expected}"
    );
}

/// Waits for another process to do something. The limit only ends a test that would hang.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !has_happened() {
        assert!(began.elapsed().as_secs() < 90, "this never happened: {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
