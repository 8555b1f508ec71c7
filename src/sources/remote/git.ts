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

/** Given all paths in a commit, gives a test for those whose content is needed. */
export type Wanted = (paths: string[]) => (path: string) => boolean;

type Git = (args: string[], input?: string) => Promise<Buffer>;

/** The full name of a branch or a tag, and what it points to. */
interface NamedRef {
  name: string;
  tip: string;
}

/** One line of `git ls-tree`. A plain file has the kind `unread` until its content is read. */
interface TreeItem {
  path: string;
  kind: NonFile;
  id: string;
  size: number;
}

const ASKPASS = '#!/bin/sh\nIFS= read -r line <"$HOME/passphrase"\nprintf "%s\\n" "$line"\n';

const SSH = [
  'ssh -F /dev/null -i "$HOME/identity" -o UserKnownHostsFile="$HOME/known_hosts" -o GlobalKnownHostsFile=/dev/null',
  '-o StrictHostKeyChecking=yes -o PreferredAuthentications=publickey -o IdentitiesOnly=yes -o IdentityAgent=none -o ConnectTimeout=20',
].join(' ');

const MAX_FILES = 50_000;

/**
 * The files at the source's ref, or `known` if the ref still names its tip. Files are read from Git's object store and
 * never checked out, so no link is followed and no filter or hook runs.
 */
export async function fetchCommit<Known extends { tip: string } = never>(
  options: FetchOptions,
  source: GitSource,
  access: RemoteAccess,
  wanted: Wanted,
  known?: Known,
): Promise<Checkout | Known | Problem> {
  try {
    return await options.programs.inScratch(async (folder) => {
      const git = await initRepository(options, folder, source, access);
      const { ref = 'HEAD' } = source;
      // With a user name in the URL, Git would look for that user's password and not for the Secret's.
      const url = authorizationHeader(access) ? source.url.replace(/^(https?:\/\/)[^/@]*@/, '$1') : source.url;
      const named = await findNamedRef(git, url, ref);
      const tip = named?.tip ?? ref;
      if (tip === known?.tip) return known;
      const revision = await fetchRef(git, url, ref, named);
      const commit = await lookUp(git, `${revision}^{commit}`);
      if (!/^[0-9a-f]+$/.test(commit)) throw noSuchRef(ref);
      return { commit, tip, tree: await readTree(git, commit, wanted, options.limits) };
    });
  } catch (error) {
    if (!(error instanceof ProgramError || error instanceof ProxySettingError)) throw error;
    const cause =
      error instanceof ProgramReport ? gitCause(error.secretOutput(), access, options.showSecrets) : error.message;
    return { ...newProblem('FetchFailed', `${source.url} cannot be fetched: ${cause}`), retry: 'backoff' };
  }
}

/** Makes an empty repository in the folder, and resolves to a function that runs Git there with the source's login. */
async function initRepository(
  { programs, authority }: FetchOptions,
  folder: string,
  { url, plainHTTP }: GitSource,
  access: RemoteAccess,
): Promise<Git> {
  if (exposesLogin(url, access, plainHTTP)) throw new ProgramError(LOGIN_NEEDS_TLS);
  const proxyEnv = gitProxyEnv(programs.inherited, url);
  const env = { ...proxyEnv, ...(await prepareHome(folder, url, access, authority)) };
  const git: Git = (args, input) =>
    programs.run({ program: 'git', args, folder, env, input, time: 'maxFetchMs', output: 'maxSourceBytes' });
  await git(['init', '--quiet', '--bare', '--template=']);
  return git;
}

/** Writes the credentials to the folder, and resolves to the environment that finds them and nothing else. */
async function prepareHome(
  folder: string,
  url: string,
  access: RemoteAccess,
  authority: string | undefined,
): Promise<Record<string, string>> {
  if (isSsh(url)) await writeSshLogin(folder, access);
  else await writeHttpLogin(folder, url, access);
  const { ca, cert, key } = await writeTls(folder, access, authority);
  await writePrivate(folder, '.gitconfig', gitConfig(access));
  const env: Record<string, string> = {
    GIT_DIR: join(folder, 'repository'),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ALLOW_PROTOCOL: allowedProtocols(url),
    GIT_SSH_COMMAND: SSH,
    SSH_ASKPASS: join(folder, 'askpass'),
    SSH_ASKPASS_REQUIRE: 'force',
  };
  if (ca) {
    env.GIT_SSL_CAINFO = ca;
    env.GIT_PROXY_SSL_CAINFO = ca;
  }
  if (cert && key) {
    env.GIT_SSL_CERT = cert;
    env.GIT_SSL_KEY = key;
  }
  return env;
}

function isSsh(url: string): boolean {
  return !/^https?:/.test(url);
}

function allowedProtocols(url: string): string {
  if (isSsh(url)) return 'ssh';
  return url.startsWith('https:') ? 'https' : 'http:https';
}

async function writeSshLogin(folder: string, access: RemoteAccess): Promise<void> {
  const { identity, known_hosts: knownHosts, password } = access;
  if (!identity || !knownHosts) throw new ProgramError('SSH needs a secretRef with the keys identity and known_hosts');
  await Promise.all([
    writePrivate(folder, 'identity', `${identity.replaceAll('\r', '').trim()}\n`),
    writePrivate(folder, 'known_hosts', knownHosts),
    writePrivate(folder, 'passphrase', password ?? ''),
    writePrivate(folder, 'askpass', ASKPASS, 0o700),
  ]);
}

