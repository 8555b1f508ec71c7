// The procedure for moving from Flux without an uninstall. It relies on both controllers skipping their clean-up for a
// suspended object: see `finalizerShouldDeleteResources` in kustomize-controller and `reconcileDelete` in
// helm-controller.
import { kubectlLines, type Procedure, type WrittenName } from '../conversion.js';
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
export function fluxSteps(installers: Installer[]): Procedure {
  const fromTheTop = installers.toSorted((a, b) => ancestorsOf(a).length - ancestorsOf(b).length).map(toTarget);
  const releases: ReleaseTarget[] = installers
    .filter((installer) => installer.kind === 'HelmRelease')
    .map((release) => ({ ...resolveRelease(release), home: targetClusterOf(release) }));
  const storedElsewhere = releases
    .filter(({ namespace, storageNamespace }) => namespace !== storageNamespace)
    .map(({ name, namespace, storageNamespace, home }) => ({ name, namespace: storageNamespace, to: namespace, home }));

  const steps = [suspendStep(fromTheTop)];
  if (storedElsewhere.length > 0) steps.push(copyHelmSecretsStep(storedElsewhere));
  steps.push(
    'Do what the notes below ask for, and look at "outfitter diff -f" of these sets. Labels and generated values aside, it should show nothing.',
    'Apply these sets with "kubectl apply --server-side", and wait until "outfitter status --wait" ends.',
    deleteInstallersStep(fromTheTop),
  );
  if (releases.length > 0) steps.push(deleteHelmSecretsStep([...releases, ...storedElsewhere]));
  return { title: 'Flux', steps };
}

function toTarget({ kind, object: { metadata }, home }: Installer): InstallerTarget {
  const resource = kind === 'HelmRelease' ? `helmreleases.${HELM_GROUP}` : `kustomizations.${KUSTOMIZE_GROUP}`;
  return { name: metadata.name, namespace: metadata.namespace, resource, home };
}

function suspendStep(installers: InstallerTarget[]): string {
  const commands = commandLines(installers, ({ resource, name }) => `patch ${resource} ${name} ${SUSPEND}`);
  return `Suspend these, from the top. Do not skip this: deleting one that is not suspended deletes what it installed. If a Kustomization that is not listed applies one, set suspend: true in its repository too.${commands}`;
}

function copyHelmSecretsStep(releases: (CommandTarget & { to: string })[]): string {
  const commands = commandLines(
    releases,
    ({ name, to }) =>
      `get ${helmSecrets(name)} -o json | jq '.items[].metadata |= {name, labels}' | kubectl -n ${to} create -f -`,
  );
  return `On the workload cluster, copy what Helm remembers to each release's own namespace. Otherwise the takeover is a first install, and runs the install hooks.${commands}`;
}

function deleteInstallersStep(installers: InstallerTarget[]): string {
  const commands = commandLines(installers, ({ resource, name }) => `delete ${resource} ${name}`);
  return `Check that they are still suspended, and delete them. Where a Kustomization that is not listed applies one, remove it from that repository instead.${commands}`;
}

function deleteHelmSecretsStep(releases: CommandTarget[]): string {
  const commands = commandLines(releases, ({ name }) => `delete ${helmSecrets(name)}`);
  return `On the workload cluster, delete what Helm remembers, so that nothing can uninstall the releases.${commands}`;
}

function helmSecrets(releaseName: string): string {
  return `secret -l owner=helm,name=${releaseName}`;
}

/** A command for another cluster than the one that was read ends with a comment that names it. */
function commandLines<T extends CommandTarget>(targets: T[], command: (target: T) => string): string {
  return kubectlLines(targets, (target) =>
    target.home === undefined ? command(target) : `${command(target)} # on the Cluster ${target.home}`,
  );
}
