//! What only Cargo's own files can say: where it builds, and what in a target no build will use again.
//!
//! The facts are from Cargo's `layout.rs`, `fingerprint/mod.rs` and `compilation_files.rs`.

pub(crate) mod compilers;
pub(crate) mod dead;
pub(crate) mod folders;
mod units;

use std::hash::{Hash, Hasher};

/// The hash that Cargo has used since 1.85.
fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = rustc_stable_hash::StableSipHasher128::new();
    value.hash(&mut hasher);
    Hasher::finish(&hasher)
}
