import { writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import { digestOf, type JsonObject } from '../../lib/json.js';
import { chartFile, chartInputDigest, type ChartFile, type ChartRequest } from '../../manifests/job.js';
import { FairSlots, RUN_RULES, type Requester } from '../../runtime/fair-slots.js';
import { asProgramError, ProgramReport, type Programs } from '../../runtime/program.js';
import { pack, type Chart } from '../fetch/archive.js';
import { shareDocuments } from './documents.js';
import { questionIn, rewriteTemplate, tableTemplates, type ChartAnswer } from './rewrite.js';
import { groupWords, type TextTraits } from './traits.js';

/** The cluster that a chart is rendered for, and the release's place in its history. */
export interface HelmTarget extends Requester {
  /** Identifies the cluster. */
  cluster: string;
  version: string;
  /** Each `group/version` and `group/version/Kind`. With none, Helm assumes its built-in list. */
  apis: readonly string[];
  /** An install has revision 1. */
  revision: number;
  /** Answers the chart's lookups. Without it, no lookup finds anything. */
  lookup?: (args: string[]) => Promise<{ found: JsonObject } | Problem>;
  /** `plain`: the chart is not rewritten, as before renders were stored. `crds`: only the `crds` folders are printed. */
  mode?: 'plain' | 'crds';
}

/** With `fromHelm`, the message is what Helm printed, and may repeat any of the values. */
export type Failure = Problem & { fromHelm?: boolean };

export interface HelmOutput {
  files: ChartFile[];
  /** The output of a second run, if that differs. */
  again?: ChartFile[];
  /** The output may have a generated value, so no other cluster takes it. */
  isOwn?: boolean;
  size: number;
}

export type Run = HelmOutput | Failure;

/** All that one run depends on. */
export interface Invocation {
  chart: Chart;
  request: ChartRequest;
  target: HelmTarget;
  traits: TextTraits;
  answers: readonly ChartAnswer[];
  /** See `RewriteOptions`. */
  steadyOnly?: boolean;
}

export const RUN_BYTES = 2048;
const MAX_UNSTEADY = 10_000;
const UNSTEADY_MS = 5 * 60_000;
const MAX_CORES = 4;
const END_OF_ARCHIVE = gzipSync(Buffer.alloc(1024));

/** Discovery lists the kinds of these subresources. A `plain` run was never told of them. */
const SUBRESOURCE_KINDS = /\/(Eviction|Scale|TokenRequest|(Pod|Node|Service)\w+Options)$/;

/** Runs `helm template` once for each call, on an archive that contains the answers so far. */
export class HelmRunner {
  private readonly slots = new FairSlots(2 * Math.max(Math.min(availableParallelism(), MAX_CORES), 2), RUN_RULES);
  private readonly templates = new LoadingCache<Buffer>(IN_MEMORY_BOUND, ({ length }) => ({ size: length }));
  /** The releases whose last run with `steadyOnly` has failed. That only spares the next one, and decides nothing. */
  private readonly unsteady = new LoadingCache<true>(MAX_UNSTEADY);

  constructor(private readonly programs: Programs) {}

  template(invocation: Invocation): Promise<Run> {
    return this.slots.run(invocation.target, () => this.run(invocation));
  }

  /** A run that has generated nothing, or its question. Undefined if the chart may generate a value, or fails by itself. */
  async templateIfSteady(invocation: Invocation): Promise<Run | undefined> {
    if (!isRewritten(invocation.target)) return undefined;
    const release = releaseDigest(invocation);
    return this.slots.run(invocation.target, async () => {
      if (this.unsteady.get(release)) return undefined;
      const run = await this.run({ ...invocation, steadyOnly: true });
      if (!isProblem(run) || !run.fromHelm || questionIn(run.message)) return run;
      this.unsteady.set(release, true, { ttl: UNSTEADY_MS });
      return undefined;
    });
  }

  private async run(invocation: Invocation): Promise<Run> {
    try {
      const printed = await this.programs.inScratch((folder) => this.runIn(folder, invocation));
      const { files, size } = shareDocuments(splitDocuments(String(printed), invocation.request.place));
      return { files, size: RUN_BYTES + size };
    } catch (error) {
      return describeFailure(error);
    }
  }

  private async runIn(folder: string, invocation: Invocation): Promise<Buffer> {
    const { release, values } = invocation.request;
    await writeFile(join(folder, 'chart.tgz'), await this.buildArchive(invocation));
    return this.programs.run({
      program: 'helm',
      args: [
        'template',
        release,
        'chart.tgz',
        ...helmFlags(invocation),
        '--include-crds',
        '--skip-tests',
        '--values=-',
      ],
      folder,
      env: { KUBECONFIG: '/dev/null' },
      input: values,
      time: 'maxRenderMs',
      output: 'maxRenderBytes',
    });
  }

  /** The chart as Helm gets it: its other files, its templates, and the table that the rewritten templates read. */
  private async buildArchive(invocation: Invocation): Promise<Buffer> {
    const { chart, target, traits, answers, steadyOnly } = invocation;
    if (target.mode === 'crds') return Buffer.concat([chart.base, END_OF_ARCHIVE]);
    const isPlain = !isRewritten(target);
    const options = { inTpl: traits.callsInText, steadyOnly };
    const variant = isPlain ? 'plain' : JSON.stringify(options);
    const rewrite = (text: string): string => (isPlain ? text : rewriteTemplate(text, options));
    const templates = await this.templates.fetch(`${chart.digest} ${variant}`, () =>
      pack([...chart.templates].map(([path, text]) => [path, Buffer.from(rewrite(text), 'latin1')])),
    );
    const table = isPlain ? [] : tableTemplates(target.revision, apisToTell(invocation).length, answers, options);
    const packedTable = await pack(table.map(([path, text]) => [path, Buffer.from(text)]));
    return Buffer.concat([chart.base, templates, packedTable, END_OF_ARCHIVE]);
  }
}

function isRewritten({ mode, apis }: HelmTarget): boolean {
  return mode === undefined && apis.length > 0;
}

/** The same for all clusters that get one chart as one release. */
export function releaseDigest({ chart, request }: Invocation): string {
  return digestOf([chart.digest, request.release, request.namespace, request.place]);
}

function describeFailure(error: unknown): Failure {
  if (error instanceof ProgramReport) return { ...newProblem('RenderFailed', error.secretOutput()), fromHelm: true };
  const { message, retry } = asProgramError(error);
  return { ...newProblem('RenderFailed', message), retry };
}

/** Runs with the same digest give Helm the same input. */
export function inputDigest(invocation: Invocation): string {
  const { chart, request, target, answers } = invocation;
  const table = answers.map(({ question, encoded }) => [question.id, encoded]);
  const release = [chartInputDigest(chart.digest, request), request.place, target.revision];
  return digestOf([release, target.mode, helmFlags(invocation), table]);
}

function helmFlags(invocation: Invocation): string[] {
  const { request, target } = invocation;
  const flags = [`--namespace=${request.namespace}`, `--kube-version=${target.version}`];
  if (target.revision > 1) flags.push('--is-upgrade');
  return [...flags, ...apisToTell(invocation).map((api) => `--api-versions=${api}`)];
}

/** Helm is told only of the APIs that can change the result, so that clusters which differ in others share a run. */
function apisToTell({ chart, request, target: { apis, mode }, traits }: Invocation): readonly string[] {
  if (mode === 'crds') return [];
  if (!mode) return traits.readsAnyApi ? apis : apis.filter((api) => api === 'v1' || traits.askedApis.includes(api));
  // A `plain` run is told of the core APIs, and of each group that the chart or its values name.
  const named = new Set(groupWords(request.values));
  const isNamed = (api: string): boolean =>
    [chart.traits.words, named].some((words) => words.has(api.split('/')[0] ?? ''));
  return apis.filter((api) => (api.startsWith('v1') || isNamed(api)) && !SUBRESOURCE_KINDS.test(api));
}

/** Helm opens each document with a comment that names its template. */
function splitDocuments(printed: string, owner: string): ChartFile[] {
  // Each piece is copied, since a slice of a string prevents the whole string from being freed.
  return printed.split(/^(?=---\n# Source: )/m).map((piece) => chartFile(owner, Buffer.from(piece).toString()));
}
