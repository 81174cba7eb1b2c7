//! Seeded random dirty trees come back identical in files, modes, index and HEAD.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use fastrand::Rng;
use gleaner_testkit::{Folder, is_long_run};

use super::State;
use crate::support::Home;

const NAMES: [&[u8]; 12] = [
    b"src/main.rs",
    b"package.json",
    b"docs/guide.md",
    b"docs",
    b"run.sh",
    b".env",
    b"new/deep/file",
    b"a b\n\x1b[2J'\"",
    b":(top)*",
    b"-rf",
    b"caf\xc3\xa9/\\x",
    &[b'n'; 180],
];

/// Each is run with a name as `$f` and a random word as `$w`. One that fails has still done something.
const STEPS: [&str; 26] = [
    "echo $w >> \"$f\"",
    "echo $w > \"$f\"; git add -f -- \"$f\"",
    "echo $w > \"$f\"; git add -f -- \"$f\"; echo edited >> \"$f\"",
    "echo $w > \"$f\"; git add -f -- \"$f\"; rm -- \"$f\"",
    "echo $w > \"$f\"; git add -N -- \"$f\"",
    "rm -rf -- \"$f\"",
    "git rm -rq --cached -- \"$f\"",
    "git mv -- \"$f\" moved-$w",
    "rm -rf -- \"$f\"; mkdir -- \"$f\"",
    "rm -rf -- \"$f\"; ln -s -- ./no//$w/ \"$f\"",
    "ln -- \"$f\" link-$w",
    "chmod -- +x \"$f\"",
    "chmod -- go-rwx \"$f\" .",
    "mkdir -p locked-$w/empty; echo $w > locked-$w/file; chmod 500 locked-$w",
    "git update-index --assume-unchanged -- \"$f\"; echo $w >> \"$f\"",
    "git update-index --skip-worktree -- \"$f\"; rm -- \"$f\"",
    "echo $w > \"$f\"; git add -A; git commit -qm $w",
    "git commit -q --allow-empty -m $w; git reset -q --soft HEAD^",
    "git switch -q --detach; git commit -q --allow-empty -m $w",
    "echo $w > docs/guide.md; git commit -qam $w; git merge topic",
    "echo $w > docs/guide.md; git commit -qam $w; git cherry-pick topic; git add docs",
    "git sparse-checkout set src",
    "git submodule -q update --init; echo $w > lib/new; echo $w >> lib/lib.rs; git -C lib add new",
    "git submodule -q update --init; git -C lib commit -q --allow-empty -m $w",
    "git submodule -q update --init; git -C lib commit -q --allow-empty -m $w; git add lib; git submodule -q deinit -f lib",
    "git submodule -q add ../library added-$w",
];

fn dirty(tree: &Folder, random: &mut Rng) {
    for _ in 0..random.usize(1..9) {
        let (step, mut name) =
            (random.choice(STEPS).unwrap(), random.choice(NAMES).unwrap().to_vec());
        // macOS has only names that are UTF-8.
        name.extend((cfg!(target_os = "linux") && random.u8(..8) == 0).then_some(0xff));
        println!("  {step}  with {}", name.escape_ascii());
        let mut shell = tree.command("sh");
        shell
            .env("f", OsStr::from_bytes(&name))
            .env("w", random.u32(..).to_string())
            .env("GIT_LITERAL_PATHSPECS", "1");
        shell
            .args(["-c", &format!("mkdir -p -- \"$(dirname -- \"$f\")\"; {step}")])
            .output()
            .unwrap();
    }
}

#[test]
fn random_dirty_trees_come_back_identical() {
    for seed in 0..if is_long_run() { 40 } else { 3 } {
        let (home, mut random) = (Home::new(), Rng::with_seed(seed));
        home.folder("").write(".gitconfig", "[protocol \"file\"]\nallow = always\n");
        home.folder("code/library")
            .write("lib.rs", "lib")
            .shell("git init -q; git add .; git commit -qm Library");
        home.repository.write("docs/guide.md", "guide\n").script("run.sh", "").shell(
            "git submodule -q add ../library lib; git add .; git commit -qm More
             git switch -qc topic; echo topic > docs/guide.md; git commit -qam Topic; git switch -q main",
        );
        let make = |number: usize| {
            println!("seed {seed}, tree {number}");
            let tree = home.untidy_tree(&number.to_string(), "echo notes > NOTES.md");
            dirty(&tree, &mut random);
            let before = State::of(&tree.write("untracked", ""));
            (tree, before)
        };
        let trees: Vec<_> = (0..8).map(make).collect();
        let receipt = home.shelve();
        home.lose_all_but_the_shelf();
        for (tree, before) in &trees {
            receipt.assert_outcome(tree, "removed", "on the shelf");
            home.bring_back(tree).exits(0);
            before.assert_is_that_of(tree);
            tree.shell("git fsck --no-dangling; for its in $(find $(git rev-parse --git-dir) -path '*/modules/*' -name objects); do
                git --git-dir ${its%/*} --work-tree . fsck --no-dangling; done");
        }
        assert!(home.shelf().is_empty(), "{:#?}", home.shelf());
    }
}
