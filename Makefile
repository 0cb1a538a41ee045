TOOLS := $(or $(LASTRITES_TOOLS),$(CURDIR)/.tools)/bin

.PHONY: bench e2e-faults build demo test mutants lint e2e e2e-openstack

build:
	go build -o bin/lastrites ./cmd/lastrites
	ln -sf lastrites bin/kubectl-lastrites
	ln -sf lastrites bin/kubectl_complete-lastrites

demo: build
	hack/tools.sh kubernetes etcd
	go run ./hack/demo bin/lastrites

test:
	hack/tools.sh kubernetes etcd tofu
	go test -race -timeout 20m ./...

e2e: e2e-faults e2e-openstack

# The first `go test` only compiles, so that the cloud does not wait for it.
e2e-openstack:
	hack/tools.sh kubernetes etcd
	go test -tags e2e -run '^$$' ./test/e2e/openstack
	hack/openstack.sh go test -tags e2e -count=1 -parallel 8 ./test/e2e/openstack $(TESTFLAGS)

mutants:
	hack/tools.sh kubernetes etcd
	hack/mutants.sh

lint:
	hack/tools.sh golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); [ -z "$$unformatted" ] || { echo "run gofmt on:" $$unformatted; exit 1; }
	go vet ./...
	$(TOOLS)/golangci-lint run

e2e-faults:
	hack/tools.sh kubernetes etcd
	go test -tags e2e -count=1 -parallel 12 ./test/e2e/faults $(TESTFLAGS)

bench:
	hack/tools.sh kubernetes etcd
	go test -tags bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 60m ./test/bench
