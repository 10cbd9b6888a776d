global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: airpose
    dns_sd_configs:
      - { names: [airpose], type: A, port: 8000 }
