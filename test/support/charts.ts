export const settings = (data) => ({
  'templates/settings.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  ${data}\n`,
});
export const GREETING = { 'values.yaml': 'greeting: default', ...settings('greeting: {{ .Values.greeting | quote }}') };

/** A set of one chart, whose Secret has the servers' CA and credentials. */
export async function useChart(s, remotes, chart, entry = {}, spec = {}, set?) {
  const secretRef = await s.secretRef(remotes.access);
  remotes.stops.unshift(() => s.delete('ClusterResourceSet', set ?? 'set'));
  await s.set(
    { resources: [{ kind: 'HelmChart', name: 'app', chart: { secretRef, ...chart }, ...entry }], ...spec },
    set,
  );
}
