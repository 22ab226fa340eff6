import { measureFlow } from '../../age/flow';
import { toPoints } from '../../age/points';
import { SECOND_MS } from '../../common/duration';
import { formatCount, formatRate } from '../../common/format';
import type { ClusterSettings } from '../../config/clusters';
import type { Config } from '../../config/schema';
import type { History } from '../../history/history';
import { completed, type Queue, type Sample } from '../../model/queue';
import { queuePageUrl } from '../../rabbitmq/cluster';
import type { Block } from '../../report/report';
import { statusCharts } from '../../status/charts';
import type { Work } from '../life-cycle/incident';
import type { Signal } from '../life-cycle/signal';
import type { Watched } from './survey';

/** Short, so that one purge does not hold an incident open for long after it. */
const LATELY_SECONDS = 10;
/** Depth and counters are read at different moments. It takes this long to tell a steady loss from that noise. */
const PROOF_SECONDS = 60;
/** Consumers that reject the odd message are doing their work. */
const DISCARDING_SHARE = 0.25;
/** A busy queue's counters never agree with its depth exactly. */
const NOISE_SHARE = 0.02;

export function detailsOf(watched: Watched, history: History, { clusters }: Config): Signal['details'] {
  const { queue, rule, judgement } = watched;
  // Leaving without an ack is what messages do in a delay queue, and a dead-letter queue is emptied on purpose.
  const isWorkQueue = judgement.basis === 'age' && judgement.limit === rule.maxAge;
  const since = (at: number): Sample[] => history.samples(queue, at);
  return {
    isDiscarding: () => isWorkQueue && isDiscarding(since(queue.seenAt - 2 * PROOF_SECONDS * SECOND_MS), queue),
    addsUpSince: (at) => !isWorkQueue || addsUp(since(at), at),
    workSince: (at) => (isWorkQueue ? workSince(since(at), at) : undefined),
    evidence: () => [...evidence(watched, history.samples(queue)), ...pageLink(queue, clusters[queue.cluster])],
  };
}

/** From the raw counters: what came, what left, and how much of that no consumer finished. */
function balance(samples: Sample[], at: number): Record<'arrived' | 'left' | 'undone', number> {
  const [first, last] = [samples.findLast((sample) => sample.at <= at) ?? samples[0], samples.at(-1)];
  if (!first || !last) return { arrived: 0, left: 0, undone: 0 };
  const arrived = last.counters.published - first.counters.published;
  const left = Math.max(0, arrived + first.depth - last.depth);
  return { arrived, left, undone: left - (completed(last.counters) - completed(first.counters)) };
}

function isDiscarding(samples: Sample[], { depth, seenAt }: Queue): boolean {
  const { arrived, left, undone } = balance(samples, seenAt - LATELY_SECONDS * SECOND_MS);
  const hasWork = arrived > 0 || Boolean(depth);
  return hasWork && undone > left * DISCARDING_SHARE && Boolean(measureFlow(samples, PROOF_SECONDS)?.leftWithoutAck);
}

function addsUp(samples: Sample[], at: number): boolean {
  const { left, undone } = balance(samples, at);
  return undone <= left * NOISE_SHARE;
}

function workSince(samples: Sample[], at: number): Work | undefined {
  const flow = measureFlow(samples, ((samples.at(-1)?.at ?? at) - at) / SECOND_MS);
  if (!flow) return undefined;
  const points = toPoints(samples);
  const undone = Math.round(flow.leftWithoutAck * flow.seconds);
  const rejected = Math.max(0, Math.min(undone, (points.at(-1)?.rejected ?? 0) - (points[0]?.rejected ?? 0)));
  return { done: Math.round(flow.acked * flow.seconds), rejected, discarded: undone - rejected };
}

function pageLink(queue: Queue, settings: ClusterSettings | undefined): Block[] {
  if (!settings) return [];
  return [{ kind: 'note', text: [{ link: queuePageUrl({ settings }, queue), label: 'Open in RabbitMQ' }] }];
}

function evidence(watched: Watched, samples: Sample[]): Block[] {
  const { ready, unacked, consumers } = watched.queue;
  const flow = measureFlow(samples);
  const facts = [
    { label: 'Waiting', value: `${formatCount(ready)} ready, ${formatCount(unacked)} unacked` },
    { label: 'Consumers', value: formatCount(consumers) },
    { label: 'In', value: formatRate(flow?.arrivals ?? null) },
    { label: 'Out', value: formatRate(flow?.departures ?? null) },
  ];
  return [{ kind: 'facts', facts }, ...statusCharts({ ...watched, samples, flow })];
}
