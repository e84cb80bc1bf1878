VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
IMAGE ?= fairlead:latest
PLATFORMS ?= linux/amd64,linux/arm64
OCI ?= dist/fairlead.oci.tar
PLUGIN_DIR ?= dist
REGISTRY ?= ghcr.io/fairlead-lb
DURATION ?= 30m
SEED ?= 1
FUZZTIME ?= 10m
CHURN_PAUSE ?= 100ms
SHARD ?= 1/1
JOBS ?= 4

STAMP = -X main.version=$(VERSION) -X main.commit=$(COMMIT)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
LINT_VERSION := 2.12.2
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fairlead-tools
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)
# The linter finds a cached result by content, and the result names files by absolute path.
# One from another checkout would escape our exclusions, so each checkout has its own cache.
LINT_CACHE := $(TOOLS)/lint-cache$(CURDIR)
ACTIONLINT_VERSION := 1.7.12
ACTIONLINT := $(TOOLS)/actionlint-$(ACTIONLINT_VERSION)

RELEASE_TOOL := go run ./internal/release/tool
BUILD_IMAGE = $(RELEASE_TOOL) build --platforms '$(PLATFORMS)' --version '$(VERSION)' --commit '$(COMMIT)' \
	--cache '$(TOOLS)/debian'
RELEASE_IMAGE = $(REGISTRY)/fairlead:$(VERSION)

# The product is static. Building the tests the same way lets them share its compiled packages.
export CGO_ENABLED := 0
# Below, GOGC trades the compiler's memory for time, and the tests leave vet to lint.

# Takes a program, its conda-forge package and its Go package. conda-forge's build saves some minutes of compiling.
define fetch-tool
mkdir -p $(TOOLS)
if micromamba create --yes --quiet --always-copy --prefix $@.env --override-channels --channel conda-forge \
	$(2) >/dev/null 2>&1; then mv $@.env/bin/$(1) $(TOOLS) && rm -rf $@.env; \
else GOGC=400 GOBIN=$(TOOLS) go install $(3); fi
mv $(TOOLS)/$(1) $@
endef

.DEFAULT_GOAL := help
.PHONY: plugins oci push check-version release publish publish-image publish-chart publish-files
.PHONY: help build dist image demo playground test unit e2e cluster-test upstream golden conformance faults soak fuzz bench docs lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build a static bin/fairlead, and the plugin bin/kubectl-fairlead
	go build -trimpath -ldflags '$(STAMP)' -o bin/ ./cmd/fairlead ./cmd/kubectl-fairlead

dist: ## Build dist/: static binaries, checksums, and install.yaml for IMAGE with the agent's flags ARGS
	rm -rf dist && mkdir dist
	manifests/render.sh '$(IMAGE)' $(ARGS) >dist/install.yaml
	for arch in amd64 arm64; do \
		GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags '-s -w $(STAMP)' \
			-o dist/fairlead-linux-$$arch ./cmd/fairlead || exit; \
	done
	$(MAKE) --no-print-directory plugins PLUGIN_DIR=dist
	cd dist && sha256sum fairlead-* kubectl-fairlead-* install.yaml >SHA256SUMS

plugins: ## Build the kubectl plugin for Linux, macOS and Windows, on amd64 and arm64, into PLUGIN_DIR
	for os in linux darwin windows; do for arch in amd64 arm64; do \
		GOOS=$$os GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags '-s -w $(STAMP)' \
			-o '$(PLUGIN_DIR)'/kubectl-fairlead-$$os-$$arch$$(GOOS=$$os go env GOEXE) ./cmd/kubectl-fairlead || exit; \
	done; done

oci: ## Build IMAGE for PLATFORMS as the OCI archive OCI, with no container engine
	$(BUILD_IMAGE) '$(OCI)' '$(IMAGE)'

push: oci ## Build IMAGE as "make oci" does, and push it
	$(RELEASE_TOOL) push '$(OCI)' '$(IMAGE)'

image: ## Build IMAGE for PLATFORMS with Docker, and push it
	internal/release/docker-image.sh '$(IMAGE)' '$(PLATFORMS)' '$(VERSION)' '$(COMMIT)'

# A tag may hold quotes and dollars, so neither make nor the shell expands VERSION until it has passed.
check-version: export TAG := $(value VERSION)
check-version:
	@printf %s "$$TAG" | grep -Eqxz 'v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' || \
		{ echo 'Set VERSION to the tag of the release, such as v1.2.3 or v1.2.3-rc.1.' >&2; exit 2; }

# "make dist" empties dist/, so it comes first.
release: check-version ## Build every file of the release VERSION into dist/
	$(MAKE) --no-print-directory dist IMAGE='$(RELEASE_IMAGE)'
	$(MAKE) --no-print-directory chart IMAGE='$(RELEASE_IMAGE)'
	$(BUILD_IMAGE) --refresh --sbom dist dist/fairlead.oci.tar '$(RELEASE_IMAGE)'
	cd dist && sha256sum fairlead* kubectl-fairlead-* install.yaml >SHA256SUMS

# Each part refers to the one before it.
publish: check-version ## Publish what "make release" built: the image and the chart to REGISTRY, the files to GitHub
	cd dist && sha256sum --check --quiet SHA256SUMS
	$(MAKE) --no-print-directory publish-image
	$(MAKE) --no-print-directory publish-chart
	$(MAKE) --no-print-directory publish-files

publish-image: check-version
	$(RELEASE_TOOL) push dist/fairlead.oci.tar '$(RELEASE_IMAGE)'

publish-chart: check-version
	@$(MAKE) --silent $(HELM)
	$(HELM) push 'dist/fairlead-$(VERSION:v%=%).tgz' 'oci://$(REGISTRY)/charts'

