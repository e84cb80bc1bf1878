#!/bin/sh
# Rewrites the generated files under ROOT, which holds manifests and docs. "make manifests" runs it from the
# checkout's root. Usage: generate.sh CONTROLLER_GEN HELM ROOT
set -eu
controller_gen=$1 helm=$2 root=$3
base=$root/manifests/base chart=$root/manifests/chart
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

generated_from() {
	echo "# Generated from $1 by \"make manifests\". Do not edit."
}

# The chart's CRDs also carry what lets an upgrade adopt them; see its templates/crds.yaml.
with_helm_metadata() {
	awk '
		{ print }
		$0 == "metadata:" {
			print "  labels:"
			print "    app.kubernetes.io/managed-by: Helm"
		}
		$0 == "  annotations:" {
			print "    helm.sh/resource-policy: keep"
			print "    meta.helm.sh/release-name: fairlead"
			print "    meta.helm.sh/release-namespace: fairlead-system"
		}'
}

"$controller_gen" crd paths=./internal/api output:crd:dir="$scratch/crds"
go run ./manifests/resources "$root/docs/reference/resources.md" "$scratch"/crds/*.yaml
for file in "$scratch"/crds/*.yaml; do
	name=${file##*/fairlead.io_}
	{ generated_from internal/api && sed 1d "$file"; } >"$base/$name"
	with_helm_metadata <"$base/$name" >"$chart/crds/$name"
done

# A chart can read only its own directory.
for name in podmonitor.yaml rules.yaml; do
	{ generated_from manifests/monitoring && cat "$root/manifests/monitoring/$name"; } >"$chart/files/$name"
done
cp "$root/manifests/monitoring/fairlead.json" "$chart/files"

go run ./manifests/schema "$root"

# An overlay gives the base its image and its flags. Until then it has the program's defaults, and not the chart's.
for name in rbac.yaml viewer.yaml agent-key.yaml daemonset.yaml allocator.yaml; do
	"$helm" template fairlead "$chart" --namespace fairlead-system --show-only "templates/$name" \
		--set requireAPIServer=false,image.repository=fairlead,image.tag=none \
		--set advertise.classes=null,advertise.serviceCommunities=null,advertise.serviceAttributes=null >"$scratch/$name"
	{
		generated_from manifests/chart
		sed -e 1d -e '/^# Source: /d' -e '/^$/d' -e 's/"fairlead:none"/fairlead/' \
			-e 's/"fairlead-system"/fairlead-system/' "$scratch/$name"
	} >"$base/$name"
done
