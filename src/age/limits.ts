import { SECOND_MS } from '../common/duration';
import type { Queue, Sample } from '../model/queue';
import { effectiveSettings } from '../topology/settings';

/** What a queue's settings mean for its counters and its order. */
export interface Limits {
  /** Seconds. */
  ttl: number | null;
  /** The TTL is from a policy, which may be younger than some of the messages. */
  mayPredateTtl: boolean;
  hasLengthLimit: boolean;
  /** It is at a length limit, and drops its oldest message for each new one. */
  isDroppingHead: boolean;
  /** It has been at a length limit at which it refuses publishes. The broker counts those all the same. */
  hasRefusedPublishes: boolean;
  hasPriorities: boolean;
  requeuesToTheBack: boolean;
}

export function limitsOf(queue: Queue, samples: readonly Sample[]): Limits {
  const { messageTtlMs, maxLength, maxLengthBytes, overflow, maxPriority, deliveryLimit } = effectiveSettings(queue);
  const meanBytes = queue.bytes && queue.depth ? queue.bytes / queue.depth : 0;
  // Sizes vary, so a limit in bytes is taken as reached a little early.
  const fitting = maxLengthBytes && meanBytes > 0 ? (0.9 * maxLengthBytes.value) / meanBytes - 1 : undefined;
  const capacity = Math.min(maxLength?.value ?? Number.POSITIVE_INFINITY, fitting ?? Number.POSITIVE_INFINITY);
  const refuses = overflow?.value.startsWith('reject-publish') ?? false;
  const mayHaveFilled = ({ depth, counters }: Sample, index: number): boolean =>
    depth + Math.max(0, (samples[index + 1]?.counters.published ?? 0) - counters.published) >= capacity;
  return {
    ttl: messageTtlMs ? messageTtlMs.value / SECOND_MS : null,
    mayPredateTtl: messageTtlMs?.source !== 'argument',
    hasLengthLimit: !refuses && (maxLength !== undefined || maxLengthBytes !== undefined),
    isDroppingHead: !refuses && (queue.ready ?? 0) >= capacity - 1,
    hasRefusedPublishes: refuses && samples.some(mayHaveFilled),
    hasPriorities: (maxPriority?.value ?? 0) > 0,
    requeuesToTheBack: queue.type === 'quorum' && (deliveryLimit?.value ?? -1) < 0,
  };
}
