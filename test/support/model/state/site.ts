// What all sequences share: a management server, a server for all workload clusters, and the test's watches on them.
import { Authority } from '../../../../src/sandbox/access.js';
import { Sandbox } from '../../../../src/sandbox/sandbox.js';
import { standInClusterCrd } from '../../../../src/sandbox/seed.js';
import { SEARCH } from '../../paths.js';
import { controllerUnderTest } from '../../released.js';
import { eventually } from '../../scenario.js';
import { startAudited } from '../../servers.js';
import { Mirror } from './mirror.js';

export async function openSite() {
  const { program, crds } = await controllerUnderTest();
  const sandbox = await Sandbox.start(SEARCH);
  const watching = new AbortController();
  try {
    const [management, workload] = await Promise.all(
      ['management', 'workload'].map((name) => startAudited(sandbox, name)),
    );
    await management.apply([standInClusterCrd(), ...crds]);
    for (const kind of ['ClusterResourceSet', 'AddonBinding']) await eventually(() => management.list(kind));
    return {
      program,
      management,
      workload,
      certificate: await new Authority(workload.info.authority).serverCertificate(),
      sets: await Mirror.start(management, 'ClusterResourceSet', watching.signal),
      bindings: await Mirror.start(management, 'AddonBinding', watching.signal),
      secrets: await Mirror.start(workload, 'Secret', watching.signal),
      configMaps: await Mirror.start(workload, 'ConfigMap', watching.signal),
      async close() {
        watching.abort();
        management.close();
        workload.close();
        await sandbox.stop();
      },
    };
  } catch (error) {
    watching.abort();
    await sandbox.stop();
    throw error;
  }
}
