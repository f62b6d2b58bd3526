# Any Debian image with Python 3.11 and its venv module will do as the base.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# The certificates that pip is to trust, behind a proxy that has its own.
ARG PIP_CERT
ENV PIP_NO_CACHE_DIR=1 PIP_NO_COMPILE=1 PATH=/opt/bidsclf/bin:$PATH
COPY requirements.txt /source/
# Bytecode is made once and not checked against file times, which converting an image can change.
RUN python3 -m venv /opt/bidsclf \
    && pip install --no-deps --requirement /source/requirements.txt \
    && find /opt/bidsclf -type d -name tests -not -path "*/numpy/*" -prune -exec rm -r {} + \
    && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/bidsclf/lib
COPY pyproject.toml README.md LICENSE NOTICE scripts/precompile.py /source/
COPY bidsclf /source/bidsclf
RUN pip install --no-deps /source \
    && pip check \
    && pip uninstall --yes pip \
    && python -m compileall -q --invalidation-mode unchecked-hash /opt/bidsclf/lib/python3*/site-packages/bidsclf \
    && python -I /source/precompile.py

FROM ${BASE}
LABEL org.opencontainers.image.title="bidsclf" \
      org.opencontainers.image.description="From raw scans to a cross-validated dementia classifier and its report" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/bidsclf /opt/bidsclf
ENV PATH=/opt/bidsclf/bin:$PATH LANG=C.UTF-8
ENTRYPOINT ["bidsclf"]
