import { RequestBudget } from '../../src/rabbitmq/budget';

test("a process that has just started may send a second's worth of requests at once, and no more", async () => {
  const clock = jest.spyOn(performance, 'now').mockReturnValue(50);
  const budget = new RequestBudget(10);
  let sent = 0;
  const requests = Array.from({ length: 12 }, () => budget.spend('vital', async () => sent++));
  await new Promise(setImmediate);
  const atOnce = sent;
  await Promise.all(requests);
  clock.mockRestore();
  expect([atOnce, sent]).toEqual([11, 12]);
});
