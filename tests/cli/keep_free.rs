//! A disk that is below `keep_free`, and what setup makes of that setting.

use gleaner_testkit::Mounted;

use crate::scale::{built, log};
use crate::small_disk::SmallDisk;
use crate::store_profiles::uuid;
use crate::support::{HOUR, Home, MB};
#[cfg(target_os = "linux")]
use crate::support::{PROGRAM, Ran};

fn pass(home: &Home) -> String {
    home.run(&["watch", "--once"]).exits(0);
    home.state_folder().shell("cat gleaner.log || :")
}

#[test]
#[ignore = "needs root"]
fn apply_makes_room_with_no_flag_and_stops_at_the_margin() {
    let home = SmallDisk::new();
    let trees = [0, 2, 4, 6, 8, 10].map(|hours| built(&home, hours));
    let with_outputs = || trees.iter().take_while(|tree| tree.has("target")).count();
    home.leave_free(21);
    home.apply(&[]);
    assert_eq!(with_outputs(), 6);

    // Two would bring it above 20 MB, and it takes three to pass 22.
    home.leave_free(13);
    let screen = home.run(&[]).exits(0).stdout;
    assert!(
        screen.contains("before the usual wait") && screen.contains("The aim is to keep 20"),
        "{screen}"
    );
    assert_eq!(home.apply(&[]).item(trees[5].join("target"))["early"], true);
    assert!(with_outputs() == 3 && home.available() > 22 * MB);
    home.apply(&[]);
    assert_eq!(with_outputs(), 3);
}

#[test]
#[ignore = "needs root"]
fn passes_only_warn_until_it_is_in_the_config() {
    let home = SmallDisk::new();
    let [today, yesterday] = [2, 30].map(|hours| built(&home, hours));
    home.leave_free(4);
    assert!(pass(&home).contains("once keep_free is in the config"));
    for off in ["keep_free = 'off'", "keep_free = 0", "keep_free = '1MB'"] {
        home.write_config(off);
        pass(&home);
        home.apply(&[]);
        assert!(today.has("target") && yesterday.has("target"));
    }
    home.write_config("keep_free = '10%'");
    pass(&home);
    assert!(!today.has("target") && today.exists() && !yesterday.exists());
    home.run(&["undo", "--yes"]).exits(0);
    assert!(yesterday.has("package.json"));
}

#[test]
#[ignore = "needs root"]
fn what_was_taken_early_and_rebuilt_gets_its_usual_wait() {
    let home = SmallDisk::new();
    let tree = built(&home, 2);
    home.leave_free(17);
    home.apply(&[]);
    assert!(!tree.has("target"));
    for (hours, stays) in [(2, true), (20, true), (73, false)] {
        tree.with_outputs().fill("target/debug/app", 4 * MB).idle_for(hours * HOUR);
        home.leave_free(17);
        home.apply(&[]);
        assert_eq!(tree.has("target"), stays, "{hours}");
    }
}

#[test]
#[ignore = "needs root"]
fn on_a_disk_full_of_pictures_nothing_goes_early_unless_it_is_asked_for() {
    let home = SmallDisk::new();
    let tree = built(&home, 2);
    home.write_config("keep_free = '50%'");
    home.leave_free(10);
    pass(&home);
    let screen = home.run(&["apply", "--yes"]).exits(0).stdout;
    assert!(
        screen.contains("under a tenth") && tree.has("target") && !home.ordinary.has("target"),
        "{screen}"
    );
    assert!(screen.contains("gleaner apply --only output --older-than 1h"), "{screen}");
    home.run_on(&["apply", "--yes"], &tree).exits(0);
    assert!(!tree.has("target"));
}

#[test]
#[ignore = "needs root"]
fn passes_back_off_for_an_hour_from_a_disk_that_they_cannot_help() {
    let home = SmallDisk::new();
    home.write_config("keep_free = '10%'");
    home.leave_free(15);
    pass(&home);
    let tree = built(&home, 2);
    pass(&home);
    assert!(tree.has("target"));
    home.state_folder().idle_for(HOUR + 1);
    pass(&home);
    assert!(!tree.has("target"));
}

#[test]
#[ignore = "needs root"]
fn other_disks_lose_nothing() {
    let home = SmallDisk::new();
    let place = home.folder(".codex/worktrees/30");
    let _roomy = Mounted::tmpfs(&place, "100M");
    let [here, elsewhere] = [2, 30].map(|hours| built(&home, hours));
    home.leave_free(5);
    home.apply(&[]);
    assert!(!here.has("target") && elsewhere.has("target"));
}

#[test]
#[ignore = "needs root"]
fn the_subagents_of_a_running_parent_lose_their_outputs_but_for_the_one_at_work() {
    let home = SmallDisk::new();
    let trees = [1, 2, 3, 4, 6, 8].map(|hours| {
        let tree = home.claudes_tree(&format!("agent-a{hours}")).fill("target/debug/app", 3 * MB);
        tree.idle_for(hours * HOUR + 1)
    });
    let _at_work = (home.repository.occupy(""), trees[3].occupy(""));
    home.leave_free(6);
    home.apply(&[]);
    assert_eq!(trees.map(|tree| tree.has("target")), [false, false, false, true, false, false]);
}

