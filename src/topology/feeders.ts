import { bindingsTo, exchangesFallingBackTo, type Topology } from './topology';

/** The exchanges from which a message can reach a queue, nearest first, through other exchanges and alternates too. */
export function feedingExchanges(topology: Topology, queue: string): string[] {
  const found = new Set(bindingsTo(topology, 'queue', queue).map(({ source }) => source));
  for (const exchange of found) {
    for (const { source } of bindingsTo(topology, 'exchange', exchange)) found.add(source);
    for (const { name } of exchangesFallingBackTo(topology, exchange)) found.add(name);
  }
  return [...found];
}
