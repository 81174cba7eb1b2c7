//! TLS with a private authority, and proxies.

use std::os::unix::ffi::OsStrExt;

use super::relays::Relay;
use super::*;

/// A forge that is served over TLS as `localhost` and `forge.test`, and its authority's file.
fn setup_with_tls() -> (Home, StandIn, Relay, String) {
    let (home, stand_in) = setup("github");
    let (tls, authority) = Relay::tls(stand_in.socket, &["localhost", "forge.test"]);
    let file = home.folder("certificates").write("own.pem", authority).join("own.pem");
    configure(&home, "forge.test", "github", &format!("https://localhost:{}", tls.socket.port()));
    (home, stand_in, tls, file.to_str().unwrap().into())
}

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let (home, stand_in, tls, authority) = setup_with_tls();
    let (_, stranger) = Relay::tls(stand_in.socket, &["localhost"]);
    home.folder("").write("stranger.pem", stranger).shell("mkfifo pipe");
    assert_warned(&home, &WITH_TOKEN, "cannot ask forge.test");
    assert_warned(&home, &[("SSL_CERT_FILE", "home/stranger.pem")], "certificate is not trusted");
    for (variable, path) in
        [("SSL_CERT_FILE", "missing"), ("SSL_CERT_FILE", "home/pipe"), ("SSL_CERT_DIR", "missing")]
    {
        assert_warned(&home, &[(variable, path)], &format!("{variable} leads to no certificate"));
    }
    assert!(stand_in.requests().is_empty());

    for variable in [("SSL_CERT_FILE", &*authority), ("SSL_CERT_DIR", "missing:home/certificates")]
    {
        forget(&home);
        assert_all_proven(&home, &[variable]);
    }

    // The authority vouches for other names than this.
    configure(&home, "forge.test", "github", &format!("https://{}", tls.socket));
    assert_warned(&home, &[("SSL_CERT_FILE", &authority)], "certificate is not trusted");
}

#[test]
fn an_http_proxy_is_used_with_its_password_and_never_sees_the_token() {
    let (home, _stand_in, tls, authority) = setup_with_tls();
    let proxy = Relay::http_proxy(tls.socket);
    let address = format!("http://me:secret%40@{}", proxy.socket);
    for variable in ["https_proxy", "HTTPS_PROXY", "all_proxy"] {
        forget(&home);
        let others = [("SSL_CERT_FILE", &*authority), ("ALL_PROXY", "127.0.0.1:1"), WITH_TOKEN[0]];
        assert_all_proven(&home, &[&others[..], &[(variable, &address)]].concat());
        let head = &proxy.log()[0];
        // That is `me:secret@` in base64.
        assert!(head.contains("Basic bWU6c2VjcmV0QA==") && !head.contains(TOKEN), "{head}");
    }
}

#[test]
fn a_socks_proxy_is_used() {
    let (home, stand_in, tls, authority) = setup_with_tls();
    let ask_through = |proxy: &Relay, start: &str| {
        forget(&home);
        let address = format!("{start}{}", proxy.socket);
        assert_all_proven(&home, &[("all_proxy", &address), ("SSL_CERT_FILE", &authority)]);
        proxy.log().remove(0)
    };
    let (proxy, port) = (Relay::socks_proxy(tls.socket), tls.socket.port());
    // Only socks5h leaves it to the proxy to look the name up.
    let target = ask_through(&proxy, "socks5://");
    assert!([format!("127.0.0.1:{port}"), format!("::1:{port}")].contains(&target), "{target}");
    configure(&home, "forge.test", "github", "https://forge.test");
    assert_eq!(ask_through(&proxy, "socks5h://"), "forge.test:443");
    assert_eq!(ask_through(&proxy, "socks5h://me:secret@"), "me:secret@forge.test:443");

    configure(&home, "forge.test", "github", "http://forge.test");
    assert_eq!(ask_through(&Relay::socks_proxy(stand_in.socket), "socks5h://"), "forge.test:80");
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_and_never_gone_around() {
    let (home, stand_in, _tls, authority) = setup_with_tls();
    let trust = ("SSL_CERT_FILE", &*authority);
    for address in [
        "ftp://me:secret@127.0.0.1",
        "http://",
        "http://:1",
        "not a proxy",
        "/run/proxy.sock",
        "http://127.0.0.1:99999",
        "http://127.0.0.1:1/secret@127.0.0.1:1",
    ] {
        assert_warned(&home, &[trust, ("HTTPS_PROXY", address)], "HTTPS_PROXY is not a proxy's");
    }
    for address in ["socks5://me:secret@127.0.0.1:1", "socks4a://127.0.0.1:1", "127.0.0.1:1"] {
        assert_warned(&home, &[trust, ("all_proxy", address)], "through the proxy in all_proxy");
    }
    let garbled = std::ffi::OsStr::from_bytes(b"http://\xff");
    Ran::of(home.gleaner().envs([trust]).env("all_proxy", garbled).args(["apply", "--yes"]))
        .complains(0, "all_proxy is not a proxy's");
    assert!(stand_in.requests().is_empty() && !home.branches().contains(&"claude/plain".into()));
}

#[test]
fn no_proxy_and_plain_http_on_loopback_go_straight_to_the_forge() {
    let (home, stand_in, tls, authority) = setup_with_tls();
    let proxy = Relay::socks_proxy(tls.socket);
    let address = format!("socks5h://{}", proxy.socket);
    let is_proxied = |exemption| {
        forget(&home);
        assert_all_proven(
            &home,
            &[("SSL_CERT_FILE", &authority), ("all_proxy", &address), exemption],
        );
        !proxy.log().is_empty()
    };
    assert!(!is_proxied(("no_proxy", "other.test, LOCALHOST")) && !is_proxied(("NO_PROXY", "*")));
    assert!(is_proxied(("no_proxy", "host,localhost:1")));

    configure(&home, "forge.test", "github", &stand_in.origin());
    assert!(!is_proxied(("no_proxy", "")));
}
