//! What points into a tree from where gleaner cannot simply look: a closed folder, the cloud, a virtual machine.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::Home;

#[test]
fn what_once_held_a_tree_holds_it_until_it_is_seen_to_have_gone() {
    let home = Home::new();
    let [linked, named] = ["linked", "named"].map(|name| home.tree(name));
    let documents = home.folder("Documents").symlink("talk/demo", linked.join("target"));
    // The first that is found must not be the only one that is remembered.
    home.folder("").symlink("Also", linked.join("target"));
    documents.write("aliases", format!("alias shop={}/target/debug/shop", named.display()));
    home.folder("").write(".zshrc", "source ~/Documents/aliases");
    home.drop_privileges();
    home.scan(&[]);

    home.folder("").remove("Also").chmod("Documents", 0);
    for _ in 0..2 {
        home.run(&["watch", "--once"]).exits(0);
        assert!(linked.has("target") && named.has("target") && !home.ordinary.has("target"));
    }
    home.scan(&[]).assert_reason(&linked, "linked");
    home.folder("").chmod("Documents", 0o700);
    documents.remove("talk/demo").write("aliases", "");
    home.apply(&[]);
    assert!(!linked.has("target") && !named.has("target"));
}

#[test]
fn what_once_held_an_old_version_holds_that_too() {
    let home = Home::new();
    let versions = home.folder(".local/share/claude/versions");
    versions.script("2.0.1", "").script("2.0.2", "").script("2.1.0", "");
    let documents =
        home.folder("Documents").write("aliases", "alias old=~/.local/share/claude/versions/2.0.1");
    home.folder("")
        .write(".zshrc", "source ~/Documents/aliases")
        .symlink(".local/bin/claude", versions.join("2.1.0"));
    home.age(40);
    home.drop_privileges();
    home.scan(&[]);

    home.folder("").chmod("Documents", 0);
    home.apply(&[]);
    assert!(versions.has("2.0.1") && !versions.has("2.0.2"));
    home.folder("").chmod("Documents", 0o700);
    documents.write("aliases", "");
    home.apply(&[]);
    assert!(!versions.has("2.0.1"));
}

#[test]
fn a_remembered_link_does_not_hold_the_tree_that_it_lies_in() {
    let home = Home::new();
    let held = home.tree("held");
    home.folder("").symlink("way", &home.ordinary);
    home.ordinary
        .symlink("node_modules/engine", held.join("target"))
        .symlink("node_modules/.bin/engine", home.home().join("way/node_modules/engine"))
        .age(5);
    for _ in 0..2 {
        let plan = home.scan(&[]);
        plan.assert_reason(&held, "linked");
        plan.assert_reason(home.ordinary.join("target"), "regenerable");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn what_is_only_in_the_cloud_holds_no_more_than_it_did() {
    let home = Home::new();
    let (held, site) = (home.tree("held"), home.repository("Documents/site"));
    site.write(
        "package.json",
        json!({"dependencies": {"a": format!("file:{}", held.display())}}).to_string(),
    );
    let folder = site.folder("node_modules").write(".package-lock.json", "{}");
    home.scan(&[]).assert_reason(&held, "linked");
    let mut strace = home.command("strace");
    strace.args(["-f", "-o", "trace", "-e", "inject=read,getdents64:error=EDEADLK", "-P"]);
    strace.arg(site.join("package.json")).arg("-P").arg(&folder);
    let receipt =
        crate::support::Ran::of(strace.args([crate::support::PROGRAM, "apply", "--yes", "--json"]));
    let receipt = receipt.exits(0).json();
    let trace = home.folder("..").read("trace");
    for call in ["read", "getdents64"] {
        assert!(trace.lines().any(|line| line.contains(call) && line.contains("INJECTED")));
    }
    receipt.assert_reason(&held, "linked");
    assert!(receipt["warnings"].to_string().contains("only in the cloud"));
    assert!(held.has("target") && !home.ordinary.has("target"));
}

#[test]
fn the_libraries_that_a_mac_guards_are_not_opened() {
    let home = Home::new();
    let guarded = [
        "Pictures/Photos Library.photoslibrary",
        "Music/Music",
        "Movies/TV",
        "Library/Application Support/AddressBook",
    ];
    for folder in guarded.iter().chain(&["Music/Mine"]) {
        home.folder(folder);
    }
    home.drop_privileges();
    for folder in guarded.iter().chain(&["Music/Mine"]) {
        home.folder("").chmod(folder, 0);
    }
    let said = home.run(&["doctor", "--offline"]).stdout + &home.apply(&[])["warnings"].to_string();
    assert!(said.contains("Music/Mine") && !guarded.iter().any(|it| said.contains(it)), "{said}");
}

#[test]
fn a_container_in_a_virtual_machine_holds_what_it_has_mounted() {
    let home = Home::new();
    let [plain, prefixed] = ["plain", "prefixed"].map(|name| home.tree(name));
    let containers = json!([
        {"Id": "1", "Names": ["/web"], "Mounts": [{"Type": "bind", "Source": *plain}, {"Type": "tmpfs"}]},
        {"Id": "2", "Names": null, "Mounts": [{"Source": format!("/host_mnt{}/src", prefixed.display())}]},
        {"Id": "3", "Names": ["/idle"], "Mounts": null},
    ]);
    let socket = home.folder(".rd").join("docker.sock");
    let serve = |reply: String| {
        let _ = std::fs::remove_file(&socket);
        let engine = UnixListener::bind(&socket).unwrap();
        std::thread::spawn(move || {
            for mut stream in engine.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                assert_eq!(request[0], "GET /containers/json HTTP/1.0");
                stream.write_all(reply.as_bytes()).unwrap();
            }
        });
    };
    serve("HTTP/1.0 500 Internal Server Error\r\n\r\n[]".into());
    home.scan(&[]).assert_reason(&home.ordinary, "unknown");

    serve(format!("HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{containers}\n"));
    let receipt = home.assert_tree_held(&plain, "linked", &[]);
    assert!(receipt.item(&plain)["detail"].to_string().contains("the container web"));
    receipt.assert_reason(&prefixed, "linked");

    // An engine that has quit leaves its socket behind.
    std::fs::remove_file(&socket).unwrap();
    drop(UnixListener::bind(&socket).unwrap());
    home.apply(&[]);
    assert!(!plain.has("target") && !prefixed.has("target"));
}
