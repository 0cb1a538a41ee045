#!/usr/bin/env bash
# Builds a release in dist/: archives, the chart, a krew manifest and checksums.
#   VERSION      default: the chart's appVersion
#   PLATFORMS    default: Linux, macOS and Windows, on amd64 and arm64
#   RELEASE_URL  where the archives will be, for krew
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
version=${VERSION:-$(sed -n 's/^appVersion: //p' charts/lastrites/Chart.yaml)}
version=${version#v}
platforms=${PLATFORMS:-$(echo {linux,darwin,windows}/{amd64,arm64})}
url=${RELEASE_URL:-https://$module/releases/download/v$version}

rm -rf dist
# First, because it refuses a version that is not semantic.
"${LASTRITES_TOOLS:-.tools}/bin/helm" package charts/lastrites --version "$version" --app-version "$version" --destination dist

cat >dist/lastrites.yaml <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: lastrites
spec:
  version: v$version
  homepage: https://$module
  shortDescription: Explain and finish deletions stuck on finalizers
  description: |
    Finds deletions that are stuck, says why, runs the cleanup that their
    controller would have run, and only then removes the finalizer.
  platforms:
EOF

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp LICENSE README.md "$stage"
for platform in $platforms; do
  os=${platform%/*} arch=${platform#*/}
  program=lastrites$(GOOS=$os go env GOEXE) archive=lastrites_${version}_${os}_$arch.tar.gz
  echo "building $archive" >&2
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X $module/internal/cli.version=$version" -o "$stage/$program" ./cmd/lastrites
  tar -czf "dist/$archive" -C "$stage" "$program" LICENSE README.md
  cat >>dist/lastrites.yaml <<EOF
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $url/$archive
      sha256: "$(sha256sum "dist/$archive" | cut -d ' ' -f 1)"
      bin: $program
EOF
done

(cd dist && sha256sum lastrites* >checksums.txt)
