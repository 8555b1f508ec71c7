import { setTimeout as sleep } from 'node:timers/promises';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { LoadingCache, type Retention } from '../../lib/cache.js';
import { digestOf, keysOf, parseExactJson } from '../../lib/json.js';
import { shorten } from '../../lib/text.js';
import { inputOf, type ChartFile, type ChartOutput, type ChartRequest } from '../../manifests/job.js';
import { HIDDEN, SHOW_SECRETS } from '../../manifests/redact.js';
import { RetryGate } from '../../runtime/backoff.js';
import type { Programs } from '../../runtime/program.js';
import { filesOfChart, type Chart } from '../fetch/archive.js';
import { chartTextOf, safeHelmError, type ChartText } from './errors.js';
import { markLookedUp } from './looked-up.js';
import { foundSomething, lookupAnswer, lookupArguments, questionIn, tplAnswer, type ChartAnswer } from './rewrite.js';
import {
  CACHE_BYTES,
  HelmRunner,
  inputDigest,
  RUN_BYTES,
  type Failure,
  type HelmTarget,
  type Invocation,
  type Run,
} from './runner.js';
import { apisAskedAbout, traitsWith } from './traits.js';

const FAILURE_MS = 60_000;
const MAX_CAUSE = 1000;
const MAX_QUESTIONS = 200;

/** The last run of a render, and the answers that it had. */
interface Answered {
  run: Run;
  answers: readonly ChartAnswer[];
}

/** Renders charts with `helm template`. A value that a chart generates belongs to one cluster, and no other sees it. */
export class Helm {
  private readonly runner: HelmRunner;
  private readonly retries = new RetryGate();
  /** By cluster and input, so that a cluster gets the same generated values until they are stored there. */
  private readonly ownRenders = new LoadingCache<Run>(CACHE_BYTES / 2, retention);
  /** By input: the render of the first cluster that asked. */
  private readonly firstRenders = new LoadingCache<Run>(CACHE_BYTES / 2, retention);
  /** By input: runs in which no lookup finds anything. They are only compared with, and never applied or stored. */
  private readonly blindRuns = new LoadingCache<Run>(CACHE_BYTES / 4, retention);
  private readonly texts = new LoadingCache<ChartText>(8, () => ({ ttl: FAILURE_MS }));

  /** `showSecrets`: errors are neither hidden nor cut. */
  constructor(
    programs: Programs,
    private readonly showSecrets = false,
  ) {
    this.runner = new HelmRunner(programs);
  }

  async render(chart: Chart, request: ChartRequest, target: HelmTarget): Promise<ChartOutput | Problem> {
    const start: Invocation = {
      chart,
      request,
      target: { ...target, begunAt: performance.now() },
      traits: traitsWith(chart.traits, request.values),
      answers: [],
    };
    const { run, answers } = await runUntilAnswered(start, (next) => this.renderForCluster(next));
    const invocation = { ...start, answers };
    if (isProblem(run)) return this.explain(run, invocation);
    const files = foundSomething(answers)
      ? markLookedUp(run.files, await this.filesWithoutLookups(invocation), request)
      : run.files;
    const stableNames = target.mode === 'plain' || undefined;
    return { input: inputOf(chart.digest, request), files, again: run.again, stableNames };
  }

  /** A cluster takes another's render only if it has the same input, no lookup finds anything and nothing is generated. */
  private async renderForCluster(invocation: Invocation): Promise<Run> {
    const input = inputDigest(invocation);
    const ownRender = (): Promise<Run> =>
      this.ownRenders.fetch(`${invocation.target.cluster} ${input}`, () =>
        this.withBackOff(invocation, () => this.renderTwice(invocation)),
      );
    if (foundSomething(invocation.answers)) return ownRender();
    const first = await this.firstRenders.fetch(input, ownRender);
    const generatesValues = !isProblem(first) && first.again !== undefined;
    return generatesValues ? ownRender() : first;
  }

