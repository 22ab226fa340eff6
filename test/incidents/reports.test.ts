import { postIfDue } from '../../src/incidents/reports/scheduled';
import { lateQueue, START, startTimeline } from './timeline';

const REPORT = { schedule: '0 9 * * *', channel: 'C0REPORTS' };
const DAY_MS = 86_400_000;

it('reports attainment, time not observed and time to recover, also with the broker down', async () => {
  const [timeline, orders] = await lateQueue();
  orders.mend();
  await timeline.pass(450);
  await timeline.pass(1200, { away: true });
  await postIfDue(timeline.bot, { ...REPORT, period: 1800 }, timeline.now(), null);
  await timeline.deliver();
  const { text, channel } = timeline.of('post')[1];
  expect(channel).toBe('C0REPORTS');
  expect(text).toMatch(/cannot read test.*SLOs were met for 8\d(\.\d)?% of the observed time, with 1 incident/);
  expect(text).toMatch(/orders: 8\d(\.\d)?%, out of SLO for 1 min.*peak age 2 min.*20 min not observed/);
  expect(text).toMatch(/Time to recover: 1 min \d+ s/);
});

it('attaches every queue when there are too many to list', async () => {
  const timeline = await startTimeline();
  timeline.broker.addMany(40);
  await timeline.pass(60);
  await postIfDue(timeline.bot, REPORT, timeline.now(), null);
  await timeline.deliver();
  expect(timeline.message().report.attachment?.content.trim().split('\n')).toHaveLength(41);
});

it('posts once when replicas race', async () => {
  const timeline = await startTimeline();
  await Promise.all([1, 2, 3].map(() => postIfDue(timeline.bot, REPORT, START, START + DAY_MS)));
  await postIfDue(timeline.bot, REPORT, START, START + DAY_MS);
  await timeline.deliver();
  expect(timeline.said).toHaveLength(1);
});

it.each([
  [30, 0],
  [120, 1],
  [7 * 3600, 0],
])('for a report due at 60 s, a bot that comes back at %i s posts %i', async (seconds, posts) => {
  const timeline = await startTimeline();
  await postIfDue(timeline.bot, REPORT, undefined, START + 60_000);
  await timeline.pass(seconds, { away: true });
  for (let look = 0; look < 2; look++) await postIfDue(timeline.bot, REPORT, undefined, START + DAY_MS);
  await timeline.deliver();
  expect(timeline.said).toHaveLength(posts);
});
