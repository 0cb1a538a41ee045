TOOLS := $(or $(LASTRITES_TOOLS),$(CURDIR)/.tools)/bin

.PHONY: build demo test lint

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

lint:
	hack/tools.sh golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); [ -z "$$unformatted" ] || { echo "run gofmt on:" $$unformatted; exit 1; }
	go vet ./...
	$(TOOLS)/golangci-lint run
