.PHONY: build test soak bench lint deny demo local-up image dist kind-up kind-down help

IMAGE ?= berth:dev
COMMIT = $(or $(shell git rev-parse HEAD 2>/dev/null),unknown)

build: ## Build release binaries in target/release
	cargo build --release --locked

test: ## Run all tests; end-to-end tests use a real etcd and kube-apiserver
	hack/kube-tools.sh >/dev/null
	hack/tool.sh prometheus >/dev/null
	cargo test --workspace --locked

soak: ## Run the fault injection test for FAULT_ROUNDS rounds (default 20); FAULT_SEED sets the seed
	cargo build --workspace --locked
	FAULT_ROUNDS=$(or $(FAULT_ROUNDS),20) cargo test --workspace --locked --test faults -- --nocapture

bench: ## Run all benchmarks, or one on a real API server, such as ARGS="burst --scheduler PATH"
	cargo build --release --workspace --locked
	$(or $(CARGO_TARGET_DIR),target)/release/bench $(ARGS)
	$(if $(ARGS),,cargo bench --locked -p berth-engine --bench engine)

lint: ## Run rustfmt, clippy, shellcheck and actionlint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	"$$(hack/tool.sh shellcheck)" --external-sources hack/*.sh
	"$$(hack/tool.sh actionlint)" .github/workflows/*.yaml

deny: ## Check dependency licenses, sources and advisories; CHECKS=licenses selects one check
	"$$(hack/tool.sh cargo-deny)" --locked --workspace check $(CHECKS)

demo: ## Run a demo of scheduling, overflow, scale-down and failover
	@cargo build --workspace --locked
	@$(or $(CARGO_TARGET_DIR),target)/debug/demo

local-up: ## Run the demo's control plane and workloads until interrupted
	@cargo build --workspace --locked
	@$(or $(CARGO_TARGET_DIR),target)/debug/demo --hold

image: ## Build one container image with the three daemons, tagged IMAGE
	docker build --build-arg BERTH_GIT_COMMIT=$(COMMIT) --tag $(IMAGE) .

dist: ## Build an archive of the binaries, manifests and manual in dist/
	BERTH_GIT_COMMIT=$(COMMIT) hack/dist.sh

kind-up: ## Install Karmada with berth on four kind clusters
	hack/local-up-kind.sh up

kind-down: ## Delete the kind clusters
	hack/local-up-kind.sh down

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]/ && NF == 2 { printf "%-10s %s\n", $$1, $$2 }' Makefile
