//! A real Gitea on loopback. `GLEANER_TEST_GITEA` names the program, if it is not on the PATH.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use gleaner_testkit::{Background, NOBODY, Sandbox, is_root, succeed};
use serde_json::{Value, json};

use crate::support::{Home, Ran};

struct Gitea {
    _server: Background,
    _sandbox: Sandbox,
    port: u16,
    token: String,
}

fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let wait = || {
        attempt().or_else(|| {
            std::thread::sleep(Duration::from_millis(100));
            None
        })
    };
    std::iter::repeat_with(wait)
        .take(600)
        .flatten()
        .next()
        .unwrap_or_else(|| panic!("Gitea never got to {what}"))
}

impl Gitea {
    fn start() -> Self {
        let sandbox = Sandbox::new();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n"
        );
        let work = sandbox.folder("gitea").write("app.ini", settings);
        if is_root() {
            succeed(work.command("chown").args(["-R", &NOBODY.to_string()]).arg(sandbox.root()));
        }
        let gitea = |arguments: &str| {
            let mut command =
                work.command(std::env::var_os("GLEANER_TEST_GITEA").unwrap_or("gitea".into()));
            // It refuses to run as root.
            if is_root() {
                command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
            }
            command
                .arg("-w")
                .arg(&work)
                .arg("-c")
                .arg(work.join("app.ini"))
                .args(arguments.split(' '));
            command
        };
        succeed(&mut gitea("migrate"));
        succeed(&mut gitea(
            "admin user create --username team --random-password --email team@example.invalid --must-change-password=false",
        ));
        let token = succeed(&mut gitea(
            "admin user generate-access-token --username team --token-name test --scopes all --raw",
        ));
        let server = Background::spawn(gitea("web").stdout(Stdio::null()).stderr(Stdio::null()));
        let gitea = Self { _server: server, _sandbox: sandbox, port, token };
        gitea.send(
            "POST",
            "user/repos",
            &json!({"name": "shop", "private": true, "default_branch": "main"}),
        );
        gitea
    }

    /// Gitea works through queues, and refuses a request until it has caught up.
    fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        eventually(path, || {
            let request = ureq::http::Request::builder()
                .method(method)
                .uri(format!("http://127.0.0.1:{}/api/v1/{path}", self.port));
            let request = request
                .header("Authorization", format!("token {}", self.token))
                .header("Content-Type", "application/json");
            let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
            let mut reply = agent.run(request.body(body.to_string()).unwrap()).ok()?;
            Some(
                serde_json::from_str(&reply.body_mut().read_to_string().unwrap())
                    .unwrap_or_default(),
            )
        })
    }

    fn open(&self, branch: &str) -> String {
        let pull = self.send(
            "POST",
            "repos/team/shop/pulls",
            &json!({"head": branch, "base": "main", "title": branch}),
        );
        format!("repos/team/shop/pulls/{}", pull["number"])
    }

    fn merge(&self, branch: &str, style: &str, delete: bool) {
        self.send(
            "POST",
            &format!("{}/merge", self.open(branch)),
            &json!({"Do": style, "delete_branch_after_merge": delete}),
        );
    }

    fn close(&self, branch: &str) {
        self.send("PATCH", &self.open(branch), &json!({"state": "closed"}));
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_real_gitea_proves_each_style_of_merge_and_nothing_else() {
    let gitea = Gitea::start();
    let home = Home::new();
    let url = format!("http://team:{}@127.0.0.1:{}/team/shop.git", gitea.token, gitea.port);
    home.play(&format!(
        "git remote add origin {url}; git push -q origin main
         for name in squash rebase merge kept pushed-after closed never-opened behind; do begin $name; echo $name > $name; save; done
         git push -q origin --all; back
         git clone -q {url} ~/../elsewhere; cd ~/../elsewhere; git switch -q claude/behind; touch more; save; git push -q"
    ));
    for (name, style, delete) in [
        ("squash", "squash", true),
        ("rebase", "rebase", true),
        ("merge", "merge", true),
        ("kept", "squash", false),
        ("pushed-after", "squash", false),
        ("behind", "squash", true),
    ] {
        gitea.merge(&format!("claude/{name}"), style, delete);
    }
    // Enough later ones to push those off the first page.
    for _ in 0..52 {
        gitea.close("claude/closed");
    }
    // The base is never fetched, so that git alone can prove nothing.
    home.play(
        "git switch -q claude/pushed-after; touch later; save; git push -q origin HEAD; back",
    );
    home.write_config(&format!("[forge.\"127.0.0.1\"]\nkind = \"gitea\"\napi = \"http://127.0.0.1:{}/api/v1\"\ntoken_env = \"FORGE_TOKEN\"", gitea.port));
    home.age(5);
    let apply =
        |token: &str| Ran::of(home.gleaner().env("FORGE_TOKEN", token).args(["apply", "--yes"]));
    let (remote_refs, before) = (home.repository.git(["ls-remote", "origin"]), home.branches());
    apply("").complains(0, "may need a token");
    apply("wrong").complains(0, "HTTP 401");
    assert_eq!(home.branches(), before);

    let ran = apply(&gitea.token).exits(0);
    assert!(
        ran.stderr.is_empty() && ran.stdout.contains("5 forge-merged"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    assert_eq!(
        home.branches(),
        ["claude/closed", "claude/never-opened", "claude/pushed-after", "main"]
    );
    assert_eq!(home.repository.git(["ls-remote", "origin"]), remote_refs);
}
