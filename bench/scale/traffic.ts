// The fleet's publishers and consumers. It takes each new Shape as a message, and answers once that is in force.
import { type Channel, connect } from 'amqplib';
import { MESSAGE_EVERY_MS, queueName, type Shape } from './fleet';

const CHANNELS = 50;
const TICK_MS = 100;
const BODY = Buffer.alloc(200, 'x');

const connecting = connect(process.argv[2] ?? '').then(async (connection) => ({
  publisher: await connection.createChannel(),
  workers: await Promise.all(Array.from({ length: CHANNELS }, () => connection.createChannel())),
}));
let declared = 0;
let publishing: NodeJS.Timeout | undefined;

async function serve(channel: Channel, total: number): Promise<void> {
  while (declared < total) {
    const name = queueName(declared++);
    await channel.assertQueue(name, { durable: true });
    await channel.consume(name, (message) => message && channel.ack(message));
  }
}

function publishInTurn(channel: Channel, busy: number): NodeJS.Timeout {
  let [next, owed, lastAt] = [0, 0, Date.now()];
  return setInterval(() => {
    owed += (busy * (Date.now() - lastAt)) / MESSAGE_EVERY_MS;
    lastAt = Date.now();
    for (; owed >= 1; owed--) channel.sendToQueue(queueName(next++ % busy), BODY);
  }, TICK_MS);
}

process.on('disconnect', () => process.exit());
process.on('message', async ({ queues, busy }: Shape) => {
  const { publisher, workers } = await connecting;
  clearInterval(publishing);
  await Promise.all(workers.map((worker) => serve(worker, queues)));
  publishing = publishInTurn(publisher, busy);
  process.send?.('done');
});
