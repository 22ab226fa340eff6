import { z } from 'zod';
import { channelSchema, oneOrMany, personSchema } from './fields';

export const actionsSchema = z.strictObject({
  requesters: oneOrMany(personSchema).describe('Users and user groups that may ask for an action.'),
  approvers: oneOrMany(personSchema).describe('Users and user groups that may approve one.'),
  channel: channelSchema.optional().describe('Where plans are posted. Default: where they were asked for.'),
});
