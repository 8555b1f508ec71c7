import { Sandbox } from '../../src/sandbox/sandbox.js';
import { SEARCH } from './paths.js';
import { makeManagement, startAudited } from './servers.js';

/** One management and two workload API servers for all integration tests. Each file keeps to its own namespaces. */
export default function setup(project) {
  return startSharedServers(project, SEARCH);
}

/** Resolves to the function that stops them. */
export async function startSharedServers(project, search) {
  const sandbox = await Sandbox.start(search);
  try {
    const servers = await Promise.all(['management', 'a', 'b'].map((name) => startAudited(sandbox, name)));
    await makeManagement(servers[0]);
    project.provide(
      'servers',
      servers.map(({ info }) => info),
    );
    for (const server of servers) server.close();
  } catch (error) {
    await sandbox.stop();
    throw error;
  }
  return () => sandbox.stop();
}
