# The bot beside a RabbitMQ and a Redis of its own, for trying it in a Slack workspace. Put SLACK_BOT_TOKEN and
# SLACK_APP_TOKEN in .env, then run `docker compose up --build`. The management UI is at http://localhost:15672.
services:
  rmq-bot:
    build: .
    restart: unless-stopped
    environment:
      SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:?see docs/setup.md}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:?see docs/setup.md}
      RABBITMQ_URL: http://rmq-bot:${RABBITMQ_PASSWORD:-change-me}@rabbitmq:15672
      RABBITMQ_AMQP_URL: amqp://rmq-bot:${RABBITMQ_PASSWORD:-change-me}@rabbitmq
      REDIS_URL: redis://redis:6379
    # For SLOs and actions, write an rmq-bot.yaml without `clusters`, and mount it:
    # volumes: [./rmq-bot.yaml:/app/rmq-bot.yaml:ro]
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      rabbitmq: { condition: service_healthy }
      redis: { condition: service_healthy }

  rabbitmq:
    image: rabbitmq:4.2-management
    # The node keeps its data under its host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: rmq-bot
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-change-me}
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: [rabbitmq:/var/lib/rabbitmq]
    healthcheck:
      # As root, the tool could write the Erlang cookie before the server does, which then cannot read it.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_connectivity]
      interval: 10s
      timeout: 10s
      start_period: 60s

  redis:
    image: redis:8-alpine
    command: [redis-server, --appendonly, "yes"]
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  rabbitmq:
  redis:
