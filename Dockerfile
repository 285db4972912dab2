# Trestle's one image: `trestle`, `trestle-operator` and the public CA roots.
#
#   docker build -t localhost/trestle:0.1.0 .

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --workspace --exclude trestle-bench --exclude trestle-faults \
    && install -D -t /out target/release/trestle target/release/trestle-operator \
    && install -D -t /example target/release/trestle-example-jobs

# No shell and no package manager: only the libraries that the programs link.
RUN for library in $(ldd /out/* /example/* | grep -o '/[^ ]*\.so[^ ]*'); do \
        install -D "$library" "/libraries$library" || exit; \
    done

# The example of examples/jobs, built only with `--target jobs`.
FROM scratch AS jobs
COPY --from=build /libraries /
COPY --from=build /example /usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/trestle-example-jobs"]

FROM scratch
COPY --from=build /libraries /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out /usr/local/bin
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["trestle"]
