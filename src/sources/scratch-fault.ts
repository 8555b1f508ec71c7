import { getSystemErrorMap } from 'node:util';

/**
 * For an error of this machine, such as a full disk, words that blame neither the chart nor its repository. They leave out
 * the scratch folder's name, which differs in each try. Any other error is thrown again.
 */
export function scratchFault(error: unknown): string {
  const { errno, syscall } = error as NodeJS.ErrnoException;
  const [code, cause] = getSystemErrorMap().get(errno ?? 0) ?? [];
  if (!syscall || !code) throw error;
  const failure = syscall.startsWith('spawn') ? 'start helm' : 'use its temporary folder';
  return `Outfitter cannot ${failure}: ${cause} (${code})`;
}
