#!/usr/bin/env bash
# The dry run against diskus, on real node_modules in a throwaway home.
# Usage: benches/scan.sh [TREES]. Needs npm, hyperfine and diskus; builds the release binary.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --quiet --release
gleaner=$PWD/target/release/gleaner
trees=${1:-7}

sandbox=$(mktemp -d)
trap 'rm -rf "$sandbox"' EXIT
mkdir -p "$sandbox"/{home/code/app,tmp,install}
inside() {
    env -i PATH="$PATH" HOME="$sandbox/home" TMPDIR="$sandbox/tmp" \
        ${NODE_EXTRA_CA_CERTS:+NODE_EXTRA_CA_CERTS="$NODE_EXTRA_CA_CERTS"} "$@"
}

cd "$sandbox/install"
echo '{"name": "app"}' >package.json
inside npm install --silent --ignore-scripts --cache "$sandbox/npm" react-scripts@5.0.1

cd "$sandbox/home/code/app"
cp "$sandbox"/install/package*.json .
echo node_modules >.gitignore
inside git init --quiet
inside git add .
inside git -c user.name=Bench -c user.email=bench@example.invalid commit --quiet -m Start
for tree in $(seq "$trees"); do
    inside git worktree add --quiet --detach "$sandbox/home/.codex/worktrees/$tree/app"
    cp -R "$sandbox/install/node_modules" "$sandbox/home/.codex/worktrees/$tree/app/"
done
sync -f .

cd "$sandbox"
echo "$(find home | wc -l) files and folders"
inside hyperfine --shell=none --warmup 2 --runs 15 \
    -n gleaner "$gleaner scan --older-than 0" -n diskus "diskus $sandbox/home"
