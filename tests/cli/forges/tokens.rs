//! Which token a forge gets. Scripts stand in for `gh` and `glab`, and the config leads each public
//! host to the stand-in.

use super::stand_in::Reply;
use super::*;

/// Returns a `PATH` on which both tools have `stored` as their login for any host. As the real ones
/// do, they prefer a variable. glab's default host is `$CONFIGURED`.
fn path_with_tools(home: &Home) -> String {
    let tools = home.folder("../tools");
    tools.script("gh", r#"test "$1 $2 $3" = "auth token --hostname" && echo ${GH_TOKEN:-stored}"#);
    tools.script(
        "glab",
        r#"case "$*" in
           "config get host") echo $CONFIGURED;;
           "config get token --host "?*) echo ${GITLAB_TOKEN:-stored};;
           esac"#,
    );
    format!("{}:{}", tools.display(), std::env::var("PATH").unwrap())
}

/// Each case is a host, variables as `NAME=value ...`, and the token that the host gets.
fn assert_tokens(kind: &'static str, cases: &[(&str, &str, &str)]) {
    let (home, stand_in) = setup(kind);
    let path = path_with_tools(&home);
    for (host, variables, expected) in cases {
        configure(&home, host, kind, &stand_in.origin());
        home.repository.git(["remote", "set-url", "origin", &format!("git@{host}:team/shop")]);
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        assert_all_proven(&home, &pairs.chain([("PATH", &*path)]).collect::<Vec<_>>());
        assert_eq!(stand_in.requests()[0].token, *expected, "{host} with {variables}");
    }
}

#[test]
fn glabs_variables_go_to_glabs_host_only() {
    let in_a_job =
        "GITLAB_TOKEN=a GLAB_ENABLE_CI_AUTOLOGIN=true GITLAB_CI=true CI_SERVER_FQDN=lab.test";
    assert_tokens(
        "gitlab",
        &[
            ("gitlab.com", "GITLAB_TOKEN=a", "a"),
            ("lab.test", "GITLAB_TOKEN=a", "stored"),
            ("gitlab.com", "GITLAB_TOKEN=a GL_HOST=lab.test", "stored"),
            ("lab.test", "GITLAB_TOKEN=a GL_HOST=Lab.test:8443", "a"),
            ("gitlab.com", "OAUTH_TOKEN=a GITLAB_URI=https://lab.test/git", "stored"),
            ("lab.test", "OAUTH_TOKEN=a GITLAB_URI=https://lab.test/git", "a"),
            ("lab.test", "GITLAB_TOKEN=a GITLAB_HOST=other.test GL_HOST=lab.test", "stored"),
            ("lab.test", "GITLAB_ACCESS_TOKEN=a GITLAB_HOST= GL_HOST=lab.test", "a"),
            ("gitlab.com", "GITLAB_TOKEN=a GITLAB_API_HOST=127.0.0.2", "stored"),
            ("lab.test", "GITLAB_TOKEN=a GITLAB_API_HOST=127.0.0.1", "a"),
            ("gitlab.com", "GITLAB_TOKEN=a CONFIGURED=lab.test", "stored"),
            ("lab.test", "GITLAB_TOKEN=a CONFIGURED=lab.test", "a"),
            ("gitlab.com", in_a_job, "stored"),
            ("lab.test", in_a_job, "a"),
        ],
    );
}

#[test]
fn ghs_variables_go_to_ghs_host_only() {
    assert_tokens(
        "github",
        &[
            ("github.com", "GH_TOKEN=a GITHUB_TOKEN=b GH_HOST=hub.test", "a"),
            ("github.com", "GH_ENTERPRISE_TOKEN=a GITLAB_TOKEN=b", "stored"),
            ("github.com", "GH_TOKEN=a GH_HOST=acme.ghe.com", "stored"),
            ("github.com", "GITHUB_TOKEN=a GITHUB_SERVER_URL=https://hub.test", "stored"),
            ("github.com", "GITHUB_TOKEN=a GITHUB_SERVER_URL=https://github.com", "a"),
            ("acme.ghe.com", "GH_TOKEN=a", "a"),
            ("acme.ghe.com", "GH_TOKEN=a GH_HOST=other.ghe.com", "stored"),
            ("hub.test", "GH_TOKEN=a", "stored"),
            ("hub.test", "GH_ENTERPRISE_TOKEN=a GH_HOST=hub.test", "a"),
            ("hub.test", "GH_ENTERPRISE_TOKEN=a GH_HOST=other.test", "stored"),
            ("hub.test", "GITHUB_ENTERPRISE_TOKEN=a MY_TOKEN=b", "b"),
        ],
    );
}

#[test]
fn teas_variables_go_to_teas_host_only() {
    assert_tokens(
        "forgejo",
        &[
            ("codeberg.org", "GITEA_TOKEN=a GITEA_SERVER_TOKEN=b", ""),
            ("codeberg.org", "GITEA_TOKEN=a GITEA_INSTANCE_URL=https://tea.test", ""),
            ("tea.test", "GITEA_TOKEN=a GITEA_INSTANCE_URL=https://tea.test", "a"),
            ("tea.test", "GITEA_SERVER_TOKEN=a GITEA_SERVER_URL=https://tea.test", "a"),
            ("tea.test", "GITEA_TOKEN=a GITEA_SERVER_URL=https://tea.test", ""),
        ],
    );
}

#[test]
fn no_link_or_redirect_takes_a_token_to_another_host() {
    let (home, stand_in) = setup("github");
    let stranger = StandIn::start("github", Vec::new());
    let elsewhere = format!("{}/api/x", stranger.origin());
    stand_in.answer_next([
        Reply::new(200).with("Link", format!("<{elsewhere}>; rel=\"next\"")).saying("[]"),
        Reply::new(302).with("Location", elsewhere),
    ]);
    assert_warned(&home, &WITH_TOKEN, "another host");
    assert!(stranger.requests().is_empty());
}

#[test]
fn a_refused_token_gives_way_to_the_next_and_at_last_to_none() {
    for kind in ["gitlab", "github"] {
        let (home, stand_in) = setup(kind);
        let path = path_with_tools(&home);
        let accept_only = |valid: &'static str, anonymous: Option<Reply>| {
            forget(&home);
            stand_in.set_fault(move |request, usual| match &*request.token {
                token if token == valid => usual,
                "" => anonymous.clone().unwrap_or(usual),
                _ => Reply::new(401),
            });
        };
        let tokens_sent = |count| -> Vec<_> {
            stand_in.requests().into_iter().take(count).map(|request| request.token).collect()
        };

        // The stored login has expired, and the project is public.
        accept_only("", None);
        assert_all_proven(&home, &[("PATH", &path)]);
        assert_eq!(tokens_sent(3), ["stored", "", ""]);

        // Only the user can replace a variable, so that is worth a warning.
        accept_only("stored", Some(Reply::new(404)));
        let (plan, warnings) = scan(&home, &[("PATH", &path), ("MY_TOKEN", TOKEN)]);
        assert!(proven(&plan) == MERGED && warnings.contains("token in MY_TOKEN"), "{warnings}");
        assert_eq!(tokens_sent(3), [TOKEN, "stored", "stored"]);

        // The project is private, and the same token is not offered twice.
        accept_only("fresh", Some(Reply::new(404)));
        assert_warned(&home, &[("PATH", &path)], "has stored (HTTP 401)");
        stand_in.requests();
        assert_warned(&home, &[("PATH", &path), ("MY_TOKEN", "stored")], "HTTP 401");
        assert_eq!(tokens_sent(3), ["stored", ""]);
    }
}
