//! What holds for a tree that comes back, whether from the attic or from the shelf.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gleaner_testkit::Folder;
use rustix::fs::XattrFlags;

use super::{QUICK_REBUILDS, State};
use crate::support::{Home, Ran, eventually};

/// Runs `test` with a clean tree, which goes to the attic, and with an untidy one.
fn for_attic_and_shelf(test: impl Fn(&Home, &Folder, bool)) {
    for is_shelved in [false, true] {
        println!("shelved: {is_shelved}");
        let home = Home::new();
        home.write_config(QUICK_REBUILDS);
        home.repository.write(".env", "KEY=1");
        let notes = if is_shelved { "echo notes > NOTES.md" } else { "" };
        test(&home, &home.untidy_tree("a", notes).write(".env", "KEY=1"), is_shelved);
    }
}

fn git_dir(tree: &Folder) -> String {
    tree.git(["rev-parse", "--absolute-git-dir"])
}

#[test]
fn a_tree_that_came_back_and_was_moved_shares_its_git_folder_with_no_other() {
    for then in ["", "git worktree prune", "git worktree repair ~/moved"] {
        let home = Home::new();
        let tree = home.untidy_tree("a", "");
        home.shelve();
        home.bring_back(&tree).exits(0);
        let first = git_dir(&tree);
        home.folder("").rename(&tree, "moved");
        home.repository.shell(then);
        if then.is_empty() {
            home.bring_back(&tree).complains(1, "git worktree repair");
            assert!(!tree.exists() && git_dir(&home.folder("moved")) == first);
        } else {
            home.bring_back(&tree).exits(0);
            assert_ne!(git_dir(&tree), first);
        }
    }
}

#[test]
fn nothing_is_written_into_another_repositorys_tree() {
    let check = |home: &Home, tree: &Folder| {
        let other = home.folder("code/other").write("own.rs", "own").with_projects();
        other.shell("git init -q; git add .; git commit -qm Other");
        other.worktree(tree, None);
        let before = tree.snapshot();
        for path in [tree.to_path_buf(), tree.join("target")] {
            home.bring_back(path).complains(1, "something else is at");
            before.assert_same(&tree.snapshot());
        }
        // Any tree of its own repository will do.
        other.git(["worktree", "remove", tree.to_str().unwrap()]);
    };
    for_attic_and_shelf(|home, tree, _| {
        tree.with_outputs().write("target/findings.md", "mine");
        home.shelve();
        check(home, tree);
        home.bring_back(tree).exits(0);
        assert!(tree.has("target/debug/shop") && tree.has("target/findings.md"));
    });

    // Gleaner took only its outputs, and the user the rest.
    for forgets in [false, true] {
        let home = Home::new();
        home.write_config(QUICK_REBUILDS);
        let tree = home.tree("a").write("target/findings.md", "mine").age(5);
        home.apply(&[]);
        home.repository.git(["worktree", "remove", tree.to_str().unwrap()]);
        if forgets {
            home.folder("").remove(".local/state");
        }
        check(&home, &tree);
        home.repository.worktree(&tree, None);
        home.bring_back(&tree).exits(0);
        assert!(tree.has("target/findings.md"));
    }
}

#[test]
fn undo_writes_nothing_into_another_repository() {
    let home = Home::new();
    home.untidy_tree("a", "git commit -q --allow-empty -m Work");
    home.shelve();
    home.folder("code").rename("shop", "moved").shell("git init -q shop");
    let before = home.repository.snapshot();
    let undone = home.run(&["undo", "--yes"]).exits(1);
    assert!(undone.stdout.contains("no longer at"), "{}", undone.stdout);
    before.assert_same(&home.repository.snapshot());
}

/// A group of this user's that a new file does not get.
fn other_group(home: &Home) -> u32 {
    let usual = home.home().metadata().unwrap().gid();
    let own = home.folder("").shell("id -G");
    let mut own = own.split(' ').map(|group| group.parse().unwrap());
    if gleaner_testkit::is_root() { 4242 } else { own.find(|its| *its != usual).unwrap_or(usual) }
}

const ATTRIBUTE: &str = "user.origin";

fn mark(path: &Path, group: u32) {
    std::os::unix::fs::chown(path, None, Some(group)).unwrap();
    let value = [b"two\nlines\0\xff", path.as_os_str().as_encoded_bytes()].concat();
    rustix::fs::setxattr(path, ATTRIBUTE, &value, XattrFlags::empty()).unwrap();
}

fn access(path: &Path) -> (u32, u32, Option<Vec<u8>>) {
    let (metadata, mut value) = (path.metadata().unwrap(), vec![0; 4096]);
    let length = rustix::fs::getxattr(path, ATTRIBUTE, &mut value[..]).ok();
    (metadata.mode(), metadata.gid(), length.map(|length| value[..length].into()))
}

