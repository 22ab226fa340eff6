import { openStore } from '../../src/store/open';
import type { Store } from '../../src/store/store';
import { temporaryFolder } from './servers/process';

/** An empty embedded store. Closing it removes its folder. */
export async function temporaryStore(): Promise<Store> {
  const folder = temporaryFolder('store');
  const store = await openStore({ dataDir: folder.path });
  return {
    ...store,
    close: async () => {
      await store.close();
      await folder.remove();
    },
  };
}
