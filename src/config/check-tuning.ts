import { z } from 'zod';

export const checkTuningSchema = z.strictObject({});

export type CheckTuning = z.output<typeof checkTuningSchema>;
