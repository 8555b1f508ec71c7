import { delimiter, join } from 'node:path';
import { allIn, cacheFolder } from '../../src/sandbox/programs.js';

export const CACHE = cacheFolder(process.env);
export const PATH = (process.env.PATH ?? '').split(delimiter);
export const HELM_VERSIONS = { 3: '3.19.0', 4: '4.2.0' };

const find = (name, ...folders) => allIn([name], folders)?.[name];
const cachedHelm = (major) => find('helm', join(CACHE, `helm-${HELM_VERSIONS[major]}/bin`));

// Tests that need one of these are skipped where it is missing. `.ci/run` has them all.
export const HELM = { 3: cachedHelm(3), 4: cachedHelm(4) ?? find('helm', ...PATH) };
export const REGISTRY = find('docker-registry', join(CACHE, 'debian/usr/bin'), ...PATH);
export const SSHD = find('sshd', join(CACHE, 'debian/usr/sbin'));
