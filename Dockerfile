# An image that holds nothing but the static binary, which has its own TLS roots, and the time zones.
#
#   docker build -t pinward .        For a board, add for example: --platform linux/arm/v6
#                                    For every feature, add: --build-arg FEATURES=full
#   docker run -d --restart always -v ~/.pinward:/data --user "$(id -u)" pinward
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG TARGETARCH TARGETVARIANT FEATURES
WORKDIR /source
COPY . .
RUN case "$TARGETARCH/$TARGETVARIANT" in \
      arm/v6) target=armv6 ;; \
      arm/*) target=armv7 ;; \
      arm64/*) target=aarch64 ;; \
      riscv64/*) target=riscv64gc ;; \
      amd64/*) target=x86-64 ;; \
      *) echo "Pinward has no build for $TARGETARCH" >&2; exit 1 ;; \
    esac \
    && binary=$(scripts/build "$target" --with source ${FEATURES:+--features "$FEATURES"}) \
    && install -D "$binary" /image/pinward \
    && install -d /data \
    && install -d /image/usr/share && cp -r /usr/share/zoneinfo /image/usr/share

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV PINWARD_HOME=/data
VOLUME /data
ENTRYPOINT ["/pinward"]
CMD ["daemon", "--service"]
