import { MultiMap } from '../lib/multi-map.js';

/**
 * Called with an input's key before the input is read, so that no change after the read is missed. With `later`, a change
 * brings another reconcile but does not supersede this one, which reads the input again before it relies on it. With
 * `never`, what has been read of the input so far no longer matters.
 */
export type Track = (input: string, when?: 'later' | 'never') => void;

/** For a command, which reads its inputs once. */
export const UNTRACKED: Track = () => undefined;

/** Remembers which inputs each reconcile last read, and wakes it when one of them changes. */
export class Dependencies {
  private readonly wakers = new MultiMap<(input: string) => void>();
  private readonly inputs = new Map<string, Set<string>>();

  /** Forgets what the reader read before. */
  begin(reader: string, wake: (input: string, when?: 'later') => void): Track {
    for (const input of this.inputs.get(reader) ?? []) this.wakers.delete(input, reader);
    this.inputs.delete(reader);
    return (input, when) => {
      const known = this.inputs.get(reader) ?? new Set<string>();
      if (when === 'never') {
        known.delete(input);
        this.wakers.delete(input, reader);
        return;
      }
      if (when && known.has(input)) return;
      this.inputs.set(reader, known.add(input));
      this.wakers.set(input, reader, when ? (changed): void => wake(changed, when) : wake);
    };
  }

  /** `by` is the reader that made the change, and so knows of it. */
  changed(input: string, by?: string): void {
    for (const [reader, wake] of this.wakers.entries(input)) if (reader !== by) wake(input);
  }
}
