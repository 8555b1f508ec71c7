import { digestOf, type JsonObject } from '../lib/json.js';
import { seal, type Sealed } from '../manifests/manifests.js';
import { listImages, mirroredImage, withImages, type MirrorLists } from '../manifests/mirrors.js';

/** Serializes and hashes an object once, and once more for each other set of images that mirrors give it. */
export class Sealer {
  private readonly forms = new WeakMap<JsonObject, Map<string, Sealed>>();
  private readonly images = new WeakMap<JsonObject, string[]>();

  seal(object: JsonObject, mirrors: MirrorLists = []): Sealed {
    const redirect = (image: string): string => mirroredImage(image, mirrors);
    const images = mirrors.length > 0 ? this.imagesOf(object) : [];
    const key = images.length > 0 ? digestOf(images.map(redirect)) : '';
    const forms = this.forms.get(object) ?? new Map<string, Sealed>();
    const sealed = forms.get(key) ?? seal(key ? withImages(object, redirect) : object);
    this.forms.set(object, forms.set(key, sealed));
    return sealed;
  }

  private imagesOf(object: JsonObject): string[] {
    const images = this.images.get(object) ?? listImages(object);
    this.images.set(object, images);
    return images;
  }
}
