import type { IncomingHttpHeaders } from 'node:http';
import type { AbortableRead, ClusterBudget } from './budget.js';
import { STREAM_WINDOW_BYTES } from './channel.js';
import { ReplyError } from './errors.js';
import { JsonCutter, type Cut, type CutterSink } from './json-cutter.js';
import type { Exchange, ReplyControl, Transport } from './transport.js';

/** How a reply is to be split, and who gets the pieces. */
export interface Receiver extends Omit<CutterSink, 'check'> {
  cut: Cut;
}

/** The limit for the management cluster, which has no budget. */
const MAX_TRUSTED_BYTES = 128 * 1024 * 1024;

/** Deeper objects would overflow the stack of the recursive code that walks them. */
const MAX_DEPTH = 1000;

/** The fixed cost of handling a chunk, counted as bytes. */
const CHUNK_BYTES = 256;

/** A reply of this size is never paced, since Outfitter's own requests limit the rate of such replies. */
const SMALL_REPLY_BYTES = 16 * 1024;

/** Reads the reply to one request, or all pages of one list, within its cluster's budget. */
export class ReplyReader<Item = never> implements AbortableRead {
  private items: Item[] = [];
  private itemBytes = 0;
  private receivedBytes = 0;
  private isPaused = false;
  private isClosed = false;
  /** When the watch event that is still incomplete began. */
  private eventSince: number | undefined;
  private control: ReplyControl | undefined;
  private cutter: JsonCutter | undefined;
  private failure: Error | undefined;

  constructor(private readonly budget: ClusterBudget | undefined) {}

  /** Resolves when the whole reply has gone to the receiver. */
  async receive(
    transport: Transport,
    request: Omit<Exchange, 'sent' | 'head' | 'data'>,
    chooseReceiver: (status: number, headers: IncomingHttpHeaders) => Receiver,
  ): Promise<void> {
    this.throwIfFailed();
    await transport.send({
      ...request,
      sent: (control) => (this.control = control),
      head: (status, headers) => this.begin(chooseReceiver(status, headers)),
      data: (chunk) => this.read(chunk),
    });
    this.cutter?.end();
    this.reserveMemory();
    this.throwIfFailed();
  }

  addItem(item: Item, bytes: number): void {
    this.items.push(item);
    this.itemBytes += bytes;
  }

  /** A reader that has failed has dropped its items, which must not pass for an empty list. */
  allItems(): Item[] {
    this.throwIfFailed();
    return this.items;
  }

  fail(error: Error): void {
    this.failure ??= error;
    this.close();
    this.control?.fail(error);
  }

  close(): void {
    this.isClosed = true;
    this.items = [];
    this.cutter?.clear();
    this.budget?.reserve(this, 0);
  }

  private throwIfFailed(): void {
    const failure = this.budget?.exceeded ?? this.failure;
    if (failure) throw failure;
  }

  private begin({ cut, piece, item }: Receiver): void {
    const subject = cut === 'lines' ? 'a watch event' : 'a reply';
    this.cutter = new JsonCutter(cut, {
      item,
      piece: (text, size) => {
        this.eventSince = undefined;
        piece(text, size);
      },
      check: (size, depth) => this.checkPiece(subject, size, depth),
    });
  }

  private checkPiece(subject: string, size: number, depth: number): void {
    const { budget } = this;
    // The chunk may contain further pieces after one that failed the reader.
    this.throwIfFailed();
    if (!budget && size > MAX_TRUSTED_BYTES) throw new ReplyError(`${subject} is too large`);
    if (budget && size > budget.limits.maxReplyBytes) throw budget.exceed(subject, 'maxReplyBytes');
    if (budget && depth > MAX_DEPTH) throw budget.exceed(subject, { fixed: `${MAX_DEPTH} levels of nesting` });
  }

  private read(chunk: Buffer): void {
    const { budget, cutter } = this;
    const startedAt = performance.now();
    const bytes = (cutter?.write(chunk) ?? 0) + CHUNK_BYTES;
    if (!budget) return;
    if (cutter?.cut === 'lines') this.checkWatch(budget, bytes);
    this.receivedBytes += chunk.length;
    if (this.receivedBytes > SMALL_REPLY_BYTES) this.pause(budget.pace(bytes, performance.now() - startedAt));
    this.reserveMemory();
  }

  private checkWatch(budget: ClusterBudget, bytes: number): void {
    budget.noteWatchTraffic(bytes);
    if (!this.cutter?.buffered) return;
    this.eventSince ??= performance.now();
    const eventMs = performance.now() - this.eventSince;
    if (eventMs > budget.limits.maxRequestMs) throw budget.exceed('a watch event', 'maxRequestMs');
  }

  private pause(ms: number): void {
    if (ms === 0) return;
    const { control } = this;
    this.isPaused = true;
    control?.pause();
    setTimeout(() => {
      this.isPaused = false;
      this.reserveMemory();
      control?.resume();
    }, ms);
  }

  private reserveMemory(): void {
    if (this.isClosed) return;
    // A server may send a paused stream one more window, which waits inside Node.js.
    const unread = this.isPaused ? STREAM_WINDOW_BYTES : 0;
    this.budget?.reserve(this, this.itemBytes + unread + (this.cutter?.buffered ?? 0));
  }
}
