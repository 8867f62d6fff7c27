# Functions shared by the scripts in this directory.
# shellcheck shell=bash

# shellcheck disable=SC2034 # Used by the scripts that source this file.
readonly cache="${BERTH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/berth}"

log() {
  echo "$(basename "$0" .sh): $*" >&2
}

fail() {
  log "$@"
  exit 1
}

# Usage: install_from_conda_forge PREFIX PACKAGE... Recreates PREFIX. Requires micromamba or conda.
install_from_conda_forge() {
  local prefix=$1 client
  shift
  client=$(command -v micromamba || command -v conda) || return 1
  log "installing $* from conda-forge into $prefix"
  rm -rf "$prefix"
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}
