import type { Applied } from '../inventory/changes.js';
import { objectKey, type PlacedObject } from '../inventory/objects.js';
import { inStages, isFoundation, restsOn } from '../inventory/stages.js';
import { inParallel } from './in-parallel.js';
import type { ObjectWriter } from './object-writer.js';
import { isRefused, type ApplyError } from './errors.js';

/** The writes of one pass, and what came of them. */
export class StagedWrites {
  /** By `objectKey`. */
  readonly landed = new Map<string, Applied>();
  readonly refusals: ApplyError[] = [];
  /** The keys of the objects that may belong to a set whose inventory cannot be read. */
  readonly doubted = new Set<string>();

  constructor(private readonly writer: ObjectWriter) {}

  /** A refused object holds back the later stages, so that no workload is rolled out without what it needs. */
  async install(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) if (!this.refused) await this.write(stage);
  }

  /** What is put back ran before, so one refusal holds back nothing. */
  async repair(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) await this.write(stage);
  }

  /** Tries every object by dry run before any is written. Only what others cannot be tried without goes ahead. */
  async update(objects: readonly PlacedObject[]): Promise<void> {
    let passed: PlacedObject[] = [];
    for (let untried = objects; untried.length > 0;) {
      const foundations = [...untried, ...passed].filter(isFoundation);
      const waiting = new Set(untried.filter((object) => foundations.some((other) => restsOn(object, other))));
      const ready = untried.filter((object) => !waiting.has(object));
      for (const [object, refusal] of await inParallel(ready, (one) => this.writer.check(one))) {
        if (refusal) this.refuse(object, refusal);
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
    return this.refusals.some(isRefused);
  }

  private refuse(object: PlacedObject, refusal: ApplyError): void {
    this.refusals.push(refusal);
    if (refusal.reason === 'RecordUnreadable') this.doubted.add(objectKey(object));
  }

  private async write(stage: PlacedObject[]): Promise<void> {
    for (const [object, result] of await inParallel(stage, (one) => this.writer.write(one))) {
      if ('uid' in result) this.landed.set(objectKey(object), result);
      else this.refuse(object, result);
    }
  }
}
