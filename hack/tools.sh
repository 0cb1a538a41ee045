#!/usr/bin/env bash
# Installs the programs that the tests, the demo and the linter run into .tools/bin.
#   hack/tools.sh kubernetes kubelet coredns etcd helm tofu moto monitoring chromium golangci-lint
# With micromamba they come from conda-forge; without it, from their makers' releases.
set -euo pipefail

kubernetes_version=${KUBERNETES_VERSION:-1.34.3}
kubernetes_releases=${KUBERNETES_RELEASES:-https://dl.k8s.io/release}
tofu_version=1.11.5
tofu_releases=${TOFU_RELEASES:-https://github.com/opentofu/opentofu/releases/download}
moto_version=5.1.22
helm_version=4.2.0
helm_releases=${HELM_RELEASES:-https://get.helm.sh}
coredns_version=1.8.4
coredns_releases=${COREDNS_RELEASES:-https://github.com/coredns/coredns/releases/download}
prometheus_version=2.42.0
alertmanager_version=0.25.0
prometheus_releases=${PROMETHEUS_RELEASES:-https://github.com/prometheus}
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

# from_archive URL SHA256 MEMBER
from_archive() {
  download "$1" "$2" "$tools/archive"
  tar -xzOf "$tools/archive" "$3" >"$bin/${3##*/}"
  chmod +x "$bin/${3##*/}"
  rm "$tools/archive"
}

checksum_at() { curl --fail --silent --show-error --location "$1" | cut -d ' ' -f 1; }

# from_kubernetes NAME PROGRAM…
from_kubernetes() {
  local name=$1 programs=("${@:2}") url
  if has_micromamba; then
    from_conda "$name" "kubernetes-server=$kubernetes_version kubernetes-client=$kubernetes_version" "${programs[@]}"
    return
  fi
  if [[ $platform != linux/* ]]; then
    echo "Kubernetes releases its servers for Linux only. Install micromamba, or use a Linux machine." >&2
    exit 1
  fi
  for program in "${programs[@]}"; do
    url=$kubernetes_releases/v$kubernetes_version/bin/$platform/$program
    download "$url" "$(checksum_at "$url.sha256")" "$bin/$program"
    chmod +x "$bin/$program"
  done
}

install_kubernetes() { from_kubernetes kubernetes kube-apiserver kube-controller-manager kubectl; }
install_kubelet() { from_kubernetes kubelet kubelet kube-proxy kube-scheduler; }

install_coredns() {
  if has_micromamba; then
    from_conda coredns "coredns=$coredns_version" coredns
    return
  fi
  local url=$coredns_releases/v$coredns_version/coredns_${coredns_version}_${platform/\//_}.tgz
  from_archive "$url" "$(checksum_at "$url.sha256")" coredns
}

install_helm() {
  if has_micromamba; then
    from_conda helm "kubernetes-helm=$helm_version" helm
    return
  fi
  local url=$helm_releases/helm-v$helm_version-${platform/\//-}.tar.gz
  from_archive "$url" "$(checksum_at "$url.sha256sum")" "${platform/\//-}/helm"
}

# Packaged builds of etcd are too old for this API server.
install_etcd() {
  CGO_ENABLED=0 go -C "$root/hack/etcd" build -o "$bin/etcd" go.etcd.io/etcd/server/v3
}

install_tofu() {
  if has_micromamba; then
    from_conda tofu "opentofu=$tofu_version" tofu
    return
  fi
  local release=$tofu_releases/v$tofu_version archive=tofu_${tofu_version}_${platform/\//_}.tar.gz sum
  sum=$(curl --fail --silent --show-error --location "$release/tofu_${tofu_version}_SHA256SUMS" |
    awk -v archive="$archive" '$2 == archive { print $1 }')
  from_archive "$release/$archive" "$sum" tofu
}

install_moto() {
  if has_micromamba; then
    from_conda moto "moto=$moto_version flask flask-cors" moto_server
    return
  fi
  rm -rf "$tools/moto"
  python3 -m venv "$tools/moto"
  "$tools/moto/bin/pip" install --quiet "moto[server]==$moto_version"
  ln -sf "$tools/moto/bin/moto_server" "$bin/moto_server"
}

# from_debian DIR APT-ARGUMENT… unpacks the packages that apt-get downloads, which needs no root.
from_debian() {
  local dir=$1 package
  local apt=(apt-get --quiet=2 --option Debug::NoLocking=true --option "Dir::Cache=$dir/apt" --option "Dir::State::lists=$dir/apt/lists")
  rm -rf "$dir"
  mkdir -p "$dir"/apt/{archives,lists}/partial
  "${apt[@]}" update
  (cd "$dir/apt/archives" && "${apt[@]}" "${@:2}")
  for package in "$dir"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$dir"; done
  rm -rf "$dir/apt"
}

own_browser() { type -aP chromium google-chrome chromium-browser | grep -vFx "$bin/chromium" | head -n 1 || true; }

# conda-forge has no Chromium. Debian's is unpacked with whatever the machine lacks for it.
install_chromium() {
  local dir=$tools/chromium
  rm -f "$bin/chromium"
  if [[ -n $(own_browser) ]]; then
    ln -s "$(own_browser)" "$bin/chromium"
    return
  fi
  if ! grep -qsx ID=debian /etc/os-release; then
    echo "the console's tests need chromium or google-chrome on PATH" >&2
    exit 1
  fi
  from_debian "$dir" install --download-only --no-install-recommends chromium
  echo "<fontconfig><dir>/usr/share/fonts</dir><dir>$dir/usr/share/fonts</dir><cachedir>$dir/cache</cachedir></fontconfig>" \
    >"$dir/fonts.conf"
  local libraries
  libraries=$(find "$dir" -name '*.so*' -printf '%h\n' | sort -u | paste -sd :)
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" FONTCONFIG_FILE="%s" exec "%s" "$@"\n' \
    "$libraries" "$dir/fonts.conf" "$dir/usr/lib/chromium/chromium" >"$bin/chromium"
  chmod +x "$bin/chromium"
}

# conda-forge has no Alertmanager.
install_monitoring() {
  if ! grep -qs '^VERSION_CODENAME=bookworm$' /etc/os-release; then
    from_prometheus prometheus "$prometheus_version" prometheus promtool
    from_prometheus alertmanager "$alertmanager_version" alertmanager
    return
  fi
  local dir=$tools/monitoring
  from_debian "$dir" download prometheus prometheus-alertmanager
  ln -sf "$dir"/usr/bin/{prometheus,promtool} "$bin"
  # Debian compiles in where the templates are. A relative path of the same length finds them here.
  LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|usr//share/prometheus/alertmanager|g' "$dir/usr/bin/prometheus-alertmanager"
  rm -f "$bin/alertmanager"
  printf '#!/bin/sh\ncd "%s" && exec usr/bin/prometheus-alertmanager "$@"\n' "$dir" >"$bin/alertmanager"
  chmod +x "$bin/alertmanager"
}

# from_prometheus PROJECT VERSION PROGRAM…
from_prometheus() {
  local release=$prometheus_releases/$1/releases/download/v$2 name=$1-$2.${platform/\//-} sum program
  sum=$(curl --fail --silent --show-error --location "$release/sha256sums.txt" | awk -v archive="$name.tar.gz" '$2 == archive { print $1 }')
  for program in "${@:3}"; do from_archive "$release/$name.tar.gz" "$sum" "$name/$program"; done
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
    kubernetes | kubelet) version=$kubernetes_version ;;
    coredns) version=$coredns_version ;;
    helm) version=$helm_version ;;
    etcd) version=$(cksum <"$root/hack/etcd/go.mod") ;;
    monitoring) version=$prometheus_version,$alertmanager_version ;;
    chromium) version=$(own_browser) ;;
    tofu) version=$tofu_version ;;
    moto) version=$moto_version ;;
    golangci-lint) version=$golangci_lint_version ;;
    *) echo "unknown tool: $tool" >&2; exit 2 ;;
  esac
  stamp=$tools/$tool.version
  [[ -f $stamp && $(<"$stamp") == "$version" ]] && continue
  echo "installing $tool" >&2
  rm -f "$stamp"
  "install_$tool"
  echo "$version" >"$stamp"
done
