# `make help` lists the targets.

SHELL := bash
.SHELLFLAGS := -o pipefail -c

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/version/version.go)
MODULES := . test $(patsubst %/,%,$(sort $(dir $(wildcard tools/*/*.go))))
TOOL_CACHE := $(shell tools/install --dir)
export PATH := $(TOOL_CACHE)/bin:$(PATH)

# A binary records nothing about the machine or git, so a build is reproducible with the same version of Go.
# Without grpcnotrace, gRPC's debug pages keep the linker from dropping unused methods.
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags=grpcnotrace -ldflags='-s -w'

# The tests, vet and lint compile as BUILD does, or Go would compile each shared package twice.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# on-linux runs a command that needs a Linux kernel, or says why it is skipped. In CI a skip is a failure.
on-linux = @if [ "$$(uname -s)" = Linux ]; then $(2); \
	else echo "SKIPPED $(1): Linux is needed, and this is $$(uname -s)"; [ -z "$$CI" ]; fi
# suite runs the tests of test/$(1) from their directory, where go test prints as they go.
suite = go -C test/$(1) test -count=1 -timeout=60m $(2) $(TESTFLAGS)

# cluster calls suite for test/cluster. Those tests are slow, so it prints each result as soon as the test ends.
cluster = $(call suite,cluster,-v $(1)) | grep --line-buffered -vE '^=== (RUN|PAUSE|CONT) |^ +--- PASS'

# A cluster's subtests mostly wait, so several share a core.
PARALLEL ?= $(shell echo $$((6 * $$(getconf _NPROCESSORS_ONLN))))

.PHONY: help build demo test test-unit test-formats test-deploy test-runtime test-policy test-smoke test-cluster test-matrix \
	test-csi test-integrations test-leases test-argo test-gvisor test-crun test-current soak e2e-kind fuzz bench bench-local bench-cluster lint vet manifest clean
.NOTPARALLEL:

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F'|' '{printf "%-18s %s\n", $$1, $$2}'

build: ## Build bin/nri-envfile
	$(BUILD) -o bin/ ./cmd/nri-envfile

demo: ## Run examples/basic.yaml through the plugin and a private containerd (root)
	@echo "==> compiling the demo"
	$(call on-linux,the demo,go -C test run ./demo)

test: test-unit test-formats test-deploy test-runtime test-policy test-smoke ## Run the quick suites, as far as this machine can

# Many of these tests wait for a socket or a file, so more of them run at once than there are cores.
test-unit: ## Test the packages and the command line
	@echo "==> unit tests"
	$(if $(CI),CGO_ENABLED=1 go test -race,go test) -p=4 -parallel=16 ./...

test-formats: ## Test the formats against the tools that write and read them (micromamba)
	@echo "==> tests of the formats"
	$(call on-linux,the format tests,$(call suite,formats))

test-deploy: ## Test the chart, the image and the release files
	@echo "==> tests of the chart, the image and the release files"
	$(call on-linux,the deployment tests,$(call suite,deploy))

test-runtime: ## Test against a private containerd (root)
	@echo "==> runtime tests"
	$(call on-linux,the runtime tests,$(call suite,runtime,-parallel=6))

test-policy: ## Test the chart's policies against a private API server (root, micromamba)
	@echo "==> policy tests"
	$(call on-linux,the policy tests,$(call suite,policy,-parallel=$(PARALLEL)))

test-smoke: ## Take the image and the chart once through a private Kubernetes cluster (root, micromamba)
	@echo "==> one pass through a cluster"
	$(call on-linux,the smoke test,$(call suite,cluster,-run=Smoke -parallel=$(PARALLEL)))

test-cluster: ## Run all the tests on a private Kubernetes cluster (root, micromamba)
	@echo "==> cluster tests (several minutes)"
	$(call on-linux,the cluster tests,$(call cluster,-parallel=$(PARALLEL)))

# Each item is a version of containerd, and whether NRI's validator is on. The validator exists from 2.2.
MATRIX ?= 1.7.32/off 2.0.14/off 2.2.10/off 2.2.10/on 2.4.3/off 2.4.3/on
test-matrix: ## Run the runtime tests on each item of MATRIX (root)
	@for item in $(MATRIX); do echo "==> containerd $${item%/*}, validator $${item#*/}"; \
		NRI_ENVFILE_CONTAINERD=$${item%/*} NRI_ENVFILE_VALIDATOR=$${item#*/} $(MAKE) --no-print-directory test-runtime || exit; done

test-csi: ## Test with the Secrets Store CSI driver, built from source, and with Vault Agent (root, micromamba)
	$(call on-linux,the CSI tests,tools/install secrets-store-csi-driver vault && $(call cluster,-tags=csi -run=CSI -parallel=$(PARALLEL)))

test-integrations: test-gvisor test-argo test-leases ## Run the three suites that a release needs beside .ci/run

test-leases: ## Test dynamic secrets with Vault and PostgreSQL, through two leases' ends (root, micromamba)
	$(call on-linux,the lease tests,tools/install vault postgresql && $(call cluster,-tags=leases -run=Leases -parallel=$(PARALLEL)))

test-argo: ## Test restarts of Argo Rollouts, whose controller is built from source (root, micromamba)
	$(call on-linux,the Argo tests,tools/install argo-rollouts && $(call cluster,-tags=argo -run=Argo -parallel=$(PARALLEL)))

test-gvisor: ## Test pods in gVisor's sandbox, which is built from source (root, micromamba)
	$(call on-linux,the gVisor tests,tools/install gvisor && $(call cluster,-tags=gvisor -run=GVisor -parallel=$(PARALLEL)))

test-crun: ## Run the runtime tests with crun in place of runc (root, micromamba)
	@NRI_ENVFILE_OCI_RUNTIME=crun $(MAKE) --no-print-directory test-runtime

test-current: ## Run the cluster tests on Kubernetes 1.37, which is built from source (root, git, micromamba)
	$(call on-linux,the cluster tests,tools/install released && NRI_ENVFILE_KUBERNETES=1.37.2 $(call cluster,-tags=current -parallel=$(PARALLEL)))

soak: ## Run the long tests, with thousands of containers (root, git, micromamba)
	$(call on-linux,the soak test,$(call suite,runtime,-tags=soak -v -run='Soak|Reconnects|FullNode|Densest'))
	$(call on-linux,the soak test on a cluster,$(call suite,cluster,-tags=soak -v -run=Soak))

e2e-kind: ## Run the cluster tests on two nodes of kind (micromamba, and Docker or root)
	$(call on-linux,the kind tests,NRI_ENVFILE_PROVIDER=kind $(call cluster,-tags=kind -parallel=$(PARALLEL)))

FUZZTIME ?= 3m
fuzz: ## Run each fuzz target for FUZZTIME
	@for package in $$(grep -rl --include='*_test.go' '^func Fuzz' . | sed 's|/[^/]*$$||' | sort -u); do \
		targets=$$(go -C $$package test -list=^Fuzz) || exit; for target in $$(echo "$$targets" | grep ^Fuzz); do \
		go -C $$package test -run=NONE -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) || exit; done; done

bench: bench-local bench-cluster ## Measure all that docs/performance.md reports

bench-local: ## Measure parsing, round trips and memory beside their alternatives
	$(call on-linux,the benchmarks,$(call suite,bench,-run=NONE -bench=. -benchtime=1x))
	go test -run=NONE -bench=. -benchtime=1x ./internal/restarter

bench-cluster: ## Measure a pod's admission and start on a private cluster (root, micromamba)
	$(call on-linux,the cluster benchmark,$(call suite,cluster,-run=NONE -bench=. -benchtime=1x))
	$(call on-linux,the policy benchmark,$(call suite,policy,-run=NONE -bench=. -benchtime=1x))

# golangci-lint caches a finding with the absolute path of its file, and looks there for a nolint comment.
# With a shared cache, one checkout's files would affect another's results, so each checkout has its own cache.
lint: export GOLANGCI_LINT_CACHE := $(TOOL_CACHE)/lint-cache$(CURDIR)
lint: ## Run golangci-lint on every module
	@tools/install golangci-lint
	@for module in $(MODULES); do echo "==> golangci-lint $$module"; (cd $$module && golangci-lint run) || exit; done

vet: ## Type-check and vet every module
	@for module in $(MODULES); do echo "==> go vet $$module"; go -C $$module build -o /dev/null ./... && go -C $$module vet -tags=soak,kind,csi,current,leases,argo,gvisor ./... || exit; done

manifest: ## Generate deploy/manifest from the chart
	@tools/install helm
	tools/manifest

clean: ## Remove bin/ and dist/
	rm -rf bin dist

include release.mk
