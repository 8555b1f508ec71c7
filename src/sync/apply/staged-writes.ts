import { isProblem } from '../../api/reasons.js';
import type { Applied } from '../../inventory/delta.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { inStages, isFoundation, restsOn } from '../../inventory/stages.js';
import { inParallel, type ChangeSet, type ChangeSetEntry } from '../../workload/context.js';
import { isRefused, type ApplyError } from '../../workload/refusals.js';

/** `change` is absent if the object was left alone. */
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

  /** A refused object holds back the later stages, so that no workload is rolled out without what it needs. */
  async install(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) if (!this.refused) await this.write(stage);
  }

  /** These objects have run together before, so a refusal holds back nothing. */
  async repair(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) await this.write(stage);
  }

  /** Tries every object by dry run before any is written. Only what another's dry run needs is written first. */
  async update(objects: readonly PlacedObject[]): Promise<void> {
    let passed: PlacedObject[] = [];
    for (let untried = objects; untried.length > 0;) {
      const foundations = [...untried, ...passed].filter(isFoundation);
      const waiting = new Set(untried.filter((object) => foundations.some((other) => restsOn(object, other))));
      const ready = untried.filter((object) => !waiting.has(object));
      for (const [object, error] of await inParallel(ready, (one) => this.writer.check(one))) {
        if (error) this.errors.push(error);
        else passed.push(object);
      }
      untried = [...waiting];
      const needed = new Set(passed.filter((one) => isFoundation(one) && untried.some((other) => restsOn(other, one))));
      await this.install([...needed]);
      if (this.refused) return;
      passed = passed.filter((object) => !needed.has(object));
    }
    await this.install(passed);
  }

  private get refused(): boolean {
    return this.errors.some(isRefused);
  }

  private async write(stage: PlacedObject[]): Promise<void> {
    for (const [object, result] of await inParallel(stage, (one) => this.writer.write(one))) {
      if (isProblem(result)) this.errors.push(result);
      else {
        this.applied.set(objectKey(object), result);
        if (result.change) this.changes.push(result.change);
      }
    }
  }
}
