# The server. See docs/install.md; this file has been linted, and never built.

FROM rust:1.95-bookworm AS build
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends jq && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked -p noroshi \
    && install -D --strip target/release/noroshi /out/usr/local/bin/noroshi \
    && install -D -m 644 -t /out/usr/local/share/doc/noroshi LICENSE-APACHE LICENSE-MIT \
    && packaging/third-party-licenses noroshi >/out/usr/local/share/doc/noroshi/third-party-licenses

FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 noroshi \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/noroshi --shell /usr/sbin/nologin noroshi \
    && install -d -o noroshi -g noroshi -m 700 /var/lib/noroshi
COPY --from=build /out/usr/local /usr/local
USER 10001:10001
WORKDIR /var/lib/noroshi
ENV NOROSHI_DATA_DIR=/var/lib/noroshi NOROSHI_LISTEN=0.0.0.0:8080
VOLUME /var/lib/noroshi
EXPOSE 8080/tcp 8080/udp
ENTRYPOINT ["noroshi"]
CMD ["serve"]
