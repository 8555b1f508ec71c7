import { Readable, type Writable } from 'node:stream';

/** The characters that are encoded at a time, which is the size of an HTTP/2 frame. */
const SLICE = 16 * 1024;

/** A request's body. The parts of a large one are not joined, so a text that goes to many clusters is in memory once. */
export class Body {
  private readonly parts: string[];

  constructor(...parts: string[]) {
    this.parts = parts;
  }

  get length(): number {
    return this.parts.reduce((sum, part) => sum + part.length, 0);
  }

  get bytes(): number {
    return this.parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
  }

  /** Ends the stream. A large body is encoded one slice at a time, as fast as the server takes it. */
  writeTo(stream: Writable): void {
    if (this.length <= SLICE) stream.end(this.parts.join(''));
    else Readable.from(this.slices()).pipe(stream);
  }

  private *slices(): Generator<string> {
    for (const part of this.parts) {
      for (let start = 0; start < part.length;) {
        // The two halves of a surrogate pair are encoded together.
        const splitsPair = (part.codePointAt(start + SLICE - 1) ?? 0) > 0xffff;
        const end = start + SLICE + (splitsPair ? 1 : 0);
        yield part.slice(start, end);
        start = end;
      }
    }
  }
}
