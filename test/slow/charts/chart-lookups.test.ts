import { expect } from 'vitest';
import { settings, useChart } from '../../support/charts.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { configMap } from '../../support/scenario.js';

test.skipIf(!HELM[4])(
  'a chart lists 6 MB of ConfigMaps on the cluster whose values ask for that, and no other cluster is asked',
  async ({ s, remotes }) => {
    const names = Array.from({ length: 8 }, (_, index) => `large-${index}`);
    await s.a.apply(
      names.map((name) => configMap(name, { text: 'x'.repeat(750_000) })),
      s.id,
    );
    const chart = await remotes.publish(
      settings(`{{- $bytes := 0 }}
  {{- if eq .Values.lists "true" }}
  {{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ $bytes = add $bytes (len (.data.text | default "")) }}{{ end }}
  {{- $_ := lookup "v1" "Secret" .Release.Namespace "only-of-a" }}
  {{- end }}
  bytes: "{{ $bytes }}"`),
    );
    await s.cluster('a', { labels: { lists: 'true' } });
    await useChart(s, remotes, chart, { valuesTemplate: 'lists: "{{cluster.labels.lists}}"' });
    await s.until('Applied');
    await s.cluster('b', { labels: { lists: 'false' } });
    await s.until('Applied', { cluster: 'b' });
    expect([await s.data('settings'), await s.data('settings', s.b)]).toEqual([{ bytes: '6000000' }, { bytes: '0' }]);
    expect(s.a.requests(`${s.id}/secrets/only-of-a`)).not.toEqual([]);
    expect(s.b.requests(`${s.id}/secrets/only-of-a`)).toEqual([]);
  },
);
