import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { GitSource } from '../../api/catalog.js';
import type { Limits } from '../../api/limits.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { ProgramError, ProgramReport } from '../../runtime/program.js';
import { ProxySettingError } from '../../runtime/proxy.js';
import {
  authorizationHeader,
  exposesLogin,
  LOGIN_NEEDS_TLS,
  writeTls,
  type FetchOptions,
  type RemoteAccess,
} from './access.js';
import { gitCause } from './git-errors.js';
import { gitProxyEnv } from './git-proxy.js';
import { MemoryTree, type NonFile } from './tree.js';

export interface Checkout {
  commit: string;
  /** What the ref named on the server. For an annotated tag it is not the commit. */
  tip: string;
  tree: MemoryTree;
}

/** Of the paths in a commit, those whose content is needed. */
export type Wanted = (paths: string[]) => (path: string) => boolean;

type Git = (args: string[], input?: string) => Promise<Buffer>;

const SSH = [
  'ssh -F /dev/null -i "$HOME/identity" -o UserKnownHostsFile="$HOME/known_hosts" -o GlobalKnownHostsFile=/dev/null',
  '-o StrictHostKeyChecking=yes -o PreferredAuthentications=publickey -o IdentitiesOnly=yes -o IdentityAgent=none -o ConnectTimeout=20',
].join(' ');

const MAX_FILES = 50_000;

/**
 * The files at the source's ref, or `known` if the ref still names its tip. Files are read from Git's object store and
 * never checked out, so no link is followed and no filter or hook runs.
 */
export function fetchCommit<Known extends { tip: string } = never>(
  options: FetchOptions,
  source: GitSource,
  access: RemoteAccess,
  wanted: Wanted,
  known?: Known,
): Promise<Checkout | Known | Problem> {
  const { programs } = options;
  const checkout = programs.inScratch(async (folder) => {
    if (exposesLogin(source.url, access, source.plainHTTP)) throw new ProgramError(LOGIN_NEEDS_TLS);
    const env = {
      ...gitProxyEnv(programs.inherited, source.url),
      ...(await prepare(folder, source.url, access, options.authority)),
    };
    const git: Git = (args, input) =>
      programs.run({ program: 'git', args, folder, env, input, time: 'maxFetchMs', output: 'maxSourceBytes' });
    const { ref = 'HEAD' } = source;
    // With a user name in the URL, Git would look for that user's password and not for the Secret's.
    const url = authorizationHeader(access) ? source.url.replace(/^(https?:\/\/)[^/@]*@/, '$1') : source.url;
    await git(['init', '--quiet', '--bare', '--template=']);
    const found = await resolve(git, url, ref);
    const tip = found?.tip ?? ref;
    if (tip === known?.tip) return known;
    const fetch = (...rest: string[]): Promise<Buffer> => git(['fetch', '--quiet', '--no-tags', ...rest]);
    const revision = await fetch('--depth=1', '--', url, found?.name ?? ref).then(
      () => 'FETCH_HEAD',
      async (error: unknown) => {
        // Not every server gives out a single commit, and none does for an abbreviation.
        const said = error instanceof ProgramReport ? error.secretOutput() : '';
        if (!/shallow|unadvertised|not our ref|find remote ref/.test(said)) throw error;
        await fetch('--', url, ...(found ? [found.name] : ['+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*']));
        return found ? 'FETCH_HEAD' : ref;
      },
    );
    const commit = await lookUp(git, `${revision}^{commit}`);
    if (!/^[0-9a-f]+$/.test(commit)) throw noSuchRef(ref);
    return { commit, tip, tree: await readTree(git, commit, wanted, options.limits) };
  });
  return checkout.catch((error: unknown): Problem => {
    if (!(error instanceof ProgramError || error instanceof ProxySettingError)) throw error;
    const cause =
      error instanceof ProgramReport ? gitCause(error.secretOutput(), access, options.showSecrets) : error.message;
    return { ...newProblem('FetchFailed', `${source.url} cannot be fetched: ${cause}`), retry: 'backoff' };
  });
}

