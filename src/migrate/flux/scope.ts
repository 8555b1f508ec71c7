import type { JsonObject } from '../../lib/json.js';
import type { Copy, Remarks } from '../conversion.js';
import type { Destination, NameAllocator } from './destination.js';
import type { FluxObjects } from './objects.js';

/** The state of one installer's conversion. Each step looks objects up in it, and adds its remarks and companions. */
export interface ConversionScope extends Remarks {
  objects: FluxObjects;
  names: NameAllocator;
  destination: Destination;
  companions: JsonObject[];
  copies: Copy[];
}
