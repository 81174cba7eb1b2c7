//! `-v` and `-vv`.

use crate::support::{Home, Ran};

#[test]
fn v_adds_lines_to_stderr_and_changes_nothing_else() {
    let home = Home::new();
    let plain = home.run(&["--json"]).exits(0);
    assert_eq!(plain.stderr, "");
    let expected = plain.json().going_under(home.home());
    for arguments in [&["-v", "--json"][..], &["-v", "scan", "--json"], &["scan", "--json", "-v"]] {
        let ran = home.run(arguments).complains(0, "INFO Measuring trees\n");
        assert!(!ran.stderr.contains("DEBUG"), "{}", ran.stderr);
        assert_eq!(ran.json().going_under(home.home()), expected);
    }
    home.run(&["log", "-vv"]).complains(0, "DEBUG state folder");
    Ran::of(home.gleaner().args(["schema", "config", "-v"]).env_remove("HOME")).exits(0).json();
    assert!(!home.state_folder().has("gleaner.log"));
}

#[test]
fn a_closed_stderr_does_not_stop_a_verbose_run() {
    let home = Home::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ran::of(home.gleaner().args(["apply", "--yes", "-vv"]).stderr(writer)).exits(0);
    assert!(!home.ordinary.has("target"));
}

#[test]
fn v_shows_each_place_read_each_git_call_and_each_decision() {
    let home = Home::new();
    let pinned = home.tree("red\x1b[31m\nline");
    home.run_on(&["pin"], &pinned).exits(0);
    home.repository.git(["branch", "codex/landed"]);
    let stderr = home.run(&["-v"]).exits(0).stderr;
    home.run(&["watch", "--once", "-v"]).exits(0);
    let target = home.ordinary.join("target");
    for text in [stderr, home.state_folder().read("gleaner.log")] {
        for words in [
            &[" read ", "what=", "path="][..],
            &[" git ", "call=", "code/shop", "took="],
            &[" goes ", "kind=", target.to_str().unwrap(), "regenerable", "detail="],
            &[" stays ", "red", "x1b[31m", "nline", "pinned"],
            &[" stays ", "branch=", "codex/landed", "recent"],
        ] {
            let has_all = |line: &str| words.iter().all(|word| line.contains(word));
            assert!(text.lines().any(has_all), "no line has {words:?}:\n{text}");
        }
        assert!(!text.contains('\x1b'));
    }
}
