import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { CauseGroup, ClusterRow } from '../protocol.js';
import { attentionItems, ItemList } from './attention.js';
import { cellsOf, filterRows, findUnreadableTerm, isInState, STATES } from './filters.js';
import type { Fleet } from './live.js';
import { Matrix } from './matrix.js';
import { Command, count, Empty, Icon, Message, Section, Status, type PageProps } from './parts.js';
import { hereWith, replaceParams, type Params } from './route.js';

const FEW_ITEMS = 5;
const CHIPS = ['cause', 'wave', 'addon', 'version', 'revision'] as const;

export function FleetPage({ fleet, params }: PageProps): VNode {
  const { state, set } = params;
  const matching = useMemo(() => filterRows(fleet.rows.values(), fleet.affected, params), [fleet, params]);
  const rows = state ? matching.filter((row) => isInState(cellsOf(row, set), state)) : matching;
  const cause = findCause(fleet, params.cause);
  const unreadable = findUnreadableTerm(params.q ?? '');
  const isFiltered = hasFilters(params);
  // With a set for each team, most columns would be empty for the clusters that a search finds.
  const used = new Set(rows.flatMap((row) => Object.keys(row.cells)));
  const shown = fleet.sets.filter(({ name }) => (set ? name === set : !isFiltered || used.has(name)));
  // Failures must not be out of view to the right.
  const sets = shown.toSorted((a, b) => Number(b.failed > 0) - Number(a.failed > 0));
  if (fleet.rows.size === 0) return <NoClusters fleet={fleet} />;
  return (
    <div class="fleet">
      <div class="heading">
        <h1>Fleet</h1>
        <span class="muted" aria-live="polite">
          {isFiltered && `${rows.length.toLocaleString('en')} of `}
          {count(fleet.rows.size, 'cluster')} · {count(fleet.sets.length, 'set')}
        </span>
      </div>
      <Attention fleet={fleet} />
      <FilterBar fleet={fleet} params={params} matching={matching} cause={cause} />
      {cause && (
        <p class="note">
          <Status tone={cause.kind}>{cause.reason}</Status> <Message text={cause.message} />
          {cause.varies && (
            <span class="muted"> (on {fleet.nameOf(cause.clusters[0] ?? '')}; the others are alike)</span>
          )}
        </p>
      )}
      {rows.length > 0 ? (
        <Matrix view={JSON.stringify(params)} fleet={fleet} rows={rows} sets={sets} />
      ) : (
        <Empty title="No cluster matches">
          {unreadable && `${unreadable} is not NAME@VERSION, such as cilium@1.16 or cilium<1.17.`}
        </Empty>
      )}
    </div>
  );
}

/** The cause with that id, or else the one that its clusters have now. */
function findCause({ causes, affected }: Fleet, id: string | undefined): Fleet['causes'][number] | undefined {
  const clusters = new Set(Object.entries(affected).find(([other]) => other === id)?.[1]);
  return (
    causes.find((cause) => cause.id === id) ?? causes.find((cause) => cause.clusters.some((key) => clusters.has(key)))
  );
}

/** Someone who may read only the fleet's namespace sees its sets, and none of their clusters. */
function NoClusters({ fleet }: { fleet: Fleet }): VNode {
  const hasUnread = fleet.sets.some(({ unreadClusters }) => unreadClusters);
  return (
    <div class="fleet">
      {fleet.sets.length > 0 && (hasUnread || attentionItems(fleet).length > 0) && <Attention fleet={fleet} />}
      {hasUnread ? (
        <Empty title="The sets' clusters are in namespaces that you may not read">
          <a href="#/sets">The sets</a> have counts of them.
        </Empty>
      ) : (
        <Empty title={`There are no clusters${fleet.scope ? ` in ${fleet.scope.namespace}` : ''}`}>
          Cluster API's Clusters appear here as they are created. For a fleet to try, run{' '}
          <Command text="outfitter demo --ui" />
        </Empty>
      )}
    </div>
  );
}

function hasFilters(params: Params): boolean {
  return Object.keys(params).length > 0;
}

interface FilterBarProps {
  fleet: Fleet;
  params: Params;
  /** The rows that pass every filter but the state, which the choices of state count. */
  matching: ClusterRow[];
  /** The cause that is filtered for, unless it has been resolved. */
  cause: CauseGroup | undefined;
}

function FilterBar({ fleet, params, matching, cause }: FilterBarProps): VNode {
  const { q = '', state, set } = params;
  const cellsByRow = matching.map((row) => cellsOf(row, set));
  return (
    <div class="tools" role="search">
      <input
        id="search"
        type="search"
        aria-label="Search clusters"
        placeholder="Name, label=value or addon@1.2"
        autocomplete="off"
        spellcheck={false}
        value={q}
        onInput={({ currentTarget }) => replaceParams({ q: currentTarget.value })}
      />
      <select
        aria-label="Set"
        value={set ?? ''}
        onChange={({ currentTarget }) => replaceParams({ set: currentTarget.value, wave: '' })}
      >
        <option value="">All sets</option>
        {fleet.sets.map(({ name }) => (
          <option key={name} value={name}>
            {fleet.nameOf(name)}
          </option>
        ))}
      </select>
      <span class="choices">
        {STATES.map((choice) => (
          <a key={choice} href={hereWith({ state: choice === state ? '' : choice })} aria-current={choice === state}>
            <Icon tone={choice} />
            {cellsByRow.filter((cells) => isInState(cells, choice)).length.toLocaleString('en')} {choice}
          </a>
        ))}
      </span>
      {CHIPS.filter((name) => params[name]).map((name) => (
        <a key={name} class="chip" href={hereWith({ [name]: '' })} title="Remove this filter">
          {name}: {name === 'cause' ? (cause?.reason ?? 'resolved') : params[name]} ×
        </a>
      ))}
      {hasFilters(params) && <a href="#/">Clear filters</a>}
    </div>
  );
}

function Attention({ fleet }: { fleet: Fleet }): VNode {
  const [isOpen, setOpen] = useState(false);
  const items = attentionItems(fleet);
  if (items.length === 0)
    return (
      <p class="note">
        {fleet.sets.length > 0 ? (
          <Status tone="ready">Every set is ready on all of its clusters.</Status>
        ) : (
          'There are no sets yet. A ClusterResourceSet says what to install, and on which clusters.'
        )}
      </p>
    );
  const toggle = items.length > FEW_ITEMS && (
    <button class="plain" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
      {isOpen ? 'Show fewer' : `Show all ${items.length}`}
    </button>
  );
  return (
    <Section title="Needs attention" aside={toggle}>
      <ItemList items={isOpen ? items : items.slice(0, FEW_ITEMS)} />
    </Section>
  );
}
