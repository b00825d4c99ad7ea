# A real registry, for the test of an installation from a private one.
ARG BASE=docker.io/library/debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends docker-registry \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
ENTRYPOINT ["docker-registry", "serve", "/etc/docker/registry/config.yml"]
