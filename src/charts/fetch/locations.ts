// Where a chart is fetched from, and with which login. A set has one archive of a chart for all of its clusters, so that
// production gets the very chart that the first wave has tried.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ChartRef } from '../../api/chart.js';
import type { Mirror } from '../../api/layers.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { messageOf } from '../../lib/text.js';
import { withoutFinalSlashes } from '../../lib/urls.js';
import { mirroredRepository } from '../../manifests/mirrors.js';
import type { Track } from '../../runtime/dependencies.js';
import type { DataObjects } from '../../sources/data/data-objects.js';
import { accessFor, parseAccess, readAccess, type RemoteAccess } from '../../sources/remote/access.js';

export interface LocationSettings {
  objects: DataObjects;
  /** The controller's mirrors. */
  mirrors: readonly Mirror[];
  /** A folder with their login: a file for each key of a `secretRef`. */
  mirrorLogin?: string;
}

/** The set that asks for a chart. Its namespace is that of each `secretRef`. */
export interface ChartAsker {
  namespace: string;
  /** The mirrors of the set's layers. */
  mirrors?: readonly Mirror[];
  track: Track;
}

/** One place to ask for a chart. `ref` has that place's address. */
export interface ChartLocation {
  ref: ChartRef;
  access: RemoteAccess;
}

/** A step up in a path, in any spelling that a URL parser or a server may resolve. */
const STEP_UP = /\.\.|[%\\]/;

/** The places to try, in order: each layer's mirror that covers the chart, and then the controller's mirror or the chart's own address. */
export async function locateChart(
  settings: LocationSettings,
  written: ChartRef,
  asker: ChartAsker,
): Promise<ChartLocation[] | Problem> {
  const { namespace, mirrors = [], track } = asker;
  const ref = { ...written, repository: withoutFinalSlashes(written.repository), interval: undefined };
  const own = await readAccess(settings.objects, namespace, ref.secretRef, track);
  if (isProblem(own)) return own;

  const locations: ChartLocation[] = [];
  for (const mirror of mirrors) {
    const repository = mirroredRepository(ref.repository, [mirror]);
    if (repository === ref.repository || locations.some((known) => known.ref.repository === repository)) continue;
    const login = mirror.secretRef && (await readAccess(settings.objects, namespace, mirror.secretRef, track));
    if (login && isProblem(login)) return { ...login, message: `the mirror ${mirror.to}: ${login.message}` };
    const access = login?.access ?? accessFor(repository, ref.repository, own.access);
    locations.push({ ref: { ...ref, repository, plainHTTP: mirror.plainHTTP, secretRef: mirror.secretRef }, access });
  }
  const usual = await locateByController(settings, { ref, access: own.access });
  return isProblem(usual) ? usual : [...locations, usual];
}

async function locateByController(
  { mirrors, mirrorLogin }: LocationSettings,
  origin: ChartLocation,
): Promise<ChartLocation | Problem> {
  const repository = mirroredRepository(origin.ref.repository, mirrors);
  if (repository === origin.ref.repository) return origin;
  const ref = { ...origin.ref, repository };
  // Any tenant may name a repository, and must not reach other paths of the mirror with the controller's login.
  if (!mirrorLogin || STEP_UP.test(origin.ref.repository))
    return { ref, access: accessFor(repository, origin.ref.repository, origin.access) };
  const login = await readLoginFolder(mirrorLogin);
  // Nor may a tenant's `plainHTTP` send that login without TLS.
  return isProblem(login) ? login : { ref: { ...ref, plainHTTP: undefined }, access: login.access };
}

/** The folder is read for each download, since the kubelet replaces a mounted Secret's files when it changes. */
async function readLoginFolder(folder: string): Promise<{ access: RemoteAccess } | Problem> {
  const data: Record<string, string> = {};
  try {
    const names = (await readdir(folder)).filter((name) => !name.startsWith('..'));
    for (const name of names) data[name] = await readFile(join(folder, name), 'utf8');
  } catch (error) {
    return newProblem('SourceUnreadable', `--registry-mirror-login cannot be read: ${messageOf(error)}`);
  }
  return parseAccess(data, '--registry-mirror-login');
}
