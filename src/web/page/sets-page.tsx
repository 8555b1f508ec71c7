import type { VNode } from 'preact';
import type { SetView } from '../protocol.js';
import { describeActivity } from './attention.js';
import { Bar, Empty, Section, SetLink, Status, Table, type PageProps } from './parts.js';
import { fleetHref } from './route.js';

const COUNTED = ['ready', 'failed', 'waiting', 'paused'] as const;

export function SetsPage({ fleet }: PageProps): VNode {
  if (fleet.sets.length + fleet.catalogs.length === 0)
    return <Empty title="There are no sets">A ClusterResourceSet says what to install, and on which clusters.</Empty>;
  return (
    <>
      <h1>Sets</h1>
      <Table columns={['Set', 'Clusters', 'Revision', 'Activity']}>
        {fleet.sets.map((set) => {
          const activity = describeActivity(set);
          return (
            <tr key={set.name}>
              <th scope="row">
                <SetLink fleet={fleet} set={set.name} />
              </th>
              <td>
                <Tally set={set} />
              </td>
              <td>
                <code>{set.rollout?.revision ?? set.revision}</code>
              </td>
              <td class="text">
                {activity && <Status tone={activity.tone}>{activity.label}</Status>}{' '}
                <span class="muted">{activity?.message}</span>
              </td>
            </tr>
          );
        })}
      </Table>
      {fleet.catalogs.length > 0 && (
        <Section title="Catalogs">
          <Table columns={['Catalog', 'State']}>
            {fleet.catalogs.map(({ name, ready, message }) => (
              <tr key={name}>
                <th scope="row">{fleet.nameOf(name)}</th>
                <td class="text">
                  <Status tone={ready ? 'ready' : 'failed'}>{ready ? 'Ready' : 'Not ready'}</Status> {message}
                </td>
              </tr>
            ))}
          </Table>
        </Section>
      )}
    </>
  );
}

/** The set's clusters by state, each count a link to them. */
export function Tally({ set }: { set: SetView }): VNode {
  const total = COUNTED.reduce((sum, state) => sum + set[state], 0);
  if (total === 0) return <span class="muted">Selects no cluster</span>;
  return (
    <span class="tally">
      <Bar parts={COUNTED.map((state) => [state, set[state]])} total={total} />
      {COUNTED.filter((state) => set[state] > 0).map((state) => (
        <a key={state} href={fleetHref({ set: set.name, state })}>
          {set[state].toLocaleString('en')} {state}
        </a>
      ))}
    </span>
  );
}
