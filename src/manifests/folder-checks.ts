import { groupOf } from '../api/object.js';
import type { EntryId } from '../api/set.js';
import { canonicalJson, sameJson, stringAt } from '../lib/json.js';
import { malformedInput, within } from './errors.js';
import type { FileReader } from './file-reader.js';
import { labelEntry, type SourceFile } from './job.js';
import type { Manifest } from './manifests.js';

/** Throws if no cluster could use this build of a Directory, so that the last good build stays in use. */
export function checkFolder(reader: FileReader, files: readonly SourceFile[], entry: EntryId): void {
  const seen = new Map<string, Manifest & { place: string }>();
  for (const file of files) {
    for (const { object, line } of reader.readUnchecked(file)) {
      const kind = stringAt(object, 'kind');
      const name = stringAt(object, 'metadata', 'name');
      const namespace = stringAt(object, 'metadata', 'namespace') ?? '';
      const group = groupOf(stringAt(object, 'apiVersion') ?? '');
      const key = canonicalJson([group, kind ?? '', namespace, name ?? '']);
      const earlier = seen.get(key);
      if (earlier && !sameJson(earlier.object, object)) {
        within(file, () => {
          const message = `${kind} ${name} is also in ${earlier.place}, line ${earlier.line}, with different content`;
          throw malformedInput(message, line);
        });
      }
      seen.set(key, { object, line, place: file.origin?.file ?? file.place });
    }
  }
  if (seen.size === 0) {
    within(labelEntry(entry), () => {
      throw malformedInput('its folder gives no object. To install nothing from it, remove the entry');
    });
  }
}
