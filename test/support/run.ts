import { spawn } from 'node:child_process';

/** Starts a program. `output` grows as it prints, and `ended` resolves to the same object with the exit code. */
export function launch(program, args, { input = '', ...options }: any = {}) {
  const child = spawn(program, args, options);
  const output = { stdout: '', stderr: '', code: undefined as any };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  const ended = new Promise<typeof output>((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve(Object.assign(output, { code: code ?? signal })));
  });
  return { child, output, ended };
}

export const run = (program, args, options?) => launch(program, args, options).ended;

export async function mustRun(program, args, options?) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} ended with ${code}:\n${stderr}`);
  return stdout;
}
