//! What an earlier release stored opens whole. `tests/released/make` let that release write the home
//! that is unpacked here.
#![cfg(target_os = "linux")]

use gleaner_testkit::{AllOfSome, Sandbox, succeed};

use crate::support::{Json, PROGRAM, Ran};

const TREES: &str = "/srv/home/.codex/worktrees";

struct ReleasedHome(Sandbox);

impl ReleasedHome {
    fn unpack(commit: &str) -> Self {
        let sandbox = Sandbox::new();
        let archive = format!("{}/tests/released/{commit}.tar.gz", env!("CARGO_MANIFEST_DIR"));
        succeed(sandbox.command("tar").args(["-xzpf", &archive]));
        succeed(sandbox.command("cp").args([PROGRAM, "gleaner"]));
        Self(sandbox)
    }

    /// Runs `script` where the home has the path that the release saw.
    fn run(&self, script: &str) -> Ran {
        let enter =
            "mount --bind . /srv; cd /srv/home; export HOME=$PWD TMPDIR=/srv/tmp PATH=/srv:$PATH";
        let script = format!("{enter}\n{script}");
        Ran::of(self.0.command("unshare").args(["--mount", "sh", "-ec", &script])).exits(0)
    }

    fn json(&self, arguments: &str) -> Json {
        let ran = self.run(&format!("gleaner --json {arguments}"));
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        ran.json()
    }
}

#[test]
#[ignore = "needs root and npm"]
fn the_state_of_each_release_is_logged_undone_restored_and_obeyed() {
    is_logged_undone_restored_and_obeyed("d226cfb", "2");
    is_logged_undone_restored_and_obeyed("ea2d272", "3");
}

fn is_logged_undone_restored_and_obeyed(release: &str, next_run: &str) {
    let home = ReleasedHome::unpack(release);
    let tree = |name: &str| format!("{TREES}/{name}/shop");

    let receipt = home.json("log 1");
    receipt.assert_outcome(tree("landed"), "removed", "");
    receipt.assert_branch("codex/landed", "content-landed");
    assert!(home.run("gleaner log").stdout.contains("8 removed"));

    let undo = home.json("undo 1 --yes");
    assert_eq!(undo.items().len(), 4, "{}", undo.0);
    assert!(undo.items().iter().all_of_some(|item| item["outcome"] == "restored"), "{}", undo.0);
    let back = home.run(&format!(
        "cat app/talks/first.json app/talks/first/tool.txt; cd {}; cat .env run.bat work.txt
         git status --short --branch; git config branch.codex/landed.description
         git log -1 --format=%s bot/merged; git fsck --no-dangling",
        tree("landed")
    ));
    assert_eq!(
        back.stdout,
        "{\"said\": \"hello\"}\nresult\nKEY=1\na\r\nb\r\nwork\n## codex/landed\nThe landed work\nStart\n"
    );

    let restored = home.json(&format!("restore {TREES}"));
    let outputs = restored["outputs"].as_array().unwrap();
    assert_eq!(outputs.len(), 4, "{}", restored.0);
    assert!(outputs.iter().all_of_some(|output| output["outcome"] == "rebuilt"), "{}", restored.0);
    home.run(&format!("ls {0}/generated/schema {0}/node_modules/padding", tree("unsaved")));

    let sessions = home.json("session list");
    let mut ids: Vec<_> =
        sessions["sessions"].as_array().unwrap().iter().map(|its| its["id"].as_str()).collect();
    ids.sort_unstable();
    assert_eq!(ids, ["open", "over", "paused-job"].map(Some));
    let receipt = home.json("apply --yes --older-than 0");
    for (name, reason) in [
        ("pinned", "pinned"),
        ("kept", "pinned"),
        ("paused", "resumable"),
        ("unsaved", "unsaved"),
        ("landed", "reproducible"),
    ] {
        receipt.assert_reason(tree(name), reason);
    }
    receipt.assert_branch("codex/pinned", "pinned");
    assert_eq!(receipt["run"], next_run);
}

#[test]
#[ignore = "needs root"]
fn a_session_of_d226cfb_gains_a_tree_and_keeps_its_own() {
    let home = ReleasedHome::unpack("d226cfb");
    let [own, more] = ["paused", "unsaved"].map(|name| format!("{TREES}/{name}/shop"));
    let session = home.json("session list")["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|its| its["id"] == "paused-job")
        .cloned();
    assert_eq!(session.unwrap()["trees"], serde_json::json!([own]));
    home.run(&format!("gleaner session add paused-job --tree {more}"));
    let plan = home.json("scan --older-than 0");
    for tree in [own, more] {
        plan.assert_reason(tree, "resumable");
    }
}

#[test]
#[ignore = "needs root and npm"]
fn the_shelf_of_ea2d272_opens_and_a_run_frees_it_of_its_refs_and_its_repository() {
    let tend = "gleaner apply --yes --older-than 99d";
    let forget = format!(
        "{tend}; test -z \"$(git -C code/shop for-each-ref refs/gleaner)\"; git -C code/shop gc -q --prune=now"
    );
    let elsewhere = "cd .local/share; mv gleaner old; mkdir gleaner; mount -t tmpfs none gleaner; cp -a old/. gleaner; cd";
    for first in [
        String::new(),
        forget.clone(),
        format!("{forget}; rm -rf code"),
        format!("{elsewhere}; {forget}"),
    ] {
        let home = ReleasedHome::unpack("ea2d272");
        assert_eq!(home.json("shelf")["entries"].as_array().unwrap().len(), 4);
        home.run("git -C code/shop for-each-ref refs/gleaner | grep -q shelf");
        let back = home.run(&format!(
            "({first}
              :) >&2
             for name in worktree clone; do
                 gleaner restore {TREES}/shelved-$name/shop >&2; cd {TREES}/shelved-$name/shop
                 git log -2 --format=%s; git show :schema.txt; cat schema.txt .env; git fsck --no-dangling >&2; cd
             done
             gleaner restore {TREES}/shelved-folder/shop >&2; cat {TREES}/shelved-folder/shop/notes.txt
             if [ -d code ]; then
                 gleaner restore {TREES}/shelved-strays/shop >&2; cd {TREES}/shelved-strays/shop
                 test \"$(cat node_modules/findings.md)\" = findings
                 git for-each-ref refs/gleaner; ls ~/.local/share/gleaner/shelf
             fi"
        ));
        assert_eq!(back.stdout, "Own\nBase\nstaged\nstaged\nedited\nKEY=2\n".repeat(2) + "notes\n");
    }
}
