// Renders a chart with `helm template`. One render takes these runs of Helm:
// - One for each question (a `lookup`, or a text for `tpl`), which fails the run until it is answered. See rewrite.ts.
// - One with every answer, which fails if the chart calls a function that may generate a value. It is then rendered twice,
//   since a field that differs is generated.
// - If a lookup found something, one in which none does, to see which output is secret. It may have questions of its own,
//   and is tried as an install if it fails as an upgrade.
// Runs are cached by their input, which includes the exact Kubernetes version and the release's revision. A further cluster
// with the same input repeats only the questions, and those only after a minute. If the chart generates values or a lookup
// finds something, each cluster has runs of its own.
import { setTimeout as sleep } from 'node:timers/promises';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { IN_MEMORY_BOUND, LoadingCache, type Retention } from '../../lib/cache.js';
import { collectKeys, parseExactJson } from '../../lib/json.js';
import { shorten } from '../../lib/text.js';
import {
  chartInputDigest,
  toLookupMark,
  type ChartFile,
  type ChartOutput,
  type ChartRequest,
} from '../../manifests/job.js';
import { HIDDEN, SHOW_SECRETS, splitIntoWords } from '../../manifests/redact.js';
import { RetryGate } from '../../runtime/backoff.js';
import type { Programs } from '../../runtime/program.js';
import { unpackChart, type Chart } from '../fetch/archive.js';
import { readChartText, safeHelmError, type ChartText } from './errors.js';
import { foundSomething, lookupAnswer, lookupArguments, questionIn, tplAnswer, type ChartAnswer } from './rewrite.js';
import {
  HelmRunner,
  inputDigest,
  releaseDigest,
  RUN_BYTES,
  type Failure,
  type HelmTarget,
  type Invocation,
  type Run,
} from './runner.js';
import { apisAskedAbout, traitsWith } from './traits.js';

const FAILURE_MS = 60_000;
/** A render is stored in its cluster soon after it is made, and is then read from there. */
const RENDER_MS = 2 * 60_000;
const MAX_CAUSE = 1000;
const MAX_QUESTIONS = 200;

/** The last run of a render, and the answers that it had. */
interface Answered {
  run: Run;
  answers: readonly ChartAnswer[];
}

/** A value that a chart generates belongs to one cluster, and no other cluster sees it. */
export class Helm {
  private readonly runner: HelmRunner;
  private readonly retries = new RetryGate();
  /** By cluster and input, so that a cluster gets the same generated values until they are stored there. */
  private readonly ownRenders = new LoadingCache<Run>(IN_MEMORY_BOUND, retention);
  /** By input: the render of the first cluster that asked. */
  private readonly firstRenders = new LoadingCache<Run>(IN_MEMORY_BOUND, retention);
  /** By input: runs in which no lookup finds anything. They are only compared with, and never applied or stored. */
  private readonly blindRuns = new LoadingCache<Run>(IN_MEMORY_BOUND, retention);
  private readonly texts = new LoadingCache<ChartText>(8, () => ({ ttl: FAILURE_MS }));

