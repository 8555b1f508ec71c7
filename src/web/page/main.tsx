import { render, type VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { ClusterPage } from './cluster-page.js';
import { FleetPage } from './fleet-page.js';
import { HistoryPage } from './history.js';
import { useLive, type LiveState } from './live.js';
import { Empty, Status, Time, type PageProps } from './parts.js';
import { latestToken, useRoute } from './route.js';
import { SetPage } from './set-page.js';
import { SetsPage } from './sets-page.js';
import { UpgradePage } from './upgrade-page.js';
import { VersionsPage } from './versions-page.js';

type Page = (props: PageProps) => VNode;

const TABS: [page: string, title: string, Page][] = [
  ['', 'Fleet', FleetPage],
  ['sets', 'Sets', SetsPage],
  ['versions', 'Versions', VersionsPage],
  ['history', 'History', HistoryPage],
  ['upgrade', 'Kubernetes upgrade', UpgradePage],
];

const DETAILS = new Map<string, Page>([
  ['sets', SetPage],
  ['clusters', ClusterPage],
]);

function App(): VNode {
  const { page, subject, params } = useRoute();
  const live = useLive(latestToken(), Date.now);
  const { fleet } = live;
  const [, title = 'Not found', Tab] = TABS.find(([name]) => name === page) ?? [];
  const Page = (subject ? DETAILS.get(page) : Tab) ?? NotFound;
  const main = useRef<HTMLElement>(null);
  const view = `${page}/${subject}`;
  // A new view takes the focus, so that the keyboard starts at its top as it would after loading a page.
  useLayoutEffect(() => {
    document.title = `${subject || title} · Outfitter`;
    main.current?.focus();
  }, [view]);
  useSearchShortcut();
  return (
    <>
      <Header page={page} live={live} />
      <Banner {...live} />
      <main key={view} ref={main} tabIndex={-1} class={isLive(live) ? undefined : 'stale'}>
        {fleet?.isKnown && <Page fleet={fleet} subject={subject} params={params} />}
      </main>
    </>
  );
}

/** The key `/` moves the focus to the search field, if the page has one. */
function useSearchShortcut(): void {
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const search = document.getElementById('search');
      if (event.key !== '/' || event.target instanceof HTMLInputElement || !search) return;
      event.preventDefault();
      search.focus();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}

function isLive({ link, fleet }: LiveState): boolean {
  return link === 'open' && !fleet?.fault;
}

function Header({ page, live }: { page: string; live: LiveState }): VNode {
  const { fleet } = live;
  return (
    <header>
      <span class="brand">
        <img src="/icon.svg" alt="" />
        Outfitter
      </span>
      <nav aria-label="Pages">
        {TABS.map(([name, text]) => (
          <a key={name} href={`#/${name}`} aria-current={name === page ? 'page' : undefined}>
            {text}
          </a>
        ))}
      </nav>
      <span class="source" title="The management cluster">
        {fleet?.source}
        {fleet?.scope && ` · ${fleet.scope.namespace}`}
      </span>
      <span role="status">
        <LinkStatus live={live} />
      </span>
    </header>
  );
}

function LinkStatus({ live }: { live: LiveState }): VNode {
  if (live.link === 'connecting') return <Status tone="waiting">Connecting</Status>;
  if (!isLive(live)) return <Status tone="failed">Not live</Status>;
  return live.fleet?.stopped ? <Status tone="failed">No controller</Status> : <Status tone="ready">Live</Status>;
}

function Banner(live: LiveState): VNode | null {
  const { fleet, currentAt } = live;
  const [headline, detail] = describeTrouble(live) ?? [];
  if (headline)
    return (
      <p class="banner failed" role="alert">
        <Status tone="failed">{headline}</Status> {detail}{' '}
        {fleet?.isKnown && currentAt && (
          <strong>
            What you see is from <Time at={currentAt} />.
          </strong>
        )}
      </p>
    );
  if (live.link === 'connecting' && fleet?.isKnown && currentAt)
    return (
      <p class="banner connecting">
        <Status tone="waiting">Connecting.</Status> What you see is from <Time at={currentAt} />.
      </p>
    );
  if (fleet?.stopped)
    return (
      <p class="banner failed" role="alert">
        <Status tone="failed">A controller has stopped.</Status> {fleet.stopped.join('. ')}.
      </p>
    );
  if (!fleet?.scope?.forced) return null;
  return <p class="banner">You lack the right to list all namespaces, so this is only {fleet.scope.namespace}.</p>;
}

function describeTrouble({ link, fleet }: LiveState): [headline: string, detail: string] | undefined {
  if (link === 'refused')
    return ['The token is missing or wrong.', 'Open the address that "outfitter ui" printed. Each run has its own.'];
  if (link === 'lost')
    return [
      'Lost the connection to "outfitter ui".',
      'Trying again. If it has ended, start it and open its new address.',
    ];
  if (!fleet?.fault) return undefined;
  const { forbidden, message } = fleet.fault;
  return [forbidden ? 'You lack a right.' : 'Lost the management cluster.', `${message}. Trying again.`];
}

function NotFound(): VNode {
  return (
    <Empty title="There is no such page">
      <a href="#/">Go to the fleet</a>
    </Empty>
  );
}

render(<App />, document.body);
