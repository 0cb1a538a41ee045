version: "2"

run:
  build-tags: [e2e, bench, mutants]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        # The layers, from the top. Each rule keeps its layer from the files of all lower ones.
        # A package that no rule names is at the bottom.
        testenv:
          files: ["!$test", "!**/hack/{demo,screenshot}/*", "!**/internal/testenv/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/testenv}]
        cli:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view}/**"]
          deny:
            - {pkg: github.com/lastrites/lastrites/internal/cli}
            - {pkg: github.com/lastrites/lastrites/internal/console}
            - {pkg: github.com/lastrites/lastrites/internal/view}
        service:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/service}]
        ops:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/ops}]
        prevent:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/prevent}]
        pipeline:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/pipeline}, {pkg: github.com/lastrites/lastrites/internal/invoke}]
        monitor:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/monitor}]
        remove:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/remove}]
        diagnose:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove,diagnose,rbachint}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/diagnose}, {pkg: github.com/lastrites/lastrites/internal/rbachint}]
        builtin:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove,diagnose,rbachint,builtin}/**", "!**/workers/*/*"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/builtin}]
        policy:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove,diagnose,rbachint,builtin,policy,catalog,expr}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/policy}, {pkg: github.com/lastrites/lastrites/internal/catalog}, {pkg: github.com/lastrites/lastrites/internal/expr}]
        store:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove,diagnose,rbachint,builtin,policy,catalog,expr,store}/**"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/store}]
        watcher:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove,diagnose,rbachint,builtin,policy,catalog,expr,store}/**", "!**/watcher/*"]
          deny: [{pkg: github.com/lastrites/lastrites/watcher}]
        kube:
          files: ["!$test", "!**/cmd/lastrites/*", "!**/internal/{testenv,cli,console,view,service,ops,prevent,pipeline,invoke,monitor,remove,diagnose,rbachint,builtin,policy,catalog,expr,store,kube}/**", "!**/watcher/*"]
          deny: [{pkg: github.com/lastrites/lastrites/internal/kube}]
        public-api:
          files: ["**/{workers,events}/*.go", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: a handler's module should stay small}
            - {pkg: github.com/nats-io/nats-server, desc: a handler's module should stay small}
        backends:
          files: ["**/workers/**", "**/events/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/lastrites/lastrites/internal/batch
            - github.com/lastrites/lastrites/internal/builtin/capability
            - github.com/lastrites/lastrites/internal/helmrelease
            - github.com/lastrites/lastrites/internal/related
            - github.com/lastrites/lastrites/internal/safetext
            - github.com/lastrites/lastrites/internal/wildcard
          deny:
            - pkg: github.com/lastrites/lastrites/internal
              desc: a handler reaches the cluster only through package related, which checks holds and writes the ledger
        build-time:
          deny:
            - pkg: k8s.io/client-go/metadata/metadatainformer
              desc: it imports an informer for every built-in kind, which is over a quarter of a cold build
            - pkg: github.com/aws/aws-sdk-go-v2/service/ec2
              desc: it is over a quarter of a cold build; add the call to workers/aws/internal/cloud
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
