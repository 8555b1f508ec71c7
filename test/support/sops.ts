import { AGE_KEYGEN, SOPS } from './programs.js';
import { mustRun } from './run.js';

export const HAS_SOPS = Boolean(SOPS && AGE_KEYGEN);

/** A new age key. `secret` is the content of a Secret for `decryption`. */
export async function newAgeKey() {
  const file = await mustRun(AGE_KEYGEN, []);
  const [recipient] = /age1\w+/.exec(file)!;
  const env = { SOPS_DISABLE_VERSION_CHECK: 'true' };
  const encrypt = (input, { name = 'file.yaml', only = '' } = {}) =>
    mustRun(
      SOPS,
      [
        '--config=/dev/null',
        'encrypt',
        `--age=${recipient}`,
        `--filename-override=${name}`,
        ...(only ? [`--encrypted-regex=${only}`] : []),
      ],
      { input, env },
    );
  return { recipient, secret: { 'age.agekey': file }, encrypt };
}
