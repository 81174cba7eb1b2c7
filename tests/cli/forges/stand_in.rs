//! GitHub, GitLab or Forgejo, as a server on loopback that answers with their published fields.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::Timestamp;
use serde_json::{Value, json};

const PER_PAGE: usize = 50;

#[derive(Clone, Default)]
pub struct Pull {
    pub branch: String,
    pub head: String,
    /// The branch's tip now, which Forgejo reports as the head.
    pub tip: String,
    pub base: &'static str,
    pub result: Option<String>,
    pub is_merged: bool,
    pub updated: Timestamp,
    /// From the head down.
    pub commits: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Reply {
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new() }
    }

    pub fn with(mut self, header: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((header, value.into()));
        self
    }

    pub fn saying(self, body: &str) -> Self {
        Self { body: body.into(), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub address: String,
    /// Empty if it had none.
    pub token: String,
}

/// Sees each request with the reply that it would get, and returns the one that it gets.
type Fault = Box<dyn FnMut(&Request, Reply) -> Reply + Send>;

struct State {
    pulls: Vec<Pull>,
    fault: Fault,
    requests: Vec<Request>,
}

pub struct StandIn {
    server: Arc<tiny_http::Server>,
    pub socket: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl StandIn {
    /// `pulls` are numbered from 1, and listed from the last to the first.
    pub fn start(kind: &'static str, pulls: Vec<Pull>) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = State { pulls, fault: Box::new(|_, reply| reply), requests: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let socket = server.server_addr().to_ip().unwrap();
        let stand_in = Self { socket, server: Arc::clone(&server), state: Arc::clone(&state) };
        let origin = stand_in.origin();
        std::thread::spawn(move || {
            for incoming in server.incoming_requests() {
                let token = incoming.headers().iter().find(|it| it.field.equiv("Authorization"));
                let token = token.map(|it| it.value.as_str().strip_prefix("Bearer ").unwrap());
                let request =
                    Request { address: incoming.url().into(), token: token.unwrap_or("").into() };
                let mut state = state.lock().unwrap();
                let reply = answer(kind, &state.pulls, &origin, &request.address);
                let Reply { status, headers, body } = (state.fault)(&request, reply);
                state.requests.push(request);
                let mut response = tiny_http::Response::from_string(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                let _ = incoming.respond(response);
            }
        });
        stand_in
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.socket)
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().requests)
    }

    pub fn edit_pulls(&self, edit: impl FnOnce(&mut Vec<Pull>)) {
        edit(&mut self.state().pulls);
    }

    pub fn set_fault(&self, fault: impl FnMut(&Request, Reply) -> Reply + Send + 'static) {
        self.state().fault = Box::new(fault);
    }

    /// Answers the next requests with `replies`, and the later ones as usual.
    pub fn answer_next(&self, replies: impl IntoIterator<Item = Reply, IntoIter: Send + 'static>) {
        let mut replies = replies.into_iter();
        self.set_fault(move |_, usual| replies.next().unwrap_or(usual));
    }

    pub fn answer_all(&self, reply: Reply) {
        self.answer_next(std::iter::repeat(reply));
    }

    pub fn recover(&self) {
        self.answer_next([]);
    }
}

fn describe(kind: &str, number: usize, pull: &Pull) -> Value {
    let (merged_at, updated_at) = (pull.is_merged.then_some(pull.updated), pull.updated);
    match kind {
        "github" => {
            json!({"number": number, "state": "closed", "merged_at": merged_at, "updated_at": updated_at,
            "head": {"ref": pull.branch, "sha": pull.head}, "base": {"ref": pull.base}})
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

fn answer(kind: &str, pulls: &[Pull], origin: &str, url: &str) -> Reply {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let project = if kind == "gitlab" { "/projects/team%2Fshop/" } else { "/repos/team/shop/" };
    let numbered = || pulls.iter().enumerate().rev().map(|(index, pull)| (index + 1, pull));
    let query: HashMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
    let (above, mut has_more) = ((page - 1) * PER_PAGE, false);
    let words: Vec<_> = path.split_once(project).unwrap_or_default().1.split('/').collect();
    let entries: Vec<Value> = match words[..] {
        ["pulls" | "merge_requests"] => {
            has_more = pulls.len() > above + PER_PAGE;
            let on_page = numbered().skip(above).take(PER_PAGE);
            let undescribed = (kind == "forgejo").then_some(Value::Null);
            on_page.map(|(number, pull)| describe(kind, number, pull)).chain(undescribed).collect()
        }
        ["issues", number, "events"] => {
            let result = &pulls[number.parse::<usize>().unwrap() - 1].result;
            let referenced = json!({"event": "referenced", "commit_id": "2".repeat(40)});
            vec![referenced, json!({"event": "merged", "commit_id": result})]
        }
        ["git", "refs", "pull"] => {
            let describe = |(number, pull): (_, &Pull)| json!({"ref": format!("refs/pull/{number}/head"), "object": {"sha": pull.head}});
            numbered().map(describe).collect()
        }
        [.., "commits", commit, "pulls" | "merge_requests"] => numbered()
            .filter(|(_, pull)| pull.commits.iter().any(|its| its == commit))
            .map(|(number, pull)| describe(kind, number, pull))
            .collect(),
        // One commit a page, so that a short list has several.
        [_, number, "commits"] => {
            let commits = &pulls[number.parse::<usize>().unwrap() - 1].commits;
            let parent = commits.get(page);
            has_more = parent.is_some();
            let describe = |id| match kind {
                "gitlab" => json!({"id": id, "parent_ids": []}),
                _ => json!({"sha": id, "parents": parent.map(|it| [json!({"sha": it})])}),
            };
            commits.get(page - 1).map(describe).into_iter().collect()
        }
        _ => return Reply::new(404),
    };
    let reply = Reply::new(200).saying(&json!(entries).to_string());
    match kind {
        _ if !has_more => reply,
        "gitlab" => reply.with("X-Next-Page", (page + 1).to_string()),
        _ => reply.with("Link", format!("<{origin}{path}?page={}>; rel=\"next\"", page + 1)),
    }
}
