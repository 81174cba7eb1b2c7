# What the scripts here share: where tools are installed, and how. Source it.
# shellcheck shell=bash

tools=${GLEANER_CI_TOOLS:-/var/cache/gleaner-ci}
mkdir -p "$tools"

step() { printf '\n== %s\n' "$*"; }

# conda_tool FOLDER PACKAGE...
conda_tool() {
    local prefix=$tools/$1
    shift
    [ -e "$prefix/.installed" ] && return
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
    touch "$prefix/.installed"
}

# npm_tool FOLDER PACKAGE...
npm_tool() {
    local prefix=$tools/$1
    shift
    [ -e "$prefix/.installed" ] && return
    npm install --silent --no-audit --no-fund --prefix "$prefix" "$@"
    touch "$prefix/.installed"
}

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
