import { formatList, isOrAre } from '../../../common/format';
import type { Check } from '../../check';
import { SHOW_CLUSTER } from '../../next-steps';

export const unresponsive: Check = {
  id: 'node/unresponsive',
  when: 'A node is still in the cluster but answers nothing, which hangs the management API on all of them.',
  reads: 'Which nodes answer a roll call, or a question put to each.',
  limits:
    'The roll call takes the broker 10 s. A command in Slack does not wait for it, and names the node only if the bot has seen the cluster well before.',
  needs: ['nodes'],
  outranks: ['consumers/too-slow', 'consumers/stalled'],
  run({ nodes }) {
    const frozen = nodes.filter(({ state }) => state === 'unresponsive').map(({ name }) => name);
    if (frozen.length === 0) return undefined;
    const answering = nodes.filter(({ state }) => state === 'running').map(({ name }) => name);
    return {
      kind: 'cause',
      summary: `${formatList(frozen)} ${isOrAre(frozen.length)} not answering, frozen or cut off, which holds up the queues there and the statistics of the whole cluster.`,
      evidence: [`${formatList(answering)} still ${answering.length === 1 ? 'answers' : 'answer'}.`],
      advice: [
        `Check the host of ${formatList(frozen)}: a paused VM, swapping, a hung disk or a network fault. If it does not recover, stop it.`,
        'The others give it up after about a minute, and the statistics then come back.',
      ],
      wontHelp: 'Restarting the nodes that answer will not help.',
      next: [SHOW_CLUSTER],
    };
  },
};
