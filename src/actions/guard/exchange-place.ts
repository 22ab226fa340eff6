import { chooseExchange, searchExchange } from '../../dispatch/find-exchange';
import type { Scope } from '../../dispatch/scope';
import type { Place } from './action';

export interface ExchangePlace extends Place {
  ref: { vhost: string };
  exchange: string;
}

export async function locateExchange(scope: Scope, typed: string, key?: string): Promise<ExchangePlace> {
  const search = await searchExchange(scope, typed);
  const { cluster, vhost } = await chooseExchange(scope, search, key);
  return { cluster, ref: { vhost }, exchange: search.name };
}
