import type { VNode } from 'preact';
import { newestFirst } from '../../reports/version-query.js';
import type { EntryVersions } from '../protocol.js';
import { byName } from './filters.js';
import type { Fleet } from './live.js';
import { count, Pending, Section, SetLink, Status, Table, Time, type PageProps } from './parts.js';
import { useTask } from './requests.js';
import { fleetHref } from './route.js';

/** One version of one of a set's add-ons or charts, and how many clusters run it. */
interface VersionLine {
  set: string;
  name: string;
  /** Absent if no cluster has the entry. */
  version?: string;
  clusters: number;
  /** On how many of those the set has failed. */
  failed: number;
}

export function VersionsPage({ fleet }: PageProps): VNode {
  return (
    <>
      <h1>Versions</h1>
      <VersionsSection fleet={fleet} />
    </>
  );
}

/** Which clusters run each version. The repositories are asked for newer ones only on request. */
export function VersionsSection({ fleet, set }: { fleet: Fleet; set?: string }): VNode {
  const [{ running, finished, fault }, start] = useTask<EntryVersions[]>('outdated');
  const lines = listVersionLines(fleet).filter((line) => !set || line.set === set);
  const aside = lines.length > 0 && (
    <>
      <button onClick={() => running ?? start()} aria-disabled={running !== undefined}>
        Check for newer versions
      </button>
      <span class="muted" aria-live="polite">
        {running && `Asking the repositories… ${running.total > 0 ? `${running.done} of ${running.total}` : ''}`}
        {finished && (
          <>
            Checked <Time at={finished.time} />
          </>
        )}
      </span>
    </>
  );
  return (
    <Section title="Add-ons and charts" aside={aside}>
      {fault && <Pending fault={fault} />}
      {lines.length === 0 ? (
        <p class="muted">No set has an Addon or a HelmChart.</p>
      ) : (
        <VersionTable fleet={fleet} lines={lines} showsSet={!set} results={finished?.result ?? running?.soFar ?? []} />
      )}
    </Section>
  );
}

interface VersionTableProps {
  fleet: Fleet;
  lines: VersionLine[];
  showsSet: boolean;
  /** What the last check for newer versions found. */
  results: EntryVersions[];
}

function VersionTable({ fleet, lines, showsSet, results }: VersionTableProps): VNode {
  return (
    <Table columns={['Name', showsSet && 'Set', 'Version', 'Runs on', 'Newer']}>
      {lines.map((line, index) => {
        const { name, version, clusters, failed } = line;
        const isRepeat = lines[index - 1]?.name === name && lines[index - 1]?.set === line.set;
        const checked = findCheckResult(results, line);
        return (
          <tr key={`${line.set} ${name} ${version}`} class={isRepeat ? 'repeat' : undefined}>
            <th scope="row">{name}</th>
            {showsSet && <td>{!isRepeat && <SetLink fleet={fleet} set={line.set} />}</td>}
            <td>{version}</td>
            <td>
              {version ? (
                <a href={fleetHref({ set: line.set, addon: name, version })}>{count(clusters, 'cluster')}</a>
              ) : (
                'no cluster'
              )}{' '}
              {failed > 0 && <Status tone="failed">{failed === clusters ? 'Failed' : `${failed} failed`}</Status>}
            </td>
            <td class="text">
              {checked ? (
                <Newer {...checked} hasFailed={failed > 0 && failed === clusters} />
              ) : (
                <span class="muted">Not checked</span>
              )}
            </td>
          </tr>
        );
      })}
    </Table>
  );
}

function findCheckResult(results: EntryVersions[], { set, name, version }: VersionLine): EntryVersions | undefined {
  return results.find(
    (result) =>
      `${result.namespace}/${result.set}` === set && result.name === name && (!version || result.current === version),
  );
}

function Newer({ hasFailed, ...versions }: EntryVersions & { hasFailed: boolean }): VNode {
  const { wanted, layers, inRange, beyondRange, newerChart, otherKubernetes, minorBehind, outdated, problem } =
    versions;
  const offer = (version: string | undefined, text: string): VNode | undefined =>
    version === undefined ? undefined : (
      <div>
        <Status tone="moving">{version}</Status> {text}
      </div>
    );
  return (
    <>
      {offer(inRange, `is within "${wanted}"`)}
      {offer(
        beyondRange,
        `needs an edit of ${layers ? `the layer ${layers.join(' and ')}` : 'the set'}, which has "${wanted}"`,
      )}
      {offer(
        newerChart?.version,
        `of the chart ${newerChart?.name} is out, and the catalog has ${newerChart?.inCatalog}`,
      )}
      {problem && (
        <div>
          <Status tone="failed">{problem.reason}</Status> {problem.message}
        </div>
      )}
      {!outdated && !problem && (hasFailed ? 'There is no newer version' : <Status tone="ready">Up to date</Status>)}
      {minorBehind && <div class="muted">{minorBehind.message}</div>}
      {otherKubernetes && (
        <div class="muted">
          {otherKubernetes.version} is for Kubernetes {otherKubernetes.kubernetes}
        </div>
      )}
    </>
  );
}

function listVersionLines({ rows, sets }: Fleet): VersionLine[] {
  const lines = new Map<string, VersionLine>();
  for (const [set, { versions, state }] of [...rows.values()].flatMap(({ cells }) => Object.entries(cells))) {
    for (const { name, version } of versions) {
      const key = `${set} ${name} ${version}`;
      const { clusters = 0, failed = 0 } = lines.get(key) ?? {};
      lines.set(key, { set, name, version, clusters: clusters + 1, failed: failed + Number(state === 'failed') });
    }
  }
  const installed = [...lines.values()];
  const unused = sets.flatMap(({ name: set, entries }) =>
    entries
      .filter(({ kind }) => kind === 'Addon' || kind === 'HelmChart')
      .filter(({ name }) => !installed.some((line) => line.set === set && line.name === name))
      .map(({ name }): VersionLine => ({ set, name, clusters: 0, failed: 0 })),
  );
  return [...installed, ...unused].sort(
    (a, b) => byName(a.name, b.name) || byName(a.set, b.set) || newestFirst(a.version ?? '', b.version ?? ''),
  );
}
