//! No ordinary git feature holds a tree for ever, and each comes back with it.

use gleaner_testkit::Folder;

use crate::support::Home;

/// Checks that the trees go, and that undo brings each back with the same files and a clean status.
#[track_caller]
pub fn assert_round_trip(home: &Home, trees: &[&Folder]) {
    let state = |tree: &&Folder| {
        let files = tree.snapshot().timeless().without(&["node_modules", "target"]);
        (files, tree.shell("git status --short; git submodule status --recursive"))
    };
    let before: Vec<_> = trees.iter().map(state).collect();
    let receipt = home.collect(&[]);
    for tree in trees {
        assert!(!tree.exists(), "{:#}", receipt.item(tree));
    }
    home.forget_unreachable();
    home.undo();
    for ((files, status), (files_now, status_now)) in before.iter().zip(trees.iter().map(state)) {
        files.assert_same(&files_now);
        assert_eq!(*status, status_now);
    }
    home.repository.git(["fsck", "--strict"]);
}

#[test]
fn index_formats_and_gits_own_conversions_hold_nothing() {
    let commit =
        "git switch -qc own-$$; git add .; git commit -qm Work; rm a.txt; git checkout -q a.txt";
    let home = Home::new();
    home.repository.git(["config", "extensions.worktreeConfig", "true"]);
    let scripts = [
        "git config --worktree core.splitIndex true; git update-index --split-index",
        "git update-index --index-version 4 --untracked-cache; git config --worktree index.skipHash true",
        "git sparse-checkout set --sparse-index docs",
        "git config --worktree core.fileMode false; chmod +x src/main.rs",
        &format!("echo 'a.txt ident' > .gitattributes; echo '$Id$' > a.txt; {commit}"),
        &format!(
            "echo 'a.txt working-tree-encoding=UTF-16LE' > .gitattributes; printf 'a\\0' > a.txt; {commit}"
        ),
    ];
    let make = |(number, script): (usize, &&str)| {
        let tree = home.tree(&number.to_string());
        tree.shell(script);
        tree
    };
    let trees: Vec<_> = scripts.iter().enumerate().map(make).collect();
    assert_round_trip(&home, &trees.iter().collect::<Vec<_>>());
}

#[test]
fn a_filtered_file_goes_if_the_main_checkout_has_its_bytes_or_the_user_lets_the_filter_run() {
    let home = Home::new();
    home.play(
        "git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'touch ~/ran; tr a-z n-za-m'
         echo '*.secret filter=crypt' > .gitattributes; echo password > a.secret; save",
    );
    let same = home.tree("same");
    let own = home.tree("own").write("b.secret", "token").commit("Token");
    own.git(["switch", "-qc", "token"]);
    let edited = home.tree("edited").write("a.secret", "drowssap\n");
    home.folder("").remove("ran");
    let receipt = home.collect(&[]);
    assert!(receipt.item(&own)["detail"].to_string().contains("trees.filters"));
    assert!(!same.exists() && !home.folder("").has("ran"));
    home.undo();
    assert_eq!(same.read("a.secret"), "password\n");

    home.write_config("trees.filters = ['crypt']");
    assert_round_trip(&home, &[&same, &own]);
    assert_eq!(edited.read("a.secret"), "drowssap\n");
}

#[test]
fn an_untracked_file_that_the_main_checkout_has_too_holds_nothing() {
    let home = Home::new();
    let with_files = |tree: Folder, settings| {
        tree.write(".claude/settings.local.json", settings).write("TODO", "")
    };
    with_files(home.repository.clone(), "{\"a\": 1}");
    let same = with_files(home.tree("same"), "{\"a\": 1}");
    let differing = with_files(home.tree("differing"), "{\"a\": 2}");
    assert_round_trip(&home, &[&same]);
    home.age(15);
    home.scan(&[]).assert_reason(&differing, "unsaved");
}

const UPDATE: &str = "git -c protocol.file.allow=always submodule -q update --init --recursive";

