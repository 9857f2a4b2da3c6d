# Two replicas behind nginx, with PostgreSQL as their only shared state. See ../deployment.md.
name: locallogit-replicas

x-replica: &replica
  build: ../..
  restart: unless-stopped
  stop_grace_period: 40s # longer than LOCALLOGIT_SHUTDOWN_SECONDS
  environment:
    LOCALLOGIT_API_KEY: ${LOCALLOGIT_API_KEY:?set LOCALLOGIT_API_KEY to a secret of your own}
    LOCALLOGIT_PREDICT_KEY: ${LOCALLOGIT_PREDICT_KEY:-}
    LOCALLOGIT_DATABASE_URL: postgresql://locallogit@postgres/locallogit
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a secret of your own}
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: locallogit
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on a socket alone.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=locallogit"]
      interval: 2s
      retries: 30

  replica1: *replica
  replica2: *replica

  nginx:
    image: nginx:stable
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    tmpfs:
      - /var/cache/nginx # where it buffers uploads and answers
    depends_on:
      # nginx looks up the replicas' addresses only as it starts.
      replica1: &followed
        condition: service_healthy
        restart: true
      replica2: *followed

volumes:
  database:
