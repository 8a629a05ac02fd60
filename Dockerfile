FROM python:3.15-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY client client
COPY service service
COPY migrations migrations
RUN python -m venv --without-pip /opt/asktell
RUN python -m pip --python /opt/asktell/bin/python install --no-cache-dir --constraint constraints.txt .
RUN find /opt/asktell -type d -name tests -prune -exec rm -r {} +

FROM python:3.15-slim
COPY --from=build /opt/asktell /opt/asktell
RUN install -d -o 10001 /data
USER 10001
WORKDIR /data
VOLUME /data

# On this address the server needs a token. It writes the first to /data/asktell.token.
ENV PATH=/opt/asktell/bin:$PATH ASKTELL_HOST=0.0.0.0 ASKTELL_PORT=8000
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, httpx; httpx.get(f'http://127.0.0.1:{os.environ[\"ASKTELL_PORT\"]}/health', trust_env=False).raise_for_status()"]
CMD ["asktell", "serve"]
