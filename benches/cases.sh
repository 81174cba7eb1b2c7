# One function for each benchmark.

scan='gleaner scan --older-than 0'
apply='gleaner apply --older-than 0 --yes'
examples=$checkout/target/release/examples
bare_walk=$examples/bare_walk
# TIMES=10 makes the homes of most benchmarks ten times as large.
times=${TIMES:-1}

# dry_run TREES WARM-ROUNDS COLD-ROUNDS
dry_run() {
    make_trees trees "$1"
    count_files trees
    peak_memory trees $scan
    shell=none compare trees "$2" '' gleaner "$scan" diskus 'diskus trees' 'bare walk' "$bare_walk trees"
    if is_root; then
        echo "cold"
        compare trees "$3" 'sync; echo 3 >/proc/sys/vm/drop_caches' gleaner "$scan" diskus 'diskus trees'
    fi
    rm -rf trees
}

bench_scan() { dry_run $((7 * times)) $((21 / times + 1)) $((5 / times + 1)); }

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
    make_small_trees small $((30 * times))
    echo "$((300 * times)) worktrees, ten to a repository, all of which can go"
    gits small $scan
    peak_memory small $scan
    compare small $((7 / times + 1)) '' gleaner "$scan" 'git status in each' \
        'for tree in small/code/*/.claude/worktrees/*; do git --no-optional-locks -C $tree status -s; done'
    rm -rf small
}

bench_unlanded() {
    make_history long $((50000 * times)) $((3000 * times))
    echo "$((50000 * times)) commits and $((3000 * times)) unlanded branches"
    local pass='gleaner watch --once' state=long/.local/state/gleaner
    # Without that file a pass is thorough, and so does not skip the repository.
    local again="rm -f $state/last-thorough-pass; $pass"
    local move="cd long/code/long; for file in src/7/*; do echo more >>\$file; done; git commit -qam More; cd -"
    compare long $((3 / times + 1)) '' 'first pass' "rm -rf $state; $pass" 'second pass' "$again" \
        'after the base moved' "$move; $again" 'git log --raw' 'git -C long/code/long log --raw'
    rm -rf long
}

bench_wide() {
    local trees=${WIDE_TREES:-10} files=$((100000 * times))
    local each='for tree in wide/.codex/worktrees/*/wide; do [ ! -e $tree/.git ] || git -C wide/code/wide worktree remove $PWD/$tree; done'
    make_wide_trees wide "$trees" "$files"
    echo "removing $trees trees of $files tracked files"
    compare wide "${WIDE_ROUNDS:-3}" "$(add_wide_trees "$trees"); sync" gleaner "$apply" 'git worktree remove' "$each"
    echo "undoing that"
    compare wide "${WIDE_ROUNDS:-3}" "$(add_wide_trees "$trees"); $apply; sync" gleaner 'gleaner undo --yes' \
        'git worktree add' "$(add_wide_trees "$trees")"
    rm -rf wide
}

bench_entries() {
    local count=${ENTRIES:-$((200000 * times))}
    make_records many "$count" '10 days'
    echo "$count entries that have expired"
    peak_memory many gleaner scan --free 1GB
    peak_memory many gleaner store boot agent-code --dry-run --newest 50
    peak_memory many gleaner scan --all
    inside many gleaner scan --json >plan.json
    peak_memory many gleaner apply --dry-run --plan plan.json
    peak_memory many gleaner apply --yes
    echo "  state left: $(du -sk many/.local/state | cut -f1) KiB"
    peak_memory many gleaner log
    peak_memory many gleaner log 1
    peak_memory many gleaner log 1 --json
    rm -rf many plan.json
}

# stop_after DELAYS COMMAND...: the seconds from SIGTERM to the exit. The delays grow with TIMES, and the
# first run that ends before its signal is the last.
stop_after() {
    for delay in $1; do
        inside stopped bash -c '"${@:2}" >/dev/null 2>&1 & run=$!; sleep "$1" & wait -n
            kill $run 2>/dev/null || { kill $!; exit 1; }
            TIMEFORMAT="  after $1 s: %R"; time wait' - "$(awk "BEGIN { print $delay * $times }")" "${@:2}" || break
    done
}

