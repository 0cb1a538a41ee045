#!/usr/bin/env bash
# Installs the programs that the tests, the demo and the linter run into .tools/bin.
#   hack/tools.sh kubernetes etcd tofu golangci-lint
# With micromamba they come from conda-forge; without it, from their makers' releases.
set -euo pipefail

kubernetes_version=${KUBERNETES_VERSION:-1.34.3}
kubernetes_releases=${KUBERNETES_RELEASES:-https://dl.k8s.io/release}
tofu_version=1.11.5
tofu_releases=${TOFU_RELEASES:-https://github.com/opentofu/opentofu/releases/download}
golangci_lint_version=2.12.2

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${LASTRITES_TOOLS:-$root/.tools}
bin=$tools/bin
platform=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
mkdir -p "$bin"

has_micromamba() { command -v micromamba >/dev/null; }

# from_conda NAME "PACKAGE…" PROGRAM…
from_conda() {
  local prefix=$tools/conda/$1 packages
  read -ra packages <<<"$2"
  shift 2
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  for program; do ln -sf "$prefix/bin/$program" "$bin/$program"; done
}

# download URL SHA256 FILE
download() {
  curl --fail --silent --show-error --location --output "$3.part" "$1"
  echo "$2  $3.part" | sha256sum --check --quiet
  mv -f "$3.part" "$3"
}

install_kubernetes() {
  local programs=(kube-apiserver kube-controller-manager kubectl) url
  if has_micromamba; then
    from_conda kubernetes "kubernetes-server=$kubernetes_version kubernetes-client=$kubernetes_version" "${programs[@]}"
    return
  fi
  if [[ $platform != linux/* ]]; then
    echo "Kubernetes releases its servers for Linux only. Install micromamba, or use a Linux machine." >&2
    exit 1
  fi
  for program in "${programs[@]}"; do
    url=$kubernetes_releases/v$kubernetes_version/bin/$platform/$program
    download "$url" "$(curl --fail --silent --show-error --location "$url.sha256")" "$bin/$program"
    chmod +x "$bin/$program"
  done
}

# Packaged builds of etcd are too old for this API server.
install_etcd() {
  go -C "$root/hack/etcd" build -o "$bin/etcd" go.etcd.io/etcd/server/v3
}

install_tofu() {
  if has_micromamba; then
    from_conda tofu "opentofu=$tofu_version" tofu
    return
  fi
  local release=$tofu_releases/v$tofu_version archive=tofu_${tofu_version}_${platform/\//_}.tar.gz sum
  sum=$(curl --fail --silent --show-error --location "$release/tofu_${tofu_version}_SHA256SUMS" |
    awk -v archive="$archive" '$2 == archive { print $1 }')
  download "$release/$archive" "$sum" "$tools/$archive"
  tar -xzf "$tools/$archive" -C "$bin" tofu
  rm "$tools/$archive"
}

install_golangci-lint() {
  if has_micromamba; then
    from_conda golangci-lint "golangci-lint=$golangci_lint_version" golangci-lint
    return
  fi
  GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version"
}

for tool; do
  case $tool in
    kubernetes) version=$kubernetes_version ;;
    etcd) version=$(cksum <"$root/hack/etcd/go.mod") ;;
    tofu) version=$tofu_version ;;
    golangci-lint) version=$golangci_lint_version ;;
    *) echo "unknown tool: $tool" >&2; exit 2 ;;
  esac
  stamp=$tools/$tool.version
  [[ -f $stamp && $(<"$stamp") == "$version" ]] && continue
  echo "installing $tool" >&2
  "install_$tool"
  echo "$version" >"$stamp"
done
