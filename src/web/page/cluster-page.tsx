import type { VNode } from 'preact';
import type { ClusterDetail } from '../protocol.js';
import { cellsOf, worstState } from './filters.js';
import { HistorySection } from './history.js';
import type { Fleet } from './live.js';
import { Empty, Message, Pending, Section, SetLink, Status, Table, type PageProps, type Tone } from './parts.js';
import { useAnswer } from './requests.js';
import { fleetHref } from './route.js';

type InstallationDetail = ClusterDetail['installations'][number];

const REFRESH_MS = 500;

export function ClusterPage({ fleet, subject, params }: PageProps): VNode {
  const row = fleet.rows.get(subject);
  const { value, fault } = useAnswer<ClusterDetail>('cluster', { cluster: subject }, fleet, REFRESH_MS);
  if (!row)
    return <Empty title={`There is no Cluster ${subject}`}>It may have been deleted, or be out of your view.</Empty>;
  const worst = worstState(cellsOf(row));
  const { installations = [], otherSets = [], strays = [] } = value ?? {};
  return (
    <>
      <div class="heading">
        <h1>
          <small>Cluster</small> {fleet.nameOf(subject)}
        </h1>
        <Status tone={worst ?? 'none'}>{row.isDeleting ? 'being deleted' : (worst ?? 'no sets')}</Status>
        {row.kubernetes && <span class="muted">Kubernetes {row.kubernetes}</span>}
      </div>
      <p class="names">
        {Object.entries(row.labels).map(([name, text]) => (
          <a key={name} class="chip" href={fleetHref({ q: `${name}=${text}` })}>
            {name}={text}
          </a>
        ))}
      </p>
      <Section title="Add-ons">
        {!value && <Pending fault={fault} />}
        {value && installations.length === 0 && (
          <p class="muted">{row.isDeleting ? 'Its add-ons go with it.' : 'No set selects this cluster.'}</p>
        )}
        {strays.map((message) => (
          <p key={message} class="note">
            <Status tone="failed">SetNotFound</Status> {message}
          </p>
        ))}
        {installations.length > 0 && (
          <Table columns={['Set', 'State', 'Installed', 'Revision', 'Health', 'Details']}>
            {installations.map((installation) => (
              <InstallationRow
                key={installation.set}
                fleet={fleet}
                installation={installation}
                isCurrent={installation.set === params.set}
              />
            ))}
          </Table>
        )}
      </Section>
      <Holds fleet={fleet} installations={installations} />
      {otherSets.length > 0 && (
        <Section title="Sets that do not match">
          <Table columns={['Set', 'Why not']}>
            {otherSets.map(({ set, why }) => (
              <tr key={set} aria-current={set === params.set}>
                <SetHeader fleet={fleet} set={set} />
                <td class="text">{why}</td>
              </tr>
            ))}
          </Table>
        </Section>
      )}
      <HistorySection fleet={fleet} cluster={subject} since={params.since} />
    </>
  );
}

function InstallationRow(props: { fleet: Fleet; installation: InstallationDetail; isCurrent: boolean }): VNode {
  const { fleet, installation, isCurrent } = props;
  const { set, state, reason, message, resources, revision, pinned, drift, health, layers, valueFiles } = installation;
  return (
    <tr aria-current={isCurrent}>
      <SetHeader fleet={fleet} set={set} />
      <td>
        <Status tone={state}>{state === 'ready' ? 'Ready' : reason}</Status>
      </td>
      <td>
        {resources.map(({ kind, name, version, applied }) => (
          <div key={`${kind} ${name}`}>
            <span class="muted">{kind}</span> {name}{' '}
            {version && <a href={fleetHref({ addon: name, version })}>{version}</a>}
            {!applied && <span class="muted"> (not applied)</span>}
          </div>
        ))}
        {layers && <div class="muted">Layers: {layers.join(', ')}</div>}
        {valueFiles && <div class="muted">Value files: {valueFiles.join(', ')}</div>}
      </td>
      <td>
        <code>{revision}</code> {pinned && <span class="chip">pinned</span>}
      </td>
      <td title={health?.message}>
        <Status tone={conditionTone(health?.status)}>{health?.reason ?? 'Unknown'}</Status>
      </td>
      <td class={state === 'ready' && !drift ? 'text muted' : 'text'}>
        <Message text={message} />
        {health?.status === 'False' && health.message !== message && <div>{health.message}</div>}
        {drift && (
          <div>
            <Status tone="drifted">Drifted</Status> {drift}
          </div>
        )}
      </td>
    </tr>
  );
}

function Holds({ fleet, installations }: { fleet: Fleet; installations: InstallationDetail[] }): VNode | null {
  const holds = installations.flatMap(({ set, holds: ofSet = [] }) => ofSet.map((hold) => ({ set, ...hold })));
  if (holds.length === 0) return null;
  return (
    <Section title="Holds">
      <Table columns={['Set', 'Hold', 'State', 'Details']}>
        {holds.map(({ set, type, status, reason, message }) => (
          <tr key={`${set} ${type}`}>
            <SetHeader fleet={fleet} set={set} />
            <td>{type}</td>
            <td>
              <Status tone={reason === 'Holding' ? 'held' : conditionTone(status)}>{reason}</Status>
            </td>
            <td class="text">
              <Message text={message} />
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

function SetHeader({ fleet, set }: { fleet: Fleet; set: string }): VNode {
  return (
    <th scope="row">
      <SetLink fleet={fleet} set={set} />
    </th>
  );
}

function conditionTone(status: string | undefined): Tone {
  if (status === 'True') return 'ready';
  return status === 'False' ? 'failed' : 'none';
}
