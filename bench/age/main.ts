import { cpus } from 'node:os';
import { startBroker } from '../../test/support/broker';
import { observe } from './observe';
import { tabulate } from './table';

const DEFAULT_SECONDS = 210;

async function main(): Promise<void> {
  const seconds = Number(process.argv[2] ?? DEFAULT_SECONDS);
  if (!(seconds >= 30)) throw new Error('Usage: npm run bench:age -- [seconds, at least 30]');
  const broker = await startBroker();
  try {
    console.log(
      `Playing every workload for ${seconds} s on RabbitMQ ${broker.version}, ${cpus().length} × ${cpus()[0]?.model}.`,
    );
    const table = tabulate(await observe(broker, seconds));
    console.log(
      `Errors against the true age are in seconds, as median / worst. Lagging: the head had moved on within the last 10 s, which the statistics did not show yet.\n\n${table}`,
    );
  } finally {
    await broker.stop();
  }
}

main().catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
