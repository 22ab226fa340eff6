import { type Plan, readPlan } from '../../src/actions/guard/plan';
import type { CommandButton } from '../../src/report/report';
import { renderTerminal } from '../../src/report/terminal';
import { auditLog } from '../../src/store/audit';
import { outbox } from '../../src/store/outbox';
import type { Store } from '../../src/store/store';
import type { Answered } from '../support/context';
import { waitFor } from '../support/wait';

export function planIdOf({ report, text }: Answered): string {
  const approve = report.buttons?.find(({ label }) => label.startsWith('Approve'));
  if (!approve) throw new Error(`No plan was made: ${text}`);
  return (approve as CommandButton).args;
}

export function planWhen(store: Store, id: string, isSo: (plan: Plan) => unknown): Promise<Plan> {
  const read = async (): Promise<Plan | undefined> => {
    const plan = (await readPlan(store, id))?.value;
    return plan && isSo(plan) ? plan : undefined;
  };
  return waitFor(read, { what: `plan ${id}: ${isSo}`, everyMs: 50 });
}

/** Each record of the plan as `event user`. */
export async function auditTrail(store: Store, id?: string): Promise<string[]> {
  const entries = (await store.list(auditLog)).map(({ value }) => value);
  return entries.filter(({ planId }) => planId === id).map(({ event, userId }) => `${event} ${userId ?? 'bot'}`);
}

/** The text of each post and edit that waits in the outbox under this key. */
export async function said(store: Store, key: string): Promise<string[]> {
  const messages = (await store.list(outbox)).map(({ value }) => value).filter((message) => message.key === key);
  return messages.map(({ report }) => renderTerminal(report, '/rmq'));
}
