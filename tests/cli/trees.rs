//! Whole worktrees: when one holds nothing of its own, and the way back.

use gleaner_testkit::{AllOfSome, Folder};

use crate::support::{Home, Json};

impl Home {
    /// Applies once everything has been idle for longer than a tree waits.
    #[track_caller]
    pub fn collect(&self, options: &[&str]) -> Json {
        self.age(15);
        let receipt = self.apply(options);
        assert!(!self.ordinary.exists(), "{}", receipt.item(&self.ordinary));
        receipt
    }

    #[track_caller]
    pub fn undo(&self) -> Json {
        self.run(&["undo", "--yes", "--json"]).exits(0).json()
    }

    pub fn forget_unreachable(&self) {
        self.repository
            .shell("git reflog expire --expire-unreachable=now --all; git gc -q --prune=now");
    }
}

/// Makes a tree for each script, and checks that each is kept for `reason` with all but its outputs.
fn each_is_kept(home: &Home, reason: &str, scripts: &[&str]) -> Json {
    let make = |(number, script): (usize, &&str)| {
        let tree = home.tree(&number.to_string());
        tree.shell(script);
        tree
    };
    let trees: Vec<_> = scripts.iter().enumerate().map(make).collect();
    let snapshot = |tree: &Folder| tree.snapshot().without(&["node_modules", "target"]).timeless();
    let before: Vec<_> = trees.iter().map(snapshot).collect();
    let receipt = home.collect(&[]);
    for ((tree, before), script) in trees.iter().zip(before).zip(scripts) {
        assert_eq!(receipt.item(tree)["reason"], reason, "{script}: {}", receipt.item(tree));
        before.assert_same(&snapshot(tree));
        assert!(!tree.has("node_modules"), "{script}");
        tree.git(["rev-parse", "HEAD"]);
    }
    receipt
}

#[test]
fn a_tree_waits_fourteen_days_and_a_newborn_at_an_old_commit_is_recent() {
    let home = Home::new();
    home.age(13);
    home.apply(&[]).assert_reason(&home.ordinary, "recent");
    home.age(15);
    let newborn = home.repository.worktree(".codex/worktrees/new/shop", None);
    let receipt = home.apply(&[]);
    receipt.assert_reason(&newborn, "recent");
    receipt.assert_reason(&home.ordinary, "reproducible");
    assert!(newborn.has(".git") && !home.ordinary.exists());
}

#[test]
fn files_that_exist_nowhere_else_are_unsaved() {
    let home = Home::new();
    home.repository
        .write(".env", "KEY=1")
        .write("draft.md", "same")
        .write(".git/info/exclude", "notes\n*.db\n");
    home.repository.git(["config", "status.showUntrackedFiles", "no"]);
    home.repository.git(["config", "filter.strip.clean", "sed /result/d"]);
    each_is_kept(&home, "unsaved", &[
        "echo KEY=2 > .env",
        "echo rows > dev.db",
        "mkdir -p notes/deep; echo idea > notes/deep/a.md",
        "touch new.rs",
        "printf SAME > draft.md",
        "ln -s /somewhere link",
        "echo // >> src/main.rs",
        "chmod +x src/main.rs",
        "rm src/main.rs",
        "rm src/main.rs; mkdir src/main.rs; touch src/main.rs/.DS_Store",
        "git rm -q --cached src/main.rs",
        "echo // >> src/main.rs; git add .; git show HEAD:src/main.rs > src/main.rs",
        "git update-index --assume-unchanged src/main.rs; echo // >> src/main.rs",
        "git update-index --skip-worktree src/main.rs; echo // >> src/main.rs",
        "git switch -qc notebook; echo '*.ipynb filter=strip' > .gitattributes; printf 'code\\nresult\\n' > a.ipynb
         git add .; git commit -qm Notebook; test -z \"$(git status --porcelain)\"",
    ]);
}

