//! Forecasts, on whatever filesystem holds the temporary folder.

use crate::support::{Home, assert_within};

const MEGABYTE: usize = 1 << 20;

fn bytes(item: &serde_json::Value) -> [u64; 2] {
    ["bytes", "shared_bytes"].map(|field| item[field].as_u64().unwrap() >> 20)
}

#[test]
fn files_linked_from_a_package_store_count_as_shared() {
    let home = Home::new();
    let store = home.folder(".pnpm-store").fill("package", 4 * MEGABYTE);
    home.ordinary
        .hard_link("node_modules/.cache/a", store.join("package"))
        .hard_link("node_modules/.cache/b", store.join("package"))
        .age(5);
    assert_eq!(bytes(home.apply(&[]).item(home.ordinary.join("node_modules"))), [0, 4]);
    assert!(store.has("package"));
}

#[test]
fn a_file_counts_once_and_only_when_every_link_goes() {
    let home = Home::new();
    home.ordinary
        .fill("target/debug/big", 4 * MEGABYTE)
        .hard_link("target/debug/deps/big", "target/debug/big");
    let other =
        home.tree("other").hard_link("target/debug/big", home.ordinary.join("target/debug/big"));
    home.age(5);
    let forecast = |paths: &[&str]| home.scan(paths).total("reclaimable_bytes") >> 20;
    assert_eq!(forecast(&[]), 4);
    assert_eq!(forecast(&["home/.codex/worktrees/other"]), 0);
    home.run_on(&["pin"], &other).exits(0);
    assert_eq!(forecast(&[]), 0);
}

#[test]
fn a_sparse_file_counts_for_its_blocks() {
    let home = Home::new();
    home.ordinary.fill("target/debug/sparse", 2 * MEGABYTE);
    std::fs::File::options()
        .write(true)
        .open(home.ordinary.join("target/debug/sparse"))
        .unwrap()
        .set_len(1 << 33)
        .unwrap();
    home.age(5);
    assert_eq!(bytes(home.scan(&[]).item(home.ordinary.join("target"))), [2, 0]);
}

#[test]
fn the_items_of_a_held_tree_add_up_to_what_du_says() {
    let home = Home::new();
    home.ordinary.fill("assets/video", 3 * MEGABYTE).fill("target/debug/big", 2 * MEGABYTE);
    let plan = home.scan(&[]);
    let counted = plan.items().iter().map(|item| item["bytes"].as_u64().unwrap()).sum();
    let kilobytes: u64 = home.ordinary.shell("du -sk . | cut -f1").parse().unwrap();
    assert_within(counted, kilobytes << 10, 1);
    assert_eq!(plan.total("reclaimable_bytes"), 0);
}
