FROM rust:1.95-bookworm AS build
# `--no-default-features` leaves out the AWS SDK, for an image that has only the simulated cloud.
ARG CARGO_FLAGS=""
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package tenon $CARGO_FLAGS && cp target/release/tenon /tenon

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tenon /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tenon"]
