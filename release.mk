# The image and the files of a release; see docs/releasing.md. The Makefile includes this.

ARCH ?= $(shell go env GOARCH)
DIST ?= dist

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
IMAGE_TOOL := go -C tools/image run .
OUT := $(abspath $(DIST))
CHART := nri-envfile-$(VERSION).tgz
binary = $(OUT)/nri-envfile-$(1)
COMMANDS := $(foreach platform,$(PLATFORMS),$(call binary,$(platform)))
# The restarter runs only in a cluster, so it is built only for Linux.
RESTARTERS := $(call binary,restarter-linux-amd64) $(call binary,restarter-linux-arm64)
BINARIES := $(COMMANDS) $(RESTARTERS)
# in-image names the binaries of the image for an architecture.
in-image = $(call binary,linux-$(1)) $(call binary,restarter-linux-$(1))
SBOMS := $(addsuffix .spdx.json,$(BINARIES))

# need stops make unless a variable is set, and says what it should be.
need = $(if $($(1)),,$(error set $(1)=$(2)))
# checksums writes SHA256SUMS for the given files of DIST.
checksums = cd $(OUT) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(notdir $(1)) >SHA256SUMS
# With a KEY, nothing is sent to Sigstore. Without one, the signer's OIDC identity goes into Sigstore's public log.
SIGN := --yes $(if $(KEY),--key $(KEY) --use-signing-config=false --tlog-upload=false)

.PHONY: image push dist sbom release check-release push-chart sign vulncheck test-release FORCE

$(COMMANDS): $(call binary,%): FORCE
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD) -o $@ ./cmd/nri-envfile

$(RESTARTERS): $(call binary,restarter-linux-%): FORCE
	GOOS=linux GOARCH=$* $(BUILD) -o $@ ./cmd/nri-envfile-restarter

image: $(call in-image,$(ARCH)) ## Write dist/image.tar, the image that the chart names by default
	$(IMAGE_TOOL) save localhost/nri-envfile:$(VERSION) $(OUT) $(ARCH) $(OUT)/image.tar

push: ## Publish amd64 and arm64 as IMAGE=REGISTRY/REPOSITORY[:TAG]
	$(call need,IMAGE,REGISTRY/REPOSITORY[:TAG])
	@$(MAKE) --no-print-directory $(call in-image,amd64) $(call in-image,arm64)
	$(IMAGE_TOOL) push $(IMAGE)$(if $(findstring :,$(notdir $(IMAGE))),,:$(VERSION)) $(OUT) amd64 arm64 >$(OUT)/image.ref
	@echo "pushed $$(cat $(OUT)/image.ref)"

dist: $(BINARIES) ## Write binaries, the packaged chart and checksums into dist/
	@command -v helm >/dev/null || tools/install helm
	helm package deploy/chart --destination $(OUT)
	$(call checksums,$(BINARIES) $(CHART))

sbom: $(BINARIES) ## Write an SPDX document beside each binary in dist/
	@tools/install syft
	@for binary in $(notdir $^); do echo "==> syft $$binary"; (cd $(OUT) && SYFT_CHECK_FOR_APP_UPDATE=false \
		syft scan --quiet file:$$binary --source-name $$binary --source-version $(VERSION) --output spdx-json=$$binary.spdx.json) || exit; done

# Everything is built before anything is published.
release: check-release sbom push push-chart sign ## Publish and sign TAG=vVERSION as IMAGE=REGISTRY/REPOSITORY, with the chart in CHARTS=REGISTRY/PATH

check-release:
	$(if $(filter v$(VERSION),$(TAG)),,$(error set TAG=v$(VERSION), or change the version in internal/version))
	$(call need,IMAGE,REGISTRY/REPOSITORY)
	$(call need,CHARTS,REGISTRY/PATH)
	$(if $(findstring :,$(notdir $(IMAGE))),$(error set IMAGE without a tag: a release has its version's))
	$(if $(filter $(IMAGE),$(CHARTS)/nri-envfile),$(error set CHARTS elsewhere: the chart would replace the image))
	@[ "$$(grep -cxE '(version|appVersion): $(VERSION)' deploy/chart/Chart.yaml)" = 2 ] || \
		{ echo "set version and appVersion to $(VERSION) in deploy/chart/Chart.yaml" >&2; exit 1; }
	@tools/install helm cosign

# The published chart names the published image, by its digest.
push-chart:
	rm -rf $(OUT)/chart && cp -R deploy/chart $(OUT)/chart
	digest=$$(cut -d@ -f2 $(OUT)/image.ref) && sed -e 's|^  repository: .*|  repository: $(IMAGE)|' \
		-e "s|^  digest: .*|  digest: $$digest|" deploy/chart/values.yaml >$(OUT)/chart/values.yaml
	helm package $(OUT)/chart --destination $(OUT) && rm -r $(OUT)/chart
	helm push $(OUT)/$(CHART) oci://$(CHARTS) >$(OUT)/chart.log 2>&1 || { cat $(OUT)/chart.log >&2; exit 1; }
	sed -n 's|^Digest: |$(CHARTS)/nri-envfile:$(VERSION)@|p' $(OUT)/chart.log >$(OUT)/chart.ref && rm $(OUT)/chart.log

sign:
	cosign sign $(SIGN) "$$(cat $(OUT)/image.ref)" "$$(cat $(OUT)/chart.ref)"
	for sbom in $(addsuffix .spdx.json,$(call in-image,amd64) $(call in-image,arm64)); do \
		cosign attest $(SIGN) --type spdxjson --predicate $$sbom "$$(cat $(OUT)/image.ref)" || exit; done
	$(call checksums,$(BINARIES) $(SBOMS) $(CHART) image.ref chart.ref)
	cosign sign-blob $(SIGN) --bundle $(OUT)/SHA256SUMS.sigstore.json $(OUT)/SHA256SUMS

vulncheck: ## Look for known vulnerabilities in code that the binaries can reach (network)
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 -tags=grpcnotrace ./cmd/...

test-release: ## Test a whole release, against a registry on loopback (micromamba)
	@echo "==> release tests (the first run compiles for four platforms)"
	$(call on-linux,the release tests,$(call suite,release))
