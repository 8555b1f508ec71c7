import type { JsonObject } from '../../lib/json.js';
import type { Remarks } from '../conversion.js';
import type { Destination, Names } from './destination.js';
import type { FluxObjects } from './objects.js';

/** What the parts of one conversion look things up in, and add their findings to. */
export interface ConversionScope extends Remarks {
  objects: FluxObjects;
  names: Names;
  destination: Destination;
  companions: JsonObject[];
}
