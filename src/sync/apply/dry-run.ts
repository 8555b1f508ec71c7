import type { InventoryObject } from '../../api/inventory.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { DesiredState } from '../../inventory/delta.js';
import { byObjectKey, isNamespace, needsOptIn, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { isFoundation, restsOn, runsPods } from '../../inventory/stages.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { handFieldsTo } from '../../kube/managed-fields.js';
import { ownValueAt, parseExactJson, sameJson, type Json } from '../../lib/json.js';
import { listNames } from '../../lib/text.js';
import type { ApplyContext, ChangeSetEntry } from '../../workload/context.js';
import {
  findClashingManagers,
  isOnlyImmutable,
  isRefused,
  leftoverAdvice,
  toApplyError,
  type ApplyError,
} from '../../workload/refusals.js';
import { previewApply } from '../drift/check.js';
import { awaitsOwnWebhook, findAdmissionSteps } from './admission.js';
import { withObjectPath } from './object-writer.js';
import { deleteForRecreate } from './recreate.js';
import type { Writer, WriteResult } from './staged-writes.js';
import { withDefaultsClaimed } from './stale-defaults.js';
import { Takeover, type TakeoverPlan } from './takeover.js';

/** What a write would do to one object. */
interface PredictedWrite {
  action: ChangeSetEntry['action'];
  note?: string;
  /** The object after the write, if the API server could preview an update. */
  merged?: KubeObject;
}

/** An object that the cluster already has. */
interface ExistingObject {
  live: KubeObject;
  recorded: InventoryObject | undefined;
  takeover: TakeoverPlan;
}

/** Answers as ObjectWriter would, from server-side dry runs, and puts a preview in each change. */
export class DryRunWriter implements Writer {
  private readonly results = new Map<string, Promise<WriteResult | ApplyError>>();
  private readonly recorded: ReadonlyMap<string, InventoryObject>;
  private readonly takeover: Takeover;
  /** The Namespaces, CRDs and the like that this run would write, and that the API server therefore lacks. */
  private readonly foundations: PlacedObject[];

  constructor(
    private readonly context: ApplyContext,
    private readonly desired: DesiredState,
    private readonly toWrite: readonly PlacedObject[],
  ) {
    this.recorded = byObjectKey(context.store.inventory?.objects ?? []);
    this.takeover = new Takeover(context);
    const written = context.changes.map(({ preview }) => preview?.desired).filter((object) => object !== undefined);
    this.foundations = [...written, ...toWrite].filter(isFoundation);
  }

  async check(object: PlacedObject): Promise<ApplyError | undefined> {
    const result = await this.write(object);
    return isProblem(result) ? result : undefined;
  }

  /** Each object is tried once, whether it is checked, written or both. */
  write(object: PlacedObject): Promise<WriteResult | ApplyError> {
    const earlier = this.results.get(objectKey(object));
    if (earlier) return earlier;
    const result = withObjectPath(this.context.connection, object, (path) => this.tryWrite(path, object));
    this.results.set(objectKey(object), result);
    return result;
  }

  private async tryWrite(path: string, object: PlacedObject): Promise<WriteResult | ApplyError> {
    const text = await this.context.connection.client.text('GET', path).catch(ignoring(404));
    const live = text === undefined ? undefined : (JSON.parse(text) as KubeObject);
    const uid = live?.metadata.uid ?? `new ${objectKey(object)}`;
    if (live && this.desired.strategy === 'ApplyOnce') return { uid };

    const recorded = this.recorded.get(objectKey(object));
    const existing = live && { live, recorded, takeover: await this.takeover.plan(object, recorded, live) };
    const preview = await previewApply(this.context, path, object, text);
    const predicted = existing
      ? await this.predictUpdate(path, object, existing, preview)
      : this.predictCreate(object, preview);
    const excused = isProblem(predicted) ? await this.excuseDenial(live ? 'update' : 'create', predicted) : predicted;
    if (isProblem(excused)) return excused;
    return { uid, change: describeChange(object, live, excused) };
  }

  /** A real run would write what admission may lack, and try again. Whether that helps cannot be previewed. */
  private async excuseDenial(action: 'create' | 'update', error: ApplyError): Promise<PredictedWrite | ApplyError> {
    const steps = await findAdmissionSteps(this.context, error, this.toWrite);
    const awaited = awaitsOwnWebhook(error, this.desired, this.toWrite) ? this.toWrite.filter(runsPods) : [];
    const helpers = [...steps.flat(), ...awaited].map(describeObject);
    if (helpers.length === 0) return error;
    return { action, note: `it fails unless writing ${listNames(helpers, 3)} gets it admitted: ${error.message}` };
  }

  private predictCreate(object: PlacedObject, preview: KubeObject | ApiError): PredictedWrite | ApplyError {
    if (preview instanceof ApiError) return this.excuseRefusal('create', object, preview);
    return { action: 'create' };
  }

  /** A refused preview is no error if ObjectWriter would first remove the cause of the refusal. */
  private async predictUpdate(
    path: string,
    object: PlacedObject,
    existing: ExistingObject,
    preview: KubeObject | ApiError,
  ): Promise<PredictedWrite | ApplyError> {
    const { manager } = this.context.policy;
    const { live, recorded, takeover } = existing;
    if (!(preview instanceof ApiError)) {
      return { action: 'update', note: describeTakeover(manager, object, existing), merged: preview };
    }
    if (isOnlyImmutable(preview)) {
      const change = { path, object, recorded, ownership: takeover.ownership, error: preview };
      const obstacle = await deleteForRecreate(this.context, change, { dryRun: true });
      return obstacle ?? { action: 'recreate', note: 'an immutable field changes' };
    }
    if (preview.code !== 422) return this.excuseRefusal('update', object, preview);

    if (withDefaultsClaimed(live, manager, preview.causes)) {
      return { action: 'update', note: "no dry run is possible before the API server's defaults are dropped" };
    }
    const { managedFields } = live.metadata;
    const others = findClashingManagers(preview.causes, managedFields).filter((other) => other !== manager);
    if (others.length > 0 && others.every(takeover.takesFrom)) {
      return { action: 'update', note: "no dry run is possible before its earlier owner's fields are taken over" };
    }
    return this.excuseRefusal('update', object, preview, leftoverAdvice(preview.causes, managedFields));
  }

  /**
   * A refusal is no error if it may be for want of a webhook, or of something that a real run would have written first.
   */
  private excuseRefusal(
    action: 'create' | 'update',
    object: PlacedObject,
    refusal: ApiError,
    advice?: string,
  ): PredictedWrite | ApplyError {
    const error = toApplyError(object, refusal, advice);
    const foundation = this.foundations.find((other) => restsOn(object, other));
    // A Namespace explains only an error about something missing. Other foundations, such as a CRD, can explain any
    // refusal.
    if (foundation && (!isRefused(error) || !isNamespace(foundation))) {
      return { action, note: `no dry run is possible before ${describeObject(foundation)} is there` };
    }
    const lacksWebhook = !isRefused(error) && refusal.code !== 404;
    return lacksWebhook ? { action, note: 'no dry run is possible before its webhook is there' } : error;
  }
}

/** What a user should know about an update of an object that someone else wrote first. */
function describeTakeover(
  manager: string,
  object: PlacedObject,
  { live, recorded, takeover }: ExistingObject,
): string | undefined {
  const isNewlyFound = takeover.ownership === 'found' && recorded?.uid === undefined && !needsOptIn(object);
  if (isNewlyFound) return 'it was there first, so the set marks it as found and never deletes it';
  const isTakenOver = handFieldsTo(manager, live.metadata, takeover.takesFrom) !== undefined;
  return isTakenOver ? 'fields that only its earlier owner set are removed too' : undefined;
}

function describeChange(
  object: PlacedObject,
  live: KubeObject | undefined,
  { action, note, merged }: PredictedWrite,
): ChangeSetEntry {
  const change = { action, object, note, preview: { desired: object, live, merged } };
  if (!live || !replacesValues(object, live)) return change;
  const replaced = 'its generated values are replaced';
  return { ...change, replacesValues: true, note: note ? `${note}; ${replaced}` : replaced };
}

function replacesValues({ renew, generated = [], body }: PlacedObject, live: KubeObject): boolean {
  if (!renew) return false;
  const wanted = parseExactJson(body);
  return generated.some((pointer) => {
    const inUse = ownValueAt(live as unknown as Json, pointer);
    return inUse !== undefined && !sameJson(inUse, ownValueAt(wanted, pointer));
  });
}
