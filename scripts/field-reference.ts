import * as z from 'zod';
import { addonFile } from '../src/api/addon.js';
import { DEFINITIONS } from '../src/api/crds.js';
import { API_VERSION } from '../src/api/names.js';

type Schema = z.core.JSONSchema.JSONSchema;

/** The contents of docs/reference/fields.md. */
export function fieldReference(): string {
  const blocks = [
    '<!-- Generated from src/api by `npm run crds`. -->',
    '# Field reference',
    `All kinds are namespaced, in \`${API_VERSION}\`. \`kubectl explain addonset.spec\` shows the same text.`,
    ...DEFINITIONS.flatMap(({ kind, shortName, description, spec, status }) => [
      `## ${kind}`,
      `${description} Short name: \`${shortName}\`.`,
      ...section(`### ${kind} spec`, spec),
      ...(status ? section(`### ${kind} status`, status) : []),
    ]),
    ...section('## addon.yaml', addonFile),
  ];
  return `${blocks.join('\n\n')}\n`;
}

/** What the reference says of one schema. */
interface FieldTable {
  rows: string[];
  rules: string[];
  /** For each nested type, the path of the field under which it is spelled out. */
  firstUses: Map<string, string>;
}

/** A table of the schema's fields, nested ones included, followed by its validation rules. */
function section(heading: string, type: z.ZodType): string[] {
  const root = z.toJSONSchema(type, { target: 'openapi-3.0', io: 'input' });
  const header = ['| Field | Type | Description |', '| --- | --- | --- |'];
  const table: FieldTable = { rows: header, rules: [], firstUses: new Map() };
  addSchema(table, root, '');
  const blocks = [heading, root.description ?? '', table.rows.join('\n')];
  if (table.rules.length > 0) blocks.push('Rules:', table.rules.join('\n'));
  return blocks;
}

function addSchema(table: FieldTable, schema: Schema, path: string): void {
  const validations = (schema['x-kubernetes-validations'] ?? []) as { message: string }[];
  for (const { message } of validations) table.rules.push(path ? `- \`${path}\`: ${message}` : `- ${message}`);
  if (schema.items) addSchema(table, schema.items as Schema, `${path}[]`);
  for (const [name, field] of Object.entries((schema.properties ?? {}) as Record<string, Schema>)) {
    addField(table, field, path ? `${path}.${name}` : name, schema.required?.includes(name) ?? false);
  }
}

function addField(table: FieldTable, field: Schema, path: string, isRequired: boolean): void {
  const type = isRequired ? `${describeType(field)}, required` : describeType(field);
  // A nested type that occurs again, such as a label selector, is spelled out only once.
  const shape = field.properties && JSON.stringify(field.properties);
  const firstUse = shape && table.firstUses.get(shape);
  if (firstUse) {
    table.rows.push(`| \`${path}\` | ${type} | ${field.description} Same fields as \`${firstUse}\`. |`);
    addSchema(table, { ...field, properties: {} }, path);
    return;
  }
  table.rows.push(`| \`${path}\` | ${type} | ${field.description} |`);
  if (shape) table.firstUses.set(shape, path);
  addSchema(table, field, path);
}

function describeType(schema: Schema): string {
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(' or ');
  if (schema['x-kubernetes-int-or-string']) return 'count or percentage';
  if (schema.items) {
    const limit = schema.maxItems ? `up to ${schema.maxItems} ` : '';
    return `list of ${limit}${describeType(schema.items as Schema)}s`;
  }
  return schema.format === 'date-time' ? 'timestamp' : String(schema.type ?? 'any');
}
