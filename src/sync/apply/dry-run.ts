import type { InventoryObject } from '../../api/inventory.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { Strategy } from '../../api/set.js';
import { byObjectKey, isNamespace, needsOptIn, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { isFoundation, restsOn } from '../../inventory/stages.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { handedTo } from '../../kube/managed-fields.js';
import { ownValueAt, parseExactJson, sameJson, type Json } from '../../lib/json.js';
import type { ApplyContext, ChangeSetEntry } from '../../workload/context.js';
import { applyErrorOf, isOnlyImmutable, isRefused, leftoverAdvice, type ApplyError } from '../../workload/refusals.js';
import { previewApply } from '../drift/check.js';
import { atPathOf } from './object-writer.js';
import { deleteForRecreate } from './recreate.js';
import type { Writer, WriteResult } from './staged-writes.js';
import { withDefaultsClaimed } from './stale-defaults.js';
import { Takeover } from './takeover.js';

const REPLACED = 'its generated values are replaced';

/** Answers as ObjectWriter would, from server-side dry runs, and puts a preview in each change. */
export class DryRunWriter implements Writer {
  private readonly results = new Map<string, Promise<WriteResult | ApplyError>>();
  private readonly recorded: ReadonlyMap<string, InventoryObject>;
  private readonly takeover: Takeover;
  /** The Namespaces, CRDs and the like that this run would write, and that the API server therefore lacks. */
  private readonly foundations: PlacedObject[];

  constructor(
    private readonly context: ApplyContext,
    private readonly strategy: Strategy,
    toWrite: readonly PlacedObject[],
  ) {
    this.recorded = byObjectKey(context.store.inventory?.objects ?? []);
    this.takeover = new Takeover(context);
    const written = context.changes.flatMap(({ preview }) => preview?.desired ?? []);
    this.foundations = [...written, ...toWrite].filter(isFoundation);
  }

  async check(object: PlacedObject): Promise<ApplyError | undefined> {
    const result = await this.write(object);
    return isProblem(result) ? result : undefined;
  }

  write(object: PlacedObject): Promise<WriteResult | ApplyError> {
    const result =
      this.results.get(objectKey(object)) ??
      atPathOf(this.context.connection, object, (path) => this.try(path, object));
    this.results.set(objectKey(object), result);
    return result;
  }

  private async try(path: string, object: PlacedObject): Promise<WriteResult | ApplyError> {
    const { context } = this;
    const { manager } = context.policy;
    const text = await context.connection.client.text('GET', path).catch(ignoring(404));
    const live = text === undefined ? undefined : (JSON.parse(text) as KubeObject);
    const uid = live?.metadata.uid ?? `new ${objectKey(object)}`;
    if (live && this.strategy === 'ApplyOnce') return { uid };
    const would = (action: ChangeSetEntry['action'], note?: string, merged?: KubeObject): WriteResult => ({
      uid,
      change: {
        action,
        object,
        note: live && replacesValues(object, live) ? [note ?? [], REPLACED].flat().join('; ') : note,
        preview: { desired: object, live, merged },
      },
    });
    const recorded = this.recorded.get(objectKey(object));
    const takeover = live && (await this.takeover.plan(object, recorded, live));
    const merged = await previewApply(context, path, object, text);
    if (!(merged instanceof ApiError)) {
      if (!live || !takeover) return would('create');
      if (takeover.ownership === 'found' && recorded?.uid === undefined && !needsOptIn(object))
        return would('update', 'it was there first, so the set marks it as found and never deletes it', merged);
      const isTakenOver = handedTo(manager, live.metadata, takeover.takesFrom) !== undefined;
      return would(
        'update',
        isTakenOver ? 'fields that only its earlier owner set are removed too' : undefined,
        merged,
      );
    }
    if (takeover && isOnlyImmutable(merged)) {
      const change = { path, object, recorded, ownership: takeover.ownership, error: merged };
      return (await deleteForRecreate(context, change, true)) ?? would('recreate', 'an immutable field changes');
    }
    if (live && merged.code === 422 && withDefaultsClaimed(live, manager, merged.causes))
      return would('update', "no dry run is possible before the API server's defaults are dropped");
    const managedFields = merged.code === 422 ? live?.metadata.managedFields : undefined;
    const advice = leftoverAdvice(merged.causes, managedFields);
    const remaining = managedFields?.filter((entry) => !takeover?.takesFrom(entry.manager));
    if (advice && !leftoverAdvice(merged.causes, remaining))
      return would('update', "no dry run is possible before its earlier owner's fields are taken over");
    const error = applyErrorOf(object, merged, advice);
    const foundation = this.foundations.find((other) => restsOn(object, other));
    const needsFoundation = foundation && (!isRefused(error) || !isNamespace(foundation));
    if (!needsFoundation && (isRefused(error) || merged.code === 404)) return error;
    const needed = needsFoundation ? describeObject(foundation) : 'its webhook';
    return would(live ? 'update' : 'create', `no dry run is possible before ${needed} is there`);
  }
}

function replacesValues({ renew, generated = [], body }: PlacedObject, live: KubeObject): boolean {
  if (!renew) return false;
  const wanted = parseExactJson(body);
  return generated.some((pointer) => {
    const inUse = ownValueAt(live as unknown as Json, pointer);
    return inUse !== undefined && !sameJson(inUse, ownValueAt(wanted, pointer));
  });
}
