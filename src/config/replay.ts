import { z } from 'zod';
import { durationSchema } from '../common/duration';
import { globSchema, oneOrMany, textSchema } from './fields';

/** The keys under `actions` for the commands that read and move messages. */
export const replaySettings = {
  payloads: z
    .strictObject({
      show: oneOrMany(globSchema).default([]).describe('The queues whose payloads a requester may see. Default: none.'),
      redact: oneOrMany(textSchema).default([]).describe('Field names to hide, beside the usual secrets.'),
      length: z.int().min(20).max(2000).default(300).describe('How many characters of a payload to show.'),
    })
    .prefault({})
    .describe('Payloads of dead letters. They are redacted, cut short, and shown only to the asker.'),
  replay: z
    .strictObject({
      maxReplays: z.int().min(1).default(3).describe('A message that has been replayed this often stays.'),
      watchFor: durationSchema
        .refine((seconds) => seconds >= 1 && seconds <= 600, 'needs to be between 1s and 10m')
        .prefault('1m')
        .describe('The longest that a replay watches for bounces, after its first few messages and after its last.'),
      bounceThreshold: z.number().gt(0).max(1).default(0.2).describe('The share of bounces that stops a replay.'),
    })
    .prefault({})
    .describe('Limits for replays.'),
};
