# A whole cluster on one host. docs/scaling.md says how to start it. Secrets come from .env, and have no defaults.
name: vernacorpus

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: vernacorpus
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Set S3_SECRET in .env}

x-vernacorpus: &vernacorpus
  image: vernacorpus:local
  build: .
  user: "1000:1000"
  init: true
  cap_drop: [ALL]
  environment:
    <<: *s3-keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_EC2_METADATA_DISABLED: "true"
    VERNACORPUS_FRONTIER: postgresql://vernacorpus@postgres:5432/vernacorpus
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    PROXY_PASSWORD:
  volumes:
    - ./plans:/plans:ro
    - work:/data
    - models:/home/vernacorpus/.cache

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 10s
  retries: 12

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: vernacorpus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, pg_isready, --host=127.0.0.1, --username=vernacorpus]

  s3:
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    restart: unless-stopped
    # Only the S3 port requires credentials, so the other ports are bound to loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024
      -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    <<: *vernacorpus
    command: [python, -c, "import s3fs; s3 = s3fs.S3FileSystem(); s3.exists('corpus') or s3.mkdir('corpus')"]
    depends_on:
      s3: {condition: service_healthy}

  scheduler:
    <<: *vernacorpus
    restart: unless-stopped
    # Anyone who can connect to a scheduler can run code on its workers, so it has no published port.
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:8787
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]

  worker:
    <<: *vernacorpus
    restart: unless-stopped
    command: dask worker tcp://scheduler:8786 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:8790
    deploy: {replicas: 2}
    depends_on:
      scheduler: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8790))"]

  crawler:
    <<: *vernacorpus
    restart: on-failure:3
    command: vernacorpus crawl /plans/plan.yaml --workspace s3://corpus/workspace
    deploy: {replicas: 2}
    shm_size: 1gb
    depends_on: &stores
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import socket; socket.create_connection(('postgres', 5432))"]

  # Any other command: docker compose run --rm cli run /plans/plan.yaml ...
  cli:
    <<: *vernacorpus
    profiles: [cli]
    entrypoint: [vernacorpus]
    command: curate /plans/plan.yaml --workspace s3://corpus/workspace --scheduler tcp://scheduler:8786
    shm_size: 1gb
    depends_on:
      <<: *stores
      scheduler: {condition: service_healthy}

  searxng:
    image: searxng/searxng:latest
    user: searxng
    restart: unless-stopped
    cap_drop: [ALL]
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?Set SEARXNG_SECRET in .env}
    configs:
      - {source: searxng, target: /etc/searxng/settings.yml}
    ports: ["127.0.0.1:8888:8080"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8080/healthz"]

configs:
  searxng:
    content: |
      use_default_settings: true
      search:
        formats: [html, json]
      server:
        limiter: false

volumes: {postgres: {}, s3: {}, work: {}, models: {}}
