//! The program, run as a user runs it: in a throwaway home, with real git and real files.

#![expect(clippy::disallowed_methods, reason = "a test may look at the clock")]

mod agents;
mod apply;
mod branches;
mod config;
mod discovery;
mod filesystems;
mod forges;
mod gitea;
mod holds;
mod manifest;
mod odd_files;
mod real_projects;
mod restore;
mod screens;
mod sessions;
mod sizes;
mod store_profiles;
mod stores;
mod support;
mod trees;
