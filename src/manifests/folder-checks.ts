import { groupOf } from '../api/object.js';
import { describeEntry, type EntryId } from '../api/set.js';
import { canonicalJson, sameJson, stringAt } from '../lib/json.js';
import { malformedInput, within } from './errors.js';
import type { FileReader } from './file-reader.js';
import type { SourceFile } from './job.js';
import type { Manifest } from './manifests.js';

/** Throws for a Directory's build that no cluster could use, so that the last good one stays. */
export function checkFolder(reader: FileReader, files: readonly SourceFile[], entry: EntryId): void {
  const seen = new Map<string, Manifest & { place: string }>();
  for (const file of files) {
    for (const { object, line } of reader.readUnchecked(file)) {
      const [kind, own] = [stringAt(object, 'kind'), stringAt(object, 'metadata', 'name')];
      const group = groupOf(stringAt(object, 'apiVersion') ?? '');
      const key = canonicalJson([group, kind ?? '', stringAt(object, 'metadata', 'namespace') ?? '', own ?? '']);
      const earlier = seen.get(key);
      if (earlier && !sameJson(earlier.object, object)) {
        within(file, () => {
          const message = `${kind} ${own} is also in ${earlier.place}, line ${earlier.line}, with different content`;
          throw malformedInput(message, line);
        });
      }
      seen.set(key, { object, line, place: file.origin?.file ?? file.place });
    }
  }
  within({ place: describeEntry(entry), origin: { entry } }, () => {
    if (seen.size === 0)
      throw malformedInput('its folder gives no object. To install nothing from it, remove the entry');
  });
}
