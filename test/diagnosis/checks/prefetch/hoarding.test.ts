import { hoarding } from '../../../../src/diagnosis/checks/prefetch/hoarding';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

const HELD = { start: { unacked: 500 } };
const HOLDER = { consumer: { prefetch: 0 }, channel: { unacked: 500 } };

testCheck(hoarding, {
  fires: {
    'a slow hoarder beside idle workers': [
      observed({ ...HELD, clients: [{ ...HOLDER, acks: 1, gets: 0 }, {}, {}] }),
      'cause',
      /1 consumer hoards 500 of the 500[\s\S]*worker-1 500 \(prefetch unlimited\), worker-2 0/,
    ],
    'a hung hoarder while others take new work': [
      observed({ ...HELD, clients: [{ ...HOLDER, gets: 5 }, { acks: 5 }] }),
      'cause',
    ],
  },
  quiet: {
    'workers that share the load': observed({ start: { unacked: 1000 }, clients: [HOLDER, HOLDER] }),
    standbys: observed({ ...HELD, clients: [HOLDER, { consumer: { active: false } }] }),
    'scheduled tasks beside a fair share of acks': observed({
      ...HELD,
      clients: [{ ...HOLDER, acks: 5 }, { acks: 5 }],
    }),
    'a fast worker with a large prefetch': observed({ ...HELD, clients: [{ ...HOLDER, acks: 400, gets: 300 }, {}] }),
  },
});
