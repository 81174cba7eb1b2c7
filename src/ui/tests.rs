//! Tests of the screens and keys, on a fixed report whose sizes and dates never vary.

use gleaner_core::Report;
use insta::assert_snapshot;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use serde_json::{Value, json};

use super::app::App;
use super::task::{Discovery, Done, Parent, ScanResult, Status, Task};
use super::view;

const LOGIN: &str = "/home/code/shop/.claude/worktrees/login";
const WALLET: &str = "/home/.codex/worktrees/c3d4/engine";

struct Fixed(Report);

impl ScanResult for Fixed {
    fn report(&self) -> &Report {
        &self.0
    }

    /// The branch needs the tree, which needs its output.
    fn needs(&self, item: usize) -> &[usize] {
        [&[][..], &[0], &[1]].get(item).unwrap_or(&&[][..])
    }

    fn only_waits(&self, _: usize) -> bool {
        false
    }

    fn only(&self, items: &[usize]) -> Report {
        report(items.iter().map(|&item| json!(self.0.items[item])).collect())
    }
}

fn item(kind: &str, path: &str, megabytes: u64, reason: &str, detail: &str, more: &Value) -> Value {
    let (detail, release) = detail
        .split_once(" → ")
        .map_or((detail, None), |(detail, release)| (detail, Some(release)));
    let holds: Vec<_> = release
        .iter()
        .map(|release| json!({"hold": reason, "detail": detail, "release": release}))
        .collect();
    let mut item = json!({
        "kind": kind, "path": path, "verdict": if holds.is_empty() { "reclaim" } else { "keep" }, "reason": reason,
        "holds": [], "hold_details": holds, "detail": detail, "bytes": megabytes * 1_000_000, "shared_bytes": 0,
        "last_active": "2026-01-01T00:00:00Z",
    });
    item.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    item
}

fn report(items: Vec<Value>) -> Report {
    let going = items.iter().filter(|item| item["verdict"] == "reclaim");
    let tree = |path, project| json!({"path": path, "project": project, "bytes": 0});
    let mut report = json!({
        "schema": 1, "mode": "plan", "created": "2026-01-20T00:00:00Z",
        "totals": {"reclaimable_bytes": going.map(|item| item["bytes"].as_u64().unwrap()).sum::<u64>()},
        "trees": [tree(LOGIN, "/home/code/shop"), tree(WALLET, "/home/code/engine")],
        "stores": [{"name": "claude-code", "root": "/home/.claude", "bytes": 0, "history_bytes": 0, "unmet": []}],
        "disks": [{"mount": "/", "total_bytes": 50_000_000_000_u64, "used_bytes": 46_000_000_000_u64, "available_bytes": 4_000_000_000_u64}],
    });
    report["items"] = items.into();
    serde_json::from_value(report).unwrap()
}

fn app_with(entries: usize) -> App {
    let (login, wallet) = (json!({"tree": LOGIN, "session": "7f3a"}), json!({"tree": WALLET}));
    let precious =
        "no rebuild brings back target/deploy/wallet-keypair.json → move that somewhere safe";
    let mut items = vec![
        item(
            "output",
            &format!("{LOGIN}/node_modules"),
            3_800,
            "regenerable",
            "idle 19 days; npm ci rebuilds it",
            &login,
        ),
        item(
            "tree",
            LOGIN,
            40,
            "reproducible",
            "idle 19 days; git and the main checkout hold all that is in it",
            &login,
        ),
        item(
            "branch",
            "/home/code/shop",
            0,
            "merged",
            "merged into the default branch",
            &json!({"branch": "worktree-login"}),
        ),
        item("tree", WALLET, 2, "precious", precious, &wallet),
        item("output", &format!("{WALLET}/target"), 2_400, "precious", precious, &wallet),
    ];
    let store =
        json!({"store": "claude-code", "bucket": "debug", "last_active": "2025-12-01T00:00:00Z"});
    let log = |number| {
        item(
            "entry",
            &format!("/home/.claude/debug/{number}\u{1b}[2J.txt"),
            900,
            "expired",
            "its bucket keeps 14 days",
            &store,
        )
    };
    items.extend((0..entries).map(log));
    let mut app = App::new("/home".as_ref());
    app.finish(Ok(Done::Scanned(Box::new(Fixed(report(items))))));
    app
}

fn press(app: &mut App, keys: &str) -> Option<Task> {
    let code = |key| match key {
        '\n' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\u{1b}' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    keys.chars().map(|key| app.press(code(key).into())).last()?
}

fn screen_of(app: &mut App, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(frame, app)).unwrap();
    let cells = terminal.backend().buffer().content.chunks(width.max(1).into());
    let mut lines: Vec<_> = cells
        .map(|row| {
            row.iter().map(ratatui::buffer::Cell::symbol).collect::<String>().trim_end().to_owned()
        })
        .collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n")
}