bench_stop() {
    make_records stopped $((200000 * times)) '10 days'
    make_history stopped $((50000 * times)) $((3000 * times))
    make_wide_trees stopped 2 $((100000 * times))
    sync
    echo "apply, each run going on where the last one stopped"
    stop_after '0.1 0.3 0.6 1 1.5 2 3 4 5 6 7 8 10 12' $apply
    inside stopped $apply >/dev/null
    inside stopped sh -ec "$(add_wide_trees 2); $apply; sync" >/dev/null
    echo "undo"
    stop_after '0.1 0.3 0.6 1 2 3 4 6' gleaner undo --yes
    inside stopped sh -ec "$(add_wide_trees 2)"
    for tree in stopped/.codex/worktrees/*/wide; do [ ! -e "$tree/.git" ] || echo mine >"$tree/notes.txt"; done
    sync
    echo "apply --shelve"
    stop_after '1.5 3 4.5 6 8 10 13 16' $apply --shelve
    rm -rf stopped
}

# longest_wait HOME: pins a folder and starts a session again and again, for as long as a large run lasts.
longest_wait() {
    mkdir -p "$1/mine"
    inside "$1" bash -c '$0 >/dev/null & run=$!; TIMEFORMAT=%R
        while kill -0 $run 2>/dev/null; do
            time gleaner pin ~/mine >/dev/null; gleaner unpin ~/mine >/dev/null
            time session=$(gleaner session start --tree ~/mine); gleaner session end $session >/dev/null
            sleep 0.1
        done; wait $run' "$apply" 2>&1 | sort -g |
        awk '{ times[NR] = $1 } END { print "  " NR " calls: median " times[int((NR + 1) / 2)] " s, longest " $1 " s" }'
    rm -rf "$1"
}

bench_waits() {
    echo "how long pin and session start take while apply removes 3 trees of $((100000 * times)) tracked files"
    make_wide_trees waiting 3 $((100000 * times))
    longest_wait waiting
    echo "the same beside $((600 * times)) small worktrees and their branches"
    make_small_trees waiting $((60 * times))
    longest_wait waiting
    echo "the same beside $((200000 * times)) entries"
    make_records waiting $((200000 * times)) '10 days'
    longest_wait waiting
}

bench_branches() {
    "$examples/fleet" fleet
    cp -R fleet/home fleet/pristine
    echo "276 session branches"
    compare fleet/home 2 'rm -rf fleet/home; cp -R fleet/pristine fleet/home' 'gleaner apply' "$apply" \
        'gleaner scan' "$scan" git-trim 'cd ~/code/fleet && git-trim --dry-run --no-update --no-confirm'
    rm -rf fleet
}

bench_stores() {
    make_bundles bundles
    echo "6,500 files in 650 bundles, and a ledger of 45,000 lines"
    inside bundles strace -fy -e open,openat,openat2,getdents64 -o trace gleaner >/dev/null
    echo "  the ledger was opened $(grep -c 'open.*"/.*saved-debug-bundles' trace) time(s)"
    echo "  getdents64 calls in the bundles: $(grep -c 'getdents64([0-9]*<.*-000-' trace)"
    shell=none compare bundles 21 '' gleaner gleaner diskus 'diskus bundles'
    make_records records $((100000 * times)) '1 hour'
    echo "$((100000 * times)) entries"
    peak_memory records gleaner --json
    shell=none compare records $((20 / times + 1)) '' gleaner gleaner diskus 'diskus records' 'gleaner --json' 'gleaner --json'
    rm -rf bundles records
}

bench_hook() {
    make_small_trees hooked $((10 * times))
    inside hooked $apply --only output >/dev/null
    make_records hooked $((100000 * times)) '1 hour'
    echo "{\"session_id\": \"a\", \"cwd\": \"$sandbox/hooked/code/1/.claude/worktrees/1\"}" >hook.json
    local stamp=hooked/.local/state/gleaner/last-pass hook='gleaner hook start <hook.json' status='git -C hooked/code/1 status'
    local leases=hooked/.local/state/gleaner/hooks/running
    echo "a new session, beside $((100000 * times)) entries, in a tree whose outputs are missing"
    runs=20 compare hooked 11 "touch $stamp; rm -f $leases/*" 'hook start' "$hook" 'git status' "$status"
    echo "when it launches a pass"
    compare hooked 11 "sleep 1; rm -f $stamp" 'hook start' "$hook" 'git status' "$status"
    sleep 2
    rm -rf hooked
}

bench_idle() {
    make_wide_trees idle $((3 * times)) 100000
    for tree in idle/.codex/worktrees/*/wide; do echo mine >"$tree/notes.txt"; done
    make_history idle $((50000 * times)) $((3000 * times))
    find idle -exec touch -d '40 days ago' {} +
    make_records idle $((100000 * times)) '1 hour'
    count_files idle
    echo "a pass with nothing to do, beside old trees with unsaved work, a large store and unlanded branches"
    local pass='gleaner watch --once'
    echo "the first, which compares the trees with git"
    peak_memory idle $pass
    echo "later ones"
    peak_memory idle $pass
    shell=none compare idle $((10 / times + 1)) '' pass "$pass" diskus 'diskus idle'
    echo "the thorough pass of each hour"
    compare idle $((2 / times + 1)) 'rm -f idle/.local/state/gleaner/last-thorough-pass' pass "$pass" diskus 'diskus idle'
    echo "the watcher's processor time in 30 seconds, its first pass included"
    inside idle time --format '  %U s user, %S s system, %M KiB' timeout --foreground --preserve-status 30 gleaner watch
    rm -rf idle
}

