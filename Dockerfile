# Both stages are Debian 13, so the binaries run with the glibc that they were linked against.
FROM docker.io/library/rust:1.100-slim-trixie AS build
WORKDIR /src
COPY . .
ARG BERTH_GIT_COMMIT=unknown
ARG TARGETPLATFORM
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,id=berth-$TARGETPLATFORM,sharing=locked \
    set -e; \
    cargo build --release --locked; \
    mkdir /out; \
    cd target/release; \
    cp karmada-scheduler karmada-descheduler karmada-scheduler-estimator /out

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/ /bin/
COPY LICENSE /usr/share/doc/berth/
# Numeric, because the kubelet cannot verify runAsNonRoot for a user name.
USER 65532:65532
# Fails the build if a binary does not run on this base image.
RUN ["/bin/karmada-scheduler", "version"]
RUN ["/bin/karmada-descheduler", "version"]
RUN ["/bin/karmada-scheduler-estimator", "version"]
ARG BERTH_GIT_COMMIT=unknown
LABEL org.opencontainers.image.title=berth \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.revision=$BERTH_GIT_COMMIT
CMD ["/bin/karmada-scheduler"]
