version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        gobgp:
          files: ["!**/internal/bgp/**"]
          deny:
            - {pkg: github.com/osrg/gobgp, desc: GoBGP stays inside internal/bgp}
        weak-pointers:
          files: ["**/{cmd,internal}/**", "!**/internal/model/password.go"] # no withdrawal waits for a password
          deny:
            - {pkg: unique$, desc: &waits a lookup can wait for the end of a garbage collection}
            - {pkg: weak$, desc: *waits}
        # The layers of docs/development/architecture.md. Each rule lists what its packages may import of our own.
        values:
          files: ["**/internal/{api,logging,model,multimap,nodesummary,problem,status}/*.go", "!$test"]
          list-mode: lax
          allow: [&model github.com/fairlead-lb/fairlead/internal/model$]
          deny: &no-drivers
            - &layers {pkg: github.com/fairlead-lb/fairlead/internal/, desc: see the layers in docs/development/architecture.md}
            - {pkg: k8s.io/client-go, desc: only drivers talk to the outside}
            - {pkg: github.com/vishvananda, desc: only drivers talk to the outside}
            - {pkg: github.com/mdlayher, desc: only drivers talk to the outside}
            - {pkg: github.com/moby, desc: only drivers talk to the outside}
        decisions:
          files: ["**/internal/{announce,diagnose,election,ipam,peering,plan,policy}/*.go", "!$test"]
          list-mode: strict # they are pure, so not even os or net
          allow: [cmp, container/heap, encoding/binary, errors, fmt, hash/fnv, iter, maps, math, net/netip, slices,
            strconv, strings, time, go4.org/netipx, k8s.io/apimachinery/pkg/labels,
            *model, &status github.com/fairlead-lb/fairlead/internal/status$,
            &multimap github.com/fairlead-lb/fairlead/internal/multimap$,
            &plan github.com/fairlead-lb/fairlead/internal/plan$, &policy github.com/fairlead-lb/fairlead/internal/policy$]
        kube:
          files: ["**/internal/kube/*/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *multimap
            - &nodesummary github.com/fairlead-lb/fairlead/internal/nodesummary$
            - github.com/fairlead-lb/fairlead/internal/api$
            - github.com/fairlead-lb/fairlead/internal/kube/client$
            - github.com/fairlead-lb/fairlead/internal/kube/parse$
          deny: [*layers]
        linux:
          files: ["**/internal/linux/{conntrack,firewall,ipvs,localroute,netinfo,nfqueue,nft,policyroute,sockets,sysctl}/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - github.com/fairlead-lb/fairlead/internal/linux/localroute$
            - github.com/fairlead-lb/fairlead/internal/linux/netlinkio$
            - github.com/fairlead-lb/fairlead/internal/linux/nft$
          deny: [*layers]
        host:
          files: ["**/internal/linux/host/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - &linux github.com/fairlead-lb/fairlead/internal/linux/
          deny: [*layers]
        other-drivers:
          files: ["**/internal/{bfd,bgp,health,httpserve,l2,members}/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - github.com/fairlead-lb/fairlead/internal/bfd$
            - github.com/fairlead-lb/fairlead/internal/linux/sockets$
            - &httpserve github.com/fairlead-lb/fairlead/internal/httpserve$
          deny: [*layers]
        control-loop:
          files: ["**/internal/agent/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - *plan
            - &announce github.com/fairlead-lb/fairlead/internal/announce$
            - &problem github.com/fairlead-lb/fairlead/internal/problem$
            - *nodesummary
            - github.com/fairlead-lb/fairlead/internal/peering$
          deny: *no-drivers
        kernel-loops:
          files: ["**/internal/{dataplane,external,takeover}/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - *linux
            - *httpserve
          deny: [*layers]
        handover:
          files: ["**/internal/handover/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *httpserve
            - github.com/fairlead-lb/fairlead/internal/bfd$
            - github.com/fairlead-lb/fairlead/internal/bgp$
            - github.com/fairlead-lb/fairlead/internal/linux/host$
          deny: [*layers]
        hand-back:
          files: ["**/internal/handback/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - *linux
            - github.com/fairlead-lb/fairlead/internal/members$
          deny: [*layers]
        responder:
          files: ["**/internal/responder/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - github.com/fairlead-lb/fairlead/internal/l2$
            - github.com/fairlead-lb/fairlead/internal/members$
            - github.com/fairlead-lb/fairlead/internal/election$
          deny: [*layers]
        import:
          files: ["**/internal/metallb/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - github.com/fairlead-lb/fairlead/internal/api$
            - github.com/fairlead-lb/fairlead/internal/kube/
          deny: [*layers]
        allocator:
          files: ["**/internal/allocator/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *nodesummary
            - *problem
            - *policy
            - &diagnose github.com/fairlead-lb/fairlead/internal/diagnose$
            - github.com/fairlead-lb/fairlead/internal/ipam$
          deny: [*layers]
        drain:
          files: ["**/internal/{drain,publisher}/*.go", "!$test"]
          list-mode: lax
          allow: [*model, *status]
          deny: *no-drivers
        edges:
          files: ["**/internal/{admin,config,metrics}/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - github.com/fairlead-lb/fairlead/internal/logging$
          deny: *no-drivers
        cli:
          files: ["**/internal/cli/**", "!**/internal/cli/command/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - *plan
            - *announce
            - *diagnose
            - *linux
            - github.com/fairlead-lb/fairlead/internal/cli/explain$
            - github.com/fairlead-lb/fairlead/internal/cli/report$
            - github.com/fairlead-lb/fairlead/internal/cli/target$
            - github.com/fairlead-lb/fairlead/internal/diagnose$
            - github.com/fairlead-lb/fairlead/internal/takeover$
          deny: [*layers]
        commands: # the plugin is made of these, so they take nothing that needs Linux
          files: ["**/internal/cli/command/*.go", "!$test"]
          list-mode: lax
          allow:
            - *model
            - *status
            - github.com/fairlead-lb/fairlead/internal/cli
            - github.com/fairlead-lb/fairlead/internal/config$
            - github.com/fairlead-lb/fairlead/internal/kube/drainapi$
            - github.com/fairlead-lb/fairlead/internal/kube/inspect$
          deny: [*layers]
    exhaustive:
      default-signifies-exhaustive: true
      # Only our own enums: a switch cannot list all of a library's.
      ignore-enum-types: '^(k8s\.io|net/http|github\.com/(osrg|vishvananda))'
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      # The tests of a misspelt annotation need one.
      ignore-rules: [adress]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - {linters: [lll], source: "^\\s*// \\+kubebuilder"} # a marker cannot be split
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fairlead-lb/fairlead]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
