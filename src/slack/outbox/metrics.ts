import { Counter, Gauge, type Registry } from 'prom-client';
import { type Backlog, callOf } from './backlog';

export interface OutboxCounters {
  failures: Counter<'kind'>;
  dropped: Counter;
}

/** The gauges are 0 on every replica but the one that holds the outbox. */
export function outboxMetrics(registry: Registry, backlog: Backlog): OutboxCounters {
  const registers = [registry];
  const gauge = (name: string, help: string, read: () => number): void => {
    const metric: Gauge = new Gauge({ name, help, registers, collect: () => metric.set(read()) });
  };
  gauge('rmq_bot_outbox_depth', 'Messages waiting for Slack.', () => backlog.jobs.length);
  gauge('rmq_bot_outbox_refused_channels', 'Channels in which Slack refuses a waiting message.', () => {
    const refused = backlog.jobs.filter(({ delivery }) => delivery?.refusal);
    return new Set(refused.map((job) => callOf(job).channel)).size;
  });
  const help = 'Failed attempts to post or edit.';
  return {
    failures: new Counter({ name: 'rmq_bot_outbox_failures_total', help, labelNames: ['kind'], registers }),
    dropped: new Counter({ name: 'rmq_bot_outbox_dropped_total', help: 'Messages given up on.', registers }),
  };
}
