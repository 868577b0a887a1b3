# The official PostgreSQL image, with loyalty's Debian package installed.
ARG POSTGRES=15

FROM postgres:$POSTGRES-bookworm AS build
COPY --from=rust:1.95-slim-bookworm /usr/local/cargo /usr/local/cargo
COPY --from=rust:1.95-slim-bookworm /usr/local/rustup /usr/local/rustup
ENV RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates make
COPY . /loyalty
RUN make --directory=/loyalty package PG_CONFIG=/usr/lib/postgresql/$PG_MAJOR/bin/pg_config

FROM postgres:$POSTGRES-bookworm
RUN --mount=from=build,source=/loyalty/target/packages,target=/packages dpkg --install /packages/*.deb
