# A production set-up on one host. docs/deploying.md says how to fill in .env.
name: phone-fabric

x-fabric: &fabric
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  networks: [default, backend]
  # Any other setting goes here.
  env_file: [{ path: fabric.env, required: false }]
  environment:
    DATABASE_URL: postgres://phone_fabric:${POSTGRES_PASSWORD:?set it in .env}@postgres/phone_fabric
    PHONE_FABRIC_SECRET: ${PHONE_FABRIC_SECRET:?set it in .env}
    PHONE_FABRIC_ENABLED: ${PHONE_FABRIC_ENABLED:-false}
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: phone-fabric

x-role: &role
  <<: *fabric
  restart: unless-stopped
  # The API gives the calls in progress 130 s, which covers the longest wait.
  stop_grace_period: 140s
  depends_on:
    migrate: { condition: service_completed_successfully }
    temporal-namespace: { condition: service_completed_successfully }

x-postgres: &postgres
  image: postgres:17
  restart: unless-stopped
  shm_size: 256mb
  healthcheck:
    # Over TCP, because the image's first-run server listens on a socket only.
    test: [CMD, pg_isready, --host=127.0.0.1]
    interval: 3s
    start_period: 60s

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.30.1
  entrypoint: [/bin/sh, /deploy/temporal-setup.sh]
  volumes: [./deploy/temporal-setup.sh:/deploy/temporal-setup.sh:ro]

services:
  api:
    <<: *role
    command: [api]
    # Plain HTTP: put a TLS proxy in front of it.
    ports: ["${PHONE_PUBLISH:-127.0.0.1:8080}:8080"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then((answer) => process.exit(answer.ok ? 0 : 1))"]
      interval: 10s
      timeout: 8s
      start_period: 30s

  worker:
    <<: *role
    command: [worker]
    # The key that phones know this host by.
    volumes: [adb-keys:/home/node/.android]

  migrate:
    <<: *fabric
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    <<: *postgres
    networks: [backend]
    environment:
      POSTGRES_USER: phone_fabric
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [fabric-data:/var/lib/postgresql/data]

  # Temporal has a database server of its own, so that its credentials open nothing of the fabric's.
  temporal-postgres:
    <<: *postgres
    networks: [temporal-store]
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${TEMPORAL_POSTGRES_PASSWORD:?set it in .env}
    volumes: [temporal-data:/var/lib/postgresql/data]

  temporal-schema:
    <<: *temporal-tools
    command: [schema]
    networks: [temporal-store]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: temporal-postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_POSTGRES_PASSWORD:?set it in .env}
    depends_on:
      temporal-postgres: { condition: service_healthy }

  # It has no authentication, so it is on internal networks only.
  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    networks: [backend, temporal-store]
    environment:
      DB: postgres12
      POSTGRES_SEEDS: temporal-postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_POSTGRES_PASSWORD:?set it in .env}
      BIND_ON_IP: 0.0.0.0
      # Fixed once the first workflow has run.
      NUM_HISTORY_SHARDS: 64
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-config.yaml
    volumes: [./deploy/temporal-config.yaml:/deploy/temporal-config.yaml:ro]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      start_period: 60s
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    <<: *temporal-tools
    command: [namespace]
    networks: [backend]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: phone-fabric
    depends_on:
      temporal: { condition: service_healthy }

networks:
  backend: { internal: true }
  temporal-store: { internal: true }

volumes:
  fabric-data:
  temporal-data:
  adb-keys:
