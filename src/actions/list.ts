import type { Bot, Service } from '../runtime/bot';
import type { Action } from './guard/action';
import { startUpkeep } from './guard/upkeep';
import { parkAction } from './park/action';
import { replayAction } from './replay/action';

export const actions: readonly Action[] = [replayAction, parkAction];

/** Stop it before the outbox, so that the results of the runs that it stops are still posted. */
export function startActions(bot: Bot): Service {
  return startUpkeep(bot, actions);
}
