// A set's stored revisions, and the diff between two of them.
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { RevisionDiff, RevisionHistory, SetView } from '../protocol.js';
import type { Fleet } from './live.js';
import { count, Pending, Status, Table, Time, type Tone } from './parts.js';
import { useAnswer } from './requests.js';
import { fleetHref, hereWith, replaceParams, type Params } from './route.js';

const RESULTS: Partial<Record<string, Tone>> = { Good: 'ready', Failed: 'failed', 'Rolling out': 'moving' };
const LINE_KINDS: Partial<Record<string, string>> = { '+': 'added', '-': 'removed', '@': 'muted' };
const MAX_LINES = 2000;

export function RevisionList({ fleet, set, params }: { fleet: Fleet; set: SetView; params: Params }): VNode {
  const version = `${set.revision} ${set.rollout?.revision} ${set.rollout?.phase}`;
  const { value, fault } = useAnswer<RevisionHistory>('revisions', { set: set.name }, version);
  if (!value) return <Pending fault={fault} />;
  const { history } = value;
  const { from, to } = chooseComparison(value, params);
  const picker = (name: 'from' | 'to', chosen: string): VNode => (
    <select
      aria-label={`Compare ${name}`}
      value={chosen}
      onChange={({ currentTarget }) => replaceParams({ from, to, [name]: currentTarget.value })}
    >
      {history.map(({ number, revision }) => (
        <option key={number} value={revision}>
          {number} ({revision})
        </option>
      ))}
    </select>
  );
  return (
    <>
      <RevisionTable fleet={fleet} set={set} revisions={value} />
      {from && to && (
        <>
          <p class="tools">
            <b>Diff</b> from {picker('from', from)} to {picker('to', to)}
          </p>
          <Diff set={set.name} from={from} to={to} isAskedFor={params.to !== undefined} />
        </>
      )}
    </>
  );
}

/** The revisions to compare: those in the address, or by default the newest with an earlier one. */
function chooseComparison({ history, lastGood }: RevisionHistory, params: Params): { from?: string; to?: string } {
  const to = params.to ?? history.at(-1)?.revision;
  if (params.from !== undefined) return { from: params.from, to };
  // An approver needs to see all that the waiting clusters would get, and they run the last good revision.
  if (!params.to && lastGood && lastGood !== to) return { from: lastGood, to };
  const index = history.findIndex(({ revision }) => revision === to);
  const base = history.find(({ revision }) => revision === history[index]?.base) ?? history[index - 1];
  return { from: base?.revision, to };
}

function RevisionTable({ fleet, set, revisions }: { fleet: Fleet; set: SetView; revisions: RevisionHistory }): VNode {
  const { history, current } = revisions;
  const runningRevisions = [...fleet.rows.values()].map(({ cells }) => cells[set.name]?.revision);
  return (
    <Table columns={['Revision', 'Created', 'Result', 'Runs on', 'Changed']}>
      {history.toReversed().map(({ number, revision, time, changes, result = 'Rolling out' }) => {
        const clusters = runningRevisions.filter((running) => running === revision).length;
        const changed = changes.join(', ');
        return (
          <tr key={number}>
            <th scope="row">
              {number} <code>{revision}</code> {revision === current && <span class="chip">target</span>}
            </th>
            <td>
              <Time at={time} />
            </td>
            <td>
              <Status tone={RESULTS[result] ?? 'none'}>{result}</Status>
            </td>
            <td>{clusters > 0 && <a href={fleetHref({ set: set.name, revision })}>{count(clusters, 'cluster')}</a>}</td>
            <td class="text">
              {number === history[0]?.number ? (
                changed
              ) : (
                <a href={hereWith({ from: '', to: revision })}>{changed || 'Diff'}</a>
              )}
            </td>
          </tr>
        );
      })}
    </Table>
  );
}

function Diff({ isAskedFor, ...wanted }: { set: string; from: string; to: string; isAskedFor: boolean }): VNode {
  const { value, fault } = useAnswer<RevisionDiff>('diff', wanted, '');
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isAskedFor) box.current?.scrollIntoView({ block: 'nearest' });
  }, [value, isAskedFor]);
  if (!value) return <Pending fault={fault} />;
  if (value.changes.length === 0) return <p class="muted">They do not differ.</p>;
  return (
    <div class="diff" ref={box} tabIndex={0} role="group" aria-label="Diff">
      {value.changes.map(({ part, action, fields }) => (
        <div key={part}>
          <h3>
            {part} <span class="muted">{action}</span>
          </h3>
          {fields.map(({ path, lines }, field) => (
            <pre key={field}>
              <b>{path}</b>
              {lines.slice(0, MAX_LINES).map((line, index) => (
                <span key={index} class={LINE_KINDS[line.charAt(0)]}>
                  {line}
                </span>
              ))}
              {lines.length > MAX_LINES && (
                <span class="muted">"outfitter rollout diff" shows {count(lines.length - MAX_LINES, 'more line')}</span>
              )}
            </pre>
          ))}
        </div>
      ))}
    </div>
  );
}
