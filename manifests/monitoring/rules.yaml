# Each alert has a section in docs/alerts.md, and a test in e2e/monitoring.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fairlead
spec:
  groups:
    - name: fairlead
      rules:
        # A new Pod may wait beside the agent in charge, and name another port.
        - alert: FairleadDown
          expr: up{job="fairlead"} == 0 unless on (node) up{job="fairlead", node!=""} == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "The agent on {{ $labels.node }} cannot be scraped. See its Pod, and --metrics-bind-address."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleaddown
        # A Pod that is gone is no target, so FairleadDown is silent for it.
        - alert: FairleadNoAgents
          expr: absent(fairlead_in_sync)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No agent is being scraped. See the DaemonSet fairlead, and the targets of Prometheus."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnoagents
        - alert: FairleadOutOfSync
          expr: fairlead_in_sync == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "The kernel of {{ $labels.node }} lacks part of the plan. Run fairlead status there."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadoutofsync
        - alert: FairleadViewStale
          expr: fairlead_api_view_age_seconds > 120
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.node }} has lost the API server, and serves old endpoints. See the log of its agent."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadviewstale
        - alert: FairleadSessionDown
          expr: fairlead_bgp_session_up == 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.node }} has no BGP session with {{ $labels.peer }}. Run fairlead status there."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadsessiondown
        - alert: FairleadBFDDown
          expr: fairlead_bfd_session_up == 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.node }} has no BFD session with {{ $labels.peer }}. Check the router, and UDP port 3784."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadbfddown
        # During an upgrade a node is scraped under the names of two Pods.
        - alert: FairleadNodeWithoutPeer
          expr: max by (node) (fairlead_routes_withheld{reason="no-peers"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.node }} has VIPs to advertise, and no BGP peer. Run kubectl get bgppeers."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnodewithoutpeer
        - alert: FairleadAgentProblems
          expr: max by (node) (fairlead_problems) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The agent on {{ $labels.node }} has standing problems. Run fairlead status there."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadagentproblems
        - alert: FairleadStateTampered
          expr: sum without (kind) (increase(fairlead_audit_repairs_total[30m])) > 3
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "Something on {{ $labels.node }} keeps changing the state of Fairlead. Run fairlead doctor there."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadstatetampered
    # The chart leaves this group out when it installs no allocator.
    - name: fairlead-allocator
      rules:
        # The reason changes during one fault. As a label it would restart "for", so the summary looks it up.
        - alert: FairleadVIPNotAnnounced
          expr: max by (service_namespace, service_name) (fairlead_service_announcing_nodes) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              No node announces an address of {{ $labels.service_namespace }}/{{ $labels.service_name }}
              {{- range printf "fairlead_service_announcing_nodes{service_namespace='%s',service_name='%s'}"
              $labels.service_namespace $labels.service_name | query }} ({{ .Labels.reason }}){{ end }}.
              Run kubectl fairlead explain -n {{ $labels.service_namespace }} svc/{{ $labels.service_name }}
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadvipnotannounced
        - alert: FairleadServiceWithoutAddress
          expr: max by (service_namespace, service_name) (fairlead_service_has_address) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.service_namespace }}/{{ $labels.service_name }} waits for an address
              {{- range printf "fairlead_service_has_address{service_namespace='%s',service_name='%s'}"
              $labels.service_namespace $labels.service_name | query }} ({{ .Labels.reason }}){{ end }}.
              Run kubectl fairlead explain -n {{ $labels.service_namespace }} svc/{{ $labels.service_name }}
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadservicewithoutaddress
        - alert: FairleadNoAllocator
          expr: absent(fairlead_allocator_leader == 1)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "No allocator leads, so new Services get no address, and dead VIPs raise no alert. See its Pods."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnoallocator
        - alert: FairleadAllocatorProblems
          expr: max(fairlead_allocator_problems) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The allocator has standing problems. Run kubectl fairlead status."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadallocatorproblems
        # A pool of one address is meant to be full.
        - alert: FairleadPoolNearlyFull
          expr: |-
            max by (pool, ip_family) (
              (fairlead_pool_addresses_used > 1) / (fairlead_pool_addresses_used + fairlead_pool_addresses_free)
            ) > 0.9
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Over 90% of the {{ $labels.ip_family }} addresses of pool {{ $labels.pool }} are in use. Add a range."
            runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadpoolnearlyfull
