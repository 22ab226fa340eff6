import { z } from 'zod';

/** The keys under `actions` for the commands that read and move messages. */
export const replaySettings = {
  showPayloads: z.boolean().default(false).describe('Show the asker redacted, shortened payloads of dead letters.'),
};
