/** How a reply is split: the whole reply, each line of a watch, or each item of a list and then the list without them. */
export type Cut = 'whole' | 'lines' | 'items';

export interface CutterSink {
  /** `size` is about the bytes that the text takes once it is parsed. */
  piece(text: string, size: number): void;
  /** Receives each item under the cut `items`. In the list that follows as a piece, each item is a 0. */
  item?(text: string, size: number): void;
  /** Called before any text is handed on. It throws to refuse the text. */
  check(size: number, depth: number): void;
}

/** The memory that each key, value and container takes beside its text. Parsed, `{}` takes twenty times its length. */
const TOKEN_BYTES = 32;

const NEWLINE = 0x0a;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const ITEM_DEPTH = 2;

const PLACEHOLDER = Buffer.from('0');
const EMPTY = Buffer.alloc(0);

/**
 * Cuts JSON into pieces as it arrives, and measures each before anyone parses it. So a list is never in memory as one
 * text, and no call to `JSON.parse` takes longer than one object does. It does not validate.
 */
export class JsonCutter {
  private readonly outer = new PendingText();
  private readonly item = new PendingText();
  private current = this.outer;
  /** The tokens in the chunk that is being written. */
  private tokens = 0;
  private inString = false;
  private escaped = false;
  private inArray = false;
  private depth = 0;
  private deepest = 0;

  constructor(
    readonly cut: Cut,
    private readonly sink: CutterSink,
  ) {}

  /** The memory that the incomplete pieces take. */
  get buffered(): number {
    return this.outer.capacity + this.item.capacity;
  }

  /** Returns roughly the memory that the chunk takes once parsed. */
  write(chunk: Buffer): number {
    this.tokens = 0;
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const boundary = this.scan(chunk[at]);
      if (boundary === 'lineEnd') {
        if (at > from || this.outer.size > 0) this.handOn(chunk.subarray(from, at));
        from = at + 1;
      } else if (boundary === 'itemStart') {
        this.outer.add(chunk.subarray(from, at));
        this.outer.add(PLACEHOLDER);
        from = at;
      } else if (boundary === 'itemEnd') {
        this.handOn(chunk.subarray(from, at + 1));
        this.current = this.outer;
        from = at + 1;
      }
    }
    this.current.add(chunk.subarray(from));
    this.sink.check(Math.max(this.outer.size, this.item.size), this.deepest);
    return chunk.length + this.tokens * TOKEN_BYTES;
  }

  /** A last line that has no newline was cut short, and is dropped. */
  end(): void {
    this.current = this.outer;
    if (this.cut !== 'lines') this.handOn(EMPTY);
  }

  clear(): void {
    this.outer.clear();
    this.item.clear();
  }

  /** Follows strings and nesting through one byte, and tells if a piece begins or ends there. */
  private scan(byte: number | undefined): 'lineEnd' | 'itemStart' | 'itemEnd' | undefined {
    if (byte === NEWLINE && this.cut === 'lines') return this.endLine();
    if (this.inString) {
      this.inString = this.escaped || byte !== QUOTE;
      this.escaped = !this.escaped && byte === BACKSLASH;
      return undefined;
    }
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) return this.openContainer(byte);
    if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) return this.closeContainer();
    if (byte === COMMA || byte === COLON) this.countToken();
    this.inString = byte === QUOTE;
    return undefined;
  }

  private endLine(): 'lineEnd' {
    this.tokens++;
    this.inString = false;
    this.escaped = false;
    this.depth = 0;
    return 'lineEnd';
  }

  private openContainer(byte: number): 'itemStart' | undefined {
    const isItem = this.cut === 'items' && byte === OPEN_OBJECT && this.depth === ITEM_DEPTH && this.inArray;
    if (isItem) this.current = this.item;
    this.countToken();
    this.depth++;
    this.deepest = Math.max(this.deepest, this.depth);
    if (this.depth === ITEM_DEPTH) this.inArray = byte === OPEN_ARRAY;
    return isItem ? 'itemStart' : undefined;
  }

  private closeContainer(): 'itemEnd' | undefined {
    this.depth--;
    return this.depth === ITEM_DEPTH && this.current === this.item ? 'itemEnd' : undefined;
  }

  private countToken(): void {
    this.tokens++;
    this.current.tokens++;
  }

  private handOn(tail: Buffer): void {
    const size = this.current.size + tail.length;
    this.sink.check(size, this.deepest);
    const text = this.current.take(tail);
    if (this.current === this.item) this.sink.item?.(text, size);
    else this.sink.piece(text, size);
  }
}

/** A growing piece of text. Bytes are copied in, since a chunk of one byte may pin a whole read buffer in memory. */
class PendingText {
  tokens = 0;
  private buffer = EMPTY;
  private length = 0;

  get size(): number {
    return this.length + this.tokens * TOKEN_BYTES;
  }

  get capacity(): number {
    return this.buffer.length;
  }

  add(bytes: Buffer): void {
    const length = this.length + bytes.length;
    if (length > this.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(length, Math.ceil(this.buffer.length * 1.5)));
      this.buffer.copy(larger, 0, 0, this.length);
      this.buffer = larger;
    }
    this.length += bytes.copy(this.buffer, this.length);
  }

  take(tail: Buffer): string {
    if (this.length > 0) this.add(tail);
    const text = this.length > 0 ? this.buffer.toString('utf8', 0, this.length) : tail.toString();
    this.clear();
    return text;
  }

  clear(): void {
    this.buffer = EMPTY;
    this.length = 0;
    this.tokens = 0;
  }
}
