import { memoize } from '../../../common/collections';
import { formatRate, plural } from '../../../common/format';
import type { Clients } from '../../../model/client';
import { code, phrase } from '../../../report/text';
import type { Check, LintFinding } from '../../check';
import { clusterGrowth, holdersOf, steadyRateOf } from '../../holders';

export const MIN_LEAKED_CONNECTIONS = 20;
/** A slow leak does not show in two minutes of the nodes' counters. From this many, its pace alone is believed. */
const MANY = 200;

const idleHolders = memoize(({ channels, connections }: Clients) => {
  const inUse = new Set(channels.filter((it) => it.consumers || it.publishRate).map((it) => it.connection));
  // One with no channels of its own in the list may speak another protocol, and be in use unseen.
  return holdersOf(connections.filter(({ name, channelLimit }) => channelLimit && !inUse.has(name)));
});

export const connectionLeak: Check = {
  id: 'topology/connection-leak',
  when: 'One client has 20 or more idle connections, opened one after another until now, while the cluster keeps gaining connections. From 200 the cluster need not be seen to gain.',
  reads: "Each connection's name, user, host, opening time and channels, and the nodes' counters of connections.",
  limits:
    'Clients are told apart by name, user and host, so those behind one proxy count as one. A very large pool that renews its connections looks the same.',
  needs: ['clients'],
  isOptional: true,
  isLiveOnly: true,
  lint({ clients, nodes, at }) {
    return idleHolders(clients).flatMap(({ name, connections }): LintFinding[] => {
      if (connections.length < MIN_LEAKED_CONNECTIONS) return [];
      const rate = steadyRateOf(
        connections.flatMap(({ connectedAt }) => connectedAt ?? []),
        at,
      );
      if (!rate || (connections.length < MANY && clusterGrowth(nodes, 'connections') < rate / 2)) return [];
      return [
        {
          severity: 'warning',
          title: 'Connections are leaking',
          subject: name,
          summary: phrase`${code(name)} seems to leak connections: it holds ${plural(connections.length, 'idle one')}, and opens about ${formatRate(rate)} more.`,
          fix: phrase`Have it keep one connection, or close each that it opens. Restart it before a limit or the node's memory locks others out.`,
        },
      ];
    });
  },
};
