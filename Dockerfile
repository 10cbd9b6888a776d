# docker build --target cpu -t airpose:cpu .
# docker build --target gpu -t airpose:gpu .
ARG BASE=python:3.14-slim

FROM ${BASE} AS build-cpu
COPY . /source
RUN /source/deploy/install-image cpu /opt/airpose

FROM ${BASE} AS build-gpu
# TensorRT comes from NVIDIA's own index. Without that, use `gpu` here, and run with AIRPOSE_BACKEND=onnxruntime-cuda.
ARG EXTRA=tensorrt
COPY . /source
RUN /source/deploy/install-image "$EXTRA" /opt/airpose

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home airpose && install --directory --owner airpose /engines
ENV PATH=/opt/airpose/bin:$PATH \
    AIRPOSE_HOST=0.0.0.0 \
    AIRPOSE_PORT=8000 \
    AIRPOSE_ENGINE_CACHE=/engines
USER 10001
WORKDIR /home/airpose
VOLUME /engines
EXPOSE 8000
# The long start is for the first build of the TensorRT engines.
HEALTHCHECK --interval=10s --timeout=5s --start-period=15m \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', os.environ['AIRPOSE_PORT']); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["airpose"]
CMD ["serve"]

FROM runtime AS gpu
COPY --from=build-gpu /opt/airpose /opt/airpose
# By name, so that a container without its GPU fails and does not run on the CPU.
ENV AIRPOSE_BACKEND=tensorrt \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the driver here, and leaves it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM runtime AS cpu
COPY --from=build-cpu /opt/airpose /opt/airpose
