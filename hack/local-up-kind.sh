#!/usr/bin/env bash
# Runs Karmada with berth on kind: a host cluster, three member clusters and a sample workload.
#
#   hack/local-up-kind.sh [up]   creates the clusters; run it again to roll out code changes
#   hack/local-up-kind.sh down   deletes the clusters
#
# It keeps its kubeconfig and certificates under $BERTH_CACHE/kind, and uses no other kubeconfig.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$(dirname "$0")/.."

readonly karmada_release=v1.18.2
readonly members=(member1 member2 member3)
readonly contexts=(karmada-host "${members[@]}")
readonly state_directory=$cache/kind
readonly karmadactl=$cache/karmada-$karmada_release/karmadactl
# A mount at this path identifies the nodes that this script created, even if creation was interrupted.
readonly marker_path=/etc/made-by-berth

export KUBECONFIG=$state_directory/kubeconfig KUBECACHEDIR=$state_directory/kubectl-cache KIND_EXPERIMENTAL_PROVIDER=docker

kubectl_host() { kubectl --context karmada-host --namespace karmada-system "$@"; }
kubectl_karmada() { kubectl --context karmada-apiserver "$@"; }
berth() { cargo run --quiet --locked --bin berth -- "$@"; }

inspect_node() { docker container inspect --format "$2" "berth-$1-control-plane"; }
cluster_exists() { grep -qx "berth-$1" <<<"$clusters"; }
is_managed() { [[ $(inspect_node "$1" '{{range .Mounts}} {{.Destination}} {{end}}' 2>/dev/null) == *" $marker_path "* ]]; }

require_tools() {
  local tool missing=()
  for tool in "$@"; do command -v "$tool" >/dev/null || missing+=("$tool"); done
  ((${#missing[@]} == 0)) || fail "required tools are missing: ${missing[*]}"
  docker info >/dev/null || fail "cannot connect to Docker; start it, and check your permissions"
}

check_prerequisites() {
  local context
  [[ $(uname -s) == Linux ]] || fail "Linux is required, because node IP addresses must be reachable from the host"
  require_tools cargo curl docker kind kubectl make sha256sum tar
  case $(docker info --format '{{.OperatingSystem}} {{.SecurityOptions}}') in
    *"Docker Desktop"* | *rootless*) fail "Docker Desktop and rootless Docker do not expose node IP addresses; use Docker Engine" ;;
  esac
  docker buildx version >/dev/null || fail "the image needs BuildKit; install Docker's buildx plugin"
  clusters=$(kind get clusters)
  for context in "${contexts[@]}"; do
    ! cluster_exists "$context" || is_managed "$context" ||
      fail "the kind cluster berth-$context was not made by this script; delete it yourself if you do not need it"
  done
  (($(</proc/sys/fs/inotify/max_user_instances) >= 512)) ||
    fail "four nodes need more inotify instances; run: sudo sysctl fs.inotify.max_user_instances=512"
}

# karmadactl installs the Karmada version that matches its own.
fetch_karmadactl() (
  [[ ! -x $karmadactl ]] || return 0
  local archive
  case $(uname -m) in
    x86_64) archive="karmadactl-linux-amd64.tgz" ;;
    aarch64) archive="karmadactl-linux-arm64.tgz" ;;
    *) fail "Karmada has no release for $(uname -m)" ;;
  esac
  log "downloading karmadactl $karmada_release"
  mkdir -p "${karmadactl%/*}"
  cd "${karmadactl%/*}"
  curl --fail --silent --show-error --location --remote-name-all \
    "https://github.com/karmada-io/karmada/releases/download/$karmada_release/$archive"{,.sha256}
  sha256sum --check --quiet "$archive.sha256"
  tar -xzf "$archive" karmadactl
)

