import type { Patch } from '../../api/fields.js';
import { groupOf, keyOf, type KubeObject } from '../../api/object.js';
import type { Remarks } from '../conversion.js';
import { isFluxObject, type HelmReleaseSpec, type KustomizationSpec, type Reference } from './api.js';

/** An object, and the Cluster that it is stored on. `home` is absent for the cluster, or the files, that were read. */
export interface Located {
  object: KubeObject;
  home?: string;
}

interface InstallerOf<Kind, Spec> extends Located {
  kind: Kind;
  spec: Spec;
  /** The Kustomization that applies it. */
  parent?: Kustomization;
  remarks: Remarks;
}

export interface Kustomization extends InstallerOf<'Kustomization', KustomizationSpec> {
  /** What it applies. Flux's inventory gives only each object's kind and name; a build gives all of it. */
  contents?: { from: 'build' | 'inventory'; objects: KubeObject[] };
  buildError?: string;
  /** Its patches, without those that are only for Flux's own objects. */
  patches: Patch[];
}

export type HelmRelease = InstallerOf<'HelmRelease', HelmReleaseSpec>;

/** One of the two kinds that install something. */
export type Installer = Kustomization | HelmRelease;

/** Flux's objects and ConfigMaps, found by reference. */
export class FluxObjects {
  private readonly all = new Map<string, Located>();

  /** Replaces an object of the same identity. Other kinds are ignored. */
  add(located: Located): void {
    const { object } = located;
    if (isFluxObject(object) || (object.kind === 'ConfigMap' && groupOf(object.apiVersion) === ''))
      this.all.set(idOf(located), located);
  }

  find(from: Located, reference: Reference): Located | undefined {
    return this.all.get(idOfReference(from, reference));
  }

  ofKind(kind: string): Located[] {
    return [...this.all.values()].filter(({ object }) => object.kind === kind);
  }
}

export function idOf(located: Located): string {
  return idOfReference(located, { kind: located.object.kind, name: located.object.metadata.name });
}

export function idOfReference({ home = '', object }: Located, { kind, name, namespace }: Reference): string {
  return `${home} ${kind} ${keyOf({ name, namespace: namespace ?? object.metadata.namespace })}`;
}

/** The Cluster that an installer's objects go to, as `home` names it. */
export function homeOfContents({ home, object, spec }: Installer): string | undefined {
  const name = spec.kubeConfig && (spec.kubeConfig.secretRef?.name ?? '').replace(/-kubeconfig$/, '');
  return name === undefined ? home : keyOf({ name, namespace: object.metadata.namespace ?? '' });
}

/** The Kustomizations that apply the installer, the nearest first. The one from `flux bootstrap` applies itself. */
export function ancestorsOf(installer: Installer): Kustomization[] {
  const found: Kustomization[] = [];
  for (let next = installer.parent; next && next !== installer && !found.includes(next); next = next.parent)
    found.push(next);
  return found;
}
