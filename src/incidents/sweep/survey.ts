import { attempt } from '../../common/errors';
import type { SloRule } from '../../config/slos';
import type { History } from '../../history/history';
import type { Queue } from '../../model/queue';
import { type Cluster, withDeadline } from '../../rabbitmq/cluster';
import { inTurns } from '../../runtime/turns';
import { type Judgement, setsALimit } from '../../slo/judge';
import { appliesAt } from '../../slo/rules';
import { judgeFromHistory, needsHistory, type QueueStatus, type Roles } from '../../status/assess';
import { subjectKey } from '../life-cycle/incident';
import { RoleBook } from './role-book';
import type { RuleBook } from './rule-book';

/** A queue under a limit. Its samples stay in the history, since 10,000 of these are kept until the next sweep. */
export interface Watched extends Pick<QueueStatus, 'queue' | 'age'> {
  rule: SloRule;
  judgement: Judgement;
}

/** All by subject key. */
export interface Survey {
  listed: Set<string>;
  watched: Map<string, Watched>;
  /** Under a limit at other hours, but not now. */
  exempt: Map<string, Queue>;
}

/** The broker's history improves an age, but is not worth a late alert. */
const BACKFILL_PATIENCE_MS = 3000;

/** Judges every listed queue of one cluster against its rule. */
export class Surveyor {
  private readonly roles: RoleBook;

  constructor(
    private readonly cluster: Cluster,
    private readonly history: History,
    private readonly book: RuleBook,
  ) {
    this.roles = new RoleBook(cluster);
  }

  async survey(queues: Queue[], now: number): Promise<Survey> {
    const { cluster, history, book, roles } = this;
    const survey: Survey = { listed: new Set(), watched: new Map(), exempt: new Map() };
    const assess = (key: string, queue: Queue, rule: SloRule): void => {
      const watched = this.assess(queue, rule, roles.of(key, queue));
      if (watched) survey.watched.set(key, watched);
      else survey.watched.delete(key);
    };
    history.record(cluster.name, queues);
    await inTurns(queues, (queue) => {
      const key = subjectKey({ kind: 'queue', vhost: queue.vhost, name: queue.name });
      const covering = book.covering(key, queue);
      const rule = covering.find((one) => appliesAt(one, now));
      survey.listed.add(key);
      if (rule) assess(key, queue, rule);
      if (!survey.watched.has(key) && covering.some((one) => one.during && setsALimit(one)))
        survey.exempt.set(key, queue);
    });
    book.trimTo(queues.length);

    const again = (improved: Queue[]): Promise<void> =>
      inTurns(improved, (queue) => {
        const key = subjectKey({ kind: 'queue', vhost: queue.vhost, name: queue.name });
        const rule = survey.watched.get(key)?.rule;
        if (rule) assess(key, queue, rule);
      });
    await again(await this.backfill(survey));
    await again(await roles.learn(survey.watched, now));
    return survey;
  }

  private assess(queue: Queue, rule: SloRule, roles: Roles | undefined): Watched | undefined {
    if (!setsALimit(rule)) return undefined;
    const { age, judgement } = judgeFromHistory(this.history, queue, rule, roles);
    return judgement && judgement.basis !== 'nothing' ? { queue, rule, age, judgement } : undefined;
  }

  /** Rules that can open an incident go first, then the deepest queues. */
  private async backfill({ watched }: Survey): Promise<Queue[]> {
    const lacking = [...watched.values()]
      .filter((one) => (one.judgement.basis === 'dead-letters' ? one.queue.depth : needsHistory(one)))
      .sort((a, b) => Number(a.rule.shadow) - Number(b.rule.shadow) || (b.queue.depth ?? 0) - (a.queue.depth ?? 0))
      .map(({ queue }) => queue);
    const hurried = withDeadline(this.cluster, BACKFILL_PATIENCE_MS);
    const filled = await attempt(this.history.backfill(hurried, lacking));
    return filled.ok ? filled.value : [];
  }
}
