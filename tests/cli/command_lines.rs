//! Processes that run from a tree, and have neither their working folder nor an open file in it.

use gleaner_testkit::{Background, Folder};

use crate::support::{Home, Ran};

/// Does to its command line what Node's `process.title` does, or with `$HIDE` to its part of `/proc`
/// what a key agent does.
const SERVER: &str = r#"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif
int main(int count, char **words) {
    char byte, *title = getenv("TITLE");
    if (title) strncpy(words[0], title, strchr(words[count - 1], 0) - words[0]);
#ifdef __linux__
    if (getenv("HIDE")) prctl(PR_SET_DUMPABLE, 0);
#endif
    return chdir("/") + write(1, "\n", 1) + read(0, &byte, 1);
}"#;

fn home_with_a_server() -> Home {
    let home = Home::new();
    home.folder("..").write("server.c", SERVER).shell("cc -o server server.c");
    home
}

/// Runs each line beside a tree of its own, `$T`, and checks that all those trees are held.
fn each_holds(home: &Home, lines: &[&str], prepare: impl Fn(&Folder)) {
    let start = |(number, line): (usize, &&str)| {
        let tree = home.tree(&number.to_string());
        prepare(&tree);
        let line = line.replace("$T", tree.to_str().unwrap());
        (Background::start(home.command("sh").args(["-c", &line])), tree)
    };
    let running: Vec<_> = lines.iter().enumerate().map(start).collect();
    let receipt = home.collect(&[]);
    for ((_, tree), line) in running.iter().zip(lines) {
        assert_eq!(receipt.item(tree)["reason"], "in-use", "{line}");
        assert!(tree.has("node_modules"));
    }
}

#[test]
fn a_script_is_seen_wherever_it_stands_and_behind_a_title() {
    let lines = [
        "exec ./server --inspect -r dotenv/config $T/src/main.rs",
        "exec ./server run --config=$T/package.json",
        "cd $T; exec ~/../server src/main.rs",
        "cd $T; TITLE=shop exec ~/../server src/main.rs",
        "TITLE=shop ./server '$T/src/main.rs'; exit",
        "TITLE=shop npm_package_json=$T/package.json exec ./server start",
        "TITLE='node $T/src/main.rs' exec ./server $T/src/main.rs",
    ];
    each_holds(&home_with_a_server(), &lines, |_| {});
}

#[test]
#[ignore = "needs Node"]
fn so_is_one_that_node_runs() {
    let script =
        "process.title = 'shop'; process.chdir('/'); console.log(); process.stdin.resume()";
    let lines =
        ["node $T/node_modules/left-pad/index.js; exit", "cd $T; exec node node_modules/left-pad"];
    each_holds(&Home::new(), &lines, |tree| {
        tree.write("node_modules/left-pad/index.js", script);
    });
}

#[test]
fn having_been_there_or_asking_about_it_is_no_use() {
    let home = home_with_a_server();
    let line = format!("cd {}; exec ~/../server --port 80", home.ordinary.display());
    let _left = Background::start(home.command("sh").args(["-c", &line]));
    let mut wrapped = home.command("sh");
    wrapped.args(["-c", "\"$0\" \"$@\"; exit", crate::support::PROGRAM, "why"]);
    let why = Ran::of(wrapped.arg(home.ordinary.join("target/debug/shop"))).exits(0).stdout;
    assert!(!why.contains("in-use"), "{why}");
    home.collect(&[]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_hides_from_proc_still_shows_its_command_line() {
    use std::os::unix::process::CommandExt;
    let home = home_with_a_server();
    let tree = home.tree("served");
    home.drop_privileges();
    let mut server = home.command(home.root().join("server"));
    if gleaner_testkit::is_root() {
        server.uid(gleaner_testkit::NOBODY).gid(gleaner_testkit::NOBODY);
    }
    let _server = Background::start(server.env("HIDE", "1").arg(tree.join("src/main.rs")));
    home.assert_tree_held(&tree, "in-use", &[]);
}
