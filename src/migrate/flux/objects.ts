// Flux's objects as the converters see them: which cluster each is on, and which Kustomization applies it.
import { isConfig, keyOf, type KubeObject } from '../../api/object.js';
import { valueAt } from '../../lib/json.js';
import { hasPlaceholder } from '../../sources/sops/encrypted-file.js';
import type { Remarks } from '../conversion.js';
import { isFluxObject, type FluxReference, type HelmReleaseSpec, type KustomizationSpec } from './api.js';

/** An object, and where it is stored. */
export interface LocatedObject {
  object: KubeObject;
  /** The `namespace/name` of the Cluster that the object is on. Absent for the cluster, or the files, that were read. */
  home?: string;
}

interface InstallerBase<Kind, Spec> extends LocatedObject {
  kind: Kind;
  spec: Spec;
  /** The Kustomization that applies this installer. */
  parent?: Kustomization;
  remarks: Remarks;
}

export interface Kustomization extends InstallerBase<'Kustomization', KustomizationSpec> {
  /**
   * The objects that the Kustomization applies, if they are known. Flux's inventory gives only each object's kind and
   * name, and a build gives the whole object.
   */
  contents?: { from: 'build' | 'inventory'; objects: KubeObject[] };
  buildError?: string;
}

export interface FluxHelmRelease extends InstallerBase<'HelmRelease', HelmReleaseSpec> {
  /** Its values still have its parent's variables, since some of those come from data that was not read. */
  hasVariables?: boolean;
  installsFlux?: boolean;
}

/** An object of either kind with which Flux installs something. */
export type Installer = Kustomization | FluxHelmRelease;

/** Flux's objects, ConfigMaps and Secrets, found by reference. Of secret data only the keys are known, and each value is null. */
export class FluxObjects {
  private readonly all = new Map<string, LocatedObject>();

  /** Replaces an object of the same identity. Other kinds are ignored. */
  add(located: LocatedObject): void {
    const { object } = located;
    if (isFluxObject(object) || isConfig(object)) this.all.set(idOf(located), located);
  }

  list(): LocatedObject[] {
    return [...this.all.values()];
  }

  find(from: LocatedObject, reference: FluxReference): LocatedObject | undefined {
    return this.all.get(idOfReference(from, reference));
  }

  ofKind(kind: string): LocatedObject[] {
    return this.list().filter(({ object }) => object.kind === kind);
  }
}

/** A ConfigMap or a Secret without its values. `hasWrongName`: kustomize has named it by a hash of placeholders. */
export function withKeysOnly({ apiVersion, kind, metadata, ...content }: KubeObject): KubeObject {
  const keys = ['data', 'stringData'].flatMap((field) => Object.keys(valueAt(content, field) ?? {}));
  const decoded = Object.values(valueAt(content, 'data') ?? {}).map((text) =>
    Buffer.from(String(text), 'base64').toString(),
  );
  const hasWrongName = /-[2-9bcdfghkmt]{10}$/.test(metadata.name) && hasPlaceholder(decoded);
  const data = Object.fromEntries(keys.map((key) => [key, null]));
  return { apiVersion, kind, metadata, data, hasWrongName } as KubeObject;
}

/** Whether the object was read from an API server, and not from a file or a build. */
export function isFromServer({ metadata }: KubeObject): boolean {
  return Boolean(metadata.uid);
}

export function idOf(located: LocatedObject): string {
  return idOfReference(located, { kind: located.object.kind, name: located.object.metadata.name });
}

export function idOfReference({ home = '', object }: LocatedObject, { kind, name, namespace }: FluxReference): string {
  return `${home} ${kind} ${keyOf({ name, namespace: namespace ?? object.metadata.namespace })}`;
}

/** The Cluster that an installer's objects go to, as `home` names it. */
export function targetClusterOf({ home, object, spec }: Installer): string | undefined {
  if (!spec.kubeConfig) return home;
  const name = (spec.kubeConfig.secretRef?.name ?? '').replace(/-kubeconfig$/, '');
  return keyOf({ name, namespace: object.metadata.namespace ?? '' });
}

/** The Kustomizations that apply the installer, the nearest first. The one from `flux bootstrap` applies itself. */
export function ancestorsOf(installer: Installer): Kustomization[] {
  const ancestors: Kustomization[] = [];
  let next = installer.parent;
  while (next && next !== installer && !ancestors.includes(next)) {
    ancestors.push(next);
    next = next.parent;
  }
  return ancestors;
}
