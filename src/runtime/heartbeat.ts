import axios from 'axios';
import type { Logger } from 'pino';
import { MINUTE_MS } from '../common/duration';
import type { Service } from './bot';
import { repeat } from './repeat';

const TIMEOUT_MS = 3000;

/** A dead bot cannot say so. Whoever is behind this URL raises the alarm when the calls stop. */
export function startHeartbeat(url: string, isWorking: () => Promise<boolean>, log: Logger): Service {
  return repeat('The heartbeat', MINUTE_MS, log, async () => {
    if (await isWorking()) await axios.get(url, { timeout: TIMEOUT_MS });
  });
}
