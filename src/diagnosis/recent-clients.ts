import { isDeepStrictEqual } from 'node:util';
import { sum } from '../common/collections';
import { SECOND_MS } from '../common/duration';
import type { Result } from '../common/errors';
import type { Clients, ExchangeTraffic } from '../model/client';
import type { BrokerNode } from '../model/node';
import type { QueueDetail } from '../model/queue';
import { paceAcross, paceOver } from '../queues/flow/pace';
import { feedingChannels, isSameRate, unroutableAt } from '../queues/flow/publishers';
import { changeOf, lastSeconds, STEP_SECONDS, timelineOf } from '../queues/flow/timeline';
import { workersOf } from '../queues/flow/workers';
import { MAX_CHANNELS_BY_NAME, recentClients } from '../rabbitmq/client-lists';
import { readChannel, readConnection } from '../rabbitmq/clients';
import type { Cluster } from '../rabbitmq/cluster';
import type { Finding } from './check';
import { channelLeak, MIN_LEAKED_CHANNELS } from './checks/topology/channel-leak';
import { connectionLeak, MIN_LEAKED_CONNECTIONS } from './checks/topology/connection-leak';
import { type Conclusion, diagnose } from './diagnose';
import type { Observation } from './observation';
import { busiestPublishers, DETAILS_FOR_DIAGNOSIS, withBytes, withNewer } from './read-clients';

/**
 * Spares a diagnosis the long lists of a broker with many clients. The queue's own workers and publishers are read by
 * name, and the others are taken from the bot's recent lists. Those may only show that there is nothing to say about
 * them: on any sign of change, and for any finding that rests on them, the clients are listed afresh.
 */

/** A list's figures trail it, and its rates cover the step before that. */
const LAG_SECONDS = 2 * STEP_SECONDS;
/** The queue's inflow since the lists is compared with that of this long before them. */
const BASELINE_SECONDS = 30;
/** A slow flow varies by this many messages by chance. */
const FEW_MESSAGES = 3;
/** The number of clients may drift by this share. */
const DRIFT_SHARE = 0.02;

interface RecentClients {
  /** All of the vhost's. */
  clients: Clients;
  /** The channels among them that were read just now, and their connections. */
  current: Clients;
  listedAt: number;
}

type Signs = [queue: Result<QueueDetail>, nodes: Result<BrokerNode[]>, exchanges: Result<ExchangeTraffic[]>];

/** Undefined where the clients must be listed. */
export async function readRecentClients(
  cluster: Cluster,
  vhost: string,
  readSigns: () => Promise<Signs>,
): Promise<RecentClients | undefined> {
  const recent = recentClients(cluster, vhost);
  if (!recent) return undefined;
  const [queue, nodes, exchanges] = await readSigns();
  if (!queue.ok || !nodes.ok || !exchanges.ok) return undefined;
  const seconds = (cluster.now() - recent.at) / SECOND_MS + LAG_SECONDS;
  const mayHaveChanged =
    mayBeBlocked(nodes.value, recent.clients) ||
    haveComeOrGone(nodes.value, recent.clients, seconds) ||
    hasFlowChanged(queue.value, seconds) ||
    exchanges.value.some((exchange) => unroutableAt(exchange, queue.value.seenAt));
  const read = mayHaveChanged ? undefined : await readOwnClients(cluster, queue.value, recent.clients);
  return read && { ...read, listedAt: recent.at };
}

function mayBeBlocked(nodes: BrokerNode[], { connections }: Clients): boolean {
  return (
    nodes.some(({ state, alarms }) => state !== 'running' || alarms?.length !== 0) ||
    connections.some(({ state }) => state === 'blocked')
  );
}

/** Whether the cluster has gained or lost enough clients in the last `seconds` for a leak, or does not say. */
function haveComeOrGone(nodes: BrokerNode[], clients: Clients, seconds: number): boolean {
  const hasMoved = (kind: keyof Clients, least: number): boolean => {
    const gains = nodes.map(({ history }) => {
      const [opened, closed] = [history[`${kind}Opened`], history[`${kind}Closed`]];
      if (opened.length < 2) return Number.POSITIVE_INFINITY;
      return changeOf(lastSeconds(opened, seconds)).amount - changeOf(lastSeconds(closed, seconds)).amount;
    });
    return Math.abs(sum(gains)) >= Math.max(least, DRIFT_SHARE * clients[kind].length);
  };
  return hasMoved('connections', MIN_LEAKED_CONNECTIONS) || hasMoved('channels', MIN_LEAKED_CHANNELS);
}

