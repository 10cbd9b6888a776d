# docker compose up                                   the service, on http://localhost:8000
# docker compose --profile gpu up airpose-gpu         on TensorRT, at http://localhost:8001
# docker compose --profile monitoring up              with Prometheus (9090) and Grafana (3000)
# To serve other machines, set AIRPOSE_PUBLISH=0.0.0.0 and AIRPOSE_API_KEY.
name: airpose

x-airpose: &airpose
  command: serve --allow-anonymous ${AIRPOSE_PUBLISH:+--no-allow-anonymous}
  environment:
    AIRPOSE_API_KEY: ${AIRPOSE_API_KEY:-}
    AIRPOSE_ALLOW_ORIGIN: ${AIRPOSE_ALLOW_ORIGIN:-}
  volumes: [engines:/engines]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 50s
  restart: unless-stopped
  logging:
    driver: local  # rotates, and there is a line for each request

services:
  airpose:
    <<: *airpose
    image: airpose:cpu
    pull_policy: build
    build: { context: ., target: cpu }
    ports: ["${AIRPOSE_PUBLISH:-127.0.0.1}:8000:8000"]

  airpose-gpu:
    <<: *airpose
    profiles: [gpu]
    image: airpose:gpu
    pull_policy: build
    build: { context: ., target: gpu }
    ports: ["${AIRPOSE_PUBLISH:-127.0.0.1}:8001:8000"]
    networks:
      default:
        aliases: [airpose]  # Prometheus scrapes every address of this name
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./deploy/prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/airpose.json
    volumes: [./deploy/grafana:/etc/grafana/provisioning:ro]
    restart: unless-stopped

volumes:
  engines:
  prometheus:
