//! The names that a remote can have for its forge. The config or a proxy leads each to the stand-in.

use super::relays::Relay;
use super::*;

fn set_remote(home: &Home, url: &str) {
    forget(home);
    home.repository.git(["remote", "set-url", "origin", url]);
}

#[test]
fn the_public_forges_are_known_by_their_other_names() {
    for (kind, host, other) in [
        ("github", "github.com", "ssh://git@ssh.github.com:443"),
        ("github", "github.com", "https://www.github.com"),
        ("gitlab", "gitlab.com", "ssh://git@altssh.gitlab.com:443"),
    ] {
        let (home, stand_in) = setup(kind);
        configure(&home, host, kind, &stand_in.origin());
        set_remote(&home, &format!("{other}/team/shop.git"));
        assert_all_proven(&home, &[]);
    }
}

#[test]
fn an_ssh_alias_leads_to_its_forge_and_nothing_in_that_config_is_run() {
    let (home, stand_in) = setup("github");
    configure(&home, "github.com", "github", &stand_in.origin());
    let ssh = home.folder(".ssh").write("conf.d/work", "Host work\n  HostName ssh.github.com\n");
    let touch = format!("touch {}/ran", ssh.display());
    ssh.write(
        "config",
        format!(
            "Include conf.d/*\nHost github.com\n  HostName gateway.test\n\
             Host hub-*\n  HostName github.com\n  ProxyCommand {touch}\n\
             Match host roaming exec \"{touch}\"\n  HostName github.com\n"
        ),
    );
    home.repository.git(["config", "url.git@hub-own:.insteadOf", "https://short.test/"]);
    for start in ["git@work:", "ssh://hub-own/", "git@github.com:", "https://short.test/"] {
        set_remote(&home, &format!("{start}team/shop.git"));
        assert_all_proven(&home, &[]);
    }
    set_remote(&home, "git@roaming:team/shop.git");
    assert_warned(&home, &[], "add [forge.\"roaming\"]");
    assert!(!ssh.has("ran"));

    // Aliases are only for ssh.
    set_remote(&home, "https://work/team/shop.git");
    assert!(proven(&scan(&home, &[]).0).is_empty());

    // A config that cannot be read holds nothing up.
    ssh.remove("config").shell("mkfifo config");
    set_remote(&home, "git@work:team/shop.git");
    assert!(proven(&scan(&home, &[]).0).is_empty());
}

#[test]
fn a_tenant_of_ghe_com_is_asked_at_its_own_api() {
    let (home, stand_in) = setup("github");
    let (tls, authority) = Relay::tls(stand_in.socket, &["api.acme.ghe.com"]);
    let proxy = Relay::http_proxy(tls.socket);
    let authority = home.folder("").write("authority.pem", authority).join("authority.pem");
    let address = proxy.socket.to_string();
    let variables = [("https_proxy", &*address), ("SSL_CERT_FILE", authority.to_str().unwrap())];
    for config in ["", "[forge.\"acme.ghe.com\"]\nkind = \"github\""] {
        home.write_config(config);
        set_remote(&home, "acme@acme.ghe.com:team/shop.git");
        assert_all_proven(&home, &variables);
        assert!(proxy.log()[0].starts_with("CONNECT api.acme.ghe.com:443 "));
        assert!(stand_in.requests()[0].address.starts_with("/repos/team/shop/"));
    }
}

#[test]
fn a_host_that_seems_to_be_a_forge_gets_a_hint_and_any_other_none() {
    let (home, stand_in) = setup("gitlab");
    home.folder(".ssh").write("config", "Host work\nHostName gitlab.corp.test");
    for remote in ["https://me:secret@gitlab.corp.test/team/shop", "work:team/shop"] {
        set_remote(&home, remote);
        assert_warned(
            &home,
            &[],
            "add [forge.\"gitlab.corp.test\"] to the config, with kind = \"gitlab\"",
        );
    }
    assert_eq!(home.run(&["scan", "--offline"]).exits(0).stderr, "");

    set_remote(&home, "git@code.test:team/shop");
    assert_warned(&home, &[("GH_HOST", "code.test")], "kind = \"github\"");
    assert_eq!(scan(&home, &[]).1, "");
    assert!(stand_in.requests().is_empty());
}
