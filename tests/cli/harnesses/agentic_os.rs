//! agentic-os: `aos-cli/native_shadow.go`.

use gleaner_testkit::Folder;
use serde_json::{Value, json};

use super::{NO_SUCH_PID, hours_ago};
use crate::support::Home;

const LEASES: &str = ".cache/agentic-os/native-shadow/leases";
/// Without this, its worktrees lose only their outputs.
const WHOLE: &[&str] = &["--all-trees"];

fn moment(hours: u64) -> String {
    jiff::Timestamp::try_from(hours_ago(hours)).unwrap().to_string()
}

/// This process, as agentic-os records it.
fn alive() -> Value {
    let start = jiff::Timestamp::now().strftime("%a %b %e %H:%M:%S %Y").to_string();
    json!({"pid": std::process::id(), "process_start": start})
}

/// As agentic-os leaves a lease whose grace has run out.
fn given_up() -> Value {
    json!({"pid": 0, "process_start": "", "dead_since": moment(2_000)})
}

fn with(mut fields: Value, key: &str, value: impl Into<Value>) -> Value {
    fields[key] = value.into();
    fields
}

/// A session's worktree, which its lease calls by the name that it has below `through`.
fn session_at(home: &Home, id: &str, through: &str, mut lease: Value) -> Folder {
    let branch = format!("aos/claude/{id}");
    let tree = home.repository.worktree(format!("shadow/{id}"), Some(&branch)).with_outputs();
    lease["format"] = "agentic-os.native-lease.v1".into();
    lease["id"] = id.into();
    lease["artifacts"] = json!([{"repository": *home.repository, "worktree": home.home().join(through).join(id), "branch": branch}]);
    home.folder(LEASES).write(format!("{id}.json"), lease.to_string());
    tree
}

fn session(home: &Home, id: &str, lease: Value) -> Folder {
    session_at(home, id, "shadow", lease)
}

fn branches(home: &Home) -> String {
    home.repository
        .git(["branch", "--list", "--format=%(refname:lstrip=4)", "aos/*"])
        .replace('\n', " ")
}

#[test]
fn a_lease_with_pid_0_is_dead_and_has_one_day() {
    let home = Home::new();
    let noted = session(&home, "noted", given_up());
    let [unnoted, fresh] =
        ["unnoted", "fresh"].map(|id| session(&home, id, json!({"pid": 0, "process_start": ""})));
    let in_grace = session(&home, "grace", with(given_up(), "dead_since", moment(23)));
    home.age(20);
    home.folder(LEASES).date("fresh.json", hours_ago(1));
    let receipt = home.apply(WHOLE);
    assert!(!noted.exists() && !unnoted.exists());
    receipt.assert_reason(&fresh, "resumable");
    receipt.assert_reason(&in_grace, "resumable");
    assert_eq!(branches(&home), "fresh grace");
}

#[test]
fn a_live_process_holds_its_worktree_whatever_else_the_lease_says() {
    let home = Home::new();
    home.folder("").symlink("alias", "shadow");
    let held = [
        session(&home, "doubted", with(alive(), "dead_since", moment(2_000))),
        session(&home, "released", with(alive(), "released", moment(2_000))),
        session_at(&home, "aliased", "alias", alive()),
    ];
    let finished = session(
        &home,
        "finished",
        with(with(alive(), "pid", NO_SUCH_PID), "released", moment(2_000)),
    );
    home.age(20);
    let receipt = home.apply(WHOLE);
    for tree in &held {
        receipt.assert_reason(tree, "running");
    }
    assert!(!finished.exists());
    assert_eq!(branches(&home), "aliased doubted released");
}

#[test]
fn a_dead_sessions_own_work_and_a_persons_workdir_stay() {
    let home = Home::new();
    let dirty = session(&home, "dirty", given_up()).write("unfinished.txt", "mine");
    session(&home, "unpushed", given_up()).write("local.txt", "mine").commit("Local");
    let workdir = session(&home, "my-workdir", given_up());
    let clean = session(&home, "clean", given_up());
    home.age(20);
    home.apply(WHOLE).assert_reason(&workdir, "protected");
    assert!(dirty.has("unfinished.txt") && workdir.has("target") && !clean.exists());
    assert_eq!(home.repository.git(["show", "aos/claude/unpushed:local.txt"]), "mine");
}

#[test]
fn a_purged_worktree_keeps_its_live_branch_and_holds_nothing_else() {
    let home = Home::new();
    for (id, lease) in [("live", alive()), ("dead", given_up())] {
        session(&home, id, lease);
        home.folder("shadow").remove(id);
    }
    home.repository.git(["worktree", "prune"]);
    home.age(20);
    home.apply(WHOLE);
    assert_eq!(branches(&home), "live");
}

#[test]
fn one_unreadable_lease_holds_the_worktrees_of_all() {
    let home = Home::new();
    let tree = session(&home, "dead", given_up());
    home.age(20);
    let leases = home.folder(LEASES).write("other.json", "not JSON\n");
    home.assert_tree_held(&tree, "unknown", WHOLE);
    leases.remove("other.json");
    home.apply(WHOLE);
    assert!(!tree.exists());
}
