//! What holds the space right now, where no profile knows of it, and the warning of a disk that stays short.

use serde_json::Value;

use crate::small_disk::SmallDisk;
use crate::store_profiles::uuid;
use crate::support::{Home, MB};

fn named<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    let found =
        list.as_array().into_iter().flatten().find(|it| it[key].as_str().unwrap().ends_with(name));
    found.unwrap_or_else(|| panic!("{name} is not in {list:#}"))
}

#[test]
fn writers_deleted_files_and_stranded_processes_are_named_and_left_alone() {
    let home = Home::new();
    let logs = home.folder("Library/Group Containers/app");
    logs.fill("app.log", 3 * MB)
        .fill("gone.log", 2 * MB)
        .fill("read.log", 4 * MB)
        .write("small.log", "");
    let parent = logs.occupy(
        "exec 3>> app.log 5< read.log 6>> small.log; exec 7<&0; cat <&7 >&3 & echo $! > child",
    );
    let keeper = logs.occupy("exec 4< gone.log; rm gone.log");
    let tree = home.tree("gone");
    let stranded = tree.occupy("");
    home.repository.git(["worktree", "remove", "--force", tree.to_str().unwrap()]);

    assert!(home.scan(&[]).get("open_files").is_none());
    let plan = home.scan(&["--free", "1GB"]);
    let (written, deleted) = (
        named(&plan["open_files"], "path", "app.log"),
        named(&plan["open_files"], "path", "gone.log"),
    );
    assert_eq!(written["pid"].to_string(), logs.read("child").trim());
    assert!(
        written["pid"] != parent.pid()
            && deleted["pid"] == keeper.pid()
            && deleted["deleted"] == true
    );
    assert_eq!(plan["open_files"].as_array().unwrap().len(), 2);
    assert_eq!(named(&plan["stranded_processes"], "folder", "gone/shop")["pid"], stranded.pid());
    let screen = home.run_on(&[], home.home()).exits(0).stdout;
    assert!(
        screen.contains("deleted, but open") && screen.contains(&format!("pid {}", stranded.pid())),
        "{screen}"
    );
    home.apply(&["--free", "1GB"]);
    assert!(logs.has("app.log"));
}

#[test]
fn a_live_run_over_its_cap_is_named_with_its_writer() {
    let home = Home::new();
    home.write_config("store.agent-code.bucket.proxy.cap = '1MB'");
    let run = home
        .folder(format!(".config/agent-code/proxy/shop/{}", uuid(1)))
        .fill("proxy-events.jsonl", 3 * MB);
    let writer = home.folder("").occupy(&format!("exec 3>> {}/proxy-events.jsonl", run.display()));
    let screen = home.run(&[]).exits(0).stdout;
    assert!(
        screen.contains("over the cap of proxy")
            && screen.contains(&format!("pid {}: sh", writer.pid())),
        "{screen}"
    );
}

#[test]
fn the_folders_of_unknown_tools_are_sized_when_room_is_short_or_a_path_is_given() {
    let home = Home::new();
    let leaks = [
        "Library/Application Support/search/index",
        ".cache/odd",
        ".unknown",
        ".local/share/odd",
        "data/dump",
    ];
    let leaks = leaks.map(|it| home.folder(it).fill("a", 2 * MB).fill("b", 2 * MB).age(400));
    home.folder(".claude/odd").fill("a", 2 * MB);
    let shown = |options: &[&str]| {
        let plan = home.scan(options);
        leaks.each_ref().map(|leak| {
            let inside = plan
                .items()
                .iter()
                .filter(|it| std::path::Path::new(it["path"].as_str().unwrap()).starts_with(leak));
            inside.map(|it| it["bytes"].as_u64().unwrap()).sum::<u64>() / 1_000_000
        })
    };
    assert_eq!(shown(&[]), [0; 5]);
    assert_eq!(shown(&["--free", "1GB"]), [4, 4, 4, 4, 0]);
    assert_eq!(shown(&["home"]), [4, 4, 4, 4, 0]);
    assert_eq!(shown(&["home/data"]), [0, 0, 0, 0, 4]);
    assert_eq!(
        home.scan(&["home"])
            .items()
            .iter()
            .filter(|it| it["path"].as_str().unwrap().contains(".claude/odd"))
            .count(),
        1
    );
    home.apply(&["--free", "1GB"]);
    assert!(leaks.iter().all(|leak| leak.has("a")));
}

#[test]
#[ignore = "needs root"]
fn a_pass_warns_once_a_day_or_when_the_free_space_has_halved_and_so_does_the_hook() {
    let home = SmallDisk::new();
    let log = home.folder(".odd").fill("$(touch pwned).log", 30 * MB);
    let writer = log.occupy("exec 3>> \"$(ls)\"");
    let warnings_at = |megabytes| {
        home.leave_free(megabytes);
        home.run(&["watch", "--once"]).exits(0);
        home.folder("").shell("cat told 2>/dev/null || :")
    };
    let hook =
        || crate::hooks::hook(&home, "start", crate::hooks::claude("a", &home.repository)).stdout;
    home.write_config("notify = 'off'");
    assert_eq!((warnings_at(15), hook()), (String::new(), String::new()));
    home.write_config(r#"notify = 'printf "%s\n" "$GLEANER_MESSAGE" >> ~/told'"#);
    assert_eq!(warnings_at(25), "");
    let first = warnings_at(15);
    assert!(
        first.contains(&format!("pid {}", writer.pid())) && first.contains("run: gleaner"),
        "{first}"
    );
    let said: Value = serde_json::from_str(&hook()).unwrap();
    assert!(said["systemMessage"].as_str().unwrap().contains(first.trim()), "{said}");
    assert_eq!([14, 25, 9, 7, 6].map(|it| warnings_at(it).lines().count()), [1, 1, 1, 2, 2]);
    home.state_folder().folder("warnings").idle_for(25 * 60);
    assert_eq!(warnings_at(6).lines().count(), 3);
    home.leave_free(25);
    assert_eq!(hook(), "");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root, and the D-Bus, Xvfb and dunst that .ci/run installs"]
fn a_real_notification_server_shows_the_warning_as_text() {
    let home = SmallDisk::new();
    home.folder(r".odd/<b>a&b\n").fill("one", 15 * MB).fill("two", 15 * MB);
    home.leave_free(5);
    let script = format!(
        "mkfifo ~/display; Xvfb -displayfd 3 -nolisten tcp -nolisten unix -nolock 3> ~/display &
         read number < ~/display; export DISPLAY=:$number
         dbus-update-activation-environment DISPLAY; dunstctl count
         {0} watch --once; {0} watch --once; dunstctl close-all; dunstctl history > ~/history",
        crate::support::PROGRAM
    );
    // The namespaces keep the display and the bus private, and end all that was started.
    let mut command = home.command("timeout");
    command.args([
        "60",
        "unshare",
        "--net",
        "--pid",
        "--mount-proc",
        "--kill-child",
        "dbus-run-session",
        "--",
        "sh",
        "-ec",
        &script,
    ]);
    gleaner_testkit::succeed(&mut command);
    let history: Value = serde_json::from_str(&home.folder("").read("history")).unwrap();
    let [shown] = &history["data"][0].as_array().unwrap()[..] else { panic!("{history:#}") };
    let body = shown["body"]["data"].as_str().unwrap();
    assert_eq!(shown["summary"]["data"], "The disk is nearly full");
    assert!(body.contains(r"&lt;b&gt;a&amp;b\n") && body.contains("run: gleaner"), "{body}");
}
