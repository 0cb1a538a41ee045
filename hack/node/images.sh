#!/usr/bin/env bash
# Builds the tests' images on the node, from this machine's own programs.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
export TMPDIR=/var/lib/build
mkdir -p "$TMPDIR"

# base NAME "PROGRAM…" INSTRUCTION… makes an image of programs and their libraries.
base() {
  local name=$1 context program path
  context=$(mktemp -d)
  mkdir -p "$context"/files/{bin,etc,tmp}
  chmod 1777 "$context/files/tmp"
  echo nonroot:x:65532:65532::/tmp:/sbin/nologin >"$context/files/etc/passwd"
  for program in $2; do
    path=$(type -P "$program")
    cp "$path" "$context/files/bin/$program"
    # ldd fails on a static program.
    { ldd "$path" 2>/dev/null || true; } | grep -o '/[^ ]*' | xargs -r cp --parents --target-directory "$context/files" || true
  done
  printf '%s\n' "FROM scratch" "COPY files /" "ENV PATH=/usr/local/go/bin:/usr/local/bin:/bin" "${@:3}" >"$context/Dockerfile"
  build "$name" "$context"
}

build() { buildah --log-level error build --quiet --isolation chroot --pull-never --cni-config-dir "$TMPDIR" --tag "$@" >/dev/null; }

load() {
  rm -f "$TMPDIR/image.tar"
  buildah push --quiet "$1" "docker-archive:$TMPDIR/image.tar:$1"
  ctr --namespace k8s.io images import "$TMPDIR/image.tar" >/dev/null
}

base localhost/pause:e2e sleep "USER 65535" 'ENTRYPOINT ["/bin/sleep", "infinity"]'
load localhost/pause:e2e

# These two stand in for the Dockerfile's base images. Go's directories keep
# their paths, because the build cache's keys include them.
goroot=$(go env GOROOT) modules=$(go env GOMODCACHE) cache=$(go env GOCACHE)
base localhost/golang:e2e sh "ENV PATH=$goroot/bin:/bin GOMODCACHE=$modules GOCACHE=/cache GOPROXY=off GOTOOLCHAIN=local"
base localhost/static:e2e ""
build "$E2E_IMAGE" --build-arg BUILD_IMAGE=localhost/golang:e2e --build-arg BASE_IMAGE=localhost/static:e2e --build-arg VERSION=e2e \
  --volume "$goroot:$goroot:ro" --volume "$modules:$modules:ro" --volume "$cache:/cache" "$root"
load "$E2E_IMAGE"

base localhost/tofu:e2e "sh tofu cat cp dirname grep gzip head ls mkdir rm sed sort tee touch"
nats=$(mktemp -d)
CGO_ENABLED=0 go -C "$root" build -ldflags "-s -w" -o "$nats/nats-server" github.com/nats-io/nats-server/v2
printf 'FROM scratch\nCOPY nats-server /\n' >"$nats/Dockerfile"
build localhost/nats:e2e "$nats"
build "$E2E_TOOLBOX_IMAGE" --build-arg TOFU_IMAGE=localhost/tofu:e2e --build-arg NATS_IMAGE=localhost/nats:e2e \
  --build-arg LASTRITES_IMAGE="$E2E_IMAGE" "$root/test/e2e/node/toolbox"
load "$E2E_TOOLBOX_IMAGE"
