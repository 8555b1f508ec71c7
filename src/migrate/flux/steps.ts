// The procedure for moving from Flux without an uninstall. It relies on both controllers skipping their clean-up for a
// suspended object: see `finalizerShouldDeleteResources` in kustomize-controller and `reconcileDelete` in
// helm-controller.
import { Label } from '../../api/names.js';
import type { Copy, Procedure, Step, WrittenName } from '../conversion.js';
import { APPLY_SETS, kubectl, kubectlLines, ON_MANAGEMENT, quote, SHOW_DIFF, waitForSets } from '../shell.js';
import { HELM_GROUP, KUSTOMIZE_GROUP } from './api.js';
import { resolveRelease, type ReleaseLocation } from './helm-release.js';
import { ancestorsOf, targetClusterOf, type Installer } from './objects.js';

/** kustomize-controller undoes what kubectl's own field managers have set. It leaves this one's fields alone. */
const SUSPEND = `--field-manager=flux-client-side-apply --type=merge -p '{"spec":{"suspend":true}}'`;

/** Something that a kubectl command acts on, and the Cluster that it is on. See `LocatedObject.home`. */
interface CommandTarget extends WrittenName {
  home: string | undefined;
}

interface InstallerTarget extends CommandTarget {
  resource: string;
}

type ReleaseTarget = CommandTarget & ReleaseLocation;

/** `installers` are those that have been converted in full. */
export function fluxSteps(installers: Installer[], copies: Copy[], sets: WrittenName[]): Procedure {
  const fromTheTop = installers.toSorted((a, b) => ancestorsOf(a).length - ancestorsOf(b).length).map(toTarget);
  const releases: ReleaseTarget[] = installers
    .filter((installer) => installer.kind === 'HelmRelease')
    .map((release) => ({ ...resolveRelease(release), home: targetClusterOf(release) }));
  const storedElsewhere = releases
    .filter(({ namespace, storageNamespace }) => namespace !== storageNamespace)
    .map(({ name, namespace, storageNamespace, home }) => ({ name, namespace: storageNamespace, to: namespace, home }));

  const steps = [suspendStep(fromTheTop)];
  if (storedElsewhere.length > 0) steps.push(copyHelmSecretsStep(storedElsewhere));
  if (copies.length > 0) steps.push(copyDataStep(copies));
  steps.push(
    SHOW_DIFF,
    { text: 'Apply these sets, and wait until they are ready.', commands: [APPLY_SETS, ...waitForSets(sets)] },
    deleteInstallersStep(fromTheTop),
  );
  if (releases.length > 0) steps.push(deleteHelmSecretsStep([...releases, ...storedElsewhere]));
  return { title: 'Flux', steps };
}

function toTarget({ kind, object: { metadata }, home }: Installer): InstallerTarget {
  const resource = kind === 'HelmRelease' ? `helmreleases.${HELM_GROUP}` : `kustomizations.${KUSTOMIZE_GROUP}`;
  return { name: metadata.name, namespace: metadata.namespace, resource, home };
}

function suspendStep(installers: InstallerTarget[]): Step {
  return {
    text: 'Suspend these, from the top. Do not skip this: deleting one that is not suspended deletes what it installed. If a Kustomization that is not listed applies one, set suspend: true in its repository too.',
    commands: kubectlLines(installers, (name, { resource }) => `patch ${resource} ${name} ${SUSPEND}`),
  };
}

function copyHelmSecretsStep(releases: (CommandTarget & { to: string })[]): Step {
  return {
    text: "On the workload cluster, copy what Helm remembers to each release's own namespace. Otherwise the takeover is a first install, and runs the install hooks.",
    commands: kubectlLines(releases, (name, release) => {
      const target = kubectl({ ...release, namespace: release.to });
      // A release that was never installed has nothing to copy.
      const hasNone = `[ "$(${kubectl(release)} get ${helmSecrets(name)} -o json | jq '.items | length')" = 0 ]`;
      return `get ${helmSecrets(name)} -o json | jq '.items[].metadata |= {name, labels}' | ${target} apply --server-side -f - || ${hasNone}`;
    }),
  };
}

function copyDataStep(copies: Copy[]): Step {
  const describe = (name: string, { kind, to, keys }: Copy): string => {
    if (!to) return `label --overwrite secret ${name} ${Label.values}=true`;
    const renamed = Object.entries(keys ?? {}).map(([key, from]) => `${key}: .data.${from}`);
    const metadata = JSON.stringify({ name: to.name, labels: { [Label.values]: 'true' } });
    const filter = `{apiVersion, kind, metadata: ${metadata}, data: ${keys ? `{${renamed.join(', ')}}` : '.data'}}`;
    const namespace = to.namespace ? ` -n ${quote(to.namespace)}` : '';
    return `get ${kind.toLowerCase()} ${name} -o json | jq ${quote(filter)} | ${ON_MANAGEMENT}${namespace} apply --server-side -f -`;
  };
  return {
    text: 'Give the sets the Secrets and ConfigMaps that they read. A copy does not follow its original.',
    commands: kubectlLines(copies, describe),
  };
}

function deleteInstallersStep(installers: InstallerTarget[]): Step {
  return {
    text: 'Check that they are still suspended, and delete them. Where a Kustomization that is not listed applies one, remove it from that repository instead.',
    guards: kubectlLines(
      installers,
      (name, { resource }) => `wait --timeout=0 --for='jsonpath={.spec.suspend}=true' ${resource} ${name}`,
    ),
    commands: kubectlLines(installers, (name, { resource }) => `delete ${resource} ${name}`),
  };
}

function deleteHelmSecretsStep(releases: CommandTarget[]): Step {
  return {
    text: 'On the workload cluster, delete what Helm remembers, so that nothing can uninstall the releases.',
    commands: kubectlLines(releases, (name) => `delete ${helmSecrets(name)}`),
  };
}

function helmSecrets(releaseName: string): string {
  return `secret -l owner=helm,name=${releaseName}`;
}
