#!/usr/bin/env bash
# Judging and deleting 276 session branches, against git-trim's dry run on the same repository.
# Needs hyperfine and git-trim; builds the release binary.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --quiet --release
gleaner=$PWD/target/release/gleaner

sandbox=$(mktemp -d)
trap 'rm -rf "$sandbox"' EXIT
cargo run --quiet --example fleet -- "$sandbox"
cp -R "$sandbox/home" "$sandbox/pristine"

cd "$sandbox"
env -i PATH="$PATH" HOME="$sandbox/home" TMPDIR="$sandbox/tmp" \
    GIT_AUTHOR_NAME=Bench GIT_AUTHOR_EMAIL=bench@example.invalid \
    GIT_COMMITTER_NAME=Bench GIT_COMMITTER_EMAIL=bench@example.invalid \
    hyperfine --runs "${1:-2}" --prepare 'rm -rf home; cp -R pristine home' \
    -n 'gleaner scan' "$gleaner scan --older-than 0" \
    -n 'gleaner apply' "$gleaner apply --older-than 0 --yes" \
    -n git-trim 'cd home/code/fleet && git-trim --dry-run --no-update --no-confirm'
