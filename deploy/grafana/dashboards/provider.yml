apiVersion: 1
providers:
  - { name: airpose, type: file, options: { path: /etc/grafana/provisioning/dashboards } }
