# Each alert stays silent at first, then fires for the bad series alone.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fairlead", node="a"}', values: 0x10}
      - {series: 'up{job="other", node="b"}', values: 0x10}
      - {series: 'up{job="fairlead", node="c", pod="old"}', values: 1x10}
      - {series: 'up{job="fairlead", node="c", pod="new"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: FairleadDown}
      - eval_time: 6m
        alertname: FairleadDown
        exp_alerts:
          - exp_labels: {job: fairlead, node: a, severity: critical}
            exp_annotations:
              summary: "The agent on a cannot be scraped. See its Pod, and --metrics-bind-address."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleaddown
  - interval: 1m
    input_series:
      - {series: 'fairlead_in_sync{node="a"}', values: 0x10}
      - {series: 'fairlead_in_sync{node="b"}', values: 0 0 1x8}
    alert_rule_test:
      - {eval_time: 4m, alertname: FairleadOutOfSync}
      - eval_time: 6m
        alertname: FairleadOutOfSync
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: "The kernel of a lacks part of the plan. Run fairlead status there."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadoutofsync
  - interval: 1m
    input_series:
      - {series: 'fairlead_api_view_age_seconds{node="a"}', values: 0+60x10}
      - {series: 'fairlead_api_view_age_seconds{node="b"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: FairleadViewStale}
      - eval_time: 5m
        alertname: FairleadViewStale
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: "a has lost the API server, and serves old endpoints. See the log of its agent."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadviewstale
  - interval: 1m
    input_series:
      - {series: 'fairlead_bgp_session_up{node="a", peer="10.0.1.1"}', values: 1 0x9}
      - {series: 'fairlead_bgp_session_up{node="a", peer="10.0.1.2"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: FairleadSessionDown}
      - eval_time: 4m
        alertname: FairleadSessionDown
        exp_alerts:
          - exp_labels: {node: a, peer: 10.0.1.1, severity: warning}
            exp_annotations:
              summary: "a has no BGP session with 10.0.1.1. Run fairlead status there."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadsessiondown
  - interval: 1m
    input_series:
      - {series: 'fairlead_bfd_session_up{node="a", peer="10.0.1.1"}', values: 1 0x9}
      - {series: 'fairlead_bfd_session_up{node="a", peer="10.0.1.2"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: FairleadBFDDown}
      - eval_time: 4m
        alertname: FairleadBFDDown
        exp_alerts:
          - exp_labels: {node: a, peer: 10.0.1.1, severity: warning}
            exp_annotations:
              summary: "a has no BFD session with 10.0.1.1. Check the router, and UDP port 3784."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadbfddown
  - interval: 1m
    input_series:
      - {series: 'fairlead_audit_repairs_total{node="a", kind="rules"}', values: 0+1x10}
      - {series: 'fairlead_audit_repairs_total{node="b", kind="rules"}', values: 0 1x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: FairleadStateTampered}
      - eval_time: 8m
        alertname: FairleadStateTampered
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: "Something on a keeps changing the state of Fairlead. Run fairlead doctor there."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadstatetampered
  - interval: 1m
    input_series:
      - {series: 'fairlead_allocator_leader{pod="a"}', values: 1x9 0x10}
      - {series: 'fairlead_allocator_leader{pod="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: FairleadNoAllocator}
      - eval_time: 17m
        alertname: FairleadNoAllocator
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No allocator leads, so new Services get no address, and dead VIPs raise no alert. See its Pods."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnoallocator
  - interval: 1m
    input_series:
      - {series: 'fairlead_pool_addresses_used{pool="p", ip_family="IPv4"}', values: 95x10}
      - {series: 'fairlead_pool_addresses_free{pool="p", ip_family="IPv4"}', values: 5x10}
      - {series: 'fairlead_pool_addresses_used{pool="p", ip_family="IPv6"}', values: 95x10}
      - {series: 'fairlead_pool_addresses_free{pool="p", ip_family="IPv6"}', values: 1000x10}
      - {series: 'fairlead_pool_addresses_used{pool="single", ip_family="IPv4"}', values: 1x10}
      - {series: 'fairlead_pool_addresses_free{pool="single", ip_family="IPv4"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: FairleadPoolNearlyFull}
      - eval_time: 6m
        alertname: FairleadPoolNearlyFull
        exp_alerts:
          - exp_labels: {pool: p, ip_family: IPv4, severity: warning}
            exp_annotations:
              summary: "Over 90% of the IPv4 addresses of pool p are in use. Add a range."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadpoolnearlyfull
  # Both replicas are down, or gone.
  - interval: 1m
    input_series:
      - {series: 'fairlead_allocator_leader{pod="a"}', values: 1 1 stale}
      - {series: 'fairlead_allocator_leader{pod="b"}', values: 0 0 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: FairleadNoAllocator}
      - eval_time: 7m
        alertname: FairleadNoAllocator
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                No allocator leads, so new Services get no address, and dead VIPs raise no alert.
                See its Pods.
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnoallocator
  # One agent is enough to keep it silent.
  - interval: 1m
    input_series:
      - {series: 'fairlead_in_sync{node="a"}', values: 1 stale}
      - {series: 'fairlead_in_sync{node="b"}', values: 0x9 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: FairleadNoAgents}
      - {eval_time: 14m, alertname: FairleadNoAgents}
      - eval_time: 15m
        alertname: FairleadNoAgents
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No agent is being scraped. See the DaemonSet fairlead, and the targets of Prometheus."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnoagents
  # An upgrade replaces the Pod meanwhile, which neither doubles the alert nor delays it.
  - interval: 1m
    input_series:
      - {series: 'fairlead_routes_withheld{node="a", pod="old", reason="no-peers"}', values: 2x3 stale}
      - {series: 'fairlead_routes_withheld{node="a", pod="new", reason="no-peers"}', values: _ _ 2x8}
      - {series: 'fairlead_routes_withheld{node="b", reason="no-peers"}', values: 0x10}
      - {series: 'fairlead_routes_withheld{node="b", reason="node-drained"}', values: 2x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: FairleadNodeWithoutPeer}
      - eval_time: 5m
        alertname: FairleadNodeWithoutPeer
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: "a has VIPs to advertise, and no BGP peer. Run kubectl get bgppeers."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadnodewithoutpeer
  # A problem that is mended in time raises nothing.
  - interval: 1m
    input_series:
      - {series: 'fairlead_problems{node="a"}', values: 1x5 2x15}
      - {series: 'fairlead_problems{node="b"}', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: FairleadAgentProblems}
      - eval_time: 15m
        alertname: FairleadAgentProblems
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: "The agent on a has standing problems. Run fairlead status there."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadagentproblems
  # The leader changes meanwhile.
  - interval: 1m
    input_series:
      - {series: 'fairlead_allocator_problems{pod="a"}', values: 1x5 stale}
      - {series: 'fairlead_allocator_problems{pod="b"}', values: _x6 1x10 0x3}
    alert_rule_test:
      - {eval_time: 14m, alertname: FairleadAllocatorProblems}
      - eval_time: 15m
        alertname: FairleadAllocatorProblems
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The allocator has standing problems. Run kubectl fairlead status."
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadallocatorproblems
      - {eval_time: 17m, alertname: FairleadAllocatorProblems}
  # The reason and the leader change during the fault, which does not delay the alert.
  - interval: 1m
    input_series:
      - series: 'fairlead_service_announcing_nodes{service_namespace="shop", service_name="web", reason="NoEndpoints", pod="a"}'
        values: 0 stale
      - series: 'fairlead_service_announcing_nodes{service_namespace="shop", service_name="web", reason="NoPeer", pod="b"}'
        values: _ 0x3 stale
      - series: 'fairlead_service_announcing_nodes{service_namespace="shop", service_name="web", reason="Announced", pod="b"}'
        values: _x5 3x3
      - series: 'fairlead_service_announcing_nodes{service_namespace="shop", service_name="db", reason="Announced", pod="a"}'
        values: 1x8
    alert_rule_test:
      - {eval_time: 1m, alertname: FairleadVIPNotAnnounced}
      - eval_time: 2m
        alertname: FairleadVIPNotAnnounced
        exp_alerts:
          - exp_labels: {service_namespace: shop, service_name: web, severity: critical}
            exp_annotations:
              summary: >-
                No node announces an address of shop/web (NoPeer).
                Run kubectl fairlead explain -n shop svc/web
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadvipnotannounced
      - {eval_time: 5m, alertname: FairleadVIPNotAnnounced}
  # The reason and the leader change here too.
  - interval: 1m
    input_series:
      - series: 'fairlead_service_has_address{service_namespace="shop", service_name="web", reason="NoAddressSource", pod="a"}'
        values: 0x2 stale
      - series: 'fairlead_service_has_address{service_namespace="shop", service_name="web", reason="PoolExhausted", pod="b"}'
        values: _x3 0x3 stale
      - series: 'fairlead_service_has_address{service_namespace="shop", service_name="web", reason="Assigned", pod="b"}'
        values: _x7 1x3
      - series: 'fairlead_service_has_address{service_namespace="shop", service_name="db", reason="Assigned", pod="a"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: FairleadServiceWithoutAddress}
      - eval_time: 5m
        alertname: FairleadServiceWithoutAddress
        exp_alerts:
          - exp_labels: {service_namespace: shop, service_name: web, severity: warning}
            exp_annotations:
              summary: "shop/web waits for an address (PoolExhausted). Run kubectl fairlead explain -n shop svc/web"
              runbook_url: https://github.com/fairlead-lb/fairlead/blob/main/docs/alerts.md#fairleadservicewithoutaddress
      - {eval_time: 7m, alertname: FairleadServiceWithoutAddress}
