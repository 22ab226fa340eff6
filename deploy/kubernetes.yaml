# Two replicas in Socket Mode, which needs no Service or Ingress. They share their state through Redis.
# Push the image to your registry, edit the config below, and create the secret:
#
#   kubectl create secret generic rmq-bot --from-env-file=.env
#
# with SLACK_BOT_TOKEN, SLACK_APP_TOKEN, RABBITMQ_PASSWORD and REDIS_URL in .env.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rmq-bot
data:
  rmq-bot.yaml: |
    clusters:
      prod:
        url: http://rabbitmq:15672
        username: rmq-bot
        password: ${RABBITMQ_PASSWORD}
        channel: C0123ABCD
    slos:
      - queue: "orders*"
        maxAge: 2m
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rmq-bot
spec:
  replicas: 2
  selector:
    matchLabels: { app: rmq-bot }
  template:
    metadata:
      labels: { app: rmq-bot }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "3000"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: rmq-bot
          image: registry.example.com/rmq-bot:0.1.0
          envFrom:
            - secretRef: { name: rmq-bot }
          env:
            - { name: RMQ_BOT_CONFIG, value: /etc/rmq-bot/rmq-bot.yaml }
          ports:
            - { name: http, containerPort: 3000 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/rmq-bot, readOnly: true }
      volumes:
        - name: config
          configMap: { name: rmq-bot }
