import type { VNode } from 'preact';
import type { CauseGroup, UpgradeReport } from '../protocol.js';
import { byName } from './filters.js';
import type { Fleet } from './live.js';
import {
  Bar,
  ClusterLinks,
  count,
  Pending,
  Section,
  SetLink,
  Status,
  Table,
  Time,
  type PageProps,
  type Tone,
} from './parts.js';
import { useTask } from './requests.js';
import { replaceParams } from './route.js';

export function UpgradePage({ fleet, params }: PageProps): VNode {
  const [{ running, finished, fault }, start] = useTask<UpgradeReport>('upgrade');
  const to = params.to ?? finished?.result.to ?? suggestNextVersion(fleet);
  const check = (event: Event): void => {
    event.preventDefault();
    const typed = new FormData(event.target as HTMLFormElement).get('to');
    if (running || typeof typed !== 'string') return;
    replaceParams({ to: typed.trim() });
    start({ to: typed.trim() });
  };
  return (
    <>
      <h1>Kubernetes upgrade</h1>
      <p class="muted">
        Renders each cluster's sets as they would be on a later Kubernetes version. It reads the clusters through their
        kubeconfig Secrets, and writes nothing.
      </p>
      <form class="tools" onSubmit={check}>
        <label>
          Which clusters are fit for Kubernetes{' '}
          <input key={to} name="to" size={8} defaultValue={to} placeholder="e.g. 1.35" required />
        </label>
        <button aria-disabled={running !== undefined}>Check</button>
        <span class="muted" aria-live="polite">
          {running && `Checked ${running.done} of ${count(running.total, 'cluster')}…`}
          {finished?.result.to === to && (
            <>
              Checked <Time at={finished.time} />
            </>
          )}
        </span>
      </form>
      {fault && <Pending fault={fault} />}
      {finished?.result.to === to && <Report fleet={fleet} report={finished.result} />}
    </>
  );
}

function Report({ fleet, report }: { fleet: Fleet; report: UpgradeReport }): VNode {
  const { to, problems, warnings, changes } = report;
  const clusters = report.clusters.filter(({ isThere }) => !isThere);
  const thereCount = report.clusters.length - clusters.length;
  const fit = clusters
    .filter((cluster) => cluster.fit)
    .map(({ key }) => key)
    .sort(byName);
  const unchecked = problems.filter(({ sets }) => sets.length === 0);
  const uncheckedCount = new Set(unchecked.flatMap((cause) => cause.clusters)).size;
  if (clusters.length === 0)
    return (
      <p class="note">
        {thereCount > 0 ? `Every cluster runs ${to} or a later version.` : 'There is no cluster to check.'}
      </p>
    );
  return (
    <>
      <div class="callout">
        <span class="tally">
          <Bar
            parts={[
              ['ready', fit.length],
              ['failed', clusters.length - fit.length],
            ]}
            total={clusters.length}
          />
          <Status tone={fit.length === clusters.length ? 'ready' : 'failed'}>
            {fit.length} of {count(clusters.length, 'cluster')} fit for Kubernetes {to}
            {uncheckedCount > 0 && `, and ${uncheckedCount} not checked`}
            {thereCount > 0 && `. ${thereCount} more run it or a later one`}
          </Status>
        </span>
      </div>
      <Findings fleet={fleet} title="Not fit" tone="failed" causes={problems.filter(({ sets }) => sets.length > 0)} />
      <Findings fleet={fleet} title="Not checked" tone="held" causes={unchecked} />
      <Findings fleet={fleet} title="Warnings" tone="held" causes={warnings} />
      <Findings fleet={fleet} title="What would change" tone="moving" causes={changes} />
      {fit.length > 0 && (
        <Section title="Fit">
          <ClusterLinks fleet={fleet} clusters={fit} few={30} />
        </Section>
      )}
    </>
  );
}

interface FindingsProps {
  fleet: Fleet;
  title: string;
  tone: Tone;
  causes: CauseGroup[];
}

function Findings({ fleet, title, tone, causes }: FindingsProps): VNode | null {
  if (causes.length === 0) return null;
  return (
    <Section title={title}>
      <Table columns={['Finding', 'Sets', 'Clusters']}>
        {causes.map(({ id, reason, message, sets, clusters }) => (
          <tr key={id}>
            <td class="text half">
              <Status tone={tone}>{reason}</Status> {message}
            </td>
            <td>
              {sets.map((set) => (
                <div key={set}>
                  <SetLink fleet={fleet} set={set} />
                </div>
              ))}
            </td>
            <td class="text">
              <ClusterLinks fleet={fleet} clusters={clusters.toSorted(byName)} />
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

/** The minor version after the highest in the Clusters' topologies. Empty if none has one. */
function suggestNextVersion({ rows }: Fleet): string {
  const minors = [...rows.values()]
    .map(({ kubernetes = '' }) => /^v?1\.(\d+)/.exec(kubernetes)?.[1])
    .filter((minor) => minor !== undefined);
  return minors.length > 0 ? `1.${Math.max(...minors.map(Number)) + 1}` : '';
}
