import { z } from 'zod';

export const filterSchema = z.object({
  origin: z.string().optional(),
  reason: z.string().optional(),
  exception: z.string().optional(),
  match: z.string().optional(),
  sinceAt: z.number().optional(),
});

export type Filter = z.output<typeof filterSchema>;

/** What approval fixes. */
export const detailsSchema = z.object({
  vhost: z.string(),
  queue: z.string(),
  via: z.enum(['amqp', 'shovel']),
  most: z.number(),
  /** How many were ready when the plan was made. Later arrivals are not part of it. */
  toLook: z.number(),
  plannedAt: z.number(),
  /** The only queues that may get a message, with how many each is expected to. */
  destinations: z.array(z.object({ queue: z.string(), atMost: z.number() })),
  to: z.string().optional(),
  filter: filterSchema,
  rate: z.number().optional(),
  maxReplays: z.number(),
  /** Of one message, in bytes, for limits that count bytes. */
  size: z.number().nullable(),
});

export type Details = z.output<typeof detailsSchema>;

export interface ReplayArgs {
  queue: string;
  count?: number;
  rate?: number;
  origin?: string;
  reason?: string;
  exception?: string;
  match?: string;
  since?: number;
  to?: string;
  via: Details['via'];
}

export function isFiltered(filter: Filter): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}

/** Such as `, only those with origin=orders`, for a plan's summary. */
export function describeFilter({ origin, reason, exception, match, sinceAt }: Filter): string {
  const since =
    sinceAt === undefined ? undefined : `${new Date(sinceAt).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
  const parts = Object.entries({ origin, reason, exception, match, since }).filter(([, value]) => value !== undefined);
  return parts.length > 0 ? `, only those with ${parts.map(([key, value]) => `${key}=${value}`).join(' ')}` : '';
}

/** For a destination with no consumers, whose spare capacity cannot be seen. */
export const DEFAULT_RATE = 200;
