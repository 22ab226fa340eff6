import { attempt } from '../../common/errors';
import type { Gauge, Level } from '../../rabbitmq/amqp/gauge';

interface Watched {
  atStart: number;
  arrived: number;
  /** Its latest count could not be used. */
  isUnknown: boolean;
}

/** Counts what arrives in the queues where failures end up, by how much they grow. */
export class Arrivals {
  private readonly watched = new Map<string, Watched>();
  private isDrained = false;

  private constructor(
    private readonly gauge: Pick<Gauge, 'read'>,
    private readonly source: string,
    private readonly isFull: (queue: string, ready: number) => boolean,
  ) {}

  static async from(
    gauge: Pick<Gauge, 'read'>,
    source: string,
    others: string[],
    isFull: (queue: string, ready: number) => boolean,
  ): Promise<Arrivals> {
    const arrivals = new Arrivals(gauge, source, isFull);
    for (const queue of new Set([source, ...others])) {
      const level = await arrivals.levelOf(queue);
      if (level) arrivals.watched.set(queue, { atStart: level.ready, arrived: 0, isUnknown: false });
      arrivals.isDrained ||= !level || level.consumers > 0;
    }
    return arrivals;
  }

  get queues(): string[] {
    return [...this.watched.keys()];
  }

  get sourceAtStart(): number {
    return this.watched.get(this.source)?.atStart ?? 0;
  }

  /** Something else takes from one of them, or it cannot be counted, so more may have arrived than was seen. */
  get mayBeMore(): boolean {
    return this.isDrained || [...this.watched.values()].some(({ isUnknown }) => isUnknown);
  }

  /** `removed` is how many the replay itself has taken from the source. */
  async count(removed: number): Promise<number> {
    let total = 0;
    for (const [queue, watched] of this.watched) {
      const level = await this.levelOf(queue);
      const growth = (level?.ready ?? 0) - watched.atStart + (queue === this.source ? removed : 0);
      // A quorum queue whose leader is slow or gone says that it is empty.
      watched.isUnknown = !level || (level.ready === 0 && growth < watched.arrived);
      if (level && !watched.isUnknown) {
        const isConsumed = queue !== this.source && level.consumers > 0;
        this.isDrained ||= growth < 0 || isConsumed || this.isFull(queue, level.ready);
        watched.arrived = growth;
      }
      total += watched.arrived;
    }
    return total;
  }

  private async levelOf(queue: string): Promise<Level | undefined> {
    const level = await attempt(this.gauge.read(queue));
    return level.ok ? level.value : undefined;
  }
}
