// The small pieces that all pages use.
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Fault } from '../protocol.js';
import type { ShownState } from './filters.js';
import type { Fleet } from './live.js';
import { clusterHref, setHref, type Params } from './route.js';

export interface PageProps {
  fleet: Fleet;
  subject: string;
  params: Params;
}

export type Tone = ShownState | 'held' | 'moving' | 'none';

/** Each state has a shape of its own, so that none is told by colour alone. */
const SHAPES: Record<Tone, string> = {
  ready: 'M3 8.5l3.2 3.2L13 4.8',
  failed: 'M4 4l8 8M12 4l-8 8',
  waiting: 'M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.2l2 1.3',
  drifted: 'M3 6h10M3 10h10M10.5 2.5l-5 11',
  paused: 'M5.5 3.5v9M10.5 3.5v9',
  held: 'M4 14V2.5h8.5L10.5 5.5l2 3H4',
  moving: 'M2.5 8h10M9 4l4 4-4 4',
  none: 'M5 8h6',
};

const KEPT_ENDING = 7;

const TIME = new Intl.DateTimeFormat(undefined, {
  weekday: 'short',
  day: 'numeric',
  month: 'short',
  hour: '2-digit',
  minute: '2-digit',
  hourCycle: 'h23',
  timeZoneName: 'short',
});

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function Icon({ tone }: { tone: Tone }): VNode {
  return (
    <svg class={`icon ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Status({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <span class={`status ${tone}`}>
      <Icon tone={tone} />
      {children}
    </span>
  );
}

/** A time, shown in the reader's own time zone. */
export function Time({ at }: { at: string | number }): VNode {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return <>{at}</>;
  return (
    <time dateTime={date.toISOString()} title={date.toISOString()}>
      {TIME.format(date)}
    </time>
  );
}

/** A message from a status, with the times in it shown as all others are. */
export function Message({ text }: { text: string }): VNode {
  const parts = text.split(/(\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/);
  return <>{parts.map((part, index) => (index % 2 === 1 ? <Time key={index} at={part} /> : part))}</>;
}

/** A name that loses its middle if it does not fit, since names often differ only at their end. */
export function LongName({ name }: { name: string }): VNode {
  const cut = Math.max(name.length - KEPT_ENDING, 0);
  return (
    <span class="long-name" aria-label={name}>
      <span>{name.slice(0, cut)}</span>
      <span>{name.slice(cut)}</span>
    </span>
  );
}

export function Command({ text }: { text: string }): VNode {
  const [label, setLabel] = useState('Copy');
  const say = (outcome: string): void => {
    setLabel(outcome);
    setTimeout(() => setLabel('Copy'), 2000);
  };
  const copy = (): void =>
    void navigator.clipboard.writeText(text).then(
      () => say('Copied'),
      () => say('Not allowed'),
    );
  return (
    <span class="command">
      <code>{text}</code>
      <button onClick={copy} aria-live="polite">
        {label}
      </button>
    </span>
  );
}

/** Stands in the place of an answer that has failed, or has yet to come. */
export function Pending({ fault }: { fault?: Fault }): VNode {
  if (!fault) return <p class="muted">Loading…</p>;
  return (
    <p class="note" role="alert">
      <Status tone="failed">{fault.forbidden ? 'You lack a right to see this.' : 'This cannot be shown.'}</Status>{' '}
      {fault.message}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Section(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section aria-label={props.title}>
      <div class="heading">
        <h2>{props.title}</h2>
        {props.aside}
      </div>
      {props.children}
    </section>
  );
}

/** A column that is `false` is left out. */
export function Table({ columns, children }: { columns: (string | false)[]; children: ComponentChildren }): VNode {
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns
              .filter((name) => name !== false)
              .map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function SetLink({ fleet, set }: { fleet: Fleet; set: string }): VNode {
  return <a href={setHref(set)}>{fleet.nameOf(set)}</a>;
}

/** The first few clusters as links, and a button for the rest. */
export function ClusterLinks(props: { fleet: Fleet; clusters: string[]; total?: number; few?: number }): VNode {
  const { fleet, clusters, total = clusters.length, few = 3 } = props;
  const [isOpen, setOpen] = useState(false);
  const shown = isOpen ? clusters : clusters.slice(0, few);
  const rest = `and ${(total - shown.length).toLocaleString('en')} more`;
  return (
    <span class="names">
      {shown.map((key) => (
        <a key={key} href={clusterHref(key)}>
          {fleet.nameOf(key)}
        </a>
      ))}
      {isOpen && total > shown.length && <span class="muted">{rest}</span>}
      {clusters.length > few && (
        <button class="plain" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? 'show fewer' : rest}
        </button>
      )}
    </span>
  );
}

/** A bar of coloured parts. It is hidden from screen readers, since its counts are also given in words. */
export function Bar({ parts, total }: { parts: [Tone, number][]; total: number }): VNode {
  return (
    <span class="bar" aria-hidden="true">
      {parts.map(
        ([tone, amount]) =>
          amount > 0 && <span key={tone} class={tone} style={{ width: `${(100 * amount) / total}%` }} />,
      )}
    </span>
  );
}