/** Writes the credentials to the folder, and resolves to the environment that finds them and nothing else. */
async function prepare(
  folder: string,
  url: string,
  access: RemoteAccess,
  authority?: string,
): Promise<Record<string, string>> {
  const write = (name: string, text: string, mode = 0o600): Promise<void> =>
    writeFile(join(folder, name), text, { mode });
  const { username, password, bearerToken, identity, known_hosts: knownHosts } = access;
  const isSsh = !/^https?:/.test(url);
  if (isSsh) {
    if (!identity || !knownHosts)
      throw new ProgramError('SSH needs a secretRef with the keys identity and known_hosts');
    await Promise.all([
      write('identity', `${identity.replaceAll('\r', '').trim()}\n`),
      write('known_hosts', knownHosts),
      write('passphrase', password ?? ''),
      write('askpass', '#!/bin/sh\nIFS= read -r line <"$HOME/passphrase"\nprintf "%s\\n" "$line"\n', 0o700),
    ]);
  } else if (username !== undefined && password !== undefined) {
    // Stored for this host alone, so a redirect to another does not get them.
    const [, scheme, host] = /^(\w+):\/\/(?:[^/@]*@)?([^/]*)/.exec(url) ?? [];
    await write(
      '.git-credentials',
      `${scheme}://${encodeURIComponent(username)}:${encodeURIComponent(password)}@${host}\n`,
    );
  }
  const { ca, cert, key } = await writeTls(folder, access, authority);
  // With everything in one pack, the limit on a file's size bounds the download.
  const settings =
    '[credential]\nhelper = store\n[fetch]\nunpackLimit = 1\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[pack]\nthreads = 1\n';
  // Git would send the header to wherever a redirect leads.
  const bearer = `[http]\nfollowRedirects = false\nextraHeader = "Authorization: Bearer ${bearerToken}"\n`;
  await write('.gitconfig', settings + (bearerToken ? bearer : ''));
  return {
    GIT_DIR: join(folder, 'repository'),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ALLOW_PROTOCOL: isSsh ? 'ssh' : url.startsWith('https:') ? 'https' : 'http:https',
    GIT_SSH_COMMAND: SSH,
    SSH_ASKPASS: join(folder, 'askpass'),
    SSH_ASKPASS_REQUIRE: 'force',
    ...(ca && { GIT_SSL_CAINFO: ca, GIT_PROXY_SSL_CAINFO: ca }),
    ...(cert && key && { GIT_SSL_CERT: cert, GIT_SSL_KEY: key }),
  };
}

/** The full name of a branch or a tag, and what it points to. Undefined: the ref is a commit. */
async function resolve(git: Git, url: string, ref: string): Promise<{ name: string; tip: string } | undefined> {
  if (/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(ref)) return undefined;
  const names = [ref, `refs/heads/${ref}`, `refs/tags/${ref}`];
  const lines = (await git(['ls-remote', '--', url, ...names])).toString().split('\n');
  const tips = new Map(lines.map((line) => line.split('\t').reverse() as [string, string]));
  const name = names.find((candidate) => tips.has(candidate));
  if (name) return { name, tip: tips.get(name) ?? '' };
  if (/^[0-9a-f]{7,}$/.test(ref)) return undefined;
  throw noSuchRef(ref);
}

/** For an unknown name this command succeeds and prints several words, so a failure is never mistaken for "not found". */
async function lookUp(git: Git, name: string): Promise<string> {
  return (await git(['cat-file', '--batch-check=%(objectname)'], `${name}\n`)).toString().trim();
}

function noSuchRef(ref: string): ProgramError {
  return new ProgramError(
    ref === 'HEAD' ? 'the repository has no default branch' : `no branch, tag or commit is named ${ref}`,
  );
}

/** If the wanted files do not all fit the limits, the largest are left unread. That fails only what needs one of them. */
async function readTree(git: Git, commit: string, wanted: Wanted, limits: Limits): Promise<MemoryTree> {
  const listed = (await git(['ls-tree', '-r', '-z', '-l', commit]))
    .toString()
    .split('\0')
    .slice(0, -1)
    .map((line) => {
      const [mode = '', , id = '', size] = line.slice(0, line.indexOf('\t')).split(/ +/);
      const kind: NonFile = mode.startsWith('100') ? 'unread' : mode.startsWith('120') ? 'link' : 'submodule';
      return { path: line.slice(line.indexOf('\t') + 1), kind, id, size: Number(size) };
    })
    // Git itself never writes such a name, but a server can send one.
    .filter(({ path }) => !/(^|\/)\.{0,2}(\/|$)/.test(path));
  const isWanted = wanted(listed.map(({ path }) => path));
  let bytes = 0;
  const read = listed
    .filter(({ path, kind }) => kind === 'unread' && isWanted(path))
    .sort((a, b) => a.size - b.size)
    .slice(0, MAX_FILES)
    // Each content stands between two newlines.
    .map((one) => ({ ...one, end: (bytes += one.size + 2) }))
    .filter(({ end }) => end <= limits.maxSourceBytes);
  const contents = await git(['cat-file', '--batch='], read.map(({ id }) => `${id}\n`).join(''));
  if (contents.length !== (read.at(-1)?.end ?? 0))
    throw new ProgramError('the server did not send all files of the commit');
  const entries = new Map<string, Uint8Array | NonFile>(listed.map(({ path, kind }) => [path, kind]));
  for (const { path, size, end } of read) entries.set(path, contents.subarray(end - size - 1, end - 1));
  return new MemoryTree(entries);
}
