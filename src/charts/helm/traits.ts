// What a chart's text shows about its renders. Each test may err toward "yes", which costs a run of Helm and no more.
export interface TextTraits {
  /** It calls a time function. */
  clock: boolean;
  /** It reads the Kubernetes version. */
  kubeVersion: boolean;
  /** It has calls that `rewriteTemplate` replaces, in a text that `tpl` may render. */
  callsInText: boolean;
  /** It reads the cluster's APIs in another way than by `.APIVersions.Has` with a literal. */
  readsAnyApi: boolean;
  /** The literals of `.APIVersions.Has`. */
  askedApis: string[];
  /** Every quoted text or value that looks like an API. With `readsAnyApi`, the chart may ask about any of them. */
  namedApis: string[];
}

export interface ChartTraits extends TextTraits {
  /** Every word of its templates and values that could be an API group. */
  words: ReadonlySet<string>;
  /** The API groups in its `crds` folders. */
  crdGroups: ReadonlySet<string>;
}

const CLOCK = /\{\{[^}]{0,500}\b(now|ago)\b/;
const CALL = /\{\{[^}]{0,1000}\b(lookup|APIVersions)\b/;
const QUOTED_CALL = /["`]\{\{[^}"`]{0,1000}\b(lookup|APIVersions)\b/;
const ASK = /\bAPIVersions(?:\.Has\s+\\?"([\w./-]+)\\?")?/g;
const NAMED_API =
  /(?<=["' ])(?:[a-z][a-z0-9.-]{0,252}\/)?v\d+(?:(?:alpha|beta)\d+)?(?:\/[A-Z]\w{0,62})?(?=\\?["']|\r?$)/gm;
const GROUP_FIELD = /(?<=^ {1,4}"?group"?: *["']?)[a-z\d-]+\.[a-z\d.-]+/gm;
const CRD_PATH = /^(charts\/[^/]+\/)*crds\//;

export function traitsOf(files: ReadonlyMap<string, Buffer>): ChartTraits {
  const texts = [...files].filter(([path]) => !CRD_PATH.test(path) && !/\.md$|NOTES\.txt$|\.schema\.json$/.test(path));
  const each = texts.map(([path, content]) => textTraitsOf(content.toString(), /(^|\/)templates\//.test(path)));
  const plain = [...files].filter(([path]) => !/(^|\/)crds\/|\.(md|json)$/.test(path));
  const crds = [...files].flatMap(([path, content]) => (CRD_PATH.test(path) ? content.toString() : []));
  return {
    ...combined(each),
    words: new Set(plain.flatMap(([, content]) => groupWords(content.toString()))),
    crdGroups: new Set(crds.flatMap((text) => text.match(GROUP_FIELD) ?? [])),
  };
}

/** `isTemplate`: Helm renders the text itself. Any other is rendered only if the chart gives it to `tpl`. */
export function textTraitsOf(text: string, isTemplate = false): TextTraits {
  const code = isTemplate || text.includes('{{') ? text : '';
  const callsInText = (isTemplate ? QUOTED_CALL : CALL).test(code);
  const asks = [...(isTemplate || callsInText ? text : '').matchAll(ASK)].map(([, literal]) => literal);
  return {
    clock: CLOCK.test(code),
    kubeVersion:
      /\bKubeVersion\b|\.Capabilities\b(?!\.)/.test(code) ||
      /^kubeVersion: *[^\s"']|^kubeVersion: *["'][^"']/m.test(text),
    callsInText,
    readsAnyApi: asks.includes(undefined),
    askedApis: asks.filter((api) => api !== undefined),
    namedApis: [...new Set(text.match(NAMED_API))],
  };
}

export function combined(all: readonly TextTraits[]): TextTraits {
  const some = (key: keyof TextTraits): boolean => all.some((traits) => traits[key]);
  return {
    clock: some('clock'),
    kubeVersion: some('kubeVersion'),
    callsInText: some('callsInText'),
    readsAnyApi: some('readsAnyApi'),
    askedApis: [...new Set(all.flatMap(({ askedApis }) => askedApis))].sort(),
    namedApis: [...new Set(all.flatMap(({ namedApis }) => namedApis))].sort(),
  };
}

/** The APIs whose coming or going is a change to the chart's release. */
export function apisAskedAbout({ askedApis, namedApis, readsAnyApi }: TextTraits): string[] {
  return readsAnyApi ? [...new Set([...askedApis, ...namedApis])] : askedApis;
}

/** An API group is asked for as `group/version`, or is a whole quoted string or value. */
export function groupWords(text: string): string[] {
  return [...new Set(text.match(/[a-z][a-z0-9.-]{2,252}(?=[/"\n])/g))];
}

/** A chart's traits together with those of its values, which it may give to `tpl`. */
export function traitsWith(chart: TextTraits, values: string): TextTraits {
  return combined([chart, textTraitsOf(values)]);
}

/** The API groups that a chart's output defines, with a CRD or an APIService. */
export function groupsDefinedIn(documents: readonly { text: string }[]): Set<string> {
  const defining = documents.filter(({ text }) =>
    /^"?kind"?: *["']?(CustomResourceDefinition|APIService)\b/m.test(text),
  );
  return new Set(defining.flatMap(({ text }) => text.match(GROUP_FIELD) ?? []));
}
