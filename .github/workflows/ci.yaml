name: CI

on:
  push:
    branches: [main]
    tags: [v*]
  pull_request:
  # Detects security advisories that are published between commits.
  schedule:
    - cron: 17 5 * * 1

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, deny, image, dist]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the rust-version from Cargo.toml
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - uses: Swatinem/rust-cache@v2
        if: matrix.target != 'image'
        with:
          key: ${{ matrix.target }}
      - run: make ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        if: matrix.target == 'dist'
        with:
          name: dist
          path: dist/
          if-no-files-found: error