#[test]
#[ignore = "needs root"]
fn task_output_goes_and_young_conversations_are_offered() {
    let home = SmallDisk::new();
    let uid = rustix::process::getuid().as_raw();
    let session = home.temp().folder(format!("claude-{uid}/shop/{}", uuid(1)));
    session
        .write("tasks/x.output", vec![0; 101 * MB])
        .write("scratchpad/notes", "mine")
        .idle_for(6 * HOUR);
    let talks = home.folder(".claude/projects/shop");
    talks.write(format!("{}.jsonl", uuid(2)), "{}\n".repeat(2 * MB)).age(9);
    let recent_log = log(&home, 3, MB, 5);
    home.leave_free(6);
    let offers = home.scan(&[])["offers"].clone();
    let command = offers[0]["command"].as_str().unwrap();
    assert_eq!(command, "gleaner apply --history-older-than 7d");
    home.apply(&[]);
    assert!(
        !session.has("tasks/x.output") && session.has("scratchpad/notes") && recent_log.exists()
    );
    assert_eq!(talks.read_dir().unwrap().count(), 1);
    home.paste(&format!("{command} --yes")).exits(0);
    assert!(!talks.has(format!("{}.jsonl", uuid(2))));
}

#[test]
#[ignore = "needs root"]
fn the_preview_of_setup_is_what_the_first_pass_then_does() {
    for (options, is_early) in [(&[][..], true), (&["--keep-free", "off"], false)] {
        let home = SmallDisk::new();
        let tree = built(&home, 2);
        home.leave_free(15);
        let setup = home.run(&[&["setup", "--no-watch", "--yes", "--json"], options].concat());
        let promised =
            setup.exits(0).json()["first_pass"]["totals"]["reclaimable_bytes"].as_u64().unwrap();
        let before = home.available();
        pass(&home);
        assert!(promised.abs_diff((home.available() - before) as u64) < 200_000, "{promised}");
        assert_eq!(tree.has("target"), !is_early);
    }
}

#[test]
fn setup_says_what_each_offer_would_free() {
    let home = Home::new();
    home.repository.worktree("code/mine", Some("mine")).with_outputs();
    home.tree("untidy").fill("notes.bin", 100_000);
    home.age(40);
    let plan = home.run(&["setup", "--no-watch", "--dry-run", "--json"]).exits(0).json();
    let offers = plan["offers"].as_array().unwrap().iter();
    let offers: Vec<_> = offers.map(|it| (it["key"].as_str().unwrap(), it["bytes"] != 0)).collect();
    assert_eq!(offers, [("trees.budget", false), ("trees.all", true), ("trees.shelve", true)]);
}

#[test]
fn setup_changes_only_its_own_line_of_the_config() {
    let home = Home::new();
    let config = home.folder(".config/gleaner");
    let setup = |options: &[&str]| home.run(&[&["setup", "--no-watch"], options].concat());

    assert!(setup(&["--dry-run", "--keep-free", "20GB"]).stdout.contains("keep_free = \"20GB\""));
    setup(&["--yes", "--keep-free", "20"]).complains(2, "has no unit");
    setup(&["--yes", "--keep-free", "120%"]).complains(2, "from 0% to 100%");
    assert!(!config.has("config.toml"));

    for (before, after) in [
        ("", "keep_free = \"5%\"\n"),
        (
            "# Mine\nkeep = [] # none\n\n[outputs] # builds\nafter = '7d'\n",
            "# Mine\nkeep = [] # none\nkeep_free = \"5%\"\n\n[outputs] # builds\nafter = '7d'\n",
        ),
        ("# Why\nkeep_free  = '1GB' # enough\n", "# Why\nkeep_free  = \"5%\" # enough\n"),
        (
            "\u{feff}#:schema s.json\r\n# Builds\r\n[outputs]\r\n",
            "\u{feff}#:schema s.json\r\nkeep_free = \"5%\"\r\n# Builds\r\n[outputs]\r\n",
        ),
    ] {
        config.write("config.toml", before);
        setup(&["--yes", "--keep-free", "5%"]).exits(0);
        assert_eq!(config.read("config.toml"), after);
        setup(&["--yes"]).exits(0);
        assert_eq!(config.read("config.toml"), after);
    }
    setup(&["--yes", "--remove"]).exits(0);
    assert!(config.read("config.toml").contains("keep_free"));
}

#[test]
#[ignore = "needs root"]
#[cfg(target_os = "linux")]
fn setup_sets_it_unless_the_user_declines() {
    for (answer, is_set) in [("y", true), ("", true), ("n", false)] {
        let home = SmallDisk::new();
        let script = format!(
            r"printf 'y\n{answer}\nn\nn\nn\n' | script -qec '{PROGRAM} setup --no-watch' /dev/null"
        );
        let ran = Ran::of(home.command("sh").args(["-c", &script])).exits(0);
        assert!(ran.stdout.contains("Set keep_free = \"10%\" in the config?"), "{}", ran.stdout);
        assert!(home.folder(".codex").has("hooks.json"));
        assert_eq!(home.run(&["config"]).exits(0).stdout.contains("keep_free = \"10%\""), is_set);
    }
}

#[test]
#[ignore = "needs root"]
fn strays_wait_for_the_room_that_later_trees_make() {
    let home = SmallDisk::new();
    let trees = [30, 31, 32, 33].map(|hours| built(&home, hours));
    trees[0].fill("target/notes.md", 300_000).idle_for(30 * HOUR);
    home.leave_free(0);
    home.apply(&["--older-than", "0", "--only", "output"]);
    assert!(trees.iter().all(|tree| !tree.has("target")));
}
