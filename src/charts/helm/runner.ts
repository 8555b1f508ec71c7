import { writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { newProblem, type Problem } from '../../api/reasons.js';
import { LoadingCache } from '../../lib/cache.js';
import { digestOf, type JsonObject } from '../../lib/json.js';
import { chartFile, inputOf, type ChartFile, type ChartRequest } from '../../manifests/job.js';
import { FairSlots, RUN_RULES, type Requester } from '../../runtime/fair-slots.js';
import { asProgramError, ProgramReport, Programs } from '../../runtime/program.js';
import { pack, type Chart } from '../fetch/archive.js';
import { rewriteTemplate, tableTemplates, type ChartAnswer } from './rewrite.js';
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
  /** Absent: nothing is found. */
  lookup?: (args: string[]) => Promise<{ found: JsonObject } | Problem>;
  /** `plain`: the chart is not rewritten, as before renders were stored. `crds`: only the `crds` folders are printed. */
  mode?: 'plain' | 'crds';
}

/** `fromHelm`: the message is what Helm printed, and may repeat any of the values. */
export type Failure = Problem & { fromHelm?: boolean };

export interface HelmOutput {
  files: ChartFile[];
  /** The output of a second run, if that differs. Such a chart must give each cluster keys of its own. */
  again?: ChartFile[];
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
}

export const CACHE_BYTES = 128 * 1024 * 1024;
export const RUN_BYTES = 2048;
const MAX_CORES = 4;
const END_OF_ARCHIVE = gzipSync(Buffer.alloc(1024));

/** Discovery lists the kinds of these subresources. A `plain` run was never told of them. */
const SUBRESOURCE_KINDS = /\/(Eviction|Scale|TokenRequest|(Pod|Node|Service)\w+Options)$/;

/** Runs `helm template` once for each call, on an archive that holds the answers so far. */
export class HelmRunner {
  private readonly slots = new FairSlots(2 * Math.max(Math.min(availableParallelism(), MAX_CORES), 2), RUN_RULES);
  private readonly templates = new LoadingCache<Buffer>(CACHE_BYTES / 8, ({ length }) => ({ size: length }));
  private readonly documents = new LRUCache<string, ChartFile>({ maxSize: CACHE_BYTES / 4 });

  constructor(private readonly programs: Programs) {}

  /** A document that an earlier run has printed too is taken from there, so that it is in memory once. */
  async template(invocation: Invocation): Promise<Run> {
    const { programs } = this;
    const { request, target } = invocation;
    const options = [...flagsOf(invocation), '--include-crds', '--skip-tests', '--values=-'];
    const args = ['template', request.release, 'chart.tgz', ...options];
    const [env, input] = [{ KUBECONFIG: '/dev/null' }, request.values];
    const helm = async (folder: string): Promise<Buffer> => {
      await writeFile(join(folder, 'chart.tgz'), await this.archiveOf(invocation));
      return programs.run({ program: 'helm', args, folder, env, input, time: 'maxRenderMs', output: 'maxRenderBytes' });
    };
    try {
      const documents = documentsOf(
        String(await this.slots.run(target, () => programs.inScratch(helm))),
        request.place,
      );
      let size = RUN_BYTES;
      const files = documents.map((file) => {
        const key = `${file.digest} ${request.place}`;
        const known = this.documents.get(key);
        if (!known) this.documents.set(key, file, { size: sizeOf(file) });
        size += known ? 8 : sizeOf(file);
        return known ?? file;
      });
      return { files, size };
    } catch (error) {
      if (error instanceof ProgramReport)
        return { ...newProblem('RenderFailed', error.secretOutput()), fromHelm: true };
      const { message, kind } = asProgramError(error);
      return { ...newProblem('RenderFailed', message), ...(kind === 'transient' && { retry: 'backoff' }) };
    }
  }

  private async archiveOf(invocation: Invocation): Promise<Buffer> {
    const { chart, target, traits, answers } = invocation;
    const packed = (texts: [string, string][], encoding?: 'latin1'): Promise<Buffer> =>
      pack(texts.map(([path, text]) => [path, Buffer.from(text, encoding)] as const));
    if (target.mode === 'crds') return Buffer.concat([chart.base, END_OF_ARCHIVE]);
    const isPlain = target.mode === 'plain' || target.apis.length === 0;
    const templates = await this.templates.fetch(`${chart.digest} ${isPlain || `${traits.callsInText} in tpl`}`, () => {
      const rewrite = (text: string): string => (isPlain ? text : rewriteTemplate(text, traits.callsInText));
      return packed(
        [...chart.templates].map(([path, text]) => [path, rewrite(text)]),
        'latin1',
      );
    });
    const table = isPlain ? [] : tableTemplates(target.revision, apisOf(invocation).length, answers);
    return Buffer.concat([chart.base, templates, await packed(table), END_OF_ARCHIVE]);
  }
}

/** Runs with the same digest give Helm the same input. */
export function inputDigest(invocation: Invocation): string {
  const { chart, request, target, answers } = invocation;
  const table = answers.map(({ question, encoded }) => [question.id, encoded]);
  const release = [inputOf(chart.digest, request), request.place, target.revision];
  return digestOf([release, target.mode, flagsOf(invocation), table]);
}

function flagsOf(invocation: Invocation): string[] {
  const { request, target } = invocation;
  return [
    `--namespace=${request.namespace}`,
    `--kube-version=${target.version}`,
    ...(target.revision > 1 ? ['--is-upgrade'] : []),
    ...apisOf(invocation).map((api) => `--api-versions=${api}`),
  ];
}

/** Helm is told only of the APIs that can change the result, so that clusters which differ in others share a run. */
function apisOf({ chart, request, target: { apis, mode }, traits }: Invocation): readonly string[] {
  if (mode === 'crds') return [];
  if (!mode) return traits.readsAnyApi ? apis : apis.filter((api) => api === 'v1' || traits.askedApis.includes(api));
  const named = new Set(groupWords(request.values));
  const isNamed = (api: string): boolean =>
    [chart.traits.words, named].some((words) => words.has(api.split('/')[0] ?? ''));
  return apis.filter((api) => (api.startsWith('v1') || isNamed(api)) && !SUBRESOURCE_KINDS.test(api));
}

function sizeOf({ text }: ChartFile): number {
  return text.length + 256;
}

/** Helm opens each document with a comment that names its template. */
function documentsOf(printed: string, owner: string): ChartFile[] {
  // A slice would keep the whole output alive.
  return printed.split(/^(?=---\n# Source: )/m).map((piece) => chartFile(owner, Buffer.from(piece).toString()));
}