/// A home whose repository has the submodule `library`, which has `deep/inner`.
fn with_submodules(is_in_main: bool) -> (Home, Folder) {
    let home = Home::new();
    let add = "git -c protocol.file.allow=always submodule -q add";
    home.repository("../inner");
    let library = home.repository("../library").fill("large", 2 << 20);
    library.shell(&format!("{add} file://$HOME/../inner deep/inner"));
    library.commit("Inner");
    home.play(&format!("{add} file://$HOME/../library library; save; {UPDATE}"));
    if !is_in_main {
        home.play("git submodule -q deinit library; rm -rf .git/modules");
    }
    (home, library)
}

#[test]
fn submodules_are_checked_out_again_even_at_a_commit_that_their_remote_has_lost() {
    for is_in_main in [true, false] {
        let (home, library) = with_submodules(is_in_main);
        let tree = home.tree("bumped");
        tree.shell(&format!(
            "git switch -qc bump; {UPDATE}; cd library; echo fix > fix; git add fix; git commit -qm Fix
             git push -q origin HEAD:refs/heads/fix; chmod 600 fix; cd ..; git commit -qam Bump"
        ));
        library.shell(
            "git branch -qD fix; git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        home.folder("..").remove("inner");
        assert_round_trip(&home, &[&tree]);
        assert_eq!(tree.shell("cd library; git fsck --no-dangling; git show HEAD:fix"), "fix");
        assert_eq!(tree.shell("cd library/deep/inner; git fsck; git log --format=%s"), "Start");
        let kilobytes: u64 = home.state_folder().shell("du -sk attic | cut -f1").parse().unwrap();
        assert_eq!(kilobytes < 2_000, is_in_main, "history that stays needs no copy: {kilobytes}");
    }
}

#[test]
fn a_submodule_at_a_commit_that_only_a_tag_or_no_ref_names_goes() {
    for after in ["git tag v2", "git update-ref refs/pull/1/head HEAD"] {
        let (home, library) = with_submodules(false);
        let commit = library.shell(&format!(
            "git switch -q --detach; git commit -q --allow-empty -m Release; {after}; git rev-parse HEAD; git switch -q main"
        ));
        home.play(&format!(
            "git update-index --cacheinfo 160000,{commit},library; git commit -qm Bump"
        ));
        let (tree, shallow) = (home.tree("full"), home.tree("shallow"));
        tree.shell(UPDATE);
        shallow.shell(&format!("{UPDATE} --depth 1"));
        shallow.shell("git -C library fetch -q");
        if after.contains("pull") {
            // Nothing tells this from a commit out of a scratch clone, until the main checkout has it too.
            home.age(15);
            home.scan(&[]).assert_reason(&tree, "unlanded");
            home.repository.shell(UPDATE);
        }
        assert_round_trip(&home, &[&tree, &shallow]);
    }
}

#[test]
fn a_submodule_commit_holds_its_tree_unless_something_shows_that_it_is_elsewhere() {
    let (home, _) = with_submodules(true);
    home.folder("..")
        .shell("git clone -q library scratch; cd scratch; git commit -q --allow-empty -m Mine");
    let old = "GIT_COMMITTER_DATE=\"$(($(date +%s) - 3456000)) +0000\" git commit -q --allow-empty -m Mine";
    let stash = "echo // >> src/main.rs; git stash -q; git tag wip stash; git stash drop -q";
    let fetch = "git fetch -q ~/../scratch main; git checkout -q FETCH_HEAD";
    // This notes the commit as fetched from origin, which does not have it.
    let by_id = "git fetch -q origin $(git rev-parse HEAD)";
    let scripts = [
        &format!("{old}; git gc -q"),
        &format!("{old}; git gc -q; {by_id}"),
        "git checkout -q main; git pull -q ~/../scratch main",
        fetch,
        &format!("{fetch}; {by_id}"),
        "git fetch -q --depth 1 file://$HOME/../scratch main; git checkout -q FETCH_HEAD",
        "git fetch -q ~/../scratch main; id=$(git rev-parse FETCH_HEAD); git fetch -q origin $id; git checkout -q $id",
        "git remote add scratch ~/../scratch; git fetch -q scratch; git checkout -q scratch/main",
        stash,
        &format!("{stash}; git gc -q"),
        &format!(
            "export GIT_COMMITTER_DATE=\"$(($(date +%s) + 60)) +0000\"; {stash}; git pack-refs"
        ),
    ];
    let make = |(number, script): (usize, &&str)| {
        let tree = home.tree(&number.to_string());
        tree.shell(&format!(
            "git switch -qc bump-{number}; {UPDATE}; (cd library; {script}); git commit -qam Bump --allow-empty"
        ));
        tree
    };
    let trees: Vec<_> = scripts.iter().enumerate().map(make).collect();
    let receipt = home.collect(&[]);
    let has_gone = |(tree, _): &(&Folder, &str)| receipt.item(tree)["reason"] != "unlanded";
    let gone: Vec<_> = trees.iter().zip(scripts).filter(has_gone).map(|(_, its)| its).collect();
    assert_eq!(gone, [""; 0]);
}

#[test]
fn a_submodule_goes_with_tags_that_its_twin_keeps_and_commits_that_a_tracking_ref_had() {
    let (home, library) = with_submodules(true);
    library.shell(
        "git switch -qc topic; git commit -q --allow-empty -m Draft
         git switch -qd main; git commit -q --allow-empty -m Release; git tag v2; git switch -q main",
    );
    home.play("git -C library fetch -q --tags");
    let (packed, forced) = (home.tree("packed"), home.tree("forced"));
    packed.shell(&format!("{UPDATE}; git -C library gc -q"));
    forced.shell(UPDATE);
    library.git(["branch", "-f", "topic", "main"]);
    forced.git(["-C", "library", "fetch", "-q"]);
    assert_round_trip(&home, &[&packed, &forced]);
}

#[test]
fn a_submodule_comes_back_though_its_twin_has_dropped_a_branch_and_a_tag() {
    let (home, library) = with_submodules(true);
    library.shell(
        "for name in pinned tagged; do git switch -qc $name main; git commit -q --allow-empty -m $name; done
         git tag v2; git switch -q main",
    );
    home.play("cd library; git fetch -q; git branch -q pinned origin/pinned");
    let tree = home.tree("bumped");
    tree.shell(&format!(
        "git switch -qc bump; {UPDATE}; cd library; git checkout -q v2; git checkout -q origin/pinned
         cd ..; git commit -qam Bump"
    ));
    home.collect(&[]);
    assert!(!tree.exists());
    library.shell("git branch -qD pinned tagged; git tag -d v2");
    home.play(
        "cd library; git branch -qD pinned; git tag -d v2; git fetch -qp
         git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    home.undo();
    let library = tree.folder("library");
    assert_eq!(library.shell("git fsck --no-dangling; git log -1 --format=%s"), "pinned");
    assert_eq!(library.shell("git tag; git branch -r --list '*ed'").trim(), "origin/pinned");
    assert!(library.git(["reflog"]).contains("clone:"));
}

#[test]
fn a_dot_git_file_comes_back_with_its_own_mode() {
    let (home, _) = with_submodules(true);
    let tree = home.tree("modes");
    tree.shell(&format!(
        "{UPDATE}; chmod 444 .git?* *.json *.toml; chmod 640 .git; chmod 600 library/.git"
    ));
    assert_round_trip(&home, &[&tree]);
    assert_eq!(tree.shell("ls -l .git library/.git | cut -c1-10 | xargs"), "-rw-r----- -rw-------");
}

#[test]
fn a_tree_stays_away_while_a_moved_worktrees_submodule_takes_its_path_for_its_own() {
    let (home, _) = with_submodules(true);
    let tree = home.tree("twice");
    tree.shell(UPDATE);
    home.age(40);
    home.apply(&[]);
    home.repository.worktree(&*tree, None).shell(UPDATE);
    tree.shell("mv $PWD ~/aside; git -C ~/aside worktree repair");
    home.run_on(&["restore", "--no-rebuild"], &*tree).complains(1, "set core.worktree");
    assert!(!tree.has(".git"));

    home.repository.shell(
        "for path in library library/deep/inner; do
            git config -f \"$(cd ~/aside/$path; cut -c9- .git | sed 's|.*/.git/|.git/|')/config\" core.worktree ~/aside/$path
        done",
    );
    home.run_on(&["restore", "--no-rebuild"], &*tree).exits(0);
}
