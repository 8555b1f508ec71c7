// What a chart has looked up counts as secret. A run in which no lookup finds anything shows where that may have gone.
import { lookupMarkOf, type ChartFile, type ChartRequest } from '../../manifests/job.js';
import { wordsOf } from '../../manifests/redact.js';

/** Marks each file that `blindFiles` lacks, with those of its words that are neither there nor in the request. */
export function markLookedUp(files: ChartFile[], blindFiles: ChartFile[], request: ChartRequest): ChartFile[] {
  const blindDigests = new Set(blindFiles.map(({ digest }) => digest));
  const dependsOnLookup = (file: ChartFile): boolean => !blindDigests.has(file.digest);
  const places = new Set(files.filter(dependsOnLookup).map(({ place }) => place));
  const blindTexts = blindFiles.filter(({ place }) => places.has(place)).map(({ text }) => text);
  const publicWords = new Set([request.values, request.release, request.namespace, ...blindTexts].flatMap(wordsOf));
  return files.map((file) => {
    if (!dependsOnLookup(file)) return file;
    const ownWords = [...new Set(wordsOf(file.text))].filter((word) => !publicWords.has(word));
    return { ...file, lookedUp: ownWords.map(lookupMarkOf) };
  });
}
