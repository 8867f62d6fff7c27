#!/usr/bin/env bash
# Prints a directory that contains etcd, kube-apiserver and kubectl, installing them if necessary.
#
# Sources, in order: $KUBEBUILDER_ASSETS, the PATH, conda-forge through micromamba or conda, and the
# Kubernetes project's envtest download. It installs under $BERTH_CACHE.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

readonly tools=(etcd kube-apiserver kubectl)
readonly kubernetes_version=1.34
readonly envtest_version=v1.34.1

has_tools() {
  for tool in "${tools[@]}"; do [[ -x "$1/$tool" ]] || return 1; done
}

print_and_exit_if_complete() {
  if has_tools "$1"; then
    echo "$1"
    exit 0
  fi
}

link_from_path() {
  for tool in "${tools[@]}"; do command -v "$tool" >/dev/null || return 1; done
  mkdir -p "$cache/path"
  for tool in "${tools[@]}"; do
    [[ "$cache/path/$tool" -ef "$(command -v "$tool")" ]] || ln -sf "$(command -v "$tool")" "$cache/path/$tool"
  done
}

install_envtest() {
  local platform sha512 archive="$cache/envtest.tar.gz"
  # The checksums are from envtest-releases.yaml in kubernetes-sigs/controller-tools.
  case "$(uname -s)-$(uname -m)" in
    Linux-x86_64) platform=linux-amd64 sha512=c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd ;;
    Linux-aarch64) platform=linux-arm64 sha512=bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903 ;;
    Darwin-x86_64) platform=darwin-amd64 sha512=d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0 ;;
    Darwin-arm64) platform=darwin-arm64 sha512=43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809 ;;
    *) return 1 ;;
  esac
  log "downloading envtest $envtest_version into $cache/envtest"
  curl --fail --silent --show-error --location --output "$archive" \
    "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-$envtest_version/envtest-$envtest_version-$platform.tar.gz" || return 1
  [[ "$(shasum -a 512 "$archive")" == "$sha512 "* ]] || fail "$archive does not have the published checksum; delete it and try again"
  mkdir -p "$cache/envtest"
  tar -xzf "$archive" -C "$cache/envtest" --strip-components=2
  rm "$archive"
}

if [[ -n "${KUBEBUILDER_ASSETS:-}" ]]; then
  print_and_exit_if_complete "$KUBEBUILDER_ASSETS"
  fail "KUBEBUILDER_ASSETS=$KUBEBUILDER_ASSETS must contain ${tools[*]}; fix it or unset it"
fi
mkdir -p "$cache"
if link_from_path; then print_and_exit_if_complete "$cache/path"; fi
print_and_exit_if_complete "$cache/conda/bin"
print_and_exit_if_complete "$cache/envtest"
if install_from_conda_forge "$cache/conda" "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" etcd; then
  print_and_exit_if_complete "$cache/conda/bin"
fi
if install_envtest; then print_and_exit_if_complete "$cache/envtest"; fi
fail "cannot install ${tools[*]}; add them to PATH, or set KUBEBUILDER_ASSETS to their directory"