create_cluster() {
  local name=berth-$1 config=$state_directory/$1.config address
  kind create cluster --name "$name" --kubeconfig "$config" --wait 5m --config - <<YAML
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: /dev/null, containerPath: $marker_path, readOnly: true}
YAML
  # This address is reachable from the host and from pods in the other clusters.
  address=$(inspect_node "$1" '{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}')
  kubectl --kubeconfig "$config" config set-cluster "kind-$name" --server "https://$address:6443"
  kubectl --kubeconfig "$config" config rename-context "kind-$name" "$1"
}

install_karmada() {
  local context configs=$state_directory/karmada/karmada-apiserver.config
  (umask 077 && mkdir -p "$state_directory")
  for context in "${contexts[@]}"; do
    create_cluster "$context"
    configs+=:$state_directory/$context.config
  done
  "$karmadactl" init --kubeconfig "$state_directory/karmada-host.config" --wait-component-ready-timeout 600 \
    --karmada-data "$state_directory/karmada" --karmada-pki "$state_directory/karmada/pki"
  (umask 077 && KUBECONFIG=$configs kubectl config view --flatten >"$state_directory/kubeconfig")
  for context in "${members[@]}"; do
    "$karmadactl" join "$context" --kubeconfig "$KUBECONFIG" --karmada-context karmada-apiserver \
      --cluster-kubeconfig "$KUBECONFIG" --cluster-context "$context" --cluster-region "region${context#member}"
  done
  touch "$state_directory/installed"
}

is_installed() {
  local context
  for context in "${contexts[@]}"; do cluster_exists "$context" || return 1; done
  [[ -e $state_directory/installed ]]
}

# The tag is the image ID, so that pods are replaced only when the image has changed.
build_image() {
  local id
  make image IMAGE=berth:dev
  id=$(docker image inspect --format '{{.Id}}' berth:dev)
  id=${id#sha256:}
  image=berth:kind-${id:0:12}
  docker tag berth:dev "$image"
}

install_berth() {
  kind load docker-image "$image" --name berth-karmada-host
  # Applying over Karmada's Deployment would keep its pod anti-affinity, which blocks a rollout on one node.
  kubectl_host delete deployment --field-selector metadata.name=karmada-scheduler \
    --selector 'app.kubernetes.io/part-of!=berth' --cascade=foreground
  kubectl kustomize deploy/kind | sed "s/image: berth:dev$/image: $image/" | kubectl_host apply --filename -
  kubectl_host rollout status deployment/karmada-scheduler --timeout 5m
  kubectl_host rollout status deployment/karmada-descheduler --timeout 5m
}

deploy_sample() {
  kubectl_karmada apply --filename deploy/kind/sample.yaml
  kubectl_karmada wait resourcebinding/sample-deployment --for create --timeout 2m
  kubectl_karmada wait resourcebinding/sample-deployment --for condition=FullyApplied --timeout 2m
  berth explain deployment/sample
}

up() {
  check_prerequisites
  fetch_karmadactl
  build_image
  if ! is_installed; then
    # Neither kind nor karmadactl can resume a partial installation.
    down
    install_karmada
  fi
  kubectl_karmada wait cluster --all --for condition=Ready --timeout 5m ||
    fail "the member clusters are not Ready, which can happen after a Docker restart; run 'make kind-down' and retry"
  install_berth
  berth estimator enable --all --image "$image" --context karmada-apiserver
  deploy_sample
  log "ready; the contexts are karmada-apiserver ${contexts[*]}"
  printf 'export KUBECONFIG=%q\n' "$KUBECONFIG"
}

down() {
  local context
  require_tools docker kind
  clusters=$(kind get clusters)
  for context in "${contexts[@]}"; do
    if is_managed "$context"; then
      kind delete cluster --name "berth-$context" --kubeconfig "$state_directory/$context.config"
    elif cluster_exists "$context"; then
      log "skipping berth-$context, which this script did not create"
    fi
  done
  rm -rf "$state_directory"
}

case "$*" in
  "" | up) up ;;
  down) down ;;
  *) fail "usage: hack/local-up-kind.sh [up | down]" ;;
esac
