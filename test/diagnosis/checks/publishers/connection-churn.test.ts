import { connectionChurn } from '../../../../src/diagnosis/checks/publishers/connection-churn';
import { testCheck } from '../../check-cases';
import { node, observed, rising } from '../../observations';

const churning = (rate: number, runQueue = 1): ReturnType<typeof node> =>
  node({ runQueue }, { connectionsOpened: rising(rate), connectionsClosed: rising(rate) });

testCheck(connectionChurn, {
  fires: {
    'some churn': [observed({ nodes: [churning(10)] }), 'risk', /10\/s/],
    'heavy churn on busy cores': [observed({ nodes: [churning(200, 9)] }), 'cause'],
    'heavy churn that the node bears': [observed({ nodes: [churning(200)] }), 'risk'],
  },
  quiet: {
    'health checks': observed({ nodes: [churning(0.5)] }),
    'a fleet that connects and stays': observed({
      nodes: [node({}, { connectionsOpened: rising(50), connectionsClosed: rising(0) })],
    }),
  },
});
