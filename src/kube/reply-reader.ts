import type { IncomingHttpHeaders } from 'node:http';
import type { ClusterBudget, MemoryHolder } from './budget.js';
import { STREAM_WINDOW_BYTES } from './channel.js';
import { ReplyError } from './errors.js';
import { JsonCutter, type Cut, type CutterSink } from './json-cutter.js';
import type { Backlog } from './read-throttle.js';
import type { Exchange, ReplyControl, Transport } from './transport.js';

/** How a reply is to be split, and who gets the pieces. */
export interface Receiver extends Omit<CutterSink, 'check'> {
  cut: Cut;
}

type Request = Omit<Exchange, 'sent' | 'head' | 'data'>;

/** The limit for the management cluster, which has no budget. */
const MAX_TRUSTED_BYTES = 128 * 1024 * 1024;

/** Deeper objects would overflow the stack of the recursive code that walks them. */
const MAX_DEPTH = 1000;

/** The fixed cost of handling a chunk, counted as bytes. */
const CHUNK_BYTES = 256;

/** A reply of this size is never throttled, since Outfitter's own requests limit the rate of such replies. */
const SMALL_REPLY_BYTES = 16 * 1024;
const PAUSE_AT_BYTES = 256 * 1024;
const END = null;

/** Reads the reply to one request, or all pages of one list, within its cluster's memory budget and rate limit. */
export class ReplyReader<T = never> implements MemoryHolder, Backlog {
  private items: T[] = [];
  private itemBytes = 0;
  private queue: (Buffer | typeof END)[] = [];
  private queuedBytes = 0;
  private unthrottledBytes = 0;
  private isPaused = false;
  private isWatch = false;
  /** When the watch event that is still incomplete began. */
  private eventSince: number | undefined;
  private control: ReplyControl | undefined;
  private cutter: JsonCutter | undefined;
  private failure: Error | undefined;
  private onEnd: (() => void) | undefined;

  constructor(private readonly budget: ClusterBudget | undefined) {}

  get load(): number {
    return this.budget?.load ?? 0;
  }

  /** Resolves when the whole reply has gone to the receiver. */
  async receive(
    transport: Transport,
    request: Request,
    receiverFor: (status: number, headers: IncomingHttpHeaders) => Receiver,
  ): Promise<void> {
    this.throwIfFailed();
    await transport.send({
      ...request,
      sent: (control) => (this.control = control),
      head: (status, headers) => this.begin(receiverFor(status, headers)),
      data: (chunk) => this.arrive(chunk),
    });
    await new Promise<void>((resolve) => {
      this.onEnd = resolve;
      if (this.failure) resolve();
      else this.arrive(END);
    });
    this.throwIfFailed();
  }

  addItem(item: T, bytes: number): void {
    this.items.push(item);
    this.itemBytes += bytes;
  }

  /** A reader that has failed has dropped its items, which must not pass for an empty list. */
  allItems(): T[] {
    this.throwIfFailed();
    return this.items;
  }

  step(): boolean {
    const chunk = this.queue.shift();
    if (chunk === undefined) return false;
    if (chunk !== END) this.queuedBytes -= chunk.length + CHUNK_BYTES;
    if (this.queue.length === 0) this.setPaused(false);
    this.read(chunk);
    return this.queue.length > 0;
  }

  fail(error: Error): void {
    this.failure ??= error;
    this.close();
    this.control?.fail(error);
    this.onEnd?.();
  }

  close(): void {
    [this.items, this.queue] = [[], []];
    this.cutter?.clear();
    this.budget?.hold(this, 0);
  }

  private throwIfFailed(): void {
    const failure = this.budget?.exceeded ?? this.failure;
    if (failure) throw failure;
  }

  private begin({ cut, ...sink }: Receiver): void {
    const { budget } = this;
    this.isWatch = cut === 'lines';
    this.unthrottledBytes = cut === 'whole' ? SMALL_REPLY_BYTES : 0;
    const subject = this.isWatch ? 'a watch event' : 'a reply';
    const check = (size: number, depth: number): void => {
      // The chunk may hold further pieces after one that failed the reader.
      this.throwIfFailed();
      if (!budget && size > MAX_TRUSTED_BYTES) throw new ReplyError(`${subject} is too large`);
      if (budget && size > budget.limits.maxReplyBytes) throw budget.exceed(subject, 'maxReplyBytes');
      if (budget && depth > MAX_DEPTH) throw budget.exceed(subject, { fixed: `${MAX_DEPTH} levels of nesting` });
    };
    const piece = (text: string, size: number): void => {
      this.eventSince = undefined;
      sink.piece(text, size);
    };
    this.cutter = new JsonCutter(cut, { ...sink, piece, check });
  }

  private arrive(chunk: Buffer | typeof END): void {
    if (this.failure) return this.control?.fail(this.failure);
    this.unthrottledBytes -= chunk?.length ?? 0;
    const isThrottled = this.queue.length > 0 || (this.unthrottledBytes < 0 && this.budget?.isBusy);
    if (!this.budget || !isThrottled) return this.read(chunk);
    this.queue.push(chunk);
    if (chunk !== END) this.queuedBytes += chunk.length + CHUNK_BYTES;
    if (this.queuedBytes > PAUSE_AT_BYTES) this.setPaused(true);
    this.budget.fleet.throttle.add(this);
    this.account();
  }

  private read(chunk: Buffer | typeof END): void {
    try {
      if (chunk === END) {
        this.cutter?.end();
        this.onEnd?.();
      } else {
        const bytes = (this.cutter?.write(chunk) ?? 0) + CHUNK_BYTES;
        this.budget?.noteRead(bytes);
        if (this.isWatch && this.budget) this.checkWatch(this.budget, bytes);
      }
      this.account();
    } catch (error) {
      this.fail(error as Error);
    }
  }

  private checkWatch(budget: ClusterBudget, bytes: number): void {
    budget.noteEvents(bytes, 0);
    if (!this.cutter?.buffered) return;
    this.eventSince ??= Date.now();
    if (Date.now() - this.eventSince > budget.limits.maxRequestMs) throw budget.exceed('a watch event', 'maxRequestMs');
  }

  private setPaused(isPaused: boolean): void {
    if (isPaused === this.isPaused) return;
    this.isPaused = isPaused;
    if (isPaused) this.control?.pause();
    else this.control?.resume();
  }

  /** A server may send a paused stream one more window, which waits inside Node.js. */
  private account(): void {
    if (this.failure) return;
    const unread = this.queuedBytes + (this.isPaused ? STREAM_WINDOW_BYTES : 0);
    this.budget?.hold(this, this.itemBytes + unread + (this.cutter?.buffered ?? 0));
  }
}
