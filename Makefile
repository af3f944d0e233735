# `make help` lists the targets.

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/version/version.go)
ARCH    ?= $(shell go env GOARCH)
DIST    ?= dist
MODULES := . test tools/image
export PATH := $(shell tools/install --dir)/bin:$(PATH)

# Nothing of the machine or of git goes in, so a build is reproducible with the same version of Go.
# Without grpcnotrace, gRPC's debug pages keep the linker from dropping unused methods.
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags=grpcnotrace -ldflags='-s -w'
IMAGE_TOOL := go -C tools/image run .
binary = $(abspath $(DIST))/nri-envfile-$(1)

# on-linux runs a command that needs a Linux kernel, or says why it does not. In CI that is a failure.
on-linux = @if [ "$$(uname -s)" = Linux ]; then $(2); \
	else echo "SKIPPED $(1): Linux is needed, and this is $$(uname -s)"; [ -z "$$CI" ]; fi
# suite runs the tests of test/$(1) from their directory, where go test prints as they go.
suite = go -C test/$(1) test -count=1 -timeout=60m $(2) $(TESTFLAGS)

.PHONY: help build demo test test-unit test-deploy test-runtime test-cluster test-matrix soak e2e-kind fuzz bench \
	bench-local bench-cluster lint vet manifest image push dist clean FORCE
.NOTPARALLEL:

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "%-14s %s\n", $$1, $$2}'

build: ## Build bin/nri-envfile
	$(BUILD) -o bin/ ./cmd/nri-envfile

demo: ## Run examples/basic.yaml through the plugin and a private containerd (root)
	@echo "==> compiling the demo"
	$(call on-linux,the demo,go -C test run ./demo)

test: test-unit test-deploy test-runtime test-cluster ## Run all the tests that this machine can

test-unit: ## Test the packages and the command line
	@echo "==> unit tests"
	go test ./...

test-deploy: ## Test the chart, the image and the release files
	@echo "==> tests of the chart, the image and the release files (the first run compiles for four platforms)"
	$(call on-linux,the deployment tests,$(call suite,deploy))

test-runtime: ## Test against a private containerd (root)
	@echo "==> runtime tests (about a minute)"
	$(call on-linux,the runtime tests,$(call suite,runtime,-parallel=4))

test-cluster: ## Test against a private Kubernetes cluster (root, micromamba)
	@echo "==> cluster tests (about two minutes)"
	$(call on-linux,the cluster tests,$(call suite,cluster,-parallel=64))

# Each item is a version of containerd, and whether NRI's validator is on. It exists from 2.2.
MATRIX ?= 1.7.32/off 2.0.14/off 2.2.10/off 2.2.10/on 2.4.2/off 2.4.2/on
test-matrix: ## Run the runtime tests on each item of MATRIX (root)
	@for item in $(MATRIX); do echo "==> containerd $${item%/*}, validator $${item#*/}"; \
		NRI_ENVFILE_CONTAINERD=$${item%/*} NRI_ENVFILE_VALIDATOR=$${item#*/} $(MAKE) --no-print-directory test-runtime || exit; done

soak: ## Run 2,000 containers while killing the plugin (root)
	$(call on-linux,the soak test,$(call suite,runtime,-tags=soak -v -run='Soak|Reconnects|FullNode|Densest'))

e2e-kind: ## Run the cluster tests on kind (Docker)
	$(call on-linux,the kind tests,NRI_ENVFILE_PROVIDER=kind $(call suite,cluster,-parallel=64))

FUZZTIME ?= 3m
fuzz: ## Run each fuzz target for FUZZTIME
	@for package in ./envfile ./internal/spec ./internal/convert; do for target in $$(go test -list=^Fuzz $$package | grep ^Fuzz); do \
		go test $$package -run=NONE -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) || exit; done; done

bench: bench-local bench-cluster ## Measure all that docs/performance.md reports

bench-local: ## Measure parsing, round trips and memory beside their alternatives
	$(call on-linux,the benchmarks,$(call suite,bench,-run=NONE -bench=. -benchtime=1x))

bench-cluster: ## Measure a pod's start on a private cluster (root, micromamba)
	$(call on-linux,the cluster benchmark,$(call suite,cluster,-run=NONE -bench=. -benchtime=1x))

lint: ## Run golangci-lint on every module
	@tools/install golangci-lint
	@for module in $(MODULES); do echo "==> golangci-lint $$module"; (cd $$module && golangci-lint run) || exit; done

vet: ## Type-check and vet every module
	@for module in $(MODULES); do echo "==> go vet $$module"; go -C $$module build -o /dev/null ./... && go -C $$module vet -tags=soak ./... || exit; done

manifest: ## Generate deploy/manifest from the chart
	@tools/install helm
	tools/manifest

$(call binary,%): FORCE
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD) -o $@ ./cmd/nri-envfile

image: $(call binary,linux-$(ARCH)) ## Write dist/image.tar, the image that the chart names by default
	$(IMAGE_TOOL) save localhost/nri-envfile:$(VERSION) $(ARCH)=$< $(abspath $(DIST))/image.tar

push: ## Publish amd64 and arm64 as IMAGE=REGISTRY/REPOSITORY[:TAG]
	$(if $(IMAGE),,$(error name the image: make push IMAGE=REGISTRY/REPOSITORY[:TAG]))
	@$(MAKE) --no-print-directory $(call binary,linux-amd64) $(call binary,linux-arm64)
	$(IMAGE_TOOL) push $(IMAGE)$(if $(findstring :,$(notdir $(IMAGE))),,:$(VERSION)) amd64=$(call binary,linux-amd64) arm64=$(call binary,linux-arm64)

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
dist: $(foreach platform,$(PLATFORMS),$(call binary,$(platform))) ## Write binaries, the packaged chart and checksums into dist/
	@command -v helm >/dev/null || tools/install helm
	helm package deploy/chart --destination $(DIST)
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(addprefix nri-envfile-,$(PLATFORMS) $(VERSION).tgz) >SHA256SUMS

clean: ## Remove bin/ and dist/
	rm -rf bin dist
