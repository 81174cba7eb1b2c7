//! Keeps the output that the README and the manual show true.
//!
//! Each `$ gleaner ...` line in a `console` block is run in the playground, and must print the lines
//! that follow it. With `GLEANER_TEST_BLESS=1` the blocks are rewritten instead. That needs root: the
//! playground then gets a disk of its own, so that no other program's writes show in the figures.

#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};

use gleaner_core::internal::units::parse_size;
use gleaner_testkit::{Mounted, Sandbox, playground};

use crate::support::{PROGRAM, Ran};

/// Filesystems differ in what a folder and the last block of a file take.
const SIZE_TOLERANCE: u64 = 1_000_000;

/// All pages share one playground. The guide comes last, as the only one that may remove things.
fn pages() -> Vec<PathBuf> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let listed = ["docs", "docs/design"].map(|folder| top.join(folder).read_dir().unwrap());
    let paths = listed.into_iter().flatten().map(|page| page.unwrap().path());
    let mut pages: Vec<_> = paths.filter(|path| path.is_file()).collect();
    pages.extend(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| top.join(name)));
    pages.sort_by_key(|page| (page.ends_with("guide.md"), page.clone()));
    pages
}

/// `block` with the output that its commands print now.
fn replay(sandbox: &Sandbox, block: &str) -> String {
    let run = |line: &str| {
        assert!(line.starts_with("gleaner"), "{line}");
        let mut shell = sandbox.command("/bin/sh");
        shell.args(["-c", &format!("{line} 2>&1")]).env("PATH", sandbox.root().join("bin"));
        let output = Ran::of(&mut shell).exits(0).stdout;
        format!("$ {line}\n{}", output.replace(sandbox.home().to_str().unwrap(), "/home/you"))
    };
    block.lines().filter_map(|line| line.strip_prefix("$ ")).map(run).collect()
}

/// The words of `text` without what differs from run to run, and apart from them, its sizes.
fn comparable(text: &str) -> (String, Vec<u64>) {
    let (mut lines, mut sizes) = (Vec::new(), Vec::new());
    for line in text.lines() {
        let mut words: Vec<&str> = Vec::new();
        for word in line.split_whitespace() {
            let bare = word.trim_matches([',', '.', ':', ';', '(', ')']);
            let is_commit = bare.len() >= 7 && bare.chars().all(|digit| digit.is_ascii_hexdigit());
            let is_date =
                bare.contains(['-', ':']) && bare.chars().all(|part| "0123456789-:".contains(part));
            if ["B", "kB", "MB", "GB", "TB"].contains(&bare) {
                let size =
                    parse_size(&format!("{} {bare}", words.pop().unwrap().trim_start_matches('(')))
                        .unwrap();
                // These are measured on the whole disk, which other programs use too.
                let is_run_in_the_log = words.len() == 3 && words[1..] == ["[varies]"; 2];
                let is_measured = is_run_in_the_log
                    || line.starts_with("The disk")
                    || word == format!("{bare},") && line.starts_with("Freed");
                sizes.extend((!is_measured).then_some(size));
                words.push("[size]");
            } else if ["second", "minute"].contains(&bare.trim_end_matches('s')) {
                words.pop();
                words.push("[moments]");
            } else {
                words.push(if is_commit || is_date || word.ends_with('%') {
                    "[varies]"
                } else {
                    word
                });
            }
        }
        lines.push(words.join(" "));
    }
    (lines.join("\n"), sizes)
}

fn is_alike(shown: &str, printed: &str) -> bool {
    let ((words, sizes), (its_words, its_sizes)) = (comparable(shown), comparable(printed));
    words == its_words
        && sizes.iter().zip(its_sizes).all(|(size, its)| size.abs_diff(its) <= SIZE_TOLERANCE)
}

#[test]
fn the_output_in_the_readme_and_the_manual_is_what_the_playground_prints() {
    let is_blessing = std::env::var_os("GLEANER_TEST_BLESS").is_some();
    let sandbox = Sandbox::new();
    let _disk = is_blessing.then(|| Mounted::tmpfs(&sandbox.folder(""), "380m"));
    playground::populate(&sandbox);
    // Setup would find this machine's agents on the PATH, and warn of a gleaner in a build folder.
    sandbox
        .folder("../bin")
        .shell(&format!("cp '{PROGRAM}' gleaner; ln -s $(command -v git) $(command -v grep) ."));

    let mut blocks = 0;
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let mut parts = text.split("```console\n");
        let mut blessed = parts.next().unwrap().to_owned();
        for (shown, rest) in parts.map(|part| part.split_once("```").unwrap()) {
            let printed = replay(&sandbox, shown);
            assert!(
                is_blessing || is_alike(shown, &printed),
                "{} shows:\n{shown}\nbut gleaner prints:\n{printed}\nGLEANER_TEST_BLESS=1 rewrites it.",
                page.display()
            );
            blessed.extend(["```console\n", &printed, "```", rest]);
            blocks += 1;
        }
        if is_blessing && blessed != text {
            std::fs::write(&page, blessed).unwrap();
        }
    }
    assert!(blocks >= 5);
}

#[test]
fn stale_words_and_sizes_are_noticed_and_another_disk_is_not() {
    let shown =
        "Freed 9.0 MB, measured; the forecast was 46.0 MB.\nThe disk is 9% full: 1.0 GB free.";
    assert!(is_alike(
        shown,
        "Freed 0 B, measured; the forecast was 46.1 MB.\nThe disk is 80% full: 2.0 TB free."
    ));
    assert!(is_alike("1 2026-01-02 03:04 9.0 MB 2 removed", "1 2027-05-06 07:08 0 B 2 removed"));
    assert!(!is_alike(shown, &shown.replace("46.0", "48.0")));
    assert!(!is_alike(shown, &shown.replace("forecast", "plan")));
}

#[test]
fn every_link_in_the_manual_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
        let text = heading.trim_start_matches('#').trim().to_lowercase();
        text.chars().filter(is_kept).collect::<String>().replace(' ', "-")
    };
    let mut followed = 0;
    for page in pages().iter().filter(|page| page.extension().unwrap() == "md") {
        let text = std::fs::read_to_string(page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let is_there = std::fs::read_to_string(target).is_ok_and(|text| {
                wanted.is_empty()
                    || text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            });
            assert!(is_there, "{} links to {link}", page.display());
            followed += 1;
        }
    }
    assert!(followed > 100);
}

#[test]
fn every_hold_has_one_row_in_why_was_this_kept() {
    let schema = gleaner_core::internal::schemas::report();
    let page = include_str!("../../docs/kept.md");
    let kinds = schema["$defs"]["HoldKind"]["oneOf"].as_array().unwrap();
    let names = kinds.iter().flat_map(|kind| {
        kind["enum"].as_array().map_or(std::slice::from_ref(&kind["const"]), Vec::as_slice)
    });
    for name in names.map(|name| name.as_str().unwrap()) {
        assert_eq!(page.matches(&format!("\n| `{name}` |")).count(), 1, "{name}");
    }
}