/** Whether the last `seconds` may have brought it other publishers, taken its last workers, or had redeliveries. */
function hasFlowChanged(queue: QueueDetail, seconds: number): boolean {
  const samples = lastSeconds(timelineOf(queue), seconds);
  const { handedOut, redelivered } = paceAcross(samples);
  // Redeliveries are set against the channels' totals, which only a list gives up to date.
  if (samples.length < 2 || redelivered > 0) return true;
  const wasAttended = handedOut > 0 || samples.some(({ ready, unacked }) => ready === 0 || unacked > 0);
  if (queue.consumerDetails.length === 0 && queue.depth && wasAttended) return true;
  const [since, longer] = [paceOver(queue, seconds), paceOver(queue, seconds + BASELINE_SECONDS)];
  const rateBefore = (longer.published - since.published) / Math.max(1, longer.seconds - since.seconds);
  const expected = rateBefore * since.seconds;
  // A busy broker often counts a step's publishes late, which can move them from the baseline to these seconds.
  const noise = FEW_MESSAGES + rateBefore * LAG_SECONDS;
  return Math.abs(since.published - expected) > noise && !isSameRate(since.published, expected);
}

/** Undefined if the queue's clients are too many to ask for, or are not those that were listed. */
async function readOwnClients(
  cluster: Cluster,
  queue: QueueDetail,
  listed: Clients,
): Promise<Omit<RecentClients, 'listedAt'> | undefined> {
  const workers = workersOf(queue, listed);
  if (workers.some(({ channel, connection }) => !channel || !connection)) return undefined;
  const feeding = feedingChannels({ queue, clients: listed });
  const own = new Set([...workers.flatMap(({ channel }) => channel ?? []), ...feeding]);
  // Throttling can show on a publisher's connection alone. What matters of a worker's does not change.
  const publishing = new Set(feeding.flatMap(({ connection }) => connection ?? []));
  if (own.size + publishing.size > MAX_CHANNELS_BY_NAME) return undefined;
  const isFed = paceOver(queue, BASELINE_SECONDS).published > 0;
  const others = busiestPublishers(listed, { ...DETAILS_FOR_DIAGNOSIS, ...(!isFed && { publishers: 0 }) });
  const [channelsRead, connectionsRead] = await Promise.all([
    Promise.all([...new Set([...own, ...others])].map(({ name }) => readChannel(cluster, name))),
    Promise.all([...publishing].map((name) => readConnection(cluster, name))),
  ]);
  if ([...channelsRead.slice(0, own.size), ...connectionsRead].includes(undefined)) return undefined;
  const [channels, connections] = [
    channelsRead.flatMap((one) => one ?? []),
    connectionsRead.flatMap((one) => one ?? []),
  ];
  const clients = await withBytes(cluster, queue, withNewer(listed, { channels, connections }), DETAILS_FOR_DIAGNOSIS);
  if (
    feedingChannels({ queue, clients }).some(({ connection, detail }) => !detail || !publishing.has(connection ?? ''))
  )
    return undefined;
  const names = new Set(channels.map(({ connection }) => connection));
  const current = {
    channels: clients.channels.filter(({ detail }) => detail),
    connections: clients.connections.filter(({ name }) => names.has(name)),
  };
  return { clients, current };
}

/** Undefined unless every finding would be the same without the clients that were not read just now. */
export function concludeFromRecent(
  observation: Observation,
  { current, listedAt }: RecentClients,
): Conclusion | undefined {
  // A few more clients would use such a limit up.
  const isTight = observation.limits.some(
    ({ resource, used, max }) => resource !== 'queues' && max - used < MIN_LEAKED_CHANNELS,
  );
  // A leak must go on until now, which in older lists it would not seem to.
  const wasLeaking = [connectionLeak, channelLeak].some(
    (check) => check.lint?.({ ...observation, at: listedAt }).length,
  );
  if (isTight || wasLeaking) return undefined;
  const findingsOf = ({ steps }: Conclusion): Finding[] => steps.flatMap(({ findings }) => findings);
  const conclusion = diagnose(observation);
  const findings = findingsOf(conclusion);
  const without = findings.length > 0 ? findingsOf(diagnose({ ...observation, clients: current })) : [];
  const stands = findings.every((finding) => without.some((other) => isDeepStrictEqual(finding, other)));
  return stands ? conclusion : undefined;
}
