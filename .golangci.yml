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
        pure-plan:
          files: ["**/internal/plan/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, errors, fmt, iter, maps, math, net/netip, slices, strconv, strings, time, go4.org/netipx,
            github.com/fairlead-lb/fairlead/internal/model]
    exhaustive:
      default-signifies-exhaustive: true
      # Only our own enums: a switch cannot list all of a library's.
      ignore-types: '^(k8s\.io|net/http|github\.com/(osrg|vishvananda))'
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fairlead-lb/fairlead]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
