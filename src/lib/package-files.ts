import { fileURLToPath } from 'node:url';

/** A file of the package, by its path from the root. This module lies two folders deep, in `src` and in the bundle. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
