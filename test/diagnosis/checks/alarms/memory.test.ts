import { memoryAlarm } from '../../../../src/diagnosis/checks/alarms/memory';
import { testCheck } from '../../check-cases';
import { node, observed } from '../../observations';

testCheck(memoryAlarm, {
  fires: {
    'an alarm on another node': [
      observed({
        nodes: [node(), node({ name: 'rabbit@b', alarms: ['memory'] })],
        memoryUse: { 'rabbit@b': [{ holder: 'quorum queues', bytes: 2 ** 31 }] },
      }),
      'cause',
      /on rabbit@b blocks every publisher\.[\s\S]*quorum queues \(2 GiB\)/,
    ],
    'a blocked consumer': [
      observed({ nodes: [node({ alarms: ['memory'] })], clients: [{ connection: { state: 'blocked' } }] }),
      'cause',
      /1 consumer of this queue[\s\S]*blocked in this vhost: worker-1/,
    ],
  },
  quiet: {
    'no alarm': observed(),
    'a disk alarm': observed({ nodes: [node({ alarms: ['disk'] })] }),
  },
});
