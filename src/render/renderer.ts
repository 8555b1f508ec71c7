import type { JsonObject } from '../api/json.js';
import { overLimit } from '../api/limits.js';
import type { Problem } from '../api/reasons.js';
import type { EntryId } from '../api/set.js';
import { chooseVersion } from './addon-version.js';
import { mergeValues, NeedsInput, templateContext } from './context.js';
import { InputError, within } from './errors.js';
import { FileReader } from './file-reader.js';
import type { Rendered, RenderedObject, RenderJob, RenderResult, Source, SourceFile } from './job.js';
import { seal, type Sealed } from './manifests.js';
import { applyPatches } from './patches.js';
import type { TemplateBounds } from './template.js';
import { ValuesChecker } from './values-schema.js';

interface Draft extends Pick<RenderedObject, 'entry' | 'place' | 'sensitive'> {
  object: JsonObject;
}

interface Prepared {
  files: SourceFile[];
  context: object;
  version?: string;
}

/** Sources to the objects that one cluster gets. It keeps what does not vary between clusters. */
export class Renderer {
  private readonly reader: FileReader;
  private readonly values = new ValuesChecker();
  private readonly sealed = new WeakMap<JsonObject, Sealed>();

  constructor(private readonly bounds: TemplateBounds) {
    this.reader = new FileReader(bounds);
  }

  render(job: RenderJob): RenderResult {
    try {
      return this.renderOrThrow(job);
    } catch (error) {
      return error instanceof NeedsInput ? { needs: error.input } : problemOf(error);
    }
  }

  /** The first fault in the sources that would show on any cluster. */
  check(sources: readonly Source[]): Problem | undefined {
    try {
      const files = sources.flatMap((source) =>
        'files' in source ? source.files : source.versions.flatMap((v) => v.files),
      );
      for (const file of files) within(file.place, () => this.reader.check(file));
      return undefined;
    } catch (error) {
      return problemOf(error);
    }
  }

  private renderOrThrow(job: RenderJob): Rendered {
    const { limits } = this.bounds;
    const entries: Rendered['entries'] = [];
    let drafts: Draft[] = [];
    for (const source of job.sources) {
      const { entry } = source;
      const { files, context, version } = within(`${entry.kind} ${entry.name}`, () => this.prepare(source, job));
      entries.push({ ...entry, version });
      for (const file of files) {
        within(file.place, () => {
          drafts = drafts.concat(this.draft(file, context, entry, job));
          if (drafts.length > limits.maxObjects) throw new InputError(overLimit('maxObjects', limits));
        });
      }
    }
    const scope = { targetNamespace: job.targetNamespace, limits };
    drafts = applyPatches(drafts, job.setPatches, { ...scope, place: "The set's patches" });
    drafts = applyPatches(drafts, job.bindingPatches, { ...scope, place: "The binding's patches" });
    return { entries, objects: this.sealAll(drafts) };
  }

  private prepare(source: Source, { inputs, values }: RenderJob): Prepared {
    if ('files' in source) {
      return { files: source.files, context: inputs ? templateContext(inputs, mergeValues(values)) : {} };
    }
    if (!inputs) throw new Error('an add-on is rendered for a cluster');
    const { version, files, valuesSchema, values: defaults } = chooseVersion(source.versions, inputs);
    const merged = mergeValues([defaults, ...values]);
    if (valuesSchema) this.values.check(merged, valuesSchema);
    return { files, version, context: templateContext(inputs, merged, { name: source.entry.name, version }) };
  }

  private draft(file: SourceFile, context: object, entry: EntryId, job: RenderJob): Draft[] {
    const sensitive = entry.kind === 'Secret' || (file.template && job.secretValues);
    return this.reader.read(file, context).map(({ object, line }) => ({
      object,
      entry,
      place: `${file.place}, line ${line}`,
      sensitive: sensitive || object.kind === 'Secret',
    }));
  }

  private sealAll(drafts: Draft[]): RenderedObject[] {
    const { limits } = this.bounds;
    let bytes = 0;
    return drafts.map(({ object, ...origin }) =>
      within(origin.place, () => {
        const sealed = this.sealed.get(object) ?? seal(object);
        this.sealed.set(object, sealed);
        bytes += Buffer.byteLength(sealed.body);
        if (bytes > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
        return { ...sealed, ...origin };
      }),
    );
  }
}

function problemOf(error: unknown): Problem {
  if (error instanceof InputError) return { reason: error.reason, message: error.message };
  throw error;
}