  /** Render twice: a field that differs is generated. */
  private async renderTwice(invocation: Invocation): Promise<Run> {
    const first = await this.runner.template(invocation);
    if (isProblem(first) || invocation.target.mode === 'crds') return first;
    // A timestamp differs only in the next second.
    if (invocation.traits.clock) await sleep(1000);
    const second = await this.runner.template(invocation);
    if (isProblem(second)) return second;
    if (haveSameText(first.files, second.files)) return first;
    return { files: first.files, again: second.files, size: first.size + second.size };
  }

  /** What the chart prints if its lookups find nothing. Empty if it fails then. */
  private async filesWithoutLookups(invocation: Invocation): Promise<ChartFile[]> {
    const answers = invocation.answers.map((answer) =>
      answer.question.kind === 'lookup' ? lookupAnswer(answer.question, {}) : answer,
    );
    const runOnce = (next: Invocation): Promise<Run> =>
      this.blindRuns.fetch(inputDigest(next), () => this.withBackOff(next, () => this.runner.template(next)));
    // Some charts refuse an upgrade that finds no password, so an install is tried too.
    for (const revision of new Set([invocation.target.revision, 1])) {
      const target = { ...invocation.target, revision, lookup: undefined };
      const { run } = await runUntilAnswered({ ...invocation, target, answers }, runOnce);
      if (!isProblem(run)) return run.files;
    }
    return [];
  }

  /** A chart that ran past a limit is retried for one cluster at a time. */
  private withBackOff(invocation: Invocation, work: () => Promise<Run>): Promise<Run> {
    const { chart, request } = invocation;
    const group = digestOf([chart.digest, request.release, request.namespace, request.place]);
    return this.retries.run({ key: inputDigest(invocation), group }, work);
  }

  /** Sets share runs, and the same values may be secret in only one of them. So this is decided for each request. */
  private async explain({ fromHelm, ...problem }: Failure, invocation: Invocation): Promise<Problem> {
    const { chart, request, traits, target, answers } = invocation;
    const { place, values } = request;
    // What the chart needs of the cluster may yet come, and no watch would tell.
    const lacksApi = apisAskedAbout(traits).some((api) => !target.apis.includes(api));
    const mayPass = fromHelm && (answers.length > 0 || lacksApi);
    const failure = { ...problem, ...(mayPass && { retry: 'backoff' as const }) };
    if (this.showSecrets) return { ...failure, message: `${place}: ${problem.message}` };
    const names = request.tainted?.names ?? (foundSomething(answers) ? keysOf(parseExactJson(values)) : undefined);
    const chartText = (): Promise<ChartText> =>
      this.texts.fetch(chart.digest, () => filesOfChart(chart).then(chartTextOf));
    const cause = fromHelm && names ? safeHelmError(problem.message, await chartText(), names) : problem.message;
    const advice = names && cause.includes(HIDDEN) ? SHOW_SECRETS : '';
    return { ...failure, message: `${place}: ${shorten(cause, MAX_CAUSE)}${advice}` };
  }
}

/** Repeats a run with the answer to each question that fails it. So a cluster is asked only what its own render asks. */
async function runUntilAnswered(start: Invocation, runWith: (next: Invocation) => Promise<Run>): Promise<Answered> {
  let { answers } = start;
  while (answers.length <= MAX_QUESTIONS) {
    const run = await runWith({ ...start, answers });
    const question = isProblem(run) && run.fromHelm ? questionIn(run.message) : undefined;
    if (!question || answers.some((answer) => answer.question.id === question.id)) return { run, answers };
    if (question.kind === 'tpl') {
      answers = [...answers, tplAnswer(question)];
      continue;
    }
    const reply = (await start.target.lookup?.(lookupArguments(question))) ?? { found: {} };
    if (isProblem(reply)) return { run: reply, answers };
    answers = [...answers, lookupAnswer(question, reply.found)];
  }
  const message = `the chart looks up more than ${MAX_QUESTIONS} different things`;
  return { run: newProblem('RenderFailed', message), answers };
}

/** A failure that may pass is left to the back-off. */
function retention(run: Run): Retention | false {
  if (!isProblem(run)) return { size: run.size };
  return run.retry ? false : { size: RUN_BYTES + run.message.length, ttl: FAILURE_MS };
}

function haveSameText(first: ChartFile[], second: ChartFile[]): boolean {
  return first.length === second.length && first.every(({ digest }, index) => digest === second[index]?.digest);
}
