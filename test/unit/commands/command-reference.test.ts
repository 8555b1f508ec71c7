import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commandReference } from '../../../scripts/command-reference.js';
import { createProgram } from '../../../src/commands/program.js';
import { ROOT } from '../../support/paths.js';

test('docs/reference/commands.md is current: if not, run `npm run crds`', () => {
  expect(readFileSync(join(ROOT, 'docs/reference/commands.md'), 'utf8')).toBe(commandReference());
});

test.for([
  '## outfitter rollout undo',
  'outfitter rollout diff [options] <set> [from] [to]',
  '| `--concurrency <count>` | number of bindings to reconcile at once (default: 50) |',
  'Limits:',
  'outfitter approve network -n fleet --dry-run',
])('the reference has %s', (text) => {
  expect(commandReference()).toContain(text);
});

test('the reference has no hidden flag, and no path of the machine that made it', () => {
  expect(commandReference()).not.toContain('--timing');
  expect(commandReference()).not.toContain(ROOT);
});

test('the help of the program and of a command ends with the path of the manual', () => {
  const program = createProgram('outfitter');
  const manual = join(ROOT, 'docs/README.md');
  for (const command of [program, program.commands[0]!]) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help.trimEnd().split('\n').at(-1)).toBe(`Manual: ${manual}`);
  }
  expect(existsSync(manual)).toBe(true);
});