publish-files: check-version
	gh release create '$(VERSION)' --verify-tag --generate-notes $(if $(findstring -,$(VERSION)),--prerelease) dist/*

demo: ## Show Fairlead at work in the lab
	@go run ./e2e/demo

# With -trimpath, its programs share the image's compiled packages. "go run" would outlive a killed make.
playground: ## Start two nodes, a router and Fairlead, and give a shell to try them in; leaving it removes them
	@echo 'playground: building' >&2
	@go build -trimpath -o bin/playground ./e2e/playground
	@FAIRLEAD_STAMP='$(STAMP)' GOFLAGS="$$(go env GOFLAGS) -trimpath" exec bin/playground

test: ## Run the unit tests, then the lab's tests
	@$(MAKE) --no-print-directory unit
	@$(MAKE) --no-print-directory e2e

unit: ## Run the unit tests with the race detector
	@command -v gcc >/dev/null || { echo 'Installing gcc, which the race detector needs.'; \
		$(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq gcc libc6-dev; }
	CGO_ENABLED=1 GOGC=400 go test -race -vet=off ./cmd/... ./internal/... ./e2e/docs ./e2e/bench

e2e: ## Run the lab's tests, but for the long ones; RUN=TestName picks some, and RUN=TestLong those
	go test -count=1 -vet=off -p 1 -timeout 60m -v $(if $(RUN),-run '$(RUN)',-skip '^TestLong') ./e2e/lab/manual ./e2e/compat ./e2e/resources ./e2e/chart ./e2e ./e2e/kernel ./e2e/monitoring ./e2e/release ./e2e/upstream

cluster-test: ## Test the chart, the image and the playground on real nodes; SHORT=1 is CI's part; RUN picks tests
	go test -count=1 -vet=off -p 1 -timeout 120m -v $(if $(RUN),-run '$(RUN)') $(if $(SHORT),-short -skip '^TestLong') \
		./e2e/cluster ./e2e/playground

upstream: ## Run Kubernetes' network specs that have no result yet, and print the table; also SHARD, JOBS, RUN, RESULTS
	@go run ./e2e/upstream -build '$(VERSION)' -shard '$(SHARD)' -jobs '$(JOBS)' -results '$(RESULTS)' $(if $(RUN),-run '$(RUN)')

golden: ## Record e2e/compat/testdata from the released commit
	go run ./e2e/compat/record

conformance: ## Run one suite against Fairlead and kube-proxy, and print the table
	@go run ./e2e/conformance

faults: ## Run all the fault tests, at full length
	go test -count=1 -timeout 60m -v -run Fault ./e2e -kills 50 -crowd 5000 -outage 3m

soak: ## Run churn, traffic, random faults, drains, rolls and upgrades for DURATION, from SEED
	go test -count=1 -timeout 0 -v -run TestLongSoak ./e2e -soak $(DURATION) -seed $(SEED) -churn-pause $(CHURN_PAUSE)

fuzz: ## Fuzz the BGP edge with a mock router, and then the other parsers, each for FUZZTIME
	go test -run '^$$' -fuzz FuzzRouter -fuzztime $(FUZZTIME) -fuzzminimizetime 5x ./internal/bgp
	go test -run '^$$' -fuzz FuzzUpdate -fuzztime $(FUZZTIME) ./internal/bgp
	go test -run '^$$' -fuzz FuzzMessage -fuzztime $(FUZZTIME) ./internal/handback
	go test -run '^$$' -fuzz FuzzPacket -fuzztime $(FUZZTIME) ./internal/handback
	go test -run '^$$' -fuzz FuzzDatagram -fuzztime $(FUZZTIME) ./internal/members
	go test -run '^$$' -fuzz FuzzReadMessage -fuzztime $(FUZZTIME) ./internal/handover
	go test -run '^$$' -fuzz FuzzHeartbeat -fuzztime $(FUZZTIME) ./internal/election
	go test -run '^$$' -fuzz FuzzFrame -fuzztime $(FUZZTIME) ./internal/l2
	go test -run '^$$' -fuzz FuzzCommunityPattern -fuzztime $(FUZZTIME) ./internal/model
	go test -run '^$$' -fuzz FuzzAddrSet -fuzztime $(FUZZTIME) ./internal/model
	go test -run '^$$' -fuzz FuzzImport -fuzztime $(FUZZTIME) ./internal/metallb
	go test -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) ./internal/cli/target

bench: ## Measure Fairlead beside kube-proxy and MetalLB, and the allocator
	@go run ./e2e/bench
	@go run ./e2e/bench -withdrawals
	@go run ./e2e/bench -hand-back
	@go run ./e2e/bench -layer2 -repeats 5
	go test -run '^$$' -bench . ./internal/agent ./internal/allocator ./internal/ipam
	go test -run '^$$' -bench SourceRanges -benchtime 5x -timeout 60m ./e2e/kernel
	go test -run '^$$' -bench SourceRanges -benchtime 15x ./e2e/kernel -native

docs: ## Generate docs/reference/flags.md
	go test ./cmd/fairlead -run TestFlagReferenceIsCurrent -update

include manifests/manifests.mk

lint: $(LINT) $(ACTIONLINT) check-manifests ## Run go vet, go build, golangci-lint and actionlint, and check that the CRDs are current
	GOGC=400 go build ./...
	GOGC=400 go vet ./...
	GOLANGCI_LINT_CACHE='$(LINT_CACHE)' $(LINT) run ./...
	$(ACTIONLINT) .github/workflows/*.yaml

$(LINT):
	$(call fetch-tool,golangci-lint,golangci-lint=$(LINT_VERSION),github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION))

$(ACTIONLINT):
	$(call fetch-tool,actionlint,actionlint=$(ACTIONLINT_VERSION),github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION))
