# One function for each benchmark.

scan='gleaner scan --older-than 0'
apply='gleaner apply --older-than 0 --yes'

# dry_run TREES WARM-ROUNDS COLD-ROUNDS
dry_run() {
    make_trees trees "$1"
    count_files trees
    peak_memory trees $scan
    shell=none compare trees "$2" '' gleaner "$scan" diskus 'diskus trees'
    if is_root; then
        echo "cold"
        compare trees "$3" 'sync; echo 3 >/proc/sys/vm/drop_caches' gleaner "$scan" diskus 'diskus trees'
    fi
    rm -rf trees
}

bench_scan() { dry_run 7 21 5; }

bench_large() { dry_run 65 5 1; }

# deleting HOME PREPARE: each deleter, from the same files.
deleting() {
    local trees="$1/.codex/worktrees/*/app" && local outputs="$trees/web/node_modules $trees/engine/target"
    local gone="[ -z \"\$(ls -d $outputs 2>/dev/null)\" ]"
    compare "$1" "${APPLY_ROUNDS:-3}" "$2; sync; diskus $1" \
        gleaner "$apply --only output && $gone" 'diskus + rmz' "diskus $1 && rmz $outputs && $gone" \
        rmz "rmz $outputs && $gone" kondo "kondo --all --quiet $trees && $gone"
}

bench_apply() {
    make_trees home "${APPLY_TREES:-7}"
    count_files home
    mv home pristine
    echo "on the disk that holds TMPDIR: $(findmnt -no FSTYPE,OPTIONS -T .)"
    deleting home 'rm -rf home; cp -R pristine home'
    rm -rf home pristine
}

# The same on a loop-mounted ext4, where no unlink waits.
bench_loop() {
    is_root || return 0
    local trees=${APPLY_TREES:-3}
    truncate -s "$((trees * 2))G" pristine.image
    mkfs.ext4 -q -N "$((trees * 60000))" -E lazy_itable_init=0,lazy_journal_init=0 pristine.image
    mount -o loop pristine.image disk
    make_trees disk "$trees"
    count_files disk
    deleting disk 'umount disk; cp pristine.image disk.image; mount -o loop disk.image disk'
    umount disk
    rm pristine.image disk.image
}

bench_worktrees() {
    make_small_trees small 30
    make_small_trees tenfold 300
    echo "300 worktrees in 30 repositories, all of which can go"
    inside small strace -f -e execve -o trace $scan >/dev/null
    echo "  git processes: $(grep -c 'execve(".*/git"' trace)"
    compare small 5 '' gleaner "$scan" 'git status in each' \
        'for tree in small/code/*/.claude/worktrees/*; do git --no-optional-locks -C $tree status -s; done' \
        'ten times as many' "HOME=$sandbox/tenfold $scan"
    peak_memory small $scan
    peak_memory tenfold $scan
    echo "removing them, with their branches"
    compare small 1 '' gleaner "$apply" 'ten times as many' "HOME=$sandbox/tenfold $apply"
    rm -rf small tenfold
}

bench_branches() {
    "$checkout/target/release/examples/fleet" fleet
    cp -R fleet/home fleet/pristine
    echo "276 session branches"
    compare fleet/home 2 'rm -rf fleet/home; cp -R fleet/pristine fleet/home' 'gleaner apply' "$apply" \
        'gleaner scan' "$scan" git-trim 'cd ~/code/fleet && git-trim --dry-run --no-update --no-confirm'
    rm -rf fleet
}

bench_stores() {
    make_bundles bundles
    echo "6,500 files in 650 bundles, and a ledger of 45,000 lines"
    inside bundles strace -fy -e open,openat,getdents64 -o trace gleaner >/dev/null
    echo "  the ledger was opened $(grep -c 'open.*"/.*saved-debug-bundles' trace) time(s)"
    echo "  getdents64 calls in the bundles: $(grep -c 'getdents64([0-9]*<.*-000-' trace)"
    shell=none compare bundles 21 '' gleaner gleaner diskus 'diskus bundles'
    make_records records
    echo "100,000 entries"
    shell=none compare records 21 '' gleaner gleaner diskus 'diskus records' 'gleaner --json' 'gleaner --json'
    rm -rf bundles records
}

bench_hook() {
    make_small_trees hooked 10
    inside hooked $apply --only output >/dev/null
    make_records hooked
    echo "{\"session_id\": \"a\", \"cwd\": \"$sandbox/hooked/code/1/.claude/worktrees/1\"}" >hook.json
    local stamp=hooked/.local/state/gleaner/last-pass hook='gleaner hook start <hook.json' status='git -C hooked/code/1 status'
    echo "beside 100,000 entries, in a tree whose outputs are missing"
    runs=20 compare hooked 11 "touch $stamp" 'hook start' "$hook" 'git status' "$status"
    echo "when it launches a pass"
    compare hooked 11 "sleep 1; rm -f $stamp" 'hook start' "$hook" 'git status' "$status"
    sleep 2
    rm -rf hooked
}

bench_idle() {
    make_trees idle 7
    echo "a pass over 7 trees that are all recent"
    shell=none compare idle 11 '' 'gleaner watch --once' 'gleaner watch --once' 'gleaner scan' 'gleaner scan'
    echo "the watcher's processor time in 30 seconds, its first pass included"
    inside idle time --format '  %U s user, %S s system, %M KiB' timeout --foreground --preserve-status 30 gleaner watch
    rm -rf idle
}
