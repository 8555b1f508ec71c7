import PQueue from 'p-queue';
import { fieldManager } from '../api/names.js';
import { firstFew, type Problem } from '../api/reasons.js';
import type { Connection } from '../clusters/connection.js';
import { ApiError } from '../kube/errors.js';
import { planChanges, settleChanges, type Landed, type Wanted } from '../plan/changes.js';
import { timestamp } from '../plan/conditions.js';
import { kindKey, objectKey, placeObjects, type KindScope, type PlacedObject } from '../plan/placement.js';
import { inStages } from '../plan/stages.js';
import type { Rendered, RenderedObject } from '../render/job.js';
import { ObjectWriter, type Refusal } from './object-writer.js';
import type { RecordStore } from './record-store.js';

export interface Installation extends Rendered, Pick<Wanted, 'set' | 'strategy' | 'revision'> {
  targetNamespace: string;
}

export interface InstallResult {
  /** The number of objects sent to the cluster. */
  written: number;
  problem?: Problem;
  /** The only obstacle is a kind or a namespace that may appear at any moment. */
  awaitsOthers?: boolean;
}

const PARALLEL_WRITES = 16;

/** Brings one set's objects to one cluster, in stages, and keeps the record true whatever happens on the way. */
export async function install(
  connection: Connection,
  store: RecordStore,
  installation: Installation,
): Promise<InstallResult> {
  const { set, strategy, targetNamespace } = installation;
  const objects = placeObjects(
    installation.objects,
    await servedKinds(connection, installation.objects),
    targetNamespace,
  );
  if (!Array.isArray(objects)) return { written: 0, problem: objects };
  const changes = planChanges(store.record, { ...installation, objects });
  if (changes.toWrite.length > 0) await store.save(changes.intent);
  const { landed, refusals } = await writeInStages(
    new ObjectWriter(connection, fieldManager(set), strategy),
    changes.toWrite,
  );
  await store.save(settleChanges(changes, landed, timestamp(new Date())));
  const written = [...landed.values()].filter(({ foreign }) => !foreign).length;
  if (refusals.length === 0) return { written };
  const refused = refusals.filter(({ cause }) => cause === 'refused');
  const message = firstFew(
    [...refused, ...refusals.filter(({ cause }) => cause === 'absent')].map(({ message }) => message),
  );
  return { written, problem: { reason: 'ApplyFailed', message }, awaitsOthers: refused.length === 0 };
}

async function servedKinds({ discovery }: Connection, objects: RenderedObject[]): Promise<Map<string, KindScope>> {
  const served = new Map<string, KindScope>();
  const samples = new Map(objects.map((object) => [kindKey(object), object]));
  await Promise.all(
    [...samples].map(async ([key, { apiVersion, kind }]) => {
      const scope = await discovery.find(apiVersion, kind).catch((error: unknown) => {
        // An APIService whose backend is down answers 503. Its kinds wait, and the rest go ahead.
        if (error instanceof ApiError && error.code === 503) return undefined;
        throw error;
      });
      if (scope) served.set(key, scope);
    }),
  );
  return served;
}

/** A refused object holds back the later stages, so that no workload is rolled out without what it needs. */
async function writeInStages(
  writer: ObjectWriter,
  objects: PlacedObject[],
): Promise<{ landed: Map<string, Landed>; refusals: Refusal[] }> {
  const landed = new Map<string, Landed>();
  const refusals: Refusal[] = [];
  for (const stage of inStages(objects)) {
    const results = await inParallel(stage, (object) => writer.write(object));
    for (const [object, result] of results) {
      if ('uid' in result) landed.set(objectKey(object), result);
      else refusals.push(result);
    }
    if (refusals.some(({ cause }) => cause === 'refused')) break;
  }
  return { landed, refusals };
}

/** After a throw nothing more is started, and nothing is left running when the error is passed on. */
async function inParallel<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<[T, R][]> {
  const queue = new PQueue({ concurrency: PARALLEL_WRITES });
  try {
    return await queue.addAll(items.map((item) => async (): Promise<[T, R]> => [item, await work(item)]));
  } finally {
    queue.clear();
    await queue.onIdle();
  }
}
