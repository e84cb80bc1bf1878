{{- /* What the schema cannot say, or cannot say in a sentence. This file renders nothing. */ -}}
{{- $values := .Values -}}
{{- $speakerOnly := include "fairlead.speakerOnly" . -}}

{{- if and $values.requireAPIServer (not $values.apiServer) (not $speakerOnly) -}}
  {{- fail "Set apiServer to the API server's own URL, as in --set apiServer=https://192.0.2.1:6443, because its ClusterIP works only once Fairlead runs. \"kubectl get endpointslice kubernetes --namespace default\" shows its addresses." -}}
{{- end -}}
{{- if regexMatch "^(https?://)?kubernetes(\\.default(\\.svc(\\.[^:/]*)?)?)?([:/].*)?$" ($values.apiServer | default "") -}}
  {{- fail "apiServer names the Service kubernetes, which works only once Fairlead runs; set it to the API server's own URL, such as https://192.0.2.1:6443" -}}
{{- end -}}

{{- range $name, $peer := $values.bgp.peers -}}
  {{- if and $peer (ne 1 (len (pick $peer "address" "interface" "defaultGateway"))) -}}
    {{- fail (printf "bgp.peers.%s must say where the router is; set exactly one of address, interface and defaultGateway" $name) -}}
  {{- end -}}
  {{- if and $peer (ne 1 (len (pick $peer "asn" "dynamicASN"))) -}}
    {{- fail (printf "bgp.peers.%s must say which AS the router is in; set exactly one of asn and dynamicASN" $name) -}}
  {{- end -}}
{{- end -}}

{{- range $name, $spec := $values.advertisements -}}
  {{- if and (kindIs "map" $spec) (eq (kindIs "map" $spec.bgp) (kindIs "map" $spec.layer2)) -}}
    {{- fail (printf "advertisements.%s must say how its VIPs are announced; set exactly one of bgp and layer2, to {} if nothing more" $name) -}}
  {{- end -}}
{{- end -}}

{{- if $speakerOnly -}}
  {{- range $name := list "healthzBindAddress" "metricsBindAddress" -}}
    {{- if regexMatch ":(10256|10249)$" (index $values.agent $name | default "") -}}
      {{- fail (printf "agent.%s has a port that proxy.enabled=false leaves to the other proxy; remove that value, or give another port" $name) -}}
    {{- end -}}
  {{- end -}}
  {{- if $values.proxy.legacyAnnotations -}}
    {{- fail "proxy.legacyAnnotations would announce by rules that the other proxy does not follow; remove it, or proxy.enabled=false" -}}
  {{- end -}}
{{- end -}}

{{- with $values.proxy -}}
  {{- if and (eq (toString .detectLocalMode) "BridgeInterface") (not .podBridgeInterface) (not (include "fairlead.configKey" $)) -}}
    {{- fail "proxy.detectLocalMode=BridgeInterface needs the bridge's name; set proxy.podBridgeInterface" -}}
  {{- end -}}
  {{- if and (eq (toString .detectLocalMode) "InterfaceNamePrefix") (not .podInterfaceNamePrefix) (not (include "fairlead.configKey" $)) -}}
    {{- fail "proxy.detectLocalMode=InterfaceNamePrefix needs a prefix; set proxy.podInterfaceNamePrefix" -}}
  {{- end -}}
{{- end -}}

{{- with $values.allocator -}}
  {{- if and (eq (toString .defaultClass) "fairlead.io/node-addresses") (not (.nodeAddresses).enabled) -}}
    {{- fail "allocator.defaultClass names a class that is turned off; set allocator.nodeAddresses.enabled=true" -}}
  {{- end -}}
{{- end -}}

{{- with $values.kubeProxyConfig -}}
  {{- if and .text .key -}}
    {{- fail "kubeProxyConfig has both text and key; set text to have the chart store the file, or key to use your own ConfigMap" -}}
  {{- end -}}
  {{- if and .text (eq $.Release.Namespace "kube-system") (eq .configMap "kube-proxy") -}}
    {{- fail "kubeProxyConfig.text would replace kube-proxy's own ConfigMap; set kubeProxyConfig.configMap to another name" -}}
  {{- end -}}
{{- end -}}

{{- $metrics := $values.agent.metricsBindAddress -}}
{{- if and (include "fairlead.monitors" (list . "podMonitor")) (kindIs "string" $metrics) (regexMatch "^($|127\\.|\\[::1\\])" (toString $metrics)) -}}
  {{- fail "monitoring.podMonitor cannot reach agent.metricsBindAddress; remove that value, or give it the address 0.0.0.0" -}}
{{- end -}}

{{- range $name := list "agent" "allocator" -}}
  {{- if hasKey ((index $values $name).podLabels | default dict) "app.kubernetes.io/name" -}}
    {{- fail (printf "%s.podLabels has app.kubernetes.io/name, by which the Pods are selected; remove it" $name) -}}
  {{- end -}}
{{- end -}}

{{- /* The probes, the ports and the checks above follow the values, and would miss the same flag given by hand. */ -}}
{{- $flags := .Files.Get "flags.yaml" | fromYaml -}}
{{- range $name, $command := dict "agent" "run" "allocator" "allocator" -}}
  {{- range $argument := (index $values $name).extraArgs -}}
    {{- range (index $flags $command).values -}}
      {{- if eq (first (splitList "=" $argument)) (print "--" .flag) -}}
        {{- fail (printf "%s.extraArgs has --%s; remove it, and set the value %s" $name .flag .value) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
