//! Cortex: `code_graph_cache.py` and `code_graph_eviction.py` in `mcp_server/infrastructure/`.

use gleaner_testkit::Folder;
use serde_json::json;

use super::{hours_ago, minutes_ago, run_with};
use crate::stores::cache;
use crate::support::{Home, Json};

const CAP: &str = "CORTEX_CODE_GRAPH_CACHE_MAX_GB";

fn graphs(home: &Home) -> Folder {
    home.folder(".cache/cortex/code-graphs")
}

/// One megabyte, with no marker.
fn unmarked(home: &Home, name: &str, hours: u64) -> Folder {
    graphs(home).folder(name).fill("index", 1_000_000).date_all(hours_ago(hours))
}

/// The graph of the project `~/NAME`.
fn graph(home: &Home, name: &str, hours: u64) -> Folder {
    cache(&graphs(home), name, "cortex-root.json", &home.folder(name));
    unmarked(home, name, hours)
}

/// A live window, which may say what its project is.
fn window(home: &Home, project: Option<&str>) {
    let root = project.map(|name| home.home().join(name));
    let record = json!({"claude_pid": std::process::id(), "project_root": root});
    home.folder(".cache/cortex/session-registry")
        .write(format!("{}.json", std::process::id()), record.to_string());
}

fn apply_with_cap(home: &Home, gigabytes: &str) -> Json {
    run_with(home, &[(CAP, gigabytes)], &["apply", "--yes"])
}

fn left(home: &Home) -> String {
    graphs(home).shell("echo *")
}

#[test]
fn no_window_holds_a_graph_whose_project_is_gone() {
    for project in [Some("shop"), None] {
        let home = Home::new();
        graph(&home, "shop", 9);
        graph(&home, "shop-viz", 9);
        graphs(&home).write("stray.txt", "");
        home.folder("").remove("shop");
        window(&home, project);
        home.apply(&[]);
        assert_eq!(left(&home), "shop-viz stray.txt", "{project:?}");
    }
}

#[test]
fn a_marker_that_names_no_root_is_no_proof_of_anything() {
    let home = Home::new();
    let markers = [
        "{not json",
        "[]",
        r#"{"project_root": ""}"#,
        r#"{"project_root": 3}"#,
        r#"{"other": "/x"}"#,
    ];
    for (number, marker) in markers.iter().enumerate() {
        graphs(&home).write(format!("{number}/cortex-root.json"), marker).age(5);
    }
    graph(&home, "idle", 9);
    apply_with_cap(&home, "0");
    assert_eq!(left(&home), "0 1 2 3 4");
}

#[test]
fn unmarked_graphs_count_toward_the_users_cap_and_toward_no_other() {
    let home = Home::new();
    for (name, hours) in [("live", 9), ("old", 8), ("recent", 7)] {
        graph(&home, name, hours);
    }
    unmarked(&home, "legacy", 99);
    window(&home, Some("live"));
    home.write_config("store.cortex.bucket.graphs.cap = '3.5MB'");
    home.apply(&[]);
    assert_eq!(left(&home), "legacy live old recent");
    apply_with_cap(&home, "0.0035");
    assert_eq!(left(&home), "legacy live recent");
    let receipt = apply_with_cap(&home, "0.0005");
    assert_eq!(left(&home), "legacy live");
    assert!(receipt["stores"].to_string().contains("unowned"));
}

#[test]
fn a_pass_counts_unmarked_graphs_too() {
    let home = Home::new();
    graph(&home, "old", 8);
    graph(&home, "recent", 7);
    unmarked(&home, "legacy", 99);
    run_with(&home, &[(CAP, "0.0025")], &["watch", "--once"]);
    assert_eq!(left(&home), "legacy recent");
}

#[test]
fn eviction_goes_by_the_markers_date_but_never_takes_a_graph_that_is_being_written() {
    let home = Home::new();
    graph(&home, "touched", 90).date("cortex-root.json", hours_ago(2));
    graph(&home, "stale", 1).date("cortex-root.json", hours_ago(50));
    graph(&home, "building", 99).date("index", minutes_ago(1));
    let opened = graph(&home, "opened", 80).write(".gleaner/last-use", "").date_all(hours_ago(80));
    opened.date(".gleaner/last-use", hours_ago(3));
    apply_with_cap(&home, "0.0035");
    assert_eq!(left(&home), "building opened touched");
}

#[test]
fn a_window_that_does_not_name_its_project_stops_all_eviction() {
    let home = Home::new();
    let idle = graph(&home, "idle", 9);
    window(&home, None);
    apply_with_cap(&home, "0").assert_reason(&idle, "in-use");
    window(&home, Some("elsewhere"));
    apply_with_cap(&home, "0").assert_reason(&idle, "over-cap");
}

#[test]
fn the_users_cap_takes_nothing_that_cortex_would_keep() {
    let home = Home::new();
    let idle = graph(&home, "idle", 9);
    cache(&graphs(&home), "indexers", "meta.json", &home.repository);
    unmarked(&home, "indexers", 99);
    for slip in ["", "  ", "ten", "-1", "-0", "nan", "inf", "1e-10"] {
        let plan = run_with(&home, &[(CAP, slip)], &["scan"]);
        assert_eq!(plan.item(&idle)["verdict"], "keep", "{slip:?}");
    }
    home.write_config("store.cortex.bucket.graphs.keep_newest = 1");
    apply_with_cap(&home, "0").assert_reason(&idle, "newest");
    home.write_config("");
    apply_with_cap(&home, "0");
    assert_eq!(left(&home), "indexers");
}
