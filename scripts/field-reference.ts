import * as z from 'zod';
import { addonFile } from '../src/api/addon.js';
import { DEFINITIONS } from '../src/api/crds.js';
import { API_VERSION } from '../src/api/names.js';

type Schema = z.core.JSONSchema.JSONSchema;

/** The contents of docs/fields.md. */
export function fieldReference(): string {
  const blocks = [
    '<!-- Generated from src/api by `npm run crds`. -->',
    '# Field reference',
    `All kinds are namespaced, in \`${API_VERSION}\`. \`kubectl explain addonset.spec\` shows the same text.`,
    ...DEFINITIONS.flatMap(({ kind, shortName, description, spec, status }) => [
      `## ${kind}`,
      `${description} Short name: \`${shortName}\`.`,
      ...section(`### ${kind} spec`, spec),
      ...section(`### ${kind} status`, status),
    ]),
    ...section('## addon.yaml', addonFile),
  ];
  return `${blocks.join('\n\n')}\n`;
}

/** A table of the schema's fields, nested ones included, followed by its validation rules. */
function section(heading: string, type: z.ZodType): string[] {
  const rows = ['| Field | Type | Description |', '| --- | --- | --- |'];
  const rules: string[] = [];
  const firstUse = new Map<string, string>();
  const visit = (schema: Schema, path: string): void => {
    for (const { message } of (schema['x-kubernetes-validations'] ?? []) as { message: string }[])
      rules.push(`- ${path ? `\`${path}\`: ` : ''}${message}`);
    if (schema.items) visit(schema.items as Schema, `${path}[]`);
    for (const [name, field] of Object.entries((schema.properties ?? {}) as Record<string, Schema>)) {
      const fieldPath = path ? `${path}.${name}` : name;
      // A nested type that occurs again, such as a label selector, is spelled out only once.
      const shape = field.properties && JSON.stringify(field.properties);
      const earlier = shape && firstUse.get(shape);
      const required = schema.required?.includes(name) ? ', required' : '';
      const reference = earlier ? ` Same fields as \`${earlier}\`.` : '';
      rows.push(`| \`${fieldPath}\` | ${typeOf(field)}${required} | ${field.description}${reference} |`);
      if (shape && !earlier) firstUse.set(shape, fieldPath);
      visit(earlier ? { ...field, properties: {} } : field, fieldPath);
    }
  };
  const root = z.toJSONSchema(type, { target: 'openapi-3.0', io: 'input' });
  visit(root, '');
  return [heading, root.description ?? '', rows.join('\n'), ...(rules.length > 0 ? ['Rules:', rules.join('\n')] : [])];
}

function typeOf(schema: Schema): string {
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(' or ');
  if (schema['x-kubernetes-int-or-string']) return 'count or percentage';
  if (schema.items)
    return `list of ${schema.maxItems ? `up to ${schema.maxItems} ` : ''}${typeOf(schema.items as Schema)}s`;
  return schema.format === 'date-time' ? 'timestamp' : String(schema.type ?? 'any');
}
