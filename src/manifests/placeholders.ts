// A manifest often has a stand-in for what a controller fills in later. Putting the stand-in back would break the add-on.
import { groupKindOf } from '../api/object.js';
import { isJsonObject, stepsOf, stringAt, valueAt, type Json, type JsonObject } from '../lib/json.js';
import type { RenderedObject } from './job.js';

export const CRD_CA_BUNDLE = '/spec/conversion/webhook/clientConfig/caBundle';

type Filled = Pick<RenderedObject, 'ignored' | 'placeholders'>;

/** The fields of a built-in kind that others fill in. */
export function filledInByOthers(object: JsonObject): Filled {
  const standIns = (holder: Json | undefined, pointer: string, at = ''): string[] =>
    isStandInCa(valueAt(holder, ...stepsOf(pointer))) ? [at + pointer] : [];
  switch (groupKindOf(object)) {
    case 'rbac.authorization.k8s.io/ClusterRole':
      return filled(isJsonObject(object.aggregationRule) ? ['/rules'] : []);
    case 'apiextensions.k8s.io/CustomResourceDefinition':
      return filled(standIns(object, CRD_CA_BUNDLE));
    case 'apiregistration.k8s.io/APIService':
      return filled(standIns(object, '/spec/caBundle'));
    case 'admissionregistration.k8s.io/MutatingWebhookConfiguration':
    case 'admissionregistration.k8s.io/ValidatingWebhookConfiguration': {
      const webhooks = Array.isArray(object.webhooks) ? object.webhooks : [];
      return filled(
        webhooks.flatMap((webhook, at) => standIns(webhook, '/clientConfig/caBundle', `/webhooks/${at}`)),
        webhooks.flatMap(openUntilServed),
      );
    }
    case '/Secret': {
      const empty = Object.entries(isJsonObject(object.data) ? object.data : {}).filter(([, value]) => value === '');
      return filled(
        [],
        empty.map(([key]) => ({ pointer: `/data/${key}`, field: ['f:data', `f:${key}`] })),
      );
    }
    default:
      return {};
  }
}

/** A webhook with no CA yet fails open, so that it blocks nothing. Its server closes it once it runs, as istiod does. */
function openUntilServed(webhook: Json, at: number): NonNullable<Filled['placeholders']> {
  const ca = valueAt(webhook, 'clientConfig', 'caBundle') ?? '';
  if (valueAt(webhook, 'failurePolicy') !== 'Ignore' || !isStandInCa(ca)) return [];
  const key = `k:${JSON.stringify({ name: stringAt(webhook, 'name') })}`;
  return [{ pointer: `/webhooks/${at}/failurePolicy`, field: ['f:webhooks', key, 'f:failurePolicy'] }];
}

function isStandInCa(value: Json | undefined): boolean {
  return value === null || (typeof value === 'string' && !Buffer.from(value, 'base64').includes('-----BEGIN'));
}

function filled(ignored: string[], placeholders: Filled['placeholders'] = []): Filled {
  return { ...(ignored.length > 0 && { ignored }), ...(placeholders.length > 0 && { placeholders }) };
}
