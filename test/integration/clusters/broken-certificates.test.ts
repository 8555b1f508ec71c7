import { expect } from 'vitest';
import { Authority } from '../../../src/sandbox/access.js';
import { damaged, rsaKey } from '../../support/certificates.js';
import { test } from '../../support/fixtures.js';
import { configMap } from '../../support/scenario.js';

test('a fault in the certificates is InvalidKubeconfig, if it is why the connection fails', async ({ s, proxies }) => {
  const access = s.a.info.controllerAccess;
  const withCa = (ca: string, more = {}) => s.kubeconfig({ ...access, ca, ...more });
  await Promise.all([
    s.source([configMap('addon')]),
    s.cluster('a', { access: { ...access, ca: damaged(access.ca, 'length') } }),
  ]);
  await s.set();
  const { message } = await s.until('InvalidKubeconfig');
  expect(message).toBe("The kubeconfig's certificate-authority-data holds a corrupt certificate");

  await s.kubeconfig({ ...access, user: { ...access.user, key: rsaKey() } });
  await s.until('InvalidKubeconfig', { message: 'is an RSA key, but client-certificate-data is for an EC key' });
  await withCa(damaged(access.ca, 'key'));
  await s.until('InvalidKubeconfig', { message: 'corrupt certificate' });

  await withCa((await Authority.create('another')).pair.cert);
  await s.until('ClusterUnreachable', { message: 'certificate' });

  const usable = `${access.ca}\n${damaged(access.ca, 'length')}`;
  await withCa(usable, { url: (await proxies.tcp(s.a, 'reset')).access.url });
  await s.until('ClusterUnreachable', { message: 'the connection was cut' });
  await withCa(usable);
  await s.until('Applied');
});
