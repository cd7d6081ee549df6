# One server, laid out as in its official image. `python docker/build.py` supplies `opt`.
ARG BASE=debian:12-slim
FROM ${BASE}
COPY opt /opt
ENV PATH=/opt/rig/bin:${PATH}
