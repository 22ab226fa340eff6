import { spawnSync } from 'node:child_process';
import { hostname } from 'node:os';
import { pino } from 'pino';
import { z } from 'zod';
import { shareOut } from '../../src/runtime/leases';
import { put } from '../../src/store/store';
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

test.each([
  ['that has exited on this host is taken at once', hostname(), ['a']],
  ['on another host is waited for', 'elsewhere', []],
])('the lease of a process %s', async (_name, host, taken) => {
  const store = await temporaryStore();
  const { pid } = spawnSync('true');
  await store.commit([put({ name: 'members-sweep', schema: z.unknown() }, 'earlier', { host, pid })]);
  await store.acquire('sweep:a', 'earlier', 60_000);

  const leases = shareOut({ store, replica: 'later', log: pino({ level: 'silent' }) }, 'sweep', ['a']);
  await leases.firstRound;
  expect(['a'].filter((name) => leases.held(name))).toEqual(taken);

  await leases.stop();
  await store.close();
});
