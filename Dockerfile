FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY service service
RUN python -m venv /opt/locallogit
RUN /opt/locallogit/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres]"

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home locallogit && install -d -o locallogit -m 700 /data
COPY --from=build /opt/locallogit /opt/locallogit
# The service refuses to listen on this address until LOCALLOGIT_API_KEY is set.
ENV PATH=/opt/locallogit/bin:$PATH LOCALLOGIT_HOST=0.0.0.0 LOCALLOGIT_PORT=8000 LOCALLOGIT_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['LOCALLOGIT_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["locallogit"]
CMD ["serve"]
