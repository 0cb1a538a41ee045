ARG BUILD_IMAGE=golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static-debian12:nonroot

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -ldflags "-s -w -X github.com/lastrites/lastrites/internal/cli.version=$VERSION" -o /out/lastrites ./cmd/lastrites

FROM $BASE_IMAGE
LABEL org.opencontainers.image.title=lastrites \
      org.opencontainers.image.description="Finishes Kubernetes deletions that are stuck on finalizers" \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/lastrites /usr/local/bin/lastrites
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/lastrites"]
CMD ["run"]
