import { parseDefinitions } from '../../src/topology/definitions/parse';
import { topologiesOf } from '../../src/topology/definitions/topologies';
import type { Topology } from '../../src/topology/topology';

const read = (json: object): Topology[] => topologiesOf(parseDefinitions(JSON.stringify(json), 'd.json'));

test.each([
  ['', 'd.json is empty.'],
  ['{\n "queues": [\n  {"name": "a"},\n ]\n}', 'd.json, line 4, column 2: a value is expected here. Is there a comma'],
  ['{\n // orders\n "queues": []}', 'd.json, line 2, column 2: JSON allows no comments'],
  ['{"queues": [{"name": "a"}\n{"name": "b"}]}', 'd.json, line 2, column 1: a comma is missing'],
  ['{"queues": [{"name": "a"}', 'Was the file cut short?'],
  ['{"queues": [{"name": {{ name }}}]}', 'd.json, line 1, column 23'],
  ['{"queues": [\n{"name": "a"},\n{"durable": true}]}', 'd.json, line 3, column 1: queues[1].name is missing.'],
  [
    '{"queues": [{"name": "a",\n"arguments": {"x-max-length": "5"}}]}',
    'line 2, column 31: queues[0].arguments.x-max-length must be a whole number',
  ],
  [
    '{"parameters": [{"component": "operator_policy", "name": "a", "value": {}}]}',
    'parameters[0].value.pattern is missing',
  ],
  ['{"queues": {}}', 'line 1, column 12: queues must be a list'],
  [
    '{"vhosts": [{"name": "shop"}],\n"queues": [{"name": "a", "vhost": "Shop"}]}',
    'line 2, column 35: the vhost "Shop" is not',
  ],
  ['[]', 'the file must be an object'],
  ['{"name": "my-package"}', 'is not a definitions file'],
  ['{"exchanges": [],\n"Queues": []}', 'line 2, column 11: "Queues" should be "queues"'],
  ['['.repeat(100_000), 'd.json is not valid JSON'],
])('a malformed file names the place (%#)', (text, message) => {
  expect(() => parseDefinitions(text, 'd.json')).toThrow(message);
});

test('an error never quotes the file', () => {
  expect(() => parseDefinitions('{"users": [{"password": hunter2}]}', 'd.json')).toThrow(/^(?!.*hunter2).*column 25/);
});

test("reads one vhost's export, whose items name no vhost", () => {
  const [topology] = read({
    original_vhost_name: 'shop',
    metadata: { default_queue_type: 'quorum' },
    queues: [{ name: 'a', arguments: [] }],
    parameters: [
      { component: 'operator_policy', name: 'caps', value: { pattern: '', definition: { 'max-length': 3 } } },
    ],
  });
  expect(topology).toMatchObject({ vhost: 'shop', queues: [{ type: 'quorum', effectivePolicy: { 'max-length': 3 } }] });
});

test("keeps each vhost's policies to itself", () => {
  const topologies = read({
    rabbit_version: '3.13.7',
    queues: [
      { name: 'a', vhost: 'one' },
      { name: 'a', vhost: 'two' },
    ],
    policies: [{ name: 'p', vhost: 'two', pattern: 'a', definition: { expires: 1 } }],
  });
  expect(topologies.map(({ vhost, brokerMajor, queues }) => [vhost, brokerMajor, queues[0]?.policy])).toEqual([
    ['one', 3, null],
    ['two', 3, 'p'],
  ]);
});
