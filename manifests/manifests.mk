# The rules that generate, check and package manifests/. The Makefile includes them, so paths start at its directory.

CONTROLLER_GEN_VERSION := 0.23.0
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
HELM_VERSION := 4.2.0
HELM := $(TOOLS)/helm-$(HELM_VERSION)
CHART := manifests/chart
# The Makefile's own default for IMAGE is a local name, which must not replace the chart's.
CHART_IMAGE = $(if $(filter file,$(origin IMAGE)),,$(IMAGE))

.PHONY: manifests check-manifests check-chart chart copy-helm

manifests: $(CONTROLLER_GEN) $(HELM) ## Generate the CRDs and their reference, the chart's schema, and manifests/base from the chart
	manifests/generate.sh $(CONTROLLER_GEN) $(HELM) .

check-manifests: $(CONTROLLER_GEN) $(HELM) check-chart
	@set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	cp -R manifests docs "$$fresh"; \
	manifests/generate.sh $(CONTROLLER_GEN) $(HELM) "$$fresh"; \
	diff -ru manifests "$$fresh/manifests" && diff -ru docs/reference "$$fresh/docs/reference" || \
		{ echo 'A generated file is out of date; run make manifests.'; exit 1; }

check-chart: $(HELM) ## Run helm lint and helm template on the chart, with each values file
	@set -e; for values in $(CHART)/values*.yaml; do \
		echo "Checking the chart with $$values"; \
		set -- $(CHART) --namespace fairlead-system --values "$$values" --set apiServer=https://192.0.2.1:6443; \
		$(HELM) lint --strict --quiet "$$@"; \
		$(HELM) template fairlead "$$@" >/dev/null; \
		$(HELM) template fairlead "$$@" --is-upgrade >/dev/null; \
	done

chart: $(HELM) ## Package the chart of VERSION into dist/, with IMAGE as its default image if one is given
	manifests/package.sh $(HELM) dist '$(VERSION)' '$(CHART_IMAGE)'

# For the lab, so that it tests with the same Helm.
copy-helm: $(HELM)
	install --compare $(HELM) '$(DESTINATION)'

# It is installed outside the module, so that go.mod holds only what the product and its tests need.
$(CONTROLLER_GEN):
	mkdir -p $(TOOLS)
	GOGC=400 GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@v$(CONTROLLER_GEN_VERSION)
	mv $(TOOLS)/controller-gen $@

$(HELM):
	$(call fetch-tool,helm,kubernetes-helm=$(HELM_VERSION),helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION))
