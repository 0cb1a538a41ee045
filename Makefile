TOOLS := $(or $(LASTRITES_TOOLS),$(CURDIR)/.tools)/bin

# As in the image, so that every target and the image's build share what they compile.
export CGO_ENABLED := 0
race race-quick race-compile: export CGO_ENABLED := 1

# The packages whose tests start no control plane and no NATS cluster.
QUICK = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' ./... | \
	grep -Ev 'internal/testenv(/natstest)?[] ]' | cut -d ' ' -f 1)

# The packages in which goroutines share state.
CONCURRENT := ./internal/batch ./internal/console ./internal/diagnose ./internal/pipeline/... ./internal/remove ./internal/store/... ./watcher

.PHONY: build demo screenshot test test-quick race race-quick race-compile e2e e2e-node e2e-openstack e2e-faults manifests dist mutants lint bench

build:
	go build -o bin/lastrites ./cmd/lastrites
	ln -sf lastrites bin/kubectl-lastrites
	ln -sf lastrites bin/kubectl_complete-lastrites

demo: build
	hack/tools.sh kubernetes etcd
	go run ./hack/demo bin/lastrites

screenshot: build
	hack/tools.sh kubernetes etcd chromium
	go build -o bin/screenshot ./hack/screenshot
	go run ./hack/demo bin/lastrites bin/screenshot docs/console.png

test race:
	hack/tools.sh kubernetes etcd tofu helm moto monitoring chromium
	go test $(if $(filter race,$@),-race) $(if $(KUBERNETES_VERSION),-count=1) -vet=off -p 3 -parallel 8 -timeout 20m ./...

test-quick:
	@go test -vet=off $(TESTFLAGS) $(QUICK)

race-quick:
	hack/tools.sh kubernetes etcd
	go test -race -vet=off -p 3 -parallel 8 $(TESTFLAGS) $(CONCURRENT)

race-compile:
	go list -race -test -export $(CONCURRENT) >/dev/null

e2e: e2e-openstack e2e-node e2e-faults

# On a node of its own, or with E2E_CONTEXT on a cluster of yours: see docs/install.md.
e2e-node:
	hack/tools.sh kubernetes helm tofu
	go test -vet=off -tags e2e -run '^$$' ./test/e2e/node
	$(if $(E2E_CONTEXT),,hack/node.sh run env E2E_CONTEXT=node) go test -vet=off -tags e2e -count=1 -timeout 20m ./test/e2e/node $(TESTFLAGS)

manifests:
	hack/tools.sh helm
	hack/manifests.sh

dist:
	hack/tools.sh helm
	hack/dist.sh

# The first `go test` only compiles, so that the cloud does not wait for it.
e2e-openstack:
	hack/tools.sh kubernetes etcd
	go test -vet=off -tags e2e -run '^$$' ./test/e2e/openstack
	hack/openstack.sh go test -vet=off -tags e2e -count=1 -parallel 8 ./test/e2e/openstack $(TESTFLAGS)

mutants:
	$(if $(TESTFLAGS),hack/tools.sh kubernetes etcd)
	go test -vet=off -tags mutants -count=1 ./test/mutants $(TESTFLAGS)

# It includes gofmt and go vet. Its cache holds absolute paths, so one that checkouts share reports another's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint:
	hack/tools.sh golangci-lint
	$(TOOLS)/golangci-lint run

e2e-faults:
	hack/tools.sh kubernetes etcd
	go test -vet=off -tags e2e -count=1 -parallel 12 ./test/e2e/faults $(TESTFLAGS)

bench:
	hack/tools.sh kubernetes etcd
	go test -tags bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 60m ./test/bench $(TESTFLAGS)
