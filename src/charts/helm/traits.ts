// What a chart's text shows about its renders. Each test may err toward "yes", which costs a run of Helm and no more.
export interface TextTraits {
  /** The text calls a time function. */
  clock: boolean;
  /** The text calls a random function. */
  chance: boolean;
  /** The text reads the Kubernetes version. */
  kubeVersion: boolean;
  /** A string that `tpl` may render has calls that `rewriteTemplate` replaces. */
  callsInText: boolean;
  /** The text reads the cluster's APIs in another way than by `.APIVersions.Has` with a literal. */
  readsAnyApi: boolean;
  /** The literals of `.APIVersions.Has`. */
  askedApis: string[];
  /** Every quoted text or value that looks like an API. With `readsAnyApi`, the chart may ask about any of them. */
  namedApis: string[];
}

export interface ChartTraits extends TextTraits {
  /** Every word of the chart's templates and values that could be an API group. */
  words: ReadonlySet<string>;
  /** The API groups in the chart's `crds` folders. */
  crdGroups: ReadonlySet<string>;
}

const CLOCK = /\{\{[^}]{0,500}\b(now|ago)\b/;
const CHANCE = /\{\{[^}]{0,500}\b(rand[A-Z]|shuffle\b)/;
const CALL = /\{\{[^}]{0,1000}\b(lookup|APIVersions)\b/;
const QUOTED_CALL = /["`]\{\{[^}"`]{0,1000}\b(lookup|APIVersions)\b/;
const ASK = /\bAPIVersions(?:\.Has\s+\\?"([\w./-]+)\\?")?/g;
const NAMED_API =
  /(?<=["' ])(?:[a-z][a-z0-9.-]{0,252}\/)?v\d+(?:(?:alpha|beta)\d+)?(?:\/[A-Z]\w{0,62})?(?=\\?["']|\r?$)/gm;
const GROUP_FIELD = /^ {1,4}"?group"?: *["']?([a-z\d-]+\.[a-z\d.-]+)/gm;
const CRD_PATH = /^(charts\/[^/]+\/)*crds\//;

export function findChartTraits(files: ReadonlyMap<string, Buffer>): ChartTraits {
  const texts = [...files].filter(([path]) => !CRD_PATH.test(path) && !/\.md$|NOTES\.txt$|\.schema\.json$/.test(path));
  const traitsByFile = texts.map(([path, content]) =>
    findTextTraits(content.toString(), /(^|\/)templates\//.test(path)),
  );
  const plain = [...files].filter(([path]) => !/(^|\/)crds\/|\.(md|json)$/.test(path));
  const crds = [...files].filter(([path]) => CRD_PATH.test(path));
  return {
    ...combineTraits(traitsByFile),
    words: new Set(plain.flatMap(([, content]) => groupWords(content.toString()))),
    crdGroups: new Set(crds.flatMap(([, content]) => groupFieldsIn(content.toString()))),
  };
}

/** Helm itself renders a text that `isTemplate`. Any other text is rendered only if the chart gives it to `tpl`. */
export function findTextTraits(text: string, isTemplate = false): TextTraits {
  const code = isTemplate || text.includes('{{') ? text : '';
  const callsInText = (isTemplate ? QUOTED_CALL : CALL).test(code);
  const asks = [...(isTemplate || callsInText ? text : '').matchAll(ASK)].map(([, literal]) => literal);
  return {
    clock: CLOCK.test(code),
    chance: CHANCE.test(code),
    kubeVersion:
      /\bKubeVersion\b|\.Capabilities\b(?!\.)/.test(code) ||
      /^kubeVersion: *[^\s"']|^kubeVersion: *["'][^"']/m.test(text),
    callsInText,
    readsAnyApi: asks.includes(undefined),
    askedApis: asks.filter((api) => api !== undefined),
    namedApis: [...new Set(text.match(NAMED_API))],
  };
}

function combineTraits(all: readonly TextTraits[]): TextTraits {
  return {
    clock: all.some(({ clock }) => clock),
    chance: all.some(({ chance }) => chance),
    kubeVersion: all.some(({ kubeVersion }) => kubeVersion),
    callsInText: all.some(({ callsInText }) => callsInText),
    readsAnyApi: all.some(({ readsAnyApi }) => readsAnyApi),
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
  return combineTraits([chart, findTextTraits(values)]);
}

/** The API groups that a chart's output defines, with a CRD or an APIService. */
export function groupsDefinedIn(documents: readonly { text: string }[]): Set<string> {
  const defining = documents.filter(({ text }) =>
    /^"?kind"?: *["']?(CustomResourceDefinition|APIService)\b/m.test(text),
  );
  return new Set(defining.flatMap(({ text }) => groupFieldsIn(text)));
}

function groupFieldsIn(text: string): string[] {
  return [...text.matchAll(GROUP_FIELD)].map(([, group = '']) => group);
}
