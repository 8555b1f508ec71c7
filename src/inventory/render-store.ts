import * as z from 'zod';
import { appliedRelease, type AppliedRelease, type Inventory } from '../api/inventory.js';
import { Annotation, Label, releasePrefix, releaseSelector, SecretType } from '../api/names.js';
import type { NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { sameEntry } from '../api/set.js';
import { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { MAX_MULTIPART_BYTES, SecretStore, type SecretFormat } from '../kube/secret-store.js';
import { digestOf, parseJson, sameJson } from '../lib/json.js';
import { chartFile, type ChartFile, type ChartOutput } from '../manifests/job.js';

/** The namespace of the inventories, and of the renders beside them. */
export const STORE_NAMESPACE = 'kube-system';

const RENDER_FORMAT = 1;

const schema = z.object({
  format: z.literal(RENDER_FORMAT),
  /** `again` is the document of a second run, where that differs. */
  files: z.array(
    z.object({ text: z.string(), again: z.string().optional(), lookedUp: z.array(z.string()).optional() }),
  ),
  stableNames: z.literal(true).optional(),
});

type Document = z.infer<typeof schema>;
export type StoredOutput = Omit<ChartOutput, 'input'>;

export const RENDER_SECRET: SecretFormat<Document> = {
  type: SecretType.release,
  key: 'release.json.gz',
  version: RENDER_FORMAT,
  maxBytes: MAX_MULTIPART_BYTES,
  multipart: true,
  decode: (text) => schema.safeParse(parseJson(text)).data,
  unreadable: (name, cause) =>
    newProblem(
      'RecordUnreadable',
      `The chart's release in the workload cluster, Secret ${STORE_NAMESPACE}/${name}, ${cause}`,
    ),
};

/** A digest of a chart's output. It names the Secret, and shows whether that has been edited. */
export function renderId(output: StoredOutput): string {
  const files = output.files.map(({ digest, lookedUp }, at) => [digest, lookedUp, otherRunOf(output, at)?.digest]);
  return digestOf([files, output.stableNames]);
}

/** What Helm printed for a set's charts, in Secrets beside its inventory. They are written before it names them. */
export class RenderStore {
  private readonly secrets: SecretStore<Document>;
  private readonly offered = new Map<string, StoredOutput>();

  constructor(
    private readonly client: KubeClient,
    private readonly set: NamespacedName,
  ) {
    this.secrets = new SecretStore(client, RENDER_SECRET);
  }

  /** Reads any set's render, for the entry that messages call `place`. Undefined if it is missing or damaged. */
  async read(set: NamespacedName, id: string, place: string): Promise<StoredOutput | Problem | undefined> {
    const stored = await this.secrets.read(secretOf(set, id));
    if (isProblem(stored)) return stored.isNewer ? stored : undefined;
    const { files: documents = [], stableNames } = stored.value ?? {};
    const files = documents.map(({ text, lookedUp }) => ({ ...chartFile(place, text), lookedUp }));
    const again = documents.some((one) => one.again !== undefined)
      ? files.map((file, at) => (documents[at]?.again === undefined ? file : chartFile(place, documents[at].again)))
      : undefined;
    const output = { files, again, stableNames };
    return stored.value && renderId(output) === id ? output : undefined;
  }

  /** The output is written if an inventory that names it is saved. */
  offer(id: string, output: StoredOutput): void {
    this.offered.set(id, output);
  }

  async writeThoseOf(inventory: Inventory | undefined): Promise<void> {
    for (const id of renderIdsOf(inventory)) {
      const output = this.offered.get(id);
      if (!output) continue;
      const files = output.files.map(({ text, lookedUp }, at) => ({
        text,
        lookedUp,
        again: otherRunOf(output, at)?.text,
      }));
      const text = JSON.stringify({ format: RENDER_FORMAT, files, stableNames: output.stableNames });
      await this.secrets.writeParts(secretOf(this.set, id), text, {
        labels: { [Label.release]: releasePrefix(this.set) },
      });
      this.offered.delete(id);
    }
  }

  /** Deletes every render of the set that the inventory does not name, also one that a crash has left. */
  deleteAllBut(inventory: Inventory | undefined): Promise<void> {
    const kept = renderIdsOf(inventory).map((id) => secretOf(this.set, id).name);
    return this.secrets.deleteAllBut(STORE_NAMESPACE, this.labelSelector, kept);
  }

  /** Notes on a render's Secret that it has been applied, in case the inventory is lost or an old copy is put back. */
  async markApplied(release: AppliedRelease): Promise<void> {
    const metadata = { annotations: { [Annotation.appliedRelease]: JSON.stringify(release) } };
    const path = pathOf(SECRETS, secretOf(this.set, release.render.id));
    await this.client.mergePatch(path, { metadata }, { metadata: 'object' }).catch(ignoring(404));
  }

  /** What `markApplied` has noted on the set's renders. */
  async listApplied(): Promise<AppliedRelease[]> {
    const secrets = await this.secrets.listMetadata(STORE_NAMESPACE, this.labelSelector);
    const notes = secrets.map(({ metadata }) => parseJson(metadata.annotations?.[Annotation.appliedRelease] ?? ''));
    return notes.flatMap((note) => appliedRelease.safeParse(note).data ?? []);
  }

  private get labelSelector(): string {
    return releaseSelector(this.set);
  }
}

export function renderIdsOf(inventory: Inventory | undefined): string[] {
  const current = (inventory?.releases ?? []).flatMap(({ render, previous }) => [render ?? [], previous ?? []].flat());
  const lastGood = (inventory?.good?.releases ?? []).map(({ render }) => render);
  return [...current, ...lastGood].map(({ id }) => id);
}

function otherRunOf({ files, again }: StoredOutput, at: number): ChartFile | undefined {
  return again?.length === files.length && again[at]?.digest !== files[at]?.digest ? again[at] : undefined;
}

function secretOf(set: NamespacedName, id: string): NamespacedName {
  return { namespace: STORE_NAMESPACE, name: `${releasePrefix(set)}-${id}` };
}

/** The stateful releases that are applied in full in `after`, and were not in that form in `before`. */
export function newlyApplied(before: Inventory | undefined, after: Inventory): AppliedRelease[] {
  const known = before ? appliedReleases(before) : [];
  return appliedReleases(after).filter((release) => !known.some((other) => sameJson(release, other)));
}

function appliedReleases({ releases = [], entries }: Inventory): AppliedRelease[] {
  return releases.flatMap(({ entry, digest, serial, render, previous, run, stateful }) => {
    const isApplied = !previous && !run && entries.some((other) => other.applied && sameEntry(other, entry));
    return stateful && render && isApplied ? { entry, digest, serial, render } : [];
  });
}
