# One replica of a team's gateway. Build it from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.12-slim AS build
RUN pip install --no-cache-dir "uv==0.14.0"
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY ctxpager ctxpager
COPY pager pager
COPY policies policies
COPY replay replay
COPY traces traces
RUN UV_PROJECT_ENVIRONMENT=/opt/ctxpager uv sync --locked --no-cache --no-dev --no-editable --extra postgres

FROM python:3.12-slim
COPY --from=build /opt/ctxpager /opt/ctxpager
RUN useradd --uid 10001 --create-home ctxpager && install -d -o ctxpager -m 700 /archive
USER 10001
ENV PATH=/opt/ctxpager/bin:$PATH
EXPOSE 7243
HEALTHCHECK CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:7243/readyz', timeout=5)"]
ENTRYPOINT ["ctxpager"]
CMD ["serve", "--host", "0.0.0.0", "--json-logs"]
