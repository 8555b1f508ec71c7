import type { VNode } from 'preact';
import { REASON_LABELS } from '../../history/labels.js';
import type { FleetChange, FleetHistory } from '../protocol.js';
import type { Fleet } from './live.js';
import { ClusterLinks, count, Pending, Section, SetLink, Status, Table, Time, type PageProps } from './parts.js';
import { useAnswer } from './requests.js';
import { hereWith, setHref } from './route.js';

interface HistoryProps {
  fleet: Fleet;
  set?: string;
  cluster?: string;
  since?: string;
}

const PERIODS = { '12h': '12 hours', '24h': '24 hours', '168h': '7 days', '': 'All kept' };
const REFRESH_MS = 1500;

export function HistoryPage({ fleet, params: { since } }: PageProps): VNode {
  return (
    <>
      <div class="heading">
        <h1>History</h1>
        <Periods since={since} />
      </div>
      <Changes fleet={fleet} since={since} />
    </>
  );
}

export function HistorySection(props: HistoryProps): VNode {
  return (
    <Section title="History" aside={<Periods since={props.since} />}>
      <Changes {...props} />
    </Section>
  );
}

function Periods({ since = '' }: { since?: string }): VNode {
  return (
    <span class="choices">
      {Object.entries(PERIODS).map(([period, label]) => (
        <a key={period} href={hereWith({ since: period })} aria-current={period === since}>
          {label}
        </a>
      ))}
    </span>
  );
}

function Changes({ fleet, ...scope }: HistoryProps): VNode {
  const { value, fault } = useAnswer<FleetHistory>('history', scope, fleet, REFRESH_MS);
  if (!value) return <Pending fault={fault} />;
  if (value.changes.length === 0) return <p class="muted">No change is recorded{scope.since && ' in this period'}.</p>;
  const columns = ['When', !scope.set && 'Set', !scope.cluster && 'Clusters', 'Why', 'What'];
  return (
    <>
      <Table columns={columns}>
        {value.changes.map((change) => (
          <tr key={`${change.set} ${change.clusters[0]} ${change.firstTime} ${change.message} ${change.revision}`}>
            <td>
              <Time at={change.time} />
              {change.firstTime && change.firstTime.slice(0, 16) !== change.time.slice(0, 16) && (
                <div class="muted">
                  from <Time at={change.firstTime} />
                </div>
              )}
            </td>
            {!scope.set && (
              <td>
                <SetLink fleet={fleet} set={change.set} />
              </td>
            )}
            {!scope.cluster && (
              <td class="text">
                <ClusterLinks fleet={fleet} clusters={change.clusters} total={change.clusterCount} few={2} />
              </td>
            )}
            <td class="text">
              <b>{REASON_LABELS[change.reason] ?? change.reason}</b> {change.count && `${change.count} times `}
              {change.incomplete && <Status tone="waiting">not applied in full</Status>}
              <div class="muted">{change.message}</div>
            </td>
            <td class="text">
              <ChangeDetails fleet={fleet} change={change} />
            </td>
          </tr>
        ))}
      </Table>
      {value.omitted > 0 && <p class="muted">"outfitter history" also shows {count(value.omitted, 'older change')}.</p>}
    </>
  );
}

function ChangeDetails({ fleet, change }: { fleet: Fleet; change: FleetChange }): VNode {
  const { set, versions = [], objects = [], objectCount, previousRevision: before, revision } = change;
  const stored = fleet.sets.find(({ name }) => name === set)?.rollout?.storedRevisions ?? [];
  const isComparable = [before, revision].every((id) => id && stored.includes(id));
  return (
    <>
      {versions.map(({ kind, name, from, to }) => (
        <div key={`${kind} ${name}`}>
          {name} <b>{describeVersionChange(from, to)}</b>
        </div>
      ))}
      {before && (
        <div>
          <code>{`${before} → ${revision}`}</code>{' '}
          {isComparable && <a href={setHref(set, { from: before, to: revision })}>Diff</a>}
        </div>
      )}
      {objects.length > 0 && (
        <details open={objectCount === 1}>
          <summary>{count(objectCount, 'object')}</summary>
          {objects.map(({ action, object }) => (
            <div key={object}>
              <span class="muted">{action}</span> {object}
            </div>
          ))}
          {objectCount > objects.length && <div class="muted">and {objectCount - objects.length} more</div>}
        </details>
      )}
    </>
  );
}

function describeVersionChange(from: string | undefined, to: string | undefined): string {
  if (from && to) return `${from} → ${to}`;
  return to ?? `${from} removed`;
}
