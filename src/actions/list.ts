import type { Bot, Service } from '../runtime/bot';
import type { Action } from './guard/action';
import { startUpkeep } from './guard/upkeep';

export const actions: readonly Action[] = [];

/** Stop it before the outbox, so that the results of the runs that it stops are still posted. */
export function startActions(bot: Bot): Service {
  return startUpkeep(bot, actions);
}
