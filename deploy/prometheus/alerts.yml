groups:
  - name: airpose
    rules:
      - alert: AirPoseDown
        expr: up{job="airpose"} == 0 or absent(up{job="airpose"})
        for: 1m
        labels: { severity: critical }
        annotations: { summary: The service does not answer scrapes }
      - alert: AirPoseNotReady
        expr: airpose_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: Inference has stopped or is stuck }
      - alert: AirPoseErrors
        expr: sum(rate(airpose_requests_total{status="500"}[5m])) / sum(rate(airpose_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: Over 1% of calls fail }
      - alert: AirPoseOverloaded
        expr: sum(rate(airpose_requests_total{route=~"/v1/.*",status="503"}[5m])) / sum(rate(airpose_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Over 5% of calls are refused for want of capacity }
      - alert: AirPoseSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(airpose_request_seconds_bucket{route="/v1/predict"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: The slowest 1% of predictions take over a second }
      - alert: AirPoseStreamsLag
        expr: histogram_quantile(0.99, sum by (le) (rate(airpose_result_age_seconds_bucket[5m]))) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Live results are over half a second old }
      - alert: AirPoseCameraDown
        expr: airpose_camera_up == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "Camera {{ $labels.camera }} sends no frames" }
