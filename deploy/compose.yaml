# A team's gateway: two replicas on one PostgreSQL database, behind a balancer. docs/team.md says how to start it.
name: ctxpager

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve, --host, 0.0.0.0, --json-logs, --set, store.max_megabytes=100000]
  environment:
    CTXPAGER_STORE: postgresql://ctxpager@database/ctxpager
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
  volumes:
    - archive:/archive  # used only with --set store.archive=/archive
  depends_on:
    database:
      condition: service_healthy
  stop_grace_period: 10m10s  # a little over --drain, so that responses finish
  restart: unless-stopped

services:
  replica-1: *replica
  replica-2: *replica

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: ctxpager
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ctxpager]
      interval: 2s
      retries: 30
    restart: unless-stopped

  balancer:
    image: caddy:2
    environment:
      GATEWAY: ${GATEWAY:-localhost}
      REPLICAS: replica-1:7243 replica-2:7243
    ports:
      - "443:443"
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    restart: unless-stopped

volumes:
  archive:
  certificates:
  database:
