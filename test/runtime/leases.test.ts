import { pino } from 'pino';
import { shareOut } from '../../src/runtime/leases';
import { temporaryStore } from '../support/store';
import { waitFor } from '../support/wait';

const clusters = ['a', 'b', 'c', 'd'];

test('replicas share the leases evenly, and one that stops hands its own over', async () => {
  const store = await temporaryStore();
  const join = (replica: string) => shareOut({ store, replica, log: pino({ level: 'silent' }) }, 'sweep', clusters);
  const heldBy = (leases: ReturnType<typeof join>) => clusters.filter((name) => leases.held(name));

  const first = join('first');
  await first.firstRound;
  expect(heldBy(first)).toEqual(clusters);

  const second = join('second');
  await waitFor(() => heldBy(second).length === 2);
  expect([...heldBy(first), ...heldBy(second)].sort()).toEqual(clusters);

  const stale = first.held(heldBy(first)[0] as string);
  await first.stop();
  await waitFor(() => heldBy(second).length === 4);
  expect(await store.commit([], stale)).toBe('lease-lost');

  await second.stop();
  await store.close();
});
