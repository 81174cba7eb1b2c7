#!/usr/bin/env bash
# Judging stores, against diskus on the same files. Needs hyperfine, diskus and strace.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --quiet --release
gleaner=$PWD/target/release/gleaner

sandbox=$(mktemp -d)
trap 'rm -rf "$sandbox"' EXIT
cd "$sandbox"
mkdir -p tmp bundles/.config/agent-code/debug-bundles records/.config/agent-code/feed-debug
inside() { env -i PATH="$PATH" HOME="$sandbox/$1" TMPDIR="$sandbox/tmp" "${@:2}"; }
compare() {
    inside "$1" hyperfine --shell=none --warmup 2 --runs 10 \
        -n gleaner "$gleaner scan --only entry" -n diskus "diskus $sandbox/$1"
}

echo "6,500 files in 650 bundles, and a ledger of 45,000 lines"
(
    cd bundles/.config/agent-code/debug-bundles
    mkdir 2026-01-01T00-00-00-000-{1..650}
    touch 2026-01-01T00-00-00-000-{1..650}/{1..10}
    seq -f "{\"event\":\"saved\",\"bundlePath\":\"$PWD/2026-01-01T00-00-00-000-%g\",\"reason\":\"autosave-idle\"}" \
        45000 >saved-debug-bundles.jsonl
)
inside bundles strace -fy -e open,openat,getdents64 -o trace "$gleaner" scan --only entry >/dev/null
echo "the ledger was opened $(grep -c 'open.*"/.*saved-debug-bundles' trace) time(s)"
echo "650 bundles took $(grep -c 'getdents64([0-9]*<.*-000-' trace) getdents64 calls, at two for a listing"
compare bundles

echo "100,000 entries"
(cd records/.config/agent-code/feed-debug && seq -f %g.jsonl 100000 | xargs touch -d '1 hour ago')
compare records
