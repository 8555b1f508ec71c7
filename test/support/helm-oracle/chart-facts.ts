// What `helm template` shows of a chart when it is run twice: its hooks, and the names and values that it generates.
import { parseAllDocuments } from 'yaml';
import { differences } from '../../../src/lib/json.js';

/** Helm's output, cut before each `# Source` comment. */
export const splitBySource = (output: string) => output.split(/^(?=---\n# Source)/m);

export const parseDocuments = (text: string): any[] =>
  parseAllDocuments(text, { uniqueKeys: false }).flatMap((document) => document.toJS({ maxAliasCount: -1 }) ?? []);

export class ChartFacts {
  private hooks: any[] = [];
  /** Pointers, by kind and name. */
  private generated = new Map<string, Set<string>>();
  /** The fixed starts of the names that end in a random part. */
  private randomNames = new Set<string>();

  learn(firstOutput: string, secondOutput: string) {
    const secondTexts = splitBySource(secondOutput);
    for (const [at, text] of splitBySource(firstOutput).entries()) {
      if (text === secondTexts[at] && !text.includes('helm.sh/hook')) continue;
      const twins = parseDocuments(secondTexts[at]);
      for (const [index, object] of parseDocuments(text).entries()) this.learnObject(object, twins[index]);
    }
  }

  private learnObject(object, twin) {
    const { name, annotations } = object.metadata ?? {};
    if (name !== twin.metadata?.name) this.randomNames.add(commonStart(name, twin.metadata.name));
    if (annotations?.['helm.sh/hook'] && object.kind !== 'CustomResourceDefinition') this.hooks.push(object);
    const key = `${object.kind}/${this.withoutRandomNames(name)}`;
    const pointers = differences(object, twin).map((pointer) => pointer.replace(/^\/stringData\//, '/data/'));
    this.generated.set(key, new Set([...(this.generated.get(key) ?? []), ...pointers]));
  }

  withoutRandomNames(text = '') {
    let result = text;
    for (const start of this.randomNames) result = result.replace(new RegExp(`${start}-[-\\w]+`, 'g'), `${start}-*`);
    return result;
  }

  isHook(path: string) {
    const [resource, name] = this.withoutRandomNames(path).split('/').slice(-2);
    return this.hooks.some(
      ({ kind, metadata }) =>
        this.withoutRandomNames(metadata.name) === name && resource.startsWith(kind.toLowerCase().slice(0, -1)),
    );
  }

  generatedPointers({ kind, metadata }) {
    const pointers = this.generated.get(`${kind}/${this.withoutRandomNames(metadata.name)}`) ?? [];
    return [...pointers].filter((pointer) => pointer !== '/metadata/name');
  }
}

/** The words that two different names start with. */
function commonStart(name: string, other: string) {
  const words = name.split('-');
  const otherWords = other.split('-');
  const firstDifferent = words.findIndex((word, at) => word !== otherWords[at]);
  return words.slice(0, firstDifferent).join('-');
}
