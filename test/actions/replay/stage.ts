import type { BrokerAccess, NewUser } from '../../support/broker-access';
import { sharedBroker } from '../../support/shared';
import { Desk, type DeskSettings } from './desk';
import { Shop } from './shop';

export interface Staging extends DeskSettings {
  dlq?: object;
  orders?: object;
  user?: Omit<NewUser, 'vhosts'>;
  broker?: BrokerAccess;
}

/** Runs the scenario with a shop and a bot of its own. The bot's user can read and write, and never configure. */
export function staged(staging: Staging, scenario: (shop: Shop, desk: Desk) => Promise<void>): () => Promise<void> {
  return async () => {
    const broker = staging.broker ?? sharedBroker();
    const shop = await Shop.open(broker, staging);
    const desk = await Desk.open(
      await broker.createUser({ ...staging.user, vhosts: [shop.vhost] }),
      shop.vhost,
      staging,
    );
    try {
      await scenario(shop, desk);
    } finally {
      await Promise.all([shop.close(), desk.close()]);
    }
  };
}
