//! The program, run as a user runs it: in a throwaway home, with real git and real files.

#![expect(clippy::disallowed_methods, reason = "a test may look at the clock")]

mod agents;
mod apply;
mod branches;
mod caches;
mod compact;
mod config;
mod containers;
mod discovery;
mod fail_points;
mod faults;
mod filesystems;
mod forges;
mod generated;
mod git_faults;
mod git_features;
mod gitea;
mod holds;
mod hooks;
mod kills;
mod live_agents;
mod manifest;
mod odd_files;
mod power_cuts;
mod real_projects;
mod references;
mod released;
mod repeats;
mod restore;
mod restore_notes;
mod restore_ownership;
mod screens;
mod sessions;
mod setup;
mod sizes;
mod store_profiles;
mod stores;
mod stuck;
mod support;
mod terminal;
mod tool_settings;
mod trees;
mod watch;
mod way_back;
mod whose;
