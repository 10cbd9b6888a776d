# Push the image to your registry, and put its name in place of registry.example/airpose below. Then:
#   kubectl create secret generic airpose --from-literal=api-key=KEY
#   kubectl apply -f deploy/kubernetes/airpose.yml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: airpose
spec:
  selector:
    matchLabels: { app: airpose }
  template:
    metadata:
      labels: { app: airpose }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set AIRPOSE_PORT to the Service's URL
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: airpose
          image: registry.example/airpose:cpu  # a bare name would be fetched from a stranger's public repository
          imagePullPolicy: IfNotPresent
          env:
            - name: AIRPOSE_API_KEY
              valueFrom:
                secretKeyRef: { name: airpose, key: api-key }
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: "2", memory: 512Mi }
            limits: { cpu: "2", memory: 4Gi }  # room for the most uploads and pixels that the service holds
          startupProbe:  # long enough for a first build of the TensorRT engines
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 2
            failureThreshold: 450
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:  # keeps listening until the Service has stopped sending here
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: engines, mountPath: /engines }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: engines, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: airpose
spec:
  selector: { app: airpose }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: airpose
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: airpose }
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
