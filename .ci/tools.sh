# What the scripts here share: where tools are installed, and how. Source it.
# shellcheck shell=bash

tools=${GLEANER_CI_TOOLS:-/var/cache/gleaner-ci}
mkdir -p "$tools"

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# once FOLDER COMMAND... fills a folder of tools, unless that has been done. Scripts that run at the
# same time take turns.
once() (
    local done=$tools/$1/.installed
    shift
    [ ! -e "$done" ] || exit 0
    exec 9>"$tools/.lock"
    flock 9
    [ ! -e "$done" ] || exit 0
    "$@"
    touch "$done"
)

# conda_tool FOLDER PACKAGE...
conda_tool() { once "$1" micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge "${@:2}"; }

# npm_tool FOLDER PACKAGE...
npm_tool() { once "$1" npm install --silent --no-audit --no-fund --prefix "$tools/$1" "${@:2}"; }

# debian_tools COMMAND:PACKAGE... installs the packages whose commands are missing.
debian_tools() {
    local need missing=()
    for need in "$@"; do
        command -v "${need%%:*}" >/dev/null || missing+=("${need##*:}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

# Installs the Rust that builds for other platforms. All those builds share one folder, so that
# macros and build scripts are compiled once.
cross_rust() {
    conda_tool rust-darwin rust=1.96 rust-src=1.96 rust-std-aarch64-apple-darwin=1.96 python=3.12 pip
    PATH=$tools/rust-darwin/bin:$PATH
    export CARGO_TARGET_DIR=$PWD/target/cross CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0
    # conda-forge has no standard library for musl or for Intel Macs, so those are built from source.
    export RUSTC_BOOTSTRAP=1
}
