# The image of the tests' own Pods: a shell, OpenTofu, NATS and lastrites.
ARG LASTRITES_IMAGE
ARG TOFU_IMAGE=ghcr.io/opentofu/opentofu:1.11.5
ARG NATS_IMAGE=nats:2-scratch

FROM $NATS_IMAGE AS nats
FROM $LASTRITES_IMAGE AS lastrites
FROM $TOFU_IMAGE AS tofu

# OpenTofu's image is not meant to be a base.
FROM scratch
COPY --from=tofu / /
COPY --from=nats /nats-server /usr/local/bin/nats-server
COPY --from=lastrites /usr/local/bin/lastrites /usr/local/bin/lastrites
ENV PATH=/usr/local/bin:/usr/bin:/bin
