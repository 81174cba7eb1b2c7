use super::Report;
use crate::git_faults::with_git;
use crate::support::Home;

#[test]
#[cfg(target_os = "linux")]
fn each_way_of_being_blind() {
    let home = Home::new();
    for (check, blindness) in crate::shim::BLINDNESSES {
        let report = Report::of(&mut home.gleaner_with_shim(blindness), &[]);
        let remedy = if check == "locks" { "whose locks work" } else { "outside any sandbox" };
        report.assert_fails(check, "so nothing can go", remedy);
        report.assert_says("undo", "skipped", "");
        assert_eq!(
            report.findings.iter().filter(|it| it["status"] == "failed").count(),
            1,
            "{check}"
        );
    }
}

#[test]
fn a_git_that_is_old_or_a_stub_or_missing() {
    let home = Home::new();
    for (git, detail) in [
        ("echo git version 2.38.1 '(Apple Git-143)'; exit", "2.38 is too old"),
        (
            "echo 'xcode-select: note: No developer tools were found' >&2; exit 1",
            "git version failed",
        ),
        (
            "echo \"You have not agreed to the license. Run 'sudo xcodebuild -license'\" >&2; exit 69",
            "sudo xcodebuild -license",
        ),
        ("exit", "a form that gleaner does not know"),
    ] {
        Report::of(&mut with_git(&home, git), &[]).assert_fails("git", detail, "git 2.39 or later");
    }
    let without = Report::of(home.gleaner().env("PATH", &*home.folder("../empty")), &[]);
    without.assert_fails("git", "not installed", "git 2.39 or later");
}

#[test]
fn a_git_with_which_a_tree_cannot_go_or_cannot_come_back() {
    let home = Home::new();
    for (broken, detail) in [("pack-objects", "did not go"), ("--not?--all", "did not come back")] {
        let mut gleaner = with_git(&home, &format!("case $* in *{broken}*) exit 1;; esac"));
        Report::of(&mut gleaner, &[]).assert_fails("undo", detail, "--only output");
    }
}

#[test]
fn a_temp_folder_that_cannot_be_written() {
    let home = Home::new();
    home.drop_privileges();
    home.folder("..").chmod("tmp", 0o500);
    let report = home.doctor();
    report.assert_fails("processes", "cannot write in", "TMPDIR");
    report.assert_fails("forecast", "cannot write in", "TMPDIR");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_filesystem_that_gives_back_other_than_was_forecast() {
    let home = Home::new();
    let mounted = gleaner_testkit::Mounted::ramfs(&home.temp());
    home.doctor().assert_fails("forecast", "the disk gave back 0 B", "do not rely on the sizes");
    drop(mounted);
    for kind in ["btrfs", "xfs"] {
        let image = home.root().join(kind);
        let _mounted = gleaner_testkit::Mounted::image(kind, 400, &image, &home.temp());
        home.doctor().assert_well();
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn a_filesystem_that_cannot_move_a_folder() {
    let home = Home::new();
    let mut strace = home.command("strace");
    // The first two renames only name the throwaway folders.
    strace.args([
        "-o",
        "trace",
        "-e",
        "inject=renameat2:error=EXDEV:when=3",
        crate::support::PROGRAM,
    ]);
    Report::of(&mut strace, &[]).assert_fails("burial", "move it back", "can rename folders");
}
