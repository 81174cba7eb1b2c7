//! Asking forges whether branches were merged. Every forge and proxy here is a server on loopback.

mod failures;
mod hosts;
mod limits;
mod network;
mod paging;
mod relays;
mod stand_in;
mod tokens;

use gleaner_testkit::AllOfSome;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::{Home, Json, Ran};
use stand_in::{Pull, StandIn};

const KINDS: [&str; 3] = ["github", "gitlab", "forgejo"];
const TOKEN: &str = "secret-token";
const WITH_TOKEN: [(&str, &str); 1] = [("MY_TOKEN", TOKEN)];
/// The branches of `setup` that a forge proves.
const MERGED: [&str; 5] = ["ahead", "behind", "by-dev", "merged", "unfetched"];

/// A branch for each fate that a pull request can have. None of them has landed in the local history.
fn setup(kind: &'static str) -> (Home, StandIn) {
    let home = Home::new();
    home.add_origin();
    let main = home.repository.git(["rev-parse", "main"]);
    let work = |name: &str, from: &str| {
        home.play(&format!(
            "git switch -q -C claude/{name} {from}; echo {name} >> work; save; back"
        ));
        home.repository.git(["rev-parse", &format!("claude/{name}")])
    };
    let pull = |name: &str| {
        let head = work(name, "main");
        Pull {
            branch: format!("claude/{name}"),
            tip: head.clone(),
            commits: vec![head.clone()],
            head,
            base: "main",
            result: None,
            is_merged: true,
            updated: Timestamp::now(),
        }
    };
    let mut pulls = vec![
        Pull { branch: "renamed".into(), ..pull("merged") },
        Pull { is_merged: false, result: Some(main.clone()), ..pull("closed") },
        Pull { base: "stack", result: Some("1".repeat(40)), ..pull("stacked") },
        Pull { base: "dev", result: Some(main), ..pull("by-dev") },
    ];
    let pushed = pull("pushed-after");
    pulls.push(Pull { tip: work("pushed-after", "claude/pushed-after"), ..pushed });
    let reused = pull("reused");
    pulls.push(Pull { tip: work("reused", "main~0; touch other"), ..reused });
    let behind = pull("behind");
    pulls.push(Pull { head: work("ahead", "claude/behind"), ..behind });
    let unfetched = pull("unfetched");
    pulls.push(Pull {
        branch: "other".into(),
        head: "2".repeat(40),
        commits: vec!["2".repeat(40), unfetched.head.clone()],
        ..unfetched
    });
    // Newer ones, which push all of those off the first pages.
    pulls.extend(closed(110, Timestamp::now(), SignedDuration::from_secs(1)));

    let stand_in = StandIn::start(kind, pulls);
    let url = if kind == "github" {
        "git@forge.test:team/shop.git"
    } else {
        "https://forge.test:8443/team/shop"
    };
    home.repository.git(["remote", "set-url", "origin", url]);
    configure(&home, "forge.test", kind, &stand_in.origin());
    home.play("git branch claude/plain");
    home.age(5);
    (home, stand_in)
}

/// Pull requests that were closed unmerged, one `step` apart after `start`.
fn closed(count: i32, start: Timestamp, step: SignedDuration) -> impl Iterator<Item = Pull> {
    (1..=count).map(move |number| Pull {
        head: format!("{number:040}"),
        base: "main",
        updated: start + step * number,
        ..Pull::default()
    })
}

fn configure(home: &Home, host: &str, kind: &str, origin: &str) {
    home.write_config(&format!(
        "[forge.\"{host}\"]\nkind = \"{kind}\"\napi = \"{origin}/api\"\ntoken_env = \"MY_TOKEN\""
    ));
}

/// The plan and the warnings of a scan with these variables. Neither may hold the word `secret`.
#[track_caller]
fn scan(home: &Home, variables: &[(&str, &str)]) -> (Json, String) {
    let mut command = home.gleaner();
    let ran = Ran::of(command.envs(variables.iter().copied()).args(["scan", "--json"])).exits(0);
    assert!(!ran.stdout.contains("secret") && !ran.stderr.contains("secret"), "{}", ran.stderr);
    let warnings = ran.stderr.clone();
    (ran.json(), warnings)
}

