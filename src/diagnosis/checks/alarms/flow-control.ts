import { plural } from '../../../common/format';
import type { Check } from '../../check';
import { describePace, rateOf, recentPace } from '../../pace';
import { feedingChannels, labelsOf } from '../../publishers';
import { keepsHappening, publishedOf, rhythmOf, seriesOf, timelineOf } from '../../timeline';

export const flowControl: Check = {
  id: 'alarms/flow-control',
  when: 'The broker throttles the channels or connections that feed the queue, while they keep publishing.',
  reads: "The state of the queue and of the vhost's channels and connections, and the queue's publish counter.",
  limits: 'The state is one reading. Publishers are matched to the queue by their rate, which fails in a busy vhost.',
  needs: ['counters', 'clients'],
  isAside: true,
  run(observation) {
    const { queue, clients } = observation;
    const inFlow = new Set(clients.connections.filter(({ state }) => state === 'flow').map(({ name }) => name));
    const throttled = feedingChannels(observation).filter(
      ({ state, connection }) => state === 'flow' || inFlow.has(connection ?? ''),
    );
    if (throttled.length === 0 && queue.state !== 'flow') return undefined;
    if (!keepsHappening(rhythmOf(seriesOf(timelineOf(queue), publishedOf), queue.seenAt))) return undefined;
    const pace = recentPace(queue);
    const who =
      throttled.length > 0
        ? [`${plural(throttled.length, 'channel')} in flow control: ${labelsOf(throttled, observation)}.`]
        : [];
    return {
      kind: 'cause',
      summary: `Publishers are being throttled: they offer more than the ${rateOf(pace.published, pace)} that the broker can put in this queue.`,
      evidence: [
        ...who,
        ...(queue.state === 'flow' ? ['The queue itself waits on its message store.'] : []),
        describePace(pace),
      ],
      advice: [
        'Slow the publishers, or spread the work over several queues: one queue runs on one core.',
        "Look at the disk and CPU of the queue's node.",
      ],
      wontHelp: 'More publishers will not help.',
      next: [{ label: 'Show the cluster', verb: 'cluster' }],
    };
  },
};
