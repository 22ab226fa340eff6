import { z } from 'zod';
import { BotError, hasCode } from '../common/errors';
import type { Alarm, BrokerNode, MemoryShare } from '../model/node';
import { type Series, sum } from '../model/series';
import type { Cluster } from './cluster';
import { flag, listOf, maybeNumber, table, texts } from './lenient';
import { historyQuery, seriesSchema } from './series';

const maybeFlag = z.boolean().nullable().catch(null);

const nodeSchema = z.object({
  name: z.string(),
  running: maybeFlag,
  being_drained: flag,
  mem_alarm: maybeFlag,
  disk_free_alarm: maybeFlag,
  partitions: texts,
  uptime: maybeNumber,
  mem_used: maybeNumber,
  mem_limit: maybeNumber,
  disk_free: maybeNumber,
  disk_free_limit: maybeNumber,
  fd_used: maybeNumber,
  fd_total: maybeNumber,
  proc_used: maybeNumber,
  proc_total: maybeNumber,
  run_queue: maybeNumber,
  processors: maybeNumber,
  mem_used_details: seriesSchema,
  disk_free_details: seriesSchema,
  fd_used_details: seriesSchema,
  connection_created_details: seriesSchema,
  connection_closed_details: seriesSchema,
  channel_created_details: seriesSchema,
  queue_created_details: seriesSchema,
  io_sync_avg_time_details: seriesSchema,
  io_write_avg_time_details: seriesSchema,
});

type RawNode = z.output<typeof nodeSchema>;

const nodesSchema = listOf(nodeSchema);
const columns = Object.keys(nodeSchema.shape).join(',');

/** The statistics of a sound cluster arrive well within this. */
const SUSPECT_AFTER_MS = 500;
/** The broker knows at once that a node has stopped, but waits seconds for one that is frozen. */
const WAITED_FOR_A_NODE_MS = 4000;

/**
 * Every node of the cluster. One frozen node hangs the statistics of all, so when they are slow the broker is also
 * asked just who answers. That takes it about ten seconds, and gives nodes with a state and no numbers.
 */
export async function readNodes(cluster: Cluster, { historySeconds = 0 } = {}): Promise<BrokerNode[]> {
  const query = { columns, ...(historySeconds > 0 && historyQuery('node_stats', historySeconds)) };
  const startedAt = Date.now();
  const toNodes = ({ value, at }: { value: RawNode[]; at: number }): BrokerNode[] =>
    value.map((raw) => toNode(raw, at, at - startedAt > WAITED_FOR_A_NODE_MS));
  const full = cluster.api.get(['nodes'], nodesSchema, { query }).then(toNodes);
  let timer: NodeJS.Timeout | undefined;
  const rollCall = new Promise((resolve) => {
    timer = setTimeout(resolve, SUSPECT_AFTER_MS);
  })
    .then(() => cluster.api.get(['nodes'], nodesSchema, { query: { disable_stats: true }, priority: 'vital' }))
    .then(toNodes)
    .then(
      (nodes) => (nodes.some(({ state }) => state === 'unresponsive') ? nodes : full),
      () => full,
    );
  try {
    const nodes = await Promise.race([full, rollCall]);
    if (nodes.length > 0) return nodes;
    throw new BotError('broker-reply', `The broker ${cluster.name} lists no nodes.`);
  } catch (error) {
    if (!hasCode(error, 'broker-forbidden')) throw error;
    throw new BotError('broker-forbidden', `${error.message} It needs the monitoring tag.`);
  } finally {
    clearTimeout(timer);
  }
}

function toNode(raw: RawNode, at: number, wasWaitedFor: boolean): BrokerNode {
  const uptime = raw.uptime === null ? null : raw.uptime / 1000;
  // Times before the node started read as zero, which would look like a steep trend.
  const gauge = (series: Series): Series =>
    series.filter((point) => point.value > 0 && point.at > at - (raw.uptime ?? at));
  const stopped = wasWaitedFor ? 'unresponsive' : 'down';
  return {
    name: raw.name,
    state: raw.running === false ? stopped : 'running',
    inMaintenance: raw.being_drained,
    alarms: alarmsOf(raw),
    partitions: raw.partitions,
    uptime,
    memoryUsed: raw.mem_used,
    memoryLimit: raw.mem_limit,
    diskFree: raw.disk_free,
    diskFreeLimit: raw.disk_free_limit,
    descriptorsUsed: raw.fd_used,
    descriptorsLimit: raw.fd_total,
    processesUsed: raw.proc_used,
    processesLimit: raw.proc_total,
    runQueue: raw.run_queue,
    cores: raw.processors,
    history: {
      memoryUsed: gauge(raw.mem_used_details),
      diskFree: gauge(raw.disk_free_details),
      descriptorsUsed: gauge(raw.fd_used_details),
      connectionsOpened: raw.connection_created_details,
      connectionsClosed: raw.connection_closed_details,
      channelsOpened: raw.channel_created_details,
      queuesCreated: raw.queue_created_details,
      syncMs: raw.io_sync_avg_time_details,
      writeMs: raw.io_write_avg_time_details,
    },
  };
}

function alarmsOf({ running, mem_alarm, disk_free_alarm }: RawNode): Alarm[] | null {
  if (running === false || (mem_alarm === null && disk_free_alarm === null)) return null;
  return [...(mem_alarm ? (['memory'] as const) : []), ...(disk_free_alarm ? (['disk'] as const) : [])];
}

const MEMORY_HOLDERS: Record<string, RegExp> = {
  'message bodies and other binaries': /^binary$/,
  'classic queues': /^(queue_procs|queue_slave_procs|msg_index)$/,
  'quorum queues': /^quorum_/,
  streams: /^stream_/,
  'connections and channels': /^connection_/,
  'management statistics': /^(metrics|mgmt_db)$/,
  metadata: /^(mnesia|metadata_store)/,
  plugins: /^plugins$/,
  'memory that the runtime has reserved but does not use': /^(allocated_unused|reserved_unallocated)$/,
  'the runtime itself': /^(code|atom|other_)/,
};

/** What holds a node's memory, largest first. The node walks all its processes to answer, so ask only when it matters. */
export async function readMemoryUse({ api }: Cluster, node: string): Promise<MemoryShare[]> {
  const { value } = await api.get(['nodes', node, 'memory'], z.object({ memory: table }));
  const parts = Object.entries(value.memory);
  return Object.entries(MEMORY_HOLDERS)
    .map(([holder, keys]) => ({
      holder,
      bytes: sum(parts.map(([key, bytes]) => (keys.test(key) && typeof bytes === 'number' ? bytes : 0))),
    }))
    .filter(({ bytes }) => bytes > 0)
    .sort((a, b) => b.bytes - a.bytes);
}
