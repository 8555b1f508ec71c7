import { MultiMap } from './multi-map.js';

/** Called with an input's key before the input is read, so that no change after the read is missed. */
export type Track = (input: string) => void;

/** For a command, which reads its inputs once. */
export const UNTRACKED: Track = () => undefined;

/** Remembers which inputs each reconcile last read, and wakes it when one of them changes. */
export class Dependencies {
  private readonly wakers = new MultiMap<(input: string) => void>();
  private readonly inputs = new Map<string, Set<string>>();

  /** Forgets what the reader read before. */
  begin(reader: string, wake: (input: string) => void): Track {
    for (const input of this.inputs.get(reader) ?? []) this.wakers.delete(input, reader);
    this.inputs.delete(reader);
    return (input) => {
      this.inputs.set(reader, (this.inputs.get(reader) ?? new Set<string>()).add(input));
      this.wakers.set(input, reader, wake);
    };
  }

  /** `by` is the reader that made the change, and so knows of it. */
  changed(input: string, by?: string): void {
    for (const [reader, wake] of this.wakers.entries(input)) if (reader !== by) wake(input);
  }
}
