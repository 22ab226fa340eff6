import type { Bot, Service } from '../runtime/bot';
import { closeAction } from './close/close';
import type { Action } from './guard/action';
import { startUpkeep } from './guard/upkeep';
import { parkAction } from './park/action';
import { probeAction } from './probe/probe';
import { purgeAction } from './purge/purge';
import { rebalanceAction } from './rebalance/rebalance';
import { replayAction } from './replay/action';
import { tapAction } from './tap/tap';

export const actions: readonly Action[] = [
  replayAction,
  parkAction,
  purgeAction,
  probeAction,
  tapAction,
  closeAction,
  rebalanceAction,
];

/** Stop it before the outbox, so that the results of the runs that it stops are still posted. */
export function startActions(bot: Bot): Service {
  return startUpkeep(bot, actions);
}