/// The branches that a forge has proven. The ordinary one, which git proves, must go in any case.
#[track_caller]
fn proven(plan: &Json) -> Vec<&str> {
    plan.assert_branch("claude/plain", "merged");
    let items = plan.items().iter().filter(|item| item["reason"] == "forge-merged");
    items.filter_map(|item| item["branch"].as_str()?.strip_prefix("claude/")).collect()
}

#[track_caller]
fn assert_all_proven(home: &Home, variables: &[(&str, &str)]) {
    let (plan, warnings) = scan(home, variables);
    assert_eq!((proven(&plan), &*warnings), (MERGED.to_vec(), ""), "{variables:?}");
}

/// The forge proves nothing, and one warning says why.
#[track_caller]
fn assert_warned(home: &Home, variables: &[(&str, &str)], cause: &str) {
    let (plan, warnings) = scan(home, variables);
    assert!(warnings.lines().count() == 1 && warnings.contains(cause), "{cause}: {warnings}");
    assert_eq!(proven(&plan), [""; 0]);
}

fn ledger(home: &Home) -> rusqlite::Connection {
    rusqlite::Connection::open(home.state_folder().join("ledger.sqlite")).unwrap()
}

/// Changes the one record of the ledger whose key is like `pattern`, and returns it.
fn edit_record(home: &Home, pattern: &str, edit: impl FnOnce(&mut Value)) -> Value {
    let ledger = ledger(home);
    let query = "SELECT memory FROM forge_memory WHERE project LIKE ?";
    let text: String = ledger.query_one(query, [pattern], |row| row.get(0)).unwrap();
    let mut record = serde_json::from_str(&text).unwrap();
    edit(&mut record);
    let update = "UPDATE forge_memory SET memory = ? WHERE project LIKE ?";
    ledger.execute(update, (record.to_string(), pattern)).unwrap();
    record
}

/// From here on it is as if no forge had ever been asked.
fn forget(home: &Home) {
    if home.state_folder().has("ledger.sqlite") {
        ledger(home).execute("DELETE FROM forge_memory", []).unwrap();
    }
}

/// Another clone beside the first, of the project `team/<project>`. It has no `claude/plain`.
fn add_clone(home: &Home, name: &str, project: &str) {
    home.folder("code").shell(&format!(
        "cp -pR shop {name}; cd {name}; rm -r .git/worktrees; git branch -qD claude/plain
         git remote set-url origin git@forge.test:team/{project}"
    ));
    home.folder("code").folder(name).finished_worktree(format!(".codex/worktrees/{name}/shop"));
    home.age(5);
}

#[test]
fn each_forge_proves_only_what_was_merged_by_its_frozen_head() {
    for kind in KINDS {
        let (home, stand_in) = setup(kind);
        assert!(proven(&home.scan(&["--offline"])).is_empty() && stand_in.requests().is_empty());
        let git_folder = home.repository.folder(".git").snapshot();
        let (plan, warnings) = scan(&home, &WITH_TOKEN);
        assert_eq!((proven(&plan), &*warnings), (MERGED.to_vec(), ""), "{kind}");
        git_folder.assert_same(&home.repository.folder(".git").snapshot());
        assert!(stand_in.requests().iter().all_of_some(|request| request.token == TOKEN));

        // Merged answers are remembered, and only the news are read again.
        assert_eq!(proven(&home.scan(&["--offline"])), MERGED);
        assert_eq!(proven(&scan(&home, &WITH_TOKEN).0), MERGED);
        assert_eq!(stand_in.requests().len(), 1, "{kind}");
        home.apply(&["--offline"]);
        assert_eq!(
            home.branches(),
            ["claude/closed", "claude/pushed-after", "claude/reused", "claude/stacked", "main"]
        );
    }
}
