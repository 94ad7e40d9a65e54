# docker build -t troupe:0.1.0 .
#
# The image computes on the CPU. docs/gpu.md tells how to make one for GPUs.
FROM debian:12 AS build
COPY . /source
RUN /source/scripts/package

FROM debian:12-slim
COPY --from=build /source/build/release/troupe_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/troupe_*.deb && \
    rm -rf /tmp/*.deb /var/lib/apt/lists/*
ENTRYPOINT ["troupe"]
