# How programs are run and timed.

# inside HOME COMMAND...: with a cleared environment, and a home in the sandbox.
inside() {
    env -i HOME="$sandbox/$1" TMPDIR="$sandbox/tmp" GLEANER_KEEP_FREE=off \
        PATH="${PROGRAM_FOLDER:-$checkout/target/release}:$checkout/target/peers/bin:$PATH" \
        GIT_AUTHOR_NAME=Bench GIT_AUTHOR_EMAIL=bench@example.invalid \
        GIT_COMMITTER_NAME=Bench GIT_COMMITTER_EMAIL=bench@example.invalid \
        ${NODE_EXTRA_CA_CERTS:+NODE_EXTRA_CA_CERTS="$NODE_EXTRA_CA_CERTS"} "${@:2}"
}

# compare HOME ROUNDS PREPARE NAME COMMAND [NAME COMMAND]...
#
# The commands take turns, so that a machine whose speed drifts slows them alike. PREPARE runs before
# each. Prints each one's median and range, and the first one's median as a multiple of that.
compare() {
    local home=$1 rounds=$2 prepare=$3 commands=()
    shift 3
    while [ $# -gt 0 ]; do
        commands+=(--command-name "$1" "$2")
        shift 2
    done
    for _ in $(seq "$rounds"); do
        inside "$home" hyperfine --style none --shell "${shell:-sh}" --runs "${runs:-1}" \
            ${prepare:+--prepare "$prepare"} --export-csv times.csv "${commands[@]}" 2>>hyperfine.log ||
            { cat hyperfine.log >&2; exit 1; }
        awk -F, 'NR > 1 { print NR "," $4 "," $1 }' times.csv
    done | sort -t, -k1,1n -k2,2g | awk -F, '
        { name[$1] = $3; times[$1, ++count[$1]] = $2 }
        END {
            for (row = 2; row in name; row++) {
                n = count[row]
                median = (times[row, int((n + 1) / 2)] + times[row, int(n / 2) + 1]) / 2
                if (row == 2) first = median
                printf "  %-24s %9.4f s  (%.4f to %.4f)", name[row], median, times[row, 1], times[row, n]
                print row == 2 ? "" : sprintf("  ratio %.3g", first / median)
            }
        }'
}

peak_memory() {
    inside "$1" time --format "  ${*:2}: %e s, peak memory %M KiB" --output memory "${@:2}" >/dev/null
    cat memory
}

count_files() {
    echo "$(find "$1" | wc -l) files and folders"
}

is_root() {
    [ "$(id -u)" = 0 ] || { echo "  (left out: needs root)"; false; }
}

# cost HOME LABEL PREPARE COMMAND BASELINE: as compare does, but in one line, and also in processor time,
# that of child processes included. Both commands start in HOME.
cost() {
    for _ in $(seq "${rounds:-${ROUNDS:-5}}"); do
        (cd "$1" && inside "$1" hyperfine --style none --shell "${shell:-none}" --runs 1 \
            ${3:+--prepare "sh -ec '$3'"} --export-json "$sandbox/times.json" "$4" "$5") </dev/null 2>>hyperfine.log ||
            { tail hyperfine.log >&2; exit 1; }
        jq -c '[.results[] | .user + .system, .median]' times.json
    done | jq -rs 'transpose | map(sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2) | @tsv' |
        awk -v label="$2" '{ printf "  %-52s processor %7.3f / %7.3f s = %5.3g   wall %7.3f / %7.3f s = %5.3g\n",
            label, $1, $3, $1 / $3, $2, $4, $2 / $4 }'
}

# gits HOME COMMAND...: how many git processes it starts.
gits() {
    inside "$1" strace -f --seccomp-bpf -z -e execve -o trace "${@:2}" >/dev/null
    echo "  ${*:2}: $(grep -c 'execve(".*/git"' trace) git processes"
}
