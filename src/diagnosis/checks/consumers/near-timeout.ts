import { formatDuration } from '../../../common/format';
import { effectiveSettings } from '../../../topology/settings';
import type { Check } from '../../check';

const DEFAULT_TIMEOUT_MS = 1_800_000;
/** Half leaves time to act. */
const NEAR = 0.5;

export const nearTimeout: Check = {
  id: 'consumers/near-timeout',
  when: 'A risk: a delivery has been held for half of the consumer timeout.',
  reads: "The consumers' timeout, and how long the queue has held unacked messages that no ack could have cleared.",
  limits:
    'Before 3.12 the broker does not report the timeout, and 30 min is assumed. One old delivery among many quick ones is missed.',
  needs: ['counters'],
  run({ queue, topology }) {
    const last = queue.samples.at(-1);
    if (!last?.unacked || queue.type === 'stream') return undefined;
    const reported = queue.consumerDetails.flatMap(({ timeoutMs }) => timeoutMs ?? []);
    const timeout =
      Math.min(
        ...reported,
        effectiveSettings(queue, topology).consumerTimeoutMs?.value ?? (reported[0] || DEFAULT_TIMEOUT_MS),
      ) / 1000;
    // What was held then is still held, unless as many have been let go since. Each that was let go made room for a delivery.
    const letGoSince = (sample: typeof last): number =>
      last.counters.delivered - sample.counters.delivered - (last.unacked - sample.unacked);
    const since = queue.samples[queue.samples.findLastIndex((sample) => letGoSince(sample) >= sample.unacked) + 1];
    const held = (last.at - (since ?? last).at) / 1000;
    if (held < timeout * NEAR) return undefined;
    return {
      kind: 'risk',
      summary: `A delivery has been held for at least ${formatDuration(held)}; at ${formatDuration(timeout)} the broker closes the consumer's channel.`,
      evidence: ['Everything that the channel holds is then requeued and starts again.'],
      advice: [['Lower the prefetch, split long jobs, or raise ', { code: 'consumer-timeout' }, ' in a policy.']],
    };
  },
};
