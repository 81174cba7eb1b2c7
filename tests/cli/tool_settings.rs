//! The tools' own settings, which win where they keep longer than gleaner would.

use std::path::Path;
use std::time::SystemTime;

use gleaner_testkit::{DAY, Folder};

use crate::store_profiles::uuid;
use crate::stores::cache;
use crate::support::{Home, Json, Ran};

fn write_aged(folder: &Folder, file: &str, days: u32) -> std::path::PathBuf {
    folder.write(file, "{}").date(file, SystemTime::now() - DAY * days).join(file)
}

fn run_with(home: &Home, variables: &[(&str, &str)], arguments: &[&str]) -> Json {
    let mut command = home.gleaner();
    Ran::of(command.envs(variables.iter().copied()).args(arguments).arg("--json")).exits(0).json()
}

#[track_caller]
fn assert_kept_by(report: &Json, path: impl AsRef<Path>, reason: &str, setting: &str) {
    report.assert_reason(&path, reason);
    let item = report.item(&path);
    assert!(item["detail"].as_str().unwrap().contains(setting), "{item:#}");
    assert!(path.as_ref().exists());
}

#[test]
fn claude_codes_cleanup_period_keeps_its_records_and_whole_trees_even_from_a_cap() {
    let home = Home::new();
    let [young_tree, old_tree] = ["young", "old"]
        .map(|name| home.repository.finished_worktree(format!(".claude-worktrees/shop/{name}")));
    home.age(400);
    young_tree.age(200);
    let claude = home.folder(".claude").write("settings.json", r#"{"cleanupPeriodDays": 365}"#);
    let [young, old] = [200, 400].map(|days| {
        let id = uuid(days);
        [format!("debug/{id}.txt"), format!("projects/shop/{id}.jsonl")]
            .map(|file| write_aged(&claude, &file, days))
    });
    let unsent =
        write_aged(&claude, &format!("telemetry/1p_failed_events.{0}.{0}.json", uuid(1)), 20);
    home.write_config("store.claude-code.bucket.debug = { cap = '1B', keep_newest = 0 }");

    let receipt = home.apply(&["--history"]);
    for kept in young.iter().map(|path| &**path).chain([&*young_tree]) {
        assert_kept_by(&receipt, kept, "within-limits", "cleanupPeriodDays");
    }
    assert!(!young_tree.has("target") && !old_tree.exists() && !home.ordinary.exists());
    assert!(old.iter().chain([&unsent]).all(|file| !file.exists()));

    home.write_config("store.claude-code.setting.cleanup-period.ignore = true");
    home.apply(&[]);
    assert!(!young[0].exists());
}

#[test]
fn a_setting_that_is_unset_or_shorter_changes_nothing_and_an_unreadable_one_keeps_only_its_own() {
    let home = Home::new();
    let claude = home.folder(".claude");
    let [fresh, stale] =
        [5, 20].map(|days| write_aged(&claude, &format!("debug/{}.txt", uuid(days)), days));
    let todo = write_aged(&claude, &format!("todos/{0}-agent-{0}.json", uuid(1)), 40);
    let check = |expected: &str| {
        let plan = home.scan(&[]);
        plan.assert_reason(&stale, expected);
        assert_eq!(plan.item(&fresh)["verdict"], "keep");
        plan.assert_reason(&todo, "expired");
        plan.assert_reason(home.ordinary.join("target"), "regenerable");
        if expected != "expired" {
            assert_kept_by(&plan, &stale, expected, "cleanupPeriodDays");
        }
    };
    for (settings, expected) in [
        ("", "expired"),
        (r#"{"model": "opus", "cleanupPeriodDays": null}"#, "expired"),
        (r#"{"cleanupPeriodDays": 1}"#, "expired"),
        (r#"{"cleanupPeriodDays": 1e30}"#, "within-limits"),
        ("\u{feff}{\"cleanupPeriodDays\": \"21\"}", "within-limits"),
        (r#"{"cleanupPeriodDays": -1}"#, "unknown"),
        (r#"{"cleanupPeriodDays": "never"}"#, "unknown"),
        (r#"{"cleanupPeriodDays": 3"#, "unknown"),
        ("[]", "unknown"),
    ] {
        claude.write("settings.json", settings);
        check(expected);
    }
    claude.remove("settings.json").symlink("settings.json", "on-another-disk.json");
    check("unknown");
}

#[test]
fn geminis_session_retention_is_read_as_gemini_reads_it() {
    let home = Home::new();
    let gemini = home.folder(".gemini");
    let [log, older] = [50, 70].map(|days| {
        write_aged(&gemini, &format!("tmp/shop/logs/session-{}.jsonl", uuid(days)), days)
    });
    for (retention, expected) in [
        (r#""enabled": true"#, ["expired", "expired"]),
        (r#""maxAge": "2m" /* months */"#, ["within-limits", "expired"]),
        (r#""minRetention": "9w""#, ["within-limits", "expired"]),
        (r#""enabled": false, "maxAge": "1h""#, ["within-limits", "within-limits"]),
        (r#""maxAge": 60"#, ["unknown", "unknown"]),
    ] {
        gemini.write(
            "settings.json",
            format!(r#"{{"general": {{"sessionRetention": {{{retention}}}}}}}"#),
        );
        let plan = home.scan(&[]);
        assert_eq!(
            [&log, &older].map(|file| plan.item(file)["reason"].clone()),
            expected,
            "{retention}"
        );
    }
    home.apply(&[]);
}

#[test]
fn with_codexs_cleanup_off_its_trees_lose_only_outputs() {
    let home = Home::new();
    let other = home.repository.finished_worktree(".cursor/worktrees/shop/a");
    let codex = home.folder(".codex");
    codex.write("config.toml", "[desktop]\nworktree-auto-cleanup-enabled = false");
    home.age(40);
    assert_kept_by(
        &home.apply(&[]),
        &home.ordinary,
        "within-limits",
        "worktree-auto-cleanup-enabled",
    );
    assert!(!other.exists());
    codex.write("config.toml", "[desktop]\nworktree-auto-cleanup-enabled = true");
    home.apply(&["--older-than", "0"]);
    assert!(!home.ordinary.exists());
}

#[test]
fn agent_codes_variables_raise_its_time_limit_and_its_budget_with_the_shares_of_that() {
    const HOURS: &str = "AGENT_CODE_DEBUG_TTL_HOURS";
    const GIGABYTES: &str = "AGENT_CODE_DEBUG_MAX_GB";
    let home = Home::new();
    let feeds = home.folder(".config/agent-code/feed-debug");
    let [day, week, month] =
        [1, 7, 30].map(|days| write_aged(&feeds, &format!("{}.jsonl", uuid(days)), days));
    let scan = |variables| run_with(&home, variables, &["scan"]);
    assert_kept_by(&scan(&[(HOURS, "a while")]), &month, "unknown", HOURS);

    home.write_config("store.agent-code = { budget_min = '1B', budget_max = '10B' }");
    scan(&[(HOURS, "240")]).assert_reason(&week, "over-cap");
    let receipt = run_with(&home, &[(HOURS, "240"), (GIGABYTES, "0.5")], &["apply", "--yes"]);
    assert_kept_by(&receipt, &week, "within-limits", HOURS);
    assert_eq!(receipt["stores"][0]["budget_bytes"], 1 << 29);
    assert!(day.exists() && !month.exists());
}

#[test]
fn cortexs_variable_raises_its_cap_and_never_keeps_an_orphan() {
    const CAP: &str = "CORTEX_CODE_GRAPH_CACHE_MAX_GB";
    let home = Home::new();
    let root = home.folder(".cache/cortex/code-graphs");
    for (days, name) in [(9, "oldest"), (8, "older"), (7, "newest"), (6, "orphan")] {
        cache(&root, name, "cortex-root.json", &home.folder(name));
        root.folder(name).fill("graph", 1_000_000).age(days);
    }
    home.folder("").remove("orphan");
    home.write_config("store.cortex.bucket.graphs.cap = '1.5MB'");
    let unreadable = run_with(&home, &[(CAP, "lots")], &["scan"]);
    assert_kept_by(&unreadable, root.join("oldest"), "unknown", CAP);
    unreadable.assert_reason(root.join("orphan"), "orphaned");
    let receipt = run_with(&home, &[(CAP, "0.0025")], &["apply", "--yes"]);
    assert_kept_by(&receipt, root.join("older"), "within-limits", CAP);
    assert_eq!(root.shell("echo *"), "newest older");
}

#[test]
fn billion_contexts_variables_keep_its_records_at_a_boot() {
    let home = Home::new();
    let root = home.folder(".local/share/billion-context/sessions");
    let [young, old] = [100, 200].map(|days| write_aged(&root, &format!("{days:024}.json"), days));
    let boot = |variable| run_with(&home, &[variable], &["store", "boot", "billion-context"]);
    assert_kept_by(&boot(("BILI_SESSION_GC", "0")), &old, "within-limits", "BILI_SESSION_GC is 0");
    boot(("BILI_SESSION_GC_MAX_AGE_DAYS", "150"));
    assert!(young.exists() && !old.exists());
    boot(("BILI_SESSION_RETENTION_DAYS", "0"));
    assert!(young.exists());
    let [a, b] = [10, 20].map(|days| write_aged(&root, &format!("{days:024}.json"), days));
    boot(("BILI_SESSION_RETENTION_DAYS", "15"));
    assert!(a.exists() && !b.exists());
    let older = write_aged(&root, &format!("{:024}.json", 12), 12);
    boot(("BILI_SESSION_MAX_BYTES", "0"));
    assert!(older.exists());
    boot(("BILI_SESSION_MAX_BYTES", "1"));
    assert!(!older.exists());
}

#[test]
fn any_store_can_name_a_setting_and_a_slip_in_it_is_refused_or_keeps_more() {
    let home = Home::new();
    let app = home.folder("app").write("app.toml", "[logs]\nweeks = 2\nsince = 2026-01-02");
    let [young, old] = [10, 20].map(|days| write_aged(&app, &format!("{days}.log"), days));
    let configure = |setting: &str| {
        home.write_config(&format!(
            "[store.app]\nroot = '~/app'\nbucket.logs = {{ entries = '*.log', ttl = '1d' }}\nsetting.own = {{ {setting} }}"
        ));
    };
    for (slip, cause) in [
        ("variable = 'WEEKS', raises = 'ttl', unit = '1w'", "$NAME"),
        ("file = '../app.toml', key = 'a', raises = 'ttl', unit = '1w'", "relative file"),
        ("variable = '$WEEKS', raises = 'ttl'", "a unit"),
        ("variable = '$WEEKS', raises = 'cap', unit = '1w'", "not a size"),
    ] {
        configure(slip);
        home.run(&["scan"]).complains(2, cause);
    }
    home.write_config("agent.cursor.setting.a = { variable = '$A', raises = 'cap', unit = '1GB' }");
    home.run(&["scan"]).complains(2, "can only raise");

    configure(
        "file = 'app.toml', key = 'logs.weeks', raises = 'ttl', unit = '1w', buckets = ['lgos']",
    );
    let receipt = home.apply(&[]);
    assert_kept_by(&receipt, &young, "within-limits", "logs.weeks");
    assert!(!old.exists() && receipt["warnings"].to_string().contains("lgos"));
}