#[test]
fn modes_groups_and_extended_attributes_come_back_also_of_the_folder_above() {
    for_attic_and_shelf(|home, tree, is_shelved| {
        tree.with_outputs().write("target/notes/findings.md", "mine");
        let above = tree.parent().unwrap();
        let names = ["", ".env", "src", "src/main.rs", "target/notes", "target/notes/findings.md"];
        let mut paths = Vec::from(names.map(|name| tree.join(name)));
        paths.extend(is_shelved.then(|| tree.join("NOTES.md")).into_iter().chain([above.into()]));
        for path in &paths {
            mark(path, other_group(home));
        }
        tree.chmod(above, 0o710).chmod(".env", 0o440).chmod("target", 0o700);
        paths.extend(["Cargo.toml", "target"].map(|name| tree.join(name)));
        let all = || paths.iter().map(|path| (path, access(path))).collect::<Vec<_>>();
        let before = all();
        home.shelve();
        assert!(!above.exists());
        home.bring_back(tree).exits(0);
        assert_eq!(all(), before);
        assert!(home.shelf().is_empty() && access(&home.repository.join(".env")).2.is_none());
    });
}

#[test]
fn a_conversation_comes_back_with_those_too() {
    let home = Home::new();
    home.write_config("[store.app]\nroot = '~/app'\nbucket.talks = { entries = '*/*.json', class = 'history', ttl = '1d', keep_newest = 0 }");
    let app = home.folder("app").write("shop/a.json", "A").chmod("shop", 0o710);
    let paths = ["shop", "shop/a.json"].map(|name| app.join(name));
    for path in &paths {
        mark(path, other_group(&home));
    }
    let before = paths.each_ref().map(|path| access(path));
    home.age(40);
    home.apply(&["--history"]);
    app.shell("[ ! -d shop ] || rmdir shop");
    home.bring_back(&paths[1]).exits(0);
    assert_eq!(paths.each_ref().map(|path| access(path)), before);
}

#[test]
#[ignore = "needs root"]
fn a_group_that_cannot_be_given_back_opens_the_file_to_no_other() {
    let home = Home::new();
    let tree = home.untidy_tree("a", "echo KEY=1 > .env; chmod 640 .env");
    home.age(40);
    home.drop_privileges();
    std::os::unix::fs::chown(tree.join(".env"), None, Some(4242)).unwrap();
    home.apply(&["--shelve"]);
    assert!(home.bring_back(&tree).exits(0).stdout.contains("stays on the shelf"));
    assert_eq!(access(&tree.join(".env")).0 & 0o777, 0o600);
}

#[test]
fn relative_paths_stay_relative_even_under_another_name() {
    for is_taken in [false, true] {
        for_attic_and_shelf(|home, tree, _| {
            // As `worktree.useRelativePaths` has them.
            let admin = home.folder(git_dir(tree));
            let name = admin.file_name().unwrap().to_str().unwrap();
            let back = "../../../../../.codex/worktrees/a/shop/.git\n";
            let forth = format!("gitdir: ../../../../code/shop/.git/worktrees/{name}");
            admin.write("gitdir", back);
            tree.write(".git", format!("{forth}\n"));
            home.shelve();
            if is_taken {
                home.repository.worktree(format!("code/{name}"), None);
            }
            home.run(&["undo", "--yes"]).exits(0);
            assert_eq!(tree.read(".git"), format!("{forth}{}\n", if is_taken { "-1" } else { "" }));
            assert_eq!(home.folder(git_dir(tree)).read("gitdir"), back);
        });
    }
}

#[test]
fn a_copy_that_cannot_be_read_is_not_called_lost() {
    let damages = [
        "head -c 40 $record > cut; mv cut $record",
        "echo '{\"version\": 99}' > $record; [ ! -f NOTE.txt ] || echo Other > NOTE.txt",
    ];
    for damage in damages {
        for_attic_and_shelf(|home, tree, is_shelved| {
            home.shelve();
            let (copy, record) = if is_shelved {
                (home.only_entry(), "entry.json")
            } else {
                (home.folder(home.state_folder().shell("echo $PWD/attic/*")), "record.json")
            };
            copy.shell(&format!("record={record}; {damage}"));
            let place = format!("its files are in {}", copy.display());
            let why = home.run_on(&["why", "--json"], tree.join("src")).complains(1, &place).json();
            assert_eq!(why["gone"][0]["way_back"], "unreadable");
            home.bring_back(tree).complains(1, &place);
            let undone = home.run(&["undo", "--yes", "--json"]).exits(1).stdout;
            assert!(undone.contains(copy.to_str().unwrap()), "{undone}");

            // Nor when the log cannot say whose it is.
            home.state_folder().shell("rm ledger.sqlite*");
            let said = home.run_on(&["why"], tree);
            assert!(said.code != Some(0) && said.stderr.contains(&place), "{}", said.stderr);
        });
    }
}

#[test]
fn strays_that_cannot_be_read_fail_the_restore_of_their_tree() {
    let home = Home::new();
    home.write_config(QUICK_REBUILDS);
    let tree = home.tree("a").write("target/findings.md", "mine").age(5);
    home.apply(&[]);
    let entry = home.only_entry().write("entry.json", "{");
    Ran::of(home.gleaner().arg("restore").current_dir(&tree)).complains(1, entry.to_str().unwrap());
    assert!(tree.has("target/debug/shop"));
    home.bring_back(&tree).complains(1, entry.to_str().unwrap());
}

