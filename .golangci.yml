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
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        backends:
          files: ["**/workers/**", "**/events/**", "!$test", "!**/workers/**/internal/**"]
          deny:
            - pkg: github.com/lastrites/lastrites/internal
              desc: handlers are written on the public API alone
        build-time:
          deny:
            - pkg: k8s.io/client-go/metadata/metadatainformer
              desc: it imports an informer for every built-in kind, which is over a quarter of a cold build
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
