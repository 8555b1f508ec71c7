import type { VNode } from 'preact';
import type { SetView } from '../protocol.js';
import { causeItems, describeActivity, ItemList } from './attention.js';
import { HistorySection } from './history.js';
import type { Fleet } from './live.js';
import {
  Bar,
  Command,
  count,
  Empty,
  Message,
  Section,
  Status,
  Table,
  Time,
  type PageProps,
  type Tone,
} from './parts.js';
import { RevisionList } from './revisions.js';
import { fleetHref, hereWith } from './route.js';
import { Tally } from './sets-page.js';
import { VersionsSection } from './versions-page.js';

type RolloutView = NonNullable<SetView['rollout']>;
type WaveView = RolloutView['waves'][number];

export function SetPage({ fleet, subject, params }: PageProps): VNode {
  const set = fleet.sets.find(({ name }) => name === subject);
  if (!set)
    return <Empty title={`There is no set ${subject}`}>It may have been deleted, or be out of your view.</Empty>;
  const { rollout } = set;
  const causes = causesInSet(fleet, subject);
  return (
    <>
      <div class="heading">
        <h1>
          <small>Set</small> {fleet.nameOf(subject)}
        </h1>
        <Tally set={set} />
      </div>
      {set.unread ? (
        <p class="note">You lack the right to read this set. This is what its bindings on your clusters report.</p>
      ) : (
        <p class="muted">
          {set.strategy} · {set.entries.map(({ kind, name }) => `${kind} ${name}`).join(', ')}
          {set.unreadClusters && ` · The counts include ${count(set.unreadClusters, 'cluster')} that you may not read`}
        </p>
      )}
      <Callouts set={set} commandFlags={fleet.commandFlags} />
      {rollout && (
        <Section title="Waves" aside={<span class="muted">Revision {rollout.revision}</span>}>
          <ol class="waves">
            {rollout.waves.map((wave) => (
              <Wave key={wave.name} set={set} rollout={rollout} wave={wave} />
            ))}
          </ol>
        </Section>
      )}
      {set.layers && <Layers set={set} />}
      {causes.length > 0 && (
        <Section title="Not ready, by cause">
          <ItemList items={causeItems(fleet, causes, subject)} />
        </Section>
      )}
      {(set.unread || set.entries.some(({ kind }) => kind === 'Addon' || kind === 'HelmChart')) && (
        <VersionsSection fleet={fleet} set={subject} />
      )}
      {!set.unread && (
        <Section title="Revisions">
          {set.waves ? (
            <RevisionList fleet={fleet} set={set} params={params} />
          ) : (
            <p class="muted">
              This set has no spec.rollout, so it keeps no revisions and updates all clusters at once.
            </p>
          )}
        </Section>
      )}
      <HistorySection fleet={fleet} set={subject} since={params.since} />
    </>
  );
}

/** The fleet's causes that concern the set, each with only the clusters that have the set. */
function causesInSet({ causes, rows }: Fleet, set: string): Fleet['causes'] {
  return causes
    .filter(({ sets }) => sets.includes(set))
    .map((cause) => ({ ...cause, clusters: cause.clusters.filter((key) => rows.get(key)?.cells[set]), sets: [set] }))
    .filter(({ clusters }) => clusters.length > 0);
}

