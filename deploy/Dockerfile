# One image for the client, the scheduler and the workers, so that their versions match. From the repository's root:
#   docker build -f deploy/Dockerfile -t hardist .
# Add --build-arg EXTRAS=tls,embed for the pretrained networks, which includes finding people in video.
FROM python:3.11-slim

ARG EXTRAS=tls
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY hardist /source/hardist
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]" \
    && rm -r /source \
    && useradd --create-home --uid 1000 hardist

USER 1000
WORKDIR /home/hardist
# Caches go where any user can write, also under a read-only root file system.
ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib HF_HOME=/tmp/huggingface HARDIST_CACHE=/tmp/hardist
CMD ["hardist", "--help"]
