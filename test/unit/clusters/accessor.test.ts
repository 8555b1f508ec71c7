import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { newProblem } from '../../../src/api/reasons.js';
import { ClusterAccessor } from '../../../src/clusters/accessor.js';

/** The API server and the kubeconfig Secret, as each test arranges them. */
const world = vi.hoisted((): any => ({}));

vi.mock('../../../src/clusters/connection.js', () => ({
  Connection: class {
    client = { transport: { pinged: true } };
    route: unknown;
    constructor(route, options) {
      this.route = route;
      world.options = options;
      world.opened++;
    }
    probe = () => Promise.resolve(world.problem);
    readVersion = () => Promise.resolve();
    close = () => undefined;
  },
}));

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const UNREACHABLE = newProblem('ClusterUnreachable', 'no answer');

function secretWith(server: string, token: string): object {
  const file = { clusters: [{ cluster: { server } }], users: [{ user: { token } }], contexts: [{ context: {} }] };
  const value = Buffer.from(JSON.stringify(file)).toString('base64');
  return { metadata: { creationTimestamp: new Date(0).toISOString() }, data: { value } };
}

function changeSecret(accessor: ClusterAccessor, secret?: object): void {
  world.secret = secret;
  accessor.secretChanged();
}

const EVENTS = {
  'a new token': (accessor) => changeSecret(accessor, secretWith('https://a.invalid', 'new')),
  'a new address': (accessor) => changeSecret(accessor, secretWith('https://b.invalid', 'old')),
  'a deleted Secret': (accessor) => changeSecret(accessor, undefined),
  'a failed request to a server that is up': () => world.options.onTrouble(),
  'a failed request to a server that is down': () => {
    world.problem = UNREACHABLE;
    world.options.onTrouble();
  },
  'an exceeded limit': () => world.options.onExceeded(UNREACHABLE),
};

test.for([
  ['a new token', [], 1],
  ['a new address', ['connected'], 2],
  ['a deleted Secret', ['down'], 1],
  ['a failed request to a server that is up', ['connected'], 1],
  ['a failed request to a server that is down', ['down'], 1],
  ['an exceeded limit', ['down'], 1],
] as const)(
  'after %s, a connected cluster publishes %j, and has had %i connections',
  async ([event, phases, opened]) => {
    Object.assign(world, { problem: undefined, secret: secretWith('https://a.invalid', 'old'), opened: 0 });
    const nothing = () => undefined;
    const options: any = {
      secrets: { get: () => Promise.resolve(world.secret) },
      selfHosting: { withoutEndpoint: nothing, throughEndpoint: nothing },
      dials: {
        run: (_cluster, _priority, _isRetry, attempt) => attempt(),
        intervalsFor: () => ({ retryMs: 400, redialMs: 750 }),
        succeeded: nothing,
        forget: nothing,
      },
      clock: () => 0,
      log: { info: nothing, warn: nothing },
    };
    const accessor = new ClusterAccessor({ namespace: 'default', name: 'a' }, options, 0);
    await vi.advanceTimersByTimeAsync(0);
    expect(accessor.state.phase).toBe('connected');
    const published: string[] = [];
    accessor.listeners.set('test', ({ phase }) => published.push(phase));
    EVENTS[event](accessor);
    await vi.advanceTimersByTimeAsync(100);
    accessor.stop();
    expect([published, world.opened]).toEqual([phases, opened]);
  },
);