#[test]
fn state_in_the_admin_folder_is_unlanded() {
    let home = Home::new();
    home.repository("../library");
    let commit = "echo $PWD > work; git add .; git commit -qm Work";
    let submodule = "git switch -qc with-$$; git -c protocol.file.allow=always submodule add -q ~/../library library; git commit -qm Library";
    let receipt = each_is_kept(
        &home,
        "unlanded",
        &[
            &format!("{commit}; git commit -q --allow-empty -m More"),
            &format!("{commit}; git update-ref refs/worktree/mine HEAD; git checkout -q main~0"),
            &format!(
                "git switch -qc paused; {commit}; git rebase -q --exec false main 2>/dev/null || true"
            ),
            "git bisect start",
            &format!("{submodule}; cd library; {commit}; cd ..; git commit -qam Bump"),
            &format!(
                "{submodule}; cd library; git switch -qc mine; {commit}; git switch -q main; cd ..; git submodule -q deinit library"
            ),
        ],
    );
    let first = receipt.item(home.home().join(".codex/worktrees/0/shop"));
    assert_eq!(first["detail"], "2 commits exist only here");
}

#[test]
fn a_tree_stays_with_an_output_that_is_held_or_a_repository_in_it() {
    let home = Home::new();
    each_is_kept(&home, "precious", &["mkdir target/deploy; touch target/deploy/x-keypair.json"]);
    each_is_kept(
        &Home::new(),
        "nested-repo",
        &["git clone -q ~/code/shop vendor/shop", "git init -q .mypy_cache/mine"],
    );
    let home = Home::new();
    let tree = home.tree("pinned");
    home.run_on(&["pin"], tree.join("src/main.rs")).exits(0);
    home.collect(&[]).assert_reason(&tree, "pinned");
}

#[test]
fn only_an_agents_linked_worktrees_go() {
    let home = Home::new();
    home.write_config("trees.places = [\"~/mine/*\"]");
    let worktree = |path| home.repository.worktree(path, None).with_outputs();
    let staying = [
        "code/by-hand",
        "mine/a",
        "conductor/workspaces/shop/a",
        ".claude-squad/worktrees/a",
        ".codeaf/trees/a",
    ]
    .map(worktree);
    let clone = home.repository(".cursor/worktrees/shop/clone").with_outputs();
    let going =
        ["code/shop/.claude/worktrees/a", ".cursor/worktrees/shop/a", "../jobs/a"].map(worktree);
    for registered in [&going[2], &staying[4]] {
        home.session("end", &home.start(registered, &[])).exits(0);
    }
    home.let_days_pass(15);
    home.collect(&[]);
    assert!(staying.iter().chain([&clone]).all(|tree| tree.has(".git") && !tree.has("target")));
    assert!(going.iter().all(|tree| !tree.exists()));
}

#[test]
fn its_registration_goes_with_it_and_no_others() {
    let home = Home::new();
    let away = home.repository.worktree("../drive/shop", Some("claude/away"));
    home.folder("..").rename("drive", "unplugged");
    home.collect(&[]).assert_branch("claude/away", "checked-out");
    let listed = home.repository.git(["worktree", "list"]);
    assert!(listed.contains(away.to_str().unwrap()) && !listed.contains("0000"), "{listed}");
    assert_eq!(home.folder("").shell("find . -name '.gleaner-*'"), "");
}

#[test]
fn an_unlanded_branch_outlives_its_tree_and_a_landed_one_goes_with_it() {
    let home = Home::new();
    let work = |name: &str, branch| {
        home.repository
            .worktree(format!(".cursor/worktrees/shop/{name}"), branch)
            .write(name, name)
            .commit(name)
    };
    let trees = [
        work("open", Some("open")),
        work("done", Some("done")),
        work("detached", None),
        work("tagged", None),
    ];
    for tree in &trees[1..3] {
        home.repository.shell(&format!(
            "git merge -q --squash {}; git commit -qm Squash",
            tree.git(["rev-parse", "HEAD"])
        ));
    }
    trees[3].git(["tag", "v1"]);
    let receipt = home.collect(&[]);
    assert!(trees.iter().all(|tree| !tree.exists()));
    receipt.assert_branch("open", "unlanded");
    receipt.assert_branch("done", "content-landed");
    assert_eq!(home.branches(), ["main", "open"]);
}