/** What awaits approval and what the set is doing, each with the commands that a person can run about it. */
function Callouts({ set, commandFlags }: { set: SetView; commandFlags: string }): VNode {
  const { approvals = [], remedies = [] } = set;
  const activity = describeActivity({ ...set, approvals: undefined });
  return (
    <>
      {approvals.map(({ id, action, message, command, changes = [], from = [], revision }) => (
        <div key={id} class="callout held">
          <Status tone="held">{action} needs approval</Status>
          <p>{message}</p>
          {changes.some((change) => !message.includes(change)) && (
            <p class="muted">All changes: {changes.join('; ')}</p>
          )}
          {from
            .filter((running) => set.rollout?.storedRevisions?.includes(running))
            .map((running) => (
              <a key={running} href={hereWith({ from: running, to: revision })}>
                Diff from revision {running}, which its clusters run
              </a>
            ))}
          <Command text={command + commandFlags} />
        </div>
      ))}
      {activity && (activity.tone !== 'held' || approvals.length === 0) && (
        <div class={`callout ${activity.tone}`}>
          <Status tone={activity.tone}>{activity.label}</Status>
          <p>
            <Message text={activity.message} />
          </p>
          {remedies.map(({ purpose, command }) => (
            <p key={command} class="remedy">
              <span>{purpose}</span> <Command text={command + commandFlags} />
            </p>
          ))}
        </div>
      )}
    </>
  );
}

function Layers({ set }: { set: SetView }): VNode {
  return (
    <Section title="Layers">
      <Table columns={['Layer', 'Clusters', 'Versions and paths', 'Also gives']}>
        {set.layers?.map(({ name, clusters, entries, fields }) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            <td>{count(clusters, 'cluster')}</td>
            <td>
              {entries.map((entry) => (
                <div key={entry.name}>
                  {entry.name} <code>{entry.wanted}</code>
                </div>
              ))}
            </td>
            <td class="text muted">{fields.join(', ')}</td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

function Wave({ set, rollout, wave }: { set: SetView; rollout: RolloutView; wave: WaveView }): VNode {
  const { name, clusters, healthy, failed, skipped, unchanged, approved, nextWindow } = wave;
  const { soak, approval, windows = [] } = set.waves?.find((spec) => spec.name === name) ?? {};
  const [tone, label] = describeWave(set, rollout, wave);
  return (
    <li aria-current={name === rollout.wave ? 'step' : undefined}>
      <div class="heading">
        <a href={fleetHref({ set: set.name, wave: name })}>{name}</a>
        <Status tone={tone}>{label}</Status>
      </div>
      <Bar
        parts={[
          ['ready', healthy],
          ['failed', failed],
          ['paused', skipped],
        ]}
        total={clusters}
      />
      <p>
        {healthy} of {count(clusters, 'cluster')} updated and healthy
        {failed > 0 && `, ${failed} failed`}
        {skipped > 0 && `, ${skipped} skipped`}
        {unchanged && `, ${unchanged} with no change`}
      </p>
      {soak && <p class="muted">Soaks for {soak}</p>}
      {approval === 'Manual' && <p class="muted">{approved ? 'Approved' : 'Manual approval'}</p>}
      {windows.map(({ schedule, duration, timeZone = 'UTC' }, index) => (
        <p key={index} class="muted">
          Window <code>{schedule}</code> for {duration}, {timeZone}
        </p>
      ))}
      {nextWindow && (
        <p>
          Next window <Time at={nextWindow} />
        </p>
      )}
    </li>
  );
}

function describeWave(set: SetView, rollout: RolloutView, wave: WaveView): [Tone, string] {
  const current = rollout.waves.findIndex(({ name }) => name === rollout.wave);
  const activity = describeActivity({ ...set, problem: undefined, unreadFailure: undefined, approvals: undefined });
  if (wave.name === rollout.wave && activity) return [activity.tone, activity.label];
  if (wave.clusters === 0) return ['none', 'Empty'];
  if (wave.unchanged === wave.clusters) return ['none', 'No change'];
  if (current !== -1 && rollout.waves.indexOf(wave) > current) return ['none', 'Queued'];
  if (wave.skipped + (wave.unchanged ?? 0) === wave.clusters) return ['paused', 'Skipped'];
  if (wave.failed > 0) return ['failed', 'Has failures'];
  return wave.healthy + wave.skipped + (wave.unchanged ?? 0) < wave.clusters
    ? ['moving', 'Updating']
    : ['ready', 'Done'];
}
