import { ignoring } from '../../src/kube/errors.js';
import { listAndWatch } from '../../src/kube/watch.js';

/** Stands in for the Job controller and the kubelets: each Job and each hook Pod ends at once, and runs nothing. */
export function startJobRunner(server, fails = (_job) => false) {
  const stopping = new AbortController();
  const finish = (kind, statusOf) => (object) => {
    const { name, namespace } = object.metadata;
    const status = statusOf(object, new Date().toISOString().replace(/\.\d+/, ''));
    if (!status) return;
    server
      .patch(kind, name, namespace, { status }, '/status')
      .catch(ignoring(404, 422))
      .catch((error) => stopping.signal.aborted || Promise.reject(error));
  };
  const jobs = finish('Job', (job, now) => {
    if (job.status.startTime) return undefined;
    const conditions = (...types) =>
      types.map((type) => ({ type, status: 'True', reason: 'StandIn', message: 'said so' }));
    return fails(job)
      ? { startTime: now, failed: 1, conditions: conditions('FailureTarget', 'Failed') }
      : { startTime: now, completionTime: now, succeeded: 1, conditions: conditions('SuccessCriteriaMet', 'Complete') };
  });
  const pods = finish(
    'Pod',
    (pod) => pod.status.phase === 'Pending' && pod.metadata.annotations?.['helm.sh/hook'] && { phase: 'Succeeded' },
  );
  for (const [path, each] of [
    ['/apis/batch/v1/jobs', jobs],
    ['/api/v1/pods', pods],
  ] as const) {
    void listAndWatch(
      { client: server.client, locate: () => path, trim: (object) => object },
      { replace: (all) => all.forEach(each), event: (type, object) => type === 'changed' && each(object), failed() {} },
      stopping.signal,
    );
  }
  return () => stopping.abort();
}
