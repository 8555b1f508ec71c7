import { isProblem } from '../../api/reasons.js';
import type { Applied } from '../../inventory/commit.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { inStages, isFoundation, restsOn } from '../../inventory/stages.js';
import { inParallel, type ChangeSet, type ChangeSetEntry } from '../../workload/context.js';
import { isRefused, type ApplyError } from '../../workload/refusals.js';

/** A result has no `change` if the object was left alone. */
export type WriteResult = Applied & { change?: ChangeSetEntry };

export interface Writer {
  /** Tries the write with a server-side dry run. */
  check(object: PlacedObject): Promise<ApplyError | undefined>;
  write(object: PlacedObject): Promise<WriteResult | ApplyError>;
}

/** Writes objects stage by stage, and collects the results. */
export class StagedWrites {
  /** By `objectKey`. */
  readonly applied = new Map<string, WriteResult>();
  readonly errors: ApplyError[] = [];

  /** Each write is appended to `changes`. */
  constructor(
    private readonly writer: Writer,
    private readonly changes: ChangeSet = [],
  ) {}

  /** A refused object blocks the later stages, so that no workload is rolled out without what it needs. */
  async install(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) {
      if (this.hasRefusal) return;
      await this.write(stage);
    }
  }

  /** The objects of a repair have run together before, so a refusal blocks nothing. */
  async repair(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) await this.write(stage);
  }

  /** Tries every object by dry run before any is written. Only what another's dry run needs is written first. */
  async update(objects: readonly PlacedObject[]): Promise<void> {
    let untried = objects;
    let passed: PlacedObject[] = [];
    while (untried.length > 0) {
      const foundations = [...untried, ...passed].filter(isFoundation);
      const waiting = new Set(untried.filter((object) => foundations.some((other) => restsOn(object, other))));
      passed = passed.concat(await this.check(untried.filter((object) => !waiting.has(object))));
      untried = [...waiting];

      const needed = foundationsFor(untried, passed);
      await this.install([...needed]);
      if (this.hasRefusal) return;
      passed = passed.filter((object) => !needed.has(object));
    }
    await this.install(passed);
  }

  private get hasRefusal(): boolean {
    return this.errors.some(isRefused);
  }

  /** Returns the objects whose dry run passes. */
  private async check(objects: PlacedObject[]): Promise<PlacedObject[]> {
    const passed: PlacedObject[] = [];
    for (const [object, error] of await inParallel(objects, (object) => this.writer.check(object))) {
      if (error) this.errors.push(error);
      else passed.push(object);
    }
    return passed;
  }

  private async write(stage: PlacedObject[]): Promise<void> {
    for (const [object, result] of await inParallel(stage, (object) => this.writer.write(object))) {
      if (isProblem(result)) {
        this.errors.push(result);
        continue;
      }
      this.applied.set(objectKey(object), result);
      if (result.change) this.changes.push(result.change);
    }
  }
}

/** The candidates that must exist before a dry run of the `dependents` means anything. */
function foundationsFor(dependents: readonly PlacedObject[], candidates: readonly PlacedObject[]): Set<PlacedObject> {
  const foundations = candidates.filter(isFoundation);
  return new Set(foundations.filter((foundation) => dependents.some((object) => restsOn(object, foundation))));
}
