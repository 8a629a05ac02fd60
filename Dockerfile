FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY client client
COPY service service
COPY migrations migrations
RUN pip install --no-cache-dir --constraint constraints.txt .

RUN useradd --system --uid 10001 asktell && install -d -o asktell /data
USER asktell
WORKDIR /data
VOLUME /data

# On this address the server needs a token, which it writes to /data/asktell.token.
ENV ASKTELL_HOST=0.0.0.0 ASKTELL_PORT=8000
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import os, httpx; httpx.get(f'http://127.0.0.1:{os.environ[\"ASKTELL_PORT\"]}/health', trust_env=False).raise_for_status()"]
CMD ["asktell", "serve"]
