import type { Report } from '../../src/report/report';
import { findLongText } from '../../src/slack/long-texts';
import { formsOf } from '../../src/slack/send';
import { temporaryStore } from '../support/store';

test.each([
  ['is kept for "Show all"', false],
  ['is neither stored nor offered if it holds payloads', true],
])('an answer that is cut %s', async (_, holdsPayloads) => {
  const store = await temporaryStore();
  const blocks: Report['blocks'] = [{ kind: 'preformatted', text: 'payload '.repeat(5000) }];
  const forms = await formsOf({ tone: 'info', headline: 'Long.', blocks, private: true, holdsPayloads }, store, 'id');
  const { text } = await findLongText(store, 'id');
  await store.close();
  expect(text !== undefined).toBe(!holdsPayloads);
  expect(forms.map((form) => JSON.stringify(form).includes('Show all'))).toEqual(forms.map(() => !holdsPayloads));
});