  /** With `showSecrets`, errors are neither hidden nor cut. */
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
    return { input: chartInputDigest(chart.digest, request), files, again: run.again, stableNames };
  }

  /** A cluster takes another's render only if it has the same input, no lookup finds anything and nothing is generated. */
  private async renderForCluster(invocation: Invocation): Promise<Run> {
    const input = inputDigest(invocation);
    const ownRender = (): Promise<Run> =>
      this.ownRenders.fetch(`${invocation.target.cluster} ${input}`, () =>
        this.withBackOff(invocation, () => this.renderAndCompare(invocation)),
      );
    if (foundSomething(invocation.answers)) return ownRender();
    const first = await this.firstRenders.fetch(input, ownRender);
    return !isProblem(first) && first.isOwn ? ownRender() : first;
  }

  /** Unless one run shows that nothing is generated, render twice: a field that differs is generated. */
  private async renderAndCompare(invocation: Invocation): Promise<Run> {
    const steady = await this.runner.templateIfSteady(invocation);
    if (steady) return steady;
    const first = await this.runner.template(invocation);
    if (isProblem(first) || invocation.target.mode === 'crds') return first;
    // A timestamp differs only in the next second.
    if (invocation.traits.clock) await sleep(1000);
    const second = await this.runner.template(invocation);
    if (isProblem(second)) return second;
    // A value with few possibilities may come twice.
    if (haveSameText(first.files, second.files)) return { ...first, isOwn: invocation.traits.chance };
    return { files: first.files, again: second.files, isOwn: true, size: first.size + second.size };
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
    return this.retries.run({ key: inputDigest(invocation), group: releaseDigest(invocation) }, work);
  }

  /** Makes the message for a failed run. Each request gets its own: sets share runs, and a value may be secret in only one. */
  private async explain({ fromHelm, ...problem }: Failure, invocation: Invocation): Promise<Problem> {
    const { chart, request, traits, target, answers } = invocation;
    const { place } = request;
    // What the chart needs of the cluster may yet come, and no watch would tell.
    const lacksApi = apisAskedAbout(traits).some((api) => !target.apis.includes(api));
    const mayPass = fromHelm && (answers.length > 0 || lacksApi);
    const failure: Problem = mayPass ? { ...problem, retry: 'backoff' } : problem;
    if (this.showSecrets) return { ...failure, message: `${place}: ${problem.message}` };
    const names = publicNamesIfSecret(request, answers);
    const cause =
      fromHelm && names ? safeHelmError(problem.message, await this.readText(chart), names) : problem.message;
    const advice = names && cause.includes(HIDDEN) ? SHOW_SECRETS : '';
    return { ...failure, message: `${place}: ${shorten(cause, MAX_CAUSE)}${advice}` };
  }

  private readText(chart: Chart): Promise<ChartText> {
    return this.texts.fetch(chart.digest, () => unpackChart(chart).then(readChartText));
  }
}

/** If a secret may have reached the run, the names that its error may still show. Undefined if nothing need be hidden. */
function publicNamesIfSecret(request: ChartRequest, answers: readonly ChartAnswer[]): readonly string[] | undefined {
  if (request.tainted) return request.tainted.names;
  return foundSomething(answers) ? collectKeys(parseExactJson(request.values)) : undefined;
}

/**
 * What a chart has looked up counts as secret, and a run in which no lookup finds anything shows where that may have
 * gone. This marks each file that `blindFiles` lacks, with those of its words that are neither there nor in the request.
 */
function markLookedUp(files: ChartFile[], blindFiles: ChartFile[], request: ChartRequest): ChartFile[] {
  const blindDigests = new Set(blindFiles.map(({ digest }) => digest));
  const dependsOnLookup = (file: ChartFile): boolean => !blindDigests.has(file.digest);
  const places = new Set(files.filter(dependsOnLookup).map(({ place }) => place));
  const blindTexts = blindFiles.filter(({ place }) => places.has(place)).map(({ text }) => text);
  const publicWords = new Set(
    [request.values, request.release, request.namespace, ...blindTexts].flatMap(splitIntoWords),
  );
  return files.map((file) => {
    if (!dependsOnLookup(file)) return file;
    const ownWords = [...new Set(splitIntoWords(file.text))].filter((word) => !publicWords.has(word));
    return { ...file, lookedUp: ownWords.map(toLookupMark) };
  });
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

/** How a run is cached. A failure that may pass is not, since the back-off decides when that is tried again. */
function retention(run: Run): Retention | false {
  if (!isProblem(run)) return { size: run.size, ttl: RENDER_MS };
  return run.retry ? false : { size: RUN_BYTES + run.message.length, ttl: FAILURE_MS };
}

function haveSameText(first: ChartFile[], second: ChartFile[]): boolean {
  return first.length === second.length && first.every(({ digest }, index) => digest === second[index]?.digest);
}
