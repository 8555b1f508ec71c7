import { exactJson, parseExactJson } from '../../lib/json.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { print } from './terminal.js';

/** For `-o json` and `-o yaml`. */
export function printData(value: unknown, format: string): void {
  print(format === 'json' ? exactJson(value, 2) : displayYaml(parseExactJson(exactJson(value))));
}

export function asKubernetesList(items: unknown[]): object {
  return { apiVersion: 'v1', kind: 'List', items };
}
