#!/usr/bin/env bash
# Builds the release archive for this platform, and its checksum, in dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly programs=(berth kubectl-berth karmada-scheduler karmada-descheduler karmada-scheduler-estimator)
readonly release_directory=${CARGO_TARGET_DIR:-target}/release

cargo build --release --locked
version=$("$release_directory/berth" --version)
name=berth-v${version##* }-$(rustc --print host-tuple)

rm -rf "dist/$name"
mkdir -p "dist/$name/bin"
cp "${programs[@]/#/$release_directory/}" "dist/$name/bin"
cp -R CHANGELOG.md LICENSE README.md deploy docs examples "dist/$name"
cargo tree --locked --edges normal --prefix none --no-dedupe --format '{p}: {l}' |
  grep -v -e '^berth[- ]' -e '^$' | sort -u >"dist/$name/DEPENDENCIES"

cd dist
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256"
echo "dist/$name.tar.gz"
