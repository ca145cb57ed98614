# A cluster on one machine: an API node, a dispatcher and two gateways, on PostgreSQL and Valkey.
# See docs/install.md; this file has been validated, and never run by Docker.
name: noroshi

x-settings: &settings
  NOROSHI_CONFIG: /etc/noroshi/noroshi.toml
  NOROSHI_DATABASE: postgres://noroshi:${POSTGRES_PASSWORD:?set it in .env}@postgres/noroshi
  NOROSHI_REDIS: redis://:${VALKEY_PASSWORD:?set it in .env}@valkey
  NOROSHI_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8080}

x-node: &node
  build: ../..
  # For the providers' secrets that noroshi.toml refers to.
  env_file:
    - path: .env
      required: false
  environment: *settings
  configs:
    - source: settings
      target: /etc/noroshi/noroshi.toml
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_healthy }
  healthcheck:
    # The image has no curl.
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/8080 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '
    interval: 5s
    timeout: 3s
    start_period: 30s
  restart: unless-stopped
  stop_grace_period: 30s
  ulimits:
    nofile: 262144
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  api:
    <<: *node
    command: [serve, --roles, api]
    ports: ["127.0.0.1:8080:8080"]
    # Holds the first app's key.
    volumes: ["api:/var/lib/noroshi"]

  dispatcher:
    <<: *node
    command: [serve, --roles, dispatcher]

  gateway-1:
    <<: *node
    command: [serve, --roles, gateway]
    environment:
      <<: *settings
      NOROSHI_GATEWAY_URL: ${PUBLIC_URL:-http://127.0.0.1:8081}
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:8081:8080/udp"]

  gateway-2:
    <<: *node
    command: [serve, --roles, gateway]
    environment:
      <<: *settings
      NOROSHI_GATEWAY_URL: ${PUBLIC_URL:-http://127.0.0.1:8082}
    ports: ["127.0.0.1:8082:8080", "127.0.0.1:8082:8080/udp"]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: noroshi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, which is off while the image first sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, noroshi]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  valkey:
    image: valkey/valkey:9
    # It needs no persistence.
    command: [valkey-server, --requirepass, "${VALKEY_PASSWORD:?set it in .env}", --save, "", --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
    restart: unless-stopped

configs:
  settings:
    file: noroshi.toml

volumes:
  api:
  postgres:
