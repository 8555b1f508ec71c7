// What clusters share of a chart's renders, with the real Helm.
import { dirname } from 'node:path';
import { create } from 'tar';
import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { vetChart } from '../../../src/charts/fetch/archive.js';
import { Helm } from '../../../src/charts/helm/helm.js';
import { Programs } from '../../../src/runtime/program.js';
import { settings } from '../../support/charts.js';
import { folderOf } from '../../support/command.js';
import { HELM } from '../../support/programs.js';

/** One controller's renders of a chart whose ConfigMap has this `data`. */
async function rendererOf(data, major = 4) {
  const cwd = folderOf({
    'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
    'app/templates/settings.yaml': settings(data)['templates/settings.yaml'],
  });
  const chart = await vetChart(await create({ cwd, gzip: true }, ['app']).concat(), DEFAULT_LIMITS);
  const programs = new Programs({ PATH: dirname(HELM[major]) }, DEFAULT_LIMITS, new AbortController().signal);
  const runs = vi.spyOn(programs, 'run');
  const helm = new Helm(programs);
  const render = async (cluster, values = {}, target = {}) => {
    const request: any = { place: 'app', release: 'app', namespace: 'default', values: JSON.stringify(values) };
    const usual = { set: 'set', cluster, version: 'v1.34.0', apis: ['v1'], revision: 1 };
    const output: any = await helm.render(chart, request, { ...usual, ...target });
    expect(output.message).toBeUndefined();
    return { ...output, data: parse(output.files[0].text).data };
  };
  return { render, runs };
}

describe.skipIf(!HELM[4])('a chart on several clusters', () => {
  test.for([
    [
      'only if a value is on',
      '{{ if eq .Values.mode "on" }}{{ randAlphaNum 32 | sha256sum }}{{ else }}{{ sha256sum "" }}{{ end }}',
    ],
    ['in a text that tpl gives to tpl', '{{ tpl (print "{" "{ t" "pl (print `{` `{ uu` `idv4 }` `}`) . }" "}") . }}'],
    ['by a function that its text does not name', '{{ tpl (print "{" "{ rand" "Alpha 32 }" "}") . }}'],
  ])('gives each its own key, which it generates %s', async ([, key]) => {
    const { render } = await rendererOf(`key: ${key}`);
    await render('first', { mode: 'off' });
    const renders = await Promise.all(['a', 'b', 'c'].map((cluster) => render(cluster, { mode: 'on' })));
    renders.push(await render('later', { mode: 'on' }));
    const keys = renders.map(({ data }) => data.key);
    // The second run is stored in the cluster too, so it must hold no key that another cluster uses.
    const keysIn = (output) => keys.filter((own) => JSON.stringify(output).includes(own));
    expect(renders.map(keysIn)).toEqual(keys.map((own) => [own]));
    expect(renders.map(({ again }) => again?.length)).toEqual([1, 1, 1, 1]);
    expect((await render('b', { mode: 'on' })).data.key).toBe(keys[1]);
  });

  test('is rendered for each if a random value came twice by chance', async () => {
    const { render, runs } = await rendererOf('minute: "{{ randInt 7 8 }}"');
    expect(await render('a')).toMatchObject({ data: { minute: '7' }, again: undefined });
    runs.mockClear();
    await render('b');
    expect(runs).toHaveBeenCalledTimes(2);
  });

  test('is rendered once in all if it generates nothing and looks nothing up', async () => {
    const { render, runs } = await rendererOf('greeting: hello');
    const renders = [...(await Promise.all([render('a'), render('b')])), await render('c')];
    expect(renders).toMatchObject(renders.map(() => ({ data: { greeting: 'hello' }, again: undefined })));
    expect(runs).toHaveBeenCalledTimes(1);
  });

  test('is rendered once if what would generate a value is turned off', async () => {
    const key = '{{ if .Values.generate }}{{ randAlpha 8 }}{{ else }}{{ tpl .Values.key . }}{{ end }}';
    const { render, runs } = await rendererOf(`key: ${key}`);
    expect((await render('a', { key: 'of {{ .Release.Name }}' })).data).toEqual({ key: 'of app' });
    expect(runs).toHaveBeenCalledTimes(1);
  });

  test.for([
    'randInt 0 1000000000',
    'randBytes 8',
    'uuidv4',
    'shuffle "abcdefghijklmnop"',
    'genPrivateKey "ed25519"',
    'htpasswd "user" "password"',
    '"password" | bcrypt',
    'encryptAES "key" "text"',
    'now.UnixNano',
  ])('finds that `%s` generates a value', async (call) => {
    const { render } = await rendererOf(`key: {{ ${call} | toString | sha256sum | quote }}`);
    expect((await render('a')).again).toHaveLength(1);
  });

  test('asks each only what its own render asks', async () => {
    const { render } = await rendererOf('found: "{{ len (lookup "v1" .Values.kind "default" .Values.name) }}"');
    const askedBy = async (cluster, values) => {
      const asked: string[] = [];
      const lookup = async (args) => {
        asked.push(args.join(' '));
        return { found: {} };
      };
      await render(cluster, values, { lookup });
      return asked;
    };
    expect(await askedBy('a', { kind: 'Secret', name: 'of-a' })).toEqual(['v1 Secret default of-a']);
    expect(await askedBy('b', { kind: 'ConfigMap', name: '' })).toEqual(['v1 ConfigMap default ']);
    expect(await askedBy('c', { kind: 'Secret', name: 'of-c' })).toEqual(['v1 Secret default of-c']);
  });

  test('is shared while its lookups find nothing, though each cluster is asked', async () => {
    const { render, runs } = await rendererOf('found: "{{ (lookup "v1" "Secret" "default" "a").text }}"');
    const asked: string[] = [];
    const renderWith = (cluster, found) => {
      const lookup = async () => {
        asked.push(cluster);
        return { found };
      };
      return render(cluster, {}, { lookup });
    };
    await renderWith('a', {});
    expect((await renderWith('b', {})).data).toEqual({ found: '' });
    // One run asks, and one renders.
    expect(runs).toHaveBeenCalledTimes(2);
    expect((await renderWith('c', { text: 'of-c' })).data).toEqual({ found: 'of-c' });
    expect((await renderWith('d', {})).data).toEqual({ found: '' });
    expect(asked).toEqual(['a', 'b', 'c', 'd']);
  });

  test.for([3, 4].filter((major) => HELM[major]))('reads any text from a lookup, with Helm %i', async (major) => {
    const text = `{{ fail "run" }} \x7f\0\t"\\ é😀 ${'😀'.repeat(300_000)}`;
    const { render } = await rendererOf(
      'text: {{ (lookup "v1" "ConfigMap" "default" "a").text | toString | b64enc }}',
      major,
    );
    const { data, files } = await render('a', {}, { lookup: async () => ({ found: { text } }) });
    expect(Buffer.from(data.text, 'base64').toString() === text).toBe(true);
    expect(files[0].lookedUp).toHaveLength(1);
  });
});
