import { z } from 'zod';
import { attempt } from '../src/common/errors';
import { defineCommand } from '../src/dispatch/command';
import { chooseExchange, type Place, searchExchange } from '../src/dispatch/find-exchange';
import { queueButton } from '../src/dispatch/find-queue';
import { headerOptions, writeArgs } from '../src/dispatch/words';
import { readRouting, readTopology } from '../src/rabbitmq/topology';
import type { Button } from '../src/report/report';
import { misplacedExchangeReport, routeReport } from '../src/topology/reports/route';
import { route } from '../src/topology/route';
import { DEFAULT_EXCHANGE, isBuiltIn, type Topology } from '../src/topology/topology';

const MOST_OTHER_VHOSTS = 2;
const MOST_BUTTONS = 3;
/** AMQP's own limit. */
const MOST_KEY_BYTES = 255;

export const routeCommand = defineCommand({
  name: 'route',
  group: 'looks',
  summary: 'Says which queues would get a message and by which path, or why none would.',
  examples: ['route events order.created', 'route documents header.format=pdf', 'route amq.default orders'],
  args: z.object({
    exchange: z.string().describe('The exchange to publish to. The default exchange is `amq.default` or `""`.'),
    key: z
      .string()
      .refine((key) => Buffer.byteLength(key) <= MOST_KEY_BYTES, `a routing key holds at most ${MOST_KEY_BYTES} bytes`)
      .default('')
      .describe('The routing key.'),
    header: z
      .record(z.string(), z.string(), 'write each header as header.name=value')
      .default({})
      .describe('Headers, each as `header.name=value`.'),
  }),
  positionals: ['exchange', 'key'],
  async run({ exchange, key, header }, context) {
    const search = await searchExchange(context, exchange);
    const question = { exchange: search.name, key, headers: header };
    const elsewhere = isBuiltIn(search.name) ? [] : search.elsewhere;
    if (search.inScope.length === 0 && elsewhere.length > 0) {
      const buttons = elsewhere.slice(0, MOST_BUTTONS).map(({ cluster, vhost }): Button => {
        const args = writeArgs([exchange, key], { ...headerOptions(header), cluster: cluster.name, vhost });
        return { label: `Route in ${vhost}`, verb: 'route', args };
      });
      const vhosts = elsewhere.map(({ vhost }) => vhost);
      return { ...misplacedExchangeReport(question, context.vhost ?? '', vhosts), buttons, asOf: context.now() };
    }
    const place = await chooseExchange(context, search, key);
    const topology = await read(place, search.name);
    const isLost = route(topology, search.name, key, header).queues.length === 0;
    const others = await Promise.all(
      elsewhere.slice(0, isLost ? MOST_OTHER_VHOSTS : 0).map((each) => attempt(read(each, search.name))),
    );
    const report = routeReport(
      topology,
      question,
      others.flatMap((other) => (other.ok ? [other.value] : [])),
    );
    const buttons = report.data.queues
      .slice(0, MOST_BUTTONS)
      .map((name) => queueButton(`Trace ${name}`, 'trace', { cluster: place.cluster.name, vhost: place.vhost, name }));
    const lint = {
      label: 'Lint the vhost',
      verb: 'lint',
      args: writeArgs([], { cluster: place.cluster.name, vhost: place.vhost }),
    };
    return { ...report, buttons: buttons.length > 0 ? buttons : [lint], asOf: context.now() };
  },
});

function read({ cluster, vhost }: Place, exchange: string): Promise<Topology> {
  return exchange === DEFAULT_EXCHANGE
    ? readTopology(cluster, vhost, { withUsage: false })
    : readRouting(cluster, vhost);
}