/** The login is stored for the URL's host alone, so a redirect to another host does not get it. */
async function writeHttpLogin(folder: string, url: string, { username, password }: RemoteAccess): Promise<void> {
  if (username === undefined || password === undefined) return;
  const [, scheme, host] = /^(\w+):\/\/(?:[^/@]*@)?([^/]*)/.exec(url) ?? [];
  const login = `${encodeURIComponent(username)}:${encodeURIComponent(password)}`;
  await writePrivate(folder, '.git-credentials', `${scheme}://${login}@${host}\n`);
}

function gitConfig({ bearerToken }: RemoteAccess): string {
  // With everything in one pack, the limit on a file's size bounds the download.
  const settings =
    '[credential]\nhelper = store\n[fetch]\nunpackLimit = 1\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[pack]\nthreads = 1\n';
  if (!bearerToken) return settings;
  // Redirects are off, since Git would send the header to wherever one leads.
  return `${settings}[http]\nfollowRedirects = false\nextraHeader = "Authorization: Bearer ${bearerToken}"\n`;
}

function writePrivate(folder: string, name: string, text: string, mode = 0o600): Promise<void> {
  return writeFile(join(folder, name), text, { mode });
}

/** The branch or the tag that the ref names on the server. Undefined if the ref is a commit. */
async function findNamedRef(git: Git, url: string, ref: string): Promise<NamedRef | undefined> {
  if (/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(ref)) return undefined;
  const names = [ref, `refs/heads/${ref}`, `refs/tags/${ref}`];
  const lines = (await git(['ls-remote', '--', url, ...names])).toString().split('\n');
  const tips = new Map(lines.map((line) => line.split('\t').reverse() as [string, string]));
  const name = names.find((candidate) => tips.has(candidate));
  if (name) return { name, tip: tips.get(name) ?? '' };
  if (/^[0-9a-f]{7,}$/.test(ref)) return undefined;
  throw noSuchRef(ref);
}

/** Fetches the ref, without its history if the server allows that. Resolves to the name that it then has locally. */
async function fetchRef(git: Git, url: string, ref: string, named: NamedRef | undefined): Promise<string> {
  const fetch = (...rest: string[]): Promise<Buffer> => git(['fetch', '--quiet', '--no-tags', ...rest]);
  try {
    await fetch('--depth=1', '--', url, named?.name ?? ref);
    return 'FETCH_HEAD';
  } catch (error) {
    // Not every server gives out a single commit, and none does for an abbreviation.
    const output = error instanceof ProgramReport ? error.secretOutput() : '';
    if (!/shallow|unadvertised|not our ref|find remote ref/.test(output)) throw error;
  }
  if (named) {
    await fetch('--', url, named.name);
    return 'FETCH_HEAD';
  }
  await fetch('--', url, '+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*');
  return ref;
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
  const listed = await listTree(git, commit);
  const isWanted = wanted(listed.map(({ path }) => path));
  const read = smallestThatFit(
    listed.filter(({ path, kind }) => kind === 'unread' && isWanted(path)),
    limits,
  );
  const contents = await git(['cat-file', '--batch='], read.map(({ id }) => `${id}\n`).join(''));
  if (contents.length !== (read.at(-1)?.end ?? 0))
    throw new ProgramError('the server did not send all files of the commit');
  const entries = new Map<string, Uint8Array | NonFile>(listed.map(({ path, kind }) => [path, kind]));
  for (const { path, size, end } of read) entries.set(path, contents.subarray(end - size - 1, end - 1));
  return new MemoryTree(entries, commit);
}

async function listTree(git: Git, commit: string): Promise<TreeItem[]> {
  const lines = (await git(['ls-tree', '-r', '-z', '-l', commit])).toString().split('\0').slice(0, -1);
  const items = lines.map((line) => {
    const tab = line.indexOf('\t');
    const [mode = '', , id = '', size] = line.slice(0, tab).split(/ +/);
    return { path: line.slice(tab + 1), kind: kindOfMode(mode), id, size: Number(size) };
  });
  // Git itself never writes a name that is empty, `.` or `..`, but a server can send one.
  return items.filter(({ path }) => !/(^|\/)\.{0,2}(\/|$)/.test(path));
}

function kindOfMode(mode: string): NonFile {
  if (mode.startsWith('100')) return 'unread';
  return mode.startsWith('120') ? 'link' : 'submodule';
}

/** The smallest files that fit the limits, each with the offset at which it ends in the output of `git cat-file`. */
function smallestThatFit(files: TreeItem[], limits: Limits): (TreeItem & { end: number })[] {
  const fitting: (TreeItem & { end: number })[] = [];
  let end = 0;
  for (const file of files.toSorted((a, b) => a.size - b.size).slice(0, MAX_FILES)) {
    // In that output, each content stands between two newlines.
    end += file.size + 2;
    if (end <= limits.maxSourceBytes) fitting.push({ ...file, end });
  }
  return fitting;
}
