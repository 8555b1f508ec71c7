import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { expectDemoOutput } from '../../support/demo.js';
import { ROOT } from '../../support/paths.js';
import { launch, mustRun } from '../../support/run.js';

const scratch = mkdtempSync(join(tmpdir(), 'outfitter-install-'));
const repository = join(scratch, 'repository');
// What `npm test` adds to the environment would point the inner npm at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);

// A copy of the working tree with nothing built, as a repository.
beforeAll(async () => {
  cpSync(ROOT, repository, {
    recursive: true,
    filter: (path) => !/^\/(\.git|node_modules|dist)$/.test(path.slice(ROOT.length)),
  });
  const git = (...args) =>
    mustRun(
      'git',
      ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false', ...args],
      { cwd: repository },
    );
  await git('init');
  await git('add', '.');
  await git('commit', '-m', 'test');
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

async function packed() {
  // dist/ is built, and other tests are running it.
  cpSync(join(ROOT, 'dist'), join(repository, 'dist'), { recursive: true });
  await mustRun('npm', ['pkg', 'delete', 'scripts.prepare'], { cwd: repository, env });
  return join(repository, (await mustRun('npm', ['pack', '--silent'], { cwd: repository, env })).trim());
}

test.for([
  ['a git URL', async () => `git+file://${repository}`],
  ['npm pack', packed],
])(
  'the demo and its web view work when installed from %s',
  { timeout: 600_000 },
  async ([name, spec]: any, { skip }) => {
    skip(name === 'a git URL' && !process.env.OUTFITTER_GIT_INSTALL, 'it installs and builds everything a second time');
    const cwd = join(scratch, name);
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'package.json'), '{}');
    await mustRun('npm', ['install', '--prefer-offline', '--no-audit', await spec()], { cwd, env });
    const demo = launch(join(cwd, 'node_modules/.bin/outfitter'), ['demo', '--ui'], { cwd, env });
    onTestFinished(() => void demo.child.kill('SIGKILL'));
    await expect
      .poll(() => demo.output, { timeout: 240_000 })
      .toMatchObject({ stdout: expect.stringContaining('token=') });
    const [, origin, token] = /^(http:\S+)\/#\/\?token=(\S+)$/m.exec(demo.output.stdout)!;
    const read = async (path) => (await fetch(origin + path, { headers: { authorization: `Bearer ${token}` } })).text();
    expect(await read('/')).toContain('/app.js');
    expect(await read('/app.js')).toContain('Needs attention');
    expect(await read('/api/cluster?cluster=default/east')).toContain('ApplyFailed');
    demo.child.kill('SIGINT');
    const { code, stdout, stderr } = await demo.ended;
    expect({ code, stderr }).toEqual({
      code: 0,
      stderr: expect.stringContaining('Starting a management and two workload API servers'),
    });
    expectDemoOutput(stdout);
  },
);
