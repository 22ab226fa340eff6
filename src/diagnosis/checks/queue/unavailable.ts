import { formatList } from '../../../common/format';
import { type Check, STEPS } from '../../check';
import { SHOW_CLUSTER } from '../../next-steps';
import type { Observation } from '../../observation';
import { homeNodes } from '../../roles';

const DEAD_STATES = ['down', 'crashed', 'stopped'];

export const unavailable: Check = {
  id: 'queue/unavailable',
  when: 'The queue is down or has crashed, its only node is not running, or it has lost its majority.',
  reads: "The queue's state, node and members, and which nodes are running.",
  limits: 'A leader election that is over within seconds is missed.',
  needs: ['queue'],
  outranks: STEPS.slice(1).map((step) => `${step}/*`),
  run(observation) {
    const { queue } = observation;
    const lost = lostNodes(observation);
    const home = homeNodes(queue);
    const isReplicated = queue.members.length > 0;
    const hasNoMajority = queue.state === 'minority' || (isReplicated && lost.length * 2 >= home.length);
    if (!hasNoMajority && !DEAD_STATES.includes(queue.state ?? '') && (isReplicated || lost.length === 0))
      return undefined;
    const stopped = `${formatList(lost)} ${lost.length === 1 ? 'is' : 'are'} not running`;
    const why = hasNoMajority
      ? `it has lost its majority, with ${home.length - lost.length} of ${home.length} members up`
      : lost.length > 0
        ? `its node ${stopped}`
        : `the broker reports it as ${queue.state}`;
    return {
      kind: 'cause',
      summary: `The queue is unavailable: ${why}, so it can neither take nor deliver messages.`,
      evidence: [`It lives on ${formatList(home)}${lost.length > 0 ? `; ${stopped}` : ''}.`],
      advice: [
        lost.length > 0
          ? `Start ${formatList(lost)}. The queue comes back by itself, with its persistent messages.`
          : "Read the node's log for the queue's crash, and check that its vhost is running.",
        'Do not delete and redeclare the queue: that discards its messages.',
        'Publishers that use confirms should resend what was not confirmed. What the others send meanwhile is lost.',
      ],
      wontHelp: 'Restarting consumers will not help.',
      next: [SHOW_CLUSTER],
    };
  },
};

function lostNodes({ queue, nodes }: Observation): string[] {
  const isLost = (name: string): boolean =>
    nodes.some((node) => node.name === name && node.state !== 'running') ||
    (queue.state === 'minority' && !queue.online.includes(name));
  return homeNodes(queue).filter(isLost);
}