# Today's trees of a real project, on a disk that they and other files fill to 98%.
bench_full() {
    is_root || return 0
    local trees=5 outputs='disk/.codex/worktrees/*/app/web/node_modules disk/.codex/worktrees/*/app/engine/target'
    local gleaner='env -u GLEANER_KEEP_FREE gleaner'
    room() { df -B1 --output=avail,pcent,size disk | awk -v when="$1" 'NR == 2 { printf "  %s: %d MB free, %s full; keep_free is %d MB\n", when, $1 / 1e6, $2, $3 / 1e7 }'; }
    left() { { du -scB1 $outputs 2>/dev/null || :; } | tail -1 | cut -f1; }
    truncate -s 12G full.image
    mkfs.ext4 -q -m 0 -N 600000 full.image
    mount -o loop full.image disk
    make_trees disk $trees
    for tree in $(seq $trees); do
        # The last one was in use a moment ago.
        find "disk/.codex/worktrees/$tree" "disk/code/app/.git/worktrees/app$([ "$tree" = 1 ] || echo $((tree - 1)))" \
            -exec touch -h -d "$((2 * (trees - tree))) hours ago" {} +
    done
    fallocate -l "$(df -B1 --output=avail,size disk | awk 'NR == 2 { printf "%.0f", $1 - $2 * 0.02 }')" disk/pictures
    local before && before=$(left)
    echo "$trees trees with $((before / 1000000)) MB of outputs"
    room 'at first'
    local offer && offer=$(inside disk $gleaner | grep -o 'gleaner apply --only output --older-than 0.*')
    peak_memory disk $gleaner apply --yes
    room 'after apply'
    peak_memory disk ${gleaner% *} $offer --yes
    room 'after that offer'
    echo "  $((100 * (before - $(left)) / before))% of the outputs have gone"
    umount disk
    rm full.image
}

# A project in daily use, after an upgrade of its dependencies and a release of its own.
bench_trim() {
    local tree=$sandbox/live/.codex/worktrees/1/app
    local rust && rust="env PATH=$(rustc --print sysroot)/bin:$(inside live printenv PATH)"
    compiled() {
        for build in build check 'test --no-run' clippy 'build --release'; do (cd "$tree" && cargo $build); done 2>&1 |
            grep -cE 'Compiling|Checking' || :
    }
    size() { du -sB1 "$tree/target" | cut -f1; }
    release() {
        printf '[package]\nname = "app"\nversion = "%s"\nedition = "2021"\n[dependencies]\n' "$1" >"$tree/Cargo.toml"
        printf 'serde_json = "=%s"\nanyhow = "=%s"\nregex-lite = "=%s"\nsemver = "=1.0.23"\n' "${@:2}" >>"$tree/Cargo.toml"
        echo "  version $1: $(compiled) units compiled, $(($(size) / 1000000)) MB"
    }
    mkdir -p live/code/app/src live/.config/gleaner
    echo 'fn main() { println!("{}", serde_json::json!([1])); }' >live/code/app/src/main.rs
    inside live sh -ec "cd ~/code/app; git init -q; echo target >.gitignore; git add .; git commit -qm Start; git worktree add -q $tree"
    printf '[outputs]\ndead_after = "1ms"\n' >live/.config/gleaner/config.toml
    release 0.1.0 1.0.128 1.0.89 0.1.5
    release 0.2.0 1.0.133 1.0.93 0.1.6
    local full && full=$(size)
    mv "$tree/target" grown
    compiled >/dev/null
    local dead=$((full - $(size)))
    echo "  a build from nothing is $((dead / 1000000)) MB smaller"
    local again="rm -rf $tree/target; cp -a grown $tree/target; sync -f $tree"
    for cleaner in 'gleaner apply --yes' "cargo-sweep sweep --installed $tree" "cargo-sweep sweep --time 1 $tree" \
        "cargo-sweep sweep --maxsize $(((full - dead) / 1048576)) $tree"; do
        sh -c "$again"
        inside live $rust $cleaner >/dev/null 2>&1
        echo "  ${cleaner% /*}: frees $((100 * (full - $(size)) / dead))% of that, and $(compiled) units are compiled again"
    done
    compare live 11 "$again" gleaner "$rust gleaner apply --yes" \
        cargo-sweep "$rust cargo-sweep sweep --maxsize $(((full - dead) / 1048576)) $tree"
    rm -rf live grown
}
