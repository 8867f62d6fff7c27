#!/usr/bin/env bash
# Prints the path of a tool that tests or linters need. A tool that is not on PATH is installed
# under $BERTH_CACHE, from conda-forge or from Debian's or Ubuntu's packages.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# Extracts the packages instead of installing them, which needs no root and starts no service.
unpack_from_apt() (
  local prefix=$1 package
  shift
  command -v apt-get >/dev/null || return 1
  log "unpacking $* from the system's packages into $prefix"
  mkdir -p "$prefix" && cd "$prefix" || return 1
  apt-cache show "$1" &>/dev/null || apt-get update >&2 || return 1
  for package in "$@"; do
    # Newer releases have promtool in a package of its own.
    if apt-cache show "$package" 2>/dev/null | grep '^Package:' >/dev/null; then
      apt-get download -o APT::Sandbox::User="$(id -un)" "$package" >&2 || return 1
      dpkg --extract "$package"_*.deb . && rm "$package"_*.deb
    fi
  done
)

readonly name=${1:-}
case $name in
  prometheus | promtool)
    program=$cache/prometheus/usr/bin/$name
    installer=(unpack_from_apt "$cache/prometheus" prometheus promtool)
    ;;
  actionlint | cargo-deny | shellcheck)
    program=$cache/$name/bin/$name
    installer=(install_from_conda_forge "$cache/$name" "$name")
    ;;
  *) fail "usage: hack/tool.sh actionlint | cargo-deny | prometheus | promtool | shellcheck" ;;
esac

command -v "$name" && exit
[[ -x $program ]] || "${installer[@]}" || true
[[ -x $program ]] || fail "cannot install $name; add it to PATH"
echo "$program"
