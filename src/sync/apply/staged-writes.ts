import { setTimeout as sleep } from 'node:timers/promises';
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

/** What to make of a refusal. `unwritten` are the objects that have passed their dry run. */
export interface RefusalRules {
  /** Whether the object is left as it is, so that the others go on without it. */
  isLeft(error: ApplyError): Promise<boolean>;
  /** The groups of objects that may get the object admitted, in the order in which to try them. */
  admissionSteps(error: ApplyError, unwritten: readonly PlacedObject[]): Promise<PlacedObject[][]>;
  /** Whether only the update's own workloads can get the object admitted, so that it must not keep them back. */
  awaitsWorkloads(error: ApplyError, unwritten: readonly PlacedObject[]): boolean;
}

const NO_EXCEPTIONS: RefusalRules = {
  isLeft: () => Promise.resolve(false),
  admissionSteps: () => Promise.resolve([]),
  awaitsWorkloads: () => false,
};

/** Admission reads from caches, which show a write a moment later. A denied object is tried again after each delay. */
const ADMISSION_DELAYS_MS = [0, 200, 1000];

/** Writes objects stage by stage, and collects the results. */
export class StagedWrites {
  /** By `objectKey`. */
  readonly applied = new Map<string, WriteResult>();
  /** The refusals of the objects that are left as they are. They are not among `errors`. */
  readonly left: ApplyError[] = [];
  errors: ApplyError[] = [];
  /** The objects of an update that have passed their dry run, and are yet to be written. */
  private passed: PlacedObject[] = [];

  /** Each write is appended to `changes`. */
  constructor(
    private readonly writer: Writer,
    private readonly changes: ChangeSet = [],
    private readonly rules: RefusalRules = NO_EXCEPTIONS,
  ) {}

  /** A refused object blocks the later stages, so that no workload is rolled out without what it needs. */
  async install(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) {
      if (this.hasRefusal) return;
      await this.write(stage);
    }
  }

  /** The objects of a repair or a rollback have run together before, so a refusal blocks nothing. */
  async restore(objects: readonly PlacedObject[]): Promise<void> {
    for (const stage of inStages(objects)) await this.write(stage);
  }

  /** Tries every object by dry run before any is written. Only what another's dry run needs is written first. */
  async update(objects: readonly PlacedObject[]): Promise<void> {
    let untried = objects;
    while (untried.length > 0) {
      const foundations = [...untried, ...this.passed].filter(isFoundation);
      const waiting = new Set(untried.filter((object) => foundations.some((other) => restsOn(object, other))));
      await this.check(untried.filter((object) => !waiting.has(object)));
      untried = [...waiting];

      // A denial does not end the update yet, since what it lacks may be among the objects that are still untried.
      if (this.errors.some(isFinal)) return;
      const needed = foundationsFor(untried, this.passed);
      if (needed.length === 0) continue;
      if (!(await this.mayAllBeAdmitted(untried))) return;
      await this.writePassed(needed);
    }
    await this.overcomeDenials();
    await this.install(this.passed);
  }

  private get hasRefusal(): boolean {
    return this.errors.some(isRefused);
  }

  /** Whether each denied object still has a chance, by an object that has passed or one of `untried`. */
  private async mayAllBeAdmitted(untried: readonly PlacedObject[]): Promise<boolean> {
    const unwritten = [...this.passed, ...untried];
    for (const error of this.errors.filter(isRefused)) {
      const steps = await this.rules.admissionSteps(error, unwritten);
      if (steps.length === 0 && !this.rules.awaitsWorkloads(error, unwritten)) return false;
    }
    return true;
  }

  /** Writes what may get the denied objects admitted, a step at a time, for as long as all of them have a chance. */
  private async overcomeDenials(): Promise<void> {
    while (this.hasRefusal && !this.errors.some(isFinal) && (await this.mayAllBeAdmitted([]))) {
      const denials = this.errors.filter(isRefused);
      const steps = await Promise.all(denials.map((error) => this.rules.admissionSteps(error, this.passed)));
      const next = [...new Set(steps.flatMap(([first = []]) => first))];
      if (next.length === 0) {
        this.errors = this.errors.map((error) => ({ ...error, retry: 'soon' }));
        return;
      }
      await this.writePassed(next);
      await this.checkAgain(denials.map(({ object }) => object));
    }
  }

  private async checkAgain(objects: PlacedObject[]): Promise<void> {
    for (const delayMs of ADMISSION_DELAYS_MS) {
      const denials = this.errors.filter((error) => isRefused(error) && objects.includes(error.object));
      if (denials.length === 0) return;
      await sleep(delayMs);
      this.errors = this.errors.filter((error) => !denials.includes(error));
      await this.check(denials.map(({ object }) => object));
    }
  }

  private async check(objects: PlacedObject[]): Promise<void> {
    for (const [object, error] of await inParallel(objects, (object) => this.writer.check(object))) {
      if (error) await this.note(error);
      else this.passed.push(object);
    }
  }

  /** Writes some of the objects that have passed, ahead of the others. */
  private async writePassed(objects: PlacedObject[]): Promise<void> {
    const early = new Set(objects);
    this.passed = this.passed.filter((object) => !early.has(object));
    await this.restore(objects);
  }

  private async write(stage: PlacedObject[]): Promise<void> {
    for (const [object, result] of await inParallel(stage, (object) => this.writer.write(object))) {
      if (isProblem(result)) {
        await this.note(result);
        continue;
      }
      this.applied.set(objectKey(object), result);
      if (result.change) this.changes.push(result.change);
    }
  }

  private async note(error: ApplyError): Promise<void> {
    const isLeft = await this.rules.isLeft(error);
    (isLeft ? this.left : this.errors).push(error);
  }
}

/** Whether the object is refused whatever else is written. */
function isFinal(error: ApplyError): boolean {
  const { of = 'content' } = error.refusal ?? {};
  return isRefused(error) && (of === 'content' || of === 'storedVersion');
}

/** The candidates that must exist before a dry run of the `dependents` means anything. */
function foundationsFor(dependents: readonly PlacedObject[], candidates: readonly PlacedObject[]): PlacedObject[] {
  const foundations = candidates.filter(isFoundation);
  return foundations.filter((foundation) => dependents.some((object) => restsOn(object, foundation)));
}
