//! GitHub, GitLab and Forgejo, as stand-ins on loopback that answer with their published fields.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Home, Json, Ran};

const TOKEN: &str = "secret-token";

#[derive(Clone, Default)]
struct Pull {
    branch: String,
    head: String,
    /// The branch's tip now, which Forgejo reports as the head.
    tip: String,
    base: &'static str,
    result: Option<String>,
    is_merged: bool,
    /// From the head down.
    commits: Vec<String>,
}

/// A status, headers and a body, to answer with instead when the request's address holds the text.
type Fault = (&'static str, u16, Vec<(&'static str, String)>, &'static str);

#[derive(Default)]
struct State {
    pulls: Vec<Pull>,
    faults: Vec<Fault>,
    /// Each request's address and `Authorization`.
    requests: Vec<(String, String)>,
}

struct StandIn {
    server: Arc<tiny_http::Server>,
    address: String,
    state: Arc<Mutex<State>>,
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl StandIn {
    fn start(kind: &'static str, pulls: Vec<Pull>) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State { pulls, ..State::default() }));
        let stand_in = Self {
            address: format!("http://{}", server.server_addr()),
            server: Arc::clone(&server),
            state: Arc::clone(&state),
        };
        let origin = stand_in.address.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let mut state = state.lock().unwrap();
                let token =
                    request.headers().iter().find(|header| header.field.equiv("Authorization"));
                state.requests.push((
                    request.url().into(),
                    token.map(|header| header.value.to_string()).unwrap_or_default(),
                ));
                let (status, headers, body) =
                    match state.faults.iter().position(|fault| request.url().contains(fault.0)) {
                        Some(index) => Some(state.faults.remove(index))
                            .map(|(_, status, headers, body)| (status, headers, body.into()))
                            .unwrap(),
                        None => answer(kind, &state.pulls, &origin, request.url()),
                    };
                let mut response = tiny_http::Response::from_string(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                let _ = request.respond(response);
            }
        });
        stand_in
    }

    fn requests(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn describe(kind: &str, number: usize, pull: &Pull) -> Value {
    let merged_at = pull.is_merged.then_some("2099-01-01T00:00:00Z");
    let updated_at =
        jiff::Timestamp::from_second(1_700_000_000 + i64::try_from(number).unwrap()).unwrap();
    match kind {
        "github" => {
            json!({"number": number, "state": "closed", "merged_at": merged_at, "updated_at": updated_at,
            "merge_commit_sha": pull.result, "head": {"ref": pull.branch, "sha": pull.head}, "base": {"ref": pull.base}})
        }
        "gitlab" => {
            json!({"id": 900 + number, "iid": number, "state": if pull.is_merged { "merged" } else { "closed" },
            "merged_at": merged_at, "updated_at": updated_at, "sha": pull.head, "merge_commit_sha": null,
            "squash_commit_sha": pull.result, "source_branch": pull.branch, "target_branch": pull.base})
        }
        _ => {
            json!({"number": number, "state": "closed", "merged": pull.is_merged, "merged_at": merged_at, "updated_at": updated_at,
            "merge_commit_sha": pull.result, "head": {"label": pull.branch, "ref": pull.branch, "sha": pull.tip}, "base": {"ref": pull.base}})
        }
    }
}

fn answer(
    kind: &str,
    pulls: &[Pull],
    origin: &str,
    url: &str,
) -> (u16, Vec<(&'static str, String)>, String) {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let project =
        if kind == "gitlab" { "/api/projects/team%2Fshop/" } else { "/api/repos/team/shop/" };
    let numbered = || pulls.iter().enumerate().rev().map(|(index, pull)| (index + 1, pull));
    let all: Vec<Value> = match path.strip_prefix(project).unwrap_or_default().split('/').collect::<Vec<_>>()[..] {
        ["pulls" | "merge_requests"] => {
            numbered().map(|(number, pull)| describe(kind, number, pull)).chain((kind == "forgejo").then_some(Value::Null)).collect()
        }
        ["git", "refs", "pull"] => {
            numbered().map(|(number, pull)| json!({"ref": format!("refs/pull/{number}/head"), "object": {"sha": pull.head}})).collect()
        }
        [.., "commits", commit, "pulls" | "merge_requests"] => {
            numbered().filter(|(_, pull)| pull.commits.iter().any(|its| its == commit)).map(|(number, pull)| describe(kind, number, pull)).collect()
        }
        [_, number, "commits"] => {
            let commits = &pulls[number.parse::<usize>().unwrap() - 1].commits;
            let describe = |(index, id): (usize, &String)| match kind {
                "gitlab" => json!({"id": id, "parent_ids": []}),
                _ => json!({"sha": id, "parents": commits.get(index + 1).map(|parent| [json!({"sha": parent})])}),
            };
            commits.iter().enumerate().map(describe).collect()
        }
        _ => return (404, Vec::new(), r#"{"message": "Not Found"}"#.into()),
    };
    let query: HashMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
    let next = (all.len() > page * 50).then(|| match kind {
        "gitlab" => ("X-Next-Page", (page + 1).to_string()),
        _ => ("Link", format!("<{origin}{path}?page={}>; rel=\"next\"", page + 1)),
    });
    (
        200,
        next.into_iter().collect(),
        json!(all.iter().skip((page - 1) * 50).take(50).collect::<Vec<_>>()).to_string(),
    )
}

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
    pulls.extend((0..110).map(|number| Pull {
        head: format!("{number:040}"),
        base: "main",
        ..Pull::default()
    }));

    let stand_in = StandIn::start(kind, pulls);
    let url = if kind == "github" {
        "git@forge.test:team/shop.git"
    } else {
        "https://forge.test:8443/team/shop"
    };
    home.repository.git(["remote", "set-url", "origin", url]);
    home.write_config(&format!(
        "[forge.\"forge.test\"]\nkind = \"{kind}\"\napi = \"{}/api\"\ntoken_env = \"MY_TOKEN\"",
        stand_in.address
    ));
    home.play("git branch claude/plain");
    home.age(5);
    (home, stand_in)
}

fn scan(home: &Home, options: &[&str]) -> (Json, String) {
    let ran = Ran::of(home.gleaner().env("MY_TOKEN", TOKEN).args(["scan", "--json"]).args(options))
        .exits(0);
    assert!(!ran.stdout.contains(TOKEN) && !ran.stderr.contains(TOKEN));
    let stderr = ran.stderr.clone();
    (ran.json(), stderr)
}

fn proven(plan: &Json) -> Vec<&str> {
    plan.assert_branch("claude/plain", "merged");
    let items = plan.items().iter().filter(|item| item["reason"] == "forge-merged");
    items.map(|item| &item["branch"].as_str().unwrap()["claude/".len()..]).collect()
}

const MERGED: [&str; 5] = ["ahead", "behind", "by-dev", "merged", "unfetched"];

#[test]
fn each_forge_proves_only_what_was_merged_by_its_frozen_head() {
    for kind in ["github", "gitlab", "forgejo"] {
        let (home, stand_in) = setup(kind);
        assert!(
            proven(&scan(&home, &["--offline"]).0).is_empty() && stand_in.requests().is_empty()
        );
        let git_folder = home.repository.folder(".git").snapshot();
        let (plan, warnings) = scan(&home, &[]);
        assert_eq!((proven(&plan), &*warnings), (MERGED.to_vec(), ""), "{kind}");
        git_folder.assert_same(&home.repository.folder(".git").snapshot());
        assert!(stand_in.requests().iter().all(|(_, token)| *token == format!("Bearer {TOKEN}")));

        // Merged answers are remembered, and only the news are read again.
        assert_eq!(proven(&scan(&home, &["--offline"]).0), MERGED);
        assert_eq!(proven(&scan(&home, &[]).0), MERGED);
        assert_eq!(stand_in.requests().len(), 1, "{kind}");
        home.apply(&["--offline"]);
        assert_eq!(
            home.branches(),
            ["claude/closed", "claude/pushed-after", "claude/reused", "claude/stacked", "main"]
        );
    }
}

#[test]
fn a_forge_that_fails_costs_one_warning_and_keeps_its_branches() {
    let limit = vec![
        ("X-RateLimit-Remaining", "0".to_owned()),
        ("X-RateLimit-Reset", "4000000000".to_owned()),
    ];
    let faults: [(Fault, &str); 8] = [
        (("?", 401, Vec::new(), TOKEN), "HTTP 401"),
        (("?", 403, Vec::new(), ""), "HTTP 403"),
        (("?", 403, limit, ""), "rate limit"),
        (("?", 429, vec![("Retry-After", "3600".to_owned())], ""), "rate limit"),
        (("?", 404, Vec::new(), ""), "no project"),
        (
            ("?", 200, Vec::new(), r#"{"data": null, "errors": [{"type": "RATE_LIMITED"}]}"#),
            "not what its API describes",
        ),
        (("?", 200, Vec::new(), r#"[{"message": "sorry"}]"#), "not what its API describes"),
        (("page=2", 502, Vec::new(), ""), "HTTP 502"),
    ];
    for kind in ["github", "gitlab", "forgejo"] {
        let (home, stand_in) = setup(kind);
        for (fault, cause) in faults.clone() {
            stand_in.state.lock().unwrap().faults.push(fault);
            let (plan, warnings) = scan(&home, &[]);
            assert!(
                proven(&plan).is_empty()
                    && warnings.lines().count() == 1
                    && warnings.contains(cause),
                "{kind}: {warnings}"
            );
            assert_eq!(plan.branch("claude/merged")["holds"], json!(["unlanded", "unknown"]));
        }
        stand_in.state.lock().unwrap().faults.push((
            "?",
            429,
            vec![("Retry-After", "1".to_owned())],
            "",
        ));
        assert_eq!(proven(&scan(&home, &[]).0), MERGED, "{kind}");
    }
}

#[test]
fn a_forge_that_is_down_is_warned_of_once_for_all_its_repositories() {
    let (home, stand_in) = setup("github");
    home.folder("code").shell("cp -R shop copy; rm -r copy/.git/worktrees; git -C copy remote set-url origin git@forge.test:team/copy");
    home.write_config("[forge.\"forge.test\"]\nkind = \"github\"\napi = \"http://127.0.0.1:1\"");
    let (plan, warnings) = scan(&home, &["--older-than", "0"]);
    assert!(
        proven(&plan).is_empty() && warnings.lines().count() == 1 && stand_in.requests().is_empty(),
        "{warnings}"
    );
}

#[test]
fn a_token_goes_to_its_own_host_only() {
    let (home, stand_in) = setup("github");
    let stranger = StandIn::start("github", Vec::new());
    stand_in.state.lock().unwrap().faults = vec![
        ("?", 200, vec![("Link", format!("<{}/api/x>; rel=\"next\"", stranger.address))], "[]"),
        ("?", 302, vec![("Location", format!("{}/api/x", stranger.address))], ""),
    ];
    assert!(scan(&home, &[]).1.contains("another host") && stranger.requests().is_empty());

    let tools = home.folder("../tools").script(
        "gh",
        "test \"$*\" = 'auth token --hostname forge.test' && echo ${GH_TOKEN:-stored}",
    );
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    for (variables, expected) in [
        ([("GITHUB_TOKEN", "for-github.com"), ("GITLAB_TOKEN", "for-gitlab.com")], ""),
        ([("GH_ENTERPRISE_TOKEN", "ours"), ("GH_HOST", "forge.test")], "Bearer ours"),
        ([("GH_ENTERPRISE_TOKEN", "theirs"), ("GH_HOST", "other.test")], ""),
        ([("GH_TOKEN", "for-github.com"), ("PATH", &path)], "Bearer stored"),
    ] {
        stand_in.requests();
        Ran::of(home.gleaner().envs(variables)).exits(0);
        assert_eq!(stand_in.requests()[0].1, expected, "{variables:?}");
    }
}
