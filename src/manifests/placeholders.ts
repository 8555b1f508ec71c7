// Finds the fields in which a manifest has a stand-in for what a controller fills in later. Putting the stand-in back
// would break the add-on.
import { groupKindOf } from '../api/object.js';
import { isJsonObject, splitPointer, stringAt, valueAt, type Json, type JsonObject } from '../lib/json.js';
import type { RenderedObject } from './job.js';

export const CRD_CA_BUNDLE = '/spec/conversion/webhook/clientConfig/caBundle';

type Filled = Pick<RenderedObject, 'ignored' | 'placeholders'>;
type Placeholder = NonNullable<Filled['placeholders']>[number];

/** The fields of a built-in kind that others fill in. */
export function filledInByOthers(object: JsonObject): Filled {
  switch (groupKindOf(object)) {
    case 'rbac.authorization.k8s.io/ClusterRole':
      return isJsonObject(object.aggregationRule) ? { ignored: ['/rules'] } : {};
    case 'apiextensions.k8s.io/CustomResourceDefinition':
      return ignoreStandInCa(object, CRD_CA_BUNDLE);
    case 'apiregistration.k8s.io/APIService':
      return ignoreStandInCa(object, '/spec/caBundle');
    case 'admissionregistration.k8s.io/MutatingWebhookConfiguration':
    case 'admissionregistration.k8s.io/ValidatingWebhookConfiguration':
      return filledInWebhooks(Array.isArray(object.webhooks) ? object.webhooks : []);
    case '/Secret':
      return filledInSecretData(isJsonObject(object.data) ? object.data : {});
    default:
      return {};
  }
}

function ignoreStandInCa(object: JsonObject, pointer: string): Filled {
  return isStandInCa(valueAt(object, ...splitPointer(pointer))) ? { ignored: [pointer] } : {};
}

function filledInWebhooks(webhooks: Json[]): Filled {
  const ignored: string[] = [];
  const placeholders: Placeholder[] = [];
  for (const [index, webhook] of webhooks.entries()) {
    const ca = valueAt(webhook, 'clientConfig', 'caBundle');
    if (isStandInCa(ca)) ignored.push(`/webhooks/${index}/clientConfig/caBundle`);
    // A webhook with no CA yet fails open, so that it blocks nothing. Once its server runs, that may make it fail
    // closed, as istiod does.
    if (valueAt(webhook, 'failurePolicy') === 'Ignore' && isStandInCa(ca ?? '')) {
      const key = `k:${JSON.stringify({ name: stringAt(webhook, 'name') })}`;
      placeholders.push({ pointer: `/webhooks/${index}/failurePolicy`, field: ['f:webhooks', key, 'f:failurePolicy'] });
    }
  }
  const filled: Filled = {};
  if (ignored.length > 0) filled.ignored = ignored;
  if (placeholders.length > 0) filled.placeholders = placeholders;
  return filled;
}

function filledInSecretData(data: JsonObject): Filled {
  const emptyKeys = Object.keys(data).filter((key) => data[key] === '');
  if (emptyKeys.length === 0) return {};
  return { placeholders: emptyKeys.map((key) => ({ pointer: `/data/${key}`, field: ['f:data', `f:${key}`] })) };
}

function isStandInCa(value: Json | undefined): boolean {
  return value === null || (typeof value === 'string' && !Buffer.from(value, 'base64').includes('-----BEGIN'));
}
