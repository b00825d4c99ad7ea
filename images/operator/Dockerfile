# The manager, the agent and the node plugin. They are static, so any base will do: gpucheck runs only in users' images.
# Run `make build` first.
ARG BASE=scratch
FROM ${BASE}
ARG TARGETARCH
COPY bin/linux-${TARGETARCH}/manager bin/linux-${TARGETARCH}/agent bin/linux-${TARGETARCH}/gpucheck bin/linux-${TARGETARCH}/mounter /
USER 65532:65532
ENTRYPOINT ["/manager"]
