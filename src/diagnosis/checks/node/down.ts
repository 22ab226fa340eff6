import { formatList, isOrAre, plural } from '../../../common/format';
import type { Check } from '../../check';
import { SHOW_CLUSTER } from '../../next-steps';
import { homeNodes } from '../../roles';

export const nodeDown: Check = {
  id: 'node/down',
  when: 'A node of the cluster is not running.',
  reads: "Which nodes are running, and the queue's members.",
  limits:
    'A node that has been frozen or cut off for over a minute looks the same, as does one that was stopped on purpose.',
  needs: ['nodes'],
  run({ nodes, queue }) {
    const down = nodes.filter(({ state }) => state === 'down').map(({ name }) => name);
    if (down.length === 0) return undefined;
    const running = nodes.length - down.length;
    const home = homeNodes(queue);
    const left = home.filter((name) => !down.includes(name));
    const isHit = left.length < home.length;
    const effect = isHit
      ? `this queue has ${left.length} of its ${home.length} ${home.length === 1 ? 'node' : 'members'} left`
      : 'this queue does not live there, but its clients may have been connected there';
    return {
      kind: 'cause',
      summary: `${formatList(down)} ${isOrAre(down.length)} down${home.length > 0 ? `: ${effect}` : ''}.`,
      evidence: [`${running} of ${plural(nodes.length, 'node')} ${isOrAre(running)} running.`],
      advice: [
        `Start ${formatList(down)}, and read the log for why it stopped.`,
        'Restart no other node until then: queues would lose their majority.',
      ],
      outranks: isHit ? ['consumers/too-slow'] : [],
      next: [SHOW_CLUSTER],
    };
  },
};
