//! `gleaner ui` in a real terminal, which is a tmux server of the test's own.

use gleaner_testkit::succeed;

use crate::support::{Home, PROGRAM, eventually};

struct Terminal<'a>(&'a Home);

impl<'a> Terminal<'a> {
    fn start(home: &'a Home) -> Self {
        Self::with_options(home, "")
    }

    /// Afterwards the shell says how it ended, and whether it left the terminal's settings as they were.
    fn with_options(home: &'a Home, options: &str) -> Self {
        let script = format!(
            "before=$(stty -g); sh -c 'echo $$ > pid; exec {PROGRAM} ui {options}'; status=$?
             [ $(stty -g) = $before ] && echo \"restored, status $status\"; read line"
        );
        let terminal = Self(home);
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", &script]);
        terminal.shows("can be freed");
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        succeed(
            self.0.command("tmux").args(["-u", "-f", "/dev/null", "-S", "tmux"]).args(arguments),
        )
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        eventually(text, || self.tmux(&["capture-pane", "-p"]).contains(text));
    }

    #[track_caller]
    fn press(&self, keys: &[&str], then: &str) {
        self.tmux(&[&["send-keys"], keys].concat());
        self.shows(then);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.0.command("tmux").args(["-S", "tmux", "kill-server"]).status();
    }
}

#[test]
#[ignore = "needs tmux"]
fn mark_apply_and_undo() {
    let home = Home::new();
    let tree =
        home.repository.worktree(".codex/worktrees/done/shop", Some("codex/done")).with_outputs();
    home.age(20);
    let files = tree.snapshot().timeless().without(&["node_modules", "target"]);
    let terminal = Terminal::start(&home);
    terminal.tmux(&["set-buffer", "a\ny\n", ";", "paste-buffer", "-p"]);
    terminal.press(&["/", "branches", "Enter", "a"], "needs 3 other items");
    terminal.press(&["Enter"], "Remove 4 items");
    assert!(tree.exists());
    terminal.press(&["y"], "measured on the disk");
    assert!(!tree.exists() && home.ordinary.has("target"));
    assert_eq!(home.repository.git(["branch", "--list", "codex/done"]), "");

    terminal.press(&["Enter"], "? help");
    home.apply(&[]);
    terminal.press(&["u"], "brings back 1 tree, 1 branch");
    terminal.press(&["y"], "Brought back 1 tree, 1 branch");
    files.assert_same(&tree.snapshot().timeless());
    terminal.press(&["q"], "restored, status 0");
    terminal.shows("gleaner log 1");
}

#[test]
#[ignore = "needs tmux"]
fn the_marked_total_counts_a_linked_file_only_with_all_its_links() {
    let home = Home::new();
    home.ordinary
        .fill("target/debug/big", 50_000_000)
        .hard_link("node_modules/.cache/big", "target/debug/big")
        .age(5);
    let terminal = Terminal::start(&home);
    terminal.press(&["/", "target", "Enter", "a"], "kB marked in 1 item");
    terminal.press(
        &["/", "BSpace", "BSpace", "BSpace", "BSpace", "BSpace", "BSpace", "Enter", "a"],
        "MB marked in 2 items",
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_pin_holds_whether_it_was_made_here_or_behind_its_back() {
    let home = Home::new();
    let other = home.tree("other").fill("target/debug/big", 900_000).age(5);
    let terminal = Terminal::start(&home);
    terminal.press(&["a", "j", "p"], "marked in 2 items");
    terminal.shows("you pinned");
    home.run_on(&["pin"], &home.ordinary).exits(0);
    terminal.press(&["Enter", "y"], "skipped");
    assert!(other.has("target") && home.ordinary.has("target"));
}

#[test]
#[ignore = "needs tmux"]
fn it_survives_a_resize_and_gives_the_terminal_back_on_a_signal() {
    let home = Home::new();
    let terminal = Terminal::start(&home);
    for (width, height) in [("5", "2"), ("120", "40")] {
        terminal.tmux(&["resize-window", "-x", width, "-y", height]);
    }
    terminal.shows(&"─".repeat(100));
    home.folder("..").shell("kill $(cat pid)");
    terminal.shows("restored, status 143");
    assert_eq!(terminal.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1");
}

#[test]
#[ignore = "needs tmux"]
fn the_lines_of_v_go_to_the_log_file_unless_stderr_is_redirected() {
    for (options, file) in
        [("-v", "home/.local/state/gleaner/gleaner.log"), ("-v 2>trace", "trace")]
    {
        let home = Home::new();
        let terminal = Terminal::with_options(&home, options);
        terminal.press(&["q"], "restored, status 0");
        let screen = terminal.tmux(&["capture-pane", "-pJ"]);
        assert!(!screen.contains("INFO"), "{screen}");
        assert_eq!(screen.contains("gleaner.log"), options == "-v");
        assert!(home.folder("..").read(file).contains("INFO Measuring trees"));
    }
}

#[test]
#[ignore = "needs tmux"]
fn one_tree_is_shelved_and_brought_back() {
    let home = Home::new();
    let [tree, other] = ["chosen", "other"].map(|name| home.tree(name).write("NOTES.md", "notes"));
    home.age(40);
    let terminal = Terminal::start(&home);
    terminal.press(&["/", "chosen", "Enter", "j"], "press v");
    terminal.press(&["v"], "to the shelf");
    assert!(tree.has("target"));
    terminal.press(&["y"], "measured on the disk");
    assert!(!tree.exists() && other.has("target") && home.ordinary.has("target"));
    terminal.press(&["Enter"], "? help");
    home.run(&["undo", "--yes"]).exits(0);
    assert_eq!(tree.read("NOTES.md"), "notes");
}

#[test]
#[ignore = "needs tmux"]
fn a_row_that_is_only_recent_can_be_marked() {
    let home = Home::new();
    let [chosen, other] = ["chosen", "other"].map(|name| home.claudes_tree(name));
    let terminal = Terminal::start(&home);
    terminal.press(&["/", "chosen/target", "Enter", "G", "Space"], "marked in 1 item");
    terminal.press(&["Enter", "y"], "measured on the disk");
    assert!(!chosen.has("target") && chosen.has("node_modules") && other.has("target"));
}

#[test]
fn with_no_terminal_it_says_what_to_use_instead() {
    Home::new().run(&["ui"]).complains(2, "gleaner scan");
}
