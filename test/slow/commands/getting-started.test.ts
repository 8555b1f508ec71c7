// Follows docs/start/getting-started.md as a reader would: saves its files, types its commands and compares what they
// print.
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test, vi } from 'vitest';
import { folderOf, withoutProgress } from '../../support/command.js';
import { kubectlPath, OUTFITTER, ROOT } from '../../support/paths.js';
import { launch } from '../../support/run.js';

const PAGE = readFileSync(join(ROOT, 'docs/start/getting-started.md'), 'utf8');
const BLOCKS = /(?:Save this as `(?<file>.+)`:\n\n```\w+|```console)\n(?<body>[^]*?)```/g;
const END = '--- end of output ---';

/** A reader types slowly enough for the controller to keep up. The test repeats these commands until it has. */
const READS = /^(kubectl (--kubeconfig \w+ )?get|outfitter (rollout )?status|ls|grep) /;

/** Ignores ages, an approval's id, and what differs between versions of kubectl when it reports a deletion. */
const comparable = (output) =>
  output
    .replace(/\b(\d+m)?\d+s$/gm, 'AGE')
    .replace(/(?<=^Wave |AddonApproval \w+-)[0-9a-f]{10}/gm, 'ID')
    .replace(/ from \w+ namespace$/gm, '')
    .trim();

async function startDemo(folder) {
  const demo = launch(process.execPath, [OUTFITTER, 'demo', '--keep'], { env: { ...process.env, TMPDIR: folder } });
  onTestFinished(async () => {
    demo.child.kill('SIGINT');
    await demo.ended;
  });
  const exportLine = () => /export KUBECONFIG=.+(?=\n)/.exec(demo.output.stdout)?.[0];
  await expect.poll(exportLine, { timeout: 200_000 }).toBeDefined();
  return exportLine();
}

/** One shell for the whole page, so that its `cd` and `alias` last. Returns a function that runs a command in it. */
async function openTerminal(folder) {
  const PATH = [dirname(process.execPath), dirname(await kubectlPath()), process.env.PATH].join(delimiter);
  const shell = spawn('bash', ['-O', 'expand_aliases'], { cwd: ROOT, env: { PATH, HOME: folder, TMPDIR: folder } });
  // The page's receiver runs in the background, and is still there if a step has failed.
  onTestFinished(() => void shell.stdin.end('kill $(jobs -p) 2>/dev/null\n'));
  const lines = createInterface(shell.stdout)[Symbol.asyncIterator]();
  return async (command) => {
    shell.stdin.write(`{ ${command}\n} 2>&1 </dev/null; echo '${END}'\n`);
    let output = '';
    for (let line = await lines.next(); !line.done && line.value !== END; line = await lines.next())
      output += `${line.value}\n`;
    return output;
  };
}

test('each command of the walk prints what the page shows', { timeout: 300_000 }, async () => {
  const folder = folderOf();
  const type = await openTerminal(folder);
  await type(await startDemo(folder));
  let typed = 0;
  for (const { groups } of PAGE.matchAll(BLOCKS)) {
    const { file, body } = groups as any;
    if (file) writeFileSync(join((await type('pwd')).trim(), file), body);
    for (const step of file ? [] : body.split(/^\$ /m).slice(1)) {
      const [command, ...shown] = step.split('\n');
      const expected = { command, output: comparable(shown.join('\n')) };
      const check = async () =>
        expect({ command, output: comparable(withoutProgress(await type(command))) }).toEqual(expected);
      await (READS.test(command) ? vi.waitFor(check, { timeout: 30_000, interval: 1000 }) : check());
      typed++;
    }
  }
  expect(typed).toBe(PAGE.match(/^\$ /gm)!.length);
});