/// Kills a restore when it first reads the tree's blobs, by which time git knows the tree.
fn kill_early(home: &Home, tree: &Folder) {
    let (git, bin) = (home.repository.shell("command -v git"), home.folder("../bin"));
    let script = format!(
        "case \"$*\" in *'cat-file --batch') kill -KILL $PPID; exit;; esac\nexec {git} \"$@\""
    );
    bin.script("git", &script);
    let mut restore = home.gleaner();
    restore.env("PATH", format!("{}:/usr/bin:/bin", bin.display())).arg("restore").arg(tree);
    assert_eq!(Ran::of(&mut restore).code, None);
    eventually("git ends", || !crate::fail_points::is_anyone_in(&home.repository));
    assert!(home.repository.git(["worktree", "list"]).contains("locked"));
}

#[test]
fn the_next_run_takes_back_a_restore_that_was_killed_early() {
    for_attic_and_shelf(|home, tree, _| {
        let before = State::of(tree);
        home.shelve();
        kill_early(home, tree);
        home.apply(&[]);
        assert_eq!(home.repository.git(["worktree", "list"]).lines().count(), 1);
        home.repository
            .shell("git switch -q codex/a 2>&- || git switch -qc codex/a; git switch -q main");
        home.bring_back(tree).exits(0);
        before.assert_is_that_of(tree);
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn the_next_run_finishes_a_restore_that_was_killed_late() {
    for next in [&["restore", "~/.codex/worktrees/a/shop"], &["apply", "--yes"]] {
        for_attic_and_shelf(|home, tree, _| {
            let lock = format!("{}/locked", git_dir(tree));
            home.shelve();
            let mut strace = home.command("strace");
            strace.args([
                "-P",
                &lock,
                "-e",
                "inject=/^unlink:signal=KILL",
                crate::support::PROGRAM,
            ]);
            assert_eq!(Ran::of(strace.arg("restore").arg(tree)).code, None);
            tree.shell("echo more >> src/main.rs");
            home.run(next).exits(0);
            assert!(home.shelf().is_empty() && !Path::new(&lock).exists());
            assert!(tree.read("src/main.rs").ends_with("more\n"));
        });
    }
}

#[test]
fn a_placeholder_that_git_repaired_is_not_taken_for_the_tree() {
    for forgets in [false, true] {
        for_attic_and_shelf(|home, tree, _| {
            crate::resuming::codex_has_threads_in(home, &[tree]);
            let before = State::of(tree);
            home.shelve();
            kill_early(home, tree);
            home.repository.shell("git worktree repair 2>&1");
            assert_eq!(tree.shell("ls -A"), ".git");
            if forgets {
                home.state_folder().remove("restoring");
            }
            assert_eq!(
                home.run_on(&["why", "--json"], tree).exits(0).json()["gone"][0]["kind"],
                "tree"
            );
            home.bring_back(tree).exits(0);
            before.assert_is_that_of(tree);
            assert!(!home.repository.git(["worktree", "list"]).contains("locked"));
        });
    }
}

#[test]
fn what_was_done_in_a_killed_restores_git_folder_is_not_taken_back() {
    let home = Home::new();
    let tree = home.untidy_tree("a", "");
    home.shelve();
    kill_early(&home, &tree);
    home.folder(&tree)
        .shell("git -C ~/code/shop worktree repair 2>&1; echo mine > staged; git add staged");
    home.apply(&[]);
    assert_eq!(tree.git(["show", ":staged"]), "mine");
    assert!(!home.repository.git(["worktree", "list"]).contains("locked"));
}

#[test]
fn a_git_file_that_has_to_name_another_folder_keeps_its_mode_and_attributes() {
    for_attic_and_shelf(|home, tree, _| {
        let (pointer, admin) = (tree.join(".git"), tree.git(["rev-parse", "--absolute-git-dir"]));
        mark(&pointer, other_group(home));
        let before = access(&pointer);
        home.shelve();
        std::fs::create_dir_all(&admin).unwrap();
        home.run_on(&["restore", "--no-rebuild"], tree).exits(0);
        assert_ne!(tree.git(["rev-parse", "--absolute-git-dir"]), admin);
        assert_eq!(access(&pointer), before);
    });
}

#[test]
fn a_tree_that_cannot_come_back_leaves_no_branch() {
    for_attic_and_shelf(|home, tree, _| {
        home.age(40);
        home.apply(&["--shelve", "--only", "tree"]);
        home.repository.git(["branch", "-D", "codex/a"]);
        home.repository.worktree(tree, None).shell("mv ../shop ../moved");
        home.run_on(&["restore", "--no-rebuild"], tree).exits(1);
        assert_eq!(home.repository.git(["branch", "--list", "codex/a"]), "");
    });
}
