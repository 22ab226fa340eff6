import { groupBy, memoize } from '../common/collections';
import type { ClientChannel, ClientConnection, Clients } from '../model/client';
import { FRAMEWORKS, type Framework, plumbingOf } from '../model/frameworks';
import type { QueueDetail } from '../model/queue';
import { bindingsTo, exchangeNamed, type Topology } from '../topology/topology';

interface QueueAndClients {
  queue: QueueDetail;
  clients: Clients;
  topology?: Topology;
}

/** The framework of the queue's workers, where it shows and they all use the same. */
export function workerFramework({ queue, clients, topology }: QueueAndClients): Framework | undefined {
  if (queue.framework) return FRAMEWORKS[queue.framework.name];
  if (queue.consumerDetails.length === 0) return topology && frameworkOfAbsentWorkers(queue, topology);
  const names = new Set(queue.consumerDetails.map(({ connection }) => connection));
  const connections = clients.connections.filter(({ name }) => names.has(name));
  return connections.length > 0
    ? Object.values(FRAMEWORKS).find(({ opens }) => opens && connections.every(opens))
    : undefined;
}

/** With no consumer to look at, only what the framework has declared shows it. */
function frameworkOfAbsentWorkers({ name, counters }: QueueDetail, topology: Topology): Framework | undefined {
  if (plumbingOf(name)) return undefined;
  if (counters?.fetchedEmpty && exchangeNamed(topology, 'delays')) return FRAMEWORKS['Symfony Messenger'];
  if (name === 'celery') return FRAMEWORKS.Celery;
  // Celery leaves its exchange for events behind, and binds each queue by its own name.
  const isBoundByName = bindingsTo(topology, 'queue', name).some(({ key }) => key === name);
  return isBoundByName && exchangeNamed(topology, 'celeryev') ? { ...FRAMEWORKS.Celery, isGuess: true } : undefined;
}

const CELERY_LIBRARY = 'py-amqp';
/** A Celery worker opens its connections for events and control within about 50 ms of the one that consumes. */
const SIDE_CONNECTION_MS = 500;

/** The channels without those on which Celery's workers send their heartbeats and events. */
export const applicationChannels = memoize(({ channels, connections }: Clients): ClientChannel[] => {
  const candidates = connections.filter(({ library, connectedAt }) => library === CELERY_LIBRARY && connectedAt);
  if (candidates.length === 0) return channels;
  const consuming = groupBy(
    channels.filter(({ consumers }) => consumers),
    ({ connection }) => connection,
  );
  // A worker consumes its control queues on further channels.
  const workers = groupBy(
    candidates.filter(({ name }) => (consuming.get(name)?.length ?? 0) > 1),
    ({ host }) => host,
  );
  const isBesideAWorker = ({ name, host, connectedAt }: ClientConnection): boolean =>
    !consuming.has(name) &&
    (workers.get(host) ?? []).some((it) => Math.abs((connectedAt ?? 0) - (it.connectedAt ?? 0)) <= SIDE_CONNECTION_MS);
  const beside = new Set(candidates.filter(isBesideAWorker).map(({ name }) => name));
  return channels.filter(({ connection }) => !beside.has(connection ?? ''));
});
