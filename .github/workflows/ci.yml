name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- --deny warnings
      - run: cargo test --locked --workspace

  # Mounts, injected faults, real agents and a real forge.
  everything:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: sudo --preserve-env=RUSTUP_TOOLCHAIN env PATH="$PATH" RUSTUP_HOME="$HOME/.rustup" .ci/run

  # For each platform: an archive, a wheel and an npm package, all with the same program.
  binaries:
    needs: test
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: pip install --requirement packages/requirements.txt
      - run: cargo build --locked && packages/clients target/debug/gleaner out
      - run: packages/platform "$TARGET" out --release
      - run: .ci/archive "out/$TARGET/gleaner" "out/gleaner-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: gleaner-${{ matrix.target }}
          path: |
            out/*.tar.gz
            out/*.whl
            out/gleaner-cli-*-*.tgz
      - if: matrix.target == 'x86_64-unknown-linux-musl'
        uses: actions/upload-artifact@v4
        with:
          name: npm-client
          path: out/gleaner-cli-[0-9]*.tgz

  # A draft on this repository's page. Nothing goes to a registry.
  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [binaries, everything]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: out
          merge-multiple: true
      - name: Check that the tag is the packages' version
        run: test -e "out/gleaner-cli-${GITHUB_REF_NAME#v}.tgz"
      - run: .ci/formula "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}" out >out/gleaner.rb
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes out/*
        env:
          GH_TOKEN: ${{ github.token }}
