// What reading a user's files gives: objects and catalogs with their places, and what is wrong with them.
import type { JsonObject } from '../lib/json.js';
import type { Path } from '../manifests/yaml/reader.js';
import type { CatalogFiles } from '../sources/catalog/format.js';

export type Severity = 'error' | 'warning' | 'note';

export interface LocatedMessage {
  file: string;
  line: number;
  message: string;
}

export interface Finding extends LocatedMessage {
  severity: Severity;
}

/** An object in a user's file. */
export interface FileObject {
  /** The object with sorted keys, as an API server would return it. */
  object: JsonObject;
  file: string;
  /** The file is part of a kustomization, so the object may be a patch, or one of several variants of an object. */
  mayBePartial?: boolean;
  /** The object is kustomize's output, and so is whole. */
  isBuilt?: true;
  /** The line of a field; see `lineOfPath`. */
  lineOf(...path: Path): number;
}

export interface CatalogFolder {
  folder: string;
  files: CatalogFiles;
  /** Why the add-ons' kustomizations could not be built, if they could not. */
  unbuilt?: Finding;
}

export interface UserFiles {
  written: FileObject[];
  catalogs: CatalogFolder[];
  findings: Finding[];
  /** The roots of the checkouts that the files are in. */
  roots?: string[];
}
