import { formatList } from '../common/format';
import { globMatcher } from '../common/names';
import { type Check, type Finding, STEPS, type StepName } from './check';
import { checks as everyCheck } from './checks/list';
import { describeWellStep, doubtAbout, headlineWithoutCause } from './describe';
import type { Observation } from './observation';

export interface Step {
  name: StepName;
  /** Risks alone leave a step `ok`. */
  state: 'ok' | 'problem' | 'unknown';
  /** What was seen; or, if a part could not be seen, why not and where to look instead. */
  note: string;
  findings: Finding[];
}

export interface Judged {
  /** The earliest cause that no other cause outranks. */
  verdict: Finding | null;
  headline: string;
  /** There is no verdict, and yet the queue cannot be called well. */
  isInconclusive: boolean;
  steps: Step[];
}

const LOOK_INSTEAD: Record<StepName, string> = {
  alarms: 'rabbitmq-diagnostics alarms',
  queue: 'rabbitmqctl list_queues name state messages consumers',
  consumers: "rabbitmqctl list_consumers and the workers' logs",
  prefetch: 'rabbitmqctl list_channels name messages_unacknowledged',
  publishers: "rabbitmqctl list_connections name state and the publishers' logs",
  node: 'rabbitmq-diagnostics status',
  size: 'rabbitmqctl list_queues name messages message_bytes',
  topology: 'rabbitmqctl list_bindings and list_policies',
};

export function diagnose(observation: Observation, checks: readonly Check[] = everyCheck): Judged {
  const switchedOff = observation.tuning.off.map(globMatcher);
  const wanted = checks.filter(({ id }) => !switchedOff.some((matches) => matches(id)));
  const found = wanted.flatMap((check): Finding[] => {
    const outcome = whyNotRun(check, observation) ? undefined : check.run(observation);
    return outcome
      ? [{ id: check.id, ...outcome, outranks: [...(check.outranks ?? []), ...(outcome.outranks ?? [])] }]
      : [];
  });
  const findings = markSymptoms(withLossAsCause(found));
  const causes = findings.filter(({ kind }) => kind === 'cause');
  const first = causes.find(({ symptomOf }) => !symptomOf) ?? causes[0];
  const verdict = first ? withLosses(first, findings) : null;
  const steps = STEPS.map((name): Step => {
    const inStep = ({ id }: { id: string }): boolean => id.startsWith(`${name}/`);
    const own = findings.filter(inStep).map((finding) => (verdict && finding === first ? verdict : finding));
    const ran = wanted.filter(inStep);
    const gap = ran.length === 0 ? notChecked(checks.some(inStep)) : gapIn(name, ran, observation);
    const state = own.some(({ kind }) => kind === 'cause') ? 'problem' : gap ? 'unknown' : 'ok';
    return {
      name,
      state,
      note: gap ?? describeWellStep(name, observation) + leftAside(ran, observation),
      findings: own,
    };
  });
  const headline = verdict
    ? [verdict.summary, verdict.wontHelp].filter(Boolean).join(' ')
    : headlineWithoutCause(observation, steps);
  const isInconclusive = !verdict && Boolean(observation.unseen.counters ?? doubtAbout(observation));
  return { verdict, headline, isInconclusive, steps };
}

function whyNotRun({ needs }: Check, { unseen }: Observation): string | undefined {
  return needs.map((source) => unseen[source]).find(Boolean);
}

function notChecked(hasChecks: boolean): string {
  return hasChecks
    ? "Not checked: the queue's rule switches this step off."
    : 'Not checked: this step has no checks yet.';
}

function gapIn(step: StepName, checks: Check[], observation: Observation): string | undefined {
  const reasons = checks.flatMap((check) => whyNotRun(check, observation) ?? []);
  if (checks.every((check) => check.isAside || !whyNotRun(check, observation)) && reasons.length < checks.length)
    return undefined;
  const extent = reasons.length === checks.length ? 'Not checked' : 'Checked in part';
  return `${extent}. ${reasons[0]} Look instead with ${LOOK_INSTEAD[step]}.`;
}

function leftAside(checks: Check[], observation: Observation): string {
  const skipped = checks.filter((check) => whyNotRun(check, observation)).map(({ id }) => id);
  return skipped.length > 0 ? ` Could not check ${formatList(skipped)}.` : '';
}

/** A small loss should not hide a larger cause, but a queue that is losing messages is never well. */
function withLossAsCause(findings: Finding[]): Finding[] {
  if (findings.some(({ kind }) => kind === 'cause')) return findings;
  return findings.map((finding) => (finding.loss ? { ...finding, kind: 'cause' } : finding));
}

function markSymptoms(findings: Finding[]): Finding[] {
  const causes = findings.filter(({ kind }) => kind === 'cause');
  return findings.map((finding) => {
    const above = causes.find(
      (cause) => cause !== finding && cause.outranks?.some((glob) => globMatcher(glob)(finding.id)),
    );
    return above && finding.kind === 'cause' ? { ...finding, symptomOf: above.id } : finding;
  });
}

/** Whatever the cause, whoever reads only the first line must learn that messages are being lost. */
function withLosses(verdict: Finding, findings: Finding[]): Finding {
  const losses = findings.flatMap((finding) => (finding !== verdict && finding.loss ? [finding.loss] : []));
  const [loss] = verdict.loss ? [] : losses;
  return loss ? { ...verdict, summary: `${verdict.summary} ${loss}` } : verdict;
}
