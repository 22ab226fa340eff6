import { Gauge, Registry } from 'prom-client';
import { Metrics } from '../../src/runtime/metrics';

const about = { name: 'age', help: 'An age.' };

test('a large gauge reads as prom-client would write it, whatever a queue is named', async () => {
  const names = ['orders', 'a"b', 'back\\slash\\n', 'two\nlines', 'é }', '$&'];
  const reference = new Registry();
  const gauge = new Gauge({ ...about, labelNames: ['queue'], registers: [reference] });
  for (const [value, queue] of names.entries()) gauge.set({ queue }, value);
  const metrics = new Metrics();
  metrics.addLargeGauge({ ...about, rows: () => names.map((queue, value) => ({ labels: { queue }, value })) });
  expect((await metrics.metrics()).trim()).toBe((await reference.metrics()).trim());
});

test('other work gets its turn during a scrape', async () => {
  let hasRun = false;
  const metrics = new Metrics();
  metrics.addLargeGauge({
    ...about,
    *rows() {
      setTimeout(() => {
        hasRun = true;
      });
      for (let value = 0; !hasRun && value < 2_000_000; value++) yield { labels: {}, value };
      yield { labels: { interrupted: String(hasRun) }, value: 0 };
    },
  });
  expect((await metrics.metrics()).slice(-40)).toContain('interrupted="true"');
});
