// Converts Flux's Alerts for Slack and Teams to notifiers.
import { Label, NOTIFIER_KIND } from '../../api/names.js';
import type { Notifier } from '../../api/notifier.js';
import { buildManifest, newConversion, newRemarks, type Conversion, type WrittenName } from '../conversion.js';
import { alertSpec, parseSpec, providerSpec } from './api.js';
import { carryData } from './data.js';
import { destinationAt, type NameAllocator } from './destination.js';
import type { FluxObjects, LocatedObject } from './objects.js';
import type { ConversionScope } from './scope.js';

export interface ConvertedAlerts {
  conversions: Conversion[];
  /** The Alerts and Providers that a notifier stands for. */
  covered: Set<LocatedObject>;
}

const FORMATS = new Map<string, Notifier['spec']['format']>([
  ['slack', 'Slack'],
  ['msteams', 'Teams'],
]);

const ERRORS: Notifier['spec']['events'] = ['RolloutHalted', 'RolledBack', 'Failed', 'Recovered'];

/** A notifier tells of every set in its namespace. So the Alerts that several namespaces have for one Provider give one. */
export function convertAlerts(
  objects: FluxObjects,
  names: NameAllocator,
  fluxCluster: WrittenName | undefined,
): ConvertedAlerts {
  const byReceiver = new Map<string, Conversion>();
  const covered = new Set<LocatedObject>();
  for (const alert of objects.ofKind('Alert')) {
    const { providerRef, eventSeverity, suspend } = parseSpec(alert.object, alertSpec);
    const provider = objects.find(alert, { kind: 'Provider', ...providerRef });
    const spec = provider && parseSpec(provider.object, providerSpec);
    const format = FORMATS.get(spec?.type ?? '');
    if (!provider || !spec || !format || suspend || spec.suspend) continue;
    covered.add(alert).add(provider);
    const receiver = [alert.home, format, providerRef.name, spec.secretRef?.name, spec.channel].join(' ');
    if (byReceiver.has(receiver)) continue;

    const destination = destinationAt(alert.home, false, fluxCluster);
    const scope: ConversionScope = { objects, names, destination, ...newRemarks(), companions: [], copies: [] };
    const name = names.allocate(NOTIFIER_KIND.kind, { ...alert.object.metadata, kind: 'Alert' }, destination);
    let secret = `${name}-url`;
    // With an address beside it, the Secret has a token for Slack's API, which a notifier does not use.
    if (spec.secretRef && !spec.address)
      secret = carryData(provider, { kind: 'Secret', ...spec.secretRef }, scope, { url: 'address' }).name;
    else
      scope.notes.push(
        `Make the Secret ${secret}, with an incoming webhook's address as url and the label ${Label.values}=true`,
      );
    scope.notes.push(
      'The notifier tells of every set in its namespace, unless you add a setSelector. Its webhook chooses the channel',
    );
    const events = eventSeverity === 'error' ? ERRORS : undefined;
    const metadata = { name, namespace: destination.namespace };
    scope.companions.push(
      buildManifest(NOTIFIER_KIND, metadata, { spec: { format, secretRef: { name: secret }, events } }),
    );
    byReceiver.set(
      receiver,
      newConversion(alert.object, undefined, scope, { companions: scope.companions, copies: scope.copies }),
    );
  }
  return { conversions: [...byReceiver.values()], covered };
}
