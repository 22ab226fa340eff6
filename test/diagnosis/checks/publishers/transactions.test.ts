import { transactions } from '../../../../src/diagnosis/checks/publishers/transactions';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

const TRANSACTED = { transactional: true, confirms: false };

testCheck(transactions, {
  fires: {
    'a feeding channel in transactions': [
      observed({ clients: [{ publishes: 10, channel: TRANSACTED }] }),
      'risk',
      /shop-1/,
    ],
  },
  quiet: {
    "another queue's publisher": observed({ clients: [{ publishes: 10 }, { publishes: 50, channel: TRANSACTED }] }),
  },
});
