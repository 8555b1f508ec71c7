import * as z from 'zod';
import { appliedRelease, type AppliedRelease, type Inventory } from '../api/inventory.js';
import { Annotation, Label, renderSecretPrefix, SecretType, storedSecretsSelector } from '../api/names.js';
import type { NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { sameEntry } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { MAX_MULTIPART_BYTES, SecretStore, type SecretFormat } from '../kube/secret-store.js';
import { digestOf, parseJson, sameJson } from '../lib/json.js';
import { chartFile, type ChartFile, type ChartOutput } from '../manifests/job.js';
import { packList } from './content-packing.js';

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

type RenderDocument = z.infer<typeof schema>;
export type StoredOutput = Omit<ChartOutput, 'input'>;

export const RENDER_SECRET: SecretFormat<RenderDocument> = {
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
  const files = output.files.map(({ digest, lookedUp }, at) => [
    digest,
    lookedUp,
    differingSecondRun(output, at)?.digest,
  ]);
  return digestOf([files, output.stableNames]);
}

/** What Helm printed for a set's charts, in Secrets beside its inventory. They are written before it names them. */
export class RenderStore {
  private readonly secrets: SecretStore<RenderDocument>;
  private readonly offered = new Map<string, { output: StoredOutput; onWritten?: () => void }>();

  constructor(
    private readonly client: KubeClient,
    private readonly set: NamespacedName,
  ) {
    this.secrets = new SecretStore(client, RENDER_SECRET);
  }

  /**
   * Reads any set's render, for the entry that messages call `place`. Returns undefined if it is missing or damaged.
   */
  async read(set: NamespacedName, id: string, place: string): Promise<StoredOutput | Problem | undefined> {
    const stored = await this.secrets.read(secretOf(set, id));
    if (isProblem(stored)) return stored.isNewer ? stored : undefined;
    if (!stored.value) return undefined;
    const output = decodeOutput(stored.value, place);
    return renderId(output) === id ? output : undefined;
  }

  /** Remembers an output, which is written if an inventory that names it is saved. */
  offer(id: string, output: StoredOutput, onWritten?: () => void): void {
    this.offered.set(id, { output, onWritten });
  }

  /** Writes the offered outputs that the inventory names. */
  async writeNamedIn(inventory: Inventory | undefined): Promise<void> {
    for (const id of listRenderIds(inventory)) {
      const offer = this.offered.get(id);
      if (!offer) continue;
      await this.secrets.writePacked(secretOf(this.set, id), await packOutput(offer.output), {
        labels: { [Label.release]: renderSecretPrefix(this.set) },
      });
      this.offered.delete(id);
      offer.onWritten?.();
    }
  }

  /** Deletes every render of the set that the inventory does not name, also one that a crash has left. */
  deleteAllBut(inventory: Inventory | undefined): Promise<void> {
    const stillNamed = listRenderIds(inventory).map((id) => secretOf(this.set, id).name);
    return this.secrets.deleteAllBut(STORE_NAMESPACE, this.labelSelector, stillNamed);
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
    return notes.map((note) => appliedRelease.safeParse(note).data).filter((release) => release !== undefined);
  }

  private get labelSelector(): string {
    return storedSecretsSelector(this.set);
  }
}

/** The ids of all the renders that the inventory names. */
export function listRenderIds(inventory: Inventory | undefined): string[] {
  const current = (inventory?.releases ?? []).flatMap(({ render, previous }) => [render, previous]);
  const lastGood = (inventory?.good?.releases ?? []).map(({ render }) => render);
  return [...current, ...lastGood].filter((render) => render !== undefined).map(({ id }) => id);
}

function packOutput(output: StoredOutput): Promise<Buffer> {
  const files = output.files.map(({ text, lookedUp }, index) => ({
    text,
    lookedUp,
    again: differingSecondRun(output, index)?.text,
  }));
  return packList({ format: RENDER_FORMAT, stableNames: output.stableNames }, 'files', files, 'text');
}

function decodeOutput({ files: stored, stableNames }: RenderDocument, place: string): StoredOutput {
  const files = stored.map(({ text, lookedUp }) => ({ ...chartFile(place, text), lookedUp }));
  const hasSecondRun = stored.some(({ again }) => again !== undefined);
  if (!hasSecondRun) return { files, again: undefined, stableNames };

  const again = files.map((file, index) => {
    const text = stored[index]?.again;
    return text === undefined ? file : chartFile(place, text);
  });
  return { files, again, stableNames };
}

/** The file as a second run of Helm printed it, if that differs from the first run. */
function differingSecondRun({ files, again }: StoredOutput, index: number): ChartFile | undefined {
  if (again?.length !== files.length) return undefined;
  return again[index]?.digest === files[index]?.digest ? undefined : again[index];
}

function secretOf(set: NamespacedName, id: string): NamespacedName {
  return { namespace: STORE_NAMESPACE, name: `${renderSecretPrefix(set)}-${id}` };
}

/** The stateful releases that are applied in full in `after`, and were not in that form in `before`. */
export function newlyApplied(before: Inventory | undefined, after: Inventory): AppliedRelease[] {
  const known = before ? appliedReleases(before) : [];
  return appliedReleases(after).filter((release) => !known.some((other) => sameJson(release, other)));
}

function appliedReleases({ releases = [], entries }: Inventory): AppliedRelease[] {
  const applied: AppliedRelease[] = [];
  for (const { entry, digest, serial, render, previous, run, stateful } of releases) {
    const isApplied = !previous && !run && entries.some((other) => other.applied && sameEntry(other, entry));
    if (stateful && render && isApplied) applied.push({ entry, digest, serial, render });
  }
  return applied;
}
