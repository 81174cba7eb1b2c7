//! Branches, and the proofs that git alone can give.

use gleaner_testkit::{Sandbox, fleet};

use crate::support::{Home, Json, Ran};

impl Json {
    #[track_caller]
    pub fn branch(&self, name: &str) -> &serde_json::Value {
        self.items()
            .iter()
            .find(|item| item["branch"] == name)
            .unwrap_or_else(|| panic!("no branch {name} in {}", self["items"]))
    }

    #[track_caller]
    pub fn assert_branch(&self, name: &str, reason: &str) {
        assert_eq!(self.branch(name)["reason"], reason, "{}", self.branch(name));
    }
}

impl Home {
    pub fn branches(&self) -> Vec<String> {
        self.repository
            .git(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Runs `script` in the repository, with a few words for what sessions and maintainers do.
    pub fn play(&self, script: &str) {
        self.repository.shell(&format!(
            "save() {{ git add -A; git commit -q --allow-empty -m \"${{1:-Work}}\"; }}
             begin() {{ git switch -q -c claude/$1 main; }}
             back() {{ git switch -q main; }}
             squash() {{ back; git merge -q --squash claude/$1 >/dev/null; save Squash; }}
             edit() {{ sed \"$1\" $2 > .new; cat .new > $2; rm .new; }}
             {script}"
        ));
    }

    pub fn add_origin(&self) {
        self.play("git init -q --bare -b main ~/../origin.git; git remote add origin ~/../origin.git; git push -q origin main; git remote set-head origin main");
    }
}

/// Plays each case with `$B` as its branch and `$F` as a file of twenty lines, then checks that
/// exactly those with a proof went, beside one that was plainly merged.
fn judge(home: &Home, cases: &[(&str, &str)]) {
    for (number, (script, _)) in cases.iter().enumerate() {
        home.play(&format!("B={number}; F=file{number}; seq 20 > $F; save; {script}; back"));
    }
    home.play("git branch claude/merged main~1; if git remote | grep -q .; then git push -q origin main; fi");
    home.age(5);
    let receipt = home.apply(&[]);
    receipt.assert_branch("claude/merged", "merged");
    let left = home.branches();
    for (number, (script, reason)) in cases.iter().enumerate() {
        let name = format!("claude/{number}");
        assert_eq!(receipt.branch(&name)["reason"], *reason, "{script}: {}", receipt.branch(&name));
        assert_eq!(left.contains(&name), *reason == "unlanded", "{script}");
    }
}

#[test]
fn work_has_landed_however_it_was_merged_and_whatever_the_base_did_around_it() {
    let landed = "content-landed";
    judge(
        &Home::new(),
        &[
            (
                "begin $B; edit s/^3$/x/ $F; save; back; git merge -q --no-ff -m Merge claude/$B",
                "merged",
            ),
            (
                "begin $B; edit s/^3$/x/ $F; save; touch new$B; chmod +x new$B; save; git rm -q Cargo.toml; save; squash $B",
                landed,
            ),
            (
                "begin $B; edit s/^3$/x/ $F; save; squash $B; edit s/x/y/ $F; save; git rm -q $F; save",
                landed,
            ),
            (
                "begin $B; edit s/^13$/x/ $F; save; back; edit 1,3d $F; save; squash $B; edit s/x/y/ $F; save",
                landed,
            ),
            ("begin $B; printf 'a\\0b' > $F; ln -s $F link$B; save; squash $B", landed),
            (
                "begin $B; edit s/^3$/x/ $F; save; back; edit s/^9$/y/ $F; save; git switch -q claude/$B; git merge -q -m Merge main; touch new$B; save; squash $B",
                landed,
            ),
            (
                "begin $B; touch a$B; save; touch b$B; save; back; save Other; git cherry-pick main..claude/$B",
                landed,
            ),
            (
                "begin $B; edit s/^3$/x/ $F; save; edit s/^15$/z/ $F; save; back; save Other; git cherry-pick claude/$B~1; edit s/x/y/ $F; save; git cherry-pick claude/$B",
                landed,
            ),
            ("begin $B; touch a$B b$B; save; back; touch a$B; save; squash $B", landed),
        ],
    );
}

#[test]
fn a_branch_is_never_deleted_merely_because_it_has_no_remote_counterpart() {
    let home = Home::new();
    home.add_origin();
    judge(
        &home,
        &[
            ("begin $B; touch new$B; save", "unlanded"),
            (
                "begin $B; touch new$B; save; git push -q -u origin HEAD; git push -q origin :claude/$B; git fetch -q --prune",
                "unlanded",
            ),
            ("begin $B; touch new$B; save; git push -q -u origin HEAD", "unlanded"),
        ],
    );
}

#[test]
fn what_only_looks_landed_is_unlanded() {
    let cases = [
        "begin $B; touch a$B; save; squash $B; git switch -q claude/$B; touch b$B; save",
        "begin $B; edit 's/^3$/  x/' $F; save; back; edit 's/^3$/\tx/' $F; save",
        "begin $B; edit s/^3$/x/ $F; save; back; edit s/^4$/x/ $F; save",
        "begin $B; edit s/^3$/x/ $F; chmod +x $F; save; back; edit s/^3$/x/ $F; save",
        "begin $B; touch a$B; git rm -q $F; save; back; touch a$B; save",
        "begin $B; printf 'a\\0b' > $F; save; back; printf 'a\\0c' > $F; save",
        "begin $B; touch a$B; save; git revert --no-edit HEAD",
        "begin $B; touch a$B; save; git revert --no-edit HEAD; back; save Other; git cherry-pick main..claude/$B",
        "begin $B; save Empty",
        "edit s/^3$/x/ $F; save; begin $B; git revert --no-edit HEAD",
        "begin $B; touch a$B b$B; save; back; touch a$B; save; git mv a$B b$B; save",
        "begin $B; touch a$B; save; git switch -q -c stack$B main; git merge -q --squash claude/$B; save",
        "git switch -q --orphan claude/$B; seq 20 > $F; save",
        "begin $B; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; touch a$B; git add a$B; git commit -qm Work; back; touch a$B; save",
    ];
    judge(&Home::new(), &cases.map(|script| (script, "unlanded")));
}

#[test]
fn no_setting_attribute_or_ref_trick_bends_a_proof() {
    let home = Home::new();
    home.add_origin();
    home.play("echo '* merge=ours diff=blind' > .git/info/attributes; git config merge.ours.driver true
               git config diff.blind.textconv true; git config diff.ignoreSubmodules all; git config diff.renames copies");
    let work = "begin $B; edit s/^3$/x/ $F; save; back; edit s/^9$/y/ $F; save";
    judge(
        &home,
        &[
            (work, "unlanded"),
            (&format!("{work}; git replace --graft main main~1 claude/$B"), "unlanded"),
            (
                &format!(
                    "{work}; echo $(git rev-parse main main~1 claude/$B) > .git/info/grafts; git config advice.graftFileDeprecated false"
                ),
                "unlanded",
            ),
            (
                &format!(
                    "{work}; git tag origin/main claude/$B; git branch refs/remotes/origin/main claude/$B"
                ),
                "unlanded",
            ),
            (
                &format!(
                    "{work}; git update-ref refs/remotes/origin/claude/$B claude/$B; git remote set-head origin claude/$B"
                ),
                "unlanded",
            ),
        ],
    );
}

#[test]
fn where_there_is_a_remote_content_counts_only_once_it_is_pushed() {
    let home = Home::new();
    home.add_origin();
    home.play("begin squashed; touch a; save; squash squashed; begin merged; touch b; save; back; git merge -q claude/merged");
    home.age(5);
    let plan = home.scan(&[]);
    plan.assert_branch("claude/squashed", "unlanded");
    plan.assert_branch("claude/merged", "merged");
    home.play("git push -q origin main");
    home.scan(&[]).assert_branch("claude/squashed", "content-landed");
    home.write_config("branches.content_proof = false");
    home.scan(&[]).assert_branch("claude/squashed", "unlanded");
}

#[test]
fn which_branches_are_considered_and_what_holds_them() {
    let home = Home::new();
    home.write_config("[branches]\ninclude = [\"bot/**\"]\nprotect = [\"bot/staging\"]");
    let going = [
        "aos/claude/1",
        "bot/x/y",
        "codex/a",
        "cursor/a",
        "ended",
        "opencode/a",
        "vk/a",
        "worktree-a",
    ];
    let others = ["mine", "my/worktree-a", "bot/staging", "claude/pinned", "claude/leased"];
    home.play(&format!(
        "for name in {} {}; do git branch $name; done",
        going.join(" "),
        others.join(" ")
    ));
    home.repository.worktree("../out", Some("claude/out"));
    home.repository
        .worktree("../bisect", Some("claude/bisected"))
        .shell("git bisect start; git checkout -q --detach");
    home.repository
        .worktree("../rebase", Some("claude/rebased"))
        .shell("git rebase -q --root --exec false 2>/dev/null || true");
    home.run_on(&["pin", "--branch", "claude/pinned"], &home.ordinary).exits(0);
    home.run_on(&["pin", "--branch", "absent"], &home.ordinary)
        .complains(2, "has no branch absent");
    home.run(&["session", "start", "--branch", "claude/leased"]).exits(0);
    home.session("end", &home.start(&home.repository, &["--branch", "ended"])).exits(0);
    home.let_days_pass(5);
    home.age(5);
    home.play("git branch claude/newborn");

    let receipt = home.apply(&[]);
    let removed = receipt
        .items()
        .iter()
        .filter(|item| item["kind"] == "branch" && item["outcome"] == "removed");
    assert_eq!(removed.map(|item| item["branch"].as_str().unwrap()).collect::<Vec<_>>(), going);
    for (branch, hold) in [
        ("bot/staging", "protected"),
        ("claude/pinned", "pinned"),
        ("claude/leased", "running"),
        ("claude/newborn", "recent"),
        ("claude/out", "checked-out"),
        ("claude/bisected", "checked-out"),
        ("claude/rebased", "checked-out"),
    ] {
        receipt.assert_branch(branch, hold);
    }
    assert!(
        home.run_on(&["why", "--branch", "mine"], &home.repository)
            .stdout
            .contains("--all-branches")
    );
    assert!(
        home.run_on(&["why", "--branch", "claude/pinned"], &home.repository)
            .stdout
            .contains("(pinned)")
    );
    home.run_on(&["unpin", "--branch", "claude/pinned"], &home.repository).exits(0);
    let all = home.apply(&["--all-branches"]);
    all.assert_branch("main", "protected");
    all.assert_branch("mine", "merged");
    all.assert_branch("claude/pinned", "merged");
}

#[test]
fn a_branch_that_moves_meanwhile_is_skipped_and_no_hook_runs() {
    let home = Home::new();
    home.play("git branch claude/early; git branch claude/late; git branch 'claude/$(a)\"b'; git branch -q -u main 'claude/$(a)\"b'");
    let work = home.repository.git(["commit-tree", "-p", "main", "-m", "Work", "main^{tree}"]);
    home.age(5);
    home.folder("..").write("plan.json", home.scan(&[]).to_string());
    home.play("save; git branch -f claude/early");
    // At the last possible moment: after every check, just before the deletion.
    let late = format!(
        "PATH=${{PATH#*:}}; case \"$*\" in *update-ref*) git -c core.hooksPath=/ update-ref refs/heads/claude/late {work};; esac; exec git \"$@\""
    );
    let tools = home.folder("../tools").script("git", &late);
    home.repository.script(".git/hooks/reference-transaction", "touch ~/sprung");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let arguments = ["apply", "--yes", "--json", "--plan", "plan.json", "--older-than", "0"];
    let receipt = Ran::of(home.gleaner().env("PATH", path).args(arguments)).exits(0).json();
    assert_eq!(
        [&receipt.branch("claude/early")["outcome"], &receipt.branch("claude/late")["outcome"]],
        ["skipped"; 2]
    );
    assert_eq!(home.branches(), ["claude/early", "claude/late", "main"]);
    assert!(!home.repository.read(".git/config").contains("$(a)"));
    home.undo();
    assert_eq!(home.repository.git(["config", "branch.claude/$(a)\"b.merge"]), "refs/heads/main");
    assert!(!home.folder("").has("sprung"));
}

#[test]
fn a_fleet_ends_as_its_unlanded_and_live_branches_and_undo_restores_the_rest() {
    let home = Home::new();
    let fleet = fleet::populate(&home);
    for branch in &fleet.live {
        home.start(&fleet.repository, &["--branch", branch]);
    }
    home.age(5);
    let refs =
        || fleet.repository.git(["for-each-ref", "--format=%(refname) %(objectname) %(upstream)"]);
    let before = refs();
    let tools =
        home.folder("../tools").script("git", "echo >> ~/calls; PATH=${PATH#*:} exec git \"$@\"");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    Ran::of(home.gleaner().env("PATH", path).args(["apply", "--yes"])).exits(0);
    assert!(home.folder("").read("calls").len() < 30);

    let left =
        fleet.repository.git(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/aos"]);
    assert_eq!(left.lines().collect::<Vec<_>>(), [fleet.unlanded, fleet.live].concat());
    assert_eq!(left.lines().count(), 36);
    assert_eq!(fleet.repository.read(".git/config").matches("[branch \"aos/").count(), 36);
    fleet.repository.git(["gc", "--quiet", "--prune=now"]);
    assert_eq!(home.undo().items().len(), 240);
    assert_eq!(refs(), before);
    fleet.repository.git(["fsck", "--connectivity-only"]);
}

#[test]
fn other_kinds_of_repository_work() {
    let makers = [
        "git init -q -b main --object-format=sha256 . && git commit -q --allow-empty -m Start",
        "git init -q -b master --ref-format=reftable . && git commit -q --allow-empty -m Start",
        "git clone -q --depth 1 file://$HOME/../source .",
        "git clone -q --filter=blob:none file://$HOME/../source .",
        "git clone -q --bare ~/../source . && git remote remove origin",
    ];
    for maker in makers {
        let home = Home::within(Sandbox::new());
        home.repository("../source").commit("Second").shell(
            "git config uploadpack.allowFilter true; git config receive.denyCurrentBranch ignore",
        );
        let repository = home.folder("code/other");
        repository.shell(maker);
        let base = repository.git(["symbolic-ref", "--short", "HEAD"]);
        let [done, open] = ["done", "open"].map(|name| {
            repository
                .worktree(
                    format!(".cursor/worktrees/other/{name}"),
                    Some(&format!("cursor/{name}")),
                )
                .write(name, name)
                .commit(name)
        });
        let squash = format!(
            "git update-ref refs/heads/{base} $(git commit-tree -p {base} -m Squash cursor/done^{{tree}})"
        );
        repository.shell(&format!(
            "{squash}; if git remote | grep -q .; then git push -q origin {base}; fi"
        ));
        let receipt = home.run(&["apply", "--yes", "--json", "--older-than", "0"]).exits(0).json();
        assert_eq!(
            [&receipt.branch("cursor/done")["reason"], &receipt.branch("cursor/open")["reason"]],
            ["content-landed", "unlanded"],
            "{maker}"
        );
        assert!(!done.exists() && !open.exists(), "{maker}");
        repository.git(["gc", "--quiet", "--prune=now"]);
        home.undo();
        assert_eq!(done.git(["status", "--short", "--branch"]), "## cursor/done", "{maker}");
    }
}

#[test]
fn with_no_default_branch_nothing_is_proven() {
    let home = Home::new();
    home.play("git branch -m production; git branch claude/a");
    home.age(5);
    home.apply(&[]).assert_branch("claude/a", "unknown");
}

#[test]
fn more_branches_than_go_under_one_lock_all_go_and_come_back() {
    let home = Home::new();
    home.play("tip=$(git rev-parse HEAD); save; for n in $(seq 600); do echo create refs/heads/claude/$n $tip; done | git update-ref --stdin");
    home.age(5);
    let before = home.branches();
    home.apply(&[]);
    assert!(!home.branches().iter().any(|name| name.starts_with("claude/")));
    home.undo();
    assert_eq!(home.branches(), before);
}
