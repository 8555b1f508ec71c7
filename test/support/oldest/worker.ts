// Makes the servers that a test or the demo starts by itself those of the oldest Kubernetes too.
import { beforeEach, inject } from 'vitest';

const folder = (inject as any)('oldestKubernetes');
if (folder) process.env.KUBEBUILDER_ASSETS = folder;
else beforeEach(({ skip }) => skip('the oldest Kubernetes is not installed'));
