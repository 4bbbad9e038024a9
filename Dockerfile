FROM rust:1.95-bookworm AS build
# It lists the crates in the binary itself, where an SBOM or a scanner finds them.
RUN cargo install --locked cargo-auditable@0.7.7
# `--no-default-features` leaves out the AWS SDK, for an image that has only the simulated cloud.
ARG CARGO_FLAGS=""
# For karpenter_build_info.
ARG TENON_COMMIT=unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo auditable build --release --locked --package tenon $CARGO_FLAGS && cp target/release/tenon /tenon

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/NOTICE /source/crates/ec2/data/LICENSE-APACHE-2.0 /usr/share/doc/tenon/
COPY --from=build /tenon /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tenon"]
