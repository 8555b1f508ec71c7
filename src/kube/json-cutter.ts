/** How a reply is split: the whole reply, each line of a watch, or each item of a list and then the list without them. */
export type Cut = 'whole' | 'lines' | 'items';

export interface CutterSink {
  /** `size` is about the bytes that the text takes once it is parsed. */
  piece(text: string, size: number): void;
  /** Only for `items`. In the list that follows as a piece, each of them is a 0. */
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

/** Past this length, a native search for the end of a string is faster than the loop. */
const SHORT_STRING = 64;
const PLACEHOLDER = Buffer.from('0');
const EMPTY = Buffer.alloc(0);

/**
 * Cuts JSON into pieces as it arrives, and measures each before anyone parses it. So a list is never in memory as one
 * text, and no call to `JSON.parse` takes longer than one object does. It does not validate.
 */
export class JsonCutter {
  private readonly outer = new Piece();
  private readonly item = new Piece();
  private current = this.outer;
  private inString = false;
  private escaped = false;
  private inArray = false;
  private depth = 0;
  private deepest = 0;

  constructor(
    private readonly cut: Cut,
    private readonly sink: CutterSink,
  ) {}

  /** The memory that holds what is not complete yet. */
  get buffered(): number {
    return this.outer.capacity + this.item.capacity;
  }

  /** Returns roughly the memory that the chunk takes once parsed. */
  write(chunk: Buffer): number {
    const [byLine, byItem] = [this.cut === 'lines', this.cut === 'items'];
    let { inString, escaped, depth } = this;
    let [from, tokens, skipFrom] = [0, 0, 0];
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === NEWLINE && byLine) {
        if (at > from || this.outer.size > 0) this.handOn(chunk.subarray(from, at));
        tokens++;
        from = at + 1;
        inString = escaped = false;
        depth = 0;
      } else if (inString) {
        if (escaped) escaped = false;
        else if (byte === BACKSLASH) escaped = true;
        else if (byte === QUOTE) inString = false;
        else if (at > skipFrom) {
          at = endOfPlainText(chunk, at) - 1;
          skipFrom = at + SHORT_STRING;
        }
      } else if (byte === QUOTE) {
        inString = true;
        skipFrom = at + SHORT_STRING;
      } else if (byte === COMMA || byte === COLON || byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (byItem && byte === OPEN_OBJECT && depth === ITEM_DEPTH && this.inArray) {
          this.outer.add(chunk.subarray(from, at));
          this.outer.add(PLACEHOLDER);
          [from, this.current] = [at, this.item];
        }
        tokens++;
        this.current.tokens++;
        if (byte === COMMA || byte === COLON) continue;
        if (++depth === ITEM_DEPTH) this.inArray = byte === OPEN_ARRAY;
        if (depth > this.deepest) this.deepest = depth;
      } else if (
        (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) &&
        --depth === ITEM_DEPTH &&
        this.current === this.item
      ) {
        this.handOn(chunk.subarray(from, at + 1));
        [from, this.current] = [at + 1, this.outer];
      }
    }
    [this.inString, this.escaped, this.depth] = [inString, escaped, depth];
    this.current.add(chunk.subarray(from));
    this.sink.check(Math.max(this.outer.size, this.item.size), this.deepest);
    return chunk.length + tokens * TOKEN_BYTES;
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

  private handOn(tail: Buffer): void {
    const size = this.current.size + tail.length;
    this.sink.check(size, this.deepest);
    const text = this.current.take(tail);
    if (this.current === this.item) this.sink.item?.(text, size);
    else this.sink.piece(text, size);
  }
}

/** Where the next quote is, or the chunk ends, less the backslashes before that. The byte at `from` is neither. */
function endOfPlainText(chunk: Buffer, from: number): number {
  let end = chunk.indexOf(QUOTE, from);
  if (end < 0) end = chunk.length;
  while (chunk[end - 1] === BACKSLASH) end--;
  return end;
}

/** A growing piece of text. It copies what it is given, since a chunk of one byte may keep a whole read buffer alive. */
class Piece {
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
    [this.buffer, this.length, this.tokens] = [EMPTY, 0, 0];
  }
}
