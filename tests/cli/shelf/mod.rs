//! Untidy trees go by way of the shelf, and come back as they were.

mod alone;
mod crashes;
mod limits;
mod random;
mod recloned;
mod restores;
mod strangers;
mod way_back;

use std::path::{Path, PathBuf};

use gleaner_testkit::{Folder, Snapshot};
use serde_json::Value;

use crate::support::{Home, Json, Ran};

/// These make the two outputs without a compiler.
pub const QUICK_REBUILDS: &str = "\
    [outputs.rule.node_modules]\n\
    rebuild = ['sh', '-c', 'mkdir -p node_modules/left-pad; cd node_modules; echo {} | tee .package-lock.json > left-pad/package.json']\n\
    [outputs.rule.cargo]\n\
    rebuild = ['sh', '-c', 'mkdir -p target/debug; cd target/debug; : > .cargo-lock; echo built > shop']\n";

/// All that a tree is to its user: its files and modes, its index, its HEAD and its reflog.
struct State {
    files: Snapshot,
    git: String,
}

impl State {
    fn of(tree: &Folder) -> Self {
        let left_out: &[_] = if tree.join(".git").is_dir() {
            &["node_modules", "target", ".git"]
        } else {
            &["node_modules", "target"]
        };
        let script = "export GIT_OPTIONAL_LOCKS=0
            show='git rev-parse HEAD; git symbolic-ref -q HEAD; git ls-files --stage -v; git ls-files --resolve-undo
                git -c core.quotePath status --porcelain=v2; git diff --cached | cksum; git log -g --format=%H HEAD --'
            sh -c \"$show\" 2>&1; git submodule foreach -q --recursive \"$show\" 2>&1 || :";
        Self { files: tree.snapshot().timeless().without(left_out), git: tree.shell(script) }
    }

    #[track_caller]
    fn assert_is_that_of(&self, tree: &Folder) {
        let now = Self::of(tree);
        self.files.assert_same(&now.files);
        assert_eq!(self.git, now.git, "{}", tree.display());
    }
}

impl Home {
    /// An agent's worktree on a branch of its own, in which `script` has run.
    fn untidy_tree(&self, name: &str, script: &str) -> Folder {
        let tree = self
            .repository
            .worktree(format!(".codex/worktrees/{name}/shop"), Some(&format!("codex/{name}")));
        tree.shell(script);
        tree
    }

    /// Lets forty days pass, and applies with `--shelve`.
    #[track_caller]
    fn shelve(&self) -> Json {
        self.age(40);
        self.apply(&["--shelve"])
    }

    fn shelf(&self) -> Vec<Value> {
        self.run(&["shelf", "--json"]).exits(0).json()["entries"].as_array().unwrap().clone()
    }

    fn shelf_folder(&self) -> PathBuf {
        self.home().join(".local/share/gleaner/shelf")
    }

    fn only_entry(&self) -> Folder {
        let [entry] = &self.shelf()[..] else { panic!("{:#?}", self.shelf()) };
        self.folder(self.shelf_folder().join(entry["name"].as_str().unwrap()))
    }

    /// Runs the commands in an entry's note.
    fn open_by_hand(&self, entry: impl AsRef<Path>, into: &str) -> Folder {
        let entry = self.folder(self.shelf_folder().join(entry));
        let note = entry.read("NOTE.txt");
        let commands = note.split_once("for NEW:").unwrap().1;
        entry.shell(&commands.replace(" NEW", &format!(" {}", self.home().join(into).display())));
        self.folder(into)
    }

    fn bring_back(&self, tree: impl AsRef<Path>) -> Ran {
        self.run_on(&["restore"], tree.as_ref())
    }

    /// Deletes the agents' branches, all that no ref names, and gleaner's state folder.
    fn lose_all_but_the_shelf(&self) {
        self.repository.shell(
            "git for-each-ref --format='delete %(refname)' refs/heads/codex refs/heads/topic refs/stash | git update-ref --stdin
             git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        self.folder("").remove(".local/state");
    }

    /// Shelves `trees`, loses all else, and checks that each comes back as it was.
    #[track_caller]
    fn assert_round_trip(&self, trees: &[&Folder]) {
        let before: Vec<_> = trees.iter().map(|tree| State::of(tree)).collect();
        let receipt = self.shelve();
        for tree in trees {
            receipt.assert_reason(tree, "shelved");
            assert!(!tree.exists(), "{:#}", receipt.item(tree));
        }
        self.lose_all_but_the_shelf();
        for (tree, before) in trees.iter().zip(before) {
            self.bring_back(tree).exits(0);
            before.assert_is_that_of(tree);
            tree.git(["fsck", "--no-dangling"]);
        }
        assert_eq!(self.shelf(), [] as [Value; 0]);
    }
}
