// Answers a chart's `lookup` as Helm would, with a GET and nothing else. No message names what was asked for.
import type { InventoryRelease, RecordedLookup } from '../../api/inventory.js';
import { Annotation, Label } from '../../api/names.js';
import { API_VERSION_PATTERN } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { Connection } from '../../clusters/connection.js';
import { objectKey } from '../../inventory/objects.js';
import { pathOf } from '../../kube/paths.js';
import { digestOf, isJsonObject, sameJson, stringAt, withoutValuesAt, type JsonObject } from '../../lib/json.js';
import { catchRefusal } from '../../workload/refusals.js';
import { withExpectedObjects, type LookupQuery, type SetView } from './expected-objects.js';

const VOLATILE = ['/metadata/resourceVersion', '/metadata/managedFields'];

/** The lookups of one render. */
export class ChartLookups {
  /** What has been asked, and a digest of each answer. */
  readonly asked: RecordedLookup[] = [];

  /** `retried` is the release whose render has failed on the cluster, and is being made again. */
  constructor(
    private readonly connection: Connection,
    private readonly view: SetView,
    private readonly retried?: InventoryRelease,
  ) {}

  async answer(args: string[]): Promise<{ found: JsonObject } | Problem> {
    const reply = await this.read(args);
    if (isProblem(reply)) return reply;
    // What the failed attempt wrote is not found now. A chart that makes an object only if it is missing would drop it.
    const earlier = this.retried?.render?.attempt?.lookups.find((lookup) => sameJson(lookup.args, args));
    const wasMissing = earlier !== undefined && earlier.found === undefined;
    const found = wasMissing && this.isOwn(reply.found) ? {} : reply.found;
    this.asked.push({ args, found: digestAnswer(found) });
    return { found };
  }

  /** Whether a lookup of the retried render has another answer now. One that cannot be answered counts as the same. */
  async haveChanged(): Promise<boolean> {
    for (const { args, found } of this.retried?.render?.attempt?.lookups ?? []) {
      const reply = await this.read(args);
      if (!isProblem(reply) && !this.isOwn(reply.found) && digestAnswer(reply.found) !== found) return true;
    }
    return false;
  }

  /** Whether the retried release has written the object, as an ordinary one or as a hook. */
  private isOwn(found: JsonObject): boolean {
    if (stringAt(found, 'metadata', 'annotations', Annotation.hookRun) !== undefined) return true;
    if (stringAt(found, 'metadata', 'labels', Label.managed) === undefined) return false;
    const key = objectKey({
      apiVersion: stringAt(found, 'apiVersion') ?? '',
      kind: stringAt(found, 'kind') ?? '',
      namespace: stringAt(found, 'metadata', 'namespace'),
      name: stringAt(found, 'metadata', 'name') ?? '',
    });
    return this.retried?.objects.includes(key) ?? false;
  }

  private async read(args: string[]): Promise<{ found: JsonObject } | Problem> {
    const query = parseLookup(args);
    if (isProblem(query)) return query;
    try {
      return { found: await this.find(query) };
    } catch (error) {
      const { code } = catchRefusal(error);
      if (code === 404) return { found: {} };
      const message = `the cluster answers the chart's lookup with the status ${code}`;
      return { ...newProblem('RenderFailed', message), retry: 'backoff' };
    }
  }

  /** The object or the list that a lookup asks for. An empty map means that nothing is found. */
  private async find(asked: LookupQuery): Promise<JsonObject> {
    const { apiVersion, kind, name } = asked;
    const served = await this.connection.discovery.find(apiVersion, kind);
    if (served?.namespaced && name && !asked.namespace) return {};
    // Only the set itself can have an object of a kind that is not served yet.
    const isNamespaced = served?.namespaced ?? asked.namespace !== '';
    const query = isNamespaced ? asked : { ...asked, namespace: '' };
    const live = served ? await this.readLive(query, served.plural) : [];
    const items = await withExpectedObjects(this.view, query, isNamespaced, live);
    if (name) return items[0] ?? {};
    return served || items.length > 0 ? { apiVersion, kind: `${kind}List`, metadata: {}, items } : {};
  }

  private async readLive({ apiVersion, kind, namespace, name }: LookupQuery, plural: string): Promise<JsonObject[]> {
    const { client } = this.connection;
    const path = pathOf({ apiVersion, plural }, { namespace, name: name || undefined });
    if (!name) return (await client.list<JsonObject>(path)).items.map((item) => ({ ...item, apiVersion, kind }));
    const object = await client.get<JsonObject>(path);
    return object ? [object] : [];
  }
}

function parseLookup(args: string[]): LookupQuery | Problem {
  const [apiVersion = '', kind = '', namespace = '', name = ''] = args;
  const isPathSegment = (text: string): boolean => /^(?!\.\.?$)[^/%]*$/.test(text);
  const isValid =
    args.length === 4 && API_VERSION_PATTERN.test(apiVersion) && isPathSegment(namespace) && isPathSegment(name);
  if (isValid) return { apiVersion, kind, namespace, name };
  return newProblem(
    'RenderFailed',
    'lookup takes an apiVersion, a kind, a namespace and a name, and one of them is not valid',
  );
}

/** Undefined if nothing was found. The status of a list's items is left out, since that of Nodes or Pods never rests. */
function digestAnswer(found: JsonObject): string | undefined {
  if (Object.keys(found).length === 0) return undefined;
  if (!Array.isArray(found.items)) return digestOf(withoutValuesAt(found, VOLATILE));
  return digestOf(found.items.filter(isJsonObject).map((item) => withoutValuesAt(item, [...VOLATILE, '/status'])));
}