#[test]
fn undo_brings_a_tree_back_as_it_was_after_git_has_forgotten_it() {
    let home = Home::new();
    let main = &home.repository;
    main.write(".env", "KEY=1")
        .with_outputs()
        .write(".gitattributes", "*.bat eol=crlf\n")
        .write("run.bat", "a\r\nb\r\n");
    main.script("tool.sh", "")
        .symlink("shortcut", "src")
        .write("docs/left-out.md", "")
        .commit("More");
    let tree = main.worktree(".cursor/worktrees/shop/done", Some("cursor/done"));
    let dropped = tree.write("dropped", "an idea").commit("Dropped").git(["rev-parse", "HEAD"]);
    tree.shell("git reset -q --hard main; git sparse-checkout set src; echo done > done; git add .; git commit -qm Done");
    main.shell("git merge -q --squash cursor/done; git commit -qm Squash; git branch -q --set-upstream-to=main cursor/done");
    tree.write(".env", "KEY=1").symlink("node_modules", main.join("node_modules"));
    let before = tree.snapshot().timeless();
    tree.write(".DS_Store", "").write("src/__pycache__/a.pyc", "").write("a.tsbuildinfo", "");
    let refs = main.git(["for-each-ref", "--format=%(refname)"]);

    home.collect(&[]);
    assert!(!tree.exists() && !main.read(".git/config").contains("cursor/done"));
    assert_eq!(main.git(["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert!(home.run(&[]).stdout.contains("The attic holds"));
    home.forget_unreachable();
    main.write(".env", "KEY=2");
    home.run(&["undo"]).complains(2, "--yes");
    assert!(!tree.exists());

    home.undo();
    before.assert_same(&tree.snapshot().timeless());
    assert_eq!(main.git(["for-each-ref", "--format=%(refname)"]), refs);
    assert_eq!(
        tree.git(["status", "--short", "--branch"]),
        "## cursor/done...main [ahead 1, behind 1]"
    );
    assert_eq!(tree.git(["show", &format!("{dropped}:dropped")]), "an idea");
    assert!(tree.git(["reflog", "--format=%H"]).contains(&dropped));
    main.git(["fsck", "--strict"]);
    assert!(home.run_on(&["why"], &home.ordinary).stdout.contains("gleaner restore"));
    assert!(home.undo().items().iter().all_of_some(|item| item["outcome"] == "skipped"));
}

#[test]
fn a_large_file_needs_its_stored_object_and_a_clean_submodule_holds_nothing() {
    let home = Home::new();
    home.repository("../library");
    home.ordinary.shell("git switch -qc library; git -c protocol.file.allow=always submodule add -q ~/../library library; git commit -qm Library");
    let with_large_file = |name: &str, is_stored: bool| {
        let tree = home.tree(name);
        tree.shell(&format!(
            "git switch -qc {name}; echo {name} > large; id=$(git hash-object large >/dev/null; (sha256sum || shasum -a 256) < large | cut -c1-64)
             store=~/code/shop/.git/lfs/objects/$(echo $id | cut -c1-2)/$(echo $id | cut -c3-4); mkdir -p $store
             if {is_stored}; then cp large $store/$id; fi
             printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 7\\n' $id > large
             git add .; git commit -qm Large; echo {name} > large"
        ));
        tree
    };
    let (stored, lost) = (with_large_file("stored", true), with_large_file("lost", false));
    home.collect(&[]).assert_reason(&lost, "unsaved");
    assert!(!stored.exists());
    home.undo();
    assert_eq!(stored.read("large"), "stored\n");
}

#[test]
fn undo_overwrites_nothing() {
    let home = Home::new();
    let tree = home.repository.worktree(".cursor/worktrees/shop/a", Some("cursor/a"));
    home.collect(&[]);
    home.folder(&*home.ordinary).write("mine", "new");
    home.repository.commit("Later").git(["branch", "cursor/a"]);
    let newer = home.repository.worktree("../a", None);
    let undo = home.undo();
    undo.assert_outcome(&home.ordinary, "skipped", "something is at that path");
    undo.assert_outcome(&tree, "restored", "detached");
    assert_eq!(home.ordinary.shell("ls -A"), "mine");
    assert_eq!(home.repository.git(["rev-parse", "cursor/a"]), newer.git(["rev-parse", "HEAD"]));
    assert_eq!(tree.git(["log", "--format=%s"]), "Start");
}

#[test]
fn without_a_way_back_only_the_outputs_go() {
    let home = Home::new();
    home.repository.git(["branch", "claude/merged"]);
    home.folder(".local/state/gleaner").write("attic", "in the way");
    home.age(15);
    let receipt = home.run(&["apply", "--yes", "--json"]).exits(1).json();
    receipt.assert_outcome(&home.ordinary, "failed", "no backup");
    assert!(home.ordinary.has(".git") && !home.ordinary.has("target"));
    assert_eq!(home.branches(), ["claude/merged", "main"]);
}

#[test]
fn the_attic_is_private_and_expires() {
    let home = Home::new();
    let run = home.collect(&[])["run"].as_str().unwrap().to_owned();
    let attic = home.folder(".local/state/gleaner/attic");
    assert_eq!(attic.shell("find . -maxdepth 1 ! -perm 700"), "");
    let date = |days: i64| {
        attic.shell(&format!(
            "mv * {run}-{}-0",
            jiff::Timestamp::now().as_millisecond() - days * 86_400_000
        ))
    };
    date(29);
    assert_eq!(home.apply(&[])["attic"]["runs"], 1);
    date(31);
    assert!(home.apply(&[]).total("expired_bytes") > 0);
    assert_eq!(attic.shell("ls -A"), "");
    home.run(&["undo", "--yes"]).complains(1, "no longer in the attic");
}

#[test]
fn a_plan_that_spares_an_output_spares_its_tree_and_branch() {
    let home = Home::new();
    let tree =
        home.repository.worktree(".cursor/worktrees/shop/a", Some("cursor/a")).with_outputs();
    home.age(15);
    let mut plan = home.scan(&[]);
    plan.0["items"]
        .as_array_mut()
        .unwrap()
        .retain(|item| item["path"] != tree.join("target").to_str().unwrap());
    home.folder("..").write("plan.json", plan.to_string());
    home.apply(&["--plan", "plan.json"]).assert_outcome(&tree, "skipped", "an output in it stays");
    assert!(tree.has("target") && !home.ordinary.exists());
    assert_eq!(home.branches(), ["cursor/a", "main"]);
    let only = home.run(&["apply", "--yes", "--json", "--only", "tree"]).exits(0).json();
    assert!(only.total("reclaimable_bytes") > 80_000 && !tree.exists());
    assert_eq!(home.branches(), ["cursor/a", "main"]);
}

fn killed_after_burying_a_tree() -> Home {
    let home = Home::new();
    home.repository.shell("git branch claude/done; git config branch.claude/done.remote origin");
    // Git is first asked to change something when the branch goes, just after the trees' burial.
    let tools = home.folder("../tools").script("git", "PATH=${PATH#*:}; git \"$@\"; status=$?; case \"$*\" in *update-ref*) kill -9 $PPID;; esac; exit $status");
    home.age(15);
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    assert_eq!(
        crate::support::Ran::of(home.gleaner().env("PATH", path).args(["apply", "--yes"])).code,
        None
    );
    // As if it had died a moment earlier, before the registration went.
    home.repository.shell("cd .git; for grave in .gleaner-grave-*; do test ! -e $grave/gitdir || mv $grave worktrees/shop; done");
    home
}

#[test]
fn what_is_undone_after_a_kill_is_not_finished_by_the_next_run() {
    let home = killed_after_burying_a_tree();
    home.undo();
    let head = home.ordinary.write("more.rs", "").commit("More").git(["rev-parse", "HEAD"]);
    home.repository.shell("git worktree move ~/.codex/worktrees/0000/shop ~/moved");
    home.apply(&[]);
    assert_eq!(home.folder("moved").git(["rev-parse", "HEAD"]), head);
    assert_eq!(home.repository.git(["config", "branch.claude/done.remote"]), "origin");
}

#[test]
fn a_run_that_was_killed_after_burying_a_tree_is_finished_by_the_next() {
    let home = killed_after_burying_a_tree();
    home.apply(&[]);
    assert_eq!(home.repository.git(["worktree", "list"]).lines().count(), 1);
    assert!(!home.repository.read(".git/config").contains("claude/done"));
    home.undo();
    assert_eq!(home.ordinary.git(["status", "--porcelain"]), "");
    assert_eq!(home.repository.git(["config", "branch.claude/done.remote"]), "origin");
}

#[test]
fn a_submodule_holds_its_tree_even_for_a_commit_that_only_a_tag_or_a_reflog_names() {
    let home = Home::new();
    home.repository("../library");
    let work = "git switch -qc with-$$; git -c protocol.file.allow=always submodule add -q ~/../library library; git commit -qm Library
                cd library; git checkout -q --detach; git commit -q --allow-empty -m Mine";
    each_is_kept(
        &home,
        "unlanded",
        &[
            &format!("{work}; git checkout -q main"),
            &format!(
                "{work}; git tag mine; git checkout -q main; git reflog expire --expire=now --all; git checkout -q --detach"
            ),
        ],
    );
}

#[test]
fn a_disposable_name_does_not_cover_someones_notes() {
    let home = Home::new();
    home.repository.write(".git/info/exclude", ".coverage\n__pycache__\n");
    home.ordinary.write(".mypy_cache/.gitignore", "*").write(".mypy_cache/3.12/cache.json", "");
    let scripts = [".coverage", "__pycache__", "shop.egg-info"]
        .map(|folder| format!("mkdir {folder}; touch {folder}/notes.md"));
    each_is_kept(&home, "unsaved", &scripts.each_ref().map(String::as_str));
}

#[test]
fn a_lease_follows_its_tree_and_its_repository_when_they_move() {
    let home = Home::new();
    let tree = home.tree("leased");
    home.start(&tree, &[]);
    tree.git(["worktree", "move", ".", "../moved"]);
    let other = home.repository("code/other");
    other.git(["branch", "claude/leased"]);
    home.start(&other, &["--branch", "claude/leased"]);
    home.folder("code").rename("other", "renamed");
    let receipt = home.collect(&[]);
    receipt.assert_reason(tree.with_file_name("moved"), "running");
    receipt.assert_branch("claude/leased", "running");
}

#[test]
fn an_undo_that_lacks_commits_fails_and_leaves_the_repository_sound() {
    let home = Home::new();
    home.play("begin gone; touch a; save; back; git merge -q claude/gone; git branch -q -u main claude/gone");
    home.collect(&[]);
    home.play("git reset -q --hard HEAD~; rm .git/ORIG_HEAD");
    home.forget_unreachable();
    assert_eq!(
        home.run(&["undo", "--yes", "--json"]).exits(1).json().branch("claude/gone")["outcome"],
        "failed"
    );
    home.repository.git(["fsck"]);
    assert!(!home.repository.read(".git/config").contains("claude/gone"));
}

#[test]
fn one_side_of_a_conflict_keeps_a_tree_though_it_is_what_was_committed() {
    let home = Home::new();
    // Of two trees, the second one's index is read without git.
    let trees = ["first", "second"].map(|name| home.tree(name));
    for tree in &trees {
        tree.shell(
            "id=$(git rev-parse HEAD:Cargo.toml)
             printf '0 %s\\tCargo.toml\\n100644 %s 2\\tCargo.toml\\n' $id $id | git update-index --index-info",
        );
    }
    home.age(40);
    let plan = home.scan(&[]);
    for tree in &trees {
        plan.assert_reason(tree, "unsaved");
    }
}