fn screen(app: &mut App) -> String {
    screen_of(app, 80, 24)
}

#[test]
fn it_fills_in_while_the_survey_runs() {
    let (mut app, status) = (App::new("/home".as_ref()), Status::default());
    app.begin(&Task::Scan);
    gleaner_core::Observer::stage(&status, gleaner_core::Stage::Measuring);
    let discovery =
        Discovery { owner: Parent::Project("/home/code/shop".into()), bytes: 5_000_000 };
    status.discoveries.lock().unwrap().insert(LOGIN.into(), discovery);
    app.follow(&status);
    assert_snapshot!(screen(&mut app), @"
    gleaner
    ░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░
    5.0 MB seen so far

        by size                              size                idle
        ▾ ~/code/shop                      5.0 MB ■■■■■■■■
           .claude/worktrees/login         5.0 MB ■■■■■■■■

    ─ ~/code/shop ──────────────────────────────────────────────────────────────────

    ⠙ Measuring trees
    ");
    assert!(press(&mut app, "a\n").is_none() && app.dialog.is_none());
}

#[test]
fn a_marked_tree_shows_its_proof_and_the_way_back() {
    let mut app = app_with(2);
    press(&mut app, "jjl ");
    assert_snapshot!(screen(&mut app), @"
    gleaner  The disk is 92% full: 4.0 GB free of 50.0 GB.
    ████████████████████████████████████████████████████████████████▒▒▒▓▓▓▓▓▓▓░░░░░░
    ▒ 5.6 GB can be freed   ▓ 3.8 GB marked in 2 items
    2.4 GB needs a decision
        by size                              size                idle
    [-] ▾ ~/code/shop                      3.8 GB ■■■■■■■■    19 days 3 can go
    [x]  ▾ session 7f3a                    3.8 GB ■■■■■■■■    19 days 2 can go
    [x]   ▾ .claude/worktrees/login        3.8 GB ■■■■■■■■    19 days reproducible
    [x]      node_modules                  3.8 GB ■■■■■■■■    19 days regenerable
    [ ]  ▸ branches                                           19 days 1 can go
        ▾ ~/code/engine                    2.4 GB ■■■■■■      19 days kept
         ▸ ….codex/worktrees/c3d4/engine   2.4 GB ■■■■■■      19 days precious
    [ ] ▾ store claude-code                1.8 GB ■■■■        50 days 2 can go
    [ ]  ▸ debug                           1.8 GB ■■■■        50 days 2 can go

    ─ ~/code/shop/.claude/worktrees/login ──────────────────────────────────────────
      can go (reproducible): idle 19 days; git and the main checkout hold all that
      is in it
      get back: gleaner undo, for 30 days; then gleaner restore for its outputs

    space mark  a all  Enter review  Tab part  / filter  u undo  ? help  q quit
    ");
}

#[test]
fn what_is_held_says_why_and_cannot_be_marked() {
    let mut app = app_with(1);
    press(&mut app, "/PRECIOUS\nj ");
    assert_snapshot!(screen(&mut app), @"
    gleaner  The disk is 92% full: 4.0 GB free of 50.0 GB.
    ██████████████████████████████████████████████████████████████████████████░░░░░░
    ▒ 0 B can be freed   ▓ 0 B marked in 0 items
    2.4 GB needs a decision
        by size, matching PRECIOUS           size                idle
        ▾ ~/code/engine                    2.4 GB ■■■■■■■■    19 days kept
         ▸ ….codex/worktrees/c3d4/engine   2.4 GB ■■■■■■■■    19 days precious

    ─ ~/.codex/worktrees/c3d4/engine ───────────────────────────────────────────────
      kept (precious): no rebuild brings back target/deploy/wallet-keypair.json
      → move that somewhere safe

    That is held, so it cannot be marked.
    ");
}

#[test]
fn the_review_lists_what_is_marked_and_asks() {
    let mut app = app_with(1);
    assert!(press(&mut app, "\n").is_none() && app.dialog.is_none());
    press(&mut app, "a\n");
    assert_snapshot!(screen(&mut app), @r"
    gleaner  The disk is 92% full: 4.0 GB free of 50.0 GB.
    ██████████████████████████████████████████████████████████████████▓▓▓▓▓▓▓▓░░░░░░
    ▒ 4.7 GB can be freed   ▓ 4.7 GB marked in 4 items
    2.4 GB needs a decision
    ─ Review ───────────────────────────────────────────────────────────────────────
    Remove 4 items, and free 4.7 GB?
    Trees, branches and history: u brings them back, or gleaner undo for 30 days.
    Outputs: gleaner restore TREE rebuilds them.
    Logs and caches do not come back.

        3.8 GB  ~/code/shop/.claude/worktrees/login/node_modules
      900.0 MB  ~/.claude/debug/0\x1b[2J.txt
       40.0 MB  ~/code/shop/.claude/worktrees/login, the whole tree
                branch worktree-login in ~/code/shop

    y apply  Esc back  ↑↓ scroll
    ");
    assert!(press(&mut app, "\n").is_none() && press(&mut app, "\u{1b}").is_none());
    assert!(matches!(press(&mut app, "\ny"), Some(Task::Apply(_))));
}

#[test]
fn the_help() {
    let mut app = app_with(1);
    press(&mut app, "?");
    assert_snapshot!(screen(&mut app), @"
    gleaner  The disk is 92% full: 4.0 GB free of 50.0 GB.
    ██████████████████████████████████████████████████████████████████▒▒▒▒▒▒▒▒░░░░░░
    ▒ 4.7 GB can be freed   ▓ 0 B marked in 0 items
    2.4 GB needs a decision
    ─ Help ─────────────────────────────────────────────────────────────────────────
      ↑ ↓  j k  move; PgUp, PgDn, g and G go further
      → ←  l h  open or close a row
      space     mark what can go in this row, or unmark it
      a         mark all that can go and matches the filter, or unmark it
      Tab       show only what goes now, later, by a decision, or never
      /         filter by name, path, proof or hold; Esc clears it
      s         sort by size, age or name
      p         pin it, or take its pin back
      v         shelve an untidy tree, after asking
      Enter     review what is marked, and then apply that
      u         undo the last run
      r         scan again
      q         quit

      An item can go only when it has a proof and no hold. Everything is checked
      again when you apply, and no item goes that you did not mark.

    Esc back  q quit
    ");
}

#[test]
fn a_mark_brings_what_it_needs_and_goes_with_that() {
    let mut app = app_with(1);
    let marked = |app: &App| app.marks.as_ref().unwrap().plan.items.len();
    press(&mut app, "/branches\na");
    assert_eq!(marked(&app), 3);
    press(&mut app, "\u{1b}/node_modules\na");
    assert_eq!(marked(&app), 0);
}

#[test]
fn sizes_and_counts_follow_the_filter_but_the_marked_total_does_not() {
    let mut app = app_with(3);
    press(&mut app, "a/debug/1\n");
    let shown = screen(&mut app);
    for line in [
        "▒ 900.0 MB can be freed   ▓ 6.5 GB marked in 6 items",
        "[x] ▾ store claude-code              900.0 MB ■■■■■■■■    50 days 1 can go",
        "900.0 MB can go now: 1 expired",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
    press(&mut app, "\u{1b}");
    assert!(screen(&mut app).contains("6.5 GB can be freed"));
}

#[test]
fn tab_shows_one_part_of_the_first_screen_at_a_time() {
    let mut app = app_with(1);
    let mut report = app.marks.as_ref().unwrap().report().clone();
    let waits = json!({"store": "claude-code", "bucket": "debug", "due": "2026-01-22T12:00:00Z"});
    let log = item("entry", "/home/.claude/debug/new.txt", 588, "recent", "active → wait", &waits);
    report.items.push(serde_json::from_value(log).unwrap());
    app.finish(Ok(Done::Scanned(Box::new(Fixed(report)))));
    assert!(screen(&mut app).contains("588.0 MB goes later   2.4 GB needs a decision"));

    press(&mut app, "\t\tjlj");
    let shown = screen(&mut app);
    for line in [
        "Showing only what is only waiting: 588.0 MB",
        "new.txt                      588.0 MB ■■■■■■■■    19 days in 3 days",
        "can go in 3 days, if it stays idle",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
    press(&mut app, "\t");
    let decisions = screen(&mut app);
    assert!(decisions.contains("c3d4/engine") && !decisions.contains("claude-code"));
    press(&mut app, "a\t\t");
    assert!(screen(&mut app).contains("4.7 GB can be freed   ▓ 0 B marked"));
}

#[test]
fn sorting_goes_by_size_age_and_name() {
    let mut app = app_with(1);
    let first = [(); 3].map(|()| {
        let label = app.selected().unwrap().label.clone();
        press(&mut app, "s");
        label
    });
    assert_eq!(first, ["~/code/shop", "store claude-code", "store claude-code"]);
}

#[test]
fn every_size_of_terminal_shows_the_cursor_among_ten_thousand_items() {
    let mut app = app_with(10_000);
    press(&mut app, "ajl/9999\nG");
    assert!(screen(&mut app).contains(r"9999\x1b[2J.txt"));
    for keys in ["\u{1b}G", "\nG"] {
        press(&mut app, keys);
        for (width, height) in [(0, 0), (1, 1), (10, 4), (40, 12), (200, 60)] {
            screen_of(&mut app, width, height);
        }
        press(&mut app, "G");
        assert!(screen(&mut app).contains(if keys == "\nG" {
            "branch worktree-login"
        } else {
            "c3d4/engine"
        }));
    }
}
